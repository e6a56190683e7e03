//! One Parquet file, written a row at a time in bounded memory.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::builder::{
    BinaryBuilder, BooleanBuilder, Float64Builder, Int64Builder, StringBuilder, UInt64Builder,
};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tracedb_model::{Error, Result};

use super::Export;
use super::tables::Layout;

pub const FILE_NAME: &str = "data.parquet";

/// An engine reads a whole row group to answer for one step, and a footer lists them all.
const GROUP_ROWS: usize = 1 << 18;
const GROUP_BYTES: usize = 16 << 20;
const BATCH_ROWS: usize = 1 << 13;
const BATCH_BYTES: usize = 4 << 20;

/// What a column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An integer that is never null and mostly rises, such as a step.
    Count,
    Int,
    Unsigned,
    Float,
    Bool,
    /// Text that is never null.
    Name,
    Text,
    Bytes,
}

pub type Columns = [(&'static str, Kind)];

/// One value of a row.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    /// The bits of an `i64` or a `u64`, as the column says.
    Integer(u64),
    Float(f64),
    Bool(bool),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl<'a> Cell<'a> {
    pub fn text(text: Option<&'a str>) -> Self {
        text.map_or(Self::Null, Self::Text)
    }
}

enum Builder {
    Int(Int64Builder),
    Unsigned(UInt64Builder),
    Float(Float64Builder),
    Bool(BooleanBuilder),
    Text(StringBuilder),
    Bytes(BinaryBuilder),
}

impl Builder {
    fn of(kind: Kind) -> (Self, DataType) {
        match kind {
            Kind::Count | Kind::Int => (Self::Int(Int64Builder::new()), DataType::Int64),
            Kind::Unsigned => (Self::Unsigned(UInt64Builder::new()), DataType::UInt64),
            Kind::Float => (Self::Float(Float64Builder::new()), DataType::Float64),
            Kind::Bool => (Self::Bool(BooleanBuilder::new()), DataType::Boolean),
            Kind::Name | Kind::Text => (Self::Text(StringBuilder::new()), DataType::Utf8),
            Kind::Bytes => (Self::Bytes(BinaryBuilder::new()), DataType::Binary),
        }
    }

    #[inline]
    fn push(&mut self, cell: Cell<'_>) {
        match (self, cell) {
            (Self::Int(column), Cell::Integer(bits)) => column.append_value(bits as i64),
            (Self::Unsigned(column), Cell::Integer(bits)) => column.append_value(bits),
            (Self::Float(column), Cell::Float(float)) => column.append_value(float),
            (Self::Bool(column), Cell::Bool(flag)) => column.append_value(flag),
            (Self::Text(column), Cell::Text(text)) => column.append_value(text),
            (Self::Bytes(column), Cell::Bytes(bytes)) => column.append_value(bytes),
            (Self::Int(column), Cell::Null) => column.append_null(),
            (Self::Unsigned(column), Cell::Null) => column.append_null(),
            (Self::Float(column), Cell::Null) => column.append_null(),
            (Self::Bool(column), Cell::Null) => column.append_null(),
            (Self::Text(column), Cell::Null) => column.append_null(),
            (Self::Bytes(column), Cell::Null) => column.append_null(),
            _ => unreachable!("a cell has its column's type"),
        }
    }

    fn finish(&mut self) -> ArrayRef {
        match self {
            Self::Int(column) => Arc::new(column.finish()),
            Self::Unsigned(column) => Arc::new(column.finish()),
            Self::Float(column) => Arc::new(column.finish()),
            Self::Bool(column) => Arc::new(column.finish()),
            Self::Text(column) => Arc::new(column.finish()),
            Self::Bytes(column) => Arc::new(column.finish()),
        }
    }
}

/// Where the tables of one run, or of one pack, are written.
pub struct Target<'a> {
    pub export: &'a Export<'a>,
    pub folder: &'a Path,
    pub layout: Layout,
    /// Counts the size of the finished files.
    pub bytes: &'a AtomicU64,
}

/// A finished file.
#[derive(Serialize)]
pub struct Written {
    pub rows: u64,
    pub sha256: String,
}

pub struct Table<'a> {
    target: &'a Target<'a>,
    schema: SchemaRef,
    /// One for each cell of a row. In a pack, one more follows for the column `run`.
    builders: Vec<Builder>,
    /// In a pack, the run whose rows are being added.
    run: Option<String>,
    writer: ArrowWriter<HashedFile>,
    rows: u64,
    batch_rows: usize,
    batch_bytes: usize,
}

struct HashedFile {
    file: File,
    hasher: Sha256,
    bytes: u64,
}

impl Write for HashedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        self.bytes += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl<'a> Target<'a> {
    pub fn table(&'a self, name: &str, columns: &Columns) -> Result<Table<'a>> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .set_max_row_group_bytes(Some(GROUP_BYTES))
            // Statistics that were cut short could not tell long names apart.
            .set_statistics_truncate_length(Some(256));
        let mut builders = Vec::new();
        let mut fields = Vec::new();
        let run = (self.layout == Layout::Packs).then_some(("run", Kind::Name));
        for &(name, kind) in columns.iter().chain(&run) {
            let (builder, data_type) = Builder::of(kind);
            builders.push(builder);
            fields.push(Field::new(name, data_type, !matches!(kind, Kind::Count | Kind::Name)));
            if kind == Kind::Count {
                properties = properties
                    .set_column_dictionary_enabled(name.into(), false)
                    .set_column_encoding(name.into(), Encoding::DELTA_BINARY_PACKED);
            }
        }
        let schema = Arc::new(Schema::new(fields));
        let file = File::create(self.folder.join(name)).map_err(|cause| self.failed(cause))?;
        let file = HashedFile { file, hasher: Sha256::new(), bytes: 0 };
        let writer = ArrowWriter::try_new(file, Arc::clone(&schema), Some(properties.build()))
            .map_err(|cause| self.failed(cause))?;
        Ok(Table {
            target: self,
            schema,
            builders,
            run: None,
            writer,
            rows: 0,
            batch_rows: 0,
            batch_bytes: 0,
        })
    }

    fn failed(&self, cause: impl std::fmt::Display) -> Error {
        Error::io(self.export.folder.display(), cause)
    }
}

impl Table<'_> {
    /// Says whose rows follow.
    pub fn begin_run(&mut self, name: &str) {
        self.run = (self.target.layout == Layout::Packs).then(|| name.to_owned());
    }

    pub fn rows(&self) -> u64 {
        self.rows + self.batch_rows as u64
    }

    #[inline]
    pub fn push(&mut self, row: &[Cell<'_>]) -> Result<()> {
        for (builder, &cell) in self.builders.iter_mut().zip(row) {
            builder.push(cell);
            self.batch_bytes += match cell {
                Cell::Text(text) => text.len(),
                Cell::Bytes(bytes) => bytes.len(),
                _ => 0,
            };
        }
        if let Some(run) = &self.run {
            self.builders[row.len()].push(Cell::Text(run));
            self.batch_bytes += run.len();
        }
        self.batch_rows += 1;
        let is_full = self.batch_rows == BATCH_ROWS || self.batch_bytes >= BATCH_BYTES;
        if is_full { self.write_batch() } else { Ok(()) }
    }

    /// Has the next row begin a new row group.
    pub fn end_group(&mut self) -> Result<()> {
        self.write_batch()?;
        self.writer.flush().map_err(|cause| self.target.failed(cause))
    }

    /// Adds an entry to the file's footer.
    pub fn annotate(&mut self, key: &str, value: String) {
        self.writer.append_key_value_metadata(KeyValue::new(key.to_owned(), value));
    }

    pub fn finish(mut self) -> Result<Written> {
        self.write_batch()?;
        let file = self.writer.into_inner().map_err(|cause| self.target.failed(cause))?;
        self.target.bytes.fetch_add(file.bytes, Ordering::Relaxed);
        Ok(Written { rows: self.rows, sha256: hex::encode(file.hasher.finalize()) })
    }

    fn write_batch(&mut self) -> Result<()> {
        let Export { interrupt, on_rows, .. } = self.target.export;
        if interrupt.load(Ordering::Relaxed) {
            return Err(Error::interrupted());
        }
        let arrays = self.builders.iter_mut().map(Builder::finish).collect();
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), arrays);
        let batch = batch.expect("each row has a cell for each column");
        self.writer.write(&batch).map_err(|cause| self.target.failed(cause))?;
        self.rows += self.batch_rows as u64;
        on_rows(self.batch_rows as u64);
        self.batch_rows = 0;
        self.batch_bytes = 0;
        Ok(())
    }
}
