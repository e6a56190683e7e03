//! The rows of one table of a data set.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, BinaryArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    UInt64Array,
};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use sha2::{Digest, Sha256};
use tracedb_model::{Error, Result, Value};

use crate::guard::guarded;
use crate::limits;

/// A file may have this many rows for each of its bytes.
const ROWS_PER_BYTE: u64 = 1000;
const BATCH_ROWS: usize = 4096;
/// A row that may hold a picture is read with few others.
const PICTURE_BATCH_ROWS: usize = 64;

pub(super) fn sha256(path: &Path) -> io::Result<String> {
    let mut file = BufReader::new(File::open(path)?);
    let mut hasher = Sha256::new();
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let count = bytes.len();
        file.consume(count);
    }
    Ok(hex::encode(hasher.finalize()))
}

enum Column {
    Int(Int64Array),
    Unsigned(UInt64Array),
    Float(Float64Array),
    Bool(BooleanArray),
    Text(StringArray),
    Bytes(BinaryArray),
}

impl Column {
    fn of(array: &dyn Array) -> Option<Self> {
        (array.as_primitive_opt().cloned().map(Self::Int))
            .or_else(|| array.as_primitive_opt().cloned().map(Self::Unsigned))
            .or_else(|| array.as_primitive_opt().cloned().map(Self::Float))
            .or_else(|| array.as_boolean_opt().cloned().map(Self::Bool))
            .or_else(|| array.as_string_opt().cloned().map(Self::Text))
            .or_else(|| array.as_binary_opt().cloned().map(Self::Bytes))
    }
}

/// One row of a batch.
#[derive(Default)]
pub(super) struct Row {
    columns: Vec<(String, Column)>,
    at: usize,
}

fn lacks(column: &str, what: &str) -> Error {
    Error::invalid(format!("expected {what} in the column `{column}`"))
}

impl Row {
    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|(known, _)| known == name).map(|(_, column)| column)
    }

    pub(super) fn value(&self, name: &str) -> Result<Value> {
        let at = self.at;
        let value = match self.column(name) {
            Some(Column::Int(ints)) => ints.is_valid(at).then(|| ints.value(at).into()),
            Some(Column::Unsigned(ints)) => ints.is_valid(at).then(|| ints.value(at).into()),
            Some(Column::Float(floats)) => floats.is_valid(at).then(|| floats.value(at).into()),
            Some(Column::Bool(flags)) => flags.is_valid(at).then(|| flags.value(at).into()),
            _ => self.text(name)?.map(Value::from),
        };
        Ok(value.unwrap_or_default())
    }

    pub(super) fn unsigned(&self, name: &str) -> Result<u64> {
        let int = self.value(name)?.as_int().and_then(|int| int.try_into().ok());
        int.ok_or_else(|| lacks(name, "an integer from 0"))
    }

    /// A step, or another number that SQL can hold.
    pub(super) fn count(&self, name: &str) -> Result<u64> {
        let count = Some(self.unsigned(name)?).filter(|&count| count <= limits::LAST_STEP);
        count.ok_or_else(|| lacks(name, "a smaller number"))
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<&str>> {
        let Some(Column::Text(texts)) = self.column(name) else { return Err(lacks(name, "text")) };
        Ok(texts.is_valid(self.at).then(|| texts.value(self.at)))
    }

    pub(super) fn name(&self, name: &str) -> Result<&str> {
        self.text(name)?.ok_or_else(|| lacks(name, "text"))
    }

    pub(super) fn bytes(&self, name: &str) -> Result<Option<&[u8]>> {
        let Some(Column::Bytes(all)) = self.column(name) else { return Err(lacks(name, "bytes")) };
        Ok(all.is_valid(self.at).then(|| all.value(self.at)))
    }
}

type Read<T> = Box<dyn Fn(&Row) -> Result<T>>;

/// What a function makes of each row of a file. Errors name the file and the row.
pub(super) struct Rows<T> {
    path: PathBuf,
    batches: ParquetRecordBatchReader,
    read: Read<T>,
    row: Row,
    batch_rows: usize,
    number: u64,
    most_rows: u64,
}

impl<T> Rows<T> {
    /// Reads only the rows of `part`, if there is one.
    pub(super) fn open(
        path: PathBuf,
        part: Option<Range<usize>>,
        read: impl Fn(&Row) -> Result<T> + 'static,
    ) -> Result<Self> {
        let file = File::open(&path).map_err(|cause| Error::io(path.display(), cause))?;
        let bytes = file.metadata().map_err(|cause| Error::io(path.display(), cause))?.len();
        let batches = guarded("Parquet", || {
            let mut builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
            if let Some(part) = &part {
                builder = builder.with_offset(part.start).with_limit(part.len());
            }
            let has_pictures = builder.schema().column_with_name("bytes").is_some();
            builder
                .with_batch_size(if has_pictures { PICTURE_BATCH_ROWS } else { BATCH_ROWS })
                .build()
        });
        let batches = batches.map_err(|error| error.at(path.display()))?;
        let read = Box::new(read);
        let row = Row::default();
        Ok(Self {
            path,
            batches,
            read,
            row,
            batch_rows: 0,
            number: part.map_or(0, |part| part.start as u64),
            most_rows: bytes.saturating_mul(ROWS_PER_BYTE),
        })
    }

    fn read_next(&mut self) -> Result<Option<T>> {
        self.row.at += 1;
        self.number += 1;
        while self.row.at >= self.batch_rows {
            let Some(batch) = guarded("Parquet", || self.batches.next().transpose())? else {
                return Ok(None);
            };
            self.batch_rows = batch.num_rows();
            self.row = Row { columns: columns_of(&batch), at: 0 };
        }
        if self.number > self.most_rows {
            let cause = format!("it has more than {ROWS_PER_BYTE} rows for each of its bytes");
            return Err(Error::limit(cause));
        }
        (self.read)(&self.row).map(Some)
    }
}

fn columns_of(batch: &RecordBatch) -> Vec<(String, Column)> {
    let named = batch.schema_ref().fields().iter().zip(batch.columns());
    named.filter_map(|(field, array)| Some((field.name().clone(), Column::of(array)?))).collect()
}

impl<T> Iterator for Rows<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let next = self.read_next().transpose()?;
        Some(
            next.map_err(|error| error.at(format!("{}, row {}", self.path.display(), self.number))),
        )
    }
}
