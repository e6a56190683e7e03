//! For integers that change often: a bit for each step, then the new values at one width.

use tracedb_model::Result;

use super::column::Column;
use super::lane::Lane;
use super::wire::{Put, Reader, malformed, unzigzag, zigzag};

/// The values of a column as distances from the least, each in `width` bytes.
#[derive(Clone, Copy)]
pub struct Scale {
    pub least: u64,
    pub width: usize,
}

impl Scale {
    pub fn new(least: i64, greatest: i64) -> Self {
        let bits = 64 - greatest.abs_diff(least).leading_zeros() as usize;
        Self { least: least as u64, width: bits.div_ceil(8).max(1).next_power_of_two() }
    }

    /// Drops what does not fit the width.
    pub fn wrap(self, number: u64) -> u64 {
        number & u64::MAX >> (64 - 8 * self.width)
    }
}

/// Which of a chunk's places hold a value, and those values in order of place.
pub struct Marked<'a> {
    pub scale: Scale,
    pub marks: Vec<u64>,
    numbers: &'a [u8],
}

impl<'a> Marked<'a> {
    /// All but the numbers, with room for `count` of them.
    pub fn start(scale: Scale, marks: &[u64], count: usize) -> Vec<u8> {
        const SCALE_BYTES_MAX: usize = 11;
        let mut out =
            Vec::with_capacity(SCALE_BYTES_MAX + size_of_val(marks) + count * scale.width);
        out.number(zigzag(scale.least));
        out.push(scale.width as u8);
        out.extend(marks.iter().flat_map(|word| word.to_le_bytes()));
        out
    }

    pub fn read(bytes: &'a [u8], places: usize, count: usize) -> Result<Self> {
        let mut reader = Reader(bytes);
        let scale = Scale { least: unzigzag(reader.number()?), width: reader.byte()?.into() };
        let words = reader.bytes(places.div_ceil(64) * 8)?.as_chunks().0;
        let marks: Vec<u64> = words.iter().copied().map(u64::from_le_bytes).collect();
        let marked = Self { scale, marks, numbers: reader.0 };
        let fits = matches!(scale.width, 1 | 2 | 4 | 8)
            && Some(marked.numbers.len()) == count.checked_mul(scale.width)
            && marked.count_before(places) == count
            && marked.count_before(marked.marks.len() * 64) == count;
        if fits { Ok(marked) } else { Err(malformed()) }
    }

    pub fn is_marked(&self, place: usize) -> bool {
        self.marks[place / 64] >> (place % 64) & 1 == 1
    }

    pub fn count_before(&self, place: usize) -> usize {
        let whole: u32 = self.marks[..place / 64].iter().map(|word| word.count_ones()).sum();
        let rest = self
            .marks
            .get(place / 64)
            .map_or(0, |word| (word & ((1 << (place % 64)) - 1)).count_ones());
        (whole + rest) as usize
    }

    /// Folds the numbers whose index is in `range`.
    #[inline]
    pub fn fold<T>(
        &self,
        range: std::ops::Range<usize>,
        start: T,
        step: impl FnMut(T, u64) -> T,
    ) -> T {
        let bytes = &self.numbers[range.start * self.scale.width..range.end * self.scale.width];
        match self.scale.width {
            1 => bytes.iter().map(|&byte| u64::from(byte)).fold(start, step),
            2 => bytes
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| u16::from_le_bytes(bytes).into())
                .fold(start, step),
            4 => bytes
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| u32::from_le_bytes(bytes).into())
                .fold(start, step),
            _ => {
                bytes.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).fold(start, step)
            }
        }
    }
}

/// Calls `visit` with each marked place, in order.
#[inline]
pub fn for_each_mark(marks: &[u64], mut visit: impl FnMut(usize)) {
    for (index, mut word) in marks.iter().copied().enumerate() {
        while word != 0 {
            visit(index * 64 + word.trailing_zeros() as usize);
            word &= word - 1;
        }
    }
}

/// The low bytes of a number.
#[inline(always)]
pub fn narrow<const WIDTH: usize>(number: u64) -> [u8; WIDTH] {
    *number.to_le_bytes().first_chunk().expect("no width is over eight")
}

#[inline(always)]
pub fn widen<const WIDTH: usize>(bytes: [u8; WIDTH]) -> u64 {
    let mut all = [0; 8];
    all[..WIDTH].copy_from_slice(&bytes);
    u64::from_le_bytes(all)
}

pub fn encode(lane: &Lane, scale: Scale, steps: usize) -> Vec<u8> {
    match scale.width {
        1 => encode_at::<1>(lane, scale, steps),
        2 => encode_at::<2>(lane, scale, steps),
        4 => encode_at::<4>(lane, scale, steps),
        _ => encode_at::<8>(lane, scale, steps),
    }
}

fn encode_at<const WIDTH: usize>(lane: &Lane, scale: Scale, steps: usize) -> Vec<u8> {
    let mut marks = vec![0_u64; steps.div_ceil(64)];
    let mut numbers = vec![[0; WIDTH]; lane.len()];
    // The word that is being filled stays in a register.
    let mut index = 0;
    let mut word = 0;
    for (number, (place, bits)) in numbers.iter_mut().zip(lane.placed()) {
        word = std::hint::select_unpredictable(place / 64 == index, word, 0) | 1 << (place % 64);
        index = place / 64;
        marks[index] = word;
        *number = narrow(bits.wrapping_sub(scale.least));
    }
    let mut out = Marked::start(scale, &marks, lane.len());
    out.extend_from_slice(numbers.as_flattened());
    out
}

pub fn decode(marked: &Marked, first_step: u64, count: usize) -> Column {
    let (mut steps, mut bits) = (Vec::with_capacity(count), Vec::with_capacity(count));
    for_each_mark(&marked.marks, |place| steps.push(first_step + place as u64));
    marked.fold(0..count, (), |(), number| bits.push(number.wrapping_add(marked.scale.least)));
    Column::of_integers(steps, bits)
}

/// The value of the last change at or before `place`.
pub fn value_through(marked: &Marked, place: usize) -> Option<u64> {
    let index = marked.count_before(place + 1).checked_sub(1)?;
    Some(marked.fold(index..index + 1, marked.scale.least, u64::wrapping_add))
}
