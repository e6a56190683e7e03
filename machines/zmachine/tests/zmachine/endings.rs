//! Each way in which a run ends.

use tracedb_model::kinds;
use tracedb_model::testing::check_machine;
use tracedb_zmachine::Settings;

use crate::support::{CODE, Story};

const QUIT: u8 = 0xBA;
const NO_LINES: &[&str] = &[];

#[test]
fn each_fault_ends_the_run_with_its_cause_and_place() {
    let cases: [(&[u8], &str); 9] = [
        (&[0x17, 1, 0, 0], "division by zero"),
        (&[0x00, 0, 0], "an illegal instruction"),
        (&[0xB0], "a return from the main routine"),
        (&[0xB8], "stack underflow"),
        (&[0xE2, 0x17, 0x04, 0x00, 0, 1], "a write outside dynamic memory"),
        (&[0xD0, 0x1F, 0x70, 0x00, 0, 0], "a read beyond the end of the story"),
        (&[0x83, 0x01, 0x00, 0], "an illegal object"),
        (&[0x0B, 1, 32], "an illegal attribute"),
        (&[0xE0, 0x3F, 0x70, 0x00, 0], "a call to something that is no routine"),
    ];
    for (code, cause) in cases {
        let story = Story::assembled(3, &[&[0xE6, 0x7F, 7], code, &[QUIT]].concat());
        let played = story.play(NO_LINES);
        assert_eq!(played.outcome.to_string(), format!("fault ({cause} at {:#06x})", CODE + 3));
        assert_eq!((played.text().as_str(), played.recorded.step), ("7", 2), "{cause}");
        check_machine(&|| story.load(), &[], 1);
    }
}

#[test]
fn endless_recursion_and_endless_pushing_overflow() {
    // The byte before the first instruction is the main routine's count of locals.
    let recursion = [0xE0, 0x3F, 0x02, 0x00, 0];
    let pushing = [0xE8, 0x7F, 1, 0x8C, 0xFF, 0xFC];
    for code in [&recursion[..], &pushing] {
        let outcome = Story::assembled(3, code).play(NO_LINES).outcome;
        assert!(outcome.failed && outcome.message.starts_with("stack overflow"), "{outcome}");
    }
}

#[test]
fn the_call_that_would_overflow_dfrotzs_stack_warns() {
    let story = Story::assembled(3, &[0xE0, 0x3F, 0x02, 0x00, 0]);
    let played = story.play(NO_LINES);
    let steps: Vec<_> = played.recorded.events_of(kinds::WARNING).map(|event| event.step).collect();
    // dfrotz has room for 256 calls without locals.
    assert_eq!(steps, [257]);
    check_machine(&|| story.load(), &[], 1000);
}

#[test]
fn an_endless_loop_ends_at_the_limit() {
    let settings = Settings { turn_limit: 5000, ..Settings::default() };
    let story = Story::assembled(3, &[0x8C, 0xFF, 0xFF]).with(settings);
    let played = story.play(NO_LINES);
    assert_eq!((played.outcome.status.as_str(), played.recorded.step), ("endless-loop", 5000));
    check_machine(&|| story.load(), &[], 1000);
}

#[test]
fn a_loop_of_slow_instructions_ends_sooner() {
    // copy_table clears 250 bytes.
    let code = [0xFD, 0x57, 0x40, 0, 250, 0x8C, 0xFF, 0xFA];
    let settings = Settings { turn_limit: 252 * 100, ..Settings::default() };
    let played = Story::assembled(5, &code).with(settings).play(NO_LINES);
    assert_eq!((played.outcome.status.as_str(), played.recorded.step), ("endless-loop", 200));
}

#[test]
fn the_limit_is_for_one_turn() {
    let settings = Settings { turn_limit: 1000, ..Settings::default() };
    assert_eq!(Story::demo().with(settings).play(&["look"; 100]).outcome.status, "end-of-input");
}

#[test]
fn endless_output_ends_at_the_limit_and_is_kept() {
    let played = Story::assembled(3, &[0xE6, 0x3F, 0x30, 0x39, 0x8C, 0xFF, 0xFB]).play(NO_LINES);
    assert_eq!(played.outcome.status, "endless-output");
    assert!((16 << 20..17 << 20).contains(&played.recorded.output().len()));
}

#[test]
fn object_0_gives_0_and_a_warning_unless_the_run_is_strict() {
    // get_parent 0 -> sp, print_num sp
    let story = Story::assembled(3, &[0x93, 0, 0, 0xE6, 0xBF, 0, QUIT]);
    let played = story.play(NO_LINES);
    assert_eq!((played.text().as_str(), played.outcome.failed), ("0", false));
    assert_eq!(
        played.fields(kinds::WARNING),
        [r#"{"message":"@get_parent called with object 0","pc":1025,"caller":1024}"#]
    );
    let strict = story.with(Settings { strict: true, ..Settings::default() }).play(NO_LINES);
    assert_eq!(strict.outcome.to_string(), "strict (@get_parent called with object 0 at 0x0401)");
}

#[test]
fn code_in_dynamic_memory_runs_as_it_is_now() {
    const ROUTINE: usize = 0x300;
    let call = [0xE0, 0x3F, 0x01, 0x80, 0x10];
    let mut story = Story::assembled(3, &[&call[..], &call, &call, &[QUIT]].concat());
    // Adds 1 to the operand of the `print_num` that follows, and returns.
    let routine = [
        0, 0xD0, 0x1F, 0x03, 0x13, 0, 0, 0x54, 0, 1, 0, 0xE2, 0x1B, 0x03, 0x13, 0, 0, 0xE6, 0x7F,
        4, 0xB0,
    ];
    story.bytes[ROUTINE..][..routine.len()].copy_from_slice(&routine);
    assert_eq!(story.play(NO_LINES).text(), "567");
    check_machine(&|| story.load(), &[], 1);
}

#[test]
fn a_line_longer_than_the_storys_buffer_is_cut_with_a_warning() {
    let played = Story::demo().play(&[format!("north{}west", " ".repeat(5000)), "west".to_owned()]);
    assert!(played.text().contains("Cottage"));
    assert!(played.fields(kinds::WARNING)[0].contains("cut to the 78 characters"));
}
