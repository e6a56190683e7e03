//! Memory that knows what was written to it, so that a snapshot costs what has changed.

use std::collections::BTreeSet;
use std::ops::{Deref, Index, IndexMut, Range};
use std::slice::SliceIndex;

use crate::{Address, Error, PAGE_BYTES, Page, Pages, Result, Snapshot, limit_ranges};

const WORD_BITS: usize = u64::BITS as usize;
const WORDS_PER_PAGE: usize = PAGE_BYTES / WORD_BITS;

/// A machine's memory, from address 0. It is read and written as a slice is, and makes the
/// machine's snapshots.
///
/// ```
/// use tracedb_model::{Address, PagedMemory};
///
/// let mut memory = PagedMemory::new(4096);
/// memory[0x200..0x202].copy_from_slice(&[0x12, 0x00]);
/// let registers = vec![0; 16];
/// let snapshot = memory.snapshot(registers);
/// assert_eq!(snapshot.written, [Address(0x200)..Address(0x202)]);
///
/// memory[0x200] = 0xFF;
/// memory.restore(&snapshot)?;
/// assert_eq!(memory[0x200], 0x12);
/// # Ok::<(), tracedb_model::Error>(())
/// ```
#[derive(Clone)]
pub struct PagedMemory {
    bytes: Vec<u8>,
    /// The contents at the last snapshot or restore.
    pages: Pages,
    /// A bit for each byte that has been written since.
    written: Vec<u64>,
    /// The places of the pages that have such a byte.
    written_pages: BTreeSet<usize>,
}

impl PagedMemory {
    /// This many bytes of zeros.
    pub fn new(length: usize) -> Self {
        let bytes = vec![0; length];
        let zeros = Page::from([0; PAGE_BYTES]);
        let blank = |page: &[u8]| match page.len() {
            PAGE_BYTES => Page::clone(&zeros),
            _ => Page::from(page),
        };
        Self {
            pages: bytes.chunks(PAGE_BYTES).map(blank).collect(),
            written: vec![0; length.div_ceil(PAGE_BYTES) * WORDS_PER_PAGE],
            written_pages: BTreeSet::new(),
            bytes,
        }
    }

    /// The machine's snapshot, for [`Machine::snapshot`](crate::Machine::snapshot). `core` is all
    /// of its state that is not in this memory.
    pub fn snapshot(&mut self, core: Vec<u8>) -> Snapshot {
        let mut written = Vec::new();
        for place in std::mem::take(&mut self.written_pages) {
            self.take_written(place, &mut written);
            let bytes = &self.bytes[self.page_range(place)];
            if self.pages.get(place).is_some_and(|page| **page != *bytes) {
                self.pages.set(place, Page::from(bytes));
            }
        }
        limit_ranges(&mut written);
        Snapshot { core, pages: self.pages.clone(), written }
    }

    /// Takes the memory of a snapshot. One of another size is an error, and changes nothing.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let mut stale = snapshot.pages.newer_than(&self.pages);
        let fits = |&(place, page): &(usize, &Page)| page.len() == self.page_range(place).len();
        if snapshot.pages.len() != self.pages.len() || !stale.iter().all(fits) {
            return Err(Error::damaged("the snapshot's memory has another size"));
        }
        for place in std::mem::take(&mut self.written_pages) {
            self.written[place * WORDS_PER_PAGE..][..WORDS_PER_PAGE].fill(0);
            stale.extend(snapshot.pages.get(place).map(|page| (place, page)));
        }
        for (place, page) in stale {
            let range = self.page_range(place);
            self.bytes[range].copy_from_slice(page);
        }
        self.pages = snapshot.pages.clone();
        Ok(())
    }

    fn page_range(&self, place: usize) -> Range<usize> {
        place * PAGE_BYTES..self.bytes.len().min((place + 1) * PAGE_BYTES)
    }

    #[inline]
    fn mark_written(&mut self, Range { mut start, end }: Range<usize>) {
        while start < end {
            let first_bit = start % WORD_BITS;
            let count = (end - start).min(WORD_BITS - first_bit);
            let word = &mut self.written[start / WORD_BITS];
            if *word == 0 {
                self.written_pages.insert(start / PAGE_BYTES);
            }
            *word |= u64::MAX >> (WORD_BITS - count) << first_bit;
            start += count;
        }
    }

    /// Moves a page's marks to the end of `ranges`.
    fn take_written(&mut self, place: usize, ranges: &mut Vec<Range<Address>>) {
        for index in place * WORDS_PER_PAGE..(place + 1) * WORDS_PER_PAGE {
            let mut word = std::mem::take(&mut self.written[index]);
            while word != 0 {
                let first_bit = word.trailing_zeros();
                let count = (word >> first_bit).trailing_ones();
                word &= u64::MAX.unbounded_shl(first_bit + count);
                let start = Address((index * WORD_BITS) as u64) + first_bit.into();
                match ranges.last_mut() {
                    Some(last) if last.end == start => last.end += count.into(),
                    _ => ranges.push(start..start + count.into()),
                }
            }
        }
    }
}

impl Deref for PagedMemory {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<I: SliceIndex<[u8]>> Index<I> for PagedMemory {
    type Output = I::Output;

    #[inline]
    fn index(&self, index: I) -> &I::Output {
        &self.bytes[index]
    }
}

/// Every byte that is lent out counts as written.
impl<I: SliceIndex<[u8]> + Clone> IndexMut<I> for PagedMemory {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        // An index is one address or any kind of range, so only what it selects tells its bounds.
        let selected = &self.bytes[index.clone()];
        let start = std::ptr::from_ref(selected).addr() - self.bytes.as_ptr().addr();
        self.mark_written(start..start + size_of_val(selected));
        &mut self.bytes[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(snapshot: &Snapshot) -> Vec<u8> {
        snapshot.pages.to_vec().concat()
    }

    #[test]
    fn it_agrees_with_plain_bytes_through_writes_snapshots_and_restores() {
        const LENGTH: usize = 70 * PAGE_BYTES + 123;
        let mut random = fastrand::Rng::with_seed(1);
        let mut memory = PagedMemory::new(LENGTH);
        let mut plain = vec![0; LENGTH];
        let mut taken: Vec<(Snapshot, Vec<u8>)> = Vec::new();
        for _ in 0..200 {
            let mut written = BTreeSet::new();
            for _ in 0..random.usize(..8) {
                let start = random.usize(..LENGTH);
                let end = LENGTH.min(start + (random.usize(..9000) >> random.u8(..14)));
                let byte = random.u8(..3);
                memory[start..end].fill(byte);
                plain[start..end].fill(byte);
                memory[start] = byte;
                plain[start] = byte;
                written.extend((start..end).chain([start]).map(|address| address as u64));
            }
            if !taken.is_empty() && random.bool() {
                let (snapshot, then) = &taken[random.usize(..taken.len())];
                memory.restore(snapshot).unwrap();
                plain.clone_from(then);
            } else {
                let snapshot = memory.snapshot(Vec::new());
                let listed = snapshot.written.iter().flat_map(|range| range.start.0..range.end.0);
                assert!(listed.eq(written));
                taken.push((snapshot, plain.clone()));
            }
            assert!(*memory == *plain);
        }
        assert!(taken.iter().all(|(snapshot, then)| contents(snapshot) == *then));
    }

    #[test]
    fn a_snapshot_copies_only_the_pages_that_changed() {
        let mut memory = PagedMemory::new(64 << 20);
        let before = memory.snapshot(Vec::new());
        memory[5 * PAGE_BYTES] = 1;
        memory[900 * PAGE_BYTES] = 0;
        let after = memory.snapshot(Vec::new());
        let newer = after.pages.newer_than(&before.pages);
        assert!(newer.iter().map(|(place, _)| *place).eq([5]));
        assert_eq!(after.written.len(), 2);
    }

    #[test]
    fn scattered_writes_are_all_listed_in_few_ranges() {
        let mut memory = PagedMemory::new(1 << 20);
        let addresses = (0..1000).map(|count| count / 10 * 10_000 + count % 10 * 20);
        addresses.clone().for_each(|address| memory[address] = 1);
        let written = memory.snapshot(Vec::new()).written;
        assert_eq!(written.len(), 100);
        for address in addresses {
            assert!(written.iter().any(|range| range.contains(&Address(address as u64))));
        }
    }

    #[test]
    fn a_snapshot_of_another_size_is_refused() {
        let mut memory = PagedMemory::new(5000);
        memory[0] = 7;
        for length in [0, 4096, 4999, 5001, 9000] {
            assert!(memory.restore(&PagedMemory::new(length).snapshot(Vec::new())).is_err());
            assert_eq!(memory[0], 7);
        }
    }
}
