//! Stands in for `official` where tracedb is built without the feature `wasm`.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tracedb_littleman::{Engine, Settings};
use tracedb_model::{Error, Host, Recipe, Result};

fn absent() -> Error {
    Error::invalid(
        "this tracedb was built without the feature `wasm`, which runs the official engine",
    )
}

pub fn open(_: &Recipe) -> Result<Box<dyn Engine>> {
    Err(absent())
}

pub struct Build {
    pub path: PathBuf,
    pub sha256: String,
    pub instructions: String,
    pub structural_glyphs: String,
    never: Infallible,
}

impl Build {
    pub fn read(_: &dyn Host, _: &Path) -> Result<Self> {
        Err(absent())
    }

    pub fn download(_: &dyn Host, _: &str, _: &Path) -> Result<Self> {
        Err(absent())
    }

    pub fn recipe(&self, _: &Settings, _: &Arc<[u8]>, _: u64, _: u32) -> Recipe {
        match self.never {}
    }
}
