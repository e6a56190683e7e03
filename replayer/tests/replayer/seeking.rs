use std::ops::ControlFlow;

use tracedb_model::{Depth, Position, Step, Value};
use tracedb_query::Query;
use tracedb_replayer::Clue;

use crate::toy::{Bench, CELLS, Settings, TURN_STEPS, at_depth, lines, truth};

#[test]
fn values_histories_and_causes_agree_with_a_run_from_the_start() {
    let (bench, lines) = (Bench::new(), lines(60));
    let (truth, mut random) = (truth(&lines), fastrand::Rng::with_seed(1));
    for depth in [Depth::Inputs, Depth::Signals, Depth::Full] {
        let run = bench.record(at_depth(&depth.to_string(), depth), Settings::default(), &lines);
        assert!(run.snapshot_count() > 30);
        for _ in 0..300 {
            let name = if random.u8(..20) == 0 {
                "pc".to_owned()
            } else {
                format!("cell[{}]", random.usize(..CELLS))
            };
            let mut any_step = || match random.u8(..4) {
                0 => (random.u64(..=truth.step / 64) * 64 + random.u64(..3)).saturating_sub(1),
                1 => [0, truth.step][random.usize(..2)],
                _ => random.u64(..=truth.step),
            };
            let (step, other) = (any_step(), any_step());
            assert_eq!(
                bench.query.value(&run, &name, &step.into()).unwrap(),
                truth.value_at(&name, step),
                "{name} at {step}"
            );

            let (steps, mut history) = (step.min(other)..=step.max(other), Vec::new());
            let keep = &mut |step: Step, value| {
                history.push((step.0, value));
                Ok(ControlFlow::Continue(()))
            };
            bench
                .query
                .history(&run, &name, Step(*steps.start())..=Step(*steps.end()), keep)
                .unwrap();
            let expected = truth.changes[&name].iter().filter(|(step, _)| steps.contains(step));
            assert!(history.iter().eq(expected), "{name} in {steps:?} at depth {depth}");

            let cause = bench.replayer.why(&bench.query, &run, &name, &step.into()).unwrap();
            let (changed, new) =
                truth.changes[&name].iter().rfind(|(changed, _)| *changed <= step).unwrap();
            let old = changed
                .checked_sub(1)
                .map_or(Value::Unknown, |before| truth.value_at(&name, before));
            assert_eq!(
                (cause.step, &cause.old, &cause.new),
                (*changed, &old, new),
                "{name} at {step}"
            );
            assert_eq!(cause.turn, changed.div_ceil(TURN_STEPS));
            assert_eq!(
                cause.instruction.and_then(|instruction| instruction.pc),
                changed.checked_sub(1).map(|before| before % TURN_STEPS)
            );
        }
    }
}

#[test]
fn without_replay_only_what_is_stored_is_answered() {
    let bench = Bench::new();
    let run = bench.record(at_depth("run", Depth::Signals), Settings::default(), &lines(5));
    assert_eq!(Query::new(None).value(&run, "CELL[0]", &Position::Turn(3)).unwrap(), 3.into());
    let error = Query::new(None).value(&run, "cell[9]", &Position::End).unwrap_err();
    assert!(error.to_string().contains("replay is turned off"), "{error}");
    let error = bench.query.value(&run, "cel[1]", &Position::End).unwrap_err().to_string();
    assert!(error.contains("did you mean `cell[1]`") && error.contains("cell[N], pc"), "{error}");
}

#[test]
fn a_search_narrows_to_the_counter() {
    let bench = Bench::new();
    let run = bench.record(at_depth("run", Depth::Inputs), Settings::default(), &lines(30));
    for clues in [
        ["turn:9=9", "turn:20=20"].as_slice(),
        &["0=any", "turn:1=rose", "turn:2=rose", "turn:3=rose", "turn:4=rose"],
    ] {
        let clues: Vec<Clue> = clues.iter().map(|clue| clue.parse().unwrap()).collect();
        let found = bench.replayer.search(&run, &clues, &["u8".to_owned()]).unwrap().found(10);
        assert_eq!(found.iter().map(|found| &found.expression).collect::<Vec<_>>(), ["u8[0x0000]"]);
    }
}
