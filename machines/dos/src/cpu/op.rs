//! A decoded instruction, and how it reaches its operands.
//!
//! Operands are `u32`s of `BITS` bits. The places of the common instructions' operands are
//! constants too, so each form compiles to a function with no choice left in it.

use super::chain::Chained;
use super::{AX, Cpu, DS, Endings, Instruction, REGISTERS, Register, Role};
use crate::memory::{Far, Memory};

/// What the run loop does after an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Flow {
    #[default]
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

/// A register operand, in the form that is quickest to reach.
#[derive(Clone, Copy)]
pub(super) struct Held {
    word: Register,
    /// For a byte, which one it is among the word's in the host's memory.
    is_second: bool,
}

impl Held {
    #[inline(always)]
    pub(super) fn new(code: u8, bits: u32) -> Self {
        let word = REGISTERS[usize::from(if bits == 8 { code & 3 } else { code })].1;
        Self { word, is_second: (code & 4 != 0) == cfg!(target_endian = "little") }
    }

    #[inline(always)]
    pub(super) fn get<const BITS: u32>(self, cpu: &Cpu) -> u32 {
        let word = &cpu[self.word];
        let bytes: &[u8; 2] = bytemuck::cast_ref(word);
        if BITS == 8 { bytes[usize::from(self.is_second)].into() } else { (*word).into() }
    }

    /// It writes the whole word, as the host is slow to read that after a write of one byte.
    #[inline(always)]
    pub(super) fn put<const BITS: u32>(self, cpu: &mut Cpu, value: u32) {
        const MASKS: [u16; 2] = [u16::from_ne_bytes([0xFF, 0]), u16::from_ne_bytes([0, 0xFF])];
        let word = &mut cpu[self.word];
        if BITS == 8 {
            let twice = u16::from(value as u8) * 0x101;
            *word ^= (*word ^ twice) & MASKS[usize::from(self.is_second)];
        } else {
            *word = value as u16;
        }
    }
}

pub(super) struct Op {
    pub(super) run: Handler,
    pub(super) cs: u16,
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
    /// The register operands of a quick form.
    pub(super) target: Held,
    pub(super) source: Held,
    pub(super) length: u8,
    pub(super) role: Role,
    pub(super) endings: Endings,
}

impl Chained for Op {
    fn ending(&self) -> Self {
        Self { next_ip: self.next_ip, ..Self::new(self.place(), self.run) }
    }

    #[inline(always)]
    fn end(&self, cpu: &mut Cpu) {
        cpu.ip = self.next_ip.into();
    }

    #[inline(always)]
    fn is_at_ip(&self, cpu: &Cpu) -> bool {
        self.ip == cpu.ip as u16
    }

    #[inline(always)]
    fn has_jumped(&self, cpu: &Cpu) -> bool {
        cpu.place() != Far::new(self.cs, self.next_ip)
    }

    #[inline(always)]
    fn endings(&self) -> &Endings {
        &self.endings
    }

    #[inline(always)]
    fn instruction(&self) -> Instruction {
        Instruction { ip: self.ip.into(), length: self.length, role: self.role }
    }
}

impl Op {
    pub(super) fn new(at: Far, run: Handler) -> Self {
        Self {
            run,
            cs: at.segment,
            ip: at.offset,
            next_ip: at.offset,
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
            target: Held::new(AX as u8, 16),
            source: Held::new(AX as u8, 16),
            length: 0,
            role: Role::Unknown,
            endings: Endings::default(),
        }
    }

    #[inline(always)]
    pub(super) fn place(&self) -> Far {
        Far::new(self.cs, self.ip)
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
