//! What a symbol file's structures mean, and what is refused.

use tracedb_model::{Reading, Symbols};

use super::{BASE, RAIN_SYMBOLS, read};
use crate::support::project;

fn names(symbols: &Symbols, name: &str) -> Vec<String> {
    symbols.watches_for(name).into_iter().map(|watch| watch.name).collect()
}

#[test]
fn each_byte_of_nested_arrays_has_the_name_of_the_watch_that_reads_it() {
    let symbols = read(
        "struct = [
           { name = 'outer', size = 32, fields = [
             { name = 'cells', offset = 2, type = 'inner', shape = [2, 3], first = [1, -1], order = 'column' },
             { name = 'link', offset = 30, type = '*outer' } ] },
           { name = 'inner', size = 4, fields = [{ name = 'v', offset = 1, type = 'u8', shape = [2] }] } ]
         symbol = [
           { name = 'all', address = 0x100, type = 'outer', shape = [2] },
           { name = 'some', address = 0x200, type = 'outer', shape = [2], fields = ['link->cells[1,0]'] } ]",
    )
    .unwrap();
    assert_eq!(symbols.expression("ALL[1].cells[2,0].V[1]").unwrap(), "u8[0x0130]");
    let watches = symbols.watches_for("all");
    assert_eq!(watches.len(), 24);
    for address in 0xF0..0x150 {
        let watch = watches.iter().find(|it| it.expression == format!("u8[{address:#06x}]"));
        let found = symbols.name_at(address).filter(|name| !name.ends_with("link"));
        assert_eq!(found.as_ref(), watch.map(|watch| &watch.name), "{address:#x}");
    }
    let chosen = ["some[1].link.cells[1][0].v[0]", "some[1].link.cells[1][0].v[1]"];
    assert_eq!(names(&symbols, "some[1]"), chosen);
}

#[test]
fn what_runs_store_is_pinned() {
    let symbols = read(RAIN_SYMBOLS).unwrap();
    assert_eq!(symbols.name_at(BASE as u64 + 0x131).unwrap(), "drops[1].y");
    for (name, pinned) in [
        ("distant->spin", "via(at:0x1ee2,*far,0x4;as:i8,bit3+3)"),
        ("linear.y", "via(at:0x1ee6,*u32le+0x0,0x6;as:i16le,/256)"),
        (
            "before[2].mood",
            "via(first:0x1ee0,*u16le+0x1dd0;next:0x0,*u16le+0x1dd0;until:0x1f04;where:0x5;read:u8;\
             not:1;node:2;at:0x5;as:u8;enum:mood_t,0=CALM,1=CROSS)",
        ),
    ] {
        assert_eq!(symbols.expression(name).unwrap(), pinned);
        assert_eq!(Reading::parse(pinned).unwrap().unwrap().to_string(), pinned);
    }
    for malformed in ["via(", "via(at:1)", "via(at:1;as:u8,bit7+2)", "via(at:1;as:u8;x:1)"] {
        assert!(Reading::parse(malformed).is_err(), "{malformed}");
    }

    let json = std::fs::read(project("tests/data/structures/rain.json")).unwrap();
    let stored: Symbols = serde_json::from_slice(&json).unwrap();
    assert_eq!(stored, symbols);
}

#[test]
fn a_wrong_file_is_refused_with_its_line_and_cause() {
    for (from, to, cause) in [
        ("\"*drop_t\" }", "\"*drip_t\" }", "did you mean `drop_t`?"),
        ("size = 10", "size = 9", "`think` ends past the structure's 9 bytes"),
        ("bit = 3", "bit = 6", "bits that lie within"),
        ("scale = 256", "scale = 0", "`scale` that is not 0"),
        ("offset = 2, ", "", "`x` needs an offset"),
        ("name = \"wet\"", "name = \"x\"", "`x` is named twice"),
        ("name = \"mood_t\"", "name = \"u8\"", "is a type already"),
        ("next = \"next\"", "next = \"x\"", "`falling[0].x` is no pointer"),
        ("first = \"head\"", "first = \"tail\"", "`tail` is no pointer"),
        ("== fall", "== fell", "`fell` is no number"),
        ("== fall", "< 3", "is no condition"),
        ("\"*void\"", "\"*void\", segment = 0x9000", "cannot reach `fall`"),
        ("[\"x\"]", "[\"z\"]", "has no field `z`"),
        ("shape = [6]", "shape = [60000]\nwatch = true", "at most 65,536 values"),
    ] {
        assert!(RAIN_SYMBOLS.contains(from), "{from}");
        let error = read(&RAIN_SYMBOLS.replacen(from, to, 1)).unwrap_err().to_string();
        assert!(error.starts_with("line ") && error.contains(cause), "{error}");
    }
    let endless =
        "struct = [{ name = 's', size = 1, fields = [{ name = 'a', offset = 0, type = 's' }] }]
                   symbol = [{ name = 'v', address = 1, type = 's', watch = true }]";
    assert!(read(endless).unwrap_err().to_string().contains("does one hold itself?"));
}
