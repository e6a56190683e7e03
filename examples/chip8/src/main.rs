//! The whole `tracedb` command, with a CHIP-8 as one more machine. `docs/machines.md` explains it.
//!
//! Reading order: this file, `machine` (what tracedb needs), then `cpu` (the emulator itself).

mod cpu;
mod machine;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb::machine::{MachineKind, MachineSettings};

/// Each field is a flag of `record`, a key of a suite and an argument of the MCP tools.
#[derive(Clone, Copy, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// Seeds the random numbers.
    #[arg(long, default_value_t = 1)]
    seed: u32,
    /// Shift VX itself, as later interpreters do, and not VY.
    #[arg(long)]
    shifts_in_place: bool,
}

impl MachineSettings for Settings {}

fn main() -> std::process::ExitCode {
    let mut kind = MachineKind::new::<Settings>("chip8", "A CHIP-8 program", machine::load);
    kind.about_lines = "each line is a frame, and has the keys that are held, such as `4 5`.";
    tracedb::main([kind])
}

#[test]
fn it_keeps_the_rules_of_a_machine() {
    let recipe =
        tracedb::machine::Recipe::new("chip8", &Settings { seed: 1, shifts_in_place: false });
    let recipe = recipe.with_program("walk.ch8".as_ref(), &include_bytes!("../walk.ch8")[..]);
    let keys: Vec<&str> = include_str!("../keys.txt").lines().collect();
    tracedb::machine::check_machine(&|| machine::load(&recipe).unwrap(), &keys, 7);
}
