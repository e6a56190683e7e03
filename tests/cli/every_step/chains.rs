//! `why --chain`.

use serde_json::Value;

use super::{assemble, json, ok};
use crate::support::Sandbox;

/// The first word of each link's instruction, and the last link.
fn chain(sandbox: &Sandbox, run: &str, signal: &str) -> (String, Value) {
    let first = json(sandbox, &format!("why {run} {signal} --chain"));
    let links: Vec<&Value> =
        std::iter::successors(Some(&first), |link| Some(&link["from"]).filter(|it| it.is_object()))
            .collect();
    let words = links.iter().map(|link| {
        link["instruction"].as_str().map_or("-", |text| text.split(' ').next().unwrap())
    });
    (words.collect::<Vec<_>>().join(" "), links[links.len() - 1].clone())
}

#[test]
#[ignore = "needs nasm"]
fn a_value_of_dos_is_followed_through_registers_stack_and_memory() {
    for (cpu, flags) in [("80186", &[][..]), ("386", &["-DWIDE"])] {
        let sandbox = Sandbox::new();
        assemble(&sandbox, "tests/cli/every_step/chains.asm", flags, "CHAINS.COM");
        sandbox.write("keys.script", "wait key\ntap k\nwait 50ms\ntap k\nwait 1s\n");
        ok(&sandbox, &format!("record dos CHAINS.COM --cpu {cpu} --input keys.script --name a"));

        let (words, last) = chain(&sandbox, "a", "u8[psp:0200]");
        let words = words.replace("ad ", "a ");
        assert_eq!(words, "mov mov rep mov xchg popa pusha pop push service", "{cpu}");
        assert_eq!(
            [&last["maker"], &last["how"], &last["signal"]],
            ["input", "input from the keyboard", "AL"]
        );
        assert_eq!([&last["new"], &last["turn"]], [u64::from(b'k'), 4]);

        let (words, last) = chain(&sandbox, "a", "u16[psp:0202]");
        assert_eq!([&words, last["maker"].as_str().unwrap()], ["mov", "constant"]);
        let (words, last) = chain(&sandbox, "a", "u16[psp:0204]");
        assert_eq!(
            [&words, last["how"].as_str().unwrap()],
            ["mov add", "a calculation from AX = 2"]
        );
        let (words, last) = chain(&sandbox, "a", "u16[psp:0208]");
        assert_eq!([&words, last["maker"].as_str().unwrap()], ["rep cbw xlatb -", "constant"]);
        assert_eq!([&last["step"], &last["new"]], [0, 9]);
        for (signal, value) in [("u8[psp:0221]", 7), ("u8[psp:0222]", 4)] {
            let (words, last) = chain(&sandbox, "a", signal);
            assert_eq!(words, "rep mov", "{signal}");
            assert_eq!(last["new"], value, "{signal}");
        }
    }
}

#[test]
#[ignore = "needs nasm"]
fn a_value_is_followed_through_a_page_that_has_moved() {
    let sandbox = Sandbox::new();
    assemble(&sandbox, "machines/dos/tests/dos/extended.asm", &["-DPAGED"], "GAME.EXE");
    ok(&sandbox, "record dos GAME.EXE --name a");
    let (words, last) = chain(&sandbox, "a", "u32[le:2:4]");
    assert_eq!([&words, last["maker"].as_str().unwrap()], ["movsd mov", "constant"]);
    assert_eq!(last["place"], "le:1:0");
}

#[test]
#[ignore = "needs inform6"]
fn a_value_of_a_story_is_followed_through_arguments_results_and_the_stack() {
    let sandbox = super::calls::with_compiled_story();
    let (words, last) = chain(&sandbox, "story", "result");
    assert_eq!(words, "pull push call_vn ret_popped loadw storew add");
    assert_eq!([&last["signal"], &last["how"]], ["cell", "a calculation from result = 0"]);
    let (words, last) = chain(&sandbox, "story", "table[2]");
    assert_eq!(
        [&words, last["how"].as_str().unwrap()],
        ["storew loadb aread", "input from the player"]
    );
    assert_eq!(last["input"], "q");
}

#[test]
fn a_calculation_of_the_x87_names_its_operands_as_floats() {
    let sandbox = Sandbox::new();
    // FLD QWORD [109h]; FADD QWORD [109h]; RET
    let code: [u8; 9] = [0xDD, 0x06, 0x09, 0x01, 0xDC, 0x06, 0x09, 0x01, 0xC3];
    sandbox.write("FLOAT.COM", [&code[..], &1.5_f64.to_le_bytes()[..]].concat());
    ok(&sandbox, "record dos FLOAT.COM --cpu 386 --name a");
    let (words, last) = chain(&sandbox, "a", "ST0");
    assert_eq!(words, "fadd");
    assert_eq!(last["how"], "a calculation from f64[01DD:0109] = 1.5 and ST0 = 1.5");
    sandbox.refuses(&["why", "a", "ST1", "--chain"], "no value to follow");
}

#[test]
fn a_chain_ends_at_a_poke_and_at_what_was_loaded() {
    let sandbox = Sandbox::new();
    ok(&sandbox, "demo");
    ok(&sandbox, "fork demo-original --at turn:1 --set fuel=9 --name poked");
    let poked = json(&sandbox, "why poked fuel --at turn:2 --chain");
    assert!(poked["poked"] == true && poked["maker"] == "input", "{poked}");
    let loaded = json(&sandbox, "why demo-original fuel --at turn:2 --chain");
    assert!(loaded["step"] == 0 && loaded["maker"] == "constant", "{loaded}");
    sandbox.refuses(&["why", "poked", "fule", "--chain"], "did you mean `fuel`");
}
