//! Writes a query's result in each format.

use std::io::Write;
use std::str::FromStr;

use tracedb_model::{Error, Result, Value, one_line};

use super::{Sql, columnar};

/// A table's columns are as wide as its first rows need, so that it can be written as it comes.
const MEASURED_ROWS: usize = 1000;
/// Wider cells push the rest of their own row aside, and leave the others alone.
const PADDED_CHARACTERS_MAX: usize = 60;

/// How a result is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
    /// An Arrow IPC file.
    Arrow,
    Parquet,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.to_ascii_lowercase().as_str() {
            "table" => Self::Table,
            "csv" => Self::Csv,
            "json" => Self::Json,
            "arrow" => Self::Arrow,
            "parquet" => Self::Parquet,
            _ => {
                return Err(Error::invalid(format!(
                    "`{text}` is no format: use table, csv, json, arrow or parquet"
                )));
            }
        })
    }
}

pub(super) fn unwritten(cause: impl std::fmt::Display) -> Error {
    Error::io("the result cannot be written", cause)
}

impl Sql {
    /// Runs a query, and writes its rows as they come.
    pub fn write(&self, query: &str, format: Format, out: &mut (dyn Write + Send)) -> Result<()> {
        let columns = self.columns(query)?;
        match format {
            Format::Table => {
                let mut table = TextTable::new(out, &columns);
                self.for_each_row(query, &mut |row| table.row(row).map(|()| true))?;
                table.finish()
            }
            Format::Csv => self.write_csv(query, &columns, out),
            Format::Json => self.write_json(query, &distinct_names(columns), out),
            Format::Arrow | Format::Parquet => {
                columnar::write(self, query, &distinct_names(columns), format, out)
            }
        }
    }

    fn write_csv(&self, query: &str, columns: &[String], out: &mut dyn Write) -> Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record(columns.iter().map(|name| csv_cell(&name.as_str().into())))
            .map_err(unwritten)?;
        self.for_each_row(query, &mut |row| {
            csv.write_record(row.iter().map(csv_cell)).map(|()| true).map_err(unwritten)
        })?;
        csv.flush().map_err(unwritten)
    }

    fn write_json(&self, query: &str, columns: &[String], out: &mut dyn Write) -> Result<()> {
        use serde::Serializer;
        let mut opening = "[";
        self.for_each_row(query, &mut |row| {
            writeln!(out, "{}", std::mem::replace(&mut opening, ",")).map_err(unwritten)?;
            serde_json::Serializer::new(&mut *out)
                .collect_map(columns.iter().zip(row))
                .map_err(unwritten)?;
            Ok(true)
        })?;
        writeln!(out, "{}", if opening == "[" { "[]" } else { "\n]" }).map_err(unwritten)
    }
}

/// A spreadsheet would run text that starts like a formula, so that gets a `'` in front.
fn csv_cell(value: &Value) -> String {
    match value {
        Value::Unknown => String::new(),
        Value::Text(text)
            if text.starts_with(['=', '+', '-', '@', '\t', '\r'])
                && text.parse::<f64>().is_err() =>
        {
            format!("'{text}")
        }
        _ => value.to_string(),
    }
}

/// A join may give two columns one name, and an object or a schema would lose one of them.
fn distinct_names(columns: Vec<String>) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for column in columns {
        let mut candidates =
            std::iter::once(column.clone()).chain((2..).map(|number| format!("{column}_{number}")));
        names.extend(candidates.find(|name| !names.contains(name)));
    }
    names
}

/// Rows in columns for a terminal: one line each, numbers to the right, and no control character.
pub struct TextTable<'a> {
    out: &'a mut dyn Write,
    waiting: Vec<Vec<String>>,
    widths: Vec<usize>,
    is_numeric: Vec<bool>,
    is_measured: bool,
}

impl<'a> TextTable<'a> {
    pub fn new(out: &'a mut dyn Write, columns: &[impl AsRef<str>]) -> Self {
        let header: Vec<String> = columns.iter().map(|name| one_line(name.as_ref())).collect();
        let widths = vec![0; header.len()];
        let is_numeric = vec![true; header.len()];
        Self { out, waiting: vec![header], widths, is_numeric, is_measured: false }
    }

    pub fn row(&mut self, row: &[Value]) -> Result<()> {
        let cell = |value: &Value| {
            if value.is_known() { one_line(&value.to_string()) } else { String::new() }
        };
        self.waiting.push(row.iter().map(cell).collect());
        if !self.is_measured {
            for (is_numeric, value) in self.is_numeric.iter_mut().zip(row) {
                *is_numeric &= !matches!(value, Value::Text(_));
            }
        }
        if self.is_measured || self.waiting.len() > MEASURED_ROWS { self.flush() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_measured, true) {
            for row in &self.waiting {
                for (width, cell) in self.widths.iter_mut().zip(row) {
                    *width = cell.chars().count().min(PADDED_CHARACTERS_MAX).max(*width);
                }
            }
        }
        for row in self.waiting.drain(..) {
            let padded = row.iter().zip(&self.widths).zip(&self.is_numeric).map(
                |((cell, &width), &is_numeric)| {
                    if is_numeric { format!("{cell:>width$}") } else { format!("{cell:width$}") }
                },
            );
            writeln!(self.out, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())
                .map_err(unwritten)?;
        }
        Ok(())
    }
}
