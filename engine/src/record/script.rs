//! Input that a machine checks as a whole, so that trouble can be traced to its line.

use std::path::{Path, PathBuf};

use tracedb_model::{
    Error, Input, InputSource, InputStyle, Machine, MachineKind, NumberedLine, Playback, Result,
    Symbols,
};
use tracedb_store::RunInfo;

use crate::Control;

/// The lines that act, each of which starts a turn.
pub(crate) struct Script {
    file: Option<PathBuf>,
    lines: Vec<NumberedLine>,
    style: InputStyle,
}

impl Script {
    pub fn check(
        machine: &dyn Machine,
        kind: &MachineKind,
        file: Option<&Path>,
        lines: Vec<Vec<u8>>,
        symbols: &Symbols,
    ) -> Result<Self> {
        let lines =
            machine.check_lines(lines, symbols).map_err(|error| Self::blame(file, error))?;
        Ok(Self { file: file.map(Path::to_owned), lines, style: kind.input })
    }

    /// Names the file in an error about one of its lines.
    pub fn blame(file: Option<&Path>, error: Error) -> Error {
        match file {
            Some(path) => error.at(path.display()),
            None => error,
        }
    }

    pub fn source(&self) -> InputSource {
        InputSource::list(self.lines.iter().map(|line| Input::Line(line.text.clone())))
    }

    /// The line of one of its turns, from 1.
    fn place(&self, turn: u64) -> String {
        let line = turn.checked_sub(1).and_then(|index| self.lines.get(index as usize));
        match (line, &self.file) {
            (Some(line), Some(path)) => format!("{}: line {}", path.display(), line.number),
            (Some(line), None) => format!("line {}", line.number),
            (None, _) => "the run's own script".to_owned(),
        }
    }

    /// The line that waited in vain, if one did. The script began after `turns_before` turns.
    pub fn failed_wait(&self, run: &RunInfo, turns_before: u64) -> Option<String> {
        let InputStyle::Script { failed_wait, .. } = self.style else { return None };
        let failure = run.outcome.as_ref().filter(|outcome| outcome.status == failed_wait)?;
        let place = self.place(run.turns.saturating_sub(turns_before));
        Some(format!("{place}: {}", failure.message))
    }

    /// Says where a recording ended, if that was before the script's end.
    pub fn note_early_end(&self, control: &Control, run: &RunInfo, ended: &Playback) {
        if !matches!(self.style, InputStyle::Script { .. }) || self.failed_wait(run, 0).is_some() {
            return;
        }
        let line_count = self.lines.len() as u64;
        let met_limit = run.outcome.as_ref().is_some_and(|outcome| outcome.status == "limit");
        let is_within_line = ended.inputs_given <= line_count && ended.machine.holds_unused_input();
        if met_limit && is_within_line {
            let place = self.place(run.turns);
            control.note(format_args!("{place}: the limit ended the run within this line"));
        } else if run.turns < line_count {
            let place = self.place(run.turns + 1);
            control.note(format_args!("{place}: the run ended before this line"));
        }
    }
}
