//! Logs that are text. Most have one step to a line, and share the loop here.

pub(crate) mod pattern;
pub(crate) mod spike;
pub(crate) mod tenet;
pub(crate) mod transcript;

use tracedb_model::{Error, ErrorKind, Result, Step};

use crate::lines::{Line, Lines, at_line};
use crate::writer::Writer;
use crate::{EmitLine, EmitReader};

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

/// What a line was.
pub(crate) enum Taken {
    /// A record, or the first line of one.
    Record,
    /// A later line of a record, or one that says nothing.
    Nothing,
    /// A title above the first record.
    Header,
}

/// A format that is read a line at a time.
pub(crate) trait LineLog {
    /// Writes a trimmed line that is not blank, and leaves the trace at its step. Unless the line
    /// gives one, that is the count of the records before it.
    fn add(&mut self, line: Line<'_>, writer: &mut Writer<'_>) -> Result<Taken, Refusal>;

    /// Writes what it has kept to itself, after the last line.
    fn finish(&mut self, _writer: &mut Writer<'_>) -> Result<()> {
        Ok(())
    }
}

impl LineLog for EmitReader {
    fn add(&mut self, line: Line<'_>, writer: &mut Writer<'_>) -> Result<Taken, Refusal> {
        let line = EmitLine::parse(line.text).map_err(Refusal::Foreign)?;
        EmitReader::add(self, line, Step(writer.records), &mut writer.trace)?;
        Ok(Taken::Record)
    }

    fn finish(&mut self, writer: &mut Writer<'_>) -> Result<()> {
        writer.losses.join(self.take_losses());
        Ok(())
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
    let mut header_end = 0;
    while let Some(mut line) = lines.next()? {
        line.text = line.text.trim_ascii();
        let done = match if line.text.is_empty() { None } else { Some(log.add(line, writer)) } {
            None | Some(Ok(Taken::Nothing)) => {
                writer.pass_line().and_then(|()| writer.hand_over_if_full())
            }
            Some(Ok(Taken::Header)) if !skips_other_lines => {
                header_end = line.number;
                writer.lose_line();
                writer.pass_line()
            }
            Some(Ok(Taken::Record)) => {
                writer.end_record(Some(line.number))?;
                continue;
            }
            Some(Err(Refusal::Fatal(error))) => Err(error),
            Some(Err(Refusal::Foreign(error))) if error.kind() == ErrorKind::Limit => Err(error),
            Some(Err(Refusal::Foreign(_))) if !line.is_ended && writer.records > 0 => {
                writer.warn_of_cut_line(line.number);
                Ok(())
            }
            Some(Err(Refusal::Foreign(error))) if !skips_other_lines => {
                Err(Error::invalid(format!("{error} (--skip-other-lines passes over such lines)")))
            }
            Some(Ok(Taken::Header) | Err(Refusal::Foreign(_))) => {
                first_skipped = if skipped == 0 { line.number } else { first_skipped };
                skipped += 1;
                writer.lose_line();
                writer.pass_line()
            }
        };
        done.map_err(|error| at_line(error, line.number))?;
    }
    if header_end > 0 {
        writer.warn(format!("the header, up to line {header_end}, was left out"));
    }
    if skipped > 0 {
        writer
            .warn(format!("lines that were passed over: {skipped}, from line {first_skipped} on"));
    }
    log.finish(writer)
}
