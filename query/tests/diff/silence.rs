//! No change to a run goes unmentioned: the runs differ, it is trouble, or the verdict names the
//! changed thing as left out.

use fastrand::Rng;
use serde_json::{Map, json};
use tracedb_model::{Depth, Frame, MemoryWrite, Outcome, Pixels, Position};
use tracedb_query::diff::{Comparison, Options, SideName};

use crate::support::{Bench, Draft, checked_diff};

const SIGNALS: [&str; 3] = ["x", "y", "room"];
const ALIGNMENTS: [Option<&str>; 6] =
    [None, Some("step"), Some("turn"), Some("frame"), Some("mark"), Some("tick")];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Machine,
    FullMachine,
    SampledMachine,
    Program,
    Log,
}

const SOURCES: [Source; 5] =
    [Source::Machine, Source::FullMachine, Source::SampledMachine, Source::Program, Source::Log];

#[derive(Clone, Debug)]
struct Happening {
    kind: &'static str,
    fields: Map<String, serde_json::Value>,
    payload: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
struct Step {
    input: Option<String>,
    values: Vec<(&'static str, i64)>,
    events: Vec<Happening>,
    writes: Vec<MemoryWrite>,
}

/// All that a run can hold.
#[derive(Clone, Debug)]
struct Content {
    steps: Vec<Step>,
    files: Vec<(String, Vec<u8>)>,
    outcome: Option<Outcome>,
    has_game_ticks: bool,
}

fn picture(red: u8) -> Vec<u8> {
    Frame { width: 1, height: 1, pixels: Pixels::Rgb(vec![red, 0, 0]), text: None }.to_bytes()
}

fn happening(kind: &'static str, random: &mut Rng) -> Happening {
    let (fields, payload) = match kind {
        "frame" => (json!({}), picture(random.u8(..100))),
        "output" | "stderr" | "note" => (json!({}), format!("word{} ", random.u8(..)).into()),
        "random" => (json!({"range": 6, "value": random.u8(..6), "caller": "f"}), Vec::new()),
        "tick" => (json!({"keys": "-"}), Vec::new()),
        "hit" if random.bool() => (json!({"who": "troll", "big": true}), Vec::new()),
        _ => (json!({"who": random.u8(..)}), Vec::new()),
    };
    Happening { kind, fields: fields.as_object().unwrap().clone(), payload }
}

const KINDS: [&str; 9] =
    ["frame", "mark", "tick", "output", "stderr", "random", "hit", "note", "warning"];

fn make_up(source: Source, random: &mut Rng) -> Content {
    let mut steps = vec![Step::default(); random.usize(6..14)];
    let has_turns = random.bool();
    for (at, step) in (0..).zip(&mut steps) {
        step.input = (has_turns && at > 0 && random.u8(..3) == 0).then(|| format!("do {at}"));
        step.values = SIGNALS.map(|name| (name, random.i64(0..3))).into();
        for kind in KINDS {
            if random.u8(..4) == 0 || at == 2 && KINDS[..3].contains(&kind) {
                step.events.push(happening(kind, random));
            }
        }
        if source == Source::FullMachine && random.bool() {
            let address = random.u64(..4);
            step.writes.push(MemoryWrite {
                step: at,
                address,
                new: 1,
                bytes: 1,
                ..MemoryWrite::default()
            });
        }
    }
    Content {
        steps,
        files: vec![("SAVE.DAT".into(), vec![1, 2])],
        outcome: Some(Outcome::normal("exit", "code 0")),
        has_game_ticks: random.u8(..4) == 0,
    }
}

fn draft(content: &Content, source: Source) -> Draft {
    let mut draft = Draft::of(match source {
        Source::Program => "process",
        Source::Log => "import",
        _ => "toy",
    });
    draft.outcome.clone_from(&content.outcome);
    draft.profile.sampled = source == Source::SampledMachine;
    draft.profile.aligns_by_tick = content.has_game_ticks;
    if source == Source::FullMachine {
        draft.new.depth = Depth::Full;
    }
    if ![Source::Program, Source::Log].contains(&source) {
        draft.files = Some(content.files.clone());
    }
    for (at, step) in (0..).zip(&content.steps) {
        draft = match &step.input {
            Some(input) => draft.input(input),
            None => draft.at(at),
        };
        draft = step.values.iter().fold(draft, |draft, &(name, value)| draft.set(name, value));
        for Happening { kind, fields, payload } in &step.events {
            draft = draft.event_with(kind, fields.clone().into(), payload);
        }
        if source == Source::FullMachine {
            draft.trace.writes.extend(&step.writes);
        }
        if source == Source::SampledMachine && at % 2 == 0 {
            draft = draft.event("sample", json!({}));
        }
    }
    draft
}

/// What was changed, by the names that an entry of `uncompared` may give it.
#[derive(Debug)]
enum Change {
    Named(Vec<String>),
    /// A signal's value at a step.
    State(&'static str, u64),
}

fn named(names: &[&str]) -> Option<Change> {
    Some(Change::Named(names.iter().map(|&name| name.to_owned()).collect()))
}

/// Changes one thing in one of so many ways, unless the run has no such thing.
const WAYS: usize = 22;

fn change(content: &mut Content, source: Source, way: usize, random: &mut Rng) -> Option<Change> {
    let at = random.usize(..content.steps.len());
    let signal = random.usize(..SIGNALS.len());
    let kind = KINDS[random.usize(..KINDS.len())];
    let has_files = ![Source::Program, Source::Log].contains(&source);
    let steps = &mut content.steps;
    match way {
        0 => {
            steps[at].values[signal].1 += 10;
            Some(Change::State(SIGNALS[signal], at as u64))
        }
        1 => {
            steps.iter_mut().for_each(|step| _ = step.values.remove(signal));
            named(&[SIGNALS[signal]])
        }
        2 => {
            steps[at].values.push(("new", 1));
            named(&["new"])
        }
        3 => {
            steps[at].events.push(happening(kind, random));
            named(&[kind])
        }
        4 => {
            steps.iter().flat_map(|step| &step.events).find(|event| event.kind == kind)?;
            steps.iter_mut().for_each(|step| step.events.retain(|event| event.kind != kind));
            named(&[kind])
        }
        5..=11 => change_event(&mut steps[at].events, way - 5, random),
        12 => {
            steps[at].input.as_mut()?.push('!');
            named(&["input"])
        }
        13 => {
            steps[at].input.take()?;
            named(&["input"])
        }
        14 if source == Source::FullMachine => {
            steps[at].writes.first_mut()?.new += 1;
            named(&["memory"])
        }
        15 if source == Source::FullMachine => {
            steps[at].writes.pop()?;
            named(&["memory"])
        }
        16 if has_files => {
            content.files[0].1.push(3);
            named(&["files[SAVE.DAT]"])
        }
        17 if has_files => {
            content.files.push(("NEW.DAT".into(), Vec::new()));
            named(&["files[NEW.DAT]"])
        }
        18 => {
            content.outcome.as_mut()?.status = "quit".into();
            named(&["outcome.status"])
        }
        19 => {
            content.outcome.as_mut()?.message = ["code 1", "at last"][random.usize(..2)].into();
            named(&["outcome.message"])
        }
        20 => {
            content.outcome = random.bool().then(|| Outcome::failure("exit", "code 0"));
            named(&[])
        }
        21 => {
            let mut more = steps.last()?.clone();
            more.events.clear();
            more.writes.clear();
            more.input = None;
            more.values[signal].1 += 10;
            steps.push(more);
            Some(Change::State(SIGNALS[signal], steps.len() as u64 - 1))
        }
        _ => None,
    }
}

fn change_event(events: &mut Vec<Happening>, way: usize, random: &mut Rng) -> Option<Change> {
    let index = random.choice(0..events.len())?;
    let event = &mut events[index];
    let kind = event.kind;
    let part = |part: &str| named(&[kind, &format!("{kind}.{part}")]);
    let field = random.choice(event.fields.keys().cloned().collect::<Vec<_>>());
    match way {
        0 => {
            event.fields.insert(field.clone()?, json!("other"));
            part(&field?)
        }
        1 => {
            event.fields.remove(field.as_ref()?);
            part(&field?)
        }
        2 => {
            event.fields.insert("new".into(), json!(1));
            part("new")
        }
        3 => {
            event.payload = if kind == "frame" { picture(200) } else { b"other".into() };
            part("payload")
        }
        4 if !event.payload.is_empty() => {
            event.payload.clear();
            part("payload")
        }
        5 => {
            events.remove(index);
            named(&[kind])
        }
        6 if index > 0 => {
            events.swap(index - 1, index);
            named(&["order", kind, events[index].kind])
        }
        _ => None,
    }
}

#[test]
fn no_change_to_a_run_goes_unmentioned() {
    let bench = Bench::new();
    let rounds = tracedb_fuzzing::quick_or_long(3000, 60_000);
    let mut told = [0; WAYS];
    let mut only_named = 0;
    for seed in tracedb_fuzzing::seeds(rounds) {
        let random = &mut Rng::with_seed(seed);
        let mut sources = [SOURCES[random.usize(..SOURCES.len())]; 2];
        if random.bool() {
            sources[1] = SOURCES[random.usize(..SOURCES.len())];
        }
        let content = make_up(sources[0], random);
        let mut changed = content.clone();
        let way = random.usize(..WAYS);
        let side = random.usize(..2);
        let Some(change) = change(&mut changed, sources[side], way, random) else { continue };
        let align = ALIGNMENTS[random.usize(..ALIGNMENTS.len())].map(|unit| unit.parse().unwrap());
        let options = Options { align, all: random.bool(), ..Options::default() };

        let mut runs = sources.map(|source| bench.store(draft(&content, source)));
        let before = checked_diff(&runs[0], &runs[1], &options).unwrap();
        assert!(before.equal, "seed {seed}, {sources:?}: {before}");
        runs[side] = bench.store(draft(&changed, sources[side]));
        told[way] += 1;
        let verdict = match checked_diff(&runs[0], &runs[1], &options) {
            Ok(verdict) if verdict.equal => verdict,
            _ => continue,
        };
        let names = |what: &str| verdict.uncompared.iter().any(|entry| entry.what == what);
        let is_named = match &change {
            Change::Named(whats) => whats.iter().any(|what| names(what)),
            Change::State(signal, step) => {
                let comparison = Comparison::new(&runs[0], &runs[1], &options).unwrap();
                let alignment = comparison.alignment();
                let row = alignment
                    .row_at([SideName::Left, SideName::Right][side], &Position::Step(*step))
                    .unwrap();
                let was_compared = alignment.row(row).is_compared
                    && alignment.steps(row).unwrap()[side].0 == *step;
                names(signal) || names("steps") && !was_compared
            }
        };
        assert!(
            is_named,
            "seed {seed}, {sources:?}, way {way}, {change:?}: {verdict}\n{:#?}",
            verdict.uncompared
        );
        only_named += 1;
    }
    assert!(told.iter().all(|&count| count > 0), "{told:?}");
    // Most changes are differences, and are not just listed.
    assert!(only_named * 2 < told.iter().sum::<u64>(), "{only_named} of {told:?}");
}
