//! One chunk of signals. Only the columns that are asked for are decoded.

use std::sync::{Arc, OnceLock};

use tracedb_model::{Result, SignalId, Tag, Value};

use super::Run;
use crate::codec::column::Column;
use crate::codec::dense::{self, Marked};
use crate::codec::grouped::{self, GroupStarts, Key};
use crate::codec::head::{ColumnHead, Encoding, Head};
use crate::codec::sparse;
use crate::codec::wire::malformed;
use crate::index::Entry;
use crate::{Hash, Span, blob};

/// Every signal over some steps. It stands alone: it also has each value before its first step.
pub struct Chunk {
    run: Run,
    span: Span,
    head_hash: Hash,
    /// With the hash of the body.
    head: Arc<(Head, Hash)>,
    body: OnceLock<Vec<u8>>,
    parts: Vec<OnceLock<Vec<u8>>>,
    key: OnceLock<Key>,
    places: OnceLock<Vec<u32>>,
}

fn get_or_try<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(made) => Ok(made),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}

/// A head with the hash of its body, and the bytes that were read for it.
fn read_head(run: &Run, hash: Hash) -> Result<((Head, Hash), usize)> {
    let blob = run.blob(hash)?;
    let mut linked = Vec::new();
    for &link in blob.links.iter().skip(1) {
        linked.extend(run.blob(link)?.content);
        if linked.len() > blob::BLOB_BYTES_MAX {
            return Err(run.blame(malformed()));
        }
    }
    let decode = || Ok((Head::decode(&blob.content, &linked)?, blob.link(0)?));
    let head = decode().map_err(|error| run.blame(error))?;
    Ok((head, blob.content.len() + linked.len()))
}

impl Chunk {
    pub(super) fn open(run: &Run, entry: Entry) -> Result<Self> {
        let head = run.store().cache().get(entry.blob, || read_head(run, entry.blob))?;
        let Span { first_step, last_step, .. } = entry.span;
        if head.0.first_step != first_step || !(first_step..=head.0.last_step).contains(&last_step)
        {
            return Err(run.blame(malformed()));
        }
        let parts = vec![OnceLock::new(); head.0.parts.len()];
        let Entry { span, blob: head_hash } = entry;
        Ok(Self {
            run: run.clone(),
            span,
            head_hash,
            head,
            body: OnceLock::new(),
            parts,
            key: OnceLock::new(),
            places: OnceLock::new(),
        })
    }

    pub fn span(&self) -> Span {
        self.span
    }

    /// The signal's value before the first step.
    pub fn before(&self, signal: SignalId) -> Value {
        let before = &self.head().before;
        if signal.index() < before.tags.len() {
            before.value(signal.index())
        } else {
            Value::Unknown
        }
    }

    /// The signals that may change here, by id. The others do not.
    pub fn changing(&self) -> impl Iterator<Item = SignalId> {
        let count = self.run.catalog().map_or(0, |catalog| catalog.signals().len());
        self.head()
            .columns
            .iter()
            .map(|column| column.signal)
            .filter(move |signal| signal.index() < count)
    }

    /// How often the signal changes here. This seldom needs the column.
    pub fn change_count(&self, signal: SignalId) -> Result<usize> {
        match self.head().column(signal) {
            None => Ok(0),
            Some(_) if self.is_cut() => Ok(self.changes(signal)?.len()),
            Some(column) => Ok(column.count),
        }
    }

    /// The least and the greatest number that the signal changes to. This seldom needs the column.
    pub fn extremes(&self, signal: SignalId) -> Result<Option<(f64, f64)>> {
        let [least, greatest] = match self.head().column(signal) {
            None => return Ok(None),
            Some(_) if self.is_cut() => self.changes(signal)?.extremes(),
            Some(column) => column.extremes,
        };
        Ok(least.as_float().zip(greatest.as_float()))
    }

    pub fn changes(&self, signal: SignalId) -> Result<Column> {
        let Some(head) = &self.head().column(signal) else { return Ok(Column::default()) };
        let mut column = self.decode(head)?;
        column.truncate(column.count_through(self.span.last_step));
        Ok(column)
    }

    pub fn value_at(&self, signal: SignalId, step: u64) -> Result<Value> {
        let step = step.min(self.span.last_step);
        let (Some(head), Some(place)) =
            (&self.head().column(signal), step.checked_sub(self.span.first_step))
        else {
            return Ok(self.before(signal));
        };
        let place = place as usize;
        let integer = |bits: u64| Value::from(bits as i64);
        let changed = match head.encoding {
            Encoding::Key => {
                let bits = Key::value_at(self.key_bytes()?, self.head().steps(), place);
                Some(integer(bits.map_err(|error| self.run.blame(error))?))
            }
            Encoding::Dense => dense::value_through(&self.marked(head)?, place).map(integer),
            Encoding::Grouped => {
                let (marked, key) = (self.marked(head)?, self.key_bytes()?);
                let steps = self.head().steps();
                let starts = self.run.store().cache().get(self.head_hash, || {
                    let starts = GroupStarts::of(key, steps)?;
                    let weight = starts.bytes();
                    Ok((starts, weight))
                });
                let bits = starts.and_then(|starts| {
                    grouped::value_through(&marked, (key, &starts), steps, place)
                });
                bits.map_err(|error| self.run.blame(error))?.map(integer)
            }
            Encoding::Sparse(_) => {
                let column = self.decode(head)?;
                column.count_through(step).checked_sub(1).map(|last| column.value(last))
            }
        };
        Ok(changed.unwrap_or_else(|| self.before(signal)))
    }

    fn head(&self) -> &Head {
        &self.head.0
    }

    /// Whether this is the beginning of a parent's chunk, which a fork shares.
    fn is_cut(&self) -> bool {
        self.span.last_step < self.head().last_step
    }

    fn decode(&self, head: &ColumnHead) -> Result<Column> {
        let first_step = self.span.first_step;
        Ok(match &head.encoding {
            Encoding::Sparse(range) => {
                let bytes = self.part(head.part)?.get(range.clone()).ok_or_else(malformed);
                bytes
                    .and_then(|bytes| sparse::decode(bytes, first_step, head.count))
                    .map_err(|error| self.run.blame(error))?
            }
            Encoding::Dense => dense::decode(&self.marked(head)?, first_step, head.count),
            Encoding::Grouped => {
                grouped::decode(&self.marked(head)?, first_step, head.count, self.places()?)
            }
            Encoding::Key => {
                let (tag, bits) = self.before(head.signal).pack();
                self.key()?.column((tag == Tag::Int).then_some(bits), first_step)
            }
        })
    }

    fn part(&self, index: usize) -> Result<&[u8]> {
        let unpack = || {
            let body = get_or_try(&self.body, || Ok(self.run.blob(self.head.1)?.content))?;
            let start: usize = self.head().parts[..index].iter().sum();
            let packed = body.get(start..start + self.head().parts[index]).ok_or_else(malformed);
            packed.and_then(blob::unpack).map_err(|error| self.run.blame(error))
        };
        get_or_try(&self.parts[index], unpack).map(Vec::as_slice)
    }

    fn marked(&self, head: &ColumnHead) -> Result<Marked<'_>> {
        Marked::read(self.part(head.part)?, self.head().steps(), head.count)
            .map_err(|error| self.run.blame(error))
    }

    fn key_bytes(&self) -> Result<&[u8]> {
        let head = self.head().columns.key();
        self.part(head.ok_or_else(|| self.run.blame(malformed()))?.part)
    }

    fn key(&self) -> Result<&Key> {
        get_or_try(&self.key, || {
            Key::decode(self.key_bytes()?, self.head().steps())
                .map_err(|error| self.run.blame(error))
        })
    }

    /// The place of each rank.
    fn places(&self) -> Result<&[u32]> {
        let invert = || {
            let ranks = self.key()?.ranks();
            let mut places = vec![0; ranks.len()];
            ranks.iter().zip(0..).for_each(|(&rank, place)| places[rank as usize] = place);
            Ok(places)
        };
        get_or_try(&self.places, invert).map(Vec::as_slice)
    }
}
