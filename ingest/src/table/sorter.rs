//! Sorts the rows of a long table by step, in bounded memory. Rows of one step keep their order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use tracedb_model::{Error, Result, SignalId, Tag, Value};

const BATCH_BYTES: usize = 48 << 20;
/// More sorted files than this are merged into one, to stay below the limit on open files.
const MOST_FILES: usize = 128;

#[derive(Debug, PartialEq)]
pub(crate) struct Row {
    pub step: u64,
    pub line: Option<u64>,
    pub signal: SignalId,
    pub value: Value,
}

pub(crate) struct Sorter {
    rows: Vec<Row>,
    bytes: usize,
    batch_bytes: usize,
    /// Sorted batches, the earliest first.
    files: Vec<File>,
}

impl Default for Sorter {
    fn default() -> Self {
        Self { rows: Vec::new(), bytes: 0, batch_bytes: BATCH_BYTES, files: Vec::new() }
    }
}

type Take<'a> = &'a mut dyn FnMut(Row) -> Result<()>;

impl Sorter {
    pub(crate) fn push(&mut self, row: Row) -> Result<()> {
        self.bytes += size_of::<Row>() + text_of(&row.value).len();
        self.rows.push(row);
        if self.bytes >= self.batch_bytes { self.spill() } else { Ok(()) }
    }

    /// Gives every row to `take`, in order.
    pub(crate) fn finish(mut self, take: Take<'_>) -> Result<()> {
        if self.files.is_empty() {
            self.rows.sort_by_key(|row| row.step);
            return self.rows.into_iter().try_for_each(take);
        }
        self.spill()?;
        merge(self.files, take)
    }

    fn spill(&mut self) -> Result<()> {
        self.rows.sort_by_key(|row| row.step);
        self.bytes = 0;
        self.files.push(save(|take| self.rows.drain(..).try_for_each(take))?);
        if self.files.len() == MOST_FILES {
            let files = std::mem::take(&mut self.files);
            self.files.push(save(|take| merge(files, take))?);
        }
        Ok(())
    }
}

fn failed(cause: io::Error) -> Error {
    Error::io("a temporary file", cause)
}

fn text_of(value: &Value) -> &str {
    if let Value::Text(text) = value { text } else { "" }
}

fn save(give: impl FnOnce(Take<'_>) -> Result<()>) -> Result<File> {
    let mut file = BufWriter::new(tempfile::tempfile().map_err(failed)?);
    give(&mut |row| {
        let (tag, bits) = row.value.pack();
        let text = text_of(&row.value);
        let identity = u64::from(row.signal.0) << 8 | tag as u64;
        let words = [row.step, row.line.unwrap_or(0), identity, bits | text.len() as u64];
        file.write_all(words.map(u64::to_le_bytes).as_flattened()).map_err(failed)?;
        file.write_all(text.as_bytes()).map_err(failed)
    })?;
    file.rewind().map_err(failed)?;
    file.into_inner().map_err(|cause| failed(cause.into_error()))
}

fn load(file: &mut BufReader<File>) -> io::Result<Option<Row>> {
    if file.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut words = [[0; 8]; 4];
    file.read_exact(words.as_flattened_mut())?;
    let [step, line, identity, bits] = words.map(u64::from_le_bytes);
    let value = match Tag::from_byte(identity as u8).ok_or(io::ErrorKind::InvalidData)? {
        Tag::Text => Value::Text(io::read_to_string(file.take(bits))?),
        tag => Value::unpack(tag, bits, &[]),
    };
    let signal = SignalId((identity >> 8) as u32);
    Ok(Some(Row { step, line: (line > 0).then_some(line), signal, value }))
}

fn merge(files: Vec<File>, take: Take<'_>) -> Result<()> {
    let mut sources = Vec::new();
    let mut next = BinaryHeap::new();
    for (index, mut file) in files.into_iter().map(BufReader::new).enumerate() {
        let row = load(&mut file).map_err(failed)?;
        next.extend(row.as_ref().map(|row| Reverse((row.step, index))));
        sources.push((file, row));
    }
    while let Some(Reverse((_, index))) = next.pop() {
        let (file, waiting) = &mut sources[index];
        let row = std::mem::replace(waiting, load(file).map_err(failed)?);
        next.extend(waiting.as_ref().map(|row| Reverse((row.step, index))));
        row.map_or(Ok(()), &mut *take)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorting_through_files_agrees_with_a_stable_sort() {
        let rows = || {
            let mut random = fastrand::Rng::with_seed(1);
            (1..=3000_u64).map(move |line| {
                let values = [Value::Unknown, line.to_string().into(), u64::MAX.into(), 0.5.into()];
                let value = random.choice(values).unwrap();
                Row {
                    step: random.u64(..50),
                    line: Some(line),
                    signal: SignalId(random.u32(..)),
                    value,
                }
            })
        };
        let mut sorter = Sorter { batch_bytes: 10 * size_of::<Row>(), ..Sorter::default() };
        rows().try_for_each(|row| sorter.push(row)).unwrap();
        let mut sorted = Vec::new();
        let mut keep = |row| {
            sorted.push(row);
            Ok(())
        };
        sorter.finish(&mut keep).unwrap();
        let mut expected: Vec<_> = rows().collect();
        expected.sort_by_key(|row| row.step);
        assert!(sorted == expected);
    }
}
