//! A 386's page tables, and a cache of what they say.
//!
//! A real chip goes on using an entry that has changed until it is told. Here any change to an
//! entry in use empties the cache. So the cache is no part of the machine's state, and a run that
//! starts from a snapshot goes as one that does not.

use std::ops::Range;

use super::{MAPPING, Memory};

pub(crate) const PAGE_SIZE: u32 = 1 << 12;
pub(crate) const PAGE_MASK: u32 = PAGE_SIZE - 1;
const ENTRIES_IN_TABLE: u32 = 1024;
const CACHED_PAGES: usize = 1024;

// Bits of an entry.
const PRESENT: u32 = 1;
const WRITABLE: u32 = 2;
const USER: u32 = 4;
const ACCESSED: u32 = 0x20;
const WRITTEN: u32 = 0x40;

/// How linear addresses are translated. Its bits lie above those of a page's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Mode {
    #[default]
    Unpaged = 0,
    Supervisor = 1 << 20,
    User = 2 << 20,
}

/// The error code of a page fault.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PageFault(pub(crate) u16);

#[derive(Clone, Copy)]
struct Cached {
    /// The page's number and the mode.
    tag: u32,
    /// From a linear address to its place.
    distance: u32,
}

const NOT_CACHED: Cached = Cached { tag: u32::MAX, distance: 0 };

pub(super) struct Translations {
    reads: [Cached; CACHED_PAGES],
    writes: [Cached; CACHED_PAGES],
    /// The page directory that they come from.
    directory: u32,
    /// The places of the entries that they come from.
    entries: Vec<u32>,
    is_empty: bool,
    /// Whether any have been forgotten since the cache of code last asked.
    were_forgotten: bool,
}

impl Default for Translations {
    fn default() -> Self {
        Self {
            reads: [NOT_CACHED; CACHED_PAGES],
            writes: [NOT_CACHED; CACHED_PAGES],
            directory: 0,
            entries: Vec::new(),
            is_empty: true,
            were_forgotten: false,
        }
    }
}

#[inline(always)]
fn slot(linear: u32) -> usize {
    (linear / PAGE_SIZE) as usize % CACHED_PAGES
}

#[inline(always)]
fn look_up(cache: &[Cached; CACHED_PAGES], linear: u32, count: u32, mode: Mode) -> Option<u32> {
    let cached = cache[slot(linear)];
    // The page of the last byte has another slot if it is another page, so one test does for both.
    let tag = (linear.wrapping_add(count - 1) / PAGE_SIZE) | mode as u32;
    (cached.tag == tag).then(|| linear.wrapping_add(cached.distance))
}

/// What the processor sees.
impl Memory {
    /// The place of up to a page of bytes, if they lie in one page that is plainly read.
    #[inline(always)]
    pub(crate) fn cached_for_read(&self, linear: u32, count: u32, mode: Mode) -> Option<u32> {
        look_up(&self.translations.reads, linear, count, mode)
    }

    #[inline(always)]
    pub(crate) fn cached_for_write(&self, linear: u32, count: u32, mode: Mode) -> Option<u32> {
        look_up(&self.translations.writes, linear, count, mode)
    }

    pub(crate) fn set_page_directory(&mut self, address: u32) {
        if self.translations.directory != address & !PAGE_MASK {
            self.translations.directory = address & !PAGE_MASK;
            self.forget_translations();
        }
    }

    #[cold]
    pub(super) fn forget_translations(&mut self) {
        let translations = &mut self.translations;
        if std::mem::replace(&mut translations.is_empty, true) {
            return;
        }
        translations.reads.fill(NOT_CACHED);
        translations.writes.fill(NOT_CACHED);
        translations.were_forgotten = true;
        for entry in std::mem::take(&mut translations.entries) {
            self.set_mark(entry..entry + 4, MAPPING, false);
        }
        self.needs_attention = true;
    }

    /// Whether it needs attention for more than what it has logged.
    #[inline(always)]
    pub(crate) fn has_more_than_log(&self) -> bool {
        !self.writes.is_empty() || !self.stale_code.is_empty() || self.translations.were_forgotten
    }

    pub(crate) fn take_were_translations_forgotten(&mut self) -> bool {
        std::mem::take(&mut self.translations.were_forgotten)
    }

    /// The place of a linear address, or none if nothing answers there. It marks the page as
    /// accessed or written, as the chip does.
    pub(crate) fn translate(
        &mut self,
        linear: u32,
        mode: Mode,
        is_write: bool,
    ) -> Result<Option<u32>, PageFault> {
        let cache = if is_write { &self.translations.writes } else { &self.translations.reads };
        if let Some(place) = look_up(cache, linear, 1, mode) {
            return Ok(Some(place));
        }
        let physical =
            if mode == Mode::Unpaged { linear } else { self.walk(linear, mode, is_write)? };
        self.translations.is_empty = false;
        let Some(place) = self.place_on_bus(physical) else { return Ok(None) };
        let cached = Cached {
            tag: (linear / PAGE_SIZE) | mode as u32,
            distance: place.wrapping_sub(linear),
        };
        if self.is_quietly_read(place) {
            self.translations.reads[slot(linear)] = cached;
        }
        // A quick form also reads at the place that it is to write.
        if is_write && !self.is_rom(place) && self.reads.is_none() {
            self.translations.writes[slot(linear)] = cached;
        }
        Ok(Some(place))
    }

    fn walk(&mut self, linear: u32, mode: Mode, is_write: bool) -> Result<u32, PageFault> {
        let is_user = mode == Mode::User;
        let fault = |is_present: bool| {
            PageFault(u16::from(is_present) | u16::from(is_write) << 1 | u16::from(is_user) << 2)
        };
        let [Some(outer), Some(inner)] = self.entries_of(self.translations.directory, linear)
        else {
            return Err(fault(false));
        };
        let page = self.entry(inner);
        if page & PRESENT == 0 {
            return Err(fault(false));
        }
        // A 386 lets its inner rings write anywhere.
        let needed = if is_write { USER | WRITABLE } else { USER };
        if is_user && self.entry(outer) & page & needed != needed {
            return Err(fault(true));
        }
        self.set_entry_bits(outer, ACCESSED);
        self.set_entry_bits(inner, if is_write { ACCESSED | WRITTEN } else { ACCESSED });
        for entry in [outer, inner] {
            if self.marks[entry as usize] & MAPPING == 0 {
                self.set_mark(entry..entry + 4, MAPPING, true);
                self.translations.entries.push(entry);
            }
        }
        Ok(page & !PAGE_MASK | linear & PAGE_MASK)
    }

    fn set_entry_bits(&mut self, place: u32, bits: u32) {
        let entry = self.entry(place);
        if entry & bits != bits && !self.is_rom(place) {
            self.store_small(place, [(entry | bits) as u8]);
        }
    }
}

/// A page that is present.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mapping {
    pub(crate) linear: u32,
    pub(crate) place: u32,
}

/// What an observer sees, who leaves no mark.
impl Memory {
    fn entry(&self, place: u32) -> u32 {
        self.read_plain::<32>(place).unwrap_or(0)
    }

    /// The place of a table's entry.
    fn entry_in(&self, table: u32, index: u32) -> Option<u32> {
        self.place_of((table & !PAGE_MASK) + 4 * (index % ENTRIES_IN_TABLE))
    }

    /// The places of an address's entries in the directory and in its table, as far as they exist.
    pub(crate) fn entries_of(&self, directory: u32, linear: u32) -> [Option<u32>; 2] {
        let outer = self.entry_in(directory, linear >> 22);
        let table = outer.map(|outer| self.entry(outer)).filter(|entry| entry & PRESENT != 0);
        [outer, table.and_then(|table| self.entry_in(table, linear / PAGE_SIZE))]
    }

    /// The place of a linear address under a page directory, or without paging.
    pub(crate) fn place_under(&self, directory: Option<u32>, linear: u32) -> Option<u32> {
        let Some(directory) = directory else { return self.place_of(linear) };
        let [_, inner] = self.entries_of(directory, linear);
        let page = Some(self.entry(inner?)).filter(|entry| entry & PRESENT != 0)?;
        self.place_of(page & !PAGE_MASK | linear & PAGE_MASK)
    }

    /// Each page that is present, by linear address.
    pub(crate) fn mappings(&self, directory: u32) -> impl Iterator<Item = Mapping> {
        let pages = self.tables(directory).flat_map(|(first, _)| {
            (0..ENTRIES_IN_TABLE).map(move |index| first + index * PAGE_SIZE)
        });
        pages.filter_map(move |linear| {
            Some(Mapping { linear, place: self.place_under(Some(directory), linear)? })
        })
    }

    /// The first linear address that each page table serves, and the table's places.
    pub(crate) fn tables(&self, directory: u32) -> impl Iterator<Item = (u32, Range<u32>)> {
        (0..ENTRIES_IN_TABLE).filter_map(move |index| {
            let [_, first] = self.entries_of(directory, index << 22);
            first.map(|first| (index << 22, first..first + PAGE_SIZE))
        })
    }
}
