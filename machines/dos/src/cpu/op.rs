//! A decoded instruction, and how it reaches its operands.
//!
//! Operands are `u32`s of `BITS` bits. The places of the common instructions' operands are
//! constants too, so each form compiles to a function with no choice left in it.

use super::{AX, Cpu, DS, Endings, Instruction, Register, Role};
use crate::memory::{Far, Memory};

/// What the run loop does after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    /// The next instruction has to be looked up.
    Jump,
    /// It entered an interrupt handler, so a set TF does not trap.
    Interrupt,
    /// It may have set IF or TF.
    Flags,
    /// It holds interrupts off for one more instruction.
    Shadow,
    /// The rest are left to the run loop.
    Port,
    Halt,
    Service,
    Coprocessor,
    OutOfRepeats,
    /// The bytes here keep changing, and are not decoded yet.
    Volatile,
}

pub(super) type Handler = fn(&mut Cpu, &mut Memory, &Op) -> Flow;

/// The register that the ModR/M byte's middle field, or the opcode, names.
pub(super) const REG: u8 = 0;
/// The register that its last field names.
pub(super) const RM: u8 = 1;
pub(super) const MEMORY: u8 = 2;
pub(super) const IMMEDIATE: u8 = 3;
/// [`RM`] or [`MEMORY`], told apart as the instruction runs.
pub(super) const EITHER: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Repeat {
    Once,
    WhileEqual,
    WhileUnequal,
}

pub(super) struct Op {
    pub(super) run: Handler,
    pub(super) ip: u16,
    /// Where the block goes on, which after a near jump or call is its target.
    pub(super) next_ip: u16,
    pub(super) displacement: u16,
    pub(super) immediate: u16,
    pub(super) opcode: u8,
    pub(super) reg: u8,
    pub(super) rm: u8,
    pub(super) is_memory: bool,
    pub(super) segment: Register,
    pub(super) base: Register,
    pub(super) index: Register,
    pub(super) repeat: Repeat,
    pub(super) length: u8,
    pub(super) role: Role,
    pub(super) endings: Endings,
}

impl From<&Op> for Instruction {
    #[inline(always)]
    fn from(op: &Op) -> Self {
        Self { ip: op.ip.into(), length: op.length, role: op.role }
    }
}

impl Op {
    pub(super) fn new(ip: u16, run: Handler) -> Self {
        Self {
            run,
            ip,
            next_ip: ip,
            displacement: 0,
            immediate: 0,
            opcode: 0,
            reg: AX as u8,
            rm: AX as u8,
            is_memory: false,
            segment: DS,
            base: Register::Zero,
            index: Register::Zero,
            repeat: Repeat::Once,
            length: 0,
            role: Role::Unknown,
            endings: Endings::default(),
        }
    }

    #[inline(always)]
    pub(super) fn address(&self, cpu: &Cpu) -> Far {
        let offset = cpu[self.base].wrapping_add(cpu[self.index]).wrapping_add(self.displacement);
        Far::new(cpu[self.segment], offset)
    }

    #[inline(always)]
    pub(super) fn read<const BITS: u32, const PLACE: u8>(
        &self,
        cpu: &Cpu,
        memory: &mut Memory,
    ) -> u32 {
        match PLACE {
            REG => cpu.get::<BITS>(self.reg),
            IMMEDIATE => u32::from(self.immediate),
            _ if self.is_in_memory::<PLACE>() => load::<BITS>(memory, self.address(cpu)),
            _ => cpu.get::<BITS>(self.rm),
        }
    }

    #[inline(always)]
    pub(super) fn write<const BITS: u32, const PLACE: u8>(
        &self,
        cpu: &mut Cpu,
        memory: &mut Memory,
        value: u32,
    ) -> Flow {
        if self.is_in_memory::<PLACE>() {
            store::<BITS>(memory, self.address(cpu), value);
            return after_write(memory);
        }
        cpu.put::<BITS>(if PLACE == REG { self.reg } else { self.rm }, value);
        Flow::Next
    }

    #[inline(always)]
    fn is_in_memory<const PLACE: u8>(&self) -> bool {
        PLACE == MEMORY || PLACE == EITHER && self.is_memory
    }
}

impl Cpu {
    /// Byte registers are AL, CL, DL, BL, then AH to BH.
    #[inline(always)]
    pub(super) fn get<const BITS: u32>(&self, code: u8) -> u32 {
        if BITS == 8 {
            u32::from(*self.word(code & 3)) >> (code << 1 & 8) & 0xFF
        } else {
            u32::from(*self.word(code))
        }
    }

    #[inline(always)]
    pub(super) fn put<const BITS: u32>(&mut self, code: u8, value: u32) {
        if BITS == 8 {
            let word = self.word_mut(code & 3);
            let shift = code << 1 & 8;
            *word = *word & !(0xFF << shift) | u16::from(value as u8) << shift;
        } else {
            *self.word_mut(code) = value as u16;
        }
    }
}

#[inline(always)]
pub(super) fn load<const BITS: u32>(memory: &mut Memory, at: Far) -> u32 {
    if BITS == 8 { memory.read8(at).into() } else { memory.read16(at).into() }
}

#[inline(always)]
pub(super) fn store<const BITS: u32>(memory: &mut Memory, at: Far, value: u32) {
    if BITS == 8 { memory.write8(at, value as u8) } else { memory.write16(at, value as u16) }
}

/// Leaves the block if the write touched its code, or something watched.
#[inline(always)]
pub(super) fn after_write(memory: &Memory) -> Flow {
    if memory.needs_attention { Flow::Jump } else { Flow::Next }
}
