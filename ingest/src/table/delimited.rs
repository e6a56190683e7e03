//! CSV and TSV.

use std::io::Read;

use csv::ByteRecord;
use tracedb_model::{Error, LossCause, Result, Signal, SignalType, Value};

use super::numbers::{Column, Comma};
use super::rows::{Rows, parser};
use super::{Cells, Table};
use crate::lines::at_line;
use crate::options::Notation;
use crate::writer::Writer;
use crate::{Options, cell};

const SEPARATORS: [u8; 4] = *b"|;\t,";
/// Where a table has one column, a blank line may be a row with an empty cell.
const BLANK_LINES: &str = "blank lines of a single column";
/// The separator and the header are looked for in this many rows.
const HEAD_ROWS: usize = 30;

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

    /// A warning, if another separator parts every row as evenly as this one.
    fn doubt(&self, head: &[u8]) -> Option<String> {
        let is_rival = |&separator: &u8| {
            let rival = Self::with(head, separator);
            let pads = memchr::memmem::find(head, &[self.separator, separator]).is_some();
            separator != self.separator && rival.agreeing_rows == self.rows.len() && !pads
        };
        let rival = SEPARATORS.into_iter().find(is_rival).filter(|_| self.rows.len() > 1)?;
        let advice = if rival == b'\t' { "give --format tsv" } else { "put each cell in quotes" };
        Some(format!(
            "cells were cut at {:?}, though every row has {:?} too; if that separates them, {advice}",
            char::from(self.separator),
            char::from(rival)
        ))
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
    // Lines that are only indented with a tab are no rows of two cells.
    let is_filled = |row: &ByteRecord| row.len() == shape.width && filled_cells(row).count() > 1;
    is_text && shape.rows.iter().any(is_filled) && 3 * shape.agreeing_rows >= 2 * shape.rows.len()
}

/// As [`looks_like_table`], with no title above the header.
pub(crate) fn looks_like_table_from_its_first_row(head: &[u8]) -> bool {
    let shape = Shape::of(head);
    looks_like_table(head) && shape.rows[0].len() == shape.width
}

struct RowCells<'a> {
    row: &'a ByteRecord,
    above: Option<&'a ByteRecord>,
    columns: &'a mut [Column],
    warnings: Vec<String>,
    /// The columns of the numbers that a float does not hold whole.
    rounded: Vec<usize>,
    /// The columns of the numbers that had leading zeros.
    zero_padded: Vec<usize>,
}

impl Cells for RowCells<'_> {
    fn value(&mut self, column: usize) -> Result<Value> {
        let value = self.columns[column].read(&self.row[column], &mut self.warnings)?;
        if matches!(value, Value::Float(_)) && cell::is_rounded(&self.row[column]) {
            self.rounded.push(column);
        }
        if self.columns[column].drops_zeros(&self.row[column], &value) {
            self.zero_padded.push(column);
        }
        Ok(value)
    }

    fn is_repeat(&self, column: usize) -> bool {
        self.above.is_some_and(|above| above[column] == self.row[column])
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
    if let Some(doubt) = shape.doubt(head).filter(|_| separator.is_none()) {
        writer.warn(doubt);
    }
    let mut rows = Rows::new(text, shape.separator);
    let rows_above = shape.rows_above_header();
    let mut titles = 0;
    let header_line = loop {
        let Some(line) = rows.next(writer)? else { return Ok(()) };
        if filled_cells(&rows.row).next().is_none() {
            writer.pass_line().map_err(|error| at_line(error, line))?;
        } else if titles == rows_above {
            break line;
        } else {
            titles += 1;
            writer.lose_line();
        }
    };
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
    let mut body = read_header(&rows.row, comma, options, writer)
        .map_err(|error| at_line(error, header_line))?;
    let reading = body.read(&mut rows, writer);
    body.table.finish(reading, writer)
}

fn read_header(
    header: &ByteRecord,
    comma: Comma,
    options: &Options,
    writer: &mut Writer<'_>,
) -> Result<Body> {
    let mut names =
        header.iter().map(|name| cell::utf8(name.trim_ascii())).collect::<Result<Vec<_>>>()?;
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
        let notation = if name.is_empty() { Notation::Text } else { notation };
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
    let names: Vec<String> = names.into_iter().map(str::to_owned).collect();
    Ok(Body { table, columns, is_rounded: vec![false; names.len()], names, above: None })
}

/// The rows below the header.
struct Body {
    table: Table,
    columns: Vec<Column>,
    names: Vec<String>,
    /// For each column, whether it has been warned of that.
    is_rounded: Vec<bool>,
    above: Option<ByteRecord>,
}

impl Body {
    fn read(&mut self, rows: &mut Rows<'_>, writer: &mut Writer<'_>) -> Result<()> {
        let width = self.names.len();
        // Where rows are counted, an empty one is a step, unless only its like follow.
        let mut empty_lines = Vec::new();
        let mut first_empty_step = None;
        let has_one_column = width == 1 && self.table.counts_rows();
        let mut next_line = rows.last_line + 1;
        while let Some(line) = rows.next(writer)? {
            if has_one_column {
                let blanks = line.saturating_sub(next_line);
                writer.losses.add_many(BLANK_LINES, LossCause::Unread, blanks, writer.trace.step);
                next_line = rows.last_line + 1;
            }
            if rows.is_empty() {
                empty_lines
                    .extend((self.table.counts_rows() && rows.row.len() >= width).then_some(line));
                writer.pass_line().map_err(|error| at_line(error, line))?;
                continue;
            }
            if rows.row.len() < width && rows.is_unended() && self.above.is_some() {
                writer.warn_of_cut_line(line);
                continue;
            }
            self.check_width(&rows.row).map_err(|error| at_line(error, line))?;
            for line in empty_lines.drain(..) {
                first_empty_step.get_or_insert(line);
                self.add(&mut ByteRecord::from(vec![""; width]), line, writer)?;
            }
            let is_text = |&&column: &&usize| {
                let text = cell::utf8(&rows.row[column]);
                column < width && text.is_ok_and(|text| matches!(cell::guess(text), Value::Text(_)))
            };
            let trimmed: Vec<usize> = rows.trimmed.iter().filter(is_text).copied().collect();
            self.add(&mut rows.row, line, writer)?;
            for column in trimmed {
                let what = format!("{}'s outer spaces", self.names[column]);
                writer.losses.add(&what, LossCause::Dropped, writer.trace.step);
            }
        }
        if let Some(line) = first_empty_step {
            writer.warn(format!(
                "from line {line} on, rows of empty cells are steps with no known value"
            ));
        }
        if let Some(line) = empty_lines.first() {
            writer
                .warn(format!("the rows of empty cells from line {line} to the end were left out"));
            empty_lines.iter().for_each(|_| writer.lose_line());
        }
        self.columns
            .iter()
            .filter_map(Column::closing_warning)
            .for_each(|warning| writer.warn(warning));
        Ok(())
    }

    /// An unnamed first column is a data frame's index. Values under any other would be lost.
    fn check_width(&self, row: &ByteRecord) -> Result<()> {
        let width = self.names.len();
        if row.len() < width {
            let problem = format!("expected {width} values as in the header, found {}", row.len());
            return Err(Error::invalid(problem));
        }
        let is_stray = |&column: &usize| {
            self.names.get(column).is_none_or(String::is_empty) && !row[column].is_empty()
        };
        let Some(column) = (1..row.len()).find(is_stray) else { return Ok(()) };
        let value = cell::quote(&row[column]);
        let number = column + 1;
        Err(Error::invalid(format!(
            "{value} is in column {number}, which has no name in the header"
        )))
    }

    /// Leaves something else in `row`, which it keeps to compare the next one with.
    fn add(&mut self, row: &mut ByteRecord, line: u64, writer: &mut Writer<'_>) -> Result<()> {
        let mut cells = RowCells {
            row,
            above: self.above.as_ref(),
            columns: &mut self.columns,
            warnings: Vec::new(),
            rounded: Vec::new(),
            zero_padded: Vec::new(),
        };
        self.table.add(&mut cells, Some(line), writer).map_err(|error| at_line(error, line))?;
        for column in cells.zero_padded {
            let name = &self.names[column];
            // A step is a count, and never a code.
            if !name.eq_ignore_ascii_case("step") {
                let what = format!("{name}'s leading zeros");
                writer.losses.add(&what, LossCause::Dropped, writer.trace.step);
            }
        }
        for column in cells.rounded {
            let name = &self.names[column];
            writer.losses.add(&cell::digits_of(name), LossCause::Dropped, writer.trace.step);
            if !std::mem::replace(&mut self.is_rounded[column], true) {
                let name = cell::quote(name);
                cells
                    .warnings
                    .push(format!("column {name} has more digits than a float; --text keeps them"));
            }
        }
        cells
            .warnings
            .into_iter()
            .for_each(|warning| writer.warn(format!("line {line}: {warning}")));
        std::mem::swap(self.above.get_or_insert_default(), row);
        Ok(())
    }
}
