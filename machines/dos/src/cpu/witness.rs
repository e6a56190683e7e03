//! How the processors' loops tell what they have run.
//!
//! Each op remembers the epoch in which a block last ended with it. The loop tells its [`Witness`]
//! only of an ending that is new in the present epoch, and only then may a chain jump on from it
//! without the loop. That one mechanism gives the code that an interval ran, coverage, and each step
//! for whoever follows them.

use std::cell::Cell;

use super::chain::Chained;
use super::{BP, Cpu, Processor, Register, SP, Site, decode, i386};
use crate::memory::Memory;

/// What an instruction does to the flow of control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// A conditional jump, a LOOP or a JCXZ.
    Branch,
    Call,
    /// RET, RETF or IRET.
    Return,
    /// A jump to a computed address, or a service. It may stand for a return.
    Escape,
    /// Its bytes keep changing, so it is decoded only as it runs.
    Unknown,
}

impl Role {
    /// Of a legal instruction with a one-byte opcode. `reg`, `base` and `index` are its op's.
    pub(super) fn of(opcode: u8, reg: u8, base: Register, index: Register) -> Self {
        let uses_table = index != Register::Zero || !matches!(base, Register::Zero | BP | SP);
        match (opcode, reg) {
            (0x70..=0x7F | 0xE0..=0xE3, _) => Self::Branch,
            (0x9A | 0xE8, _) | (0xFF, 2 | 3) => Self::Call,
            (0xC2 | 0xC3 | 0xCA | 0xCB | 0xCF, _) => Self::Return,
            (0xFF, 4 | 5) if !uses_table => Self::Escape,
            _ => Self::Plain,
        }
    }

    /// Whether it is a block of its own while calls are followed.
    pub(super) fn is_transfer(self) -> bool {
        !matches!(self, Self::Plain | Self::Branch)
    }
}

/// An op as a [`Witness`] sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub(crate) ip: u32,
    pub(crate) length: u8,
    pub(crate) role: Role,
}

/// The epochs in which a block last ended with an op: by going on to the next, and by a jump.
#[derive(Clone, Default)]
pub(crate) struct Endings([Cell<u16>; 2]);

impl Endings {
    /// No op has it, so a witness that gives it is told of every block.
    pub(crate) const NEVER: u16 = u16::MAX;

    #[inline(always)]
    pub(super) fn of(&self, has_jumped: bool) -> &Cell<u16> {
        &self.0[usize::from(has_jumped)]
    }
}

/// The ops of a block that have run, from its first on. Each but the last went on to the next.
pub(crate) struct Passage<'a, Op> {
    pub(crate) ops: &'a [Op],
    /// Any place in the code segment that they ran in, and whether paging was on.
    pub(crate) segment: Site,
    pub(crate) is_paging: bool,
    /// The step of the last.
    pub(crate) step: u64,
    pub(crate) has_jumped: bool,
    /// False if the last has left something to the loop, which has not done that yet.
    pub(crate) is_settled: bool,
    /// The witness sets it to its epoch, unless it wants to be told again.
    pub(crate) ending: &'a Cell<u16>,
}

pub(crate) trait Witness {
    fn epoch(&self) -> u16;

    /// Is told of a passage whose ending is new or must be decoded again, or after which the memory
    /// needs attention or has dated writes. The loop stops if the memory needs attention after this.
    fn see<Op>(&mut self, cpu: &Cpu, memory: &mut Memory, passage: Passage<'_, Op>)
    where
        for<'a> &'a Op: Into<Instruction>;
}

#[cfg(test)]
impl Witness for () {
    fn epoch(&self) -> u16 {
        0
    }

    fn see<Op>(&mut self, _: &Cpu, _: &mut Memory, _: Passage<'_, Op>) {}
}

/// The last time that the processor went to a handler, which is to return to `back`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Diversion {
    pub(crate) back: Site,
    /// The top of the stack before.
    pub(crate) stack: Site,
}

impl Cpu {
    /// Before an interrupt, or a call that no instruction makes.
    pub(crate) fn note_diversion(&mut self) {
        self.system.diversion = Some(Diversion { back: self.site(), stack: self.stack_site() });
    }

    /// Where a byte lies as the code sees it. This leaves no mark.
    pub(crate) fn place_of(&self, memory: &Memory, at: Site) -> Option<u32> {
        memory.place_under(self.system.is_paging().then_some(self.system.cr3), at.linear)
    }

    /// 0 where there is no byte.
    pub(crate) fn peek(&self, memory: &Memory, at: Site) -> u8 {
        self.place_of(memory, at).map_or(0, |place| memory.bytes()[place as usize])
    }

    /// The instruction that the bytes there are now.
    pub(crate) fn instruction_at(&self, memory: &Memory, at: Site) -> Instruction {
        if self.processor != Processor::I386 {
            return decode::decode(memory, at.far(), self.processor).op.instruction();
        }
        let bytes = std::array::from_fn(|index| self.peek(memory, at.plus(index as u32)));
        i386::instruction_of(&bytes, at)
    }
}
