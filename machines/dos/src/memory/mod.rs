//! The address space, and what is known of each byte: written, decoded as code, or watched.

mod address;
mod log;
mod paged;
mod paging;
mod physical;
mod plain;
mod planar;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use tracedb_model::{Address, PAGE_BYTES, Page, Pages};

pub(crate) use address::ADDRESS_SPACE;
pub use address::Far;
pub(crate) use paged::PagedBytes;
pub(crate) use paging::{Mode, PAGE_MASK, PAGE_SIZE, PageFault};
pub(crate) use planar::{GRAPHICS_MAP, GRAPHICS_MODE, Planar};

pub(crate) const VIDEO_WINDOW: u32 = 0xA_0000;
pub(crate) const TEXT_MEMORY: u32 = 0xB_8000;
pub(crate) const ROM: u32 = 0xF_0000;
pub(crate) const PLANE_BYTES: u32 = 1 << 16;
/// What a 386's video card has for its VESA modes.
const SVGA_BYTES: u32 = 4 << 20;
/// The physical address at which a 386 finds all of that memory.
pub(crate) const LINEAR_FRAME_BUFFER: u32 = 0xE000_0000;

// The marks of a byte. A write takes the fast path only if they are exactly `DIRTY`.
const DIRTY: u8 = 1;
const CODE: u8 = 2;
const WATCHED: u8 = 4;
/// A write here goes elsewhere or nowhere: it is in the video card's window, or in the ROM.
const DIVERTED: u8 = 8;
/// The program changed this byte of code once.
const PATCHED: u8 = 16;
/// It did so again, so instructions here are decoded each time that they run.
const VOLATILE: u8 = 32;
/// It is part of a page table's entry, from which a translation is cached.
const MAPPING: u8 = 64;
/// A replay follows the writes to it.
const LOGGED: u8 = 128;

/// A write that touched a watched or a logged byte.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Written {
    pub(crate) address: u32,
    pub(crate) bytes: u8,
    pub(crate) old: u64,
    pub(crate) new: u64,
}

pub(crate) struct Memory {
    /// RAM, then the video planes, then the memory of the VESA modes. So video memory is watched
    /// like all else.
    bytes: Box<[u8]>,
    marks: Box<[u8]>,
    ram_bytes: u32,
    /// The offset in the memory of the VESA modes that segment A000 leads to, if it does.
    bank: Option<u32>,
    /// Where a write to the start of segment A000 goes, if each goes unchanged to one place.
    plain_window: Option<u32>,
    /// Reads below this address have no side effect.
    plain_below: u32,
    /// The processor cannot write from here on.
    rom_start: u32,
    /// Whether a word at offset FFFF ends at offset 0, as on an 8086.
    pub(crate) wraps_words: bool,
    pub(crate) planar: Planar,
    /// Set when `writes`, `logged` or `stale_code` gets an entry, or translations are forgotten.
    pub(crate) needs_attention: bool,
    pub(crate) writes: Vec<Written>,
    pub(crate) logged: Vec<Written>,
    /// Of the first of those, which a chain has run on from.
    pub(crate) dates: Vec<log::Date>,
    /// Addresses of decoded code that has changed.
    pub(crate) stale_code: Vec<u32>,
    /// The address of each byte that is read, while there is a list.
    reads: Option<Vec<u32>>,
    /// The bytes that were moved from outside the processor, as a measure of a service's work.
    pub(crate) moved_bytes: u64,
    /// The contents at the last snapshot or restore.
    pages: Pages,
    dirty_pages: Vec<bool>,
    /// Whether a 386 can address past the first megabyte without wrapping.
    is_a20_open: bool,
    translations: paging::Translations,
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn indices(range: Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// What the processor sees.
impl Memory {
    /// That of [`Memory::bytes`].
    pub(crate) fn length(ram_bytes: u32, has_svga: bool) -> u32 {
        ram_bytes + 4 * PLANE_BYTES + if has_svga { SVGA_BYTES } else { 0 }
    }

    /// With a megabyte of RAM at least.
    pub(crate) fn new(ram_bytes: u32, has_svga: bool) -> Self {
        assert!(ram_bytes >= ADDRESS_SPACE);
        let length = Self::length(ram_bytes, has_svga) as usize;
        let page_count = length / PAGE_BYTES;
        let mut memory = Self {
            bytes: vec![0; length].into(),
            marks: vec![0; length].into(),
            ram_bytes,
            bank: None,
            plain_window: None,
            plain_below: ADDRESS_SPACE - 1,
            rom_start: ROM,
            wraps_words: false,
            planar: Planar::default(),
            needs_attention: false,
            writes: Vec::new(),
            logged: Vec::new(),
            dates: Vec::new(),
            stale_code: Vec::new(),
            reads: None,
            moved_bytes: 0,
            pages: std::iter::repeat_n(Arc::clone(&paged::ZERO_PAGE), page_count).collect(),
            dirty_pages: vec![false; page_count],
            is_a20_open: false,
            translations: paging::Translations::default(),
        };
        memory.set_rom_start(ROM);
        memory
    }

    pub(crate) fn set_rom_start(&mut self, address: u32) {
        self.set_mark(self.rom_start..ADDRESS_SPACE, DIVERTED, false);
        self.set_mark(address..ADDRESS_SPACE, DIVERTED, true);
        self.rom_start = address;
    }

    #[inline(always)]
    pub(crate) fn read8(&mut self, at: Far) -> u8 {
        match self.read_if_plain::<8>(at) {
            Some(byte) => byte as u8,
            None => self.read_slow(at.linear()),
        }
    }

    #[inline(always)]
    pub(crate) fn read16(&mut self, at: Far) -> u16 {
        match self.read_if_plain::<16>(at) {
            Some(word) => word as u16,
            None => self.read16_slow(at),
        }
    }

    #[inline(always)]
    pub(crate) fn write8(&mut self, at: Far, byte: u8) {
        match self.place_if_plain::<8>(at) {
            Some(place) => self.write_plain::<8>(place, byte.into()),
            None => self.write8_slow(at.linear(), byte),
        }
    }

    #[inline(always)]
    pub(crate) fn write16(&mut self, at: Far, word: u16) {
        match self.place_if_plain::<16>(at) {
            Some(place) => self.write_plain::<16>(place, word.into()),
            None => self.write16_slow(at, word),
        }
    }

    #[inline(never)]
    fn read_slow(&mut self, address: u32) -> u8 {
        if let Some(reads) = &mut self.reads {
            reads.push(address);
        }
        if !self.is_window(address) {
            return self.bytes[address as usize];
        }
        if let Some(place) = self.banked(address) {
            return self.bytes[place as usize];
        }
        let planes = self.planes(address - VIDEO_WINDOW);
        self.planar.read(planes)
    }

    #[inline(never)]
    fn read16_slow(&mut self, at: Far) -> u16 {
        u16::from_le_bytes([self.read_slow(at.linear()), self.read_slow(self.high_byte(at))])
    }

    #[inline(never)]
    fn write8_slow(&mut self, address: u32, byte: u8) {
        if address < self.rom_start && self.write_if_only_listed::<8>(address, byte.into()) {
            return;
        }
        if let Some(place) = self.banked(address) {
            self.store_small(place, [byte]);
        } else if self.is_window(address) {
            let first = self.planes_start() + address - VIDEO_WINDOW;
            if let Some(plane) = self.planar.only_plane() {
                let place = first + plane * PLANE_BYTES;
                if !self.write_if_only_listed::<8>(place, byte.into()) {
                    self.store_small(place, [byte]);
                }
                return;
            }
            for (plane, byte) in (0..4).zip(self.planar.written(byte)) {
                if self.planar.plane_mask >> plane & 1 != 0 {
                    self.store_small(first + plane * PLANE_BYTES, [byte]);
                }
            }
        } else if address < self.rom_start {
            self.store_small(address, [byte]);
        }
    }

    #[inline(never)]
    fn write16_slow(&mut self, at: Far, word: u16) {
        let is_whole = at.offset != 0xFFFF && at.linear() + 1 < self.rom_start;
        if is_whole && self.write_if_only_listed::<16>(at.linear(), word.into()) {
            return;
        }
        let (low, high, bytes) = (at.linear(), self.high_byte(at), word.to_le_bytes());
        if high == low + 1 && self.is_plain(low..high + 1) {
            self.store_small(low, bytes);
        } else {
            self.write8_slow(low, bytes[0]);
            self.write8_slow(high, bytes[1]);
        }
    }

    fn high_byte(&self, at: Far) -> u32 {
        if self.wraps_words { at.plus(1).linear() } else { (at.linear() + 1) % ADDRESS_SPACE }
    }

    fn is_window(&self, address: u32) -> bool {
        self.has_window() && address >> 16 == VIDEO_WINDOW >> 16
    }

    /// Whether segment A000 leads elsewhere than to the RAM at its address.
    fn has_window(&self) -> bool {
        self.planar.is_mapped || self.bank.is_some()
    }

    /// Where an address of segment A000 leads in a VESA mode.
    fn banked(&self, address: u32) -> Option<u32> {
        let bank = self.bank.filter(|_| self.is_window(address))?;
        Some(self.svga().start + (bank + address - VIDEO_WINDOW) % SVGA_BYTES)
    }

    /// Whether these addresses are ordinary memory that the processor may write.
    fn is_plain(&self, range: Range<u32>) -> bool {
        let meets_window = range.start < VIDEO_WINDOW + PLANE_BYTES && range.end > VIDEO_WINDOW;
        range.end <= self.rom_start && !(self.has_window() && meets_window)
    }

    /// Whether a string instruction may treat these bytes as one slice.
    pub(crate) fn allows_bulk(&self, range: Range<u32>) -> bool {
        self.reads.is_none()
            && self.is_plain(range.clone())
            && self.marks_in(indices(range)) & (CODE | WATCHED | LOGGED) == 0
    }

    /// Where [`Memory::allows_bulk`], the bytes to write to.
    pub(crate) fn bulk_mut(&mut self, range: Range<u32>) -> &mut [u8] {
        self.mark_dirty(indices(range.clone()));
        &mut self.bytes[indices(range)]
    }

    pub(crate) fn bulk_copy(&mut self, from: Range<u32>, to: u32) {
        self.mark_dirty(indices(to..to + (from.end - from.start)));
        self.bytes.copy_within(indices(from), to as usize);
    }

    /// Leads segment A000 to the planes, or to plain memory.
    pub(crate) fn map_planes(&mut self, is_mapped: bool) {
        if self.planar.is_mapped != is_mapped {
            self.planar.is_mapped = is_mapped;
            self.mark_window();
        }
    }

    /// Leads segment A000 to this offset in [`Memory::svga`], whatever the planes do.
    pub(crate) fn map_bank(&mut self, offset: Option<u32>) {
        let has_svga = !self.svga().is_empty();
        let offset = offset.filter(|_| has_svga).map(|offset| (offset % SVGA_BYTES) & !0xFFF);
        let old = std::mem::replace(&mut self.bank, offset);
        if old.is_some() != offset.is_some() {
            self.mark_window();
        } else if old != offset {
            self.forget_translations();
        }
    }

    pub(crate) fn bank(&self) -> Option<u32> {
        self.bank
    }

    fn mark_window(&mut self) {
        self.set_mark(VIDEO_WINDOW..VIDEO_WINDOW + PLANE_BYTES, DIVERTED, self.has_window());
        self.choose_read_path();
    }

    fn choose_read_path(&mut self) {
        self.plain_below = match (&self.reads, self.has_window()) {
            (Some(_), _) => 0,
            (None, true) => VIDEO_WINDOW - 1,
            (None, false) => ADDRESS_SPACE - 1,
        };
        self.forget_translations();
    }
}

/// Access from outside the processor: by linear address, past the graphics controller.
impl Memory {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..]
    }

    /// RAM ends here.
    pub(crate) fn planes_start(&self) -> u32 {
        self.ram_bytes
    }

    /// The memory of the VESA modes, which only a 386 has.
    pub(crate) fn svga(&self) -> Range<u32> {
        self.ram_bytes + 4 * PLANE_BYTES..self.bytes.len() as u32
    }

    pub(crate) fn page_count(&self) -> usize {
        self.dirty_pages.len()
    }

    pub(crate) fn byte(&self, at: Far) -> u8 {
        self.bytes[at.linear() as usize]
    }

    pub(crate) fn word(&self, at: Far) -> u16 {
        u16::from_le_bytes([self.byte(at), self.byte(at.plus(1))])
    }

    pub(crate) fn far(&self, at: Far) -> Far {
        Far::new(self.word(at.plus(2)), self.word(at))
    }

    pub(crate) fn write_far(&mut self, at: Far, pointer: Far) {
        self.write16(at, pointer.offset);
        self.write16(at.plus(2), pointer.segment);
    }

    pub(crate) fn dword(&self, at: Far) -> u32 {
        u32::from(self.word(at.plus(2))) << 16 | u32::from(self.word(at))
    }

    pub(crate) fn write32(&mut self, at: Far, dword: u32) {
        self.write_far(at, Far::new((dword >> 16) as u16, dword as u16));
    }

    pub(crate) fn planes(&self, offset: u32) -> [u8; 4] {
        let first = self.planes_start() + offset % PLANE_BYTES;
        [0, 1, 2, 3].map(|plane| self.bytes[(first + plane * PLANE_BYTES) as usize])
    }

    /// Reads as the processor would, but on past the end of the segment.
    pub(crate) fn read_all(&mut self, at: Far, count: usize) -> Vec<u8> {
        let range = at.linear()..at.linear() + count as u32;
        self.moved_bytes += count as u64;
        if self.is_plain(range.clone()) {
            return self.bytes[indices(range)].to_vec();
        }
        range.map(|address| self.read_slow(address % ADDRESS_SPACE)).collect()
    }

    /// Writes as the processor would, but on past the end of the segment.
    pub(crate) fn write_all(&mut self, at: Far, bytes: &[u8]) {
        let range = at.linear()..at.linear() + bytes.len() as u32;
        if self.is_plain(range.clone()) {
            return self.store(range.start, bytes);
        }
        self.moved_bytes += bytes.len() as u64;
        for (address, &byte) in range.zip(bytes) {
            self.write8_slow(address % ADDRESS_SPACE, byte);
        }
    }

    /// The bytes before the first `end`, and no more than `count_max`.
    pub(crate) fn text(&self, at: Far, end: u8, count_max: u16) -> Vec<u8> {
        let bytes = (0..count_max).map(|index| self.byte(at.plus(index)));
        bytes.take_while(|&byte| byte != end).collect()
    }

    /// Writes anywhere, the ROM and the planes included.
    pub(crate) fn store(&mut self, address: u32, bytes: &[u8]) {
        let range = address as usize..address as usize + bytes.len();
        self.moved_bytes += bytes.len() as u64;
        let marks = self.marks_in(range.clone());
        if marks & (WATCHED | LOGGED) != 0 {
            for (at, piece) in range.clone().step_by(8).zip(bytes.chunks(8)) {
                self.log_write(at, piece, marks);
            }
        }
        self.mark_dirty(range.clone());
        if self.bytes[range.clone()] == *bytes {
            return;
        }
        if marks & (CODE | PATCHED) != 0 {
            self.forget_code(range.clone());
        }
        if marks & MAPPING != 0 {
            self.forget_translations();
        }
        self.bytes[range].copy_from_slice(bytes);
    }

    #[inline(always)]
    fn store_small<const N: usize>(&mut self, address: u32, bytes: [u8; N]) {
        let start = address as usize;
        let all_marks = self.marks_in(start..start + N);
        if all_marks & (WATCHED | LOGGED) != 0 {
            self.log_write(start, &bytes, all_marks);
        }
        if all_marks & MAPPING != 0 && self.bytes[start..start + N] != bytes {
            self.forget_translations();
        }
        for (at, byte) in (start..).zip(bytes) {
            let marks = &mut self.marks[at];
            if self.bytes[at] != byte && *marks & CODE != 0 {
                *marks |= if *marks & PATCHED == 0 { PATCHED } else { VOLATILE };
                self.stale_code.push(at as u32);
                self.needs_attention = true;
            }
            *marks |= DIRTY;
            self.bytes[at] = byte;
            self.dirty_pages[at / PAGE_BYTES] = true;
        }
    }

    fn log_write(&mut self, at: usize, bytes: &[u8], marks: u8) {
        let (old, new) = (little_endian(&self.bytes[at..][..bytes.len()]), little_endian(bytes));
        let written = Written { address: at as u32, bytes: bytes.len() as u8, old, new };
        if marks & WATCHED != 0 {
            self.writes.push(written);
        }
        if marks & LOGGED != 0 {
            self.logged.push(written);
        }
        self.needs_attention = true;
    }
}

/// The marks.
impl Memory {
    #[inline(always)]
    fn marks_in(&self, range: Range<usize>) -> u8 {
        self.marks[range].iter().fold(0, |all, marks| all | marks)
    }

    fn set_mark(&mut self, range: Range<u32>, mark: u8, is_set: bool) {
        let set = if is_set { mark } else { 0 };
        let length = self.marks.len() as u32;
        let within = indices(range.start.min(length)..range.end.min(length));
        self.marks[within].iter_mut().for_each(|marks| *marks = *marks & !mark | set);
    }

    fn mark_dirty(&mut self, range: Range<usize>) {
        self.dirty_pages[range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES)].fill(true);
        self.marks[range].iter_mut().for_each(|marks| *marks |= DIRTY);
    }

    /// New contents, such as an overlay, take the place of any code in `range`.
    fn forget_code(&mut self, range: Range<usize>) {
        for at in range {
            if self.marks[at] & CODE != 0 {
                self.stale_code.push(at as u32);
                self.needs_attention = true;
            }
            self.marks[at] &= !(PATCHED | VOLATILE);
        }
    }

    pub(crate) fn mark_code(&mut self, range: Range<u32>, is_code: bool) {
        self.set_mark(range, CODE, is_code);
    }

    pub(crate) fn is_volatile(&self, address: u32) -> bool {
        self.marks[address as usize] & VOLATILE != 0
    }

    pub(crate) fn watch(&mut self, range: Range<u32>, is_watched: bool) {
        self.set_mark(range, WATCHED, is_watched);
    }

    pub(crate) fn log(&mut self, places: &RangeInclusive<u64>, is_logged: bool) {
        let edge = |place: u64| u32::try_from(place).unwrap_or(u32::MAX);
        self.set_mark(
            edge(*places.start())..edge(places.end().saturating_add(1)),
            LOGGED,
            is_logged,
        );
    }

    pub(crate) fn log_reads(&mut self, is_logged: bool) {
        self.reads = is_logged.then(Vec::new);
        self.choose_read_path();
    }

    pub(crate) fn take_reads(&mut self) -> Vec<u32> {
        self.reads.as_mut().map(std::mem::take).unwrap_or_default()
    }
}

/// Snapshots.
impl Memory {
    /// All pages, and all the addresses written since the last call.
    pub(crate) fn snapshot(&mut self) -> (Pages, Vec<Range<Address>>) {
        let mut written = Vec::new();
        for page in 0..self.page_count() {
            if self.dirty_pages[page] {
                self.clean_page(page, &mut written);
                let bytes = &self.bytes[page * PAGE_BYTES..][..PAGE_BYTES];
                if self.pages.get(page).is_some_and(|old| **old != *bytes) {
                    self.pages.set(page, Page::from(bytes));
                }
            }
        }
        (self.pages.clone(), written)
    }

    /// The pages that were written since the last snapshot, one after another.
    pub(crate) fn dirty_contents(&self) -> Vec<u8> {
        let pages = self.bytes.chunks(PAGE_BYTES).zip(&self.dirty_pages);
        let dirty: Vec<_> =
            pages.filter(|(_, is_dirty)| **is_dirty).map(|(page, _)| page).collect();
        dirty.concat()
    }

    fn clean_page(&mut self, page: usize, written: &mut Vec<Range<Address>>) {
        const ALL_DIRTY: u64 = u64::from_ne_bytes([DIRTY; 8]);
        let mut add = |start: u64, count: u64| match written.last_mut() {
            Some(last) if last.end == Address(start) => last.end += count,
            _ => written.push(Address(start)..Address(start + count)),
        };
        self.dirty_pages[page] = false;
        let (groups, _) = self.marks[page * PAGE_BYTES..][..PAGE_BYTES].as_chunks_mut::<8>();
        for (start, group) in ((page * PAGE_BYTES) as u64..).step_by(8).zip(groups) {
            let marks = u64::from_ne_bytes(*group);
            match marks & ALL_DIRTY {
                0 => continue,
                ALL_DIRTY => add(start, 8),
                _ => (start..)
                    .zip(*group)
                    .filter(|(_, marks)| marks & DIRTY != 0)
                    .for_each(|(address, _)| add(address, 1)),
            }
            *group = (marks & !ALL_DIRTY).to_ne_bytes();
        }
    }

    /// Takes [`Memory::page_count`] whole pages.
    pub(crate) fn restore(&mut self, pages: &[Page], planar: Planar) {
        for (index, page) in pages.iter().enumerate() {
            if self.dirty_pages[index] {
                self.clean_page(index, &mut Vec::new());
            } else if self.pages.get(index).is_some_and(|old| Arc::ptr_eq(old, page) || old == page)
            {
                continue;
            }
            let range = index * PAGE_BYTES..(index + 1) * PAGE_BYTES;
            if self.marks_in(range.clone()) & CODE != 0 {
                let changed = (range.clone().zip(page.iter()))
                    .filter(|&(at, &byte)| self.bytes[at] != byte && self.marks[at] & CODE != 0);
                self.stale_code.extend(changed.map(|(at, _)| at as u32));
            }
            self.bytes[range].copy_from_slice(page);
            self.pages.set(index, Arc::clone(page));
        }
        self.map_planes(planar.is_mapped);
        self.planar = planar;
        self.writes.clear();
        self.logged.clear();
        self.forget_translations();
    }
}
