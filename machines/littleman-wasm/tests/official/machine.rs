//! The official engine as a machine: samples, pauses, restores, its failures, and its two builds.

use serde::Deserialize;
use tracedb_littleman::{Settings, Status};
use tracedb_littleman_wasm::{Hosting, metadata};
use tracedb_model::testing::{Collected, check_machine};
use tracedb_model::{Depth, ErrorKind, Input, Sink, Step, Stop, Trace, Value, kinds};

use crate::common::{Job, native, outputs, probe, random, run_to};
use crate::{build, build3, official};

const COUNTER: &str = "\
+-------+  +-+
|@1M>+sv|>>|O|
|   ^  <|  +-+
+-------+
";

fn batch(batch: u64) -> Hosting {
    Hosting { batch, ..Hosting::default() }
}

fn steps(run: &Collected, kind: &str) -> Vec<u64> {
    run.events_of(kind).map(|event| event.step).collect()
}

#[test]
#[ignore = "needs corpus/littleman"]
fn samples_fall_on_batches_frames_and_the_end_wherever_the_run_pauses() {
    let (job, open) =
        (Job { limit: Some(45), ..Job::new(COUNTER, "") }, official(build(3), batch(20)));
    let (whole, _) = job.record(&open, Depth::Signals);
    assert_eq!(steps(&whole, kinds::SAMPLE), [0, 20, 40, 45]);
    assert_eq!(steps(&whole, kinds::OUTPUT), [20, 20, 40, 40, 40]);
    assert_eq!(outputs(&whole), ["2", "3", "4", "5", "6"]);

    let (mut engine, mut trace, mut paused) =
        (job.start(&open), Trace::default(), Collected::default());
    engine.observe(Depth::Signals, &[], &mut trace).unwrap();
    assert!(engine.profile().sampled);
    let (exact, _) = job.record(&native, Depth::Signals);
    for tick in (7..45).step_by(7) {
        assert_eq!(engine.run(Step(tick), &mut trace).unwrap(), Stop::Paused);
        assert_eq!(engine.value("man[0].x").unwrap(), exact.value_at("man[0].x", tick));
    }
    engine.run(Step::MAX, &mut trace).unwrap();
    trace.step = engine.step();
    paused.write(&mut trace).unwrap();
    assert_eq!((paused.changes, paused.events), (whole.changes, whole.events));

    let job = probe("display-swap-1-keeps");
    let ((sampled, _), (exact, _)) =
        (job.record(&build3(), Depth::Signals), job.record(&native, Depth::Signals));
    assert!(sampled.events_of(kinds::FRAME).eq(exact.events_of(kinds::FRAME)));
    assert_eq!(steps(&sampled, kinds::SAMPLE)[1..], steps(&exact, kinds::FRAME));
}

#[test]
#[ignore = "needs corpus/littleman"]
fn tick_by_tick_it_keeps_the_rules_of_a_machine() {
    let open = official(build(3), batch(1));
    for name in
        ["Y-ids-are-reused", "display-rounds", "rounds-echo", "err-no-man", "err-input-commas"]
    {
        let job = probe(name);
        check_machine(&|| open(&job), &job.lines(), 4);
    }
}

#[test]
#[ignore = "needs corpus/littleman"]
fn at_full_depth_the_native_engine_records_all_that_it_records() {
    let open = build3();
    for job in (1..60).map(|seed| random::job(seed, 60)) {
        let ((theirs, _), (mut ours, _)) =
            (job.record(&open, Depth::Full), job.record(&native, Depth::Full));
        for (name, changes) in &theirs.changes {
            assert_eq!(&ours.changes[name], changes, "{name} of\n{}", job.program);
        }
        ours.events.retain(|event| event.kind != "send" && event.kind != "receive");
        assert_eq!((ours.events, ours.turn_ends), (theirs.events, theirs.turn_ends));
    }
}

#[test]
#[ignore = "needs corpus/littleman"]
fn a_restore_replays_and_checks_the_state() {
    let (job, open) =
        (Job { limit: Some(45), ..Job::new(COUNTER, "") }, official(build(3), batch(20)));
    let mut engine = open(&job);
    let unfed = engine.snapshot();
    engine.give(&Input::End, &mut Trace::default()).unwrap();
    run_to(&mut *engine, 35);
    let snapshot = engine.snapshot();
    run_to(&mut *engine, 45);

    engine.restore(&snapshot).unwrap();
    let (mut trace, mut rest) = (Trace::default(), Collected::default());
    trace.step = Step(45);
    engine.run(Step::MAX, &mut trace).unwrap();
    rest.write(&mut trace).unwrap();
    assert_eq!(outputs(&rest), ["4", "5", "6"], "the outputs since the last sample");

    engine.restore(&unfed).unwrap();
    assert_eq!(engine.run(Step(1), &mut trace).unwrap(), Stop::NeedsInput);
    let mut other = open(&Job { program: COUNTER.replace('1', "2"), ..job });
    assert_eq!(other.restore(&snapshot).unwrap_err().kind(), ErrorKind::Damaged);
}

#[test]
#[ignore = "needs corpus/littleman"]
fn new_input_is_taken_only_if_it_leaves_the_past_alone() {
    let program = "+-+  +-----+  +-+\n|I|>>|>@rsv|>>|O|\n+-+  |^   <|  +-+\n     +-----+";
    let reopen = |input: &str| {
        let job = Job { limit: Some(99), ..Job::new(program, input) };
        let (mut engine, trace) = (job.start(&build3()), &mut Trace::default());
        run_to(&mut *engine, 4);
        engine.give(&Input::Reopen, trace)?;
        engine.give(&Input::Line(b"70".to_vec()), trace)?;
        engine.give(&Input::End, trace)?;
        run_to(&mut *engine, u64::MAX);
        Ok::<_, tracedb_model::Error>([engine.value("outputs")?, engine.value("output")?])
    };
    assert_eq!(reopen("1 2 3 4 5 6").unwrap(), [4, 70].map(Value::from));
    assert!(reopen("1").unwrap_err().to_string().contains("would enter before tick 4"));
}

#[test]
#[ignore = "needs corpus/littleman"]
fn running_out_of_memory_is_an_execution_error() {
    let open = official(build(3), Hosting { memory_mib: 32, batch: 5000 });
    let display = format!("+{0}+\n{1}+{0}+", "=".repeat(64), format!(":{:64}:\n", "").repeat(64));
    let job = Job::new(&format!("+---+\n|>@v|\n|^ <|\n+---+\n{display}"), "");
    let (run, verdict) = job.record(&open, Depth::Inputs);
    assert_eq!(
        (verdict.status, &*verdict.reason),
        (Status::ExecutionError, "the engine failed: it ran out of memory")
    );
    assert_eq!(steps(&run, kinds::SAMPLE).last(), Some(&run.step));
}

#[test]
#[ignore = "needs corpus/littleman"]
fn the_first_build_differs_where_it_is_known_to() {
    #[derive(Deserialize)]
    struct Divergence {
        #[serde(flatten)]
        job: Job,
        other: String,
        first_tick: u64,
    }
    let rows = include_str!("../../../littleman/tests/common/divergences.jsonl").lines();
    for row in rows.map(|row| serde_json::from_str::<Divergence>(row).unwrap()) {
        let [first, last] =
            [1, 3].map(|number| row.job.record(&official(build(number), batch(1)), Depth::Full).0);
        let differs = |tick| {
            last.changes.keys().any(|name| {
                first.changes.contains_key(name)
                    && first.value_at(name, tick) != last.value_at(name, tick)
            })
        };
        let expected = (row.other == "official build 1").then_some(row.first_tick);
        assert_eq!((0..=last.step).find(|&tick| differs(tick)), expected, "{}", row.job.program);
    }
    let (run, _) = probe("add-wraps").record(&official(build(1), batch(5000)), Depth::Inputs);
    assert_eq!(outputs(&run), [i64::MIN, i64::MAX].map(|value| value.to_string()));
}

#[test]
#[ignore = "needs corpus/littleman"]
fn its_glyphs_are_the_native_engine_s() {
    let metadata = metadata(&build(3)).unwrap();
    assert_eq!(metadata.instructions, tracedb_littleman::shared::INSTRUCTIONS);
    assert_eq!(metadata.structural_glyphs, tracedb_littleman::shared::STRUCTURAL_GLYPHS);
}

/// A module with Go's exports, whose `run` and `resume` do nothing.
fn idle_module() -> Vec<u8> {
    let sections: [(u8, &[u8]); 5] = [
        (1, b"\x02\x60\x02\x7f\x7f\x00\x60\x00\x00"),
        (3, b"\x02\x00\x01"),
        (5, b"\x01\x00\x01"),
        (7, b"\x03\x03run\x00\x00\x06resume\x00\x01\x03mem\x02\x00"),
        (10, b"\x02\x02\x00\x0b\x02\x00\x0b"),
    ];
    let sections = sections.map(|(id, body)| [&[id, body.len() as u8], body].concat());
    [b"\0asm\x01\0\0\0".to_vec(), sections.concat()].concat()
}

fn refusal(wasm: &[u8]) -> String {
    let recipe = Hosting::default().recipe(&Settings::default(), COUNTER.as_bytes(), wasm);
    tracedb_littleman_wasm::load(&recipe).err().unwrap().to_string()
}

#[test]
fn a_file_that_is_no_engine_is_refused_with_the_cause() {
    let idle = idle_module();
    for (wasm, cause) in [
        (&b"<html>"[..], "it is not a WebAssembly module"),
        (&idle[..8], "it does not export `run`"),
        (&idle[..20], "unexpected end"),
        (&idle, "it does not define `littlemanWasm.newSession`"),
    ] {
        let error = refusal(wasm);
        assert!(error.starts_with("not a littleman engine: ") && error.contains(cause), "{error}");
    }
    let rng = &mut fastrand::Rng::with_seed(6);
    for _ in 0..100 {
        let mut wasm = idle.clone();
        wasm[rng.usize(8..idle.len())] = rng.u8(..);
        assert!(refusal(&wasm).starts_with("not a littleman engine: "));
    }
}
