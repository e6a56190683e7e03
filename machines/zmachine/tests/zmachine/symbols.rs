//! Symbol files of other tools, and the routines that they vouch for.

use std::collections::BTreeSet;

use tracedb_model::testing::Collected;
use tracedb_model::{Depth, Step, Value};

use crate::questions::playback;
use crate::support::{Story, corpus_file, project_file, zork_route};

const ZORK_1: &str = "zork1-880429-r119-z3.reform";
const ZORK_2: &str = "zork2-860811-r63-z3.reform";

pub const DEMO_REFORM: &str = "! The demo\nMD5 0\nGlobal 1 score:int\nGlobal 3 fuel ! oil\nObject 11 lamp\n\
    Object 13 lamp\nObject 14 pc\nProperty 5 points:int\nRoutine 0x0742 Start\nGlobalArray 4 t:array(2*(int,int))\n";

/// A small `gameinfo.dbg` for the demo.
pub fn demo_debugging_file() -> String {
    use base64::Engine;
    let prefix = base64::engine::general_purpose::STANDARD.encode(&Story::demo().bytes[..64]);
    format!(
        "<?xml version=\"1.0\"?><inform-story-file><story-file-prefix>{prefix}</story-file-prefix>\
         <object><identifier>lamp</identifier><value> 11</value></object>\
         <property><identifier>points</identifier><value>5</value></property>\
         <global-variable><identifier>fuel</identifier><address>996</address></global-variable>\
         <array><identifier>typed</identifier><value>1470</value><byte-count>80</byte-count>\
         <bytes-per-element>1</bytes-per-element></array>\
         <routine><identifier>Start</identifier><address>1858</address></routine></inform-story-file>"
    )
}

#[test]
fn other_tools_files_give_the_same_names_however_they_were_saved() {
    let machine = Story::demo().load();
    for text in [DEMO_REFORM.to_owned(), demo_debugging_file()] {
        let symbols = machine.read_symbols(text.as_bytes()).unwrap();
        assert_eq!(symbols.expression("fuel").unwrap(), "global[3]");
        assert_eq!(symbols.expression("lamp.parent").unwrap(), "object[11].parent");
        assert_eq!(symbols.expression("lamp.points").unwrap(), "object[11].property[5]");
        assert_eq!(symbols.routine_at(0x742), Some("Start"));
        let windows = format!("\u{feff}\r\n{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(machine.read_symbols(windows.as_bytes()).unwrap(), symbols);
        assert_eq!(machine.read_symbols(&utf16).unwrap(), symbols);
    }
}

#[test]
fn a_name_in_use_gets_a_number_and_the_score_stays_signed() {
    let symbols = Story::demo().load().read_symbols(DEMO_REFORM.as_bytes()).unwrap();
    assert_eq!(symbols.expression("lamp_13").unwrap(), "object[13]");
    assert_eq!(
        (symbols.expression("pc"), symbols.expression("pc_14").unwrap().as_str()),
        (None, "object[14]")
    );
    assert_eq!(symbols.expression("score").unwrap(), "score");
}

#[test]
fn a_wrong_file_is_refused_with_its_cause() {
    let machine = Story::demo().load();
    let other_build =
        demo_debugging_file().replace("<story-file-prefix>AwAAAQ", "<story-file-prefix>AwAAAR");
    let cases: [(&[u8], &str); 10] = [
        (b"Global 1 a\nObject 99 b", "line 2: the symbols are not for this story"),
        (b"Global 1 a\n\nRoutine b", "line 3: `routine` needs a number and a name"),
        (b"Routine 0x5012 Probability", "not for this story"),
        (b"Routine 0xFFFFFFFFFFFFFFFF Last", "not for this story"),
        (other_build.as_bytes(), "for another build"),
        (b"<inform-story-file><obj", "broken XML"),
        (b"<html/>", "no debugging file"),
        (&[0xDE, 0xBF, 0, 0], "binary debugging file"),
        (b"[[symbol]]\nname = 'a'\naddress = 0x9000\ntype = 'u8'", "line 1: 0x9000 is beyond"),
        (b"[[symbol]]\nname = 'a'\nsignal = 'object[99]'", "a: `object[99]` is unknown"),
    ];
    for (file, cause) in cases {
        let error = machine.read_symbols(file).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
#[ignore = "needs corpus/zmachine"]
fn each_zork_takes_its_own_symbols_and_has_the_routines_that_they_list() {
    // Three addresses in the file for Zork II lie in the middle of strings.
    let zorks = [
        ("zork1.z3", ZORK_1, ZORK_2, vec![]),
        ("zork2.z3", ZORK_2, ZORK_1, vec![0xAFC2, 0xF068, 0x1_04B6]),
    ];
    for (story, own, other, mistakes) in zorks {
        let machine = Story::from_corpus(story).load();
        let error = machine.read_symbols(&corpus_file(other)).unwrap_err();
        assert!(error.to_string().contains("not for this story"), "{error}");
        let symbols = machine.read_symbols(&corpus_file(own)).unwrap();
        let listed: BTreeSet<u64> = symbols.routines().map(|(address, _)| address).collect();
        let found: BTreeSet<u64> =
            machine.coverage().routines.iter().map(|routine| routine.address).collect();
        assert_eq!(found.symmetric_difference(&listed).copied().collect::<Vec<_>>(), mistakes);
    }
}

#[test]
#[ignore = "needs corpus/zmachine"]
fn zorks_clock_table_can_be_watched() {
    let mut playback = playback(&Story::from_corpus("zork1.z3"), zork_route());
    let symbols = playback.machine.read_symbols(&corpus_file(ZORK_1)).unwrap();
    let watches = symbols.watches_for("C_table");
    assert_eq!((watches.len(), watches[0].expression.as_str()), (90, "u16be[0x23ae]"));
    playback.machine.observe(Depth::Inputs, &watches, &mut playback.trace).unwrap();
    let mut recorded = Collected::default();
    playback.run_to(Step::MAX, &mut recorded).unwrap();
    let opening = recorded.turn_ends[0];
    assert_eq!(recorded.value_at("C_table[25][2]", opening), Value::from(0x7316));
    let lantern_ticks: Vec<_> =
        recorded.changes["C_table[25][1]"].iter().map(|(_, ticks)| ticks.clone()).collect();
    assert_eq!(lantern_ticks[..4], [0, 200, 199, 198].map(Value::from));
}

#[test]
#[ignore = "needs inform6"]
fn informs_file_names_what_the_source_names_and_all_its_routines_are_found() {
    let source = project_file("machines/zmachine/tests/zmachine/stories/features.inf");
    for flags in [["-v3", "-~S"], ["-v5", "-S"], ["-v8", "-~S"]] {
        let (story, file) = Story::compiled(&source, &flags);
        let machine = story.load();
        let symbols = machine.read_symbols(&file).unwrap();
        assert_eq!(machine.value(&symbols.expression("letters[2]").unwrap()).unwrap(), b'c'.into());
        assert_eq!(symbols.expression("room.child").unwrap(), "object[5].child");
        let found: Vec<u64> =
            machine.coverage().routines.iter().map(|routine| routine.address).collect();
        assert_eq!(
            found,
            symbols.routines().map(|(address, _)| address).collect::<Vec<_>>(),
            "{flags:?}"
        );
        assert!(Story::demo().load().read_symbols(&file).is_err());
    }
}
