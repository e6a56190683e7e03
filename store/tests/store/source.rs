//! Seeded traces of every shape, and ways to store them.

use tracedb_model::testing::Collected;
use tracedb_model::{
    Address, Input, MemoryWrite, Outcome, Profile, Recipe, Signal, SignalId, SignalType, Sink,
    Snapshot, Step, Trace, Value, kinds, paginate,
};
use tracedb_store::{NewRun, Run, RunWriter, Store};

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// A loop of instructions that each change a few registers.
    Processor,
    /// Many signals that hardly change, with turns.
    Story,
    /// Steps that are times, far apart, and values of every type.
    Waveform,
}

pub const SHAPES: [Shape; 3] = [Shape::Processor, Shape::Story, Shape::Waveform];

/// Makes one moment after another. What it makes does not depend on how it is cut into traces.
pub struct Source {
    shape: Shape,
    random: fastrand::Rng,
    pub trace: Trace,
    signals: Vec<SignalId>,
    registers: [u64; 4],
    moments: u64,
}

impl Source {
    pub fn new(shape: Shape, seed: u64) -> Self {
        let mut source = Self {
            shape,
            random: fastrand::Rng::with_seed(seed),
            trace: Trace::default(),
            signals: Vec::new(),
            registers: [0; 4],
            moments: 0,
        };
        source.declare("pc");
        for index in 1..if matches!(shape, Shape::Story) { 300 } else { 6 } {
            source.declare(&format!("signal[{index}]"));
        }
        source.trace.set_int(Step::ZERO, source.signals[0], 0);
        source
    }

    fn declare(&mut self, name: &str) {
        self.signals.push(self.trace.declare(Signal::new(name, SignalType::Signed)));
    }

    pub fn feed(&mut self, moments: u64, moments_per_trace: u64, sink: &mut dyn Sink) {
        for moment in 1..=moments {
            self.moments += 1;
            match self.shape {
                Shape::Processor => self.instruction(),
                Shape::Story => self.story_moment(),
                Shape::Waveform => self.edge(),
            }
            if moment % moments_per_trace == 0 || moment == moments {
                sink.write(&mut self.trace).unwrap();
            }
        }
    }

    fn instruction(&mut self) {
        self.trace.step += 1;
        let (step, [pc, counter, pointer, noise]) = (self.trace.step, &mut self.registers);
        match *pc % 4 {
            0 => *counter = (*counter + 1) % 256,
            1 => *pointer = pointer.wrapping_sub(2),
            2 if self.random.bool() => *noise = self.random.u64(..),
            _ => {
                let write = MemoryWrite {
                    step: step.0,
                    address: *pointer & 0xFFFF,
                    old: *noise,
                    new: *counter,
                    pc: *pc,
                    bytes: 2,
                };
                self.trace.writes.push(write);
            }
        }
        *pc = if self.random.u8(..20) == 0 {
            self.random.u64(..300)
        } else {
            (*pc + u64::from(self.random.u8(..9) > 0)) % 40
        };
        for (&signal, register) in self.signals.iter().zip(self.registers) {
            self.trace.set_int(step, signal, register as i64);
        }
        if self.random.u16(..100) == 0 {
            self.trace.set_int(step, self.signals[4], self.random.i64(-3..3));
        }
    }

    fn story_moment(&mut self) {
        self.trace.step += self.random.u64(..30);
        let step = self.trace.step;
        let among = if self.random.bool() { 8 } else { self.signals.len() };
        self.trace.set_int(step, self.signals[self.random.usize(..among)], self.random.i64(-2..5));
        match self.random.u8(..20) {
            0 => {
                let line = format!("go {}", self.random.u8(..)).into_bytes();
                self.trace.log(step, Input::Line(line.clone()));
                self.trace.step += 1;
                self.trace.input(step, step + 1, &line);
            }
            1..4 => self
                .trace
                .output(step, &vec![b'x'; if self.random.u16(..500) == 0 { 5000 } else { 20 }]),
            4 => self.trace.event(step, kinds::RANDOM, &[], |fields| {
                fields.put("value", self.random.u8(..));
            }),
            _ => {}
        }
    }

    fn edge(&mut self) {
        self.trace.step += self.random.u64(..) >> self.random.u32(30..64);
        if self.moments.is_multiple_of(9000) {
            self.declare(&format!("late[{}]", self.moments));
        }
        let value = match self.random.u8(..8) {
            0 => Value::Unknown,
            1 => f64::from_bits(self.random.u64(..)).into(),
            2 => f64::NAN.into(),
            3 => self.random.u64(u64::MAX - 2..).into(),
            4 => self.random.bool().into(),
            5 => ["", "x", "zß"][self.random.usize(..3)].into(),
            _ => self.random.i64(-2..2).into(),
        };
        let signal = self.signals[self.random.usize(..self.signals.len())];
        self.trace.set(self.trace.step, signal, value);
    }
}

pub fn recipe() -> Recipe {
    let mut recipe = Recipe::new("test", &serde_json::json!({ "seed": 1 }));
    recipe.files.insert(Recipe::PROGRAM.to_owned(), b"a program".as_slice().into());
    recipe
}

pub fn begin(store: &Store, new: NewRun) -> RunWriter {
    store.begin(new, Profile::new("test", 1), recipe()).unwrap()
}

pub fn ending() -> Outcome {
    Outcome::normal("exit", "")
}

/// The state that [`record`] stores after its `part`th part.
pub fn state(part: u64) -> Snapshot {
    let mut memory = vec![7; 40_000];
    memory[part as usize * 5000 % 40_000] = part as u8;
    Snapshot {
        core: vec![part as u8],
        pages: paginate(&memory, &[]).into_iter().collect(),
        written: vec![Address(1)..Address(2), Address(part + 10)..Address(part + 20)],
    }
}

/// Records in four parts, with a snapshot after each.
pub fn record(store: &Store, name: &str, shape: Shape, seed: u64, moments: u64) -> Run {
    let (mut writer, mut source) = (begin(store, NewRun::named(name)), Source::new(shape, seed));
    for part in 0..4 {
        source.feed(moments / 4, 1000, &mut writer);
        writer.snapshot(state(part)).unwrap();
    }
    writer.finish(ending()).unwrap();
    store.run(name).unwrap()
}

pub fn model(shape: Shape, seed: u64, moments: u64) -> Collected {
    let mut model = Collected::default();
    Source::new(shape, seed).feed(moments, 1000, &mut model);
    model
}

pub fn scratch_store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(folder.path().join("trace.db")).unwrap();
    (folder, store)
}

/// All that the run holds, read through the public API.
pub fn read_back(run: &Run) -> tracedb_model::Result<Collected> {
    let (mut read, catalog) = (Collected::default(), run.catalog()?);
    for id in catalog.ids() {
        read.changes.insert(catalog.signal(id).name.clone(), Vec::new());
    }
    for index in 0..run.chunk_count() {
        let chunk = run.chunk(index)?;
        for id in chunk.changing() {
            let (column, changes) =
                (chunk.changes(id)?, read.changes.get_mut(&catalog.signal(id).name).unwrap());
            changes.extend((0..column.len()).map(|at| (column.steps[at], column.value(at))));
        }
    }
    let mut events = Vec::new();
    for kind in run.event_counts().into_keys() {
        for event in run.events(kind).iter_from(0) {
            events.push((kind, event?));
        }
    }
    events.sort_by_key(|(_, event)| (event.step, event.order));
    read.events.extend(events.into_iter().map(|(kind, event)| {
        tracedb_model::testing::CollectedEvent {
            step: event.step.0,
            kind: kind.to_owned(),
            fields_json: event.fields_json,
            payload: event.payload,
        }
    }));
    for writes in run.writes(Step::ZERO..=Step::MAX)? {
        read.writes.extend(writes?);
    }
    read.turn_ends = run
        .turn_ends()
        .iter_from(0)
        .map(|end| Ok(end?.step.0))
        .collect::<tracedb_model::Result<_>>()?;
    read.inputs = run.inputs(0).collect::<Result<_, _>>()?;
    read.step = run.info().steps;
    Ok(read)
}

pub fn is_same(left: &Collected, right: &Collected) -> bool {
    (&left.changes, &left.events, &left.writes, &left.turn_ends, &left.inputs, left.step)
        == (
            &right.changes,
            &right.events,
            &right.writes,
            &right.turn_ends,
            &right.inputs,
            right.step,
        )
}
