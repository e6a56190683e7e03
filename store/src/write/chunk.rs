//! Chooses an encoding for each column of a chunk, and hashes what the chunk means.

use tracedb_model::speed::prefetch;
use tracedb_model::{Signal, SignalId, Tag, Value};

use super::open::OpenChunk;
use super::packing::{Integers, Packer};
use super::parts::Parts;
use super::pending::Pending;
use super::texts;
use crate::Hash;
use crate::blob::Blob;
use crate::codec::dense::Scale;
use crate::codec::grouped::Key;
use crate::codec::head::{ColumnHead, DENSE_STEPS_MAX, Encoding, HeadBuilder};
use crate::codec::spelling;
use crate::codec::wire::Put;
use crate::digest::Stream;
use crate::index::Span;

/// A column with fewer changes does not pay for a part of its own.
const OWN_PART_CHANGES_MIN: usize = 256;
/// A bit for each step pays once a signal changes at one step in this many.
const DENSE_STEPS_PER_CHANGE: usize = 16;
/// Shorter columns pack smaller together, since many are alike.
const DENSE_CHANGES_MIN: usize = 1 << 12;
/// What is spelled is hashed in multiples of this, while it is in the processor's cache.
const HASHED_AT_ONCE_BYTES: usize = 1 << 16;
const PROGRAM_COUNTERS: [&str; 4] = ["pc", "rip", "eip", "ip"];

#[derive(Default)]
pub struct ChunkEncoder {
    ids_by_name: Vec<u32>,
    packer: Packer,
    spelled: Vec<u8>,
    by_rank: Vec<u8>,
}

impl ChunkEncoder {
    /// Keeps the body, and returns the head. `streams` are given when the chunk is final.
    pub fn encode(
        &mut self,
        open: &OpenChunk,
        last_step: u64,
        signals: &[Signal],
        streams: Option<&mut [Stream]>,
        pending: &mut Pending,
    ) -> (Span, Blob) {
        // Only final chunks may teach the encoder, or the bytes would depend on when commits fell.
        let untaught = streams.is_none().then(|| self.packer.clone());
        let content = streams.map(|streams| self.hash(open, signals, streams));
        let first_step = open.first_step;
        let distance = last_step - first_step;
        let steps = (distance < DENSE_STEPS_MAX).then(|| distance as usize + 1);
        let mut head = HeadBuilder::default();
        let parts = self.encode_columns(open, signals, steps, &mut head);
        if let Some(packer) = untaught {
            self.packer = packer;
        }
        let mut links = vec![pending.keep_compressed(parts.concat())];
        links.extend(texts::add_before(open, &mut head, pending));
        let span = Span { first_step, last_step, count: open.changes as u64, content };
        (span, Blob { links, content: head.finish(first_step, last_step, &parts) })
    }

    fn hash(&mut self, open: &OpenChunk, signals: &[Signal], streams: &mut [Stream]) -> Hash {
        if self.ids_by_name.len() < signals.len() {
            self.ids_by_name.extend(self.ids_by_name.len() as u32..signals.len() as u32);
            self.ids_by_name.sort_by_key(|&id| &signals[id as usize].name);
        }
        let mut hasher = blake3::Hasher::new();
        let spelled = &mut self.spelled;
        spelled.clear();
        let is_known =
            |&id: &usize| !open.lanes[id].is_empty() || open.before.tags[id] != Tag::Unknown;
        let mut ids = self.ids_by_name.iter().map(|&id| id as usize).filter(is_known).peekable();
        while let Some(id) = ids.next() {
            if let Some(&next) = ids.peek() {
                open.lanes[next].prefetch();
                prefetch(streams, next);
                prefetch(signals[next].name.as_bytes(), 0);
            }
            let lane = &open.lanes[id];
            spelled.string(signals[id].name.as_bytes());
            spelled.packed(open.before.tags[id], open.before.bits[id], &open.before.texts);
            spelling::spell_in_chunk(lane, open.first_step, &open.texts, spelled, &mut streams[id]);
            let whole = spelled.len() / HASHED_AT_ONCE_BYTES * HASHED_AT_ONCE_BYTES;
            if whole > 0 {
                hasher.update(&spelled[..whole]);
                spelled.drain(..whole);
            }
        }
        hasher.update(spelled).finalize().into()
    }

    /// Gives the packed parts. `steps` is the chunk's length, if it may have a bit for each step.
    fn encode_columns(
        &mut self,
        open: &OpenChunk,
        signals: &[Signal],
        steps: Option<usize>,
        head: &mut HeadBuilder,
    ) -> Vec<Vec<u8>> {
        let key = steps.and_then(|steps| find_key(open, signals, steps));
        let ranks = key.as_ref().map(|(_, key)| key.ranks());
        self.packer.start_chunk(open.lanes.len());
        let columns = open.lanes.iter().filter(|lane| !lane.is_empty()).count();
        let mut parts = Parts::new(columns, &open.texts);
        let mut lanes =
            open.lanes.iter().enumerate().filter(|(_, lane)| !lane.is_empty()).peekable();
        while let Some((id, lane)) = lanes.next() {
            if let Some((_, next)) = lanes.peek() {
                next.prefetch();
            }
            let extremes = lane.extremes();
            let own_part = match (&key, &extremes, steps) {
                (Some((key_id, key)), ..) if *key_id == id => {
                    Some((Encoding::Key, self.packer.pack(id, &key.encode())))
                }
                (_, [Value::Int(least), Value::Int(greatest)], Some(steps))
                    if lane.len() >= OWN_PART_CHANGES_MIN =>
                {
                    let scale = Scale::new(*least as i64, *greatest as i64);
                    let column = Integers { lane, scale, steps, ranks: ranks.as_deref() };
                    pays_for_part(&column)
                        .then(|| self.packer.pack_integers(id, &column, &mut self.by_rank))
                }
                _ => None,
            };
            let (encoding, part) = match own_part {
                Some((encoding, packed)) => (encoding, parts.add(packed)),
                None => parts.share(lane),
            };
            let signal = SignalId(id as u32);
            head.add_column(&ColumnHead { signal, count: lane.len(), extremes, part, encoding });
        }
        self.packer.end_chunk();
        parts.finish()
    }
}

/// Whether a column packs better on its own than in a shared part.
fn pays_for_part(column: &Integers) -> bool {
    let changes_min = DENSE_CHANGES_MIN.max(column.steps.div_ceil(DENSE_STEPS_PER_CHANGE));
    column.ranks.is_some() || column.lane.len() >= changes_min
}

/// The program counter, if there is one that is known throughout and changes at most steps.
fn find_key(open: &OpenChunk, signals: &[Signal], steps: usize) -> Option<(usize, Key)> {
    let is_key = |&id: &usize| {
        let lane = &open.lanes[id];
        let changes_at_once = || lane.placed().next().is_some_and(|(place, _)| place == 0);
        lane.len() >= OWN_PART_CHANGES_MIN.max(steps / 2)
            && PROGRAM_COUNTERS.iter().any(|name| signals[id].name.eq_ignore_ascii_case(name))
            && lane.is_integers()
            && (changes_at_once() || open.before.tags[id] == Tag::Int)
    };
    let id = (0..open.lanes.len()).find(is_key)?;
    Some((id, Key::new(&open.lanes[id], open.before.bits[id], steps)?))
}
