//! What a program that broke off last wrote to standard error, which mostly names the cause.

use anyhow::Result;
use tracedb_model::{kinds, shell_word};
use tracedb_store::{Run, RunInfo};

use super::output::note;

const LINES_SHOWN: usize = 20;
const CHARACTERS_SHOWN: usize = 200;

pub fn broke_off(run: &RunInfo) -> bool {
    run.outcome.as_ref().is_some_and(|end| end.failed || end.status == "early-exit")
}

/// Says whether there was anything to show.
pub fn show(run: &Run) -> Result<bool> {
    let mut errors = run.events(kinds::STDERR);
    let Some(last) = errors.len().checked_sub(1).filter(|_| broke_off(run.info())) else {
        return Ok(false);
    };
    let last = errors.get(last)?.payload;
    let text = String::from_utf8_lossy(&last);
    let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(LINES_SHOWN);
    let mut lines: Vec<_> = lines.map(|line| format!("\n  {line:.CHARACTERS_SHOWN$}")).collect();
    lines.reverse();
    let name = run.name();
    note(format_args!(
        "`{name}` last wrote this to standard error (all of it: tracedb transcript {} --stderr):{}",
        shell_word(name),
        lines.concat()
    ));
    Ok(true)
}
