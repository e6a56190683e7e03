//! Sets of numbers, as the conditions of a query leave them.

use std::ops::{Range, RangeInclusive};

use tracedb_model::Address;

/// A set of numbers, as sorted ranges that neither overlap nor touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spans(Vec<RangeInclusive<u64>>);

impl FromIterator<RangeInclusive<u64>> for Spans {
    fn from_iter<I: IntoIterator<Item = RangeInclusive<u64>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_unstable_by_key(|range| *range.start());
        ranges.dedup_by(|next, kept| {
            let joins = *next.start() <= kept.end().saturating_add(1);
            if joins {
                *kept = *kept.start()..=*kept.end().max(next.end());
            }
            joins
        });
        Self(ranges)
    }
}

impl From<RangeInclusive<u64>> for Spans {
    fn from(range: RangeInclusive<u64>) -> Self {
        Self::from_iter([range])
    }
}

impl Spans {
    pub fn all() -> Self {
        (0..=u64::MAX).into()
    }

    pub fn none() -> Self {
        Self(Vec::new())
    }

    pub fn is_all(&self) -> bool {
        self.0 == [0..=u64::MAX]
    }

    pub fn ranges(&self) -> &[RangeInclusive<u64>] {
        &self.0
    }

    #[inline]
    pub fn contains(&self, number: u64) -> bool {
        self.onward(number).first().is_some_and(|range| *range.start() <= number)
    }

    /// The ranges that end at or after a number.
    #[inline]
    pub fn onward(&self, number: u64) -> &[RangeInclusive<u64>] {
        &self.0[self.0.partition_point(|range| *range.end() < number)..]
    }

    /// Keeps only what `other` has too.
    pub fn narrow(&mut self, other: &Self) {
        let common = self.0.iter().flat_map(|ours| {
            let theirs = other.onward(*ours.start()).iter();
            let theirs = theirs.take_while(|theirs| theirs.start() <= ours.end());
            theirs.map(|theirs| *ours.start().max(theirs.start())..=*ours.end().min(theirs.end()))
        });
        *self = common.collect();
    }

    /// Whether one of these numbers lies in a range, or up to `reach` before it.
    pub(super) fn meets(&self, ranges: &[Range<Address>], reach: u64) -> bool {
        ranges.iter().any(|range| {
            let next = self.onward(range.start.0.saturating_sub(reach)).first();
            next.is_some_and(|next| *next.start() < range.end.0)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_agree_with_plain_sets() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut some = || -> Vec<RangeInclusive<u64>> {
                (0..random.usize(..5)).map(|_| random.u64(..30)..=random.u64(..30)).collect()
            };
            let lists = [some(), some()];
            let mut both = Spans::from_iter(lists[0].clone());
            both.narrow(&Spans::from_iter(lists[1].clone()));
            for number in 0..32 {
                let is_in =
                    |list: &Vec<RangeInclusive<u64>>| list.iter().any(|it| it.contains(&number));
                assert_eq!(both.contains(number), lists.iter().all(is_in));
                let is_near = (number.saturating_sub(2)..number + 3).any(|it| both.contains(it));
                assert_eq!(both.meets(&[Address(number)..Address(number + 3)], 2), is_near);
            }
        }
    }
}
