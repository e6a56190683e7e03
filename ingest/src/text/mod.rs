//! Logs that are text. Most have one step to a line, and share the loop here.

pub(crate) mod doctor;
pub(crate) mod dosbox;
pub(crate) mod fields;
pub(crate) mod nestest;
pub(crate) mod pattern;
pub(crate) mod tenet;
pub(crate) mod transcript;
pub(crate) mod vcd;

use tracedb_model::{Error, ErrorKind, Result, Step};

use crate::lines::{Line, Lines, at_line};
use crate::writer::Writer;
use crate::{EmitLine, EmitReader, Losses};

/// Why a line was not taken.
pub(crate) enum Refusal {
    /// It is not of the log's format, and nothing of it was written.
    Foreign(Error),
    Fatal(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

/// A format in which each line stands alone.
pub(crate) trait LineLog {
    /// Writes a trimmed line that is not blank, and leaves the trace at its step. Unless the line
    /// gives one, that is the count of the records before it.
    fn add(&mut self, line: Line<'_>, writer: &mut Writer<'_>) -> Result<(), Refusal>;

    /// The losses that it keeps count of by itself.
    fn take_losses(&mut self) -> Losses {
        Losses::default()
    }
}

impl LineLog for EmitReader {
    fn add(&mut self, line: Line<'_>, writer: &mut Writer<'_>) -> Result<(), Refusal> {
        let line = EmitLine::parse(line.text).map_err(Refusal::Foreign)?;
        Ok(EmitReader::add(self, line, Step(writer.records), &mut writer.trace)?)
    }

    fn take_losses(&mut self) -> Losses {
        std::mem::take(self.losses())
    }
}

pub(crate) fn read(
    mut lines: Lines<'_>,
    log: &mut dyn LineLog,
    skips_other_lines: bool,
    writer: &mut Writer<'_>,
) -> Result<()> {
    let mut skipped = 0_u64;
    let mut first_skipped = 0;
    while let Some(mut line) = lines.next()? {
        line.text = line.text.trim_ascii();
        let done = match if line.text.is_empty() { None } else { Some(log.add(line, writer)) } {
            None => writer.pass_line(),
            Some(Ok(())) => {
                writer.end_record(Some(line.number))?;
                continue;
            }
            Some(Err(Refusal::Fatal(error))) => Err(error),
            Some(Err(Refusal::Foreign(error))) if error.kind() == ErrorKind::Limit => Err(error),
            Some(Err(Refusal::Foreign(_))) if !line.is_ended && writer.records > 0 => {
                writer.warn_of_cut_line(line.number);
                Ok(())
            }
            Some(Err(Refusal::Foreign(_))) if skips_other_lines => {
                first_skipped = if skipped == 0 { line.number } else { first_skipped };
                skipped += 1;
                writer.lose_line();
                writer.pass_line()
            }
            Some(Err(Refusal::Foreign(error))) => {
                Err(Error::invalid(format!("{error} (--skip-other-lines passes over such lines)")))
            }
        };
        done.map_err(|error| at_line(error, line.number))?;
    }
    writer.losses.join(log.take_losses());
    if skipped > 0 {
        writer
            .warn(format!("lines that were passed over: {skipped}, from line {first_skipped} on"));
    }
    Ok(())
}
