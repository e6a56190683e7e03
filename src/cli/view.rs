//! Commands.

/// View
#[derive(clap::Args)]
pub struct View {}

impl View {
    pub fn run(self, _: &crate::cli::Context) -> anyhow::Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}

/// Report
#[derive(clap::Args)]
pub struct Report {}

impl Report {
    pub fn run(self, _: &crate::cli::Context) -> anyhow::Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}
