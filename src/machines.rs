//! Every built-in machine, by the name that its runs carry.

use tracedb_model::{Error, Loader, Machine, Recipe, Result};

const MACHINES: &[(&str, Loader)] = &[
    ("zmachine", tracedb_zmachine::load),
    ("littleman", tracedb_littleman::load),
    #[cfg(feature = "wasm")]
    ("littleman-wasm", tracedb_littleman_wasm::load),
    ("dos", tracedb_dos::load),
];

/// Loads the machine that a recipe names, at step 0.
pub fn load_machine(recipe: &Recipe) -> Result<Box<dyn Machine>> {
    match MACHINES.iter().find(|(name, _)| *name == recipe.machine) {
        Some((_, load)) => load(recipe),
        None => Err(Error::invalid(format!(
            "this build of tracedb has no machine `{}`",
            recipe.machine
        ))),
    }
}
