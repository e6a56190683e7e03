//! Text, a line at a time, with any kind of line end.

use std::io::Read;

use tracedb_model::{Error, Result};

use crate::{feed, limits};

const BUFFER_BYTES: usize = 1 << 17;

/// A line without its end.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    pub text: &'a [u8],
    /// From 1.
    pub number: u64,
    /// Only the last line of a file can lack an end, and then it may have been cut.
    pub is_ended: bool,
}

pub(crate) struct Lines<'a> {
    source: &'a mut dyn Read,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    follows_return: bool,
    number: u64,
}

impl<'a> Lines<'a> {
    pub(crate) fn new(source: &'a mut dyn Read) -> Self {
        let buffer = vec![0; BUFFER_BYTES];
        Self { source, buffer, start: 0, end: 0, follows_return: false, number: 0 }
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<Line<'_>>> {
        let mut searched = 0;
        let (length, is_ended) = loop {
            if self.follows_return && self.start < self.end {
                self.follows_return = false;
                self.start += usize::from(self.buffer[self.start] == b'\n');
            }
            let unsearched = &self.buffer[self.start + searched..self.end];
            if let Some(offset) = memchr::memchr2(b'\n', b'\r', unsearched) {
                self.follows_return = unsearched[offset] == b'\r';
                break (searched + offset, true);
            }
            searched = self.end - self.start;
            if !self.refill().map_err(|error| at_line(error, self.number + 1))? {
                if searched == 0 {
                    return Ok(None);
                }
                break (searched, false);
            }
        };
        let text = &self.buffer[self.start..self.start + length];
        self.start += length + usize::from(is_ended);
        self.number += 1;
        Ok(Some(Line { text, number: self.number, is_ended }))
    }

    #[cold]
    fn refill(&mut self) -> Result<bool> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        if self.end > limits::LINE_BYTES {
            return Err(limits::line_too_long());
        }
        if self.end == self.buffer.len() {
            self.buffer.resize((2 * self.end).min(limits::LINE_BYTES + 1), 0);
        }
        let length = self.source.read(&mut self.buffer[self.end..]);
        let length = length.map_err(|cause| feed::unwrap(&cause))?;
        self.end += length;
        Ok(length > 0)
    }
}

pub(crate) fn at_line(error: Error, number: u64) -> Error {
    error.at(format_args!("line {number}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives its bytes a few at a time.
    struct Trickle<'a>(&'a [u8], usize);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            self.0.read(&mut buffer[..self.1])
        }
    }

    #[test]
    fn lines_do_not_depend_on_how_reads_fall() {
        for size in 1..8 {
            let mut source = Trickle(b"a\r\n\r\nbc\rd\n\ne", size);
            let mut lines = Lines::new(&mut source);
            let mut seen = Vec::new();
            while let Some(Line { text, number, is_ended }) = lines.next().unwrap() {
                seen.push(format!(
                    "{number}{}{}",
                    text.escape_ascii(),
                    if is_ended { ";" } else { "" }
                ));
            }
            assert_eq!(seen.concat(), "1a;2;3bc;4d;5;6e");
        }
    }
}
