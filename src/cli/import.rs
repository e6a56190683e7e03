//! import

use anyhow::Result;

/// import
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &crate::cli::Context) -> Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}
