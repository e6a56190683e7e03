//! The rules of a machine: snapshots, depths, pokes and new input.

use fastrand::Rng;
use tracedb_littleman::Status;
use tracedb_model::testing::{Collected, check_machine};
use tracedb_model::{Depth, Input, Sink, Step, Stop, Trace, Value, Watch, kinds};

use crate::common::{Job, native, outputs, probe, probes, random, run_to};

const ECHO: &str = "\
+-+  +-----+  +-+
|I|>>|>@rsv|>>|O|
+-+  |^   <|  +-+
     +-----+
";

fn check(job: &Job, piece_ticks: u64) {
    check_machine(&|| native(job), &job.lines(), piece_ticks);
}

#[test]
fn the_probes_keep_the_rules() {
    for probe in probes() {
        check(&probe.job, 3);
    }
}

#[test]
fn random_programs_keep_the_rules() {
    for seed in 0..60 {
        check(&random::job(seed, 120), 17);
        check(&random::job(seed, 700), 300);
    }
}

#[test]
fn long_input_goes_into_pages() {
    let job = Job { limit: Some(100), ..Job::new(ECHO, &"123456789 ".repeat(5000)) };
    let mut engine = job.start(&native);
    run_to(&mut *engine, 50);
    let snapshot = engine.snapshot();
    assert!(snapshot.core.len() < 200 && snapshot.pages.len() == 13, "{}", snapshot.core.len());
    check(&job, 40);
}

#[test]
fn a_damaged_snapshot_is_refused_or_runs() {
    let rng = &mut Rng::with_seed(3);
    let (mut refused, mut accepted) = (0, 0);
    for job in (0..150).map(|seed| random::job(seed, 400)) {
        let mut engine = job.start(&native);
        run_to(&mut *engine, 40);
        let whole = engine.snapshot();
        for _ in 0..30 {
            let mut snapshot = whole.clone();
            let at = rng.usize(..snapshot.core.len());
            snapshot.core[at] = [rng.u8(..), rng.u8(..4), snapshot.core[at] ^ 1][rng.usize(..3)];
            if engine.restore(&snapshot).is_err() {
                refused += 1;
                continue;
            }
            accepted += 1;
            let depth = [Depth::Inputs, Depth::Signals, Depth::Full][rng.usize(..3)];
            engine.observe(depth, &[], &mut Trace::default()).unwrap();
            let until = engine.step() + if depth == Depth::Inputs { 300 } else { 20 };
            run_to(&mut *engine, until.0);
            assert_eq!(engine.scene()["kind"], "littleman");
        }
    }
    assert!(refused > 500 && accepted > 500, "{refused} refused, {accepted} accepted");
}

fn finish(engine: &mut dyn tracedb_littleman::Engine, mut trace: Trace) -> Collected {
    let mut collected = Collected::default();
    while engine.run(Step::MAX, &mut trace).unwrap() == Stop::Paused {}
    trace.step = engine.step();
    collected.write(&mut trace).unwrap();
    collected
}

#[test]
fn reopening_replaces_the_values_not_yet_read() {
    let job = Job { limit: Some(200), ..Job::new(ECHO, "1 2 3 4 5 6") };
    let (mut engine, mut trace) = (job.start(&native), Trace::default());
    engine.run(Step(4), &mut trace).unwrap();
    assert_eq!(engine.value("inputs").unwrap(), Value::from(3));
    engine.give(&Input::Reopen, &mut trace).unwrap();
    assert_eq!(engine.run(Step(100), &mut trace).unwrap(), Stop::NeedsInput);
    for input in [Input::Line(b"70 80".to_vec()), Input::End] {
        engine.give(&input, &mut trace).unwrap();
    }
    assert_eq!(outputs(&finish(&mut *engine, trace)), ["1", "2", "3", "70", "80"]);
}

#[test]
fn new_input_that_is_no_integer_is_an_error_after_tick_0() {
    let (mut engine, mut trace) = (Job::new(ECHO, "1").start(&native), Trace::default());
    engine.run(Step(4), &mut trace).unwrap();
    engine.give(&Input::Reopen, &mut trace).unwrap();
    engine.give(&Input::Line(b"x".to_vec()), &mut trace).unwrap();
    let error = engine.give(&Input::End, &mut trace).unwrap_err();
    assert!(error.to_string().contains("\"x\" is not an integer"), "{error}");
}

#[test]
fn a_poke_shows_at_once_and_changes_what_follows() {
    let job = Job { limit: Some(30), ..Job::new(ECHO, "5") };
    let (mut engine, mut trace) = (job.start(&native), Trace::default());
    engine.observe(Depth::Signals, &[], &mut trace).unwrap();
    engine.run(Step(2), &mut trace).unwrap();
    let poke = |signal: &str, value: Value| Input::Poke { signal: signal.to_owned(), value };
    engine.give(&poke("man[0].a", i64::MIN.into()), &mut trace).unwrap();
    for refused in
        [poke("man[0].x", 1.into()), poke("man[0].b", u64::MAX.into()), poke("men", 0.into())]
    {
        assert!(engine.give(&refused, &mut trace).unwrap_err().to_string().contains("a poke sets"));
    }
    let run = finish(&mut *engine, trace);
    assert_eq!(run.value_at("man[0].a", 2), Value::from(i64::MIN));
    assert_eq!(outputs(&run), [i64::MIN.to_string()]);

    let mut engine = job.start(&native);
    engine.give(&poke("man[0].heading", "North".into()), &mut Trace::default()).unwrap();
    run_to(&mut *engine, u64::MAX);
    assert_eq!(engine.verdict().unwrap().to_string(), "wall at [7,0]");
}

#[test]
fn a_watch_follows_a_value_along_a_pipe() {
    let (mut engine, mut trace) = (probe("flush-after-halt").start(&native), Trace::default());
    let watch = Watch { name: "third".to_owned(), expression: "pipe[0].slot[2]".to_owned() };
    engine.observe(Depth::Inputs, &[watch], &mut trace).unwrap();
    let run = finish(&mut *engine, trace);
    assert_eq!(run.changes.keys().collect::<Vec<_>>(), ["third"]);
    assert_eq!(
        run.changes["third"],
        [(5, 1.into()), (6, Value::Unknown), (7, 2.into()), (8, Value::Unknown)]
    );
}

#[test]
fn a_turn_starts_when_a_value_enters_the_input_pipe() {
    let job = Job { expected: Some("7 / 8".to_owned()), ..Job::new(ECHO, "7 / 8") };
    let (run, verdict) = job.record(&native, Depth::Signals);
    assert_eq!(verdict.status, Status::Pass);
    let inputs: Vec<_> = run.events_of(kinds::INPUT).map(|it| (it.step, &it.payload[..])).collect();
    assert_eq!((inputs, &run.turn_ends[..]), (vec![(1, &b"7"[..]), (4, b"8")], &[0, 3][..]));
    let fields = |kind| run.events_of(kind).next().map(|it| (it.step, it.fields_json.as_str()));
    assert_eq!(fields("receive"), Some((2, r#"{"man":0,"pipe":0,"value":7}"#)));
    assert_eq!(fields("send"), Some((3, r#"{"man":0,"pipe":1,"value":7}"#)));
    assert_eq!(fields("output"), Some((4, r#"{"value":7}"#)));
}
