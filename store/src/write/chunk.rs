//! Chooses an encoding for each column of a chunk, and hashes what the chunk means.

use tracedb_model::{Signal, SignalId, Tag, Value};

use super::pending::Pending;
use crate::Hash;
use crate::blob::{self, Blob};
use crate::codec::column::Column;
use crate::codec::dense::{self, Scale};
use crate::codec::grouped::{self, Key};
use crate::codec::head::{ColumnHead, DENSE_STEPS_MAX, Encoding, Head};
use crate::codec::sparse;
use crate::codec::wire::Put;
use crate::digest::Stream;
use crate::index::Span;

/// A column with fewer changes does not pay for a part of its own.
const OWN_PART_CHANGES_MIN: usize = 256;
/// A bit for each step pays once a signal changes at one step in this many.
const DENSE_STEPS_PER_CHANGE: usize = 16;
/// Reading one sparse column unpacks about this much.
const SHARED_PART_BYTES: usize = 1 << 15;
/// How often a column is packed both by step and by group, to see which is smaller.
const TRIAL_EVERY_CHUNKS: usize = 8;
const PROGRAM_COUNTERS: [&str; 4] = ["pc", "rip", "eip", "ip"];

pub struct Open<'a> {
    pub signals: &'a [Signal],
    pub before: &'a Column,
    pub columns: &'a [Column],
    pub first_step: u64,
    pub last_step: u64,
}

#[derive(Default)]
pub struct ChunkEncoder {
    ids_by_name: Vec<usize>,
    /// The signals that packed smaller by step at the last trial.
    ungrouped: Vec<bool>,
    chunks: usize,
    spelled: Vec<u8>,
    by_rank: Vec<u64>,
}

impl ChunkEncoder {
    /// Keeps the body, and returns the head. `streams` are given when the chunk is final.
    pub fn encode(
        &mut self,
        open: &Open,
        streams: Option<&mut Vec<Stream>>,
        pending: &mut Pending,
    ) -> (Span, Blob) {
        // Only final chunks may teach the encoder, or the bytes would depend on when commits fell.
        let lessons = streams.is_none().then(|| (self.ungrouped.clone(), self.chunks));
        let content = streams.map(|streams| self.hash(open, streams));
        let (head, body) = self.encode_columns(open);
        if let Some((ungrouped, chunks)) = lessons {
            self.ungrouped = ungrouped;
            self.chunks = chunks;
        }
        let count = open.columns.iter().map(Column::len).sum::<usize>() as u64;
        let span = Span { first_step: open.first_step, last_step: open.last_step, count, content };
        (span, Blob { links: vec![pending.keep_compressed(body)], content: head.encode() })
    }

    fn hash(&mut self, open: &Open, streams: &mut [Stream]) -> Hash {
        if self.ids_by_name.len() < open.signals.len() {
            self.ids_by_name.extend(self.ids_by_name.len()..open.signals.len());
            self.ids_by_name.sort_by_key(|&id| &open.signals[id].name);
        }
        self.spelled.clear();
        for &id in &self.ids_by_name {
            let column = &open.columns[id];
            if column.is_empty() && open.before.tags[id] == Tag::Unknown {
                continue;
            }
            self.spelled.string(open.signals[id].name.as_bytes());
            self.spelled.packed(open.before.tags[id], open.before.bits[id], &open.before.texts);
            column.spell_in_chunk(&mut self.spelled, &mut streams[id]);
        }
        blake3::hash(&self.spelled).into()
    }

    fn encode_columns(&mut self, open: &Open) -> (Head, Vec<u8>) {
        let Open { first_step, last_step, .. } = *open;
        let mut head =
            Head { first_step, last_step, before: open.before.clone(), ..Head::default() };
        let steps = (last_step - first_step < DENSE_STEPS_MAX).then(|| head.steps());
        let key = steps.and_then(|steps| find_key(open, steps));
        let ranks = key.as_ref().map(|(_, key)| key.ranks());
        let is_trial = self.chunks.is_multiple_of(TRIAL_EVERY_CHUNKS);
        self.chunks += 1;
        self.ungrouped.resize(open.columns.len(), false);
        let mut parts = Parts::default();
        for (id, column) in open.columns.iter().enumerate().filter(|(_, column)| !column.is_empty())
        {
            let extremes = column.extremes();
            let own_part = match (&key, &extremes, steps) {
                (Some((key_id, key)), ..) if *key_id == id => {
                    Some((Encoding::Key, blob::pack(&key.encode())))
                }
                (_, [Value::Int(least), Value::Int(greatest)], Some(steps))
                    if column.len() >= OWN_PART_CHANGES_MIN =>
                {
                    let scale = Scale::new(*least as i64, *greatest as i64);
                    self.pack_integers(open, id, scale, steps, ranks.as_deref(), is_trial)
                }
                _ => None,
            };
            let (encoding, part) = match own_part {
                Some((encoding, packed)) => (encoding, parts.add(packed)),
                None => parts.share(column, first_step),
            };
            let signal = SignalId(id as u32);
            head.columns.push(ColumnHead { signal, count: column.len(), extremes, part, encoding });
        }
        parts.close_shared();
        head.parts = parts.packed.iter().map(Vec::len).collect();
        (head, parts.packed.concat())
    }

    fn pack_integers(
        &mut self,
        open: &Open,
        id: usize,
        scale: Scale,
        steps: usize,
        ranks: Option<&[u32]>,
        is_trial: bool,
    ) -> Option<(Encoding, Vec<u8>)> {
        let column = &open.columns[id];
        let by_step =
            || (Encoding::Dense, blob::pack(&dense::encode(column, scale, open.first_step, steps)));
        let Some(ranks) = ranks else {
            return (column.len() * DENSE_STEPS_PER_CHANGE >= steps).then(by_step);
        };
        if self.ungrouped[id] && !is_trial {
            return Some(by_step());
        }
        self.by_rank.resize(steps, 0);
        let by_group =
            blob::pack(&grouped::encode(column, scale, open.first_step, ranks, &mut self.by_rank));
        let smaller = is_trial.then(by_step).filter(|(_, by_step)| by_step.len() <= by_group.len());
        self.ungrouped[id] = smaller.is_some();
        smaller.or(Some((Encoding::Grouped, by_group)))
    }
}

/// The program counter, if there is one that is known throughout and changes at most steps.
fn find_key(open: &Open, steps: usize) -> Option<(usize, Key)> {
    let is_key = |id: &usize| {
        let column = &open.columns[*id];
        column.len() >= OWN_PART_CHANGES_MIN.max(steps / 2)
            && PROGRAM_COUNTERS.iter().any(|name| open.signals[*id].name.eq_ignore_ascii_case(name))
            && column.is_integers()
            && (column.steps[0] == open.first_step || open.before.tags[*id] == Tag::Int)
    };
    let id = (0..open.columns.len()).find(is_key)?;
    Some((id, Key::new(&open.columns[id], open.before.bits[id], open.first_step, steps)?))
}

#[derive(Default)]
struct Parts {
    packed: Vec<Vec<u8>>,
    /// The part that sparse columns are being added to, and its bytes.
    shared: Option<(usize, Vec<u8>)>,
}

impl Parts {
    fn add(&mut self, packed: Vec<u8>) -> usize {
        self.packed.push(packed);
        self.packed.len() - 1
    }

    fn share(&mut self, column: &Column, first_step: u64) -> (Encoding, usize) {
        let (part, mut bytes) =
            self.shared.take().unwrap_or_else(|| (self.add(Vec::new()), Vec::new()));
        let start = bytes.len();
        sparse::encode(column, first_step, &mut bytes);
        let end = bytes.len();
        self.shared = Some((part, bytes));
        if end >= SHARED_PART_BYTES {
            self.close_shared();
        }
        (Encoding::Sparse(start..end), part)
    }

    fn close_shared(&mut self) {
        if let Some((part, bytes)) = self.shared.take() {
            self.packed[part] = blob::pack(&bytes);
        }
    }
}
