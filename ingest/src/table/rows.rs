//! The rows of a CSV file, with each cell as its writer meant it.

use std::io::{self, Read};

use csv::ByteRecord;
use tracedb_model::{Error, Result};

use crate::lines::{Lines, at_line};
use crate::writer::Writer;
use crate::{feed, limits};

/// Follows the file as a row of its own, unless a quote was left open.
const END_MARK: &[u8] = b"\0end of file\0";

pub(super) fn parser<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text)
}

/// The text with plain line ends, so that the parser counts lines right and gives the same text for
/// a cell of several lines. [`END_MARK`] follows it.
struct Feeder<'a> {
    lines: Lines<'a>,
    /// The lines since the parser last gave a row. It has taken them up to the position.
    row: io::Cursor<Vec<u8>>,
    /// The number of the last line, if that has no end.
    unended_line: Option<u64>,
    is_done: bool,
}

impl Feeder<'_> {
    fn refill(&mut self) -> Result<()> {
        let row = self.row.get_mut();
        if let Some(line) = self.lines.next()? {
            if row.len() + line.text.len() >= limits::LINE_BYTES {
                return Err(at_line(limits::line_too_long(), line.number));
            }
            self.unended_line = (!line.is_ended).then_some(line.number);
            row.extend_from_slice(line.text);
            row.push(b'\n');
        } else if !std::mem::replace(&mut self.is_done, true) {
            row.extend_from_slice(END_MARK);
        }
        Ok(())
    }

    fn begin_row(&mut self) {
        self.row.get_mut().clear();
        self.row.set_position(0);
    }
}

impl Read for Feeder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row.position() == self.row.get_ref().len() as u64 {
            self.refill().map_err(io::Error::other)?;
        }
        self.row.read(buffer)
    }
}

/// The rows of a file that are not blank lines.
pub(super) struct Rows<'a> {
    parser: csv::Reader<Feeder<'a>>,
    separator: u8,
    pub row: ByteRecord,
    /// The columns of the cells that had spaces around them, outside any quotes.
    pub trimmed: Vec<usize>,
    /// The number of the last line of the row.
    pub last_line: u64,
    spare: ByteRecord,
}

impl<'a> Rows<'a> {
    pub(super) fn new(text: &'a mut dyn Read, separator: u8) -> Self {
        let lines = Lines::new(text);
        let feeder = Feeder { lines, row: Default::default(), unended_line: None, is_done: false };
        Self {
            parser: parser(feeder, separator),
            separator,
            row: ByteRecord::new(),
            trimmed: Vec::new(),
            last_line: 0,
            spare: ByteRecord::new(),
        }
    }

    /// Whether the row is on a last line that has no end, and so may have been cut.
    pub(super) fn is_unended(&self) -> bool {
        self.parser.get_ref().unended_line.is_some()
    }

    /// Whether none of the row's cells holds anything.
    pub(super) fn is_empty(&self) -> bool {
        self.row.as_slice().is_empty()
    }

    /// Reads the next row, and gives the number of its first line.
    pub(super) fn next(&mut self, writer: &mut Writer<'_>) -> Result<Option<u64>> {
        loop {
            self.parser.get_mut().begin_row();
            self.parser.read_byte_record(&mut self.row).map_err(|cause| match cause.kind() {
                csv::ErrorKind::Io(cause) => feed::unwrap(cause),
                _ => Error::invalid(&cause),
            })?;
            let text = self.row.as_slice();
            let inner_lines = memchr::memchr_iter(b'\n', text).count() as u64;
            let line = self.parser.position().line() - inner_lines;
            if self.parser.get_ref().is_done {
                return match (text == END_MARK, self.parser.get_ref().unended_line) {
                    (true, _) => Ok(None),
                    (false, Some(last)) if last == line => {
                        writer.warn_of_cut_line(line);
                        Ok(None)
                    }
                    _ => Err(at_line(Error::invalid("a quote is never closed"), line)),
                };
            }
            let line = line - 1;
            if self.row.len() > limits::COLUMNS {
                return Err(at_line(limits::too_many_columns(), line));
            }
            if self.separator == b'\t' && inner_lines > 0 && text.contains(&b'\t') {
                writer.warn(format!(
                    "line {line}: a quote joins several rows into one cell; if it is part of the \
                     text, write it as two quotes inside a quoted cell"
                ));
            }
            let written = self.parser.get_ref().row.get_ref();
            if self.row.len() > 1 || !written.trim_ascii().is_empty() {
                self.tidy();
                self.last_line = line + inner_lines;
                return Ok(Some(line));
            }
            writer.pass_line().map_err(|error| at_line(error, line))?;
        }
    }

    /// Takes off the spaces around cells, and keeps those inside quotes. The parser does not say
    /// which cells had quotes, so this looks at the row as it was written.
    fn tidy(&mut self) {
        self.trimmed.clear();
        let written = self.parser.get_ref().row.get_ref();
        let is_bare = |cell: &[u8]| cell.trim_ascii().len() == cell.len();
        if !written.contains(&b'"') && self.row.iter().all(is_bare) {
            return;
        }
        let mut rest = &written[written.iter().take_while(|&&byte| byte == b'\n').count()..];
        self.spare.clear();
        for (column, parsed) in self.row.iter().enumerate() {
            let quoted = quoted_length(rest);
            let ends = |&byte: &u8| byte == self.separator || byte == b'\n';
            let length = rest[quoted..].iter().position(ends).map_or(rest.len(), |it| quoted + it);
            let (cell, after_quotes) = (&rest[..length], &rest[quoted..length]);
            rest = rest.get(length + 1..).unwrap_or_default();
            self.spare.push_field(match cell.trim_ascii() {
                _ if quoted > 0 && after_quotes.trim_ascii().is_empty() => {
                    &parsed[..parsed.len().saturating_sub(after_quotes.len())]
                }
                // The parser leaves quotes that follow a space.
                [b'"', inner @ .., b'"'] if cell.starts_with(b" ") => inner,
                // Quotes around only the start, as in `"Halt" he cried`, are part of the text.
                bare => {
                    self.trimmed.extend((bare.len() < cell.len()).then_some(column));
                    bare
                }
            });
        }
        std::mem::swap(&mut self.row, &mut self.spare);
    }
}

/// The length of the quoted text that `text` opens with, or 0.
fn quoted_length(text: &[u8]) -> usize {
    let mut length = 0;
    // Two quotes in a row close the text and open it again.
    while text.get(length) == Some(&b'"') {
        match memchr::memchr(b'"', &text[length + 1..]) {
            Some(inner) => length += inner + 2,
            None => return text.len(),
        }
    }
    length
}
