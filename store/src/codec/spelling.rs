//! Changes as hashes take them: each value, and between two the distance in steps.

use tracedb_model::Tag;
use tracedb_model::speed::with_wide_vectors;

use super::lane::{BLOCK_CHANGES, Block, Changes, Lane, near_distance, small_integer};
use super::wire::{Put, small_number, small_zigzag, zigzag};
use crate::digest::Stream;

/// Adds a signal's changes to what a chunk's hash is taken of, and to the signal's stream. The
/// lane's first distance counts from `origin`.
pub fn spell_in_chunk(
    lane: &Lane,
    origin: u64,
    texts: &[String],
    out: &mut Vec<u8>,
    stream: &mut Stream,
) {
    out.number(lane.len() as u64);
    let mut changes = lane.changes();
    if let Some(first) = changes.next() {
        let first_step = origin + first.distance;
        out.number(first_step);
        let start = out.len();
        out.packed(first.tag, first.bits, texts);
        spell::<true>(changes, texts, out);
        stream.add_changes(first_step..=lane.last_step(), &out[start..]);
    }
}

/// Spells each value, and `WITH_DISTANCES` its distance before it.
#[inline(never)]
pub fn spell<const WITH_DISTANCES: bool>(
    mut changes: Changes,
    texts: &[String],
    out: &mut Vec<u8>,
) {
    let mut room = Room::default();
    with_wide_vectors(
        #[inline(always)]
        || {
            while let Some(block) = changes.next_block() {
                match block {
                    Block::Small(words) => {
                        out.extend_from_slice(room.spell::<WITH_DISTANCES>(words))
                    }
                    Block::Any(changes) if changes.are_narrow() => {
                        spell_integers::<WITH_DISTANCES>(changes, out)
                    }
                    Block::Any(changes) => {
                        for change in changes {
                            if WITH_DISTANCES {
                                out.uneven_number(change.distance);
                            }
                            out.packed(change.tag, change.bits, texts);
                        }
                    }
                }
            }
        },
    );
}

/// For a block of integers. An integer's tag is spelled as a number would be.
#[inline(always)]
fn spell_integers<const WITH_DISTANCES: bool>(changes: Changes, out: &mut Vec<u8>) {
    let width = 2 + usize::from(WITH_DISTANCES);
    let count = changes.len();
    let mut numbers = [Tag::Int as u64; 3 * BLOCK_CHANGES];
    for (numbers, change) in numbers.chunks_exact_mut(width).zip(changes) {
        if WITH_DISTANCES {
            numbers[0] = change.distance;
        }
        numbers[width - 1] = zigzag(change.bits);
    }
    out.many_numbers(&numbers[..width * count]);
}

/// A block's changes take up to five bytes each. A power of two saves checks of bounds.
const SPELLED_BYTES: usize = 8 * BLOCK_CHANGES;

struct Room {
    values: [u32; BLOCK_CHANGES],
    lengths: [u32; BLOCK_CHANGES],
    spelled: [u8; SPELLED_BYTES + size_of::<u64>()],
}

impl Default for Room {
    fn default() -> Self {
        Self { values: [0; _], lengths: [0; _], spelled: [0; _] }
    }
}

impl Room {
    /// The first two loops run on vector instructions, and none branches on a number's length.
    #[inline(always)]
    fn spell<const WITH_DISTANCES: bool>(&mut self, words: &[u64]) -> &[u8] {
        let distance_bytes = usize::from(WITH_DISTANCES);
        for (value, &word) in self.values.iter_mut().zip(words) {
            *value = small_integer(word) as u32;
        }
        for (value, length) in self.values[..words.len()].iter_mut().zip(&mut self.lengths) {
            let (number, number_bytes) = small_number(small_zigzag(*value as i32));
            *value = Tag::Int as u32 | number << 8;
            *length = distance_bytes as u32 + 1 + number_bytes;
        }
        let mut used = 0;
        for ((value, &length), &word) in self.values.iter().zip(&self.lengths).zip(words) {
            let place = &mut self.spelled[used % SPELLED_BYTES..];
            place[0] = near_distance(word);
            place[distance_bytes..][..size_of::<u32>()].copy_from_slice(&value.to_le_bytes());
            used += length as usize;
        }
        &self.spelled[..used]
    }
}
