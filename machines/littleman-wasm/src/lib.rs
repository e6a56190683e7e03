//! Any build of the ICFP Programming Contest 2026's `littleman.wasm`, run under wasmtime.
//!
//! The engine is a Go program built for a browser. Reading order: `compiled` (the module and its
//! cache), `js` and `go` (the little of a browser that it needs), `instance` (its API), `moment`
//! (its snapshots), `official` (the engine as a machine).

mod compiled;
mod go;
mod instance;
mod js;
mod moment;
mod official;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tracedb_littleman::Settings;
use tracedb_model::{Machine, Recipe, Result};

pub use instance::{Metadata, metadata};
pub use official::open;

/// The name of this machine in a recipe.
pub const MACHINE: &str = "littleman-wasm";
/// The key of the wasm module in a recipe's files.
pub const ENGINE_FILE: &str = "engine";

/// Loads the official engine at tick 0.
pub fn load(recipe: &Recipe) -> Result<Box<dyn Machine>> {
    Ok(open(recipe)?)
}

/// The settings that the official engine has besides [`Settings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hosting {
    /// The ticks from one sample to the next.
    pub batch: u64,
    /// The engine keeps the history of every tick, and fails when that fills this much memory.
    pub memory_mib: u32,
}

impl Default for Hosting {
    /// The web runner's batch, and all that 32 bits can address.
    fn default() -> Self {
        Self { batch: 5000, memory_mib: 4096 }
    }
}

impl Hosting {
    /// The recipe that runs `program` on the build `engine`.
    pub fn recipe(
        &self,
        settings: &Settings,
        program: impl Into<Arc<[u8]>>,
        engine: impl Into<Arc<[u8]>>,
    ) -> Recipe {
        let mut recipe = settings.recipe(program);
        recipe.machine = MACHINE.to_owned();
        recipe.settings.extend(Recipe::new(MACHINE, self).settings);
        recipe.files.insert(ENGINE_FILE.to_owned(), engine.into());
        recipe
    }
}

/// What `sha256sum` prints for a build.
pub fn sha256(engine: &[u8]) -> String {
    hex::encode(Sha256::digest(engine))
}
