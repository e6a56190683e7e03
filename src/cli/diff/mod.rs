//! diff/mod

use anyhow::Result;

/// diff/mod
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &crate::cli::Context) -> Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}
