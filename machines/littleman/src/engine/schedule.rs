//! Who acts in which of the next ticks: a ring of bit sets, which gives men in creation order.

use std::ops::Range;

#[derive(Clone)]
pub(super) struct Schedule {
    /// For each tick, a bit for each group of words that is not empty.
    groups: Box<[u64; Self::TICKS as usize]>,
    /// For each word of 64 men, its bits in each tick.
    words: Vec<[u64; Self::TICKS as usize]>,
    /// A group is 2 to this power words, so that 64 groups hold all men.
    group_shift: u32,
}

impl Schedule {
    /// How far it sees. A man who must wait longer is woken early, and waits again.
    pub const TICKS: u64 = 256;

    /// An empty schedule with room for more than `men`.
    pub fn new(men: usize) -> Self {
        let words = (men / 64 + 1).next_power_of_two();
        Self {
            groups: Box::new([0; Self::TICKS as usize]),
            words: vec![[0; Self::TICKS as usize]; words],
            group_shift: words.ilog2().saturating_sub(6),
        }
    }

    pub fn has_room_for(&self, men: usize) -> bool {
        men <= self.words.len() * 64
    }

    /// `tick` is less than [`Schedule::TICKS`] ahead.
    #[inline]
    pub fn wake(&mut self, man: usize, tick: u64) {
        self.wake_word(man / 64, 1 << (man % 64), tick);
    }

    #[inline]
    pub fn wake_word(&mut self, word: usize, men: u64, tick: u64) {
        let slot = (tick % Self::TICKS) as usize;
        self.words[word][slot] |= men;
        self.groups[slot] |= u64::from(men != 0) << (word >> self.group_shift);
    }

    /// Wakes a blocked man at `tick`, or as late as it can.
    #[inline]
    pub fn wake_by(&mut self, man: usize, now: u64, tick: u64) {
        self.wake(man, tick.min(now + Self::TICKS - 1));
    }

    #[inline]
    pub fn take_groups(&mut self, tick: u64) -> u64 {
        std::mem::take(&mut self.groups[(tick % Self::TICKS) as usize])
    }

    #[inline]
    pub fn words_of(&self, group: u32) -> Range<usize> {
        (group as usize) << self.group_shift..(group as usize + 1) << self.group_shift
    }

    #[inline]
    pub fn take_word(&mut self, tick: u64, word: usize) -> u64 {
        std::mem::take(&mut self.words[word][(tick % Self::TICKS) as usize])
    }
}
