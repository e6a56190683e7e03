//! A track's index, and a page of it.

use serde::{Deserialize, Serialize};
use tracedb_model::{Result, state_bytes};

use crate::Hash;
use crate::index::{Entry, Index, Span};

pub(super) type HashV1 = [u8; 32];

#[derive(Serialize, Deserialize)]
struct SpanV1 {
    first_step: u64,
    last_step: u64,
    count: u64,
    content: Option<HashV1>,
}

#[derive(Serialize, Deserialize)]
struct EntryV1 {
    span: SpanV1,
    blob: HashV1,
}

#[derive(Serialize, Deserialize)]
pub(super) struct IndexV1 {
    pages: Vec<EntryV1>,
    tail: Vec<EntryV1>,
}

impl From<Span> for SpanV1 {
    fn from(Span { first_step, last_step, count, content }: Span) -> Self {
        Self { first_step, last_step, count, content: content.map(|hash| hash.0) }
    }
}

impl From<SpanV1> for Span {
    fn from(SpanV1 { first_step, last_step, count, content }: SpanV1) -> Self {
        Self { first_step, last_step, count, content: content.map(Hash) }
    }
}

impl From<&Index> for IndexV1 {
    fn from(Index { pages, tail }: &Index) -> Self {
        let store = |entry: &Entry| EntryV1 { span: entry.span.into(), blob: entry.blob.0 };
        Self { pages: pages.iter().map(store).collect(), tail: tail.iter().map(store).collect() }
    }
}

impl From<IndexV1> for Index {
    fn from(IndexV1 { pages, tail }: IndexV1) -> Self {
        let read = |entry: EntryV1| Entry { span: entry.span.into(), blob: Hash(entry.blob) };
        Self {
            pages: pages.into_iter().map(read).collect(),
            tail: tail.into_iter().map(read).collect(),
        }
    }
}

/// The content of a page's blob.
pub(crate) fn encode_spans(spans: &[Span]) -> Vec<u8> {
    let spans: Vec<SpanV1> = spans.iter().copied().map(SpanV1::from).collect();
    state_bytes::encode(&spans)
}

pub(crate) fn decode_spans(bytes: &[u8]) -> Result<Vec<Span>> {
    let spans: Vec<SpanV1> = state_bytes::decode(bytes)?;
    Ok(spans.into_iter().map(Span::from).collect())
}
