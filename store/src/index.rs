//! The list of a track's chunks. Finding a chunk reads this, and no chunk.

use tracedb_model::{Error, Result};

use crate::blob::Blob;
use crate::{Hash, stored};

/// A manifest holds up to a page of entries itself, and a fork shares the full pages.
pub(crate) const PAGE_ENTRIES: usize = 64;

/// The steps that a chunk covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub first_step: u64,
    pub last_step: u64,
    /// The changes, events or writes in it.
    pub count: u64,
    /// A hash of what a chunk of signals means, whatever its encoding: every signal's name, value
    /// before the first step and changes. For a snapshot, a hash of the state.
    pub content: Option<Hash>,
}

/// A chunk, or a page of entries. A fork may take less of a chunk than its blob holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub span: Span,
    pub blob: Hash,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Index {
    pub pages: Vec<Entry>,
    pub tail: Vec<Entry>,
}

impl Index {
    pub fn len(&self) -> usize {
        self.pages.len() * PAGE_ENTRIES + self.tail.len()
    }

    pub fn count(&self) -> u64 {
        total(self.pages.iter().chain(&self.tail))
    }

    pub fn links(&self) -> impl Iterator<Item = Hash> {
        self.pages.iter().chain(&self.tail).map(|entry| entry.blob)
    }

    /// Adds an entry. `keep` stores the tail as a page if that is full.
    pub fn push(&mut self, entry: Entry, keep: impl FnOnce(Blob) -> Hash) {
        if self.tail.len() == PAGE_ENTRIES {
            let entries = std::mem::take(&mut self.tail);
            let spans: Vec<Span> = entries.iter().map(|entry| entry.span).collect();
            let span = Span {
                first_step: spans[0].first_step,
                last_step: spans[PAGE_ENTRIES - 1].last_step,
                count: total(&entries),
                content: None,
            };
            let links = entries.iter().map(|entry| entry.blob).collect();
            let blob = keep(Blob { links, content: stored::index::encode_spans(&spans) });
            self.pages.push(Entry { span, blob });
        }
        self.tail.push(entry);
    }
}

pub(crate) fn total<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> u64 {
    entries.into_iter().fold(0, |count, entry| count.saturating_add(entry.span.count))
}

pub(crate) fn decode_page(blob: Blob) -> Result<Vec<Entry>> {
    let spans = stored::index::decode_spans(&blob.content)?;
    if spans.len() != PAGE_ENTRIES || blob.links.len() != PAGE_ENTRIES {
        return Err(Error::damaged("a page of the chunk index is not full"));
    }
    Ok(spans.into_iter().zip(blob.links).map(|(span, blob)| Entry { span, blob }).collect())
}
