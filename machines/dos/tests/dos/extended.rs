//! A 32-bit game of our own, as an LE and a COFF file, with and without paging.

use std::process::Command;

use fastrand::Rng;
use serde_json::json;
use tracedb_dos::{Processor, Session, Setup};
use tracedb_fuzzing::{mutated, rounds};
use tracedb_model::testing::{Collected, check_machine};
use tracedb_model::{
    Depth, Input, Machine, Playback, Sink, Step, Stop, Symbols, Trace, Value, Watch,
};

use crate::support::{fields, finish, record};

const VARIANTS: [&[&str]; 4] = [&[], &["-DPAGED"], &["-DCOFF"], &["-DCOFF", "-DPAGED"]];

struct Game {
    file: Vec<u8>,
    is_coff: bool,
    is_paged: bool,
}

impl Game {
    fn all() -> impl Iterator<Item = Self> {
        VARIANTS.into_iter().map(|flags| {
            let folder = tempfile::tempdir().unwrap();
            let output = folder.path().join("GAME.EXE");
            let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/dos/extended.asm");
            let mut nasm = Command::new("nasm");
            assert!(
                nasm.args(flags).arg(source).arg("-o").arg(&output).status().unwrap().success()
            );
            let file = std::fs::read(output).unwrap();
            Self { file, is_coff: flags.contains(&"-DCOFF"), is_paged: flags.contains(&"-DPAGED") }
        })
    }

    fn setup(&self) -> Setup {
        let mut setup = Setup::from_bytes("GAME.EXE", &*self.file).unwrap();
        setup.settings.memory = Some(2);
        setup
    }

    fn code(&self, offset: u32) -> String {
        if self.is_coff {
            format!("flat:{:X}", 0x1000 + offset)
        } else {
            format!("le:1:{offset:X}")
        }
    }

    fn data(&self, offset: u32) -> String {
        if self.is_coff {
            format!("flat:{:X}", 0x2000 + offset)
        } else {
            format!("le:2:{offset:X}")
        }
    }

    fn symbols(&self) -> Symbols {
        let file = format!(
            "[[struct]]\nname = 'hero_t'\nsize = 8\nfields = [{{ name = 'health', offset = 4, type = 'i32' }}]\n\
             [[symbol]]\nname = 'hero'\naddress = '{}'\ntype = '*hero_t'\n\
             [[symbol]]\nname = 'passes'\naddress = '{}'\ntype = 'u32'\n\
             [[symbol]]\nname = 'luck'\naddress = '{}'\ntype = 'u32'\n\
             [[routine]]\nname = 'hurt'\naddress = '{}'\nconvention = 'watcom'\n\
             arguments = ['*i32', 'i32', 'f32']\nresult = 'f32'",
            self.data(4),
            self.data(0),
            self.data(8),
            self.code(0x200),
        );
        self.setup().start().unwrap().read_symbols(file.as_bytes()).unwrap()
    }
}

#[test]
#[ignore = "needs nasm"]
fn it_gets_a_386_by_itself_and_keeps_the_rules() {
    for game in Game::all() {
        let mut setup = game.setup();
        assert_eq!(setup.settings.processor, Processor::I386);
        setup.add_hooks(&game.symbols());
        let script =
            [&*format!("wait address {}", game.code(0x200)), "poke EDX 11"].map(String::from);
        assert_eq!(record(&setup, &script.join("\n")).1.to_string(), "exit (code 75)");
        check_machine(
            &|| Box::new(setup.start().unwrap()),
            &script.each_ref().map(|it| &**it),
            211,
        );
    }
}

#[test]
#[ignore = "needs nasm"]
fn a_hook_reads_registers_and_the_stack_as_watcom_passes_them() {
    for game in Game::all() {
        let mut setup = game.setup();
        setup.add_hooks(&game.symbols());
        let calls = fields(&record(&setup, "").0, "call");
        let caller = setup.start().unwrap().address(&game.code(0x11B)).unwrap();
        let second =
            json!({"name": "hurt", "caller": caller, "arguments": [0, 2, 0.5], "result": 48.5});
        assert_eq!((calls.len(), &calls[1]), (5, &second));
    }
}

/// Each watch, and each list of written addresses, against a look at every step.
#[test]
#[ignore = "needs nasm"]
fn watches_and_snapshots_follow_addresses_as_they_move() {
    for game in Game::all() {
        let symbols = game.symbols();
        let watches: Vec<Watch> = ["passes", "luck", "hero.health"]
            .iter()
            .flat_map(|it| symbols.watches_for(it))
            .collect();
        let inputs = record(&game.setup(), "").0.inputs.into_iter().map(Ok);
        let mut playback = Playback::new(Box::new(game.setup().start().unwrap()), inputs).unwrap();
        let mut run = Collected::default();
        playback.machine.observe(Depth::Signals, &watches, &mut playback.trace).unwrap();
        playback.run_to(Step::MAX, &mut run).unwrap();
        run.write(&mut playback.trace).unwrap();

        let mut machine = game.setup().start().unwrap();
        machine.give(&Input::End, &mut Trace::default()).unwrap();
        let mut values = vec![Value::Unknown; watches.len()];
        while machine.run(machine.step().next(), &mut Trace::default()).unwrap() == Stop::Paused {
            let written = machine.snapshot().written;
            for (watch, old) in watches.iter().zip(&mut values) {
                let new = machine.value(&watch.expression).unwrap();
                assert_eq!(run.value_at(&watch.name, machine.step().0), new, "{}", watch.name);
                if let Some(extent) = machine.extent(&watch.expression) {
                    let is_listed =
                        written.iter().any(|it| it.start < extent.end && extent.start < it.end);
                    assert!(is_listed || *old == new, "{} at {}", watch.name, machine.step());
                }
                *old = new;
            }
        }
        let luck = if game.is_paged { 77 } else { 7 };
        assert_eq!(values, [5.into(), luck.into(), 85.into()]);
    }
}

#[test]
#[ignore = "needs nasm"]
fn a_live_session_reads_explains_calls_and_replaces_32_bit_code() {
    for game in Game::all() {
        let mut session = Session::start(&game.setup()).unwrap();
        session.add_symbols(game.symbols());
        assert_eq!(session.value("passes").unwrap(), Value::Unknown);
        session.run_to("hurt").unwrap();
        let next = session.machine().explain("", session.symbols());
        assert_eq!((next.place, next.instruction), (game.code(0x200), "sub [eax+4], edx".into()));
        assert_eq!(next.routine.as_deref(), Some("hurt"));
        assert_eq!(session.value("f32[SS:ESP+4]").unwrap(), 0.5.into());
        assert_eq!(session.value("i32[EAX+4]").unwrap(), 100.into());
        let by_selector = if game.is_coff { "u32[0028:00002008]" } else { "u32[0028:00135008]" };
        assert_eq!(session.value(by_selector).unwrap(), 7.into());
        let place = session.address("luck").unwrap();
        assert_eq!(
            session.machine().own_address(tracedb_model::Address(place.into())).unwrap().1,
            game.data(8)
        );
        assert_eq!(session.call32(&game.code(0x300), &[70_000, 5]).unwrap(), 70_005);
        session.run(3).unwrap();
        assert_eq!(session.value("ST0").unwrap(), 49.5.into());
        assert_eq!(session.value("ST0.bits").unwrap(), "4004C600000000000000".into());
        session.poke("hero.health", 30).unwrap();
        session.stub("hurt", 4, |call| call.argument32(0)).unwrap();
        session.run(1000).unwrap();
        assert_eq!(session.outcome().unwrap().to_string(), "exit (code 30)");
    }
}

#[test]
#[ignore = "needs nasm"]
fn a_list_ends_and_is_filtered_by_addresses_in_the_programs_file() {
    for game in Game::all() {
        let list = |name: &str, test: &str| {
            format!(
                "[[symbol]]\nname = '{name}'\nlist = {{ first = 'ring.next', next = 'next', until = 'ring'{test} }}\n"
            )
        };
        let file = format!(
            "[[struct]]\nname = 'node'\nsize = 8\n\
             fields = [{{ name = 'next', offset = 0, type = '*node' }}, {{ name = 'act', offset = 4, type = '*void' }}]\n\
             [[symbol]]\nname = 'ring'\naddress = '{}'\ntype = 'node'\n\
             [[routine]]\nname = 'hurt'\naddress = '{}'\n{}{}",
            game.data(12),
            game.code(0x200),
            list("all", ""),
            list("hurting", ", where = 'act == hurt'"),
        );
        let mut session = Session::start(&game.setup()).unwrap();
        session.add_symbols(session.machine().read_symbols(file.as_bytes()).unwrap());
        session.run_to("hurt").unwrap();
        assert_eq!(
            ["all.count", "hurting.count"].map(|it| session.value(it).unwrap()),
            [2.into(), 1.into()]
        );
    }
}

#[test]
#[ignore = "needs nasm"]
fn the_map_of_a_32_bit_program_may_list_constants() {
    let map = "Segment Class Group Address Size\n_TEXT CODE AUTO 0001:00000000 00000400\n\
               Address Symbol\n0000:00001234 __DOSseg__\n0001:00000200 hurt_\n";
    let machine = Game::all().next().unwrap().setup().start().unwrap();
    let symbols = machine.read_symbols(map.as_bytes()).unwrap();
    assert_eq!(Vec::from_iter(symbols.routines().map(|(_, name)| name)), ["hurt"]);
    assert_eq!(symbols.data().count(), 0);
}

#[test]
#[ignore = "needs nasm"]
fn a_coff_program_is_its_own_symbol_file() {
    let game = Game::all().last().unwrap();
    let mut session = Session::start(&game.setup()).unwrap();
    session.add_symbols(session.machine().read_symbols(&game.file).unwrap());
    session.play("wait address tick\nwait address tick\nwait address tick").unwrap();
    assert_eq!(session.value("passes_so_far").unwrap(), 2.into());
}

#[test]
#[ignore = "needs nasm"]
fn a_wild_program_ends_with_an_outcome_that_names_the_instruction() {
    let game = Game::all().nth(1).unwrap();
    let cases = [
        (
            "poke EAX 0x400000",
            "`sub [eax+4], edx` at le:1:200 caused a page fault with error code 0002 at linear:400004",
        ),
        // MOV DS,DX
        (
            "poke u16[le:1:200] 0xDA8E\npoke EDX 0x1234",
            "`mov ds, edx` at le:1:200 caused a general protection fault with error code 1234",
        ),
    ];
    for (pokes, cause) in cases {
        let outcome = record(
            &game.setup(),
            &format!("wait address le:1:11B\nwait address le:1:116\n{pokes}"),
        )
        .1;
        assert_eq!(outcome.status, "crash");
        assert!(
            outcome.message.starts_with(cause) && outcome.message.ends_with("a triple fault"),
            "{outcome}"
        );
    }
}

#[test]
#[ignore = "needs nasm"]
fn mutated_programs_and_snapshots_are_refused_or_run() {
    let games: Vec<_> = Game::all().collect();
    let mut outcomes = std::collections::BTreeSet::new();
    for seed in rounds(400) {
        let mut random = Rng::with_seed(seed);
        let game = &games[seed as usize % games.len()];
        let mut file = game.file.clone();
        // The stub, the headers, or the code.
        let part = [0x40..0x170, 0x400..0x4D0, 0x1000..0x1060][random.usize(..3)].clone();
        for _ in 0..random.usize(1..4) {
            file[random.usize(part.clone())] = random.u8(..);
        }
        let mut setup = Setup::from_bytes("GAME.EXE", &*file).unwrap();
        setup.settings.set_processor(Processor::I386);
        setup.settings.memory = Some(2);
        setup.settings.limit = 4000;
        let mut machine = setup.start().unwrap();
        drop(machine.read_symbols(&file));
        outcomes.insert(finish(&mut machine).status);

        let mut machine = game.setup().start().unwrap();
        machine.give(&Input::End, &mut Trace::default()).unwrap();
        machine.run(Step(60), &mut Trace::default()).unwrap();
        let mut snapshot = machine.snapshot();
        snapshot.core = mutated(&snapshot.core, &mut random);
        if machine.restore(&snapshot).is_ok() {
            machine.run(machine.step() + 4000, &mut Trace::default()).unwrap();
            machine.scene();
            machine.snapshot();
        }
    }
    assert!(["exit", "crash", "limit"].iter().all(|it| outcomes.contains(*it)), "{outcomes:?}");
}
