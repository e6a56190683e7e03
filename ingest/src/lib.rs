//! Reads other tools' logs into tracedb.

mod cell;
mod emit;
mod json;
mod limits;
mod names;
mod picture;

pub use emit::{EmitLine, EmitReader};
pub use limits::LINE_BYTES;
