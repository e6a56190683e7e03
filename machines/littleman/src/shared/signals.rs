//! Turns an engine's state into signals and events.
//!
//! A man is `man[N]` for life. The official engine cannot tell N in a room with a `Y`, so the men
//! of such rooms, and only they, are stored a second time, as `room[R].man[K]`.

use tracedb_model::{
    Depth, Result, Signal, SignalId, SignalType, Step, Trace, Value, Watch, kinds,
};

use super::expression::{hex_row, pipe_text};
use super::{Counts, Expression, Field, ManView, Screen, View};
use crate::Heading;

// A run holds a million signals: 7 for each number and each place, 1 a pipe and 130 a display.
// What lies past these limits is not stored, and is still answered by a replay.
const NUMBERS_MAX: u64 = 70_000;
/// Shared equally among the rooms with a `Y`.
const PLACES_MAX: usize = 70_000;
const PIPES_MAX: usize = 5_000;
const DISPLAYS_MAX: usize = 100;

/// The fields that are stored at the default depth. [`Field::Halted`] follows them at full depth.
const STORED: [Field; 6] =
    [Field::X, Field::Y, Field::Heading, Field::A, Field::B, Field::Backpack];

/// The signals of one name for a man.
#[derive(Clone, Copy, Debug, Default)]
struct Track {
    /// The id of its first signal, once they are declared.
    first_signal: Option<u32>,
    is_present: bool,
    is_halted: bool,
    values: [i64; STORED.len()],
}

impl Track {
    #[inline]
    fn write(&mut self, man: &ManView, at: Moment, trace: &mut Trace, name: impl Fn() -> String) {
        let first = match self.first_signal {
            Some(first) => first,
            None => *self.first_signal.insert(declare_man(&name(), at.is_full, trace)),
        };
        let values =
            [man.pos.x.into(), man.pos.y.into(), man.heading as i64, man.a, man.b, man.backpack];
        let mut changed = if self.is_present { 0 } else { (1 << STORED.len()) - 1 };
        for (index, (new, old)) in values.iter().zip(&self.values).enumerate() {
            changed |= u32::from(new != old) << index;
        }
        while changed != 0 {
            let index = changed.trailing_zeros();
            self.values[index as usize] = values[index as usize];
            trace.set_int(at.tick, SignalId(first + index), values[index as usize]);
            changed &= changed - 1;
        }
        if at.is_full && (!self.is_present || self.is_halted != man.halted) {
            trace.set(at.tick, SignalId(first + STORED.len() as u32), man.halted.into());
        }
        self.is_present = true;
        self.is_halted = man.halted;
    }

    fn vacate(&mut self, at: Moment, trace: &mut Trace) {
        let was_present = std::mem::take(&mut self.is_present);
        if was_present && let Some(first) = self.first_signal {
            for signal in first..first + STORED.len() as u32 + u32::from(at.is_full) {
                trace.set(at.tick, SignalId(signal), Value::Unknown);
            }
        }
    }
}

#[cold]
fn declare_man(name: &str, is_full: bool, trace: &mut Trace) -> u32 {
    let signal = |field: Field, ty| Signal::new(format!("{name}.{}", field.name()), ty);
    let ids = STORED.map(|field| match field {
        Field::Heading => trace.declare(signal(field, SignalType::Signed).labels("heading")),
        _ => trace.declare(signal(field, SignalType::Signed)),
    });
    if is_full {
        trace.declare(signal(Field::Halted, SignalType::Bool));
    }
    ids[0].0
}

#[derive(Clone, Copy)]
struct Moment {
    tick: Step,
    is_full: bool,
}

/// The places of a room with a `Y`.
#[derive(Clone, Debug, Default)]
struct Places {
    tracks: Vec<Track>,
    taken: usize,
}

/// Writes what has changed since it last wrote.
#[derive(Debug, Default)]
pub struct Signals {
    /// `None` until it is told what to observe, which stores as little as [`Depth::Inputs`].
    depth: Option<Depth>,
    /// Expressions that are evaluated afresh each time, with their last values.
    polled: Vec<(SignalId, Expression, Value)>,
    counts: Option<(u32, Counts)>,
    numbered: Vec<Track>,
    /// The numbers whose tracks are present, in order.
    present_numbers: Vec<u64>,
    /// For each room; `None` if it has no `Y`.
    places: Vec<Option<Places>>,
    places_a_room: usize,
    place_by_id: Vec<u32>,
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

        let rooms = &view.layout().rooms;
        self.places = rooms.iter().map(|room| room.can_split.then(Places::default)).collect();
        self.places_a_room = PLACES_MAX / self.places.iter().flatten().count().max(1);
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
            self.write_men(Step(view.tick()), &view.men(), trace);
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

    /// Writes every man, and vacates the names of those who are gone.
    pub(crate) fn write_men(&mut self, tick: Step, men: &[ManView], trace: &mut Trace) {
        let at = self.moment(tick);
        let before = std::mem::take(&mut self.present_numbers);
        let taken_before: Vec<_> =
            self.places.iter_mut().flatten().map(|room| std::mem::take(&mut room.taken)).collect();
        for man in men {
            self.add_man(man);
            self.write_man(tick, man, trace);
        }
        for number in before {
            if self.present_numbers.binary_search(&number).is_err() {
                self.numbered[number as usize].vacate(at, trace);
            }
        }
        for (room, taken_before) in self.places.iter_mut().flatten().zip(taken_before) {
            for track in room.tracks.iter_mut().take(taken_before).skip(room.taken) {
                track.vacate(at, trace);
            }
        }
    }

    /// Gives a man who is the last in creation order his names.
    pub(crate) fn add_man(&mut self, man: &ManView) {
        if let Some(number) = man.number.filter(|&number| number < NUMBERS_MAX) {
            grow(&mut self.numbered, number as usize);
            self.present_numbers.push(number);
        }
        if let Some(room) = &mut self.places[man.room as usize] {
            if room.taken < self.places_a_room {
                grow(&mut room.tracks, room.taken);
            }
            grow(&mut self.place_by_id, man.id as usize);
            self.place_by_id[man.id as usize] = room.taken as u32;
            room.taken += 1;
        }
    }

    /// Writes one man. Nobody may have left since the last [`Signals::write_men`].
    #[inline]
    pub(crate) fn write_man(&mut self, tick: Step, man: &ManView, trace: &mut Trace) {
        let at = self.moment(tick);
        if let Some(number) = man.number
            && let Some(track) = self.numbered.get_mut(number as usize)
        {
            track.write(man, at, trace, || format!("man[{number}]"));
        }
        if let Some(room) = &mut self.places[man.room as usize] {
            let place = self.place_by_id[man.id as usize];
            if let Some(track) = room.tracks.get_mut(place as usize) {
                track.write(man, at, trace, || format!("room[{}].man[{place}]", man.room));
            }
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

    #[inline]
    fn moment(&self, tick: Step) -> Moment {
        Moment { tick, is_full: self.depth == Some(Depth::Full) }
    }
}

/// Makes `index` valid.
fn grow<T: Clone + Default>(list: &mut Vec<T>, index: usize) {
    list.resize(list.len().max(index + 1), T::default());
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
