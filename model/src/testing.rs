//! A slow and obvious model of a recording, and a check of the [`Machine`] contract, for tests.

use std::collections::BTreeMap;

use crate::{
    Address, Depth, Input, LoggedInput, Machine, MemoryWrite, Outcome, Playback, Result, Sink,
    Snapshot, Step, Stop, Trace, Value,
};

/// An event as [`Collected`] keeps it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CollectedEvent {
    pub step: u64,
    pub kind: String,
    pub fields_json: String,
    pub payload: Vec<u8>,
}

/// All that a source wrote, in memory.
#[derive(Debug, Default)]
pub struct Collected {
    /// The true changes of each signal: one a step at most, and none to the value it had.
    pub changes: BTreeMap<String, Vec<(u64, Value)>>,
    pub events: Vec<CollectedEvent>,
    pub writes: Vec<MemoryWrite>,
    pub turn_ends: Vec<u64>,
    pub inputs: Vec<LoggedInput>,
    pub source_lines: Vec<(u64, u64)>,
    pub step: u64,
    names: Vec<String>,
}

impl Collected {
    pub fn value_at(&self, signal: &str, step: u64) -> Value {
        let changes = &self.changes[signal];
        let before = &changes[..changes.partition_point(|(at, _)| *at <= step)];
        before.last().map(|(_, value)| value.clone()).unwrap_or_default()
    }

    pub fn events_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a CollectedEvent> {
        self.events.iter().filter(move |event| event.kind == kind)
    }

    /// The bytes of all `output` events.
    pub fn output(&self) -> Vec<u8> {
        self.events_of(crate::kinds::OUTPUT).flat_map(|event| event.payload.clone()).collect()
    }
}

impl Sink for Collected {
    fn write(&mut self, trace: &mut Trace) -> Result<()> {
        self.names.truncate(trace.first_signal as usize);
        for signal in &trace.signals {
            self.names.push(signal.name.clone());
            self.changes.entry(signal.name.clone()).or_default();
        }
        let in_order = |steps: Vec<u64>| {
            steps.is_sorted() && steps.iter().all(|step| (self.step..=trace.step.0).contains(step))
        };
        assert!(in_order(trace.changes.iter().map(|change| change.step).collect()), "changes");
        assert!(in_order(trace.events.iter().map(|event| event.step).collect()), "events");
        assert!(in_order(trace.writes.iter().map(|write| write.step).collect()), "writes");
        for change in &trace.changes {
            let changes =
                self.changes.get_mut(&self.names[change.signal.index()]).expect("declared");
            changes.pop_if(|(step, _)| *step == change.step);
            let value = trace.value_of(change);
            if *changes.last().map_or(&Value::Unknown, |(_, last)| last) != value {
                changes.push((change.step, value));
            }
        }
        let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).expect("UTF-8");
        self.events.extend(trace.events.iter().map(|event| CollectedEvent {
            step: event.step,
            kind: text(trace.kind_of(event)),
            fields_json: text(trace.fields_of(event)),
            payload: trace.payload_of(event).to_vec(),
        }));
        self.writes.extend(&trace.writes);
        self.turn_ends.extend(&trace.turn_ends);
        self.inputs.append(&mut trace.inputs);
        self.source_lines.extend(&trace.source_lines);
        self.step = trace.step.0;
        trace.clear();
        Ok(())
    }
}

/// Runs a machine to its ending on `lines`, and keeps what it records at `depth`.
pub fn play(
    machine: &mut dyn Machine,
    depth: Depth,
    lines: &[&str],
) -> Result<(Collected, Outcome)> {
    let mut collected = Collected::default();
    let mut trace = Trace::default();
    let mut lines = lines.iter().map(|line| Input::Line(line.as_bytes().to_vec()));
    machine.observe(depth, &[], &mut trace)?;
    loop {
        let stop = machine.run(Step::MAX, &mut trace)?;
        trace.step = machine.step();
        if stop == Stop::NeedsInput {
            let input = lines.next().unwrap_or(Input::End);
            machine.give(&input, &mut trace)?;
            trace.log(trace.step, input);
        }
        collected.write(&mut trace)?;
        if let Stop::Ended(outcome) = stop {
            return Ok((collected, outcome));
        }
    }
}

/// Panics unless the machine keeps the rules of [`Machine`] on `lines`, at every depth. It is run
/// once whole, and once in pieces of `piece_steps`, each on a new machine restored from the last.
pub fn check_machine(load: &dyn Fn() -> Box<dyn Machine>, lines: &[&str], piece_steps: u64) {
    let mut states_by_depth = Vec::new();
    for depth in [Depth::Inputs, Depth::Signals, Depth::Full] {
        let (whole, outcome) = play(&mut *load(), depth, lines).expect("the whole run");
        let mut pieces = Collected::default();
        let mut states: Vec<Snapshot> = Vec::new();
        let ending = loop {
            let mut machine = load();
            if let Some(snapshot) = states.last() {
                machine.restore(snapshot).expect("restore");
                let again = machine.snapshot();
                assert!(
                    again.core == snapshot.core && again.pages == snapshot.pages,
                    "restored state"
                );
            }
            let rest = whole.inputs[pieces.inputs.len()..].to_vec();
            let mut playback = Playback::new(machine, rest.into_iter().map(Ok)).expect("inputs");
            playback.machine.observe(depth, &[], &mut playback.trace).expect("observe");
            let ending =
                playback.run_to(Step(pieces.step) + piece_steps, &mut pieces).expect("a piece");
            if let Some(ending) = ending {
                break ending;
            }
            let step = pieces.step;
            let due = whole.events.iter().filter(|event| event.step <= step).count();
            assert!(step == whole.step || pieces.events.len() == due, "events up to step {step}");
            for name in whole.changes.keys() {
                let value = playback.machine.value(name).expect("a recorded signal has a value");
                assert_eq!(
                    value,
                    whole.value_at(name, step),
                    "{name} at step {step}, depth {depth}"
                );
            }
            states.push(playback.machine.snapshot());
        };
        assert_eq!((ending, pieces.step), (outcome, whole.step), "the ending at depth {depth}");
        assert!(pieces.changes == whole.changes, "changes at depth {depth}");
        assert!(pieces.events == whole.events, "events at depth {depth}");
        assert!(pieces.writes == whole.writes, "writes at depth {depth}");
        assert_eq!(pieces.turn_ends, whole.turn_ends, "turns at depth {depth}");
        for write in whole.writes.iter().filter(|write| write.old != write.new) {
            let Some(state) = states.get((write.step.saturating_sub(1) / piece_steps) as usize)
            else {
                break;
            };
            let start = Address(write.address);
            let end = start + write.bytes.into();
            let is_listed =
                state.written.iter().any(|range| range.start < end && start < range.end);
            assert!(is_listed, "the snapshot after {write:?} does not list it");
        }
        states_by_depth
            .push(states.into_iter().map(|state| (state.core, state.pages)).collect::<Vec<_>>());
    }
    assert!(states_by_depth.windows(2).all(|pair| pair[0] == pair[1]), "snapshots depend on depth");
}
