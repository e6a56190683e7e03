//! Shell completions and man pages, made from the same definitions as `--help`.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::CommandFactory;

use super::output::with_stdout;
use super::{Cli, Exit};

/// Print completions for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tracedb completions bash > ~/.local/share/bash-completion/completions/tracedb"
)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "tracedb", &mut script);
        with_stdout(|out| Ok(out.write_all(&script).map(|()| Exit::Fine)?))
    }
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb man | man -l -\n  tracedb man ~/.local/share/man/man1"
)]
pub struct Man {
    /// The folder for the pages
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

impl Man {
    pub fn run(self) -> Result<Exit> {
        match self.folder {
            None => with_stdout(|out| Ok(clap_mangen::Man::new(Cli::command()).render(out)?))?,
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| folder.display().to_string())?,
        }
        Ok(Exit::Fine)
    }
}
