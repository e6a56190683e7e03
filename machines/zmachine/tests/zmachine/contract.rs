//! The rules of the `Machine` trait.

use tracedb_model::testing::{Collected, check_machine};
use tracedb_model::{Depth, Input, Sink, Step, Stop, Trace, kinds};

use crate::support::{Played, Story, as_strs, demo_route, zork_route};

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
fn a_reply_longer_than_one_event_keeps_the_rules() {
    // print_num 12345, and again while inc_chk of the first global is not above 20000.
    let code = [0xE6, 0x3F, 0x30, 0x39, 0xC5, 0x4F, 0x10, 0x4E, 0x20, 0x3F, 0xF7, 0xBA];
    let story = Story::assembled(3, &code);
    let played = story.play(&[""; 0]);
    assert_eq!(played.text(), "12345".repeat(20_001));
    assert_eq!(played.recorded.events_of(kinds::OUTPUT).count(), 4);
    check_machine(&|| story.load(), &[], 997);
}

#[test]
fn a_line_is_taken_one_step_after_the_reply_before_it() {
    let played = Story::demo().play(&demo_route());
    let steps = |kind| played.recorded.events_of(kind).map(|event| event.step).collect::<Vec<_>>();
    let asked_at = &played.recorded.turn_ends;
    assert_eq!(steps(kinds::INPUT), asked_at.iter().map(|step| step + 1).collect::<Vec<_>>());
    assert_eq!(steps(kinds::OUTPUT), [asked_at.as_slice(), &[played.recorded.step]].concat());
}

#[test]
fn a_line_of_the_preamble_starts_no_turn() {
    let (mut machine, mut trace) = (Story::demo().load(), Trace::default());
    for input in [Input::Preamble(b"north".to_vec()), Input::Line(b"west".to_vec())] {
        assert_eq!(machine.run(Step::MAX, &mut trace).unwrap(), Stop::NeedsInput);
        machine.give(&input, &mut trace).unwrap();
    }
    machine.run(Step::MAX, &mut trace).unwrap();
    trace.step = machine.step();
    let mut recorded = Collected::default();
    recorded.write(&mut trace).unwrap();
    let kinds: Vec<_> = recorded.events.iter().map(|event| event.kind.as_str()).collect();
    assert_eq!(kinds, ["output", "preamble", "output", "input", "output"]);
    assert_eq!(recorded.turn_ends.len(), 1);
}

#[test]
fn a_run_that_ran_out_of_input_can_be_reopened() {
    let (route, mut trace) = (demo_route(), Trace::default());
    let mut first_half = Story::demo().play(&route[..10]);
    assert_eq!(first_half.outcome.status, "end-of-input");
    assert!(first_half.machine.holds_unused_input());
    first_half.machine.give(&Input::Reopen, &mut trace).unwrap();
    assert_eq!(Played::on(first_half.machine, Depth::Inputs, &route[10..]).number("score"), 50);
}

#[test]
fn a_snapshot_lists_exactly_the_bytes_that_changed() {
    let mut played = Played::on(Story::demo().load(), Depth::Full, &demo_route());
    let changed = played.recorded.writes.iter().flat_map(|write| {
        let differs = move |at: &u64| (write.old ^ write.new) >> (8 * at) & 0xFF != 0;
        (0..write.bytes.into())
            .filter(differs)
            .map(move |at| write.address + u64::from(write.bytes) - 1 - at)
    });
    let changed: std::collections::BTreeSet<u64> = changed.collect();
    assert!(changed.len() > 30);
    let written = played.machine.snapshot().written;
    assert!(written.iter().flat_map(|range| range.start.0..range.end.0).eq(changed));
    assert_eq!(played.machine.snapshot().written, []);
}

#[test]
fn the_writes_of_a_full_run_add_up_to_its_memory() {
    let lines = ["north", "save", "", "west", "take lamp", "restart", "restore", "", "west"];
    let mut memory = Story::demo().load().regions()[0].bytes.to_vec();
    let played = Played::on(Story::demo().load(), Depth::Full, &lines);
    for write in &played.recorded.writes {
        let size = usize::from(write.bytes);
        let place = &mut memory[write.address as usize..][..size];
        assert_eq!(place, &write.old.to_be_bytes()[8 - size..], "{write:?}");
        place.copy_from_slice(&write.new.to_be_bytes()[8 - size..]);
        assert_eq!(played.recorded.value_at("pc", write.step - 1), write.pc.into());
    }
    assert!(memory == played.machine.regions()[0].bytes);
}

#[test]
fn the_prints_of_a_full_run_add_up_to_its_output() {
    let played = Played::on(Story::demo().load(), Depth::Full, &demo_route());
    let printed: Vec<u8> =
        played.recorded.events_of("print").flat_map(|event| event.payload.clone()).collect();
    assert_eq!(String::from_utf8(printed).unwrap(), played.text());
}
