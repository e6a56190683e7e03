//! What counts as coming to an address: for ticks, for `wait address` and for hooks.

use serde_json::json;
use tracedb_dos::Setup;
use tracedb_model::testing::{Collected, check_machine, play};
use tracedb_model::ticks::TickSettings;
use tracedb_model::{Address, Depth, Machine, Recipe, Value};

use crate::support::{com, fields, record};

/// Counts the passes of its loop at 0200h, while the timer interrupts it every 100 counts.
/// MOV AL,34h; OUT 43h,AL; MOV AL,100; OUT 40h,AL; MOV AL,0; OUT 40h,AL. loop: INC [200h]; JMP loop
const INTERRUPTED: &str = "B034 E643 B064 E640 B000 E640 FF060002 EBFA";
/// The same, with a HLT before the head of the loop, which is at 010Dh.
const HALTING: &str = "B034 E643 B064 E640 B000 E640 F4 FF060002 EBF9";
const PASSES: &str = "u16[psp:0200]";

const RAIN: &[u8] = include_bytes!("../../../../examples/rain/RAIN.COM");

fn load(recipe: &Recipe) -> Box<dyn Machine> {
    tracedb_dos::kind().load_in(recipe, None).unwrap()
}

fn recipe_of(setup: &Setup) -> Recipe {
    setup.start().unwrap().recipe()
}

fn address(setup: &Setup, text: &str) -> Address {
    setup.start().unwrap().address(text).unwrap()
}

fn passes_after_waits(code: &str, head: &str, version: Option<u32>) -> Value {
    let mut machine = load(&Recipe { version, ..recipe_of(&com(code)) });
    let wait = format!("wait address {head}");
    let mut lines = vec![wait.as_str(); 2000];
    lines.push("stop");
    play(&mut *machine, Depth::Inputs, &lines).unwrap();
    assert_eq!(machine.profile().version, version.unwrap_or(2));
    machine.value(PASSES).unwrap()
}

#[test]
fn each_wait_for_an_address_is_one_pass_whatever_interrupts_it() {
    // The step of `stop` runs the instruction of the last pass.
    assert_eq!(passes_after_waits(INTERRUPTED, "psp:010C", None), 2000.into());
    assert_eq!(passes_after_waits(HALTING, "psp:010D", None), 2000.into());
    let script = ["wait address psp:010C"; 300];
    let setup = com(INTERRUPTED);
    check_machine(&|| load(&recipe_of(&setup)), &[&script[..], &["stop"]].concat(), 7);
}

#[test]
fn a_run_of_version_1_still_slips() {
    for (code, head) in [(INTERRUPTED, "psp:010C"), (HALTING, "psp:010D")] {
        let passes = passes_after_waits(code, head, Some(1)).as_int().unwrap();
        assert!(passes < 1999, "{passes}");
    }
}

#[test]
fn each_tick_is_one_pass_whatever_interrupts_it() {
    for (code, head) in [(INTERRUPTED, "psp:010C"), (HALTING, "psp:010D")] {
        let setup = com(code);
        let at = address(&setup, head);
        let ticks = TickSettings { at, last: Some(500), ..TickSettings::default() };
        let recipe = ticks.added_to(recipe_of(&setup));
        let mut machine = load(&recipe);
        let (run, outcome) = play(&mut *machine, Depth::Signals, &[]).unwrap();
        assert_eq!(outcome.status, "stopped");
        assert_eq!(run.events_of("tick").count(), 500);
        assert_eq!(machine.value(PASSES).unwrap(), 499.into());
        check_machine(&|| load(&recipe), &[], 211);
    }
}

#[test]
fn a_movies_keys_have_arrived_before_the_pass_begins() {
    let mut setup = Setup::from_bytes("RAIN.COM", RAIN).unwrap();
    setup.settings.speed = 200_000.try_into().unwrap();
    let at = address(&setup, "psp:01DE");
    let ticks = TickSettings { at, movie: true, ..TickSettings::default() };
    let recipe = ticks.added_to(recipe_of(&setup));
    // Right alone is held in ticks 2, 3 and 6, and left alone in tick 5.
    let movie = ["2 right", "4 left+right", "5 left", "6 right+space", "7 -", "9 end"];
    let mut machine = load(&recipe);
    let (run, _) = play(&mut *machine, Depth::Signals, &movie).unwrap();
    assert_eq!(machine.value("i16[psp:0114]").unwrap(), (140 + 3 * 4 - 4).into());
    let keys: Vec<_> = fields(&run, "tick").iter().map(|tick| tick["keys"].clone()).collect();
    assert_eq!(keys[..7], ["-", "right", "right", "left+right", "left", "right+space", "-"]);
    check_machine(&|| load(&recipe), &movie, 101);
}

fn hooked(code: &str, routine: &str) -> Setup {
    let mut setup = com(code);
    let file = format!("[[routine]]\nname = 'f'\n{routine}");
    setup.add_hooks(&setup.start().unwrap().read_symbols(file.as_bytes()).unwrap());
    setup
}

fn calls(run: &Collected) -> usize {
    run.events_of("call").count()
}

/// MOV BX,3. again: MOV CX,50; CALL routine; DEC BX; JNZ again; RET. routine: INC AX; LOOP routine; RET
const LOOP_AT_HEAD: &str = "BB0300 B93200 E80400 4B 75F7 C3 40 E2FD C3";

#[test]
fn a_routine_that_starts_with_a_loop_is_called_once_for_each_call() {
    for result in ["CX", "none"] {
        let setup = hooked(LOOP_AT_HEAD, &format!("address = 'psp:010D'\nresult = '{result}'"));
        assert_eq!(calls(&record(&setup, "").0), 3, "{result}");
        check_machine(&|| Box::new(setup.start().unwrap()), &[], 5);
        let mut old = load(&Recipe { version: Some(1), ..recipe_of(&setup) });
        assert_eq!(calls(&play(&mut *old, Depth::Signals, &[]).unwrap().0), 150);
    }
}

#[test]
fn a_hook_on_a_place_that_nothing_calls_records_each_arrival() {
    let setup = hooked(LOOP_AT_HEAD, "address = 'psp:0103'\nresult = 'none'");
    assert_eq!(calls(&record(&setup, "").0), 3);
}

#[test]
fn a_routine_that_is_jumped_out_of_is_called_anew() {
    // MOV BX,3. again: CALL routine; NOP. back: DEC BX; JNZ again; RET. routine: POP AX; JMP back
    let code = "BB0300 E80500 90 4B 75F9 C3 58 EBF9";
    for result in ["u16", "none"] {
        let setup = hooked(code, &format!("address = 'psp:010B'\nresult = '{result}'"));
        assert_eq!(calls(&record(&setup, "").0), 3, "{result}");
    }
}

#[test]
fn a_hook_can_give_draws() {
    let setup = hooked(LOOP_AT_HEAD, "address = 'psp:010D'\nevent = 'random'\nresult = 'BX'");
    let caller = address(&setup, "psp:0109");
    let draws = [3, 2, 1].map(|value| json!({ "value": value, "caller": caller }));
    assert_eq!(fields(&record(&setup, "").0, "random"), draws);
}
