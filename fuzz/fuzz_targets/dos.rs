//! DOS executables, batch files and fonts; symbol files, maps, expressions, scripts and movies.

#![no_main]

use tracedb_dos::{Date, Processor, Setup, Time};
use tracedb_fuzz::{first_line, read_names};
use tracedb_model::testing::play;
use tracedb_model::{Depth, Machine, Movie, Symbols};

const RAIN: &[u8] = include_bytes!("../../tests/data/structures/RAIN.COM");
const RAIN_SYMBOLS: &[u8] = include_bytes!("../../tests/data/structures/rain.toml");
/// The loader is what is fuzzed, and not the processor.
const EXECUTABLE_STEPS: u64 = 1;
const BATCH_STEPS: u64 = 2000;

struct Started {
    setup: Setup,
    machine: Box<dyn Machine>,
    symbols: Symbols,
}

thread_local! {
    static MACHINES: [Started; 2] = [Processor::default(), Processor::I386].map(start);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match bytes {
        [b'M', b'Z', ..] => {
            run("A.EXE", bytes, EXECUTABLE_STEPS);
            // A DJGPP program has symbols.
            MACHINES.with(|[_, wide]| read_names(&*wide.machine, &wide.symbols, bytes));
        }
        [b'@', ..] => run("A.BAT", bytes, BATCH_STEPS),
        _ => read_other_file(bytes),
    }
});

fn start(processor: Processor) -> Started {
    let mut setup = Setup::from_bytes("RAIN.COM", RAIN).unwrap();
    setup.settings.set_processor(processor);
    // This saves a trial run for each script.
    setup.settings.dgroup = Some(setup.settings.psp);
    let recipe = setup.start().unwrap().recipe();
    let machine = tracedb_dos::kind().load_in(&recipe, None).unwrap();
    let symbols = machine.read_symbols(RAIN_SYMBOLS).unwrap();
    Started { setup, machine, symbols }
}

fn run(name: &str, program: &[u8], steps: u64) {
    let Ok(mut setup) = Setup::from_bytes(name, program) else { return };
    setup.settings.limit = steps;
    if setup.settings.processor == Processor::I386 {
        setup.settings.memory = Some(2);
    }
    let Ok(mut machine) = setup.start() else { return };
    drop(machine.address("le:2:10"));
    play(&mut machine, Depth::Inputs, &[]).unwrap();
}

fn read_other_file(bytes: &[u8]) {
    MACHINES.with(|machines| {
        for Started { setup, machine, symbols } in machines {
            read_names(&**machine, symbols, bytes);
            let mut setup = setup.clone();
            drop(setup.add_script(&String::from_utf8_lossy(bytes), symbols));
            drop(setup.add_font(bytes));
        }
    });
    drop(first_line(bytes).parse::<Date>());
    drop(first_line(bytes).parse::<Time>());
    if let Ok(movie) = Movie::read(bytes) {
        let written = movie.to_string();
        assert_eq!(Movie::read(written.as_bytes()).unwrap().to_string(), written);
    }
}
