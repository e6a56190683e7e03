//! Cuts events and memory writes into chunks.

use tracedb_model::MemoryWrite;

use super::pending::Pending;
use crate::blob::Blob;
use crate::codec::records::{Builder, Payload, Stamp};
use crate::codec::writes;
use crate::digest::Stream;
use crate::index::{Entry, Index, Span};

/// A payload this large, such as a frame, gets a blob of its own, which its repeats share.
const LINKED_BYTES_MIN: usize = 1 << 12;

pub fn add_entry(index: &mut Index, span: Span, blob: Blob, pending: &mut Pending) {
    let entry = Entry { span, blob: pending.keep(blob) };
    index.push(entry, |page| pending.keep(page));
}

#[derive(Default)]
pub struct RecordTrack {
    pub index: Index,
    pub stream: Stream,
    pub count: u64,
    open: Builder,
}

impl RecordTrack {
    pub fn after(index: Index, stream: Stream) -> Self {
        Self { count: index.count(), index, stream, open: Builder::default() }
    }

    #[inline(always)]
    pub fn push(&mut self, stamp: Stamp, fields: &[u8], payload: &[u8], pending: &mut Pending) {
        self.stream.add_record(stamp, fields, payload);
        let payload = match payload.len() {
            LINKED_BYTES_MIN.. => Payload::Linked(pending.keep_bytes(payload)),
            _ => Payload::Here(payload),
        };
        self.open.push(stamp, fields, payload);
        self.count += 1;
        if self.open.is_full() {
            self.end_chunk(pending);
        }
    }

    #[inline(never)]
    fn end_chunk(&mut self, pending: &mut Pending) {
        self.index = self.with_open_chunk(pending);
        self.open.clear();
    }

    /// The index as it would be if the track ended here.
    pub fn with_open_chunk(&self, pending: &mut Pending) -> Index {
        let mut index = self.index.clone();
        let Builder { count, first_step, last_step, .. } = self.open;
        if count > 0 {
            let span = Span { first_step, last_step, count, content: None };
            add_entry(&mut index, span, self.open.encode(), pending);
        }
        index
    }
}

#[derive(Default)]
pub struct WriteTrack {
    pub index: Index,
    pub stream: Stream,
    open: writes::Builder,
}

impl WriteTrack {
    pub fn extend(&mut self, mut writes: &[MemoryWrite], pending: &mut Pending) {
        self.stream.add_writes(writes);
        while !writes.is_empty() {
            let (now, later) =
                writes.split_at(writes.len().min(writes::WRITES_MAX - self.open.count));
            self.open.extend(now);
            writes = later;
            if self.open.count == writes::WRITES_MAX {
                self.index = self.with_open_chunk(pending);
                self.open.clear();
            }
        }
    }

    /// The index as it would be if the track ended here.
    pub fn with_open_chunk(&self, pending: &mut Pending) -> Index {
        let mut index = self.index.clone();
        let writes::Builder { count, first_step, last_step, .. } = self.open;
        if count > 0 {
            let span = Span { first_step, last_step, count: count as u64, content: None };
            add_entry(&mut index, span, Blob::leaf(self.open.encode()), pending);
        }
        index
    }
}
