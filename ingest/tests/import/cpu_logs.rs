//! Doctor, nestest, DOSBox, Tenet and patterns.

use tracedb_model::Value;

use crate::{
    DOCTOR, assert_refused, assert_saving_changes_nothing, content, import, losses, options,
    try_import,
};

pub const NESTEST: &str = "\
8000  4C 05 80  JMP $8005                       A:00 X:00 Y:00 P:24 SP:FD PPU:  0, 21 CYC:7
8005  04 A9    *NOP $A9 = 00                    A:AA X:00 Y:00 P:24 SP:FD PPU:128,109 CYC:1457
";
pub const DOSBOX: &str = "\
01DD:00000100  mov  ax,[21B6]                  ds:[21B6]=0000          A1 B6 21              EAX:00010002 ESP:0000FFFE DS:01DD CF:0 ZF:64
01DD:00000103  cld                                                     FC                    EAX:00020002 ESP:0000FFFE DS:01DD CF:1 ZF:0
";
pub const TENET: &str = "\
RSP=0x13ff58,rip=0x1000,mr=0x13ff58:F213
rip=0x1004
rax=0xffffffffffffffff,rip=0x1008,mrw=0x20:00,mw=0x30:01
";

#[test]
fn doctor_lines_are_steps_from_zero() {
    let log = import(DOCTOR);
    assert_eq!(log.changes["A"], [(0, 1.into()), (2, 0xFF.into())]);
    assert_eq!(log.value_at("PCMEM", 1), 0xC313_02CE_u32.into());
    assert_eq!((log.changes.len(), log.step, log.source_lines), (11, 2, vec![(0, 1)]));
}

#[test]
fn dialects_of_doctor_give_the_same_signals() {
    let spaced = DOCTOR.replace(':', ": ").replace("PC: ", "PC: 00:").replace("PCMEM: ", "(");
    let spaced = spaced.replace(',', " ").replace('\n', ")\n");
    for dialect in [spaced, DOCTOR.to_lowercase(), DOCTOR.replace("PC:", "PC:0x")] {
        assert_eq!(content(&import(dialect)), content(&import(DOCTOR)));
    }
}

#[test]
fn unknown_fields_are_signals_and_unknown_while_absent() {
    let log = import("A:01 PC:0100 LY:90\nA:01 PC:0101\nA:01 PC:0102 IE:1F\n");
    assert_eq!(log.changes["LY"], [(0, 0x90.into()), (1, Value::Unknown)]);
    assert_eq!(log.changes["IE"], [(2, 0x1F.into())]);
}

#[test]
fn logs_as_people_save_them_are_the_same() {
    [DOCTOR, NESTEST, DOSBOX, TENET].into_iter().for_each(assert_saving_changes_nothing);
    assert_eq!(import(DOCTOR.replace("CE\n", "CE\n\n\n")).source_lines, [(0, 1), (2, 5)]);
}

#[test]
fn a_malformed_line_is_named_and_the_lines_before_it_are_kept() {
    let cases = [
        ("A:FF", "A:GG", "line 3: expected a hexadecimal number for `A`, found `GG`"),
        ("A:FF F:B0", "A:FF", "line 3: expected `F` as on the line before"),
        (",40,C3", "", "line 3: expected as many bytes at PC"),
        ("A:FF", "Passed", "line 3: expected `A` as on the line before, found `Passed"),
        ("A:FF", "A:FF A:FE", "line 3: `A` is on the line twice"),
    ];
    for (good, bad, cause) in cases {
        assert_refused("my.log", DOCTOR.replace(good, bad), cause);
        let (log, _) = try_import("my.log", DOCTOR.replace(good, bad), Default::default());
        assert_eq!((log.step, log.changes["A"].len()), (1, 1));
    }
}

#[test]
fn a_last_line_cut_anywhere_is_left_out_with_a_warning() {
    for text in [DOCTOR, DOSBOX, &NESTEST.replace("CYC:7", "CYC:1450")] {
        let last_start = text.trim_end().rfind('\n').unwrap() + 1;
        let whole_lines = content(&import(&text[..last_start]));
        for length in last_start + 1..text.len() - 1 {
            let (log, imported) = try_import("log", &text[..length], Default::default());
            assert!(imported.unwrap().warnings[0].contains("cut short"), "{}", &text[..length]);
            assert_eq!(content(&log), whole_lines);
        }
    }
}

#[test]
fn other_lines_are_passed_over_only_on_request() {
    let noisy = format!("Loaded rom.gb\n{}", DOCTOR.replace("CE\n", "CE\nPassed\n"));
    assert_eq!(try_import("log", &noisy, Default::default()).0.events.len(), 1);
    let (log, imported) =
        try_import("log", noisy, options(|options| options.skip_other_lines = true));
    assert_eq!(imported.unwrap().warnings, ["lines that were passed over: 2, from line 1 on"]);
    assert_eq!((content(&log), log.source_lines), (content(&import(DOCTOR)), vec![(0, 2), (2, 5)]));
}

#[test]
fn the_two_meanings_of_cyc_have_two_names() {
    let log = import(NESTEST);
    let at_1 = |name| log.value_at(name, 1).to_string();
    let names = ["PC", "BYTES", "ASM", "A", "SL", "DOT", "CYC"];
    assert_eq!(names.map(at_1), ["32773", "04 A9", "*NOP $A9 = 00", "170", "128", "109", "1457"]);
    let timing = |tail: &str| {
        let log = import(format!("8000  60        RTS   A:00 X:00 Y:00 P:24 SP:FD {tail}\n"));
        ["CYC", "DOT", "SL"]
            .map(|name| log.changes.get(name).and_then(|changes| changes[0].1.as_int()))
    };
    assert_eq!(timing("CYC:  9 SL:-1"), [None, Some(9), Some(-1)]);
    assert_eq!(timing("CYC:  9"), [None, Some(9), None]);
    assert_eq!(timing("CYC:7"), [Some(7), None, None]);
}

#[test]
fn dosbox_registers_have_their_low_words_and_flags_are_bits() {
    let expected = "\
ASM 0=mov  ax,[21B6] 1=cld
AX 0=2
CF 0=0 1=1
CS 0=477
DS 0=477
EAX 0=65538 1=131074
EIP 0=256 1=259
ESP 0=65534
IP 0=256 1=259
SP 0=65534
ZF 0=1 1=0
end 1";
    assert_eq!(content(&import(DOSBOX)), expected);
    assert_eq!(content(&import("F000:00010002\n")), "CS 0=61440\nEIP 0=65538\nIP 0=2\nend 0");
}

#[test]
fn tenet_registers_are_unknown_until_given_and_accesses_are_events() {
    let expected = r#"rax 2=18446744073709551615
rip 0=4096 1=4100 2=4104
rsp 0=1310552
0 read {"address":1310552,"bytes":"f213"}
2 read {"address":32,"bytes":"00"}
2 write {"address":32,"bytes":"00"}
2 write {"address":48,"bytes":"01"}
end 2"#;
    assert_eq!(content(&import(TENET)), expected);
    assert_refused("log", TENET.replace("0x30:01", "0x30:1"), "line 3: expected an access such as");
}

#[test]
fn a_pattern_names_signals_their_notation_and_the_step() {
    let with = |hex: &str| {
        options(|options| {
            options.pattern =
                Some(r"\[(?<step>\d+)\] (?<PC>\S+) (?<op>\w+)(?: n=(?<n>\S+))?".into());
            options.hex = vec![hex.into()];
        })
    };
    let text = "[10] $0100 nop n=10\n[12] 01FF jp\n[12] 0200 ld n=2.5\n";
    let (log, imported) = try_import("log", text, with("PC"));
    assert!(imported.unwrap().warnings[0].contains("overwrote rows 1 time, from step 12"));
    assert_eq!(content(&log), "PC 10=256 12=512\nn 10=10 12=2.5\nop 10=nop 12=ld\nend 12");
    let error = |hex| try_import("log", text, with(hex)).1.unwrap_err().to_string();
    assert!(
        error("*")
            .starts_with("log: line 1: group `op`: expected a hexadecimal number, found `nop`")
    );
    assert_eq!(error("PCC"), "no group or column is named `PCC`; did you mean `PC`?");
}

#[test]
fn an_option_that_would_be_ignored_is_refused() {
    let (_, imported) = try_import("log", DOCTOR, options(|options| options.decimal_comma = true));
    assert_eq!(
        imported.unwrap_err().to_string(),
        "--decimal-comma does not apply to the format doctor"
    );
}

#[test]
fn what_a_pattern_does_not_match_is_named() {
    let lost = |text: &str| {
        let by_pattern = options(|options| options.pattern = Some(r"a=(?<a>\d+)".into()));
        losses(&try_import("log", text, by_pattern).1.unwrap())
    };
    assert_eq!(lost("a=1\n a=2 \n"), [""; 0]);
    assert_eq!(lost("a=1\na=2 b=3\n"), ["the text outside the pattern"]);
    assert_eq!(lost("b=3 a=1\n"), ["the text outside the pattern"]);
}
