use tracedb_model::{Depth, Value};
use tracedb_query::diff::Options;
use tracedb_recorder::Monitor;
use tracedb_replayer::{InputForm, Method, Replayer, Shrink};

use crate::toy::{Bench, Settings, TURN_STEPS, at_depth, lines, load_by_release, truth};

#[test]
fn bisect_names_the_step_of_a_glitch_and_thorough_finds_one_that_healed() {
    let (bench, lines) = (Bench::new(), lines(20));
    let truth = truth(&lines);
    let clean = bench.record(at_depth("clean", Depth::Inputs), Settings::default(), &lines);
    let edges = [1, 63, 64, 65, 128, 960, 961, 1000].map(|step| &truth.writes[step - 1]);
    let mut healed = 0;
    for (number, write) in truth.writes.iter().step_by(23).chain(edges).enumerate() {
        let settings = Settings { glitch_at: Some(write.step), ..Settings::default() };
        let glitched = bench.record(at_depth(&number.to_string(), Depth::Inputs), settings, &lines);
        let bisect = |thorough| {
            bench
                .replayer
                .bisect([&clean, &glitched], &Options::default(), thorough, Monitor::default())
                .unwrap()
        };

        let first = bisect(true).first.unwrap();
        assert_eq!((first.left_step, first.turn), (write.step, write.step.div_ceil(TURN_STEPS)));
        assert_eq!(
            (first.mismatch.left, first.mismatch.right),
            (Value::from(write.new), Value::from(write.new + 1))
        );
        assert_eq!(first.left_instruction.unwrap().pc, Some(write.pc));

        let interval_end = write.step.next_multiple_of(64);
        let heals = |later: &&tracedb_model::MemoryWrite| {
            later.address == write.address && (write.step + 1..=interval_end).contains(&later.step)
        };
        let narrowed = bisect(false);
        if write.address != 0
            && interval_end < truth.step
            && truth.writes.iter().any(|later| heals(&later))
        {
            assert!(narrowed.equal && narrowed.to_string().contains("--thorough"), "{narrowed}");
            healed += 1;
        } else {
            assert_eq!(narrowed.first.unwrap().left_step, write.step);
            assert_eq!(
                (narrowed.method, narrowed.compared.replayed_intervals),
                (Method::Narrowed, 1)
            );
        }
    }
    assert!((5..45).contains(&healed), "{healed}");
}

#[test]
fn the_snapshots_of_two_versions_of_a_machine_vouch_for_nothing() {
    let mut bench = Bench::new();
    bench.replayer = Replayer::new(load_by_release).into();
    let lines = lines(20);
    let old = bench.record(at_depth("old", Depth::Inputs), Settings::default(), &lines);
    let settings = Settings { glitch_at: Some(130), ..Settings::default() };
    let new = bench.record(at_depth("new", Depth::Inputs), settings, &lines);
    assert_ne!(old.info().profile.version, new.info().profile.version);
    let bisection =
        bench.replayer.bisect([&old, &new], &Options::default(), false, Monitor::default());
    assert_eq!(bisection.unwrap().first.unwrap().left_step, 130);
}

#[test]
fn a_run_that_ends_early_differs_at_the_first_step_that_it_lacks() {
    let (bench, lines) = (Bench::new(), lines(9));
    let long = bench.record(at_depth("long", Depth::Inputs), Settings::default(), &lines);
    let short = bench.record(at_depth("short", Depth::Inputs), Settings::default(), &lines[..4]);
    for (runs, thorough) in [([&long, &short], false), ([&short, &long], true)] {
        let first = bench
            .replayer
            .bisect(runs, &Options::default(), thorough, Monitor::default())
            .unwrap()
            .first
            .unwrap();
        assert_eq!((first.left_step, first.mismatch.what.as_str()), (4 * TURN_STEPS + 1, "ending"));
    }
    assert!(
        bench
            .replayer
            .bisect([&long, &long], &Options::default(), true, Monitor::default())
            .unwrap()
            .equal
    );
}

#[test]
fn shrink_keeps_only_the_lines_that_the_bug_needs() {
    let (bench, lines) = (Bench::new(), lines(60));
    let original = bench.record(at_depth("original", Depth::Signals), Settings::default(), &lines);
    let remake = bench.record(
        at_depth("remake", Depth::Signals),
        Settings { miscounts_from: Some(10), ..Settings::default() },
        &lines,
    );
    let shrink = |runs| {
        let options = &Options::default();
        bench
            .replayer
            .shrink(&Shrink {
                runs,
                recorders: [None; 2],
                options,
                form: &InputForm::Lines,
                is_same: None,
                monitor: Monitor::default(),
                on_try: &|_, _| {},
            })
            .unwrap()
    };
    let shrunk = shrink([&original, &remake]).unwrap();
    assert_eq!((shrunk.lines, shrunk.minimal, shrunk.first.what.as_str()), (10, true, "cell[0]"));
    assert!(shrunk.input[9].starts_with(b"x"));
    assert!(shrink([&original, &original]).is_none());
    assert_eq!(bench.store.run_names().unwrap(), ["original", "remake"]);
}
