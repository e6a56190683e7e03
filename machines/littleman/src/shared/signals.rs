//! Turns an engine's state into signals and events.

use tracedb_model::{
    Depth, Result, Signal, SignalId, SignalType, Step, Trace, Value, Watch, kinds,
};

use super::expression::{hex_row, pipe_text};
use super::men::Men;
use super::{Counts, Expression, Field, Screen, View};
use crate::Heading;

// A run holds a million signals. Beside those of the men, a pipe takes 1 and a display 130. What
// lies past these limits is not stored, and is still answered by a replay.
const PIPES_MAX: usize = 5_000;
const DISPLAYS_MAX: usize = 100;

/// Writes what has changed since it last wrote.
#[derive(Debug, Default)]
pub struct Signals {
    /// `None` until it is told what to observe, which stores as little as [`Depth::Inputs`].
    depth: Option<Depth>,
    /// Expressions that are evaluated afresh each time, with their last values.
    polled: Vec<(SignalId, Expression, Value)>,
    counts: Option<(u32, Counts)>,
    pub(crate) men: Men,
    pipes: Vec<(SignalId, Vec<(u32, i64)>)>,
    screens: Vec<(u32, Screen)>,
}

impl Signals {
    /// Declares the signals of `depth` and the watches, and sets each to its present value.
    pub fn observe(
        view: &dyn View,
        depth: Depth,
        watches: &[Watch],
        trace: &mut Trace,
    ) -> Result<Self> {
        let parse = |watch: &Watch| Expression::parse(&watch.expression, view);
        let expressions = watches.iter().map(parse).collect::<Result<Vec<_>>>()?;
        let mut signals = Self { depth: Some(depth), ..Self::default() };
        if depth >= Depth::Signals {
            signals.declare_own(view, trace);
        }
        if depth == Depth::Full {
            signals.declare_full(view, trace);
        }
        for (watch, expression) in watches.iter().zip(expressions) {
            let ty = match expression {
                Expression::Loaded | Expression::Man(_, Field::Halted) => SignalType::Bool,
                Expression::Pipe(_) | Expression::Pixels { x: None, .. } => SignalType::Text,
                _ => SignalType::Signed,
            };
            let signal = trace.declare(Signal::new(&watch.name, ty));
            signals.polled.push((signal, expression, Value::Unknown));
        }
        signals.write_all(view, trace);
        Ok(signals)
    }

    pub fn depth(&self) -> Depth {
        self.depth.unwrap_or(Depth::Inputs)
    }

    pub(crate) fn has_watches(&self) -> bool {
        !self.polled.is_empty()
    }

    fn declare_own(&mut self, view: &dyn View, trace: &mut Trace) {
        let headings = Heading::ALL.map(|heading| (heading as i64, heading.name().to_owned()));
        trace.labels.insert("heading".to_owned(), headings.into());
        let loaded = trace.declare(Signal::new("loaded", SignalType::Bool));
        trace.set(Step(view.tick()), loaded, Expression::Loaded.value(view));

        let ids = [
            ("men", "men who have not halted"),
            ("inputs", "values that have entered the input pipe"),
            ("outputs", "values written"),
            ("output", "the last value written"),
        ]
        .map(|(name, note)| trace.declare(Signal::new(name, SignalType::Signed).note(note)));
        let counts = view.counts();
        write_counts(ids[0].0, Step(view.tick()), counts, trace);
        self.counts = Some((ids[0].0, counts));

        self.men = Men::new(view.layout(), self.depth() == Depth::Full);
    }

    fn declare_full(&mut self, view: &dyn View, trace: &mut Trace) {
        let layout = view.layout();
        let tick = view.tick();
        for (index, pipe) in layout.pipes.iter().enumerate().take(PIPES_MAX) {
            let note = format!("from {} to {}", pipe.cells[0], pipe.last());
            let signal = Signal::new(format!("pipe[{index}]"), SignalType::Text).note(note);
            let signal = trace.declare(signal);
            trace.set(Step(tick), signal, pipe_text(&[]).into());
            self.pipes.push((signal, Vec::new()));
        }
        for (index, display) in layout.displays.iter().enumerate().take(DISPLAYS_MAX) {
            let mut declare =
                |part: &str, ty| trace.declare(Signal::new(format!("display[{index}].{part}"), ty));
            let first = declare("cursor", SignalType::Signed);
            declare("frames", SignalType::Signed);
            for buffer in ["front", "back"] {
                for y in 0..display.interior_size().1 {
                    declare(&format!("{buffer}[{y}]"), SignalType::Text);
                }
            }
            self.screens.push((first.0, Screen::default()));
        }
    }

    pub fn write_all(&mut self, view: &dyn View, trace: &mut Trace) {
        if self.depth() >= Depth::Signals {
            self.write_counts(Step(view.tick()), view.counts(), trace);
            self.men.write_all(Step(view.tick()), view.men(), trace);
        }
        self.write_rest(view, trace);
    }

    #[inline]
    pub(crate) fn write_counts(&mut self, tick: Step, counts: Counts, trace: &mut Trace) {
        if let Some((first, last)) = &mut self.counts
            && *last != counts
        {
            *last = counts;
            write_counts(*first, tick, counts, trace);
        }
    }

    /// Writes the watches, and at full depth the pipes and displays.
    pub(crate) fn write_rest(&mut self, view: &dyn View, trace: &mut Trace) {
        let tick = view.tick();
        for (signal, expression, last) in &mut self.polled {
            let value = expression.value(view);
            if value != *last {
                trace.set(Step(tick), *signal, value.clone());
                *last = value;
            }
        }
        for (index, (signal, last)) in self.pipes.iter_mut().enumerate() {
            let values = view.pipe(index);
            if values != *last {
                trace.set(Step(tick), *signal, pipe_text(&values).into());
                *last = values;
            }
        }
        for (index, (first, last)) in self.screens.iter_mut().enumerate() {
            let screen = &view.screens()[index];
            if screen != last {
                let width = view.layout().displays[index].interior_size().0;
                write_screen(*first, Step(tick), width, last, screen, trace);
                last.clone_from(screen);
            }
        }
    }
}

fn write_counts(first: u32, tick: Step, counts: Counts, trace: &mut Trace) {
    for (signal, count) in (first..).zip([counts.men, counts.inputs, counts.outputs]) {
        trace.set_unsigned(tick, SignalId(signal), count);
    }
    if let Some(output) = counts.last_output {
        trace.set_int(tick, SignalId(first + 3), output);
    }
}

fn write_screen(
    first: u32,
    tick: Step,
    width: usize,
    old: &Screen,
    new: &Screen,
    trace: &mut Trace,
) {
    trace.set_unsigned(tick, SignalId(first), new.cursor.into());
    trace.set_unsigned(tick, SignalId(first + 1), new.frames);
    let mut old_rows = old.front.chunks(width).chain(old.back.chunks(width));
    for (signal, row) in (first + 2..).zip(new.front.chunks(width).chain(new.back.chunks(width))) {
        if old_rows.next() != Some(row) {
            trace.set(tick, SignalId(signal), hex_row(row).into());
        }
    }
}

/// A value enters the input pipe.
pub fn write_input(tick: Step, value: i64, trace: &mut Trace) {
    trace.input(tick.previous().unwrap_or_default(), tick, value.to_string().as_bytes());
}

pub fn write_output(tick: Step, value: i64, trace: &mut Trace) {
    trace.event(tick, kinds::OUTPUT, format!("{value}\n").as_bytes(), |fields| {
        fields.put("value", Value::from(value));
    });
}

/// A display has just committed a frame.
pub fn write_frame(view: &dyn View, display: usize, trace: &mut Trace) {
    let Some(frame) = super::frame(view, display) else { return };
    trace.event(Step(view.tick()), kinds::FRAME, &frame.to_bytes(), |fields| {
        fields.put("width", frame.width).put("height", frame.height).put("display", display);
    });
}
