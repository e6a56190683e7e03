//! Other people's logs, checked against a plain reading of their text.

use std::io::Read;

use tracedb_model::Value;
use tracedb_model::testing::Collected;

use crate::{assert_refused, corpus_file, data, import};

fn hex(digits: &str) -> Value {
    u64::from_str_radix(digits, 16).expect(digits).into()
}

/// Every `NAME:HEX` word of these names is the value at its line's step.
fn assert_words_agree(text: &str, log: &Collected, names: &[&str]) {
    assert_eq!(log.step + 1, text.lines().count() as u64);
    for (step, line) in (0..).zip(text.lines()) {
        let words = line.split(' ').filter_map(|word| word.split_once(':'));
        let words: Vec<_> = words.filter(|(name, _)| names.contains(name)).collect();
        assert_eq!(words.len(), names.len(), "{line}");
        for (name, digits) in words {
            assert_eq!(log.value_at(name, step), hex(&digits.replace(',', "")), "{name} in {line}");
        }
    }
}

#[test]
#[ignore = "needs corpus/traces"]
fn game_boy_logs_in_both_dialects() {
    let names = ["A", "F", "B", "C", "D", "E", "H", "L", "SP", "PC", "PCMEM"];
    for file in ["gbdoctor-2.zip", "gblogs-2.zip"] {
        let bytes = corpus_file(file);
        let mut text = String::new();
        let mut archive = zip::ZipArchive::new(std::io::Cursor::new(&bytes)).unwrap();
        archive.by_index(0).unwrap().read_to_string(&mut text).unwrap();
        let as_doctor = |line: &str| match line.split_once('(') {
            None => format!("{line}\n"),
            Some((registers, memory)) => {
                let registers = registers.replace("PC: 00:", "PC:").replace(": ", ":");
                format!("{registers}PCMEM:{}\n", memory.replace([' ', ')'], ""))
            }
        };
        assert_words_agree(
            &text.lines().map(as_doctor).collect::<String>(),
            &import(&bytes),
            &names,
        );
    }
    let line_counts = [
        ("gbdoctor-6.zip", 241_011),
        ("gbdoctor-7.zip", 587_415),
        ("gbdoctor-7-old.zip", 587_415),
        ("gblogs-6.zip", 243_272),
        ("gblogs-7.zip", 287_416),
    ];
    for (file, line_count) in line_counts {
        let log = import(corpus_file(file));
        assert_eq!((log.step + 1, log.changes.len()), (line_count, names.len()), "{file}");
    }
}

#[test]
#[ignore = "needs corpus/traces"]
fn nestest_in_three_dialects() {
    let dialects = [
        ("nestest.log", [Some(26_554), Some(209), Some(233)]),
        ("nestest-crlf.log", [None, Some(188), Some(212)]),
        ("nestest-dots.log", [None, Some(188), None]),
    ];
    for (file, timing) in dialects {
        let text = String::from_utf8(corpus_file(file)).unwrap();
        let log = import(&text);
        assert_words_agree(&text, &log, &["A", "X", "Y", "P", "SP"]);
        for (step, line) in (0..).zip(text.lines()) {
            let columns = [hex(&line[..4]), line[6..14].trim().into(), line[14..48].trim().into()];
            assert_eq!(["PC", "BYTES", "ASM"].map(|name| log.value_at(name, step)), columns);
        }
        let last = |name| log.changes.get(name).and_then(|changes| changes.last()?.1.as_int());
        assert_eq!(["CYC", "DOT", "SL"].map(last), timing, "{file}");
    }
}

#[test]
#[ignore = "needs corpus/traces"]
fn tenet_and_the_truncated_dump() {
    let text = String::from_utf8(corpus_file("tenet-boombox.log")).unwrap();
    let log = import(&text);
    for (step, line) in (0..).zip(text.lines()) {
        let entries = line.split(',').filter_map(|entry| entry.split_once("=0x"));
        for (name, digits) in entries.filter(|(name, _)| !name.starts_with('m')) {
            assert_eq!(log.value_at(name, step), hex(digits));
        }
    }
    assert_eq!((log.step, log.value_at("rax", 0)), (2162, Value::Unknown));
    assert_eq!(log.events_of("read").count(), text.matches("mr=").count());
    assert_eq!(log.events_of("write").count(), text.matches("mw=").count());
    assert_refused("t.vcd", corpus_file("vcd-truncated.vcd"), "the file ends inside its header");
}

#[test]
#[ignore = "needs shared"]
fn dosbox_dialects_agree_on_what_they_share() {
    let read = |dialect: &str| {
        std::fs::read(data("TRACEDB_SHARED", &format!("dos/dosbox-log/bench1.{dialect}.txt.xz")))
            .unwrap()
    };
    let long = import(read("LOGL"));
    let text = String::from_utf8(liblzma::decode_all(&read("LOGL")[..]).unwrap()).unwrap();
    assert_words_agree(&text, &long, &["EAX", "ECX", "ESP", "DS", "GS", "CF", "ZF", "IF", "FLG"]);
    assert_eq!(
        ["CS", "IP", "CX", "BP"].map(|name| long.value_at(name, 0)),
        ["1DD", "100", "FF", "91C"].map(hex)
    );
    for (dialect, signal_count) in [("LOG", 32), ("LOGS", 28)] {
        let log = import(read(dialect));
        assert_eq!((log.step, log.changes.len()), (8191, signal_count));
        for (name, changes) in &log.changes {
            assert!(*changes == long.changes[name], "{dialect}: {name}");
        }
    }
}
