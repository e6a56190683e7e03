//! The writes that are watched or that a replay follows, which must cost little though they may be all.

use super::plain::repeated;
use super::{DIRTY, LOGGED, Memory, WATCHED, Written};

/// A chain stops at this many, since one REP can log tens of thousands.
const LOGGED_MAX: usize = 1 << 12;

/// The step and the instruction that made some of the logged writes.
pub(crate) struct Date {
    /// The index after that of its last write.
    pub(crate) end: usize,
    pub(crate) step: u64,
    pub(crate) segment: u16,
    pub(crate) ip: u32,
}

impl Memory {
    /// The quick way for a write outside the ROM that needs no note but in a list. False for any other.
    #[inline(always)]
    pub(super) fn write_if_only_listed<const BITS: u32>(&mut self, place: u32, value: u32) -> bool {
        let marks = self.marks_at::<BITS>(place);
        let is_watched = marks == Some(repeated::<BITS>(DIRTY | WATCHED));
        if !is_watched && marks != Some(repeated::<BITS>(DIRTY | LOGGED)) {
            return false;
        }
        let old = self.read_plain::<BITS>(place).unwrap_or(0).into();
        let new = (value & repeated::<BITS>(u8::MAX)).into();
        let list = if is_watched { &mut self.writes } else { &mut self.logged };
        list.push(Written { address: place, bytes: BITS as u8 / 8, old, new });
        self.write_plain::<BITS>(place, value);
        self.needs_attention = true;
        true
    }

    /// If only the latest logged writes need attention, gives them a date, after which they need none.
    #[inline]
    pub(crate) fn date_log(&mut self, step: u64, segment: u16, ip: u32) {
        if !self.has_more_than_log() && self.logged.len() < LOGGED_MAX {
            self.dates.push(Date { end: self.logged.len(), step, segment, ip });
            self.needs_attention = false;
        }
    }

    /// Takes the logged writes that have a date, and shows `see` those of each.
    #[inline(always)]
    pub(crate) fn take_dated(&mut self, mut see: impl FnMut(&Self, &Date, &[Written])) {
        let mut start = 0;
        for date in &self.dates {
            see(self, date, &self.logged[start..date.end]);
            start = date.end;
        }
        self.logged.drain(..start);
        self.dates.clear();
    }
}
