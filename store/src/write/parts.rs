//! The packed parts of a chunk's body. A busy column has its own, and sparse columns share them.

use crate::blob;
use crate::codec::head::Encoding;
use crate::codec::lane::Lane;
use crate::codec::sparse;

/// Reading one sparse column unpacks its whole part, but larger parts pack smaller and sooner. The
/// reader also decodes the head, where each column costs about as much as unpacking this many bytes.
const SHARED_BYTES_PER_COLUMN: usize = 64;
const SHARED_BYTES_MIN: usize = 1 << 15;
const SHARED_BYTES_MAX: usize = 3 << 16;

pub struct Parts<'a> {
    packed: Vec<Vec<u8>>,
    /// Those of the chunk's lanes.
    texts: &'a [String],
    /// The part that sparse columns are being added to, and its bytes.
    shared_part: Option<usize>,
    shared: Vec<u8>,
    /// A shared part ends once it has this many bytes.
    full_bytes: usize,
    /// Whether large parts are packed at the fast level. The chunk's first one decides.
    is_fast: Option<bool>,
}

impl<'a> Parts<'a> {
    pub fn new(columns: usize, texts: &'a [String]) -> Self {
        let full_bytes =
            (columns * SHARED_BYTES_PER_COLUMN).clamp(SHARED_BYTES_MIN, SHARED_BYTES_MAX);
        Self {
            packed: Vec::new(),
            texts,
            shared_part: None,
            shared: Vec::new(),
            full_bytes,
            is_fast: None,
        }
    }

    /// Adds a column's own part, and gives its index.
    pub fn add(&mut self, packed: Vec<u8>) -> usize {
        self.packed.push(packed);
        self.packed.len() - 1
    }

    /// Adds a column to a shared part, and gives the index of that.
    pub fn share(&mut self, lane: &Lane) -> (Encoding, usize) {
        let part = self.shared_part.unwrap_or_else(|| self.add(Vec::new()));
        self.shared_part = Some(part);
        let start = self.shared.len();
        sparse::encode(lane, self.texts, &mut self.shared);
        let end = self.shared.len();
        if end >= self.full_bytes {
            self.close_shared();
        }
        (Encoding::Sparse(start..end), part)
    }

    pub fn finish(mut self) -> Vec<Vec<u8>> {
        self.close_shared();
        self.packed
    }

    fn close_shared(&mut self) {
        let Some(part) = self.shared_part.take() else { return };
        // Only a part that has gained by its size may be able to spare the bytes.
        let is_large = self.full_bytes.min(self.shared.len()) == SHARED_BYTES_MAX;
        let is_fast =
            is_large && *self.is_fast.get_or_insert_with(|| packs_well_fast(&self.shared));
        self.packed[part] =
            if is_fast { blob::pack_fast(&self.shared) } else { blob::pack(&self.shared) };
        self.shared.clear();
    }
}

/// Whether the fast level packs a large part as small as the usual one packs it in small parts.
fn packs_well_fast(part: &[u8]) -> bool {
    let in_small_parts = part.chunks(SHARED_BYTES_MIN).map(|small| blob::pack(small).len()).sum();
    blob::pack_fast(part).len() <= in_small_parts
}

#[cfg(test)]
mod tests {
    use tracedb_model::Tag;

    use super::*;

    #[test]
    fn each_column_is_read_back_from_parts_of_any_size() {
        let mut random = fastrand::Rng::with_seed(0);
        for (columns, changes_max) in [(1, 2), (20, 20_000), (1000, 200), (4000, 200)] {
            let mut parts = Parts::new(columns, &[]);
            let mut added = Vec::new();
            for _ in 0..columns {
                let values: Vec<_> =
                    (0..random.usize(1..changes_max)).map(|_| random.u64(..300)).collect();
                let mut lane = Lane::with_room(0);
                (0..).zip(&values).for_each(|(step, &value)| lane.push(step, (Tag::Int, value)));
                added.push((parts.share(&lane), values));
                if random.u8(..100) == 0 {
                    parts.add(blob::pack(b"a column's own"));
                }
            }
            let unpacked: Vec<_> =
                parts.finish().iter().map(|part| blob::unpack(part).unwrap()).collect();
            for ((encoding, part), values) in added {
                let Encoding::Sparse(range) = encoding else { panic!("{encoding:?}") };
                assert!(range.start < SHARED_BYTES_MAX);
                let column = sparse::decode(&unpacked[part][range], 0, values.len()).unwrap();
                assert_eq!(column.bits, values);
            }
        }
    }
}
