//! A machine that plays one beat at a time, and what it shows after each.

use std::io::Write;
use std::sync::Arc;

use tracedb_model::play::{Passage, Situation};
use tracedb_model::{
    Depth, Error, Input, Machine, Result, SignalType, Snapshot, Stop, Trace, Value, Watch, kinds,
};

use crate::marks::mix;
use crate::{Course, Form, Halt, Script};

/// Each signal is read after each beat.
const SIGNALS_MAX: usize = 256;
/// A machine with so few signals of its own, such as registers, is guided by those too.
const OWN_SIGNALS_MAX: usize = 32;
/// The steps between looks at the clock.
const SLICE_STEPS: u64 = 1 << 22;
const REPLY_BYTES_MAX: usize = 1 << 10;
pub(crate) const UNKNOWN: i64 = i64::MIN;

/// A signal that guides the search.
pub(crate) struct Gauge {
    pub watch: Watch,
    /// Whether its values are integers, and so are read as they are.
    pub is_whole: bool,
}

/// The watches, and the machine's own signals if they are few.
pub(crate) fn gauges_of(course: &Course) -> Result<Vec<Gauge>> {
    let mut machine = (course.load)()?;
    let watches = &course.watches[..course.watches.len().min(SIGNALS_MAX)];
    let mut trace = Trace::default();
    machine.observe(Depth::Signals, watches, &mut trace)?;
    let takes_own = trace.signals.len() <= watches.len() + OWN_SIGNALS_MAX;
    let gauges = trace.signals.into_iter().filter_map(|signal| {
        let watch = match watches.iter().find(|watch| watch.name == signal.name) {
            Some(watch) => watch.clone(),
            None if takes_own => Watch { expression: signal.name.clone(), name: signal.name },
            None => return None,
        };
        let is_whole = matches!(signal.ty, SignalType::Signed | SignalType::Unsigned);
        Some(Gauge { watch, is_whole })
    });
    Ok(gauges.collect())
}

/// How a beat came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Beat {
    /// The machine waits for the next.
    Waits,
    /// The program ended, as it may.
    Ended,
    /// The program crashed or hung, or the machine failed.
    Failed,
    /// The search was halted in the middle of it.
    Halted,
}

/// What a machine shows between two beats.
#[derive(Clone, Default)]
pub(crate) struct View {
    /// Those of the gauges.
    pub values: Vec<i64>,
    /// Only a machine that has a player knows it.
    pub situation: Option<Situation>,
}

impl View {
    pub fn place(&self) -> Option<u32> {
        self.situation.as_ref().map(|situation| situation.place)
    }

    pub fn progress(&self) -> i64 {
        self.situation.as_ref().map_or(0, |situation| situation.progress)
    }

    pub fn facts(&self) -> &[u64] {
        self.situation.as_ref().map_or(&[], |situation| &situation.facts)
    }
}

/// How to come to a state: a snapshot, and the beats after it.
pub(crate) struct Approach {
    pub snapshot: Arc<Snapshot>,
    pub depth: u32,
    pub rest: Script,
}

pub(crate) struct Rig {
    pub machine: Box<dyn Machine>,
    pub form: Form,
    pub has_coverage: bool,
    /// How many beats lead here.
    pub depth: u32,
    pub view: View,
    /// The view before the last beat.
    pub before: View,
    /// What the last beat ran.
    pub passage: Passage,
    /// The start of what it printed.
    pub reply: Vec<u8>,
    gauges: Arc<[Gauge]>,
    patience: u64,
    trace: Trace,
}

impl Rig {
    /// A machine at step 0.
    pub fn new(course: &Course, gauges: &Arc<[Gauge]>) -> Result<Self> {
        let mut machine = (course.load)()?;
        Ok(Self {
            has_coverage: machine.start_coverage().is_ok(),
            machine,
            form: course.form,
            depth: 0,
            view: View::default(),
            before: View::default(),
            passage: Passage::default(),
            reply: Vec::new(),
            gauges: Arc::clone(gauges),
            patience: course.patience,
            trace: Trace::default(),
        })
    }

    /// Runs from step 0 to where the first beat is asked for.
    pub fn open(&mut self, preamble: &[Vec<u8>], halt: Halt) -> Result<()> {
        let mut lines = preamble.iter();
        loop {
            match self.run_on(u64::MAX, halt)? {
                Beat::Waits => {}
                Beat::Halted => return Err(Error::interrupted()),
                Beat::Ended | Beat::Failed => {
                    return Err(Error::invalid("the program never asks for input"));
                }
            }
            let Some(line) = lines.next() else { break };
            self.machine.give(&Input::Preamble(line.clone()), &mut self.trace)?;
        }
        self.look();
        Ok(())
    }

    /// Plays a beat of at most so many steps, and looks at what it did.
    pub fn play(&mut self, line: &[u8], steps_max: u64, halt: Halt) -> Beat {
        let beat = self.play_unseen(line, steps_max, halt).unwrap_or(Beat::Failed);
        self.look();
        beat
    }

    /// Refuses a line that the machine does not take here.
    pub fn give(&mut self, line: &[u8]) -> Result<()> {
        self.depth += 1;
        let mut text = Vec::with_capacity(line.len() + 16);
        if self.form == Form::Movie {
            write!(text, "{} ", self.depth).expect("a list takes any bytes");
            // Alone, the name of the End key would end the movie.
            text.extend_from_slice(if line == b"end" { b"end+" } else { b"" });
        }
        text.extend_from_slice(line);
        self.machine.give(&Input::Line(text), &mut self.trace)
    }

    fn play_unseen(&mut self, line: &[u8], steps_max: u64, halt: Halt) -> Result<Beat> {
        self.give(line)?;
        self.run_on(steps_max, halt)
    }

    fn run_on(&mut self, steps_max: u64, halt: Halt) -> Result<Beat> {
        let last = self.machine.step() + steps_max.min(self.patience);
        self.reply.clear();
        loop {
            if halt.is_due() {
                return Ok(Beat::Halted);
            }
            let until = last.min(self.machine.step() + SLICE_STEPS);
            let stop = self.machine.run(until, &mut self.trace);
            self.keep_reply();
            match stop? {
                Stop::NeedsInput => return Ok(Beat::Waits),
                Stop::Ended(outcome) if outcome.failed => return Ok(Beat::Failed),
                Stop::Ended(_) => return Ok(Beat::Ended),
                Stop::Paused if self.machine.step() >= last => return Ok(Beat::Failed),
                Stop::Paused => {}
            }
        }
    }

    fn keep_reply(&mut self) {
        let trace = &mut self.trace;
        for event in &trace.events {
            if trace.kind_of(event) == kinds::OUTPUT.as_bytes() {
                let room = REPLY_BYTES_MAX - self.reply.len();
                let text = trace.payload_of(event);
                self.reply.extend_from_slice(&text[..text.len().min(room)]);
            }
        }
        trace.clear();
    }

    fn look(&mut self) {
        std::mem::swap(&mut self.view, &mut self.before);
        self.passage.clear();
        if self.has_coverage {
            self.machine.take_passage(&mut self.passage);
        }
        let read = |gauge: &Gauge| self.machine.value(&gauge.watch.expression);
        self.view.values.clear();
        self.view
            .values
            .extend(self.gauges.iter().map(|gauge| read(gauge).map_or(UNKNOWN, number)));
        if let Some(player) = self.machine.player() {
            player.describe(self.view.situation.get_or_insert_default());
        }
    }

    pub fn snapshot(&mut self) -> Snapshot {
        Snapshot { written: Vec::new(), ..self.machine.snapshot() }
    }

    pub fn restore(&mut self, snapshot: &Snapshot, depth: u32) -> Result<()> {
        self.machine.restore_quickly(snapshot).or_else(|_| self.machine.restore(snapshot))?;
        self.depth = depth;
        self.look();
        Ok(())
    }

    /// Says whether the machine has come there.
    pub fn go_to(&mut self, approach: &Approach, halt: Halt) -> Result<bool> {
        self.restore(&approach.snapshot, approach.depth)?;
        if approach.rest.beats() == 0 {
            return Ok(true);
        }
        let mut beats = approach.rest.lines().map(|line| self.play_unseen(line, u64::MAX, halt));
        let has_come = beats.all(|beat| matches!(beat, Ok(Beat::Waits)));
        drop(beats);
        self.look();
        Ok(has_come)
    }
}

/// Any value as a number that changes when it does.
fn number(value: Value) -> i64 {
    const FLOAT_SCALE: f64 = 16.0;
    match value {
        Value::Unknown => UNKNOWN,
        Value::Int(int) => int.clamp((UNKNOWN + 1).into(), i64::MAX.into()) as i64,
        Value::Float(float) => (float * FLOAT_SCALE) as i64,
        Value::Bool(flag) => flag.into(),
        Value::Text(text) => (text.bytes().map(u64::from).fold(0, mix) as u8).into(),
    }
}
