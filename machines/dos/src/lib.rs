//! A headless, deterministic DOS PC for tracedb.
//!
//! [`Setup`] starts a [`DosMachine`] to record, [`load`] starts one to replay, and [`Session`]
//! drives one live, from a test.
//!
//! The layers know nothing of those after them. Reading order: `memory`, `x87`, `cpu`, `devices`,
//! `chipset`, `pc` (all those as one), `bios`, `dos`; `image` and `spaces` (where 32-bit programs lie);
//! `notes` (what has run); then `observe` (expressions, hooks, BASIC), `names` (maps)
//! and `script`; `machine`, which ties them together; and `setup`, `kind` and `live`.

mod bios;
mod chipset;
mod cpu;
mod devices;
mod dos;
mod hook;
mod image;
mod kind;
mod live;
mod machine;
mod memory;
mod names;
mod notes;
mod observe;
mod pc;
mod script;
mod settings;
mod setup;
mod spaces;
mod x87;

use tracedb_model::{Machine, Recipe, Result};

pub use bios::{Date, Time};
pub use cpu::Processor;
pub use devices::{Missing, Video};
pub use dos::Root;
pub use hook::{Hook, HookOptions};
pub use kind::kind;
pub use live::{Access, Call, LiveEvent, Reach, Saved, Session};
pub use machine::{DosMachine, MissingUse};
pub use memory::Far;
pub use settings::Settings;
pub use setup::Setup;

pub const NAME: &str = "dos";

/// Loads a machine from its recipe alone, at step 0.
pub fn load(recipe: &Recipe) -> Result<Box<dyn Machine>> {
    Ok(Box::new(DosMachine::new(recipe, dos::Roots::default())?))
}
