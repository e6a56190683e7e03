//! The demo's story and its remake.

use tracedb_model::{Depth, kinds};

use crate::support::{Played, Story, demo_route, project_file};

#[test]
fn the_route_wins_the_original_and_loses_the_remake() {
    let (original, remake) =
        (Story::demo().play(&demo_route()), Story::demo_remake().play(&demo_route()));
    assert_eq!((original.number("score"), original.outcome.status.as_str()), (50, "quit"));
    assert_eq!((remake.number("score"), remake.outcome.status.as_str()), (30, "end-of-input"));
}

#[test]
fn the_remakes_fuel_goes_wrong_six_turns_before_its_text() {
    let [original, remake] =
        [Story::demo(), Story::demo_remake()].map(|story| story.play(&demo_route()).recorded);
    let replies = original.events_of(kinds::OUTPUT).zip(remake.events_of(kinds::OUTPUT));
    assert_eq!(replies.take_while(|(left, right)| left == right).count(), 13);
    let agrees =
        |&&step: &&u64| original.value_at("global[3]", step) == remake.value_at("global[3]", step);
    assert_eq!(original.turn_ends.iter().take_while(agrees).count(), 7);
}

#[test]
fn another_serial_number_leaves_snapshots_equal() {
    let mut rebuilt = Story::demo();
    rebuilt.bytes[0x12..0x18].copy_from_slice(b"991231");
    let snapshot = Story::demo().play(&["north"]).machine.snapshot();
    let mut played = Played::on(rebuilt.load(), Depth::Inputs, &["north"]);
    assert_eq!(played.machine.snapshot(), snapshot);
    played.machine.restore(&snapshot).unwrap();
    assert_eq!(played.machine.value("text6[0x12]").unwrap(), "991231".into());
}

#[test]
#[ignore = "needs dfrotz"]
fn both_play_as_on_dfrotz() {
    Story::demo().play_beside_dfrotz(&demo_route());
    Story::demo_remake().play_beside_dfrotz(&demo_route());
}

#[test]
#[ignore = "needs inform6"]
fn the_binaries_and_the_symbols_are_those_of_the_source() {
    let source = project_file("examples/demo/story.inf");
    let (original, debugging_file) = Story::compiled(&source, &[]);
    assert!(original.bytes == Story::demo().bytes);
    assert!(Story::compiled(&source, &["$#REMAKE=1"]).0.bytes == Story::demo_remake().bytes);

    let machine = original.load();
    let compilers = machine.read_symbols(&debugging_file).unwrap();
    let ours = std::fs::read(project_file("examples/demo/symbols.toml")).unwrap();
    let ours = machine.read_symbols(&ours).unwrap();
    assert!(ours.routines().eq(compilers.routines()));
    for symbol in ours.data().filter(|symbol| !symbol.name.contains('.')) {
        assert_eq!(ours.expression(&symbol.name), compilers.expression(&symbol.name));
    }
}
