//! What is noted of each byte that a story can address: how it was written, and who cares.

use std::ops::Range;

use tracedb_model::Address;

/// It has changed since the last snapshot.
const CHANGED: u8 = 1;
/// Since the last footprint, a write that began here has changed nothing.
const REWRITTEN: u8 = 2;
/// Something must be told when it changes. It is never taken back, which costs only time.
const WATCHED: u8 = 4;
/// A word can start at the last address.
const BYTES: usize = (1 << u16::BITS) + 1;

pub struct Notes {
    of_bytes: Box<[u8; BYTES]>,
    dynamic_bytes: usize,
}

impl Notes {
    pub fn new(dynamic_bytes: usize) -> Self {
        let of_bytes = vec![0; BYTES];
        Self { of_bytes: of_bytes.try_into().expect("the length is right"), dynamic_bytes }
    }

    pub fn watch(&mut self, addresses: Range<usize>) {
        let notes = self.of_bytes.iter_mut().take(addresses.end).skip(addresses.start);
        notes.for_each(|note| *note |= WATCHED);
    }

    #[inline(always)]
    pub fn note_rewrite(&mut self, address: u16) {
        let note = &mut self.of_bytes[usize::from(address)];
        // A store to a computed address holds up the host's later loads, so a needless one is spared.
        if *note & REWRITTEN == 0 {
            std::hint::cold_path();
            *note |= REWRITTEN;
        }
    }

    #[inline(always)]
    pub fn is_watched(&self, address: u16, bytes: usize) -> bool {
        self.of_bytes[address.into()..][..bytes].iter().any(|note| note & WATCHED != 0)
    }

    #[inline(always)]
    pub fn note_change(&mut self, address: usize, has_changed: bool) {
        self.of_bytes[address] |= u8::from(has_changed) * CHANGED;
    }

    pub fn take_changed(&mut self) -> Vec<Range<Address>> {
        self.take(CHANGED, 1)
    }

    /// In whole lines of so many bytes.
    pub fn take_rewritten(&mut self, line_bytes: usize) -> Vec<Range<Address>> {
        self.take(REWRITTEN, line_bytes)
    }

    pub fn forget_changes(&mut self) {
        self.forget(CHANGED);
    }

    #[inline(always)]
    fn take(&mut self, wanted: u8, line_bytes: usize) -> Vec<Range<Address>> {
        let mut ranges: Vec<Range<Address>> = Vec::new();
        let lines = self.of_bytes[..self.dynamic_bytes].chunks(line_bytes);
        for (start, line) in (0..).step_by(line_bytes).map(Address).zip(lines) {
            if line.iter().fold(0, |all, note| all | note) & wanted != 0 {
                let end = start + line_bytes as u64;
                match ranges.last_mut() {
                    Some(last) if last.end == start => last.end = end,
                    _ => ranges.push(start..end),
                }
            }
        }
        self.forget(wanted);
        ranges
    }

    fn forget(&mut self, unwanted: u8) {
        self.of_bytes[..self.dynamic_bytes].iter_mut().for_each(|note| *note &= !unwanted);
    }
}
