//! The generator of test cases.

use std::collections::BTreeSet;

use tracedb_model::{Coverage, Depth, kinds};
use tracedb_zmachine::{Case, CaseGenerator};

use crate::support::{Played, Story, demo_route, zork_route};

fn generate(story: &Story, route: &[String], seed: u64) -> (Vec<Case>, Coverage) {
    let mut generator = CaseGenerator::new(&story.recipe(), route, seed).unwrap();
    ((0..12).map(|_| generator.generate(40)).collect(), generator.coverage())
}

/// The routines and the ways of branches that were reached.
fn marks(coverage: &Coverage) -> BTreeSet<(u64, u8)> {
    let routines = coverage.routines.iter().filter(|routine| routine.reached);
    let branches = coverage.routines.iter().flat_map(|routine| &routine.branches);
    let ways = branches.flat_map(|branch| {
        [(branch.taken, (branch.address, 1)), (branch.fell_through, (branch.address, 2))]
    });
    let ways = ways.filter_map(|(is_reached, mark)| is_reached.then_some(mark));
    routines.map(|routine| (routine.address, 0)).chain(ways).collect()
}

/// Each case, played afresh, reaches just what the generator says, and does nothing unportable.
fn check_cases(story: &Story, route: &[String]) {
    let play = |lines: &[String]| {
        let mut machine = story.load();
        machine.start_coverage().unwrap();
        Played::on(machine, Depth::Signals, lines)
    };
    let (cases, coverage) = generate(story, route, 7);
    let mut reached = marks(&play(route).machine.coverage());
    assert!(cases[0].news > 0);
    for Case { lines, news } in cases {
        let (played, before) = (play(&lines), reached.len());
        reached.extend(marks(&played.machine.coverage()));
        assert_eq!(reached.len() - before, news);
        assert!(route.starts_with(&lines[..lines.len() - 40]));
        assert_eq!((played.outcome.status.as_str(), played.turns()), ("end-of-input", lines.len()));
        assert!(played.fields(kinds::WARNING).is_empty() && !played.text().contains("filename"));
        assert!(lines.iter().all(|line| (1..78).contains(&line.len()) && !line.contains('\\')));
    }
    assert_eq!(reached, marks(&coverage));
}

#[test]
fn the_demos_cases_reach_what_they_claim() {
    check_cases(&Story::demo(), &demo_route());
    check_cases(&Story::demo(), &[]);
}

#[test]
#[ignore = "needs corpus/zmachine"]
fn zorks_cases_reach_what_they_claim() {
    check_cases(&Story::from_corpus("zork1.z3"), &zork_route());
    check_cases(&Story::from_corpus("zork2.z3"), &[]);
}

#[test]
#[ignore = "needs corpus/zmachine"]
fn a_case_does_not_go_on_after_the_player_has_died() {
    let story = Story::from_corpus("advent.z3");
    let mut generator = CaseGenerator::new(&story.recipe(), &[], 5).unwrap();
    let mut refusals = Vec::new();
    for _ in 0..8 {
        let Case { lines, news } = generator.generate(3000);
        assert!(lines.len() == 3000 || news > 0);
        refusals.push(story.play(&lines).text().matches("Please type RESTART").count());
    }
    assert!((1..40).contains(refusals.iter().max().unwrap()), "{refusals:?}");
}

#[test]
fn the_seed_alone_decides_the_cases() {
    let cases = |seed| generate(&Story::demo(), &demo_route(), seed).0;
    assert_eq!(cases(1), cases(1));
    assert_ne!(cases(1), cases(2));
}

#[test]
fn a_story_without_words_is_refused() {
    let error = CaseGenerator::new(&Story::assembled(3, &[0xBA]).recipe(), &[], 1).err().unwrap();
    assert!(error.to_string().contains("no words"), "{error}");
}
