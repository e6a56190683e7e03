//! Shell completions and man pages, made from the same definitions as `--help`.

use std::path::PathBuf;

use tracedb_model::{Error, Result};

use super::output::{print_bytes, unwritten, with_stdout};
use super::{Context, Exit, command_line};

/// Print completions for a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tracedb completions bash > ~/.local/share/bash-completion/completions/tracedb"
)]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub fn completions(cx: &Context, args: CompletionsArgs) -> Result<Exit> {
    let mut command = command_line(cx.engine.machines());
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "tracedb", &mut script);
    print_bytes(&script)?;
    Ok(Exit::Fine)
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb man | man -l -\n  tracedb man ~/.local/share/man/man1"
)]
pub struct ManArgs {
    /// The folder for the pages
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
}

pub fn man(cx: &Context, args: ManArgs) -> Result<Exit> {
    let command = command_line(cx.engine.machines());
    match args.folder {
        None => with_stdout(|out| clap_mangen::Man::new(command).render(out).map_err(unwritten))?,
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .map_err(|cause| Error::io(folder.display(), cause))?,
    }
    Ok(Exit::Fine)
}
