//! `calls`, and the stack that `why` gives.

use std::process::Command;

use super::{assemble, csv, json, ok, with_story};
use crate::support::{Sandbox, project};

/// Each call's step, the step of its return, and the address that it leads to, from a plain stack.
/// `change` says whether a step's instruction calls or returns.
fn by_plain_stack(sandbox: &Sandbox, run: &str, change: &str) -> Vec<String> {
    let query =
        format!("select step, {change} as change from steps where run = '{run}' and change != 0");
    let mut calls: Vec<String> = Vec::new();
    let mut open = Vec::new();
    for row in csv(sandbox, &query) {
        let (step, change) = row.split_once(',').unwrap();
        if change == "1" {
            open.push(calls.len());
            calls.push(format!("{step},"));
        } else {
            calls[open.pop().unwrap()] += step;
        }
    }
    calls
}

/// A scan with conditions has the rows that they leave of a whole one.
fn check_conditions(sandbox: &Sandbox, run: &str, conditions: &[&str]) {
    for condition in conditions {
        let whole = format!("with whole as materialized (select * from calls where run = '{run}')");
        let expected = csv(sandbox, &format!("{whole} select * from whole where {condition}"));
        assert!(!expected.is_empty(), "{condition}");
        let narrowed =
            csv(sandbox, &format!("select * from calls where run = '{run}' and {condition}"));
        assert!(narrowed == expected, "{condition}");
    }
}

#[test]
fn a_game_s_calls_are_those_of_its_instructions() {
    let sandbox = with_story();
    sandbox.write("short.movie", "2 right\n9 left\n14 end\n");
    for cpu in ["80186", "386"] {
        let flags = format!("--symbols rain.toml --tick main_loop --input short.movie --cpu {cpu}");
        ok(&sandbox, &format!("record dos RAIN.COM {flags} --name {cpu}"));
        let change = "(instruction like 'call%' or instruction like 'int %' or instruction like '%takes interrupt%')
                      - (instruction like 'ret%' or instruction like 'iret%')";
        let expected = by_plain_stack(&sandbox, cpu, change);
        assert!(expected.len() > 50, "{}", expected.len());
        assert_eq!(
            csv(&sandbox, &format!("select step, return_step from calls where run = '{cpu}'")),
            expected
        );
        let conditions = [
            "routine = 'move_bucket'",
            "caller = 'main_loop'",
            "routine > 900000",
            "step > 300000",
        ];
        check_conditions(&sandbox, cpu, &conditions);
    }
}

#[test]
fn a_story_s_calls_are_the_changes_of_its_depth() {
    let sandbox = with_story();
    ok(&sandbox, "record zmachine original.z3 --symbols symbols.toml --input long.txt --name long");
    let mut expected: Vec<String> = Vec::new();
    let mut open = Vec::new();
    for row in csv(&sandbox, "select step, value from history('long', 'calls') where step > 0") {
        let (step, depth) = row.split_once(',').unwrap();
        if depth.parse::<usize>().unwrap() > open.len() {
            open.push(expected.len());
            expected.push(format!("{step},"));
        } else {
            expected[open.pop().unwrap()] += step;
        }
    }
    assert!(expected.len() > 10_000);
    assert!(csv(&sandbox, "select step, return_step from calls") == expected);
    assert_eq!(csv(&sandbox, "select step, return_step from calls limit 5"), expected[..5]);
    let backwards = "select step, return_step from calls where run = 'long' order by step desc";
    assert!(csv(&sandbox, backwards).iter().eq(expected.iter().rev()));
    let conditions =
        ["routine = 'BurnLamp'", "step between 262100 and 262144", "step in (1, 2, 3, 4, 5, 6, 7)"];
    check_conditions(&sandbox, "long", &conditions);
}

const ROUTINES: [&str; 11] = [
    "plain",
    "distant",
    "handler",
    "with_arguments",
    "popper",
    "whereami",
    "roomy",
    "nested",
    "slow",
    "slower",
    "last",
];

#[test]
#[ignore = "needs nasm"]
fn every_way_to_leave_a_routine_of_dos_is_followed() {
    let sandbox = Sandbox::new();
    assemble(&sandbox, "tests/cli/every_step/calls.asm", &[], "CALLS.COM");
    let routine = |(number, name)| {
        format!("[[routine]]\nname = '{name}'\naddress = 'psp:{:04X}'\n", 0x200 + 0x20 * number)
    };
    sandbox.write("calls.toml", ROUTINES.iter().enumerate().map(routine).collect::<String>());
    for cpu in ["80186", "386"] {
        ok(&sandbox, &format!("record dos CALLS.COM --cpu {cpu} --name {cpu}"));
        ok(&sandbox, &format!("symbols {cpu} calls.toml"));
        let query = format!(
            "select routine, (select substr(instruction, 1, 4) from steps s where s.run = c.run and s.step = return_step)
             from calls c where run = '{cpu}' and typeof(routine) = 'text'"
        );
        let expected = [
            "plain,ret",
            "distant,retf",
            "distant,retf",
            "handler,retf",
            "with_arguments,ret ",
            "popper,jmp ",
            "whereami,",
            "roomy,ret",
            "nested,ret",
            "nested,ret",
            "nested,",
            "nested,",
            "slow,ret",
            "plain,ret",
            "slower,ret",
            "last,ret",
        ];
        assert_eq!(csv(&sandbox, &query), expected, "{cpu}");
        check_conditions(
            &sandbox,
            cpu,
            &["routine = 'slow'", "routine in ('last', 'nested')", "step < 40"],
        );

        let why = json(&sandbox, &format!("why {cpu} u16[psp:{RESULT}]"));
        let stack = why["stack"].as_array().unwrap();
        let routines: Vec<_> = stack.iter().map(|caller| caller["routine"].as_str()).collect();
        assert_eq!(
            routines,
            [Some("slower"), Some("slow"), Some("01DD:0114"), None],
            "{cpu}: {why}"
        );
    }
}

/// Where the calls return to that are open when a program last adds to the word at 200h.
fn stack_of(program: &[&[u8]]) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write("STACK.COM", program.concat());
    ok(&sandbox, "record dos STACK.COM --name a");
    let why = json(&sandbox, "why a u16[psp:0200]");
    let stack = why["stack"].as_array().unwrap();
    stack.iter().map(|caller| caller["place"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_call_that_is_made_again_in_an_earlier_interval_is_on_the_stack() {
    let stack = stack_of(&[
        &[0xB2, 2],                      // MOV DL,2
        &[0x4C, 0x4C, 0xB9, 0x00, 0x50], // again: DEC SP; DEC SP; MOV CX,5000h
        &[0x50, 0x58, 0xE2, 0xFC],       // PUSH AX; POP AX; LOOP, which fills a trace
        &[0x44, 0x44, 0xE8, 5, 0],       // INC SP; INC SP; CALL work
        &[0xFE, 0xCA, 0x75, 0xEE, 0xC3], // DEC DL; JNZ again; RET
        &[0xE8, 1, 0, 0xC3],             // work: CALL spin; RET
        &[0xB3, 5, 0xE2, 0xFE],          // spin: MOV BL,5; LOOP $
        &[0xFE, 0xCB, 0x75, 0xFA],       // DEC BL; JNZ, for longer than an interval
        &[0xFF, 0x06, 0, 2, 0xC3],       // INC WORD [200h]; RET
    ]);
    assert_eq!(stack, ["01DD:0118", "01DD:0110"]);
}

#[test]
fn a_return_on_another_stack_leaves_the_calls_of_this_one_open() {
    let stack = stack_of(&[
        &[0xE8, 3, 0, 0xE8, 0x14, 0],    // CALL start; CALL resume
        &[0x8C, 0xD2, 0x89, 0xE5],       // start: MOV DX,SS; MOV BP,SP
        &[0xB8, 0x00, 0x50, 0x8E, 0xD0], // MOV AX,5000h; MOV SS,AX
        &[0xE8, 1, 0, 0x90],             // CALL task; NOP
        &[0x89, 0xE3, 0x8E, 0xD2],       // task: MOV BX,SP; MOV SS,DX
        &[0x89, 0xEC, 0xC3],             // MOV SP,BP; RET
        &[0x8E, 0xD0, 0x89, 0xDC],       // resume: MOV SS,AX; MOV SP,BX
        &[0xFF, 0x06, 0, 2, 0xCD, 0x20], // INC WORD [200h]; INT 20h
    ]);
    assert_eq!(stack, ["01DD:0112"]);
}

/// The offset of `result`.
const RESULT: &str = "013A";

pub(super) fn with_compiled_story() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut inform = Command::new("inform6");
    inform.args(["-v5", "-k", &project("tests/cli/every_step/calls.inf"), "calls.z5"]);
    assert!(inform.current_dir(sandbox.path("")).output().unwrap().status.success());
    sandbox.write("lines.txt", "r\nq\n");
    ok(&sandbox, "record zmachine calls.z5 --symbols gameinfo.dbg --input lines.txt --name story");
    sandbox
}

#[test]
#[ignore = "needs inform6"]
fn a_throw_an_undo_and_a_restart_leave_calls_that_never_return() {
    let sandbox = with_compiled_story();
    let once = [
        "Catcher,Main,1",
        "Middle,Catcher,0",
        "Thrower,Middle,0",
        "Undoer,Main,0",
        "Fetch,Main,1",
        "Copier,Main,1",
    ];
    let expected =
        [&["Main,Main__,0"], &once[..], &["Restarter,Main,0", "Main,Main__,1"], &once[..]].concat();
    assert_eq!(
        csv(&sandbox, "select routine, caller, return_step is not null from calls"),
        expected
    );
    let why = json(&sandbox, "why story result");
    assert_eq!(
        [&why["routine"], &why["stack"][0]["routine"], &why["stack"][1]["routine"]],
        ["Copier", "Main", "Main__"]
    );
}
