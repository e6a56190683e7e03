//! Saving and restoring, within a run and to and from dfrotz.

use std::fs;

use tempfile::TempDir;
use tracedb_model::{Depth, Page, kinds};
use tracedb_zmachine::{FIRST_SAVE, SAVE_PREFIX, Settings, load, saved_files};

use crate::support::{Played, Story, assert_same_words, demo_route, zork_route};

fn then(first: &[String], second: &[&str]) -> Vec<String> {
    first.iter().cloned().chain(second.iter().map(|&line| line.to_owned())).collect()
}

pub fn save_after(story: &Story, lines: &[String]) -> Page {
    let mut played = story.play(&then(lines, &["save", "saved"]));
    saved_files(&played.machine.snapshot()).unwrap().remove("saved").unwrap()
}

fn play_with_file(story: &Story, key: &str, file: &[u8], lines: &[String]) -> Played {
    let mut recipe = story.recipe();
    recipe.files.insert(key.to_owned(), file.into());
    Played::on(load(&recipe).unwrap(), Depth::Signals, lines)
}

#[test]
fn a_save_asks_for_a_name_and_before_it_overwrites() {
    let lines =
        ["save", "", "north", "save", "", "no", "restore", "missing", "restore", "game.qzl"];
    let played = Story::demo().play(&lines);
    let text = played.text();
    assert!(text.contains(">Please enter a filename [game.qzl]: Ok."), "{text}");
    assert!(text.contains("[game.qzl]: Overwrite existing file? Failed."), "{text}");
    assert!(text.ends_with(">Please enter a filename [missing]: Ok.\n\n>"), "{text}");
    assert_eq!((played.turns(), played.number("moves")), (10, 0));
    let files = played.fields(kinds::FILE);
    assert_eq!(files.len(), 3);
    assert_eq!(files[1], r#"{"action":"restore","name":"missing","ok":false,"bytes":0}"#);
}

#[test]
fn a_run_goes_on_from_a_save_that_is_brought_in() {
    let (story, route) = (Story::demo(), demo_route());
    let save = save_after(&story, &route[..10]);
    assert_eq!(play_with_file(&story, FIRST_SAVE, &save, &route[10..]).number("score"), 50);
    let lines = [then(&[], &["restore", "folder/mine.qzl"]), route[10..].to_vec()].concat();
    let played = play_with_file(&story, &format!("{SAVE_PREFIX}mine.qzl"), &save, &lines);
    assert_eq!(played.number("score"), 50);
}

#[test]
fn the_running_routines_are_known_again_after_a_restore() {
    let calls = |lines: &[&str]| Story::demo().play(lines).machine.scene()["calls"].clone();
    assert_eq!(calls(&["save", "", "restore", ""]), calls(&[]));
}

#[test]
fn a_save_of_another_story_is_refused() {
    let mut other = Story::demo();
    other.bytes[0x12] = b'9';
    let mut recipe = other.recipe();
    recipe.files.insert(format!("{SAVE_PREFIX}a"), save_after(&Story::demo(), &[]));
    assert!(load(&recipe).err().unwrap().to_string().contains("of another story"));
}

/// Each restores the other's save, and goes on as from its own.
fn exchange_saves(story: &Story, before: &[String], after: &[String]) {
    let folder = TempDir::new().unwrap();
    story.dfrotz_in(folder.path(), &then(before, &["save", "saved"]));
    let (theirs, ours) =
        (fs::read(folder.path().join("saved")).unwrap(), save_after(story, before));
    assert!(*ours == theirs, "{ours:?}\n{theirs:?}");
    let lines = [then(&[], &["restore", "saved"]), after.to_vec()].concat();
    let played = play_with_file(story, &format!("{SAVE_PREFIX}saved"), &theirs, &lines);
    fs::write(folder.path().join("saved"), ours).unwrap();
    assert_same_words(&played.text(), &story.dfrotz_in(folder.path(), &lines));
    assert!(played.fields(kinds::FILE)[0].contains(r#""ok":true"#));
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn saves_are_dfrotzs_byte_for_byte_and_go_both_ways() {
    let route = zork_route();
    exchange_saves(&Story::from_corpus("zork1.z3"), &route[..150], &route[150..200]);
    let advent =
        Story::from_corpus("advent.z5").with(Settings { hide_styled: true, ..Settings::default() });
    exchange_saves(&advent, &then(&[], &["e", "take all"]), &then(&[], &["inventory", "w"]));
}
