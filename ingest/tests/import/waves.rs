//! VCD.

use std::collections::BTreeMap;

use tracedb_model::Value;
use vcd::{Command, IdCode, ScopeItem};

use crate::{
    assert_refused, assert_saving_changes_nothing, content, corpus_file, import, try_import,
};

pub const WAVES: &str = "\
$comment made by
  hand $end $timescale 1 ns $end
$scope module top $end
$var wire 1 # clk $end $var logic 4 $ count [3:0] $end $var real 64 r volts $end
$var wire 2 a bus [3:2] $end $var wire 2 b bus[1:0] $end $var reg 66 w wide $end
$scope struct sub $end $var wire 1 # clk $end $upscope $end
$upscope $end $enddefinitions $end
$dumpvars U# bx $ $end
#10 1# b101 $ r2.5 r
#5000000000 0# bZ1
$ b10 a b1 b b1 w
#5000000001
";

#[test]
fn times_are_steps_and_what_is_no_number_is_text() {
    let expected = format!(
        "top.bus[1:0] 5000000000=1
top.bus[3:2] 5000000000=2
top.clk 0=u 10=1 5000000000=0
top.count 0=xxxx 10=5 5000000000=zzz1
top.sub.clk 0=u 10=1 5000000000=0
top.volts 10=2.5
top.wide 5000000000={}1
end 5000000001",
        "0".repeat(65)
    );
    assert_eq!(content(&import(WAVES)), expected);
    assert_eq!(import(WAVES).source_lines[..2], [(0, 8), (10, 9)]);
    assert_saving_changes_nothing(WAVES);
    let quirks =
        WAVES.replace("$enddefinitions $end", "").replace("b101", "b0b101").replace("1#", "1 #");
    assert_eq!(content(&import(quirks)), expected);
}

#[test]
fn wrong_words_are_named() {
    let cases = [
        ("b101", "b102", "line 9: expected bits, found `102`"),
        ("1# b101", "1? b101", "line 9: expected a code that the header declares, found `?`"),
        ("#5000000001", "#7", "line 12: the time falls from 5000000000 to 7"),
        ("reg 66", "reg 99999999", "line 5: a vector has at most"),
        (
            "$upscope $end $e",
            "upscope $e",
            "line 7: expected a command such as `$var`, found `upscope`",
        ),
    ];
    for (good, bad, cause) in cases {
        assert_refused("a.vcd", WAVES.replace(good, bad), cause);
    }
    assert_refused("a.vcd", &WAVES[..100], "the file ends inside its header");
    let cut = try_import("a.vcd", &WAVES[..WAVES.len() - 3], Default::default()).1.unwrap();
    assert_eq!((cut.last_step, cut.warnings.len()), (5_000_000_000, 1));
}

/// Each name in a header, with its code and width.
fn variables(prefix: &str, items: &[ScopeItem]) -> Vec<(String, IdCode, usize)> {
    let of_item = |item: &ScopeItem| match item {
        ScopeItem::Scope(scope) => {
            variables(&format!("{prefix}{}.", scope.identifier), &scope.items)
        }
        ScopeItem::Var(var) => {
            let name = match (var.reference.rsplit_once('['), var.index) {
                (_, Some(vcd::ReferenceIndex::BitSelect(bit))) => {
                    format!("{}[{bit}]", var.reference)
                }
                (Some((name, range)), None) if range.contains(':') => name.to_owned(),
                _ => var.reference.clone(),
            };
            vec![(format!("{prefix}{name}"), var.code, var.size as usize)]
        }
        _ => Vec::new(),
    };
    items.iter().flat_map(of_item).collect()
}

#[test]
#[ignore = "needs corpus/traces"]
fn values_agree_with_the_vcd_crate() {
    let names = [
        "picorv32",
        "icarus-cpu",
        "ghdl-pcpu",
        "gameroy",
        "sigrok",
        "counter",
        "counter-value",
        "counter-short",
    ];
    let bits = regex::bytes::Regex::new(r"(?m)^(U|b[01UX]+ )").unwrap();
    for name in names {
        let mut bytes = corpus_file(&format!("vcd-{name}.vcd"));
        if name == "ghdl-pcpu" {
            // That crate knows only four of VHDL's nine bits.
            let without_u = |found: &regex::bytes::Captures<'_>| {
                String::from_utf8_lossy(&found[0]).replace('U', "X")
            };
            bytes = bits.replace_all(&bytes, without_u).into_owned();
        }
        let mut parser = vcd::Parser::new(bytes.as_slice());
        let variables = variables("", &parser.parse_header().unwrap().items);
        let (mut time, mut bits_by_code) = (0, BTreeMap::<IdCode, BTreeMap<u64, String>>::new());
        for command in parser {
            let (code, bits) = match command.unwrap() {
                Command::ChangeScalar(code, bit) => (code, bit.to_string()),
                Command::ChangeVector(code, bits) => (code, bits.to_string()),
                Command::Timestamp(new_time) => {
                    time = new_time;
                    continue;
                }
                _ => continue,
            };
            bits_by_code.entry(code).or_default().insert(time, bits);
        }
        let imported = import(&bytes);
        assert_eq!((imported.step, imported.changes.len()), (time, variables.len()), "{name}");
        for (signal, code, width) in variables {
            let value = |bits: &String| match u64::from_str_radix(bits, 2) {
                Ok(number) if width <= 64 => Value::from(number),
                _ => (bits[..1].replace('1', "0").repeat(width - bits.len()) + bits).into(),
            };
            let changes = bits_by_code.get(&code).into_iter().flatten();
            let mut changes: Vec<_> = changes.map(|(time, bits)| (*time, value(bits))).collect();
            changes.dedup_by(|later, earlier| later.1 == earlier.1);
            assert_eq!(imported.changes[&signal], changes, "{name}: {signal}");
        }
    }
}
