//! What a state may be kept for, and the numbers that stand for it.

use tracedb_model::play::Way;

use crate::pools::Pool;
use crate::rig::UNKNOWN;

/// Up to here each value counts by itself, and beyond in sixteen buckets to a doubling.
const EXACT_BITS: u32 = 9;
const BUCKET_BITS: u32 = 4;
const NEGATIVE: u64 = 1 << 11;

const VALUE_CLAIM: u64 = 1 << 63;
const PLACE_CLAIM: u64 = 1 << 62;
const GAUGE_SHIFT: u32 = 16;

/// Something that a state shows. Of two states that show it, the one with more merit is the
/// better, and then the one that fewer beats lead to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    pub key: u64,
    pub pool: Pool,
    pub merit: i64,
    pub depth: u32,
    /// A state that is only better at this is no news, as a later value of a clock is not.
    pub is_routine: bool,
}

/// A mark that the inputs which are written must keep. Its number is its mark's key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    Code(Way),
    Value { gauge: usize, bucket: u64 },
    Place(u32),
}

impl Claim {
    pub fn key(self) -> u64 {
        match self {
            Self::Code(way) => way.0 & (PLACE_CLAIM - 1),
            Self::Value { gauge, bucket } => VALUE_CLAIM | (gauge as u64) << GAUGE_SHIFT | bucket,
            Self::Place(place) => PLACE_CLAIM | u64::from(place),
        }
    }

    pub fn of(key: u64) -> Self {
        if key & VALUE_CLAIM != 0 {
            let gauge = ((key - VALUE_CLAIM) >> GAUGE_SHIFT) as usize;
            Self::Value { gauge, bucket: key & ((1 << GAUGE_SHIFT) - 1) }
        } else if key & PLACE_CLAIM != 0 {
            Self::Place(key as u32)
        } else {
            Self::Code(Way(key))
        }
    }
}

/// Keeps the keys of different sorts of mark apart.
#[derive(Clone, Copy)]
pub(crate) enum Sort {
    Count = 1,
    Record,
    RecordBeside,
    Pair,
    Fact,
    Progress,
    Line,
    Effect,
    Circumstance,
}

impl Sort {
    #[inline]
    pub fn key<const N: usize>(self, parts: [u64; N]) -> u64 {
        parts.into_iter().fold(self as u64, mix)
    }
}

/// An end of a gauge's range.
#[derive(Clone, Copy)]
pub(crate) enum Extreme {
    Least,
    Most,
}

impl Extreme {
    pub const BOTH: [Self; 2] = [Self::Least, Self::Most];

    pub fn key(self, gauge: usize) -> u64 {
        Sort::Record.key([gauge as u64, self as u64])
    }

    /// It also turns a merit back into its value.
    pub fn merit(self, value: i64) -> i64 {
        match self {
            Self::Least => value.saturating_neg(),
            Self::Most => value,
        }
    }
}

/// A hash of two numbers, which is the same on every host.
#[inline]
pub(crate) fn mix(first: u64, second: u64) -> u64 {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    let mixed = (first.wrapping_mul(ODD).rotate_left(29) ^ second).wrapping_mul(ODD);
    mixed ^ mixed >> 32
}

/// None for an unknown value.
pub(crate) fn bucket(value: i64) -> Option<u64> {
    let size = value.unsigned_abs();
    let sign = if value < 0 { NEGATIVE } else { 0 };
    if value == UNKNOWN {
        return None;
    }
    if size >> EXACT_BITS == 0 {
        return Some(sign | size);
    }
    let doublings = size.ilog2() - EXACT_BITS;
    let within = size >> (size.ilog2() - BUCKET_BITS) & ((1 << BUCKET_BITS) - 1);
    Some(sign | ((1 << EXACT_BITS) + u64::from(doublings << BUCKET_BITS) + within))
}

/// One bit for how often a way was gone in a beat, in the classes of AFL. Once has none.
#[inline]
pub(crate) fn count_class(count: u32) -> u8 {
    match count {
        ..=1 => 0,
        2 => 1,
        3 => 2,
        4..8 => 4,
        8..16 => 8,
        16..32 => 16,
        32..128 => 32,
        128.. => 64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_rise_with_values_and_keep_signs_apart() {
        let sizes = (0..63).flat_map(|bits| [(1_i64 << bits) - 1, 1 << bits]).chain([i64::MAX]);
        let buckets: Vec<u64> = sizes.map(|size| bucket(size).unwrap()).collect();
        assert!(buckets.is_sorted() && buckets.iter().all(|&bucket| bucket < NEGATIVE));
        assert_eq!([511, 512, 543, 544].map(bucket), [511, 512, 512, 513].map(Some));
        assert_ne!(bucket(-7), bucket(7));
        assert_eq!(bucket(UNKNOWN), None);
    }

    #[test]
    fn a_claim_is_read_back_from_its_key() {
        let value = Claim::Value { gauge: 255, bucket: bucket(-i64::MAX).unwrap() };
        for claim in [Claim::Code(Way::of_branch(1 << 48, true)), value, Claim::Place(u32::MAX)] {
            assert_eq!(Claim::of(claim.key()), claim);
        }
    }
}
