//! Record littleman

use anyhow::Result;

/// Record littleman
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn record(self, _: &crate::cli::Context) -> Result<tracedb_store::RunInfo> {
        anyhow::bail!("not built yet")
    }
}
