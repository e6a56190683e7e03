//! The changes of one signal in one chunk.

use tracedb_model::{Tag, Value};

use super::wire::{Put, zigzag};
use crate::digest::Stream;

/// The changes of one signal in one chunk, in the form of [`Value::pack`]. The steps rise.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Column {
    pub steps: Vec<u64>,
    pub tags: Vec<Tag>,
    pub bits: Vec<u64>,
    pub texts: Vec<String>,
}

impl Column {
    pub(crate) fn of_integers(steps: Vec<u64>, bits: Vec<u64>) -> Self {
        Self { tags: vec![Tag::Int; steps.len()], steps, bits, texts: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn value(&self, index: usize) -> Value {
        Value::unpack(self.tags[index], self.bits[index], &self.texts)
    }

    /// How many of the changes are at or before `step`.
    pub fn count_through(&self, step: u64) -> usize {
        self.steps.partition_point(|&at| at <= step)
    }

    /// Whether every value has the tag [`Tag::Int`].
    pub fn is_integers(&self) -> bool {
        self.tag_set() & !(1 << Tag::Int as u8) == 0
    }

    /// A bit for each tag that occurs.
    pub(crate) fn tag_set(&self) -> u8 {
        let first = self.tags.first().copied().unwrap_or(Tag::Int);
        // The common answer, by a loop that the compiler vectorises.
        if self.tags.iter().fold(0, |others, &tag| others | (tag as u8 ^ first as u8)) == 0 {
            return 1 << first as u8;
        }
        self.tags.iter().fold(0, |set, &tag| set | 1 << tag as u8)
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        self.steps.truncate(length);
        self.tags.truncate(length);
        self.bits.truncate(length);
    }

    /// The least and the greatest number, or unknown twice.
    pub(crate) fn extremes(&self) -> [Value; 2] {
        if self.is_integers() && !self.is_empty() {
            let widen = |(low, high): (i64, i64), &bits: &u64| {
                (low.min(bits as i64), high.max(bits as i64))
            };
            let (low, high) = self.bits.iter().fold((i64::MAX, i64::MIN), widen);
            return [low.into(), high.into()];
        }
        let numbers = self.tags.iter().zip(&self.bits).filter_map(|(&tag, &bits)| match tag {
            Tag::Int => Some(bits as i64 as f64),
            Tag::Text => None,
            _ => Value::unpack(tag, bits, &[]).as_float(),
        });
        let widen = |[low, high]: [f64; 2], [least, greatest]: [f64; 2]| {
            [low.min(least), high.max(greatest)]
        };
        let ends = numbers.map(|number| [number; 2]).reduce(widen);
        ends.map(|ends| ends.map(Value::Float)).unwrap_or_default()
    }

    /// Adds the changes to what a chunk's hash is taken of, and to their signal's stream.
    pub(crate) fn spell_in_chunk(&self, out: &mut Vec<u8>, stream: &mut Stream) {
        out.number(self.len() as u64);
        if let Some(&first_step) = self.steps.first() {
            out.number(first_step);
            let start = out.len();
            self.spell(out);
            stream.add_changes(self, &out[start..]);
        }
    }

    /// Spells one change or more as hashes take them: each value, and between two the distance.
    fn spell(&self, out: &mut Vec<u8>) {
        out.packed(self.tags[0], self.bits[0], &self.texts);
        let mut next = 1;
        while next < self.len() {
            next += self.spell_small(next, out);
            if next < self.len() {
                out.number(self.steps[next] - self.steps[next - 1]);
                out.packed(self.tags[next], self.bits[next], &self.texts);
                next += 1;
            }
        }
    }

    /// Spells some small integers from `first` on, each as one word with no branch on its length.
    /// Returns how many.
    #[inline(never)]
    fn spell_small(&self, first: usize, out: &mut Vec<u8>) -> usize {
        const BATCH_BYTES: usize = 512;
        const BATCH: usize = BATCH_BYTES / 5;
        let end = self.len().min(first + BATCH);
        let (steps, tags, bits) =
            (&self.steps[first - 1..end], &self.tags[first..end], &self.bits[first..end]);
        let (mut batch, mut used, mut count) = ([0_u8; BATCH_BYTES + size_of::<u64>()], 0, 0);
        while count < tags.len() {
            let (distance, coded) = (steps[count + 1] - steps[count], zigzag(bits[count]));
            if distance >> 7 | coded >> 21 | (tags[count] as u64 ^ Tag::Int as u64) != 0 {
                break;
            }
            // Seven bits to a byte, with the top bit set on each byte but the last.
            let spread = coded + (coded & !0x7F) + 2 * (coded & !0x3FFF);
            let (two, three) = (u64::from(coded >= 1 << 7), u64::from(coded >= 1 << 14));
            let word = distance | (Tag::Int as u64) << 8 | (spread | two << 7 | three << 15) << 16;
            batch[used % BATCH_BYTES..][..size_of::<u64>()].copy_from_slice(&word.to_le_bytes());
            used += 3 + (two + three) as usize;
            count += 1;
        }
        out.extend_from_slice(&batch[..used]);
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_spelling_is_the_plain_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut column, mut plain, mut step) = (Column::default(), Vec::new(), 0);
        for index in 0..5000 {
            // The first half has long stretches of small integers.
            let is_rare = index > 2500 || random.u8(..) == 0;
            let (distances, shifts) = if is_rare { (1..200, 30..64) } else { (1..128, 43..64) };
            let (distance, bits) =
                (random.u64(distances), (random.i64(..) >> random.u32(shifts)) as u64);
            let tag = if is_rare && random.bool() { Tag::Float } else { Tag::Int };
            step += distance;
            column.steps.push(step);
            column.tags.push(tag);
            column.bits.push(bits);
            if index > 0 {
                plain.number(distance);
            }
            plain.packed(tag, bits, &[]);
        }
        let mut fast = Vec::new();
        column.spell(&mut fast);
        assert_eq!(fast, plain);
    }
}
