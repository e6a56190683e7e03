//! Real-mode addresses.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The processor has 20 address lines, so addresses wrap here.
pub(crate) const ADDRESS_SPACE: u32 = 1 << 20;

/// A segment and an offset.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Far {
    pub segment: u16,
    pub offset: u16,
}

impl Far {
    pub const fn new(segment: u16, offset: u16) -> Self {
        Self { segment, offset }
    }

    /// The place in the first megabyte.
    #[inline(always)]
    pub const fn linear(self) -> u32 {
        (((self.segment as u32) << 4) + self.offset as u32) % ADDRESS_SPACE
    }

    /// Moves on within the segment.
    #[inline(always)]
    #[must_use]
    pub const fn plus(self, bytes: u16) -> Self {
        Self::new(self.segment, self.offset.wrapping_add(bytes))
    }
}

impl fmt::Display for Far {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04X}:{:04X}", self.segment, self.offset)
    }
}
