//! The SQL console: a page of rows, or all of them as CSV.

use std::io::{self, Write};

use tracedb_engine::Control;
use tracedb_engine::request::{Sql, TableFormat};
use tracedb_engine::view::shown;
use tracedb_model::{Error, Result, Value};

use super::{Parameters, Reply};
use crate::Viewer;

const ROWS_MAX: usize = 1000;
const PAGE_BYTES_MAX: usize = 4 << 20;
const CSV_BYTES_MAX: usize = 32 << 20;

impl Viewer {
    pub(super) fn sql(&self, parameters: &Parameters) -> Result<Reply> {
        let mut sql = Sql::new(parameters.require("query")?);
        sql.time_limit = Some(self.sql_time);
        match parameters.get("format").as_deref() {
            None | Some("json") => self.page_of_rows(sql),
            Some("csv") => self.csv(sql),
            Some(_) => Err(Error::invalid("`format` is json or csv")),
        }
    }

    fn page_of_rows(&self, mut sql: Sql) -> Result<Reply> {
        sql.limit = Some(ROWS_MAX);
        sql.bytes_limit = Some(PAGE_BYTES_MAX);
        let mut table = self.call(sql)?;
        for cell in table.rows.iter_mut().flatten() {
            if let Value::Text(text) = cell {
                *text = shown(text);
            }
        }
        Ok(Reply::json(table))
    }

    fn csv(&self, sql: Sql) -> Result<Reply> {
        let mut file = Bounded::default();
        let out = &mut file;
        let written =
            sql.write(&self.engine, &Control::default(), TableFormat::Csv, move || Ok(out));
        let written = written.map(drop);
        if file.is_full {
            return Err(Error::limit(format!(
                "a download may have {} MB: for more, use `tracedb sql -o FILE.csv`",
                CSV_BYTES_MAX >> 20
            )));
        }
        written?;
        Ok(Reply { media_type: "text/csv; charset=utf-8", bytes: file.bytes })
    }
}

#[derive(Default)]
struct Bounded {
    bytes: Vec<u8>,
    is_full: bool,
}

impl Write for Bounded {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.is_full |= self.bytes.len() + more.len() > CSV_BYTES_MAX;
        if self.is_full { Err(io::ErrorKind::FileTooLarge.into()) } else { self.bytes.write(more) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
