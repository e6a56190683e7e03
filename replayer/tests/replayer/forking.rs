use tracedb_model::{Depth, Position, Watch};
use tracedb_recorder::Monitor;
use tracedb_replayer::Fork;
use tracedb_store::{NewRun, Run};

use crate::toy::{Bench, Settings, TURN_STEPS, asked, at_depth, lines};

fn fork(bench: &Bench, parent: &Run, name: &str, fork: Fork) -> Run {
    let recording =
        bench.replayer.begin_fork(parent, fork, NewRun::named(name), Monitor::default());
    recording.unwrap().finish().unwrap();
    bench.store.run(name).unwrap()
}

fn assert_replays(bench: &Bench, run: &Run) {
    let agreement = bench.replayer.check(run, Monitor::default()).unwrap();
    assert!(agreement.agrees, "{}: {:?}", run.name(), agreement.first);
    run.check().unwrap();
}

#[test]
fn a_fork_is_the_run_that_its_whole_input_would_have_made() {
    let (bench, lines) = (Bench::new(), lines(20));
    let other = ["left", "right"].map(str::to_owned);
    for depth in [Depth::Inputs, Depth::Signals, Depth::Full] {
        let parent =
            bench.record(at_depth(&format!("{depth}"), depth), Settings::default(), &lines);
        for step in [0, 1, 50, 51, 63, 64, 65, 128, 777, 1000] {
            let name = format!("{depth} at {step}");
            let same = fork(
                &bench,
                &parent,
                &format!("{name}, same"),
                Fork { folder: None, is_movie: false, at: step.into(), pokes: vec![], input: None },
            );
            assert_eq!(same.info().digest, parent.info().digest, "{name}");

            let forked = fork(
                &bench,
                &parent,
                &name,
                Fork {
                    folder: None,
                    is_movie: false,
                    at: step.into(),
                    pokes: vec![],
                    input: Some(asked(&other)),
                },
            );
            let whole = [&lines[..step.div_ceil(TURN_STEPS) as usize], &other].concat();
            let fresh = bench.record(
                at_depth(&format!("{name}, fresh"), depth),
                Settings::default(),
                &whole,
            );
            assert_eq!(forked.info().digest, fresh.info().digest, "{name}");
            assert_replays(&bench, &forked);
        }
    }
}

#[test]
fn a_poke_shows_from_its_step_and_the_fork_outlives_its_parent() {
    let bench = Bench::new();
    let parent = bench.record(at_depth("parent", Depth::Signals), Settings::default(), &lines(20));
    let forks = [0, 64, 100, 1000].map(|step| {
        let pokes = vec![("cell[0]".to_owned(), 100.into()), ("cell[31]".to_owned(), 9.into())];
        (
            step,
            fork(
                &bench,
                &parent,
                &step.to_string(),
                Fork { folder: None, is_movie: false, at: step.into(), pokes, input: None },
            ),
        )
    });
    let again = Fork {
        folder: None,
        is_movie: false,
        at: 500.into(),
        pokes: vec![("cell[31]".to_owned(), 7.into())],
        input: None,
    };
    let grandchild = fork(&bench, &forks[1].1, "grandchild", again);
    bench.store.remove(&["parent"]).unwrap();
    bench.store.collect_garbage().unwrap();
    for (step, run) in &forks {
        let value = |name, at: Position| bench.query.value(run, name, &at).unwrap();
        assert_eq!(
            (value("cell[0]", (*step).into()), value("cell[31]", (*step).into())),
            (100.into(), 9.into())
        );
        assert_eq!(value("cell[0]", Position::End), (100 + 20 - step.div_ceil(TURN_STEPS)).into());
        let cause = bench.replayer.why(&bench.query, run, "cell[31]", &Position::End).unwrap();
        assert_eq!((cause.step, cause.poked), (*step, true));
        assert_replays(&bench, run);
    }
    assert_eq!(
        [499, 500].map(|step| bench.query.value(&grandchild, "cell[31]", &step.into()).unwrap()),
        [9.into(), 7.into()]
    );
    assert_replays(&bench, &grandchild);
}

#[test]
fn a_wrong_poke_leaves_no_run() {
    let bench = Bench::new();
    let parent = bench.record(at_depth("parent", Depth::Signals), Settings::default(), &lines(2));
    let fork = Fork {
        folder: None,
        is_movie: false,
        at: 10.into(),
        pokes: vec![("cell[99]".to_owned(), 1.into())],
        input: None,
    };
    assert!(
        bench
            .replayer
            .begin_fork(&parent, fork, NewRun::named("fork"), Monitor::default())
            .is_err()
    );
    assert_eq!(bench.store.run_names().unwrap(), ["parent"]);
}

#[test]
fn deepening_gives_the_run_that_recording_would() {
    let (bench, lines) = (Bench::new(), lines(60));
    let shallow = bench.record(at_depth("shallow", Depth::Inputs), Settings::default(), &lines);
    let watches = vec![Watch { name: "rare".to_owned(), expression: "cell[20]".to_owned() }];
    for depth in [Depth::Signals, Depth::Full] {
        let new = |name: String| NewRun { watches: watches.clone(), ..at_depth(&name, depth) };
        let deepened = bench
            .replayer
            .deepen(&shallow, new(format!("deepened to {depth}")), Monitor::default())
            .unwrap();
        let fresh = bench.record(new(depth.to_string()), Settings::default(), &lines);
        assert_eq!(deepened.digest, fresh.info().digest);
        let deepened = bench.store.run(&deepened.name).unwrap();
        assert_eq!(deepened.snapshot_count(), fresh.snapshot_count());
        assert_replays(&bench, &deepened);
    }
}
