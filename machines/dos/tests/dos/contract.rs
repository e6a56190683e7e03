//! The rules of `Machine`: a run does not depend on how it is cut, or on what is observed.

use serde_json::json;
use tracedb_dos::{Processor, Setup};
use tracedb_model::testing::{Collected, check_machine};
use tracedb_model::{
    Address, Depth, Input, LoggedInput, Machine, Playback, Step, Symbols, Value, Watch,
};

use crate::support::{COINS_SCRIPT, assert_seeks, coins, com, fields, record};

fn check(setup: &Setup, script: &str, piece_steps: u64) {
    check_machine(
        &|| Box::new(setup.start().unwrap()),
        &Vec::from_iter(script.lines()),
        piece_steps,
    );
    // A watched register makes the machine stop after every instruction.
    let stopping = [Watch { name: "stack".into(), expression: "SP".into() }];
    let (whole, _) = record(setup, script);
    let [mut plain, fast] = [&stopping[..], &[]].map(|watches| {
        let inputs = whole.inputs.clone().into_iter().map(Ok);
        let mut playback = Playback::new(Box::new(setup.start().unwrap()), inputs).unwrap();
        let mut run = Collected::default();
        playback.machine.observe(Depth::Full, watches, &mut playback.trace).unwrap();
        playback.run_to(Step::MAX, &mut run).unwrap();
        run
    });
    assert!(plain.changes.remove("stack").is_some());
    assert!(fast.changes == plain.changes && fast.writes == plain.writes);
    assert!(fast.events == plain.events);
}

#[test]
fn a_game_with_every_kind_of_wait_keeps_the_rules() {
    let script = "wait address draw_box\nwait mouse\npoke coin[0] 21\npress right\nwait until score changes\n\
        release right\nwait until pixel[168,96] == 15\nwait still for 60ms\nclick 8 8 for 1 tick\nframe\n\
        wait until AX == 3\npress esc\nwait file score.dat\nwait until u8[SS:SP+4] > 0";
    let (mut setup, symbols) = coins();
    setup.settings.speed = 100_000.try_into().unwrap();
    setup.add_script(script, &symbols).unwrap();
    assert_eq!(record(&setup, script).0.output(), b"100\r\n");
    check(&setup, script, 997);
    // Short enough to cut within calls, interrupts and an open file.
    check(&setup, "press right\nwait address psp:0160\nwait 30 steps\nstop", 1009);
    check(&setup, "press esc\nwait key", 23);
}

#[test]
fn the_example_records_its_calls_its_frames_and_its_score() {
    let (mut setup, symbols) = coins();
    setup.add_script(COINS_SCRIPT, &symbols).unwrap();
    let (run, outcome) = record(&setup, COINS_SCRIPT);
    assert_eq!((outcome.to_string(), run.output()), ("exit (code 0)".into(), b"200\r\n".into()));
    let calls = fields(&run, "call");
    assert_eq!(
        calls[0],
        json!({"name": "draw_box", "caller": 8019, "arguments": [22, 12, 14], "result": null})
    );
    let draw = calls.iter().find(|call| call["name"] == "random").unwrap();
    assert_eq!(
        (&draw["arguments"], &draw["result"]),
        (&json!([40]), &json!(((25173 + 13849) * 40) >> 16))
    );
    assert_eq!((run.events_of("frame").count(), run.turn_ends.len()), (3, 7));
    assert_seeks(&setup, COINS_SCRIPT, 1 << 17);
}

#[test]
fn a_watch_sees_what_a_look_at_every_step_sees() {
    let mut setup = coins().0;
    (setup.settings.speed, setup.settings.limit) = (100_000.try_into().unwrap(), 12_000);
    let names = [
        "i16[psp:0112]",
        "u8[psp:0113]",
        "u32[psp:0110]",
        "pixel[168,96]",
        "palette[14]",
        "ticks",
        "SP",
    ];
    let watches = names.map(|name| Watch { name: name.into(), expression: name.into() });
    let start = || {
        let inputs = [Input::Line(b"press right".into()), Input::End]
            .map(|input| Ok(LoggedInput { step: 0, input }));
        Playback::new(Box::new(setup.start().unwrap()), inputs.into_iter()).unwrap()
    };
    for watches in [&watches[..6], &watches[..]] {
        let (mut watched, mut run, mut stepped) = (start(), Collected::default(), start());
        watched.machine.observe(Depth::Inputs, watches, &mut watched.trace).unwrap();
        watched.run_to(Step::MAX, &mut run).unwrap();
        assert_eq!(run.changes["pixel[168,96]"].last().unwrap().1, Value::from(15));
        for step in 0..=run.step {
            stepped.run_to(Step(step), &mut ()).unwrap();
            for Watch { name, .. } in watches {
                assert_eq!(
                    run.value_at(name, step),
                    stepped.machine.value(name).unwrap(),
                    "{name} at {step}"
                );
            }
        }
    }
}

/// Stopping after every instruction takes no fast path, so this also checks blocks and bulk copies.
#[test]
fn random_code_keeps_the_rules() {
    let rounds = tracedb_fuzzing::quick_or_long(24, 1500);
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        // A small count keeps each REP short, and an 8086 has next to no illegal instruction.
        let mut piece = || [0xB5, 0].into_iter().chain([(); 6].map(|()| random.u8(..)));
        let code: Vec<u8> = (0..200).flat_map(|_| piece()).collect();
        let mut setup = Setup::from_bytes("RANDOM.COM", code).unwrap();
        (setup.settings.processor, setup.settings.limit) = (Processor::I8086, 600);
        check(&setup, "", 251);
    }
}

#[test]
fn a_hook_reads_pascal_arguments_through_pointers_and_one_that_never_fires_is_reported() {
    // PUSH 200h; PUSH -2; CALL FAR routine; RET. routine: MOV DX,1; MOV AX,2; RETF 4
    let mut setup = com("680002 6AFE 9A 0B01DD01 C3 BA0100 B80200 CA0400");
    let file = "[[routine]]\nname = 'f'\naddress = 'ida:1010B'\narguments = ['*f32', 'i16', 'CL']\n\
        convention = 'pascal'\nresult = 'i32'\n[[routine]]\nname = 'g'\naddress = 'psp:0150'\nhook = true";
    setup.add_hooks(&setup.start().unwrap().read_symbols(file.as_bytes()).unwrap());
    let (run, _) = record(&setup, "poke f32[psp:0200] = 2.5");
    assert_eq!(
        record(&setup, "poke f32[0x500] 0.1\nwait until f32[0x500] == 0.1\nstop").1.status,
        "stopped"
    );
    let call =
        json!({"name": "f", "caller": 0x1EDA, "arguments": [2.5, -2, 255], "result": 0x10002});
    assert_eq!(fields(&run, "call"), [call]);
    assert_eq!(
        fields(&run, "warning"),
        [json!({"message": "the hook `g` at 0x01F20 never fired"})]
    );
}

#[test]
fn a_step_is_explained_with_its_routine_and_the_source_of_its_value() {
    let (setup, symbols) = coins();
    let mut session = tracedb_dos::Session::start(&setup).unwrap();
    session
        .play("press right\nwait 100ms\nrelease right\npress right\nwait address psp:0169")
        .unwrap();
    let explained = session.machine().explain("u16[psp:011A]", &symbols);
    assert!(explained.instruction.starts_with("mov [0x11A], ax"), "{explained:?}");
    assert_eq!((explained.place.as_str(), explained.routine), ("01DD:0169", Some("random".into())));
    session.run_to("psp:021D").unwrap();
    assert_eq!(session.machine().explain("AX", &symbols).routine, None);
    assert_eq!(session.machine().explain("AX", &Symbols::default()).pc, Some(Address(0x1FED)));
}

#[test]
fn basic_arrays_are_read_with_their_first_index_varying_fastest() {
    let mut guest = crate::support::Guest::new();
    // DIM a(1 TO 3, -1 TO 0) AS INTEGER, with the last dimension first; then a string of 2 bytes.
    guest.put(
        0x200,
        crate::support::bytes("0003DD01 0000 0000 0201 0000 0200 0200FFFF 03000100 02000C03"),
    );
    guest.put(0x300, b"\0\0\x01\0\x02\0\x03\0\x04\0\x05\0hi");
    let array = "basic.array[dgroup:0200]";
    assert_eq!(guest.text(array), "(1 TO 3, -1 TO 0) of 2 bytes at 01DD:0300");
    assert_eq!(
        [".i16[2,0]", ".i16[4,0]", ".index[psp:0305]"]
            .map(|part| guest.text(&format!("{array}{part}"))),
        ["4", "unknown", "3,-1"]
    );
    assert_eq!(guest.text("basic.string[dgroup:0216]"), "hi");
}
