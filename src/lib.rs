//! tracedb is a record/replay trace database. Record an original and its remake on the same
//! inputs, then ask for any value at any moment, and where the two first differ.
//!
//! Reading order: `database` (the front door), `machines` (the only list of concrete machines),
//! then `cli/` beside `main.rs`.

mod database;
mod machines;

pub use database::Database;
pub use machines::load_machine;
pub use tracedb_model::{Depth, Error, ErrorKind, Position, Recipe, Result, Value};
pub use tracedb_store::{NewRun, RunInfo};
