//! Runs a recorded machine again, from the nearest snapshot, to learn what was not stored.
//!
//! Reading order: `seek` (a machine at any step), `watch` (what `query` asks for), `tape` (a
//! replay's trace, step by step), then one file for each command: `check`, `why`, `bisect`,
//! `shrink`, `fork`, `deepen` and `search`.

mod check;
mod deepen;
mod fork;
mod search;
mod seek;
mod tape;
mod watch;
mod why;

pub use check::{Agreement, Disagreement};
pub use fork::Fork;
pub use search::{Clue, Found, Relation, Search};
pub use seek::Replayer;
pub use why::{Cause, Instruction};
