//! Types from object files, as a header that is compiled for an original's layout gives them.

use std::path::Path;
use std::process::Command;

use tracedb_dwarf::{BitField, DebugInfo, Image, Layout, Name, Number, Passed, Thread};

const HEADER: &str = "
enum mood { CROSS = -1, CALM };
typedef struct thing {
    char flag;
    struct thing *next;
    short cells[2][3];
    unsigned low : 3, high : 7;
    union { enum mood mood; float speed; };
} thing_t;";

fn compile(flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("thing.c"), HEADER).unwrap();
    let mut gcc = Command::new("gcc");
    gcc.current_dir(&folder).args(["-c", "-fno-eliminate-unused-debug-types", "thing.c"]);
    assert!(gcc.args(flags).status().unwrap().success());
    std::fs::read(folder.path().join("thing.o")).unwrap()
}

fn thing(debug: &DebugInfo) -> Option<tracedb_dwarf::Record> {
    match debug.layout(debug.type_named(&Name::new("thing_t"))?) {
        Ok(Layout::Record(record)) => Some(record),
        _ => None,
    }
}

#[test]
#[ignore = "needs gcc"]
fn a_structure_has_the_layout_that_it_was_compiled_for() {
    for (flags, offsets, bytes) in [
        (&["-gdwarf-5"][..], [0, 8, 16, 28, 28, 32, 32], 40),
        (&["-gdwarf-4", "-m32", "-gz"], [0, 4, 8, 20, 20, 24, 24], 28),
        (&["-gdwarf-2", "-m32", "-fpack-struct"], [0, 1, 5, 17, 17, 19, 19], 23),
    ] {
        let image = Image::parse(Path::new("thing.o"), compile(flags)).unwrap();
        let debug = image.require_debug().unwrap();
        let thing = thing(debug).unwrap();
        let names: Vec<_> = thing.fields.iter().map(|field| field.name.as_str()).collect();
        assert_eq!(names, ["flag", "next", "cells", "low", "high", "mood", "speed"]);
        assert_eq!(thing.fields.iter().map(|field| field.offset).collect::<Vec<_>>(), offsets);
        assert_eq!(thing.bytes, bytes);
        assert_eq!(thing.fields[4].bits, Some(BitField { first: 3, count: 7 }), "{flags:?}");
        assert_eq!(debug.bytes_of(thing.fields[2].ty).unwrap(), Some(12));
        let speed = debug.layout(thing.fields[6].ty).unwrap();
        assert_eq!(speed, Layout::Number { kind: Number::Float, bytes: 4 });
        assert_eq!(debug.constant(&Name::new("CROSS")), Some(-1));
    }
}

#[test]
#[ignore = "needs gcc"]
fn a_damaged_file_never_panics() {
    let whole = compile(&["-g"]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut readable = 0;
    for _ in 0..3000 {
        let mut bytes = whole.clone();
        for _ in 0..3 {
            bytes[random.usize(..whole.len())] = random.u8(..);
        }
        let Ok(image) = Image::parse(Path::new("thing.o"), bytes) else { continue };
        let Ok(debug) = image.require_debug() else { continue };
        for field in thing(debug).into_iter().flat_map(|thing| thing.fields) {
            readable += usize::from(debug.bytes_of(field.ty).is_ok());
        }
    }
    assert!(readable > 0);
}

#[test]
fn another_kind_of_file_is_named() {
    let error = Image::parse(Path::new("game.h"), HEADER.as_bytes()).err().unwrap();
    assert!(error.to_string().starts_with("game.h: it is no ELF file"), "{error}");
}

#[test]
fn an_argument_whose_expression_never_ends_has_no_value() {
    struct Sevens;
    impl Thread for Sevens {
        fn register(&mut self, _: u16) -> Option<u64> {
            Some(7)
        }
        fn number_at(&mut self, _: u64, _: usize) -> Option<u64> {
            Some(7)
        }
    }
    let evaluate = |code: &[u8]| {
        let code = gimli::EndianArcSlice::new(code.into(), gimli::RunTimeEndian::Little);
        let encoding =
            gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 5 };
        Passed::Described(gimli::Expression(code), encoding).evaluate(8, 0, &mut Sevens)
    };
    let skip = gimli::DW_OP_skip.0;
    let read_register = gimli::DW_OP_breg0.0;
    assert_eq!(evaluate(&[skip, 0, 0, read_register, 0]), Some(7));
    assert_eq!(evaluate(&[skip, 0xFD, 0xFF]), None);
    assert_eq!(evaluate(&[read_register, 0, skip, 0xFB, 0xFF]), None);
}
