//! Steps in which a pair keeps its value.
//!
//! Each search, and each window after a slip, asks about every pair. Of many signals few have
//! changed since the last question, and what is noted here spares the others a look at their chunk.

use std::ops::Range;

use super::window::Window;
use crate::diff::{Both, SIDES};

/// The hash that a pair's value has throughout some steps of one run.
#[derive(Clone, Default)]
pub struct HashedLull {
    pub steps: Range<u64>,
    pub hash: u64,
}

/// Steps of each run throughout which a pair has one and the same value in both.
#[derive(Clone, Default)]
pub struct SharedLull {
    pub steps: Both<Range<u64>>,
    pub is_known: bool,
}

impl SharedLull {
    /// Whether it lasts from the first moment of a window to the last.
    #[inline]
    pub fn covers(&self, window: &Window) -> bool {
        let Some(first) = window.stretches.first() else { return false };
        let last = &window.stretches[window.stretches.len() - 1];
        SIDES.into_iter().all(|side| {
            let steps = &self.steps[side];
            steps.start <= first.steps[side] && last.steps[side] + last.length <= steps.end
        })
    }
}
