//! The accesses that need no note of any kind, which are nearly all. Quick forms make only these.

use super::{ADDRESS_SPACE, DIRTY, Far, Memory, PATCHED, PLANE_BYTES, ROM, VIDEO_WINDOW, VOLATILE};
use tracedb_model::PAGE_BYTES;

/// A mark, once for each of so many bits' bytes.
pub(super) const fn repeated<const BITS: u32>(mark: u8) -> u32 {
    u32::from_ne_bytes([mark; 4]) >> (32 - BITS)
}

#[inline(always)]
fn read_bits<const BITS: u32>(all: &[u8], place: u32) -> Option<u32> {
    let count = BITS as usize / 8;
    let mut bytes = [0; 4];
    bytes[..count].copy_from_slice(all.get(place as usize..place as usize + count)?);
    Some(u32::from_le_bytes(bytes))
}

#[inline(always)]
fn write_bits<const BITS: u32>(all: &mut [u8], place: u32, value: u32) {
    let count = BITS as usize / 8;
    if let Some(bytes) = all.get_mut(place as usize..place as usize + count) {
        bytes.copy_from_slice(&value.to_le_bytes()[..count]);
    }
}

/// As [`Far::linear`], but past 1 MB where that wraps. None for a word that may wrap in its segment.
#[inline(always)]
fn unwrapped<const BITS: u32>(at: Far) -> Option<u32> {
    (BITS == 8 || at.offset != 0xFFFF).then(|| (u32::from(at.segment) << 4) + u32::from(at.offset))
}

impl Memory {
    /// Spares each access in real mode its checks of bounds, and any other write one of its two.
    #[inline(always)]
    fn assume_lengths(&self) {
        // SAFETY: `new` makes both so, and nothing replaces them.
        unsafe {
            std::hint::assert_unchecked(self.bytes.len() == self.marks.len());
            std::hint::assert_unchecked(
                self.bytes.len() >= Self::length(ADDRESS_SPACE, false) as usize,
            );
        }
    }

    #[inline(always)]
    pub(crate) fn read_if_plain<const BITS: u32>(&self, at: Far) -> Option<u32> {
        self.assume_lengths();
        let address = unwrapped::<BITS>(at).filter(|&address| address < self.plain_below)?;
        self.read_plain::<BITS>(address)
    }

    /// The place for [`Memory::write_plain`].
    #[inline(always)]
    pub(crate) fn place_if_plain<const BITS: u32>(&self, at: Far) -> Option<u32> {
        unwrapped::<BITS>(at).filter(|&place| place < ROM && self.is_plainly_written::<BITS>(place))
    }

    #[inline(always)]
    pub(crate) fn read_plain<const BITS: u32>(&self, place: u32) -> Option<u32> {
        read_bits::<BITS>(&self.bytes, place)
    }

    #[inline(always)]
    pub(super) fn marks_at<const BITS: u32>(&self, place: u32) -> Option<u32> {
        self.assume_lengths();
        read_bits::<BITS>(&self.marks, place)
    }

    #[inline(always)]
    pub(crate) fn is_plainly_written<const BITS: u32>(&self, place: u32) -> bool {
        self.marks_at::<BITS>(place) == Some(repeated::<BITS>(DIRTY))
    }

    /// Where [`Memory::is_plainly_written`].
    #[inline(always)]
    pub(crate) fn write_plain<const BITS: u32>(&mut self, place: u32, value: u32) {
        write_bits::<BITS>(&mut self.bytes, place, value);
    }

    /// Makes a write that needs no note but that its bytes are dirty, also through the video card's
    /// window. A game writes most pixels just once between snapshots.
    #[inline(always)]
    pub(crate) fn write_if_unnoticed<const BITS: u32>(
        &mut self,
        place: u32,
        value: u32,
    ) -> Option<()> {
        let in_window = place.wrapping_sub(VIDEO_WINDOW);
        let place = match self.plain_window {
            Some(start) if in_window <= PLANE_BYTES - BITS / 8 => start + in_window,
            _ => place,
        };
        let marks = self.marks_at::<BITS>(place)?;
        let is_in_one_page = place as usize % PAGE_BYTES <= PAGE_BYTES - BITS as usize / 8;
        if marks & !repeated::<BITS>(DIRTY | PATCHED | VOLATILE) != 0 || !is_in_one_page {
            return None;
        }
        write_bits::<BITS>(&mut self.marks, place, marks | repeated::<BITS>(DIRTY));
        write_bits::<BITS>(&mut self.bytes, place, value);
        *self.dirty_pages.get_mut(place as usize / PAGE_BYTES)? = true;
        Some(())
    }

    /// Before a 386's quick forms run, since a port or a service may have changed the video card.
    #[inline]
    pub(crate) fn follow_video_card(&mut self) {
        self.plain_window = match self.bank {
            Some(bank) => Some(self.svga().start + bank),
            None if !self.planar.is_mapped => None,
            None => self.planar.only_plane().map(|plane| self.ram_bytes + plane * PLANE_BYTES),
        };
    }

    /// Without paging, the addresses below this are their own places and are read without a note,
    /// but for the video card's.
    #[inline]
    pub(crate) fn direct_below(&self) -> u32 {
        match self.reads {
            Some(_) => 0,
            None if self.is_a20_open => self.ram_bytes,
            None => ADDRESS_SPACE,
        }
    }
}
