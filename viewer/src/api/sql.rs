//! The SQL console: a page of rows, or all of them as CSV.

use std::io::{self, Write};

use serde_json::{Value as Json, json};
use tracedb_model::{Error, Result, Value};
use tracedb_query::sql::{Format, Limits, Sql};

use super::{Parameters, Reply};
use crate::Viewer;
use crate::wording::shown;

const ROWS_MAX: usize = 1000;
const PAGE_BYTES_MAX: usize = 4 << 20;
const CSV_BYTES_MAX: usize = 32 << 20;

impl Viewer {
    pub(super) fn sql(&self, asked: &Parameters) -> Result<Reply> {
        let limits = Limits { time: Some(self.sql_time), ..Limits::default() };
        let (sql, query) = (Sql::new(&self.store, &self.query, limits)?, asked.require("query")?);
        match asked.get("format") {
            None | Some("json") => page(&sql, query).map(Reply::from),
            Some("csv") => csv(&sql, query),
            Some(_) => Err(Error::invalid("`format` is json or csv")),
        }
    }
}

fn page(sql: &Sql, query: &str) -> Result<Json> {
    let (mut rows, mut bytes, mut has_more) = (Vec::new(), 0, false);
    sql.for_each_row(query, &mut |row| {
        has_more = rows.len() == ROWS_MAX || bytes > PAGE_BYTES_MAX;
        let mut cell = |value: &Value| {
            let cell =
                if let Value::Text(text) = value { shown(text).into() } else { json!(value) };
            bytes += cell.as_str().map_or(size_of::<f64>(), str::len);
            cell
        };
        if !has_more {
            rows.push(row.iter().map(&mut cell).collect::<Json>());
        }
        Ok(!has_more)
    })?;
    let hint = sql.hint();
    Ok(json!({ "columns": sql.columns(query)?, "rows": rows, "has_more": has_more, "hint": hint }))
}

fn csv(sql: &Sql, query: &str) -> Result<Reply> {
    let mut out = Bounded::default();
    match sql.write(query, Format::Csv, &mut out) {
        Err(_) if out.is_full => Err(Error::limit(format!(
            "a download may have {} MB: for more, use `tracedb sql -o FILE.csv`",
            CSV_BYTES_MAX >> 20
        ))),
        result => {
            result.map(|()| Reply { media_type: "text/csv; charset=utf-8", bytes: out.bytes })
        }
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
