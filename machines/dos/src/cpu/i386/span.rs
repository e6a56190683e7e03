//! The part of each segment that quick forms reach with one comparison and one sum.
//!
//! Without paging, most linear addresses are their own places. So a segment's limit, its rights and
//! the way to memory come down to one range of offsets. Other accesses go by the cached translations.

use std::hint::cold_path;

use super::System;
use super::segment::Segment;
use crate::memory::{ADDRESS_SPACE, VIDEO_WINDOW};

/// The longest access that a span is asked for.
const ACCESS_BYTES_MAX: u64 = 4;

/// Each array is by segment register, as `System::segments`.
#[derive(Clone, Debug, Default)]
pub(super) struct Spans {
    /// The linear addresses below this are their own places, but for the video card's.
    direct_below: u32,
    first_read_offsets: [u32; 8],
    first_read_places: [u32; 8],
    /// At how many offsets from the first a read may start.
    read_counts: [u32; 8],
    /// At how many from 0 a write may. The marks of memory catch the video card and the ROM.
    write_counts: [u32; 8],
    bases: [u32; 8],
}

impl Spans {
    #[inline(always)]
    pub(super) fn place_to_read(&self, register: u8, offset: u32) -> Option<u32> {
        let index = usize::from(register & 7);
        let within = offset.wrapping_sub(self.first_read_offsets[index]);
        if within >= self.read_counts[index] {
            cold_path();
            return None;
        }
        Some(within + self.first_read_places[index])
    }

    #[inline(always)]
    pub(super) fn place_to_write(&self, register: u8, offset: u32) -> Option<u32> {
        let index = usize::from(register & 7);
        if offset >= self.write_counts[index] {
            cold_path();
            return None;
        }
        Some(offset + self.bases[index])
    }

    #[inline]
    pub(super) fn follow(&mut self, index: usize, segment: &Segment) {
        let base = u64::from(segment.base);
        let end_of = |bytes: u64| (base + bytes).min(self.direct_below.into());
        let count =
            |start: u64, end: u64| (end + 1).saturating_sub(start + ACCESS_BYTES_MAX) as u32;
        // A read of the video card has effects, so a span lies to one side of it.
        let end = end_of(segment.readable_bytes);
        let (start, end) = if end > ADDRESS_SPACE.into() {
            (base.max(ADDRESS_SPACE.into()), end)
        } else {
            (base, end.min(VIDEO_WINDOW.into()))
        };
        self.write_counts[index] = count(base, end_of(segment.writable_bytes));
        self.bases[index] = segment.base;
        self.read_counts[index] = count(start, end);
        self.first_read_offsets[index] = (start - base) as u32;
        self.first_read_places[index] = start as u32;
    }
}

impl System {
    /// Before quick forms run, since what decides `direct_below` changes only between chains.
    #[inline]
    pub(super) fn follow_direct_memory(&mut self, direct_below: u32) {
        if self.spans.direct_below != direct_below {
            self.spans.direct_below = direct_below;
            for (index, segment) in self.segments.iter().enumerate() {
                self.spans.follow(index, segment);
            }
        }
    }
}
