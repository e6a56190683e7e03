//! The official engine gives the recorded answers, and the native engine gives the same states.

use std::collections::BTreeMap;

use tracedb_littleman::Engine;
use tracedb_model::Depth;

use crate::build3;
use crate::common::{self, Job, Open, State, native, random, run_to};

#[test]
#[ignore = "needs corpus/littleman"]
fn every_probe_matches() {
    common::check_probes(&build3(), Depth::Inputs);
}

#[test]
#[ignore = "needs shared, corpus/littleman"]
fn contest_verdicts_match() {
    let (ticks_max, rows_min) = tracedb_fuzzing::quick_or_long((1000, 250), (u64::MAX, 643));
    let rows = common::check_verdicts(&build3(), ticks_max);
    assert!(rows >= rows_min, "{rows} rows");
}

/// The official engine numbers only the men of rooms with no `Y`.
fn comparable(engine: &dyn Engine) -> State {
    let mut state = State::of(engine.view());
    let rooms = &engine.view().layout().rooms;
    for man in state.men.iter_mut().filter(|man| rooms[man.room as usize].can_split) {
        man.number = None;
    }
    state
}

/// Compares every tick, and returns a word for the ending and the number of ticks.
fn compare(job: &Job, official: Open<'_>, name: &str) -> (String, u64) {
    let context =
        format!("{name}\n{}\n{:?}", job.program, Job { program: String::new(), ..job.clone() });
    let (mut ours, mut theirs) = (job.start(&native), job.start(official));
    for tick in 0.. {
        let has_ended = run_to(&mut *ours, tick);
        run_to(&mut *theirs, tick);
        assert_eq!(ours.verdict(), theirs.verdict(), "tick {tick} of {context}");
        let mut their_state = comparable(&*theirs);
        let listed = their_state.men.len();
        their_state.men.dedup();
        assert_eq!(comparable(&*ours), their_state, "tick {tick} of {context}");
        // When a copy is born on a blocked man, the official engine may list him twice and panic.
        if their_state.men.len() < listed && !has_ended {
            run_to(&mut *theirs, tick + 1);
            assert!(theirs.verdict().unwrap().reason.contains("nil pointer"), "{context}");
            return ("official panic".to_owned(), tick);
        }
        if has_ended {
            break;
        }
    }
    assert_eq!(ours.view().layout(), theirs.view().layout(), "{context}");
    let verdict = ours.verdict().unwrap();
    let words: Vec<_> = verdict.reason.split(' ').take(3).collect();
    (format!("{} {}", verdict.status.name(), words.join(" ")), ours.step().0)
}

fn compare_seeds(seeds: std::ops::Range<u64>, job: impl Fn(u64) -> Job) -> BTreeMap<String, u64> {
    let official = build3();
    let (mut endings, mut all_ticks) = (BTreeMap::new(), 0);
    for seed in seeds {
        let (ending, ticks) = compare(&job(seed), &official, &format!("seed {seed}"));
        *endings.entry(ending).or_default() += 1;
        all_ticks += ticks;
    }
    println!("{all_ticks} ticks; endings: {endings:#?}");
    endings
}

#[test]
#[ignore = "needs corpus/littleman"]
fn probes_give_equal_states_tick_by_tick() {
    let official = build3();
    for probe in common::probes() {
        compare(&probe.job, &official, &probe.name);
    }
}

#[test]
#[ignore = "needs corpus/littleman"]
fn random_programs_give_equal_states_tick_by_tick() {
    let seeds = tracedb_fuzzing::quick_or_long(0..250, 0..4000);
    let endings = compare_seeds(seeds, |seed| random::job(seed, 100));
    for ending in ["done ", "pass ", "timeout ", "crash wall", "fail wrong-frame"] {
        assert!(endings.contains_key(ending), "no program ends in {ending}");
    }
}

#[test]
#[ignore = "needs corpus/littleman"]
fn damaged_programs_get_the_same_load_errors() {
    let seeds = tracedb_fuzzing::quick_or_long(0..500, 0..4000);
    assert!(compare_seeds(seeds, random::damaged_job).len() > 12);
}
