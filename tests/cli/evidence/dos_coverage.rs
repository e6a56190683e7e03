//! The coverage of DOS programs, checked against their source and against the `pc` of a full run.

use std::collections::BTreeSet;

use super::*;
use crate::ticks::with_rain;

const RAIN: &str = "record dos RAIN.COM --tick 01DD:01DE";
/// Where the machine loads a COM file's segment, and where a disassembler does.
const SEGMENT: u64 = 0x1DD0;
const SHOWN_SEGMENT: u64 = 0x10000;

fn program(sandbox: &Sandbox, runs: &str) -> Value {
    sandbox.exits(0, &words(&format!("coverage --json {runs}"))).json()["programs"][0].take()
}

fn routine<'a>(program: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    program["routines"].as_array().unwrap().iter().find(|it| it[key] == value).unwrap()
}

/// The header's lines, and the addresses of each block.
fn read_drcov(file: &[u8]) -> (Vec<String>, Vec<std::ops::Range<u64>>) {
    let mut parts = file.splitn(7, |&byte| byte == b'\n');
    let head = parts.by_ref().take(6).map(|line| String::from_utf8(line.into()).unwrap()).collect();
    let (entries, []) = parts.next().unwrap().as_chunks::<8>() else { panic!("half an entry") };
    let block = |&entry: &[u8; 8]| {
        let bits = u64::from_le_bytes(entry);
        assert_eq!(bits >> 48, 0, "the module");
        let start = bits & 0xFFFF_FFFF;
        start..start + (bits >> 32)
    };
    (head, entries.iter().map(block).collect())
}

/// Every value that `pc` had in a run.
fn places(sandbox: &Sandbox, run: &str) -> BTreeSet<u64> {
    let query = format!("select distinct value from changes where run = '{run}' and signal = 'pc'");
    sandbox.ok(&["sql", &query]).lines().filter_map(|line| line.trim().parse().ok()).collect()
}

#[test]
fn the_instructions_are_those_that_a_full_run_stood_at() {
    let sandbox = with_rain();
    sandbox.write("keys.movie", "1 left\n3 end\n");
    sandbox.ok(&words(&format!("{RAIN} --input keys.movie --depth full --name run")));
    let own = places(&sandbox, "run").into_iter().filter(|&pc| pc < 0xA0000);
    let shown: BTreeSet<u64> = own.map(|pc| pc - SEGMENT + SHOWN_SEGMENT).collect();
    assert_eq!(program(&sandbox, "run --drcov run.drcov")["instructions"]["reached"], shown.len());

    let (head, blocks) = read_drcov(&sandbox.read("run.drcov"));
    assert_eq!(head[0], "DRCOV VERSION: 2");
    assert!(head[4].ends_with(", RAIN.COM"), "{head:?}");
    assert_eq!(head[5], format!("BB Table: {} bbs", blocks.len()));
    assert_eq!(blocks[0].start, SHOWN_SEGMENT + 0x100);
    assert!(blocks.iter().all(|block| shown.contains(&block.start)));
    assert!(shown.iter().all(|at| blocks.iter().filter(|block| block.contains(at)).count() == 1));
}

#[test]
fn routines_and_one_way_branches_are_found_with_symbols_and_without() {
    let sandbox = with_rain();
    sandbox.write("left.movie", "1 left\n3 end\n");
    sandbox.write("right.movie", "1 right\n3 end\n");
    sandbox.ok(&words(&format!("{RAIN} --input left.movie --name bare")));
    for name in ["left", "right"] {
        sandbox
            .ok(&words(&format!("{RAIN} --symbols rain.toml --input {name}.movie --name {name}")));
    }
    // `move_bucket` has four branches: each key's, and each wall's.
    let ways_missed = |routine: &Value| {
        assert_eq!(routine["branches"], 4);
        ["never_taken", "always_taken"].map(|list| routine[list].as_array().unwrap().len())
    };
    assert_eq!(
        ways_missed(routine(&program(&sandbox, "bare"), "address", SEGMENT + 0x220)),
        [3, 2]
    );
    let both = program(&sandbox, "left right");
    assert_eq!(ways_missed(routine(&both, "name", "move_bucket")), [2, 0]);
    assert_eq!(
        routine(&both, "name", "move_drop")["instructions"],
        serde_json::json!({ "reached": 5, "known": 13 })
    );
    // The entry, six of the symbols, `wait_for_frame`, and the keyboard's handler.
    assert_eq!(both["routines_total"], 9);
    assert_has(sandbox.ok(&words("coverage left right")), "move_bucket+0xc never taken");
}

#[test]
fn a_routine_that_never_began_is_not_reached() {
    let sandbox = Sandbox::new();
    let code: [&[u8]; 7] = [
        b"\xBB\x09\x01", // mov bx, 109h
        b"\xFF\xD3",     // call bx
        b"\xEB\x04",     // jmp 10Bh
        b"\xFF\xE0",     // switch: jmp ax
        b"\xC3",         // 109h: ret
        b"\x90",         // idle: nop
        b"\xCD\x20",     // 10Bh: int 20h
    ];
    sandbox.write("JUMPS.COM", code.concat());
    sandbox.write(
        "jumps.toml",
        "routine = [{ name = 'switch', address = 'psp:0107' }, { name = 'idle', address = 'psp:010A' }]",
    );
    sandbox.ok(&words("record dos JUMPS.COM --symbols jumps.toml --name run"));
    let coverage = program(&sandbox, "run");
    assert_eq!(routine(&coverage, "name", "switch")["reached"], false);
    assert_eq!(routine(&coverage, "address", SEGMENT + 0x109)["reached"], true);
    assert_eq!(routine(&coverage, "name", "idle")["reached"], false);
    assert_eq!(routine(&coverage, "name", "idle")["instructions"]["reached"], 1);
}

#[test]
fn a_bundle_carries_the_coverage_and_an_audit_replays_it() {
    let sandbox = with_rain();
    let side = "['dos', 'RAIN.COM', '--symbols', 'rain.toml', '--tick', 'main_loop']";
    let suite = format!(
        "original.record = {side}\nremake.record = {side}\nsets.all = '*.movie'\n\
         coverage.implemented = 'list.txt'"
    );
    sandbox.write("suite.toml", suite);
    sandbox.write("list.txt", "move_drop\n");
    sandbox.write("rim.movie", "1 right\n9 end\n");
    let verdict = verify(&sandbox, 0, &[]);
    let reported = &verdict["coverage"]["programs"][0];
    assert_eq!(*reported, program(&sandbox, "--implemented list.txt"));
    assert_eq!(routine(reported, "name", "move_drop")["mark"], "verified");
    sandbox.ok(&words("seal -o bundle.zip"));
    let audit = sandbox.ok(&words("audit bundle.zip --program RAIN.COM"));
    assert_has(audit, "the coverage of `suite` is as claimed");
}

#[test]
#[ignore = "needs nasm"]
fn a_32_bit_program_is_covered_without_its_extender() {
    let sandbox = Sandbox::new();
    let mut nasm = std::process::Command::new("nasm");
    nasm.args(["-DPAGED", &project("machines/dos/tests/dos/extended.asm"), "-o"]);
    assert!(nasm.arg(sandbox.path("GAME.EXE")).status().unwrap().success());
    sandbox.ok(&words("record dos GAME.EXE --depth full --name run"));
    let own: BTreeSet<u64> =
        places(&sandbox, "run").into_iter().filter(|pc| pc >> 32 == 1).collect();
    let coverage = program(&sandbox, "run --drcov run.drcov");
    assert_eq!(coverage["instructions"]["reached"], own.len());
    assert_eq!(routine(&coverage, "place", "le:1:200")["reached"], true);
    let (_, blocks) = read_drcov(&sandbox.read("run.drcov"));
    // The file asks for its first object at 10000h.
    assert!(blocks.iter().all(|block| own.contains(&(block.start - 0x10000 + (1 << 32)))));
}

#[test]
fn a_story_has_no_drcov() {
    let sandbox = demo();
    verify(&sandbox, 1, &[]);
    sandbox.refuses(&words("coverage --drcov story.drcov"), "no place in drcov");
    assert!(!sandbox.path("story.drcov").exists());
}
