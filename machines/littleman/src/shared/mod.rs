//! What every littleman engine uses, so that all give the same names to the same things.
//!
//! An engine shows its state through [`View`]. Signals, expressions, scenes and frames are all
//! read from that.

mod expression;
mod layout;
mod men;
mod picture;
mod signals;
mod tape;
mod view;

pub(crate) use expression::{Expression, Field, Who};
pub use expression::{expression_forms, value};
pub use layout::{Layout, PipeEnd, PipePath, Rect, Room};
pub use picture::{frame, scene};
pub use signals::{Signals, write_frame, write_input, write_output};
pub use tape::Tape;
pub use view::{Counts, ManView, Screen, View};

pub use crate::explain::explain_by_glyph;
pub use crate::judge::Tally;
pub use crate::verdict::Fault;

use tracedb_model::{Machine, Profile, Result, Symbols, read_symbol_toml};

use crate::Verdict;

/// Every instruction but the space.
pub const INSTRUCTIONS: &str = "%&*+-./0123456789<>HMNRSUVWXY]^`abdmqrsvx{|}~";
/// The glyphs of walls and pipes.
pub const STRUCTURAL_GLYPHS: &str = "+-|<>^v=:";

/// A machine that runs littleman.
pub trait Engine: Machine {
    fn view(&self) -> &dyn View;

    /// How the run ended, once it has.
    fn verdict(&self) -> Option<Verdict>;
}

/// Reads a symbol file, for [`Machine::read_symbols`].
pub fn read_symbols(engine: &dyn Machine, file: &[u8]) -> Result<Symbols> {
    // These keys mean nothing to littleman, but its symbol files may hold them.
    let unused_keys = ["far", "convention"];
    read_symbol_toml(file, engine.byte_order(), &|text| engine.address(text), &unused_keys)
}

/// What the profiles of all engines have in common.
pub fn profile(version: u32) -> Profile {
    Profile { outputs_values: true, ..Profile::new("littleman", version) }
}
