//! What one query has decoded and may well need again: a query asks row after row about nearly
//! the same place.

use std::hash::RandomState;
use std::num::NonZeroUsize;
use std::sync::Arc;

use clru::{CLruCache, WeightScale};
use tracedb_model::{Result, SignalId, Step, Value};
use tracedb_store::{Chunk, Column, Run, RunInfo, Span, Store};

use crate::{HeldMemory, Probe, SignalSummary, Subject, signal_summaries};

const CHUNKS_MAX: NonZeroUsize = NonZeroUsize::new(8).unwrap();
const COLUMN_BYTES_MAX: NonZeroUsize = NonZeroUsize::new(48 << 20).unwrap();
const LISTED_SIGNALS_MAX: NonZeroUsize = NonZeroUsize::new(1 << 18).unwrap();
/// So many runs' listings are kept, however long they are.
const LISTINGS_MIN: usize = 4;
const READERS_MAX: NonZeroUsize = NonZeroUsize::new(32).unwrap();
/// Decoding a whole column costs about as much as reading this many values out of its chunk.
const VALUES_PER_COLUMN: u32 = 8;

/// A run's name, the index of a chunk, and a signal.
type ColumnKey = (String, usize, SignalId);

pub struct Decoded {
    runs: Option<Arc<Vec<RunInfo>>>,
    chunks: Chunks,
    columns: CLruCache<ColumnKey, Arc<Column>, RandomState, ByBytes>,
    listings: CLruCache<String, Arc<Vec<SignalSummary>>, RandomState, BySignals>,
    /// By the names of a run and a signal.
    readers: CLruCache<(String, String), Reader>,
}

struct Chunks(CLruCache<(String, usize), Arc<Chunk>>);

impl Chunks {
    fn get(&mut self, run: &Run, index: usize) -> Result<Arc<Chunk>> {
        let key = (run.name().to_owned(), index);
        if let Some(chunk) = self.0.get(&key) {
            return Ok(Arc::clone(chunk));
        }
        let chunk = Arc::new(run.chunk(index)?);
        self.0.put(key, Arc::clone(&chunk));
        Ok(chunk)
    }
}

struct ByBytes;

impl WeightScale<ColumnKey, Arc<Column>> for ByBytes {
    fn weight(&self, _: &ColumnKey, column: &Arc<Column>) -> usize {
        const ENTRY_BYTES: usize = 400;
        const CHANGE_BYTES: usize = 17;
        let texts: usize = column.texts.iter().map(|text| size_of::<String>() + text.len()).sum();
        ENTRY_BYTES + column.len() * CHANGE_BYTES + texts
    }
}

struct BySignals;

impl WeightScale<String, Arc<Vec<SignalSummary>>> for BySignals {
    fn weight(&self, _: &String, listing: &Arc<Vec<SignalSummary>>) -> usize {
        // The cache adds 1 to each weight.
        listing.len().min(LISTED_SIGNALS_MAX.get() / LISTINGS_MIN - 1)
    }
}

/// Reads one signal of one run.
enum Reader {
    Stored(StoredReader),
    InMemory(Box<HeldMemory>, Probe),
    Replayed,
}

struct StoredReader {
    signal: SignalId,
    /// The chunk that was last asked about, and how often in a row.
    streak: (usize, u32),
    held: Option<Held>,
}

/// A signal over one chunk.
struct Held {
    span: Span,
    before: Value,
    column: Column,
}

impl Default for Decoded {
    fn default() -> Self {
        Self {
            runs: None,
            chunks: Chunks(CLruCache::new(CHUNKS_MAX)),
            columns: CLruCache::with_scale(COLUMN_BYTES_MAX, ByBytes),
            listings: CLruCache::with_scale(LISTED_SIGNALS_MAX, BySignals),
            readers: CLruCache::new(READERS_MAX),
        }
    }
}

impl Decoded {
    /// As [`Store::runs`].
    pub fn runs(&mut self, store: &Store) -> Result<Arc<Vec<RunInfo>>> {
        if let Some(runs) = &self.runs {
            return Ok(Arc::clone(runs));
        }
        Ok(Arc::clone(self.runs.insert(Arc::new(store.runs()?))))
    }

    pub fn chunk(&mut self, run: &Run, index: usize) -> Result<Arc<Chunk>> {
        self.chunks.get(run, index)
    }

    /// The changes of a signal in one chunk.
    pub fn column(&mut self, run: &Run, index: usize, signal: SignalId) -> Result<Arc<Column>> {
        let key = (run.name().to_owned(), index, signal);
        if let Some(column) = self.columns.get(&key) {
            return Ok(Arc::clone(column));
        }
        let column = Arc::new(self.chunks.get(run, index)?.changes(signal)?);
        // One that outweighs the cache is not kept.
        drop(self.columns.put_with_weight(key, Arc::clone(&column)));
        Ok(column)
    }

    /// As [`signal_summaries`].
    pub fn listing(&mut self, run: &Run) -> Result<Arc<Vec<SignalSummary>>> {
        if let Some(listing) = self.listings.get(run.name()) {
            return Ok(Arc::clone(listing));
        }
        let listing = Arc::new(signal_summaries(run)?);
        drop(self.listings.put_with_weight(run.name().to_owned(), Arc::clone(&listing)));
        Ok(listing)
    }

    /// As [`Query::value`](crate::Query::value). None where that would replay.
    pub fn value(&mut self, run: &Run, name: &str, step: Step) -> Result<Option<Value>> {
        let key = (run.name().to_owned(), name.to_owned());
        if let Some(reader) = self.readers.get_mut(&key) {
            return reader.value(run, step, &mut self.chunks);
        }
        let mut reader = Reader::new(run, name)?;
        let value = reader.value(run, step, &mut self.chunks);
        self.readers.put(key, reader);
        value
    }
}

impl Reader {
    fn new(run: &Run, name: &str) -> Result<Self> {
        let subject = Subject::find(run, name)?;
        if let Some(signal) = subject.stored {
            return Ok(Self::Stored(StoredReader { signal, streak: (0, 0), held: None }));
        }
        Ok(match subject.in_memory(run, name)? {
            Some((memory, probe)) => Self::InMemory(Box::new(memory), probe),
            None => Self::Replayed,
        })
    }

    fn value(&mut self, run: &Run, step: Step, chunks: &mut Chunks) -> Result<Option<Value>> {
        match self {
            Self::Stored(reader) if run.is_sampled_at(step)? => {
                reader.value(run, step, chunks).map(Some)
            }
            Self::InMemory(memory, probe) => {
                memory.go_to(step)?;
                Ok(Some(memory.value(probe)))
            }
            _ => Ok(None),
        }
    }
}

impl StoredReader {
    fn value(&mut self, run: &Run, step: Step, chunks: &mut Chunks) -> Result<Value> {
        if let Some(Held { span, before, column }) = &self.held
            && (span.first_step..=span.last_step).contains(&step.0)
        {
            let last = column.count_through(step.0).checked_sub(1);
            return Ok(last.map_or_else(|| before.clone(), |last| column.value(last)));
        }
        let Some(last_chunk) = run.chunk_count().checked_sub(1) else { return Ok(Value::Unknown) };
        let index = run.chunk_at(step)?.min(last_chunk);
        let chunk = chunks.get(run, index)?;
        let count = if self.streak.0 == index { self.streak.1.saturating_add(1) } else { 1 };
        self.streak = (index, count);
        if count == VALUES_PER_COLUMN {
            let column = chunk.changes(self.signal)?;
            self.held =
                Some(Held { span: chunk.span(), before: chunk.before(self.signal), column });
        }
        chunk.value_at(self.signal, step.0)
    }
}
