//! Commands.

/// Verify
#[derive(clap::Args)]
pub struct Verify {}

impl Verify {
    pub fn run(self, _: &crate::cli::Context) -> anyhow::Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}

/// Coverage
#[derive(clap::Args)]
pub struct Coverage {}

impl Coverage {
    pub fn run(self, _: &crate::cli::Context) -> anyhow::Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}

/// Seal
#[derive(clap::Args)]
pub struct Seal {}

impl Seal {
    pub fn run(self, _: &crate::cli::Context) -> anyhow::Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}

/// Audit
#[derive(clap::Args)]
pub struct Audit {}

impl Audit {
    pub fn run(self, _: &crate::cli::Context) -> anyhow::Result<crate::cli::Exit> {
        anyhow::bail!("not built yet")
    }
}
