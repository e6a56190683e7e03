//! Drives a machine or an outside program into a tracedb store.
//!
//! Reading order: `lines` (an input file), `machine` (a built-in machine and its snapshots), then
//! `process` (an outside program).

mod lines;
mod machine;
pub mod process;

pub use lines::Lines;
pub use machine::{Monitor, Recording, next_snapshot_step};
