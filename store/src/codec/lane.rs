//! The changes of one signal on their way into a chunk.
//!
//! A recording appends to many signals by turns, so its speed is that of memory. Most changes
//! therefore take one word: a small integer, and the distance in steps from the change before.

use tracedb_model::speed::{prefetch, with_wide_vectors};
use tracedb_model::{Tag, Value};

use super::column::extremes_of;

const DISTANCE_BITS: u32 = 24;
const DISTANCE_MASK: u64 = (1 << DISTANCE_BITS) - 1;
/// This word stands for the next of the wide changes. No other has all bits of its distance set.
const WIDE: u64 = i64::MAX as u64;
/// How many changes the encoders take at a time.
pub const BLOCK_CHANGES: usize = 64;
/// An integer in a [`Block`] has this many bits, with its sign. Twice that is three bytes as a number.
const BLOCK_INTEGER_BITS: u32 = 21;
/// Fewer small changes in a row than this do not pay for a block of their own.
const SMALL_RUN_MIN: usize = 8;
/// The words in a line of the processor's cache.
const LINE_WORDS: usize = 8;
/// How many words are fetched ahead of a loop that reads them.
const WORDS_AHEAD: usize = 256;
/// No word has room for this integer.
const NO_INTEGER: u64 = 1 << 63;
/// A lane grows fourfold until it has this many words, since growing costs more than the room.
const SHORT_WORDS: usize = 256;

/// A value, and its distance in steps from the one before. The first counts from the chunk's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spaced {
    pub distance: u64,
    pub tag: Tag,
    pub bits: u64,
}

impl Spaced {
    #[inline(always)]
    fn of_word(word: u64) -> Self {
        Self {
            distance: word & DISTANCE_MASK,
            tag: Tag::Int,
            bits: (word as i64 >> DISTANCE_BITS) as u64,
        }
    }

    #[inline(always)]
    fn to_word(self) -> Option<u64> {
        let word = self.bits << DISTANCE_BITS | self.distance;
        let fits = self.tag == Tag::Int
            && self.distance < DISTANCE_MASK
            && (word as i64 >> DISTANCE_BITS) as u64 == self.bits;
        fits.then_some(word)
    }
}

/// Some changes in a row.
pub enum Block<'a> {
    /// The usual case, which suits vector instructions: see [`near_distance`] and [`small_integer`].
    Small(&'a [u64]),
    Any(Changes<'a>),
}

/// The distance in a word of [`Block::Small`], which is below 128.
#[inline(always)]
pub fn near_distance(word: u64) -> u8 {
    word as u8
}

/// The integer in a word of [`Block::Small`].
#[inline(always)]
pub fn small_integer(word: u64) -> i32 {
    (word >> DISTANCE_BITS) as i32
}

/// Changes of a lane that are still to come.
#[derive(Clone)]
pub struct Changes<'a> {
    words: std::slice::Iter<'a, u64>,
    wide: &'a [Spaced],
}

impl Iterator for Changes<'_> {
    type Item = Spaced;

    #[inline(always)]
    fn next(&mut self) -> Option<Spaced> {
        let word = *self.words.next()?;
        if word == WIDE {
            std::hint::cold_path();
            return self.wide.split_off_first().copied();
        }
        Some(Spaced::of_word(word))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.words.size_hint()
    }
}

impl ExactSizeIterator for Changes<'_> {}

impl<'a> Changes<'a> {
    /// Whether each fits a word, and so is an integer.
    pub fn are_narrow(&self) -> bool {
        self.wide.is_empty()
    }

    #[inline(always)]
    pub fn next_block(&mut self) -> Option<Block<'a>> {
        let all = self.words.as_slice();
        for line in 0..BLOCK_CHANGES / LINE_WORDS {
            prefetch(all, WORDS_AHEAD + line * LINE_WORDS);
        }
        let most = &all[..all.len().min(BLOCK_CHANGES)];
        let (length, is_small) = if are_small(most) { (most.len(), true) } else { first_run(most) };
        let (words, later) = all.split_at(length);
        self.words = later.iter();
        if is_small {
            return (!words.is_empty()).then_some(Block::Small(words));
        }
        let wide_count = words.iter().filter(|&&word| word == WIDE).count();
        let wide = self.wide.split_off(..wide_count)?;
        Some(Block::Any(Self { words: words.iter(), wide }))
    }
}

/// Whether the words may be a [`Block::Small`].
#[inline(always)]
fn are_small(words: &[u64]) -> bool {
    const HALF_RANGE: u64 = 1 << (DISTANCE_BITS + BLOCK_INTEGER_BITS - 1);
    const SMALL_BITS: u64 = (2 * HALF_RANGE - 1) & !DISTANCE_MASK | 0x7F;
    words.iter().fold(0, |bits, word| bits | word.wrapping_add(HALF_RANGE)) & !SMALL_BITS == 0
}

/// For words of which some are not small: how many make the next block, and whether that is small.
/// They may be few: all changes of a short-lived signal are small but its first and its last.
fn first_run(words: &[u64]) -> (usize, bool) {
    let small = words.iter().take_while(|&&word| are_small(&[word])).count();
    if small >= SMALL_RUN_MIN {
        return (small, true);
    }
    let mixed = words[small + 1..].chunks(SMALL_RUN_MIN).take_while(|run| !are_small(run));
    (small + 1 + mixed.map(<[u64]>::len).sum::<usize>(), false)
}

/// It fills one line of the processor's cache.
#[repr(align(64))]
pub struct Lane {
    words: Vec<u64>,
    /// The changes that do not fit a word.
    wide: Vec<Spaced>,
    /// The step of the last change, or else the chunk's first.
    step: u64,
    /// The signal's value now if that is an integer, and else [`NO_INTEGER`].
    integer: u64,
}

impl Lane {
    /// For a signal that has the value `before` ahead of `first_step`.
    pub fn new(first_step: u64, before: (Tag, u64)) -> Self {
        Self { words: Vec::new(), wide: Vec::new(), step: first_step, integer: integer_of(before) }
    }

    /// For so many changes, from step 0.
    pub fn with_room(changes: usize) -> Self {
        Self { words: Vec::with_capacity(changes), ..Self::new(0, (Tag::Unknown, 0)) }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// The usual case: a small integer, at a later step than the last change. Gives whether it is
    /// a change, or none if it is not the usual case.
    #[inline(always)]
    pub fn set_quickly(&mut self, step: u64, tag: Tag, bits: u64) -> Option<bool> {
        let distance = step - self.step;
        let word = Spaced { distance, tag, bits }.to_word()?;
        if bits == self.integer {
            return Some(false);
        }
        if distance == 0 || self.words.len() == self.words.capacity() {
            return None;
        }
        // Lanes are too many for the processor to see where each goes on.
        prefetch(&self.words, self.words.len() + LINE_WORDS);
        self.words.push(word);
        self.step = step;
        self.integer = bits;
        Some(true)
    }

    /// Adds a change, at a later step than the last.
    #[inline]
    pub fn push(&mut self, step: u64, (tag, bits): (Tag, u64)) {
        let change = Spaced { distance: step - self.step, tag, bits };
        let word = change.to_word();
        if word.is_none() {
            // Where signals are very many, most change once or twice.
            self.wide.reserve_exact(usize::from(self.wide.is_empty()));
            self.wide.push(change);
        }
        if self.words.len() == self.words.capacity() && self.words.len() < SHORT_WORDS {
            self.words.reserve_exact((3 * self.words.len()).max(2));
        }
        self.words.push(word.unwrap_or(WIDE));
        self.step = step;
        self.integer = integer_of((tag, bits));
    }

    /// Takes back the last change if it is at `step`, and says whether it was.
    pub fn take_back(&mut self, step: u64, before: (Tag, u64)) -> bool {
        let Some(last) = self.last().filter(|_| self.step == step) else { return false };
        if self.words.pop() == Some(WIDE) {
            self.wide.pop();
        }
        self.step -= last.distance;
        self.integer = integer_of(self.last().map_or(before, |last| (last.tag, last.bits)));
        true
    }

    pub fn last(&self) -> Option<Spaced> {
        match *self.words.last()? {
            WIDE => self.wide.last().copied(),
            word => Some(Spaced::of_word(word)),
        }
    }

    /// Has the processor fetch the first changes, which are soon to be read.
    #[inline]
    pub fn prefetch(&self) {
        for index in (0..self.words.len().min(WORDS_AHEAD)).step_by(LINE_WORDS) {
            prefetch(&self.words, index);
        }
    }

    /// The step of the last change.
    pub fn last_step(&self) -> u64 {
        self.step
    }

    /// Empties it for the chunk that starts at `first_step`.
    pub fn start_chunk(&mut self, first_step: u64) {
        // Keep the room that a busy signal needs again, and free that of one gone quiet.
        let has_ended = self.last().is_some_and(|last| last.tag == Tag::Unknown);
        if has_ended || self.words.len() * 4 < self.words.capacity() {
            self.words = Vec::new();
            self.wide = Vec::new();
        }
        self.words.clear();
        self.wide.clear();
        self.step = first_step;
    }

    #[inline(always)]
    pub fn changes(&self) -> Changes<'_> {
        Changes { words: self.words.iter(), wide: &self.wide }
    }

    /// Each change's place in the chunk, and its bits.
    #[inline(always)]
    pub fn placed(&self) -> impl Iterator<Item = (usize, u64)> {
        let mut place = 0;
        self.changes().map(move |change| {
            place += change.distance as usize;
            (place, change.bits)
        })
    }

    /// A bit for each tag that occurs.
    pub fn tag_set(&self) -> u8 {
        let narrow = u8::from(self.words.len() > self.wide.len()) << Tag::Int as u8;
        self.wide.iter().fold(narrow, |set, change| set | 1 << change.tag as u8)
    }

    pub fn is_integers(&self) -> bool {
        self.wide.iter().all(|change| change.tag == Tag::Int)
    }

    /// The least and the greatest number, or unknown twice.
    #[inline(never)]
    pub fn extremes(&self) -> [Value; 2] {
        // Words are in the order of their integers. `WIDE` is the greatest, and one more the least.
        let widen = |(low, high): (i64, i64), &word: &u64| {
            (low.min(word as i64), high.max((word as i64).wrapping_add(1)))
        };
        let (low, high) = with_wide_vectors(
            #[inline(always)]
            || self.words.iter().fold((i64::MAX, i64::MIN), widen),
        );
        let narrow = [low, high].map(|word| Spaced::of_word(word as u64));
        let narrow = if self.words.len() > self.wide.len() { &narrow[..] } else { &[] };
        let values = narrow.iter().chain(&self.wide).map(|change| (change.tag, change.bits));
        extremes_of(values, self.is_integers() && !self.is_empty())
    }
}

fn integer_of((tag, bits): (Tag, u64)) -> u64 {
    if tag == Tag::Int { bits } else { NO_INTEGER }
}

#[cfg(test)]
mod tests {
    use super::super::column::Column;
    use super::super::wire::Put;
    use super::super::{sparse, spelling};
    use super::*;

    /// Long stretches of small integers up to some size, and now and then any other change.
    fn random_column(random: &mut fastrand::Rng) -> Column {
        let rarity = 1 << random.u32(..12);
        let size = 1 << random.u32(..=20);
        let has_other_tags = random.bool();
        let mut column = Column::default();
        let mut step = 0;
        for _ in 0..random.usize(1..500) {
            let mut is_rare = || random.u32(..rarity) == 0;
            let [is_far, is_large, is_other] = [is_rare(), is_rare(), is_rare()];
            let large = (1_i64 << random.u32(19..63)) - random.i64(0..2);
            let large = if random.bool() { large } else { !large };
            step += if is_far { 1 << random.u32(7..30) } else { random.u64(1..128) };
            column.steps.push(step);
            column.bits.push(if is_large { large } else { random.i64(-size..size) } as u64);
            column.tags.push(if is_other && has_other_tags { Tag::Large } else { Tag::Int });
        }
        column
    }

    #[test]
    fn blocks_are_spelled_and_encoded_as_single_changes_are() {
        for seed in 0..2000 {
            let column = random_column(&mut fastrand::Rng::with_seed(seed));
            let mut lane = Lane::with_room(0);
            let mut plain = Vec::new();
            for index in 0..column.len() {
                plain.number(column.steps[index] - lane.last_step());
                plain.packed(column.tags[index], column.bits[index], &[]);
                lane.push(column.steps[index], (column.tags[index], column.bits[index]));
            }
            let mut spelled = Vec::new();
            spelling::spell::<true>(lane.changes(), &[], &mut spelled);
            assert_eq!(spelled, plain, "seed {seed}");
            let mut encoded = Vec::new();
            sparse::encode(&lane, &[], &mut encoded);
            assert_eq!(sparse::decode(&encoded, 0, lane.len()).unwrap(), column, "seed {seed}");
            assert_eq!(lane.extremes(), column.extremes(), "seed {seed}");
        }
    }
}
