//! Coverage: which instructions have run, and which ways each branch has gone.

use rustc_hash::FxHashMap;

use crate::cpu::{Instruction, Role};

/// An instruction that has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ReachedInstruction {
    pub(crate) length: u8,
    pub(crate) is_32_bit: bool,
    pub(crate) is_call: bool,
    /// A conditional branch has at least one of these two, and any other instruction has neither.
    pub(crate) was_taken: bool,
    pub(crate) fell_through: bool,
    /// In its code segment.
    pub(crate) offset: u32,
    /// How often a branch fell through and was taken, up to [`Reached::count_max`].
    pub(crate) counts: [u8; 2],
}

/// The code that has run since coverage began, through any restore. An address is as the signal
/// `pc` has it, so code that takes the place of other code shares its entries.
#[derive(Debug, Default)]
pub(crate) struct Reached {
    instructions: FxHashMap<u64, ReachedInstruction>,
    /// The ways of branches are counted up to here. Until then each pass costs a look.
    pub(crate) count_max: u8,
}

impl Reached {
    /// By address, in no order.
    pub(crate) fn instructions(&self) -> impl ExactSizeIterator<Item = (u64, ReachedInstruction)> {
        self.instructions.iter().map(|(&address, &instruction)| (address, instruction))
    }

    pub(crate) fn clear(&mut self) {
        self.instructions.clear();
    }

    /// Says whether it is still counting.
    pub(super) fn add(
        &mut self,
        address: u64,
        ran: Instruction,
        is_32_bit: bool,
        is_taken: bool,
    ) -> bool {
        let known = self.instructions.entry(address).or_default();
        known.offset = ran.ip;
        known.length = ran.length;
        known.is_32_bit = is_32_bit;
        known.is_call = ran.role == Role::Call;
        let side = if is_taken { &mut known.was_taken } else { &mut known.fell_through };
        *side |= ran.role == Role::Branch;
        let count = &mut known.counts[usize::from(is_taken)];
        *count += u8::from(*count < self.count_max);
        ran.role == Role::Branch && *count < self.count_max
    }
}
