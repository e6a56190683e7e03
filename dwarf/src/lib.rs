//! Reads what an ELF file says about a program: its variables and their types, its functions and
//! source lines, and how to walk its stack. It takes DWARF 2 to 5, and runs nothing.
//!
//! Addresses here are the file's own. Whoever reads a running program adds where it was loaded.
//!
//! Reading order: `image` (the file), `debug_file` (where its DWARF may be), `info` (the entries),
//! `index` (names), then `types`, `variables`, `functions`, `lines`, `parameters` and `unwind`.

mod debug_file;
mod functions;
mod image;
mod index;
mod info;
mod lines;
mod parameters;
mod types;
mod unwind;
mod variables;

pub use functions::{Arrival, Instance};
pub use image::{ElfSymbol, Image};
pub use index::{Name, is_library_source};
pub use info::DebugInfo;
pub use lines::SourceFrame;
pub use parameters::{Parameter, Passed, Thread};
pub use types::{BitField, Field, Layout, Number, Record, Type, Variant, Variants};
pub use unwind::Registers;
pub use variables::{Piece, Place, Variable};

use tracedb_model::Error;

type Reader = gimli::EndianArcSlice<gimli::RunTimeEndian>;

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the debug information is damaged: {cause}"))
}
