//! The example game, and a way to call one service at a time.

use std::path::{Path, PathBuf};

use tracedb_dos::{Session, Setup};
use tracedb_model::testing::{Collected, play};
use tracedb_model::{Depth, Machine, Outcome, Playback, Step, Stop, Symbols, Trace};

pub const COINS: &[u8] = include_bytes!("../../../../examples/dos/COINS.COM");
pub const COINS_SYMBOLS: &[u8] = include_bytes!("../../../../examples/dos/coins.toml");
pub const COINS_SCRIPT: &str = include_str!("../../../../examples/dos/coins.script");

/// A program from its bytes in hexadecimal.
pub fn com(code: &str) -> Setup {
    Setup::from_bytes("TEST.COM", bytes(code)).unwrap()
}

pub fn bytes(code: &str) -> Vec<u8> {
    hex::decode(code.replace([' ', '\n'], "")).unwrap()
}

/// The example game, with its hooks set.
pub fn coins() -> (Setup, Symbols) {
    let mut setup = Setup::from_bytes("COINS.COM", COINS).unwrap();
    let symbols = setup.start().unwrap().read_symbols(COINS_SYMBOLS).unwrap();
    setup.add_hooks(&symbols);
    (setup, symbols)
}

pub fn record(setup: &Setup, script: &str) -> (Collected, Outcome) {
    play(&mut setup.start().unwrap(), Depth::Signals, &Vec::from_iter(script.lines())).unwrap()
}

pub fn fields(run: &Collected, kind: &str) -> Vec<serde_json::Value> {
    run.events_of(kind).map(|event| serde_json::from_str(&event.fields_json).unwrap()).collect()
}

pub fn outside(variable: &str, path: &str) -> PathBuf {
    let path = Path::new(&std::env::var_os(variable).expect(variable)).join("dos").join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// Panics unless the run replays from its recipe alone, and each stretch of `stride` steps from the
/// snapshot before it ends as it did in the run from the start.
pub fn assert_seeks(setup: &Setup, script: &str, stride: u64) {
    let mut machine = setup.start().unwrap();
    let (whole, outcome) =
        play(&mut machine, Depth::Signals, &Vec::from_iter(script.lines())).unwrap();
    let playback = |given: usize| {
        let inputs = Vec::from(&whole.inputs[given..]).into_iter().map(Ok);
        Playback::new(tracedb_dos::load(&machine.recipe()).unwrap(), inputs).unwrap()
    };
    let (mut straight, mut replayed) = (playback(0), Collected::default());
    straight.machine.observe(Depth::Signals, &[], &mut straight.trace).unwrap();
    loop {
        let (mut seeker, until) = (playback(replayed.inputs.len()), replayed.step + stride);
        seeker.machine.restore(&straight.machine.snapshot()).unwrap();
        let ending = straight.run_to(Step(until), &mut replayed).unwrap();
        assert_eq!(seeker.run_to(Step(until), &mut ()).unwrap(), ending);
        assert!(seeker.machine.snapshot() == straight.machine.snapshot(), "the state at {until}");
        if let Some(ending) = ending {
            assert!(
                (ending, replayed.step) == (outcome, whole.step) && replayed.events == whole.events
            );
            return;
        }
    }
}

/// Runs a machine that needs no input to its end.
pub fn finish(machine: &mut dyn Machine) -> Outcome {
    let mut trace = Trace::default();
    loop {
        match machine.run(Step::MAX, &mut trace).unwrap() {
            Stop::Ended(outcome) => return outcome,
            Stop::NeedsInput => machine.give(&tracedb_model::Input::End, &mut trace).unwrap(),
            Stop::Paused => trace.clear(),
        }
    }
}

/// A program that is given one piece of code after another to run.
pub struct Guest(pub Session);

impl Guest {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(prepare: impl FnOnce(&mut Setup)) -> Self {
        let mut setup = com("90");
        prepare(&mut setup);
        Self(Session::start(&setup).unwrap())
    }

    /// Sets registers, written as `AX=3D00 DX=200`.
    pub fn set(&mut self, registers: &str) -> &mut Self {
        for (name, value) in registers.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            self.0.poke(name, u16::from_str_radix(value, 16).unwrap()).unwrap();
        }
        self
    }

    /// Runs `code` to its end.
    #[track_caller]
    pub fn run(&mut self, code: &str, registers: &str) -> &mut Self {
        let code = bytes(code);
        self.put(0x100, &code).set(registers).set("IP=100");
        self.0.run_to(&format!("psp:{:04X}", 0x100 + code.len())).unwrap();
        self
    }

    #[track_caller]
    pub fn int(&mut self, number: u8, registers: &str) -> &mut Self {
        self.run(&format!("CD{number:02X}"), registers)
    }

    #[track_caller]
    pub fn dos(&mut self, registers: &str) -> &mut Self {
        self.int(0x21, registers)
    }

    /// Calls DOS with DS:DX at a name.
    #[track_caller]
    pub fn named(&mut self, name: &str, registers: &str) -> &mut Self {
        self.put(0x200, format!("{name}\0")).dos(&format!("{registers} DX=200"))
    }

    pub fn put(&mut self, offset: u16, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.write(&format!("psp:{offset:04X}"), bytes.as_ref()).unwrap();
        self
    }

    pub fn read(&self, offset: u16, count: usize) -> &[u8] {
        self.0.read(&format!("psp:{offset:04X}"), count).unwrap()
    }

    #[track_caller]
    pub fn number(&self, expression: &str) -> i128 {
        self.0.value(expression).unwrap().as_int().unwrap()
    }

    #[track_caller]
    pub fn text(&self, expression: &str) -> String {
        self.0.value(expression).unwrap().to_string()
    }

    /// Checks expressions, written as `CF=1 AX=2` in hexadecimal.
    #[track_caller]
    pub fn has(&mut self, expected: &str) -> &mut Self {
        for (name, value) in expected.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            assert_eq!(format!("{:X}", self.number(name)), value, "{name}");
        }
        self
    }

    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        self.0.machine().written_files().map(|(path, bytes)| (path.to_owned(), bytes)).collect()
    }
}
