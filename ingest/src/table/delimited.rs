//! CSV and TSV.

use std::io::{self, Read};

use csv::ByteRecord;
use tracedb_model::{Error, Result, Signal, SignalType, Value};

use super::numbers::{Column, Comma};
use super::{Cells, Table};
use crate::import::Notation;
use crate::lines::{Lines, at_line};
use crate::writer::Writer;
use crate::{Options, cell, feed, limits};

const SEPARATORS: [u8; 4] = *b"|;\t,";
/// The separator and the header are looked for in this many rows.
const HEAD_ROWS: usize = 30;
/// Follows the file as a row of its own, unless a quote was left open.
const END_MARK: &[u8] = b"\0end of file\0";

fn parser<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text)
}

fn filled_cells(row: &ByteRecord) -> impl Iterator<Item = &[u8]> {
    row.iter().map(<[u8]>::trim_ascii).filter(|text| !text.is_empty())
}

/// What the start of a file says about the rest.
struct Shape {
    separator: u8,
    rows: Vec<ByteRecord>,
    /// The commonest number of cells in a row, and how many rows have it.
    width: usize,
    agreeing_rows: usize,
}

impl Shape {
    fn with(head: &[u8], separator: u8) -> Self {
        let rows = parser(head, separator).into_byte_records().flatten();
        let rows: Vec<_> =
            rows.filter(|row| filled_cells(row).next().is_some()).take(HEAD_ROWS).collect();
        let votes = |width| (rows.iter().filter(|row| row.len() == width).count(), width);
        let wide_rows = rows.iter().filter(|row| row.len() > 1);
        let (agreeing_rows, width) = wide_rows.map(|row| votes(row.len())).max().unwrap_or((0, 1));
        Self { separator, rows, width, agreeing_rows }
    }

    fn of(head: &[u8]) -> Self {
        let shapes = SEPARATORS.into_iter().map(|separator| Self::with(head, separator));
        shapes.max_by_key(|shape| (shape.agreeing_rows, shape.width)).expect("some separators")
    }

    /// How many rows, such as a title, stand above the header.
    fn rows_above_header(&self) -> usize {
        let is_number =
            |text: &[u8]| cell::utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok());
        let first_data = self.rows.iter().position(|row| {
            row.len() >= self.width
                && 2 * filled_cells(row).filter(|text| is_number(text)).count() >= row.len()
        });
        let above_data = || self.rows[..first_data.unwrap_or(self.rows.len())].iter();
        let heads_steps = |pair: &[ByteRecord]| {
            pair[0].iter().zip(&pair[1]).any(|(name, below)| {
                name.trim_ascii().eq_ignore_ascii_case(b"step") && is_number(below.trim_ascii())
            })
        };
        let fullest = above_data().map(|row| filled_cells(row).count()).max().unwrap_or(0);
        // The first column of a data frame has no name.
        let is_full = |row: &ByteRecord| {
            let count = filled_cells(row).count();
            count >= fullest || count + 1 == fullest && row[0].is_empty()
        };
        let with_step = self.rows.windows(2).take(above_data().len()).position(heads_steps);
        with_step.or_else(|| above_data().position(is_full)).unwrap_or(0)
    }
}

/// Whether a file that is not named as a table has the rows of one.
pub(crate) fn looks_like_table(head: &[u8]) -> bool {
    let shape = Shape::of(head);
    let is_text = !head.contains(&0);
    is_text && shape.width > 1 && 3 * shape.agreeing_rows >= 2 * shape.rows.len()
}

/// The text with plain line ends, so that the parser counts lines right and gives the same text for
/// a cell of several lines. [`END_MARK`] follows it.
struct Feeder<'a> {
    lines: Lines<'a>,
    pending: io::Cursor<Vec<u8>>,
    /// Since the parser last gave a row.
    row_bytes: usize,
    /// The number of the last line, if that has no end.
    unended_line: Option<u64>,
    is_done: bool,
}

impl Feeder<'_> {
    fn refill(&mut self) -> Result<()> {
        let pending = self.pending.get_mut();
        pending.clear();
        if let Some(line) = self.lines.next()? {
            self.row_bytes += line.text.len() + 1;
            if self.row_bytes > limits::LINE_BYTES {
                return Err(at_line(limits::line_too_long(), line.number));
            }
            self.unended_line = (!line.is_ended).then_some(line.number);
            pending.extend_from_slice(line.text);
            pending.push(b'\n');
        } else if !std::mem::replace(&mut self.is_done, true) {
            pending.extend_from_slice(END_MARK);
        }
        self.pending.set_position(0);
        Ok(())
    }
}

impl Read for Feeder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pending.position() == self.pending.get_ref().len() as u64 {
            self.refill().map_err(io::Error::other)?;
        }
        self.pending.read(buffer)
    }
}

/// The rows of a file that are not blank.
struct Rows<'a> {
    parser: csv::Reader<Feeder<'a>>,
    row: ByteRecord,
    above: ByteRecord,
}

impl Rows<'_> {
    /// Reads the next row, and gives the number of its first line.
    fn next(&mut self, writer: &mut Writer<'_>) -> Result<Option<u64>> {
        std::mem::swap(&mut self.row, &mut self.above);
        loop {
            self.parser.get_mut().row_bytes = 0;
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
            if self.row.len() > limits::COLUMNS {
                return Err(at_line(limits::too_many_columns(), line - 1));
            }
            if !text.trim_ascii().is_empty() {
                return Ok(Some(line - 1));
            }
            writer.pass_line().map_err(|error| at_line(error, line - 1))?;
        }
    }
}

struct RowCells<'a> {
    row: &'a ByteRecord,
    above: Option<&'a ByteRecord>,
    columns: &'a mut [Column],
    warnings: Vec<String>,
}

impl Cells for RowCells<'_> {
    fn value(&mut self, column: usize) -> Result<Value> {
        self.columns[column].read(bare(&self.row[column]), &mut self.warnings)
    }

    fn is_repeat(&self, column: usize) -> bool {
        self.above.is_some_and(|above| above[column] == self.row[column])
    }
}

/// A cell without the spaces around it. The parser leaves quotes that follow a space.
fn bare(text: &[u8]) -> &[u8] {
    match text.trim_ascii() {
        [b'"', inner @ .., b'"'] if text.starts_with(b" ") => inner,
        trimmed => trimmed,
    }
}

pub(crate) fn read(
    text: &mut dyn Read,
    head: &[u8],
    separator: Option<u8>,
    options: &Options,
    writer: &mut Writer<'_>,
) -> Result<()> {
    let shape = separator.map_or_else(|| Shape::of(head), |separator| Shape::with(head, separator));
    let lines = Lines::new(text);
    let feeder = Feeder {
        lines,
        pending: Default::default(),
        row_bytes: 0,
        unended_line: None,
        is_done: false,
    };
    let mut rows = Rows {
        parser: parser(feeder, shape.separator),
        row: ByteRecord::new(),
        above: ByteRecord::new(),
    };
    let mut header_line = 0;
    let rows_above = shape.rows_above_header();
    for _ in 0..=rows_above {
        let Some(line) = rows.next(writer)? else { return Ok(()) };
        header_line = line;
    }
    if rows_above > 0 {
        writer.warn(format!(
            "line {header_line} was taken as the header, and what is above it left out"
        ));
    }
    let comma = match shape.separator {
        _ if options.decimal_comma => Comma::Decimal,
        b',' => Comma::Separator,
        _ => Comma::Unexplained,
    };
    let (mut table, mut columns, names) = read_header(&rows.row, comma, options, writer)
        .map_err(|error| at_line(error, header_line))?;
    let reading = read_rows(&mut rows, &mut table, &mut columns, &names, writer);
    table.finish(reading, writer)
}

fn read_header(
    header: &ByteRecord,
    comma: Comma,
    options: &Options,
    writer: &mut Writer<'_>,
) -> Result<(Table, Vec<Column>, Vec<String>)> {
    let mut names = header.iter().map(|name| cell::utf8(bare(name))).collect::<Result<Vec<_>>>()?;
    while names.pop_if(|name| name.is_empty()).is_some() {}
    if names.iter().all(|name| !matches!(cell::guess(name), Value::Text(_))) {
        return Err(cell::expected("a header that names the columns", names.join(",").as_bytes()));
    }
    let table = Table::new(&names)?;
    let mut notations = options.notations(&names)?;
    if let Some((signal, _)) = table.long_columns() {
        notations[signal] = Notation::Text;
    }
    let mut columns = Vec::new();
    for (&name, notation) in names.iter().zip(notations) {
        let mut column = Column::new(name, notation, comma);
        column.is_mixed = table.long_columns().is_some();
        if notation == Notation::Hex
            && !column.is_mixed
            && !["", "step"].contains(&&*name.to_lowercase())
        {
            writer
                .names
                .declare(&mut writer.trace, Signal::new(name, SignalType::Unsigned).hex(2))?;
        }
        columns.push(column);
    }
    Ok((table, columns, names.into_iter().map(str::to_owned).collect()))
}

fn read_rows(
    rows: &mut Rows<'_>,
    table: &mut Table,
    columns: &mut [Column],
    names: &[String],
    writer: &mut Writer<'_>,
) -> Result<()> {
    // An unnamed first column is a data frame's index. Values under any other would be lost.
    let unnamed: Vec<usize> = (1..names.len()).filter(|&column| names[column].is_empty()).collect();
    let mut is_first = true;
    while let Some(line) = rows.next(writer)? {
        let row = &rows.row;
        if row.len() < names.len() && rows.parser.get_ref().unended_line.is_some() && !is_first {
            writer.warn_of_cut_line(line);
            continue;
        }
        let mut strays = unnamed.iter().copied().chain(names.len()..row.len());
        if row.len() < names.len() {
            let problem =
                format!("expected {} values as in the header, found {}", names.len(), row.len());
            return Err(at_line(Error::invalid(problem), line));
        } else if let Some(column) = strays.find(|&column| !bare(&row[column]).is_empty()) {
            let number = column + 1;
            let value = cell::quote(&row[column]);
            let problem = format!("{value} is in column {number}, which has no name in the header");
            return Err(at_line(Error::invalid(problem), line));
        }
        let mut cells = RowCells {
            row,
            above: (!is_first).then_some(&rows.above),
            columns,
            warnings: Vec::new(),
        };
        table.add(&mut cells, Some(line), writer).map_err(|error| at_line(error, line))?;
        cells
            .warnings
            .into_iter()
            .for_each(|warning| writer.warn(format!("line {line}: {warning}")));
        is_first = false;
    }
    columns.iter().filter_map(Column::closing_warning).for_each(|warning| writer.warn(warning));
    Ok(())
}
