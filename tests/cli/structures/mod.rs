//! Structures, pointers and lists in symbol files, and names and types from other tools' files.

mod commands;
mod every_step;
mod files;
mod other_tools;

use tracedb_model::{Machine, Result, Symbols};

use crate::support::Sandbox;

const RAIN: &[u8] = include_bytes!("../../data/structures/RAIN.COM");
const RAIN_SYMBOLS: &str = include_str!("../../data/structures/rain.toml");
/// Where a COM program's segment starts.
const BASE: usize = 0x1DD0;

fn load(name: &str, program: &[u8]) -> Box<dyn Machine> {
    let plain = tracedb_dos::Setup::from_bytes(name, program).unwrap().start().unwrap();
    tracedb::load_machine(&plain.recipe()).unwrap()
}

fn read(file: &str) -> Result<Symbols> {
    load("RAIN.COM", RAIN).read_symbols(file.as_bytes())
}

fn with_rain() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("RAIN.COM", RAIN);
    sandbox.write("rain.toml", RAIN_SYMBOLS);
    sandbox
}

fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}
