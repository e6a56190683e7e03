//! What dfrotz printed, with its input.

use tracedb_ingest::Options;

use crate::{assert_refused, content, import_with, options, try_import};

pub const TRANSCRIPT: &str = "West of House\n\n>Please enter a filename [zork1.qzl]: Ok.\n\n>\
    Do you wish to leave the game? (Y is affirmative): >Ok.\n\n>";

pub fn with_input(lines: &[&str]) -> Options {
    options(|options| options.input = Some(lines.iter().map(|&line| line.into()).collect()))
}

#[test]
fn prompts_cut_a_transcript_into_turns() {
    let expected = "\
0 output West of House\n\n>
1 input save
1 output Please enter a filename [zork1.qzl]: \n2 input a
2 output Ok.\n\n>
3 input quit
3 output Do you wish to leave the game? (Y is affirmative): >
4 input n
4 output Ok.\n\n>
end 4";
    for saved in [TRANSCRIPT.to_owned(), TRANSCRIPT.replace('\n', "\r\n") + "\r\n"] {
        let run = import_with(saved, with_input(&["save", "a", "quit", "n"]));
        assert_eq!((content(&run).as_str(), run.turn_ends), (expected, vec![0, 1, 2, 3]));
    }
}

#[test]
fn input_that_does_not_fit_is_named() {
    let error = try_import("t", TRANSCRIPT, with_input(&["save"])).1.unwrap_err().to_string();
    assert!(error.starts_with("t: line 5: here is a prompt, but all 1 lines"), "{error}");
    let imported = try_import("t", "Hi\n>Bye\n", with_input(&["quit", "look"])).1.unwrap();
    assert!(imported.warnings[0].starts_with("lines of input that no prompt asks for: 1"));
    assert_refused("t", TRANSCRIPT, "give the commands that made it with --input");
}
