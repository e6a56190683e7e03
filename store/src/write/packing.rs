//! Learns how each column that has a part of its own packs best.
//!
//! Now and then a chunk is a trial, which packs such columns in each way. The chunks that follow
//! pack as it showed.

use crate::blob;
use crate::codec::dense::{self, Scale};
use crate::codec::grouped;
use crate::codec::head::Encoding;
use crate::codec::lane::Lane;

const TRIAL_EVERY_CHUNKS: usize = 32;
/// Packing fast may cost such columns one byte in this many.
const BYTES_PER_BYTE_LOST: usize = 32;

/// A column of integers.
pub struct Integers<'a> {
    pub lane: &'a Lane,
    pub scale: Scale,
    /// The length of the chunk.
    pub steps: usize,
    /// The rank of each step, if the chunk has a key.
    pub ranks: Option<&'a [u32]>,
}

/// What trials have shown of a signal.
#[derive(Clone, Copy, Default)]
struct Lesson {
    /// It packs smaller by step than by group.
    is_ungrouped: bool,
    /// It loses little at the fast level.
    is_fast: bool,
}

#[derive(Clone, Default)]
pub struct Packer {
    /// By signal id.
    lessons: Vec<Lesson>,
    chunks: usize,
    trial: Option<Trial>,
}

#[derive(Clone, Default)]
struct Trial {
    packed_bytes: usize,
    /// The bytes that the fast level would add to a column, and its signal.
    losses: Vec<(usize, usize)>,
}

impl Packer {
    pub fn start_chunk(&mut self, signals: usize) {
        self.trial = self.chunks.is_multiple_of(TRIAL_EVERY_CHUNKS).then(Trial::default);
        self.chunks += 1;
        self.lessons.resize(signals, Lesson::default());
    }

    /// After a trial, gives the fast level to the columns that lose least by it.
    pub fn end_chunk(&mut self) {
        let Some(mut trial) = self.trial.take() else { return };
        self.lessons.iter_mut().for_each(|lesson| lesson.is_fast = false);
        trial.losses.sort_unstable();
        let mut lost = 0;
        for (loss, id) in trial.losses {
            lost += loss;
            self.lessons[id].is_fast = lost <= trial.packed_bytes / BYTES_PER_BYTE_LOST;
        }
    }

    /// Packs an encoded column.
    pub fn pack(&mut self, id: usize, encoded: &[u8]) -> Vec<u8> {
        if self.trial.is_none() && self.lessons[id].is_fast {
            return blob::pack_fast(encoded);
        }
        let packed = blob::pack(encoded);
        self.try_fast(id, encoded, &packed);
        packed
    }

    /// Encodes a column by step or by group, and packs it. `room` is memory to work in.
    pub fn pack_integers(
        &mut self,
        id: usize,
        column: &Integers,
        room: &mut Vec<u8>,
    ) -> (Encoding, Vec<u8>) {
        let Integers { lane, scale, steps, ranks } = *column;
        let by_step = || dense::encode(lane, scale, steps);
        let Some(ranks) = ranks.filter(|_| self.trial.is_some() || !self.lessons[id].is_ungrouped)
        else {
            return (Encoding::Dense, self.pack(id, &by_step()));
        };
        let by_group = grouped::encode(lane, scale, ranks, room);
        if self.trial.is_none() {
            return (Encoding::Grouped, self.pack(id, &by_group));
        }
        let with_packed = |encoding, encoded: Vec<u8>| (encoding, blob::pack(&encoded), encoded);
        let (encoding, packed, encoded) = std::cmp::min_by_key(
            with_packed(Encoding::Dense, by_step()),
            with_packed(Encoding::Grouped, by_group),
            |(_, packed, _)| packed.len(),
        );
        self.lessons[id].is_ungrouped = encoding == Encoding::Dense;
        self.try_fast(id, &encoded, &packed);
        (encoding, packed)
    }

    /// In a trial, notes what the fast level would add to `packed`.
    fn try_fast(&mut self, id: usize, encoded: &[u8], packed: &[u8]) {
        if let Some(trial) = &mut self.trial {
            trial.packed_bytes += packed.len();
            trial.losses.push((blob::pack_fast(encoded).len().saturating_sub(packed.len()), id));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_that_loses_much_is_not_packed_fast() {
        let mut random = fastrand::Rng::with_seed(0);
        let mut noise = vec![0; 1 << 16];
        random.fill(&mut noise);
        // It repeats itself from further back than the fast level looks.
        let echo = [&noise[..], &vec![0; 1 << 20], &noise].concat();
        let columns = [noise, echo];
        assert!(blob::pack_fast(&columns[1]).len() > blob::pack(&columns[1]).len() * 3 / 2);

        let mut packer = Packer::default();
        for _chunk in 0..2 {
            packer.start_chunk(columns.len());
            for (id, column) in columns.iter().enumerate() {
                let packed = packer.pack(id, column);
                assert_eq!(packed.len(), blob::pack(column).len());
                assert_eq!(blob::unpack(&packed).unwrap(), *column);
            }
            packer.end_chunk();
            assert!(packer.lessons[0].is_fast && !packer.lessons[1].is_fast);
        }
    }
}
