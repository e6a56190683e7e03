//! Stands in for `official` where tracedb is built without the feature `wasm`.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use tracedb_littleman::{Engine, Settings};
use tracedb_model::Recipe;

use crate::cli::Context;

const ABSENT: &str =
    "this tracedb was built without the feature `wasm`, which runs the official engine";

pub struct Build {
    pub path: PathBuf,
    pub sha256: String,
    pub instructions: String,
    pub structural_glyphs: String,
    never: Infallible,
}

impl Build {
    pub fn read(_: &Path) -> Result<Self> {
        bail!(ABSENT)
    }

    pub fn download(_: &str, _: &Path) -> Result<Self> {
        bail!(ABSENT)
    }

    pub fn print_digest(&self, _: &Context) -> Result<()> {
        match self.never {}
    }

    pub fn recipe(&self, _: &Settings, _: &Arc<[u8]>, _: u64, _: u32) -> Recipe {
        match self.never {}
    }

    pub fn open(_: &Recipe) -> Result<Box<dyn Engine>> {
        bail!(ABSENT)
    }
}
