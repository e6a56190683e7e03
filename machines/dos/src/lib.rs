//! A headless, deterministic DOS PC for tracedb.
//!
//! [`Setup`] starts a [`DosMachine`] to record, [`load`] starts one to replay, and [`Session`]
//! drives one live, from a test.
//!
//! The layers know nothing of those after them. Reading order: `memory`, `cpu`, `devices`, `pc`
//! (those three as one), `bios`, `dos`; then `observe` (expressions, hooks, BASIC) and `script`;
//! `machine`, which ties them together; and `setup` and `live`.

mod bios;
mod cpu;
mod devices;
mod dos;
mod hook;
mod live;
mod machine;
mod memory;
mod observe;
mod pc;
mod script;
mod settings;
mod setup;

use tracedb_model::{Machine, Recipe, Result, Symbols};

pub use bios::{Date, Time};
pub use cpu::Processor;
pub use devices::Missing;
pub use dos::Root;
pub use hook::{Hook, HookOptions};
pub use live::{Access, Call, LiveEvent, Reach, Saved, Session};
pub use machine::{DosMachine, MissingUse};
pub use memory::Far;
pub use settings::Settings;
pub use setup::Setup;

pub const NAME: &str = "dos";

/// Loads a machine from its recipe alone, at step 0.
pub fn load(recipe: &Recipe) -> Result<Box<dyn Machine>> {
    load_in(recipe, None)
}

/// The recipe with the hooks of `symbols` too, each in place of any at its address.
pub fn with_hooks(recipe: &Recipe, symbols: &Symbols) -> Result<Recipe> {
    let mut settings: Settings = recipe.settings()?;
    settings.hooks.retain(|old| symbols.hooks().all(|hook| hook.address.0 != old.address));
    for hook in symbols.hooks() {
        settings.hooks.push(hook.try_into()?);
    }
    Ok(Recipe { settings: Recipe::new(&recipe.machine, &settings).settings, ..recipe.clone() })
}

/// As [`load`], with a folder for the files that the recipe does not hold yet.
pub fn load_in(recipe: &Recipe, root: Option<Root>) -> Result<Box<dyn Machine>> {
    Ok(Box::new(DosMachine::new(recipe, root)?))
}
