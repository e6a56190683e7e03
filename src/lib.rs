//! tracedb is a record/replay trace database. Record an original and its remake on the same
//! inputs, then ask for any value at any moment, and where the two first differ.
//!
//! A parity check for your own `cargo test`:
//!
//! ```
//! use tracedb::{Database, Position, Program};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let db = Database::create(folder.path().join("parity.db"))?;
//! let route = std::fs::read_to_string("examples/demo/route.txt")?;
//!
//! db.record("original", &Program::story("examples/demo/original.z3", 1)?, route.lines())?;
//! // A remake of yours is `Program::command([env!("CARGO_BIN_EXE_remake")])`.
//! db.record("remake", &Program::story("examples/demo/remake.z3", 1)?, route.lines())?;
//!
//! assert_eq!(db.get("original", "score", Position::End)?, 50.into());
//! let verdict = db.diff("original", "remake")?;
//! assert_eq!(verdict.first.map(|first| first.turn), Some(7));
//! # Ok(())
//! # }
//! ```
//!
//! Reading order: `database` (the front door), `program` (what it records), `machines` (the only
//! list of concrete machines), then `cli/` beside `main.rs`.

mod database;
mod machines;
mod program;

pub use database::Database;
#[doc(hidden)]
pub use machines::load_machine;
pub use program::Program;
pub use tracedb_model::{Depth, Error, ErrorKind, Outcome, Position, Result, Value};
pub use tracedb_query::diff::{Compared, Difference, Verdict};
pub use tracedb_replayer::{Bisection, Cause};
pub use tracedb_store::{RunInfo, RunStatus};

/// Drives a DOS program live, from a test. [`Database::keep`] stores what was done.
pub mod dos {
    pub use tracedb_dos::{Access, Call, Far, LiveEvent, Reach, Saved, Session, Setup};
}
