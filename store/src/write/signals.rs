//! Turns a source's changes into columns, and cuts those into chunks.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use tracedb_model::{Change, Error, Result, Signal, SignalId, SignalType, Tag, Trace};

use super::chunk::ChunkEncoder;
use super::open::OpenChunk;
use super::pending::Pending;
use super::tracks::add_entry;
use crate::codec::column::Column;
use crate::digest::Stream;
use crate::index::Index;
use crate::{Catalog, SIGNALS_MAX};

/// Chunks end at multiples of this, so that those of two runs line up again after a difference.
const ALIGN_STEPS: u64 = 1 << 16;
/// A chunk repeats every signal's value, which takes this many changes to pay for.
const CHANGES_MIN: usize = 1 << 16;
const CHANGES_MIN_PER_SIGNAL: usize = 4;
/// A chunk's hash takes in every text, which costs as much as a change for this many bytes.
const TEXT_BYTES_PER_CHANGE: usize = 32;
/// A chunk this large ends after any step, to bound memory.
pub const CHANGES_MAX: usize = 1 << 20;
const TEXT_BYTES_MAX: usize = 16 << 20;

#[derive(Default)]
pub struct SignalTrack {
    pub catalog: Catalog,
    pub index: Index,
    pub streams: Vec<Stream>,
    /// By the hash of the name. It holds no copy of the names, of which there may be a million.
    by_name: HashTable<SignalId>,
    /// Our id for each of the source's.
    ids: Vec<SignalId>,
    open: OpenChunk,
    last_step: u64,
    encoder: ChunkEncoder,
}

impl SignalTrack {
    /// Goes on from a parent's signals, whose values at step `through` are `before`.
    pub fn after(
        catalog: Catalog,
        index: Index,
        streams: Vec<Stream>,
        before: Column,
        through: u64,
    ) -> Self {
        let mut track = Self {
            open: OpenChunk::new(through + 1, before),
            last_step: through + 1,
            catalog,
            index,
            streams,
            ..Self::default()
        };
        track.catalog.ids().for_each(|id| track.index_name(id));
        track
    }

    /// Takes the signals and the labels out of the trace.
    pub fn declare(&mut self, trace: &mut Trace) -> Result<()> {
        self.ids.truncate(trace.first_signal as usize);
        for signal in trace.signals.drain(..) {
            let is_named = |&id: &SignalId| self.catalog.signal(id).name == signal.name;
            let id = match self.by_name.find(FxBuildHasher.hash_one(&signal.name), is_named) {
                Some(&id) => id,
                None => self.add_signal(signal)?,
            };
            self.ids.push(id);
        }
        for (set, mut labels) in std::mem::take(&mut trace.labels) {
            self.catalog.labels.entry(set).or_default().append(&mut labels);
        }
        Ok(())
    }

    fn add_signal(&mut self, signal: Signal) -> Result<SignalId> {
        if self.streams.len() == SIGNALS_MAX {
            return Err(Error::limit(format!("a run may have at most {SIGNALS_MAX} signals")));
        }
        let id = SignalId(self.streams.len() as u32);
        self.catalog.signals.push(signal);
        self.index_name(id);
        self.open.add_signal();
        self.streams.push(Stream::default());
        Ok(id)
    }

    fn index_name(&mut self, id: SignalId) {
        let hash = |&id: &SignalId| FxBuildHasher.hash_one(&self.catalog.signal(id).name);
        self.by_name.insert_unique(hash(&id), id, hash);
    }

    pub fn extend(&mut self, trace: &Trace, pending: &mut Pending) -> Result<()> {
        let Some(latest) = trace.changes.last().map(|change| change.step) else { return Ok(()) };
        let text_bytes =
            trace.texts.iter().map(|text| text.len() + size_of::<String>()).sum::<usize>();
        // Takes stretches in which no chunk can end, since a test at each step is a branch that the
        // processor cannot foresee.
        let mut rest = &trace.changes[..];
        while let Some(first) = rest.first() {
            if !(self.last_step..=latest).contains(&first.step) {
                return Err(self.fault_in(rest));
            }
            if first.step != self.last_step {
                self.end_chunk_before(first.step, pending);
            }
            let has_room_for_texts = self.open.text_bytes + text_bytes < TEXT_BYTES_MAX;
            let room =
                if has_room_for_texts { CHANGES_MAX.saturating_sub(self.open.changes) } else { 0 };
            let end = latest.min(first.step | (ALIGN_STEPS - 1));
            let within = &rest[1..room.clamp(1, rest.len())];
            let length = 1 + within.partition_point(|change| change.step <= end);
            let (stretch, later) = rest.split_at(length);
            if !self.open.extend(stretch, [first.step, end], &self.ids, &trace.texts) {
                return Err(self.fault_in(rest));
            }
            self.last_step = stretch[length - 1].step;
            rest = later;
        }
        Ok(())
    }

    /// For changes whose steps fall somewhere.
    fn fault_in(&self, changes: &[Change]) -> Error {
        let mut last_step = self.last_step;
        let mut steps = changes.iter().map(|change| change.step);
        let falling = steps.find(|&step| step < std::mem::replace(&mut last_step, step));
        super::encoder::step_falls(falling.unwrap_or(last_step))
    }

    /// Ends the open chunk if it is due, now that a later step has come.
    fn end_chunk_before(&mut self, step: u64, pending: &mut Pending) {
        let open = &self.open;
        let aligned_end = self.last_step | (ALIGN_STEPS - 1);
        let changes_min = CHANGES_MIN
            .max(open.lanes.len() * CHANGES_MIN_PER_SIGNAL)
            .max(open.before_text_bytes / TEXT_BYTES_PER_CHANGE);
        let last_step = if step > aligned_end && open.changes >= changes_min {
            aligned_end
        } else if open.changes >= CHANGES_MAX || open.text_bytes >= TEXT_BYTES_MAX {
            self.last_step
        } else {
            return;
        };
        self.index = self.encode_open_chunk(last_step, true, pending);
        self.open.start_next(last_step + 1);
    }

    pub fn open_changes(&self) -> usize {
        self.open.changes
    }

    /// Whether the open chunk has grown past what a blob holds, within one step.
    pub fn is_overfull(&self) -> bool {
        self.open.text_bytes + self.open.before_text_bytes > crate::blob::BLOB_BYTES_MAX / 2
    }

    /// Ends the last chunk, and frees the room that it took.
    pub fn finish(&mut self, last_step: u64, pending: &mut Pending) {
        self.index = self.encode_open_chunk(last_step, true, pending);
        self.open = OpenChunk::default();
    }

    /// The index as it would be if the track ended at `last_step`.
    pub fn with_open_chunk(&mut self, last_step: u64, pending: &mut Pending) -> Index {
        self.encode_open_chunk(last_step, false, pending)
    }

    fn encode_open_chunk(
        &mut self,
        last_step: u64,
        is_final: bool,
        pending: &mut Pending,
    ) -> Index {
        let open = &self.open;
        let mut index = self.index.clone();
        if last_step < open.first_step || open.lanes.is_empty() {
            return index;
        }
        let signals = &mut self.catalog.signals;
        for (signal, lane) in signals.iter_mut().zip(&open.lanes) {
            if !lane.is_empty() {
                signal.ty = widen(signal.ty, lane.tag_set());
            }
        }
        let streams = is_final.then_some(self.streams.as_mut_slice());
        let (span, head) = self.encoder.encode(open, last_step, signals, streams, pending);
        add_entry(&mut index, span, head, pending);
        index
    }
}

/// The type of a signal that was declared as `ty` and has had values with these tags.
fn widen(ty: SignalType, tag_set: u8) -> SignalType {
    let has_only = |tags: &[Tag]| {
        tags.iter().fold(tag_set >> 1 << 1, |rest, &tag| rest & !(1 << tag as u8)) == 0
    };
    match ty {
        SignalType::Signed if has_only(&[Tag::Int]) => ty,
        SignalType::Unsigned if has_only(&[Tag::Int, Tag::Large]) => ty,
        SignalType::Float if has_only(&[Tag::Float]) => ty,
        SignalType::Bool if has_only(&[Tag::Bool]) => ty,
        SignalType::Text if has_only(&[Tag::Text]) => ty,
        _ => SignalType::Mixed,
    }
}
