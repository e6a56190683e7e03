//! An emulator's own messages among the lines of a register log.

use tracedb_ingest::Options;
use tracedb_model::testing::Collected;

use crate::{DOCTOR, assert_refused, content, import, losses, options, try_import};

fn with_message(log: &str, message: &str) -> String {
    let (first, rest) = log.split_at(log.trim_end().rfind('\n').unwrap() + 1);
    format!("{first}{message}\n{rest}")
}

fn messages(log: &Collected) -> Vec<(u64, String)> {
    let text = |json: &str| {
        let fields: serde_json::Value = serde_json::from_str(json).unwrap();
        fields["text"].as_str().unwrap().to_owned()
    };
    assert!(log.events.iter().all(|event| event.kind == "message"));
    log.events.iter().map(|event| (event.step, text(&event.fields_json))).collect()
}

#[test]
fn a_message_is_an_event_at_the_step_above_it() {
    let tagged = "[cpu] t=1 PC=01A0 A=0A\n[cpu] t=2 PC=01A1 A=0B\n[cpu] t=3 PC=01A2 A=0C\n";
    let counted = "[1] [U]: 0x01a0 li a0, 8\n[2] [U]: 0x01a4 nop\n[3] [U]: 0x01a8 ret\n";
    let timed = "5 01a0 nop A:0A\n7 01a1 nop A:0A\n9 01a2 nop A:0A\n";
    let levelled = "Info 1: 0x01a0 li t0, 8\nInfo 2: 0x01a4 nop\nInfo 3: 0x01a8 ret\n";
    let cases = [
        (levelled, "Info t0 00000008 written"),
        (DOCTOR, "illegal opcode DD at PC:0101"),
        (DOCTOR, "..."),
        (DOCTOR, "(debugger) step"),
        (DOCTOR, "IRQ taken, SP=FFFC PC=0040"),
        (tagged, "[ppu] t=2 vblank"),
        (tagged, "[cpu] halted at PC=01A1"),
        (counted, "mem[0x01b0] <- 0x00000008"),
        (timed, "8 stalled"),
    ];
    for (clean, message) in cases {
        let noisy = with_message(clean, message);
        let (log, imported) = try_import("log", &noisy, Options::default());
        let warning = "lines that are no states were kept as `message` events: 1, from line 3 on";
        assert_eq!(imported.unwrap().warnings, [warning], "{noisy}");
        assert_eq!(messages(&log), [(1, message.to_owned())]);
        assert_eq!((&log.changes, log.step), (&import(clean).changes, 2), "{noisy}");
        let (log, _) = try_import("log", &noisy, options(|it| it.skip_other_lines = true));
        assert_eq!(content(&log), content(&import(clean)), "{noisy}");
    }
}

#[test]
fn no_start_or_end_of_a_state_with_a_value_is_a_message() {
    let state = DOCTOR.lines().next().unwrap();
    let starts = ("A:0".len()..state.len()).map(|length| &state[..length]);
    let ends = ("A:0".len()..=state.find("PCMEM").unwrap()).map(|start| &state[start..]);
    for scrap in starts.chain(ends).chain(["\0\0\0"]) {
        let (log, imported) = try_import("log", with_message(DOCTOR, scrap), Options::default());
        assert!(imported.is_err() && log.events.is_empty(), "{scrap}");
    }
}

#[test]
fn a_file_that_is_mostly_not_a_log_is_refused() {
    let text = format!("{DOCTOR}{}", "And so the story goes on.\n".repeat(13));
    assert_refused("log", &text, "it has 3 states and 13 other lines, from line 4 on (--skip");
    let (log, _) = try_import("log", text, options(|it| it.skip_other_lines = true));
    assert_eq!(content(&log), content(&import(DOCTOR)));
}

#[test]
fn messages_that_differ_in_bytes_of_no_text_stay_different() {
    let kept = |byte: u8| {
        let text = [DOCTOR.as_bytes(), b"serial ", &[byte, b'\n']].concat();
        messages(&try_import("log", text, Options::default()).0)
    };
    assert_ne!(kept(0xFE), kept(0xFF));
}

#[test]
fn a_line_that_comes_with_every_state_is_named_as_left_out() {
    let (log, imported) =
        try_import("log", DOCTOR.replace('\n', "\nbad opcode\n"), Options::default());
    assert_eq!(losses(&imported.unwrap()), ["the line `bad opcode`"]);
    assert_eq!(content(&log), content(&import(DOCTOR)));
}

#[test]
fn a_message_does_not_decide_the_format() {
    let states = "01a0: 6001 LD V0, 1\n01a2: 6102 LD V1, 2\n01a4: 6203 LD V2, 3\n01a6: 00e0 CLS\n";
    let (log, imported) = try_import("log", with_message(states, "PC=0x01a6"), Options::default());
    imported.unwrap();
    assert_eq!((messages(&log).len(), log.step), (1, 3));
    let stalled = "10 stall | x\n20 01a0 nop | x\n30 01a4 nop | x\n40 01a8 nop | x\n";
    assert_eq!(try_import("log", stalled, Options::default()).0.value_at("PC", 2), 0x1A8.into());
    let titled = "A short run\nPC:0010 | MOV A, 1\nPC:0011 | MOV B, 2\nPC:0012 | ADD A, B\n";
    assert_eq!(try_import("log", titled, Options::default()).0.value_at("PC", 2), 0x12.into());
}

#[test]
fn a_word_of_hexadecimal_letters_is_no_address() {
    for form in ["0400 nop", "8400 nop", "8400: nop", "00000400(cpu 0) nop"] {
        let clean: String =
            (400..406).map(|pc| form.replace("400", &pc.to_string()) + "\n").collect();
        for message in ["Done", "BEQ: 1", "ADD: 2", "a trap", "Dead end", "Added 1", "15 words"] {
            let noisy = with_message(&clean, message);
            let (log, imported) = try_import("log", &noisy, Options::default());
            assert!(imported.is_ok() && log.changes == import(&clean).changes, "{noisy}");
            assert_eq!(messages(&log), [(4, message.to_owned())]);
        }
    }
    let padded = "00000400 nop\n00000404 nop\n00000408 nop\n";
    let noisy = with_message(padded, "2048 bytes free");
    assert_refused("log", &noisy, "line 3: expected an address of 8 digits");
    let (log, _) = try_import("log", noisy, options(|it| it.skip_other_lines = true));
    assert_eq!(content(&log), content(&import(padded)));
}
