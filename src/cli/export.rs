//! Commands.

/// Args
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &crate::cli::Context) -> anyhow::Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}
