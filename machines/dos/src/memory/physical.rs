//! A 386's physical addresses, and its access to the bytes that they lead to.
//!
//! A `place` here is an index into [`Memory::bytes`]. For RAM it is the physical address.

use std::ops::Range;

use super::{
    ADDRESS_SPACE, CODE, DIVERTED, LINEAR_FRAME_BUFFER, LOGGED, MAPPING, Memory, WATCHED, indices,
};

const A20: u32 = 1 << 20;
/// The last 128 KB of the first megabyte show again at the top of the address space.
const ROM_MIRROR: u32 = 0xFFFE_0000;

impl Memory {
    pub(crate) fn is_a20_open(&self) -> bool {
        self.is_a20_open
    }

    pub(crate) fn set_a20(&mut self, is_open: bool) {
        if self.is_a20_open != is_open {
            self.is_a20_open = is_open;
            self.forget_translations();
        }
    }

    /// Where the processor's access to an address leads. None if nothing answers there.
    pub(crate) fn place_on_bus(&self, address: u32) -> Option<u32> {
        let place = self.place_of(if self.is_a20_open { address } else { address & !A20 })?;
        Some(self.banked(place).unwrap_or(place))
    }

    /// Where an address leads whatever A20 and the video card do, which is how an observer sees it.
    pub(crate) fn place_of(&self, address: u32) -> Option<u32> {
        let in_video = address.wrapping_sub(LINEAR_FRAME_BUFFER);
        if address < self.ram_bytes {
            Some(address)
        } else if (in_video as usize) < self.svga().len() {
            Some(self.svga().start + in_video)
        } else {
            (address >= ROM_MIRROR).then_some(address % ADDRESS_SPACE)
        }
    }

    pub(super) fn is_rom(&self, place: u32) -> bool {
        (self.rom_start..ADDRESS_SPACE).contains(&place)
    }

    /// Whether a read there has no side effect.
    pub(super) fn is_quietly_read(&self, place: u32) -> bool {
        self.reads.is_none() && !self.is_window(place)
    }

    /// Up to four bytes of one page. An address that nothing answers reads as all ones.
    pub(crate) fn read_place(&mut self, place: Option<u32>, count: u32) -> u32 {
        let mut value = 0;
        for index in 0..count {
            let byte = place.map_or(0xFF, |place| self.read_slow(place + index));
            value |= u32::from(byte) << (8 * index);
        }
        value
    }

    /// Up to four bytes of one page.
    pub(crate) fn write_place(&mut self, place: Option<u32>, count: u32, value: u32) {
        let Some(place) = place.filter(|&place| !self.is_rom(place)) else { return };
        match count {
            1 => self.write_marked::<8>(place, value),
            2 => self.write_marked::<16>(place, value),
            3 => {
                self.write_marked::<16>(place, value);
                self.write_marked::<8>(place + 2, value >> 16);
            }
            _ => self.write_marked::<32>(place, value),
        }
    }

    /// A write outside the ROM, with all that the marks ask for.
    #[inline(never)]
    pub(crate) fn write_marked<const BITS: u32>(&mut self, place: u32, value: u32) {
        let bytes = value.to_le_bytes();
        if self.write_if_only_listed::<BITS>(place, value) {
            return;
        }
        if self.marks[place as usize] & DIVERTED != 0 {
            for (address, &byte) in (place..).zip(&bytes[..BITS as usize / 8]) {
                self.write8_slow(address, byte);
            }
            return;
        }
        match BITS {
            8 => self.store_small(place, [bytes[0]]),
            16 => self.store_small(place, [bytes[0], bytes[1]]),
            _ => self.store_small(place, bytes),
        }
    }

    /// Whether a string instruction may write these bytes as one slice.
    pub(crate) fn is_written_in_bulk(&self, places: Range<u32>) -> bool {
        self.marks_in(indices(places)) & (CODE | WATCHED | LOGGED | DIVERTED | MAPPING) == 0
    }

    /// The 16 bytes from a place on, or as many as there are.
    #[inline(always)]
    pub(crate) fn code_at(&self, place: u32) -> [u8; 16] {
        let rest = self.bytes.get(place as usize..).unwrap_or_default();
        match rest.first_chunk() {
            Some(&bytes) => bytes,
            None => std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)),
        }
    }
}
