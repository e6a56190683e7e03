//! The script of a DOS recording or fork.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use tracedb_dos::DosMachine;
use tracedb_model::{Input, InputSource, text_of};
use tracedb_store::RunInfo;

use crate::cli::Context;
use crate::cli::output::read_file;

/// The lines that act, and their numbers.
type Lines = Vec<(usize, String)>;

/// A script that has been checked.
#[derive(Default)]
pub struct Script {
    path: PathBuf,
    lines: Lines,
}

impl Script {
    /// `path` is `-` for standard input. Without one the script is empty.
    pub fn read(
        path: Option<&Path>,
        check: impl FnOnce(&str) -> tracedb_model::Result<Lines>,
    ) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let bytes = read_file(if path == "-" { Path::new("/dev/stdin") } else { path })?;
        let lines = text_of(&bytes).and_then(|text| check(&text));
        Ok(Self {
            path: path.to_owned(),
            lines: lines.with_context(|| path.display().to_string())?,
        })
    }

    pub fn len(&self) -> u64 {
        self.lines.len() as u64
    }

    pub fn asked(&self) -> InputSource {
        let lines = self.lines.clone().into_iter();
        let inputs = lines.map(|(_, text)| Ok(Input::Line(text.into_bytes())));
        InputSource { inputs: Box::new(inputs), interactive: false }
    }

    /// The line of one of its turns, from 1.
    pub fn place(&self, turn: u64) -> String {
        match turn.checked_sub(1).and_then(|index| self.lines.get(index as usize)) {
            Some((number, _)) => format!("{}: line {number}", self.path.display()),
            None => "the run's own script".to_owned(),
        }
    }

    /// Fails if a wait used up its budget. The script began after `turns_before` turns.
    pub fn require_success(&self, cx: &Context, run: &RunInfo, turns_before: u64) -> Result<()> {
        let failure = run.outcome.as_ref().filter(|end| end.status == DosMachine::SCRIPT_FAILED);
        let Some(failure) = failure else { return Ok(()) };
        cx.store()?.sync()?;
        let (place, name) = (self.place(run.turns.saturating_sub(turns_before)), &run.name);
        bail!(
            "{place}: {}\n`{name}` is stored up to there: see `tracedb frame {name} --at end`",
            failure.message
        )
    }
}
