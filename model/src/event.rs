//! Things that happen at a step.

use serde::Serialize;

use crate::{Error, Result, Step, Turn};

/// The kinds of event that tracedb itself gives a meaning to.
pub mod kinds {
    /// The program takes an input, which starts a turn. The payload is its text, with no line end.
    pub const INPUT: &str = "input";
    /// The payload is exactly the bytes written to standard output.
    pub const OUTPUT: &str = "output";
    /// The program takes a line of the preamble. Nothing from here to the first input is compared.
    pub const PREAMBLE: &str = "preamble";
    /// Fields `range`, `value` and `caller`: the calling routine's address, or a remake's name for it.
    pub const RANDOM: &str = "random";
    /// Fields `name`, `caller`, `arguments` and `result`.
    pub const CALL: &str = "call";
    /// The payload is [`Frame::to_bytes`](crate::Frame::to_bytes). In its place there may be the
    /// fields `hash` and `by`, which names the emulator that drew it.
    pub const FRAME: &str = "frame";
    /// Memory has changed, in a run that holds all of it: see [`image`](crate::image).
    pub const MEMORY: &str = "memory";
    pub const FILE: &str = "file";
    /// Field `message`.
    pub const WARNING: &str = "warning";
    /// The payload is what an outside program wrote to standard error. It is never compared.
    pub const STDERR: &str = "stderr";
    /// A sampled source saw its whole state at this step.
    pub const SAMPLE: &str = "sample";
    /// A pass of a game's main loop begins. The field `keys`, where there is one, says what is held
    /// during it, as a movie writes that.
    pub const TICK: &str = "tick";
}

/// A stored event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub step: Step,
    pub turn: Turn,
    /// Its place among the events of every kind at this step.
    pub order: u64,
    /// Whether it happened during the preamble.
    pub in_preamble: bool,
    /// A JSON object as text, or nothing.
    pub fields_json: String,
    pub payload: Vec<u8>,
}

impl Event {
    pub fn fields(&self) -> Result<serde_json::Map<String, serde_json::Value>> {
        if self.fields_json.is_empty() {
            return Ok(serde_json::Map::new());
        }
        serde_json::from_str(&self.fields_json)
            .map_err(|cause| Error::damaged(format!("the event at step {}: {cause}", self.step)))
    }
}

/// Writes an event's fields straight into a trace's buffer. Their order is part of the digest.
pub struct Fields<'a> {
    json: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub(crate) fn write(json: &'a mut Vec<u8>, fill: impl FnOnce(&mut Self)) {
        let mut fields = Self { start: json.len(), json };
        fill(&mut fields);
        if fields.json.len() > fields.start {
            fields.json.push(b'}');
        }
    }

    /// Adds a number, text, boolean, list or JSON value.
    #[inline]
    pub fn put(&mut self, name: &str, value: impl Serialize) -> &mut Self {
        self.json.push(if self.json.len() == self.start { b'{' } else { b',' });
        self.append(&name);
        self.json.push(b':');
        self.append(&value);
        self
    }

    /// Writes what [`Fields::put`] writes for an integer [`Value`](crate::Value), in a fraction of
    /// the time. `name` has nothing that JSON must escape.
    #[inline(always)]
    pub fn put_int(&mut self, name: &'static str, int: i64) -> &mut Self {
        let opening = if self.json.len() == self.start { b"{\"" } else { b",\"" };
        self.json.extend_from_slice(opening);
        self.json.extend_from_slice(name.as_bytes());
        self.json.extend_from_slice(b"\":");
        match int {
            0..SHORT_END => {
                let (digits, count) = short_digits(int as u64);
                let end = self.json.len() + count;
                self.json.extend_from_slice(&digits.to_le_bytes());
                self.json.truncate(end);
            }
            _ if i32::try_from(int).is_ok() => {
                self.json.extend_from_slice(itoa::Buffer::new().format(int as i32).as_bytes());
            }
            _ => self.append(&crate::Value::from(int)),
        }
        self
    }

    #[inline]
    fn append(&mut self, value: &impl Serialize) {
        serde_json::to_writer(&mut *self.json, value).expect("a field has a JSON form");
    }
}

/// The first number with more than eight digits.
const SHORT_END: i64 = 100_000_000;

/// A short number's decimal digits as a little-endian word, and how many they are. It does not
/// branch, since the lengths of a program's numbers cannot be foreseen.
#[inline(always)]
fn short_digits(number: u64) -> (u64, usize) {
    // Each line halves the groups of digits, by a multiplication that divides all groups at once.
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x7F_0000_007F;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = (twos * 103) >> 10 & 0x000F_000F_000F_000F;
    let digits = tens | (twos - tens * 10) << 8;
    let leading_zeros = (digits | 1 << 56).trailing_zeros() / 8;
    let text = digits | u64::from_le_bytes([b'0'; 8]);
    (text >> (8 * leading_zeros), 8 - leading_zeros as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_way_to_put_an_integer_writes_what_the_plain_one_does() {
        let (mut fast, mut plain) = (Vec::new(), Vec::new());
        let powers =
            (0..63).map(|bits| 1_i64 << bits).chain((0..19).map(|zeros| 10_i64.pow(zeros)));
        // Every group of four digits, in both places.
        for power in powers.chain((0..10_000).map(|group| group * 10_001)) {
            for int in [power - 1, power, power + 1, -power, -power - 1] {
                Fields::write(&mut fast, |fields| _ = fields.put_int("a", int).put_int("b", 10));
                Fields::write(&mut plain, |fields| {
                    _ = fields.put("a", crate::Value::from(int)).put("b", 10)
                });
            }
        }
        assert_eq!(String::from_utf8(fast), String::from_utf8(plain));
    }
}
