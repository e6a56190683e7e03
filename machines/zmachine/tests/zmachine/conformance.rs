//! The public test stories, and real games beside dfrotz.

use std::path::Path;

use tracedb_model::kinds;
use tracedb_zmachine::{CaseGenerator, Settings};

use crate::support::{Story, lines_of, zork_route};

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn czech_finds_no_failure_in_any_version() {
    for version in [3, 4, 5, 8] {
        let played = Story::from_corpus(&format!("czech.z{version}")).play_beside_dfrotz(&[""; 0]);
        assert!(played.text().contains("Failed: 0,"), "{}", played.text());
        assert_eq!(played.outcome.status, "quit");
    }
}

#[test]
#[ignore = "needs corpus/zmachine"]
fn praxix_finds_no_failure() {
    let text = Story::from_corpus("praxix.z5").play(&["all", "quit"]).text();
    assert!(text.contains("All tests passed.") && !text.contains("FAIL"), "{text}");
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn strictz_gives_dfrotzs_results() {
    let played = Story::from_corpus("strictz.z5").play_beside_dfrotz(&["n", ""]);
    assert!(played.text().contains("Test completed") && !played.text().contains("incorrect"));
    assert!(played.fields(kinds::WARNING).len() >= 14);
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn zork_is_won_as_on_dfrotz() {
    let played = Story::from_corpus("zork1.z3").play_beside_dfrotz(&zork_route());
    assert_eq!((played.number("score"), played.number("moves")), (350, 375));
    assert_eq!((played.turns(), played.recorded.step), (373, 665_827));
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn zorks_questions_restart_and_question_marks_are_as_on_dfrotz() {
    let lines = "look?|What is a GRUE?|save||save||n|save||y|n|save|other|restore|missing|restore||\
                 restore|other|script||look|unscript|script|restart|y|look|unscript|$verify|#record||\
                 #unrecord|#command|missing|quit|y";
    let played =
        Story::from_corpus("zork1.z3").play_beside_dfrotz(&lines.split('|').collect::<Vec<_>>());
    assert_eq!(played.outcome.status, "quit");
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn object_0_warns_or_in_a_strict_run_stops() {
    let lines = lines_of("tests/data/zmachine/zork1-it-object0.txt");
    let story = Story::from_corpus("zork1.z3");
    let warnings = story.play_beside_dfrotz(&lines).fields(kinds::WARNING);
    assert_eq!(warnings.len(), 4);
    assert!(warnings[0].contains("@get_parent called with object 0"), "{warnings:?}");
    assert!(warnings[1].contains("@test_attr called with object 0"), "{warnings:?}");
    let strict =
        story.with(Settings { strict: true, ..Settings::default() }).play_beside_dfrotz(&lines);
    assert_eq!((strict.outcome.status.as_str(), strict.turns()), ("strict", 9));
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn an_object_without_a_name_prints_as_nothing() {
    let played = Story::from_corpus("zork2.z3").play_beside_dfrotz(&["feel zzmgck"]);
    assert!(played.text().contains(" the  "), "{}", played.text());
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn the_name_of_object_0_is_dfrotzs_stray_bytes_and_a_warning() {
    let story =
        Story::from_corpus("zork2.z3").with(Settings { strict: true, ..Settings::default() });
    let played = story.play_beside_dfrotz(&["take lamp", "s", "s", "s", "sw", "swim", "look"]);
    assert!(played.fields(kinds::WARNING)[0].contains("@print_obj called with object 0"));
    assert_eq!(played.turns(), 7);
}

/// What the generator leaves out: pronouns with nothing behind them, files, restarts and quitting.
#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn commands_that_the_generator_avoids_print_what_dfrotz_prints() {
    let extras = [
        "take it",
        "examine it",
        "save",
        "restore",
        "",
        "y",
        "restart",
        "again",
        "oops lamp",
        "take all",
        "n. s, e",
    ];
    for name in ["zork1.z3", "zork2.z3", "zork3.z3", "advent.z3", "curses.z3"] {
        let story = Story::from_corpus(name);
        let mut generator = CaseGenerator::new(&story.recipe(), &[], 1).unwrap();
        for seed in seeds() {
            let (mut rng, mut lines) =
                (fastrand::Rng::with_seed(seed.into()), generator.generate(300).lines);
            for _ in 0..100 {
                lines
                    .insert(rng.usize(..lines.len()), extras[rng.usize(..extras.len())].to_owned());
            }
            story.play_beside_dfrotz(&lines);
        }
    }
}

fn seeds() -> std::ops::RangeInclusive<u32> {
    1..=tracedb_fuzzing::quick_or_long(3, 40)
}

/// Generated commands, in cases that reach new code, with a different seed for each few.
fn play_generated_commands_beside_dfrotz(name: &str, turns: usize, hide_styled: bool) {
    let mut played = 0;
    for seed in seeds() {
        let settings = Settings { seed, hide_styled, ..Settings::default() };
        let story = Story::from_corpus(name).with(settings);
        let mut generator = CaseGenerator::new(&story.recipe(), &[], seed.into()).unwrap();
        for _ in 0..3 {
            let lines = generator.generate(turns).lines;
            assert_eq!(story.play_beside_dfrotz(&lines).turns(), lines.len());
            played += lines.len();
        }
    }
    assert!(played >= 5 * turns, "{name}: {played}");
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn generated_commands_print_what_dfrotz_prints() {
    for name in ["zork1.z3", "zork2.z3", "zork3.z3", "advent.z3", "curses.z3"] {
        play_generated_commands_beside_dfrotz(name, 400, false);
    }
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn generated_commands_in_later_versions_print_what_dfrotz_prints() {
    play_generated_commands_beside_dfrotz("advent.z5", 400, true);
    // Inform 7 takes a hundred times as many instructions for a turn.
    play_generated_commands_beside_dfrotz("advent_crowther.z8", 50, true);
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn a_menu_in_the_upper_window_prints_what_dfrotz_prints() {
    let story = Story::from_corpus("advent.z5");
    assert!(story.play(&["look"]).text().contains("At End Of Road\nYou are standing"));
    let story = story.with(Settings { hide_styled: true, ..Settings::default() });
    story.play_beside_dfrotz(&["e", "take all", "undo", "help", "", " ", "q", "look"]);
}

#[test]
#[ignore = "needs dfrotz, inform6"]
fn the_header_streams_windows_keys_and_undo_are_as_on_dfrotz() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/zmachine/stories/features.inf");
    let lines = "Hello, WONDERFULLY odd É world|hello.x|again|ab||x|y|abc,hello abc| more|||";
    for version in ["-v3", "-v5", "-v8"] {
        let (story, _) = Story::compiled(&source, &[version, "-~S"]);
        let played = story.play_beside_dfrotz(&lines.split('|').collect::<Vec<_>>());
        assert!(played.text().ends_with("Done\n"), "{}", played.text());
    }
}
