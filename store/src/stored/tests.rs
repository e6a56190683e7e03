//! Pins the bytes of each stored type. They are written out by hand, from `docs/format.md`.

use tracedb_model::{
    Address, ByteOrder, Depth, Dimension, Footprint, Hook, Meaning, MemoryType, Outcome, Profile,
    Signal, SignalId, SignalType, Symbol, Symbols, Tag, Value, Watch,
};

use super::{catalog, index, manifest, summary, symbols};
use crate::blob::Blob;
use crate::codec::head::{ColumnHead, Encoding, Head, HeadBuilder};
use crate::codec::snapshot::SnapshotHead;
use crate::index::{Entry, Index};
use crate::manifest::Manifest;
use crate::{Catalog, FileInfo, ForkPoint, Hash, RunInfo, RunStatus, Span};

/// Reads words: `2a` is a byte, `'text` is a length and that text, and `#7` is a hash of 32 sevens.
fn bytes(words: &str) -> Vec<u8> {
    let spell = |word: &str| match word.split_at(1) {
        ("'", text) => [&[text.len() as u8], text.as_bytes()].concat(),
        ("#", byte) => vec![byte.parse().unwrap(); 32],
        _ => hex::decode(word).unwrap(),
    };
    words.split_whitespace().flat_map(spell).collect()
}

fn hash(byte: u8) -> Hash {
    Hash([byte; 32])
}

/// An index whose tail has one entry, which `00 01 00 05 01 00 #BYTE` spells.
fn track(byte: u8) -> Index {
    let span = Span { first_step: 0, last_step: 5, count: 1, content: None };
    Index { pages: Vec::new(), tail: vec![Entry { span, blob: hash(byte) }] }
}

const MANIFEST_V1: &str = "
    '{}  01 'program 'ab 09 #1  01 'hp 'u8[2]  01 #2  #3
    01 01 fb2c01 07 01 #4 #5  00
    01 'output  00 01 00 05 01 00 #6
    00 01 00 05 01 00 #7   00 01 00 05 01 00 #8   00 01 00 05 01 00 #9
    00 01 00 05 01 00 #10  00 01 00 05 01 00 #11
    01 #12 01 #13 02 fe ff";

fn first_manifest() -> Manifest {
    let span = Span { first_step: 1, last_step: 300, count: 7, content: Some(hash(4)) };
    let file = FileInfo { sha256: "ab".to_owned(), bytes: 9 };
    Manifest {
        settings: "{}".to_owned(),
        files: [("program".to_owned(), (file, hash(1)))].into(),
        watches: vec![Watch { name: "hp".to_owned(), expression: "u8[2]".to_owned() }],
        symbols: Some(hash(2)),
        catalog: hash(3),
        signals: Index { pages: vec![Entry { span, blob: hash(5) }], tail: Vec::new() },
        events: [("output".to_owned(), track(6))].into(),
        writes: track(7),
        inputs: track(8),
        turn_ends: track(9),
        source_lines: track(10),
        snapshots: track(11),
        flat_snapshots: 1,
        written_files: None,
        inline: [(hash(12), Blob { links: vec![hash(13)], content: vec![0xFE, 0xFF] })].into(),
    }
}

#[test]
fn a_manifest_of_version_1_has_only_flat_snapshots_and_no_written_files() {
    assert_eq!(manifest::decode(&bytes(MANIFEST_V1)).unwrap(), first_manifest());
}

#[test]
fn a_manifest_of_version_2() {
    let file = FileInfo { sha256: "cd".to_owned(), bytes: 3 };
    let written_files = Some([("A/B".to_owned(), (file, hash(14)))].into());
    let second = Manifest { flat_snapshots: 0, written_files, ..first_manifest() };
    let pinned = bytes(&format!("ff 02 {MANIFEST_V1} 00  01 01 'A/B 'cd 03 #14"));
    assert_eq!(manifest::encode(&second), pinned);
    assert_eq!(manifest::decode(&pinned).unwrap(), second);
    assert!(manifest::decode(&bytes(&format!("ff 03 {MANIFEST_V1}"))).is_err());
}

#[test]
fn a_page_of_an_index() {
    let spans = [
        Span { first_step: 1, last_step: 2, count: 3, content: None },
        Span { first_step: 4, last_step: 1 << 16, count: 5, content: Some(hash(6)) },
    ];
    let pinned = bytes("02  01 02 03 00  04 fc00000100 05 01 #6");
    assert_eq!(index::encode_spans(&spans), pinned);
    assert_eq!(index::decode_spans(&pinned).unwrap(), spans);
}

#[test]
fn a_catalog() {
    use SignalType::{Bool, Float, Mixed, Signed, Text, Unsigned};
    let mut signals = vec![Signal::new("a", Signed).hex(4).note("n").labels("set")];
    signals.extend([Unsigned, Float, Bool, Text, Mixed].map(|ty| Signal::new("b", ty)));
    let labels = [("set".to_owned(), [(-2, "low".to_owned())].into())].into();
    let original = Catalog::new(signals, labels);
    let pinned = bytes(
        "06 'a 00 04 01 'n 01 'set  'b 01 000000  'b 02 000000  'b 03 000000  'b 04 000000
         'b 05 000000  01 'set 01 03 'low",
    );
    assert_eq!(catalog::encode(&original), pinned);
    let read = catalog::decode(&pinned).unwrap();
    assert_eq!((read.signals(), read.labels()), (original.signals(), original.labels()));
}

const SYMBOLS_V1: &str = "
    07 'a 'a 00 'x[1] 01
       'b 'b 01 10 00 10 01 01 01 03 02 00
       'c 'c 01 10 01 08 00 00 00   'd 'd 01 10 02 20 00 00 00   'e 'e 01 10 03 40 00 00 00
       'f 'f 01 10 04 05 00 00 00   'g 'g 01 10 05 06 00 00 00
    01 20 'main
    01 20 'main 20 01 00 01 'i16 01 01 'AX";

fn some_symbols(options: serde_json::Value) -> Symbols {
    let mut symbols = Symbols::default();
    let mut add = |name: &str, meaning| {
        symbols.insert(Symbol { name: name.to_owned(), meaning, watch: name == "a" });
    };
    let memory = |ty, dimensions| {
        let ty = MemoryType::parse(ty, ByteOrder::Little).unwrap();
        Meaning::Memory { address: 0x10, ty, dimensions }
    };
    add("a", Meaning::Expression("x[1]".to_owned()));
    add("b", memory("u16be", vec![Dimension { first: -1, count: 3, stride: 2 }]));
    for (name, ty) in [("c", "i8"), ("d", "f32"), ("e", "mbf64"), ("f", "text5"), ("g", "pascal6")]
    {
        add(name, memory(ty, Vec::new()));
    }
    add("main", Meaning::Routine { address: 0x20 });
    symbols.insert_hook(Hook {
        name: "main".to_owned(),
        address: Address(0x20),
        arguments: vec!["i16".to_owned()],
        result: Some("AX".to_owned()),
        options: options.as_object().unwrap().clone(),
    });
    symbols
}

#[test]
fn symbols_of_version_1() {
    let original = some_symbols(serde_json::json!({ "far": false, "pascal": true }));
    assert_eq!(symbols::encode(&original), bytes(SYMBOLS_V1));
    assert_eq!(symbols::decode(&bytes(SYMBOLS_V1)).unwrap(), original);
}

#[test]
fn symbols_of_version_2() {
    let memory = |name: &str, encoding: &str, width: u8, is_big_endian: bool, dimensions: &str| {
        let ty = format!(
            r#"{{"encoding":"{encoding}","width":{width},"is_big_endian":{is_big_endian}}}"#
        );
        let memory = format!(r#"{{"address":16,"ty":{ty},"dimensions":[{dimensions}]}}"#);
        format!(r#"{{"name":"{name}","meaning":{{"Memory":{memory}}},"watch":false}}"#)
    };
    let data = [
        r#"{"name":"a","meaning":{"Expression":"x[1]"},"watch":true}"#.to_owned(),
        memory("b", "Unsigned", 16, true, r#"{"first":-1,"count":3,"stride":2}"#),
        memory("c", "Signed", 8, false, ""),
        memory("d", "Ieee", 32, false, ""),
        memory("e", "Microsoft", 64, false, ""),
        memory("f", "Text", 5, false, ""),
        memory("g", "Pascal", 6, false, ""),
    ]
    .join(",");
    let hook =
        r#"{"name":"main","address":32,"arguments":["i16"],"result":"AX","options":{"bank":3}}"#;
    let json = format!(r#"{{"data":[{data}],"routines":{{"32":"main"}},"hooks":[{hook}]}}"#);
    let pinned = [&[0xFF, 2], json.as_bytes()].concat();
    let original = some_symbols(serde_json::json!({ "bank": 3 }));
    assert_eq!(symbols::encode(&original), pinned);
    assert_eq!(symbols::decode(&pinned).unwrap(), original);
}

#[test]
fn a_stored_type_of_no_width_is_refused() {
    let with_width = |width| bytes(&format!("01 'c 'c 01 10 01 {width} 00 00 00  00 00"));
    assert!(symbols::decode(&with_width("08")).is_ok());
    assert!(symbols::decode(&with_width("00")).is_err());
}

#[test]
fn a_summary() {
    let mut info = RunInfo {
        name: "run".to_owned(),
        machine: "dos".to_owned(),
        status: RunStatus::Complete,
        steps: u64::MAX,
        turns: 2,
        digest: Some("ab".to_owned()),
        outcome: Some(Outcome::failure("crash", "why")),
        depth: Depth::Full,
        tags: [("t".to_owned(), "1".to_owned())].into(),
        notes: [("n".to_owned(), "2".to_owned())].into(),
        profile: Profile { sampled: true, prompt: Some(">".to_owned()), ..Profile::new("dos", 3) },
        fork_of: Some(ForkPoint { run: "parent".to_owned(), step: 4 }),
        withheld: false,
    };
    let pinned = concat!(
        r#"{"name":"run","machine":"dos","status":"complete","steps":18446744073709551615,"#,
        r#""turns":2,"digest":"ab","outcome":{"status":"crash","message":"why","failed":true},"#,
        r#""depth":"full","tags":{"t":"1"},"notes":{"n":"2"},"profile":{"family":"dos","#,
        r#""version":3,"sampled":true,"outputs_values":false,"prompt":">","echoes_input":false,"#,
        r#""snapshot_steps":65536},"fork_of":{"run":"parent","step":4},"withheld":false}"#,
    );
    let check = |info: &RunInfo, json: &str| {
        assert_eq!(summary::encode(info), json);
        assert_eq!(summary::decode(json.as_bytes()).as_ref(), Some(info));
    };
    check(&info, pinned);
    info.status = RunStatus::Incomplete;
    for (depth, name) in [(Depth::Inputs, "inputs"), (Depth::Signals, "signals")] {
        info.depth = depth;
        check(&info, &pinned.replace("complete", "incomplete").replace("full", name));
    }
    info.profile.aligns_by_tick = true;
    assert!(summary::encode(&info).contains(r#""snapshot_steps":65536,"aligns_by_tick":true}"#));
    assert_eq!(summary::decode(summary::encode(&info).as_bytes()), Some(info));
}

#[test]
fn a_snapshot() {
    let head = SnapshotHead {
        footprint: Footprint::default(),
        inputs_given: 3,
        written: vec![Address(2)..Address(4), Address(200)..Address(201)],
        core: b"core".to_vec(),
        table: hash(1),
        newer_pages: vec![(7, hash(2))],
    };
    let content = bytes("03  02 02 02 c401 01  'core  07");
    let pinned = Blob { links: vec![hash(1), hash(2)], content };
    assert_eq!(head.encode(), pinned);
    assert_eq!(SnapshotHead::decode(pinned).unwrap(), head);

    let ran = Some(vec![Address(16)..Address(48)]);
    let head = SnapshotHead { footprint: Footprint { rewritten: Some(Vec::new()), ran }, ..head };
    let content = bytes("03  02 02 02 c401 01  'core  07  03  00  01 10 20");
    let pinned = Blob { links: vec![hash(1), hash(2)], content };
    assert_eq!(head.encode(), pinned);
    assert_eq!(SnapshotHead::decode(pinned).unwrap(), head);
}

#[test]
fn a_head_with_linked_texts() {
    let mut builder = HeadBuilder::default();
    builder.add_value(Tag::Unknown, 0, &[]);
    builder.add_value(Tag::Int, -2_i64 as u64, &[]);
    builder.add_linked_text();
    builder.add_value(Tag::Text, 0, &["here".to_owned()]);
    builder.add_linked_text();
    builder.add_column(&ColumnHead {
        signal: SignalId(1),
        count: 2,
        extremes: [Value::Int(1), Value::Int(4)],
        part: 0,
        encoding: Encoding::Sparse(0..5),
    });
    let pinned = bytes("05 09  05 00 01 03 06 05 'here 06  01 06  01  01 02 01 02 01 08 00 08");
    assert_eq!(builder.finish(5, 14, &[vec![0; 6]]), pinned);

    let head = Head::decode(&pinned, &bytes("'first 'second")).unwrap();
    let before: Vec<Value> = (0..5).map(|id| head.before.value(id)).collect();
    let expected = [Value::Unknown, Value::Int(-2), "first".into(), "here".into(), "second".into()];
    assert_eq!(before, expected);
    assert_eq!(head.column(SignalId(1)).unwrap().encoding, Encoding::Sparse(0..5));

    // A text is missing, is cut short, or is not UTF-8.
    for linked in ["", "'first", "'first 02 61", "'first 01 ff"] {
        assert!(Head::decode(&pinned, &bytes(linked)).is_err(), "{linked}");
    }
}
