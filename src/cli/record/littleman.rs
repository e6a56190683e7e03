//! `tracedb record littleman`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use tracedb_littleman::input_lines;
use tracedb_model::{Input, InputSource};
use tracedb_store::RunInfo;

use super::{Naming, Observing, record_machine};
use crate::cli::Context;
use crate::cli::littleman::{Flags, Metadata, narrate};
use crate::cli::output::note;

/// A littleman program, on the native engine or on the official one
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracedb record littleman sort.man -t sort.json -c 3 --name native
  tracedb record littleman sort.man -i '3 1 2' --engine littleman.wasm --name official")]
pub struct Args {
    /// The program
    file: PathBuf,
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    observing: Observing,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub fn record(self, cx: &Context) -> Result<RunInfo> {
        let build = self.flags.build()?;
        if self.flags.metadata {
            note(Metadata::new(build.as_ref(), Some(&self.file))?);
        }
        let plan = self.flags.plan(cx, &self.file, build)?;
        let [task] = &plan.tasks[..] else {
            bail!("a run is one case: choose among cases 1 to {} with --case", plan.tasks.len());
        };
        narrate(task, &self.flags)?;

        let engine = task.open()?;
        let new = self.observing.apply(self.naming.new_run(), &*engine)?;
        // One token a line, so that `shrink` can drop any of them.
        let lines: Vec<_> = input_lines(&task.input).map(|line| Input::Line(line.into())).collect();
        let input = InputSource { inputs: Box::new(lines.into_iter().map(Ok)), interactive: false };
        Ok(record_machine(cx, new, engine, input)?.0)
    }
}
