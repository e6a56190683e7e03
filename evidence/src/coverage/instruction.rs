//! One instruction's coverage, as a verdict stores it.

use serde::{Deserialize, Serialize};
use tracedb_model::KnownInstruction;

use super::ways_of;

const LENGTH_SHIFT: u32 = 4;
const WAYS: u8 = 3;
const IS_BRANCH: u8 = 4;
const HAS_RUN: u8 = 8;

/// Its length, and then the flags above. Sealed bundles hold these numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Instruction(u8);

impl From<KnownInstruction> for Instruction {
    fn from(known: KnownInstruction) -> Self {
        let flags = u8::from(known.is_branch) * IS_BRANCH + u8::from(known.has_run) * HAS_RUN;
        Self(known.length << LENGTH_SHIFT | flags | ways_of(known.was_taken, known.fell_through))
    }
}

impl Instruction {
    pub fn length(self) -> u8 {
        self.0 >> LENGTH_SHIFT
    }

    pub fn has_run(self) -> bool {
        self.0 & HAS_RUN != 0
    }

    /// Those that it has gone, if it is a branch.
    pub fn ways(self) -> Option<u8> {
        (self.0 & IS_BRANCH != 0).then_some(self.0 & WAYS)
    }

    /// What has run counts for more than what was only decoded. It is the same in any order.
    pub fn join(&mut self, other: Self) {
        if self.has_run() == other.has_run() {
            let flags = (self.0 | other.0) & ((1 << LENGTH_SHIFT) - 1);
            self.0 = self.length().max(other.length()) << LENGTH_SHIFT | flags;
        } else if other.has_run() {
            *self = other;
        }
    }
}
