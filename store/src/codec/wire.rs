//! The numbers, strings and values that the codecs and the digest are spelled in.

use tracedb_model::speed::with_wide_vectors;
use tracedb_model::{Error, Result, Tag, Value};

pub fn malformed() -> Error {
    Error::damaged("a chunk is malformed")
}

#[inline]
pub fn zigzag(bits: u64) -> u64 {
    bits << 1 ^ (bits as i64 >> 63) as u64
}

#[inline]
pub fn unzigzag(coded: u64) -> u64 {
    coded >> 1 ^ (coded & 1).wrapping_neg()
}

/// The most bits that [`small_number`] takes.
const SMALL_BITS: u32 = 21;
/// How many numbers [`Put::many_numbers`] takes at a time.
pub const BLOCK_NUMBERS: usize = 64;

/// A number's LEB128 bytes as a little-endian word, and how many they are. It does not branch.
#[inline(always)]
pub fn small_number(number: u32) -> (u32, u32) {
    // Seven bits to a byte, with the top bit set on each byte but the last.
    let spread = number + (number & !0x7F) + 2 * (number & !0x3FFF);
    let has_second = u32::from(number as i32 >= 1 << 7);
    let has_third = u32::from(number as i32 >= 1 << 14);
    (spread | has_second << 7 | has_third << 15, 1 + has_second + has_third)
}

#[inline(always)]
pub fn small_zigzag(integer: i32) -> u32 {
    (integer << 1 ^ integer >> 31) as u32
}

pub trait Put {
    /// LEB128.
    fn number(&mut self, number: u64);
    /// The same, and faster where the lengths of numbers cannot be foreseen.
    fn uneven_number(&mut self, number: u64);
    /// Each as a number, and all at once if they are small.
    fn numbers<const N: usize>(&mut self, numbers: [u64; N]);
    /// Each as a number, by blocks that suit vector instructions.
    fn many_numbers(&mut self, numbers: &[u64]);
    /// A length, then the bytes.
    fn string(&mut self, bytes: &[u8]);
    /// A tag, then nothing, a zigzag number, eight bytes or a string.
    fn packed(&mut self, tag: Tag, bits: u64, texts: &[String]);
    fn value(&mut self, value: &Value);
}

impl Put for Vec<u8> {
    #[inline]
    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.push(number as u8);
    }

    #[inline(always)]
    fn uneven_number(&mut self, number: u64) {
        if number >> SMALL_BITS != 0 {
            std::hint::cold_path();
            return self.number(number);
        }
        let (word, length) = small_number(number as u32);
        let end = self.len() + length as usize;
        self.extend_from_slice(&word.to_le_bytes());
        self.truncate(end);
    }

    #[inline(always)]
    fn numbers<const N: usize>(&mut self, numbers: [u64; N]) {
        if numbers.iter().fold(0, |all, number| all | number) < 0x80 {
            self.extend_from_slice(&numbers.map(|number| number as u8));
        } else {
            numbers.into_iter().for_each(|number| self.number(number));
        }
    }

    #[inline(never)]
    fn many_numbers(&mut self, numbers: &[u64]) {
        with_wide_vectors(
            #[inline(always)]
            || {
                for block in numbers.chunks(BLOCK_NUMBERS) {
                    put_block(block, self);
                }
            },
        );
    }

    #[inline]
    fn string(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        if !bytes.is_empty() {
            self.extend_from_slice(bytes);
        }
    }

    #[inline(always)]
    fn packed(&mut self, tag: Tag, bits: u64, texts: &[String]) {
        self.push(tag as u8);
        match tag {
            Tag::Int | Tag::Bool => self.number(zigzag(bits)),
            Tag::Large | Tag::Float => self.extend_from_slice(&bits.to_le_bytes()),
            Tag::Text => self.string(texts[bits as usize].as_bytes()),
            Tag::Unknown => {}
        }
    }

    fn value(&mut self, value: &Value) {
        let (tag, bits) = value.pack();
        match value {
            Value::Text(text) => self.packed(tag, bits, std::slice::from_ref(text)),
            _ => self.packed(tag, bits, &[]),
        }
    }
}

#[inline(always)]
fn put_block(numbers: &[u64], out: &mut Vec<u8>) {
    // A small number takes up to three bytes. A power of two saves checks of bounds.
    const SPELLED_BYTES: usize = 4 * BLOCK_NUMBERS;
    let all_bits = numbers.iter().fold(0, |all, number| all | number);
    if all_bits < 0x80 {
        let mut bytes = [0; BLOCK_NUMBERS];
        for (byte, &number) in bytes.iter_mut().zip(numbers) {
            *byte = number as u8;
        }
        return put_first(&bytes, numbers.len(), out);
    }
    if all_bits >> SMALL_BITS != 0 {
        return numbers.iter().for_each(|&number| out.uneven_number(number));
    }
    // Each has a number's bytes, and in its last byte how many they are.
    let mut words = [0; BLOCK_NUMBERS];
    for (word, &number) in words.iter_mut().zip(numbers) {
        let (bytes, length) = small_number(number as u32);
        *word = bytes | length << 24;
    }
    let mut spelled = [0; SPELLED_BYTES + size_of::<u32>()];
    let mut used = 0;
    for word in &words[..numbers.len()] {
        spelled[used % SPELLED_BYTES..][..size_of::<u32>()].copy_from_slice(&word.to_le_bytes());
        used += (word >> 24) as usize;
    }
    put_first(&spelled, used, out);
}

/// Adds the first `length` bytes. To copy all and drop the rest needs no call and no branch.
#[inline(always)]
pub fn put_first<const N: usize>(bytes: &[u8; N], length: usize, out: &mut Vec<u8>) {
    let end = out.len() + length;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

/// The bytes that are still to be read.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.0.split_off_first().copied().ok_or_else(malformed)
    }

    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(malformed())
    }

    /// A number of items that each take at least a byte of what is left.
    pub fn count(&mut self) -> Result<usize> {
        let count = self.number()?;
        if count <= self.0.len() as u64 { Ok(count as usize) } else { Err(malformed()) }
    }

    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    pub fn string(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.bytes(length)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.string()?).map_err(|_| malformed())
    }

    /// The inverse of [`Put::packed`]. A text is added to `texts`.
    #[inline]
    pub fn packed(&mut self, texts: &mut Vec<String>) -> Result<(Tag, u64)> {
        let tag = Tag::from_byte(self.byte()?).ok_or_else(malformed)?;
        let bits = match tag {
            Tag::Unknown => 0,
            Tag::Int | Tag::Bool => unzigzag(self.number()?),
            Tag::Large | Tag::Float => {
                u64::from_le_bytes(self.bytes(8)?.try_into().expect("eight bytes"))
            }
            Tag::Text => {
                texts.push(self.text()?.to_owned());
                texts.len() as u64 - 1
            }
        };
        Ok((tag, bits))
    }

    pub fn value(&mut self) -> Result<Value> {
        let mut texts = Vec::new();
        let (tag, bits) = self.packed(&mut texts)?;
        Ok(Value::unpack(tag, bits, &texts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_uneven_number_is_spelled_as_any_other() {
        let mut uneven = Vec::new();
        let mut plain = Vec::new();
        for number in (0..64).flat_map(|bits| [(1 << bits) - 1, 1 << bits, (1 << bits) + 1]) {
            uneven.uneven_number(number);
            plain.number(number);
        }
        assert_eq!(uneven, plain);
    }

    #[test]
    fn many_numbers_are_spelled_as_single_ones_are() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let most_bits = [7, 8, 14, SMALL_BITS, SMALL_BITS + 1, 63][random.usize(..6)];
            let mut numbers = vec![0; random.usize(..4 * BLOCK_NUMBERS)];
            for number in &mut numbers {
                let greatest = (1 << random.u32(..=most_bits)) - 1;
                *number = [greatest, greatest / 2 + 1, random.u64(..=greatest)][random.usize(..3)];
            }
            let mut many = Vec::new();
            many.many_numbers(&numbers);
            let mut plain = Vec::new();
            numbers.iter().for_each(|&number| plain.number(number));
            assert_eq!(many, plain, "seed {seed}");
        }
    }
}
