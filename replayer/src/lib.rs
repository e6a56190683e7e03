//! Runs a recorded machine again, from the nearest snapshot, to learn what was not stored.
//!
//! Reading order: `seek` (a machine at any step), `watch` (what `query` asks for), `tape` (a
//! replay's trace, step by step), then one file for each command: `check`, `why`, `bisect` (with `lockstep`),
//! `shrink`, `fork`, `deepen` and `search`.

mod bisect;
mod check;
mod deepen;
mod fork;
mod lockstep;
mod search;
mod seek;
mod shrink;
mod tape;
mod watch;
mod why;

pub use bisect::{Bisection, Effort, FirstStep, Method};
pub use check::{Agreement, Disagreement};
pub use fork::Fork;
pub use lockstep::Mismatch;
pub use search::{Clue, Found, Relation, Search};
pub use seek::Replayer;
pub use shrink::{Recorder, Shrink, Shrunk};
pub use why::{Cause, Instruction};
