//! What is noted of each byte that a story can address: how it was written, and who cares.

use std::ops::Range;

use tracedb_model::Address;

/// It has changed since the last snapshot.
const CHANGED: u8 = 1;
/// Since the last footprint, a write that began here has changed nothing.
const REWRITTEN: u8 = 2;
/// Something must be told when it changes. It is never taken back, which costs only time.
const WATCHED: u8 = 4;
/// One of the two [`Cache`]s has been filled from it since it last changed.
const CACHED: u8 = Cache::Strings as u8 | Cache::Properties as u8;
/// A word can start at the last address.
const BYTES: usize = (1 << u16::BITS) + 1;
/// Few bytes are written, so a search for them passes over this many at a time.
const BLOCK_BYTES: usize = 64;

/// What is worked out from memory and kept. Its value is its bit in a note.
#[derive(Clone, Copy)]
pub enum Cache {
    Strings = 8,
    Properties = 16,
}

/// The caches that a change has outdated.
#[derive(Clone, Copy)]
pub struct Outdated(u8);

impl Outdated {
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, cache: Cache) -> bool {
        self.0 & cache as u8 != 0
    }
}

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
        self.add(addresses, WATCHED);
    }

    /// `cache` holds something that was read from these bytes.
    pub fn watch_for(&mut self, cache: Cache, addresses: Range<usize>) {
        self.add(addresses, WATCHED | cache as u8);
    }

    fn add(&mut self, addresses: Range<usize>, bits: u8) {
        let notes = self.of_bytes.iter_mut().take(addresses.end).skip(addresses.start);
        notes.for_each(|note| *note |= bits);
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

    /// Notes a change to a byte that may be watched.
    #[inline(always)]
    pub fn note_watched_change(&mut self, address: usize) -> Outdated {
        let note = self.of_bytes[address];
        self.of_bytes[address] = note & !CACHED | CHANGED;
        Outdated(note & CACHED)
    }

    #[inline(always)]
    pub fn is_word_cached(&self, address: u16) -> bool {
        let address = usize::from(address);
        (self.of_bytes[address] | self.of_bytes[address + 1]) & CACHED != 0
    }

    /// For when all of dynamic memory is about to become `new`.
    pub fn outdated_by(&self, old: &[u8], new: &[u8]) -> Outdated {
        let bytes = self.of_bytes.iter().zip(old).zip(new);
        let notes = bytes.map(|((&note, old), new)| if old == new { 0 } else { note });
        Outdated(notes.fold(0, |all, note| all | note) & CACHED)
    }

    /// Notes that the bytes at `start` are each written, unless one is watched. Says whether it did.
    pub fn note_unwatched_bytes(&mut self, start: usize, old: &[u8], new: &[u8]) -> bool {
        let notes = &mut self.of_bytes[start..][..old.len()];
        if joined(notes) & WATCHED != 0 {
            return false;
        }
        for ((note, old), new) in notes.iter_mut().zip(old).zip(new) {
            *note |= if old == new { REWRITTEN } else { CHANGED };
        }
        true
    }

    pub fn take_changed(&mut self) -> Vec<Range<Address>> {
        self.take(CHANGED, 1)
    }

    /// In whole lines of so many bytes, which must divide a block.
    pub fn take_rewritten(&mut self, line_bytes: usize) -> Vec<Range<Address>> {
        self.take(REWRITTEN, line_bytes)
    }

    pub fn forget_changes(&mut self) {
        self.forget(CHANGED);
    }

    #[inline(always)]
    fn take(&mut self, wanted: u8, line_bytes: usize) -> Vec<Range<Address>> {
        let mut ranges: Vec<Range<Address>> = Vec::new();
        let blocks = self.of_bytes[..self.dynamic_bytes].chunks(BLOCK_BYTES);
        for (block_start, block) in (0..).step_by(BLOCK_BYTES).zip(blocks) {
            if joined(block) & wanted == 0 {
                continue;
            }
            let starts = (block_start..).step_by(line_bytes).map(Address);
            for (start, line) in starts.zip(block.chunks(line_bytes)) {
                if joined(line) & wanted != 0 {
                    let end = start + line_bytes as u64;
                    match ranges.last_mut() {
                        Some(last) if last.end == start => last.end = end,
                        _ => ranges.push(start..end),
                    }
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

/// The bits that any of `notes` has.
#[inline(always)]
fn joined(notes: &[u8]) -> u8 {
    notes.iter().fold(0, |all, note| all | note)
}
