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

#[test]
fn sql_has_its_calls_steps_and_writes() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("calls.ch8");
    // Calls 204h, which calls 208h, which stores V0 at 300h. Then it stays at 202h.
    std::fs::write(&program, [0x22, 4, 0x12, 2, 0x22, 8, 0, 0xEE, 0xA3, 0, 0xF0, 0x55, 0, 0xEE])
        .unwrap();
    let kind = MachineKind::new::<Settings>("chip8", "", machine::load);
    let db = tracedb::Database::create_with(folder.path().join("trace.db"), [kind]).unwrap();
    let record =
        serde_json::json!({ "name": "a", "machine": "chip8", "program": program, "lines": ["-"] });
    db.call(serde_json::from_value::<tracedb::request::Record>(record).unwrap()).unwrap();
    let rows = |query| serde_json::json!(db.sql(query).unwrap());
    assert_eq!(
        rows("select step, return_step, routine from calls"),
        serde_json::json!([[1, 6, 0x204], [2, 5, 0x208]])
    );
    assert_eq!(
        rows("select step, instruction from steps where pc = 0x20A"),
        serde_json::json!([[4, "F055"]])
    );
    assert_eq!(rows("select step, address from writes"), serde_json::json!([[4, 0x300]]));
    let stack = db.why("a", "I", tracedb::Position::End).unwrap().stack;
    assert!(stack.iter().map(|caller| caller.pc).eq([0x206, 0x202]));
}
