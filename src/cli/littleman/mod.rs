//! `tracedb littleman`: runs and judges a program without storing it, and transforms programs.

mod flags;
mod judging;
mod narration;
#[cfg_attr(not(feature = "wasm"), path = "no_official.rs")]
mod official;
mod transform;

use std::path::PathBuf;

use anyhow::{Result, bail};

pub use self::flags::Flags;
pub use self::judging::narrate;
pub use self::narration::Metadata;
use super::{Context, Exit};

/// Run and judge a littleman program, with the flags of the contest's littleman.js
#[derive(clap::Args)]
#[command(
    subcommand_negates_reqs = true,
    disable_help_subcommand = true,
    after_help = "\
Output values go to standard output, and the verdict to standard error.
Exit codes: 0 done or pass; 1 fail, load-error, crash, execution-error or timeout; 2 trouble.

Examples:
  tracedb littleman sum.man -i '1 2 / 3 4' -e '3 / 7'
  tracedb littleman sort.man -t sort-numbers.json
  tracedb littleman sort.man -t sort-numbers.json -c 3 --engine littleman.wasm"
)]
pub struct Args {
    /// The program
    #[arg(required_unless_present_any = ["download", "metadata"])]
    file: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
    #[command(subcommand)]
    tool: Option<Tool>,
}

#[derive(clap::Subcommand)]
enum Tool {
    Transform(transform::Args),
}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let Self { file, flags, tool } = self;
        if let Some(Tool::Transform(args)) = tool {
            if let Some(file) = file {
                bail!(
                    "the program goes after the kind: littleman transform KIND {}",
                    file.display()
                );
            }
            return args.run(cx);
        }
        let build = flags.build()?;
        match (&file, &build) {
            _ if flags.metadata => {
                let metadata = Metadata::new(build.as_ref(), file.as_deref())?;
                cx.print(&metadata, &metadata)?;
                Ok(Exit::Fine)
            }
            (Some(file), _) => judging::judge(cx, &flags.plan(cx, file, build)?, &flags),
            (None, Some(build)) => build.print_digest(cx).map(|()| Exit::Fine),
            (None, None) => bail!("give a program"),
        }
    }
}
