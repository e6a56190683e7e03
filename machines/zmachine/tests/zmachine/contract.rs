//! The rules of the `Machine` trait.

use tracedb_model::testing::check_machine;

use crate::support::{Story, as_strs, demo_route, zork_route};

#[test]
fn the_demo_keeps_the_rules_wherever_it_pauses() {
    let story = Story::demo();
    let mut lines =
        ["save", "", "n", "save", "", "y", "restart", "restore", ""].map(String::from).to_vec();
    check_machine(&|| story.load(), &as_strs(&lines), 1);
    lines.extend(demo_route().into_iter().skip(2));
    check_machine(&|| story.load(), &as_strs(&lines), 97);
}

#[test]
#[ignore = "needs corpus/zmachine"]
fn real_stories_keep_the_rules() {
    let zork = Story::from_corpus("zork1.z3");
    check_machine(&|| zork.load(), &as_strs(&zork_route()[..80]), 7919);
    let advent = Story::from_corpus("advent.z5");
    let lines = ["e", "take all", "undo", "help", "n", "", " q", "save", "", "w", "restore", ""];
    check_machine(&|| advent.load(), &lines, 1009);
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn zork() {
    let p = Story::from_corpus("zork1.z3").play_beside_dfrotz(&zork_route());
    assert_eq!((p.number("score"), p.number("moves"), p.recorded.step), (350, 375, 665_827));
}
