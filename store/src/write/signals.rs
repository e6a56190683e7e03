//! Turns a source's changes into columns, and cuts those into chunks.

use rustc_hash::FxHashMap;
use tracedb_model::{Change, Error, Result, Signal, SignalId, SignalType, Tag, Trace};

use super::chunk::{self, ChunkEncoder};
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
/// A chunk this large ends after any step, to bound memory.
const CHANGES_MAX: usize = 1 << 20;
const TEXT_BYTES_MAX: usize = 16 << 20;

#[derive(Default)]
pub struct SignalTrack {
    pub catalog: Catalog,
    pub index: Index,
    pub streams: Vec<Stream>,
    by_name: FxHashMap<String, SignalId>,
    /// Our id for each of the source's.
    ids: Vec<SignalId>,
    first_step: u64,
    /// The value of each signal before the open chunk.
    before: Column,
    /// The tags of a column's last integers are filled in only when it is read.
    columns: Vec<Column>,
    /// For each signal that is an integer now, when it was last set and to what.
    integers: Vec<Option<(u64, u64)>>,
    changes: usize,
    text_bytes: usize,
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
        Self {
            by_name: catalog
                .signals
                .iter()
                .map(|signal| signal.name.clone())
                .zip(catalog.ids())
                .collect(),
            columns: vec![Column::default(); catalog.signals.len()],
            integers: vec![None; catalog.signals.len()],
            first_step: through + 1,
            last_step: through + 1,
            catalog,
            index,
            streams,
            before,
            ..Self::default()
        }
    }

    /// Takes the signals and the labels out of the trace.
    pub fn declare(&mut self, trace: &mut Trace) -> Result<()> {
        self.ids.truncate(trace.first_signal as usize);
        self.by_name.reserve(trace.signals.len());
        self.columns.reserve(trace.signals.len());
        self.streams.reserve(trace.signals.len());
        self.catalog.signals.reserve(trace.signals.len());
        for signal in trace.signals.drain(..) {
            let id = match self.by_name.get(&signal.name) {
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
        if self.columns.len() == SIGNALS_MAX {
            return Err(Error::limit(format!("a run may have at most {SIGNALS_MAX} signals")));
        }
        let id = SignalId(self.columns.len() as u32);
        self.by_name.insert(signal.name.clone(), id);
        self.catalog.signals.push(signal);
        self.columns.push(Column::default());
        self.integers.push(None);
        self.streams.push(Stream::default());
        self.before.tags.push(Tag::Unknown);
        self.before.bits.push(0);
        Ok(id)
    }

    pub fn extend(&mut self, trace: &Trace, pending: &mut Pending) -> Result<()> {
        let mut last_step = self.last_step;
        let falls = |change: &&Change| change.step < std::mem::replace(&mut last_step, change.step);
        if let Some(change) = trace.changes.iter().find(falls) {
            return Err(super::encoder::step_falls(change.step));
        }
        // Takes stretches in which no chunk can end, since a test at each step is a branch that the
        // processor cannot foresee.
        let mut rest = &trace.changes[..];
        while let Some(first) = rest.first() {
            if first.step != self.last_step {
                self.end_chunk_before(first.step, pending);
            }
            let room =
                if trace.texts.is_empty() { CHANGES_MAX.saturating_sub(self.changes) } else { 0 };
            let aligned_end = first.step | (ALIGN_STEPS - 1);
            let length = rest[..room.clamp(1, rest.len())]
                .partition_point(|change| change.step <= aligned_end);
            let (stretch, later) = rest.split_at(length);
            rest = later;
            stretch.iter().for_each(|change| self.set(change, &trace.texts));
            self.last_step = stretch[length - 1].step;
        }
        Ok(())
    }

    #[inline]
    fn set(&mut self, change: &Change, texts: &[String]) {
        let id = self.ids[change.signal.index()].index();
        match &mut self.integers[id] {
            Some((step, bits)) if change.tag == Tag::Int && *step != change.step => {
                if *bits != change.bits {
                    *step = change.step;
                    *bits = change.bits;
                    self.columns[id].steps.push(change.step);
                    self.columns[id].bits.push(change.bits);
                    self.changes += 1;
                }
            }
            integer => {
                *integer = (change.tag == Tag::Int).then_some((change.step, change.bits));
                self.set_slowly(id, change, texts);
            }
        }
    }

    /// For all but one integer after another, at a later step.
    #[inline(never)]
    fn set_slowly(&mut self, id: usize, change: &Change, texts: &[String]) {
        let column = &mut self.columns[id];
        column.tags.resize(column.len(), Tag::Int);
        if column.steps.last() == Some(&change.step) {
            column.truncate(column.len() - 1);
            self.changes -= 1;
        }
        let (held, at) =
            column.len().checked_sub(1).map_or((&self.before, id), |last| (&*column, last));
        let is_same = held.tags[at] == change.tag
            && match change.tag {
                Tag::Text => held.texts[held.bits[at] as usize] == texts[change.bits as usize],
                _ => held.bits[at] == change.bits,
            };
        if is_same {
            return;
        }
        let mut bits = change.bits;
        if change.tag == Tag::Text {
            let text = &texts[bits as usize];
            bits = column.texts.len() as u64;
            column.texts.push(text.clone());
            self.text_bytes += text.len() + size_of::<String>();
        }
        column.steps.push(change.step);
        column.tags.push(change.tag);
        column.bits.push(bits);
        self.changes += 1;
    }

    /// Ends the open chunk if it is due, now that a later step has come.
    fn end_chunk_before(&mut self, step: u64, pending: &mut Pending) {
        let aligned_end = self.last_step | (ALIGN_STEPS - 1);
        if step > aligned_end
            && self.changes >= CHANGES_MIN.max(self.columns.len() * CHANGES_MIN_PER_SIGNAL)
        {
            self.close(aligned_end, pending);
        } else if self.changes >= CHANGES_MAX || self.text_bytes >= TEXT_BYTES_MAX {
            self.close(self.last_step, pending);
        }
    }

    /// Whether the open chunk has grown past what a blob holds, within one step.
    pub fn is_overfull(&self) -> bool {
        self.text_bytes + self.before.texts.iter().map(String::len).sum::<usize>()
            > crate::blob::BLOB_BYTES_MAX / 2
    }

    /// Ends the open chunk for good.
    pub fn close(&mut self, last_step: u64, pending: &mut Pending) {
        self.index = self.encode_open_chunk(last_step, true, pending);
        let mut after = Column::default();
        for (id, column) in self.columns.iter_mut().enumerate() {
            let (held, at) =
                column.len().checked_sub(1).map_or((&self.before, id), |last| (&*column, last));
            let (tag, mut bits) = (held.tags[at], held.bits[at]);
            if tag == Tag::Text {
                after.texts.push(held.texts[bits as usize].clone());
                bits = after.texts.len() as u64 - 1;
            }
            after.tags.push(tag);
            after.bits.push(bits);
            // Keep the room that a busy signal needs again, and free that of one gone quiet.
            if column.len() * 4 < column.steps.capacity() {
                *column = Column::default();
            }
            column.truncate(0);
            column.texts.clear();
        }
        self.before = after;
        self.first_step = last_step + 1;
        self.changes = 0;
        self.text_bytes = 0;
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
        self.columns.iter_mut().for_each(|column| column.tags.resize(column.len(), Tag::Int));
        let mut index = self.index.clone();
        if last_step < self.first_step || self.columns.is_empty() {
            return index;
        }
        for (signal, column) in self.catalog.signals.iter_mut().zip(&self.columns) {
            if !column.is_empty() {
                signal.ty = widen(signal.ty, column.tag_set());
            }
        }
        let open = chunk::Open {
            signals: &self.catalog.signals,
            before: &self.before,
            columns: &self.columns,
            first_step: self.first_step,
            last_step,
        };
        let (span, head) =
            self.encoder.encode(&open, is_final.then_some(&mut self.streams), pending);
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
