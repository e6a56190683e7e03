//! The changes of one signal in one chunk.

use tracedb_model::{Tag, Value};

use super::lane::Lane;
use super::spelling;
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
        // With no early exit, the compiler vectorises it.
        self.tags.iter().fold(true, |all, &tag| all & (tag == Tag::Int))
    }

    pub(crate) fn truncate(&mut self, length: usize) {
        self.steps.truncate(length);
        self.tags.truncate(length);
        self.bits.truncate(length);
    }

    /// The least and the greatest number, or unknown twice.
    pub(crate) fn extremes(&self) -> [Value; 2] {
        extremes_of(
            self.tags.iter().copied().zip(self.bits.iter().copied()),
            self.is_integers() && !self.is_empty(),
        )
    }

    /// Adds the changes to what a chunk's hash is taken of, and to their signal's stream.
    pub(crate) fn spell_in_chunk(&self, out: &mut Vec<u8>, stream: &mut Stream) {
        let mut lane = Lane::with_room(self.len());
        for (&step, (&tag, &bits)) in self.steps.iter().zip(self.tags.iter().zip(&self.bits)) {
            lane.push(step, (tag, bits));
        }
        spelling::spell_in_chunk(&lane, 0, &self.texts, out, stream);
    }
}

/// The least and the greatest number, or unknown twice. With `is_integers` there is one at least.
#[inline]
pub(super) fn extremes_of(
    values: impl Iterator<Item = (Tag, u64)>,
    is_integers: bool,
) -> [Value; 2] {
    if is_integers {
        let widen = |(low, high): (i64, i64), (_, bits): (Tag, u64)| {
            (low.min(bits as i64), high.max(bits as i64))
        };
        let (low, high) = values.fold((i64::MAX, i64::MIN), widen);
        return [low.into(), high.into()];
    }
    let numbers = values.filter_map(|(tag, bits)| match tag {
        Tag::Int => Some(bits as i64 as f64),
        Tag::Text => None,
        _ => Value::unpack(tag, bits, &[]).as_float(),
    });
    let widen =
        |[low, high]: [f64; 2], [least, greatest]: [f64; 2]| [low.min(least), high.max(greatest)];
    let ends = numbers.map(|number| [number; 2]).reduce(widen);
    ends.map(|ends| ends.map(Value::Float)).unwrap_or_default()
}
