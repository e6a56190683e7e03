//! The changes of one signal in one chunk.

use tracedb_model::{Tag, Value};

use super::wire::Put;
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
        let numbers = (0..self.len()).filter(|&index| self.tags[index] != Tag::Text);
        let numbers = numbers.filter_map(|index| self.value(index).as_float());
        [numbers.clone().reduce(f64::min), numbers.reduce(f64::max)]
            .map(|end| end.map(Value::Float).unwrap_or_default())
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

    /// Spells the changes as hashes take them: each value, and between two the distance in steps.
    fn spell(&self, out: &mut Vec<u8>) {
        let Some(&first_step) = self.steps.first() else { return };
        out.packed(self.tags[0], self.bits[0], &self.texts);
        let mut previous = first_step;
        let later = self.steps[1..].iter().zip(&self.tags[1..]).zip(&self.bits[1..]);
        // Small integers gather here, each stored as one word with no branch on its length.
        let (mut batch, mut used) = ([0_u8; 256 + size_of::<u64>()], 0);
        for ((&step, &tag), &bits) in later {
            let (distance, coded) = (step - previous, super::wire::zigzag(bits));
            previous = step;
            let is_small = tag == Tag::Int && distance < 0x80 && coded < 1 << 21;
            if used >= 256 || !is_small {
                out.extend_from_slice(&batch[..std::mem::take(&mut used)]);
            }
            if is_small {
                let (two, three) = (u64::from(coded >= 1 << 7), u64::from(coded >= 1 << 14));
                let number = coded & 0x7F
                    | two << 7
                    | (coded >> 7 & 0x7F) << 8
                    | three << 15
                    | coded >> 14 << 16;
                let word = distance | (Tag::Int as u64) << 8 | number << 16;
                batch[used..][..size_of::<u64>()].copy_from_slice(&word.to_le_bytes());
                used += 3 + (two + three) as usize;
            } else {
                out.number(distance);
                out.packed(tag, bits, &self.texts);
            }
        }
        out.extend_from_slice(&batch[..used]);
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
            let (distance, bits) =
                (random.u64(1..200), (random.i64(..) >> random.u32(30..64)) as u64);
            step += distance;
            column.steps.push(step);
            column.tags.push(Tag::Int);
            column.bits.push(bits);
            if index > 0 {
                plain.number(distance);
            }
            plain.packed(Tag::Int, bits, &[]);
        }
        let mut fast = Vec::new();
        column.spell(&mut fast);
        assert_eq!(fast, plain);
    }
}
