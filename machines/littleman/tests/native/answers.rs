//! The engine gives the official engine's answers, and its fast paths the plain engine's states.

use fastrand::Rng;
use tracedb_littleman::Status;
use tracedb_model::Depth;

use crate::common::{self, Job, State, native, random, run_to};
use crate::plain::Plain;

#[test]
fn every_probe_matches_at_every_depth() {
    for depth in [Depth::Inputs, Depth::Signals, Depth::Full] {
        common::check_probes(&native, depth);
    }
}

#[test]
#[ignore = "needs shared, corpus/littleman"]
fn every_contest_verdict_matches() {
    assert_eq!(common::check_verdicts(&native, u64::MAX), 643);
}

/// Runs in strides, since men run ahead only within a long one. Returns the births.
fn compare_with_plain(job: &Job, rng: &mut Rng) -> u64 {
    let job = Job { expected: None, frames: None, ..job.clone() };
    let mut engine = job.start(&native);
    if engine.verdict().is_some_and(|verdict| verdict.status == Status::LoadError) {
        return 0;
    }
    let inputs = job.lines().iter().filter_map(|word| word.parse().ok()).collect();
    let mut plain = Plain::new(engine.view(), inputs);
    let (mut tick, mut births) = (0, 0);
    loop {
        let stride = [1, 3, 300, 2000][rng.usize(..4)];
        let has_ended = run_to(&mut *engine, tick + stride);
        let goal = (tick + stride).min(job.settings().limit);
        while tick < goal && !plain.is_done && plain.fault.is_none() {
            plain.step();
            tick += 1;
        }
        let state = State::of(engine.view());
        assert_eq!(state, plain.state(), "\n{}", job.program);
        births = births.max(state.men.last().and_then(|man| man.number).unwrap_or(0));
        if has_ended {
            let verdict = engine.verdict().unwrap();
            assert_eq!(verdict.status == Status::Done, plain.is_done, "\n{}", job.program);
            assert_eq!(verdict.pos.map(|pos| (verdict.reason.as_str(), pos)), plain.fault);
            return births;
        }
    }
}

#[test]
fn the_plain_engine_agrees_on_the_probes() {
    let rng = &mut Rng::with_seed(1);
    for probe in common::probes() {
        compare_with_plain(&Job { limit: Some(600), ..probe.job }, rng);
    }
}

#[test]
fn the_plain_engine_agrees_on_random_programs() {
    let rng = &mut Rng::with_seed(2);
    let seeds = 0..tracedb_fuzzing::quick_or_long(400, 20_000);
    let births = seeds.map(|seed| compare_with_plain(&random::job(seed, 700), rng)).max();
    assert!(births > Some(200), "no program makes the list of men compact itself");
}

#[test]
fn running_ahead_changes_no_ending() {
    let seeds = 0..tracedb_fuzzing::quick_or_long(400, 20_000);
    for job in seeds.map(|seed| random::job(seed, 700)) {
        let (mut leaping, mut stepping) = (job.start(&native), job.start(&native));
        run_to(&mut *leaping, u64::MAX);
        (1..).find(|&tick| run_to(&mut *stepping, tick));
        assert_eq!(leaping.verdict(), stepping.verdict(), "{job:?}");
        assert!(leaping.snapshot() == stepping.snapshot(), "{job:?}");
    }
}

#[test]
fn a_listener_takes_the_later_value_of_a_shorter_pipe_first() {
    let program = "\
+----+        +-----+  +-+
|@1sH|>------>|@RsRs|>>|O|
+----+        |   H<|  +-+
              +-----+
                ^
                ^
             +------+
             |@ 2sH |
             +------+
";
    let (run, _) = Job::new(program, "").record(&native, Depth::Inputs);
    assert_eq!(common::outputs(&run), ["2", "1"]);
}
