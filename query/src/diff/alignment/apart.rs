//! Which pairs of signals differ already, at places that never fall.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Counts them without a look at each pair, since the question comes at every new difference.
pub struct Apart {
    /// The end of each pair's last disagreement.
    ends: Vec<Option<u64>>,
    /// Each pair that may still differ, once, with its end or an earlier one.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
    is_waiting: Vec<bool>,
}

impl Apart {
    pub fn new(ends: Vec<Option<u64>>) -> Self {
        let waiting = (0..ends.len()).filter_map(|pair| Some(Reverse((ends[pair]?, pair))));
        Self {
            waiting: waiting.collect(),
            is_waiting: ends.iter().map(Option::is_some).collect(),
            ends,
        }
    }

    /// Takes in a pair's next disagreement.
    pub fn add(&mut self, pair: usize, end: u64) {
        self.ends[pair] = Some(end);
        if !std::mem::replace(&mut self.is_waiting[pair], true) {
            self.waiting.push(Reverse((end, pair)));
        }
    }

    /// Whether a pair agreed just before `place`.
    pub fn is_fresh(&self, pair: usize, place: u64) -> bool {
        self.ends[pair].is_none_or(|end| end < place)
    }

    pub fn count_fresh(&mut self, place: u64) -> usize {
        while let Some(&Reverse((end, pair))) = self.waiting.peek()
            && end < place
        {
            self.waiting.pop();
            match self.ends[pair].filter(|&end| end >= place) {
                Some(end) => self.waiting.push(Reverse((end, pair))),
                None => self.is_waiting[pair] = false,
            }
        }
        self.ends.len() - self.waiting.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_count_is_that_of_a_look_at_each_pair() {
        const PAIRS: usize = 30;
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let ends = (0..PAIRS).map(|_| random.bool().then(|| random.u64(..20))).collect();
            let mut apart = Apart::new(ends);
            for place in 20..400 {
                for pair in (0..PAIRS).filter(|_| random.u8(..8) == 0).collect::<Vec<_>>() {
                    if apart.ends[pair].is_none_or(|end| end <= place) {
                        apart.add(pair, place + random.u64(1..12));
                    }
                }
                if random.bool() {
                    let plain = (0..PAIRS).filter(|&pair| apart.is_fresh(pair, place)).count();
                    assert_eq!(apart.count_fresh(place), plain, "seed {seed}, place {place}");
                }
            }
        }
    }
}
