//! Drives a machine into a tracedb store.
//!
//! Reading order: `lines` (an input file), then `machine` (a built-in machine and its snapshots).

mod lines;
mod machine;

pub use lines::Lines;
pub use machine::{Monitor, Recording, next_snapshot_step};
