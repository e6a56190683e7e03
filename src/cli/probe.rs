//! probe

use anyhow::Result;

/// probe
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &crate::cli::Context) -> Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}
