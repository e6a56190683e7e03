use std::sync::Arc;

use tracedb_model::{Depth, Step};
use tracedb_query::Query;
use tracedb_recorder::Monitor;
use tracedb_replayer::Replayer;

use crate::toy::{Bench, STORED_CELLS, Settings, at_depth, lines, load_changed, recipe, truth};

#[test]
fn replay_names_the_first_stored_step_that_disagrees() {
    let (bench, lines) = (Bench::new(), lines(20));
    let truth = truth(&lines);
    let [signals, full] = [Depth::Signals, Depth::Full].map(|depth| {
        bench.record(at_depth(&depth.to_string(), depth), Settings::default(), &lines)
    });
    for write in truth.writes.iter().step_by(7) {
        let glitching = recipe(Settings { glitch_at: Some(write.step), ..Settings::default() });
        let first = |run| {
            bench
                .replayer
                .check_with(run, &glitching, Monitor::default())
                .unwrap()
                .first
                .map(|first| first.step)
        };
        assert_eq!(first(&full), Some(Step(write.step)));
        if write.address < STORED_CELLS as u64 {
            assert_eq!(first(&signals), Some(Step(write.step)));
        }
    }
}

#[test]
fn after_a_change_of_the_machine_stored_answers_stay_and_replay_says_why() {
    let (bench, lines) = (Bench::new(), lines(20));
    let run = bench.record(at_depth("run", Depth::Full), Settings::default(), &lines);
    let (truth, changed) = (truth(&lines), Arc::new(Replayer::new(load_changed)));
    let first = changed.check(&run, Monitor::default()).unwrap().first.unwrap();
    assert_eq!(first.step, Step(700));
    assert!(
        first.to_string().contains("recorded by version 1 of `toy`, and this is version 2"),
        "{first}"
    );

    let query = Query::new(Some(changed));
    for (name, step) in [("cell[1]", 701), ("cell[6]", 300), ("cell[6]", 900)] {
        assert_eq!(query.value(&run, name, &step.into()).unwrap(), truth.value_at(name, step));
    }
    let error = query.value(&run, "cell[6]", &701.into()).unwrap_err();
    assert!(error.to_string().contains("no longer replays"), "{error}");
}
