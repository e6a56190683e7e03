//! The processor. It knows memory and ports, and nothing of what is behind them.
//!
//! For the 8086 and 80186, `decode` turns bytes into an `Op`, which holds the function that executes
//! it; those are in `arithmetic`, `transfer`, `control` and `strings`, and their quick forms in
//! `quick`. `cache` keeps blocks of ops, and `run` runs them. `i386` is built alike, apart so that the
//! older chips pay nothing for its checks. All share this file's registers, `flags` and `alu`, and
//! the way that blocks run: `chain` and `flag_use`. They tell a `witness` what they have run.

mod alu;
mod arithmetic;
mod cache;
mod chain;
mod choose;
mod control;
mod decode;
mod flag_use;
mod flags;
pub(crate) mod i386;
mod op;
mod quick;
mod run;
mod site;
mod strings;
#[cfg(test)]
mod tests;
mod transfer;
#[cfg(test)]
mod vectors;
mod witness;

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::memory::{Far, Memory};
pub(crate) use Register::{AX, BP, BX, CS, CX, DI, DS, DX, ES, FS, GS, SI, SP, SS};
pub(crate) use cache::CodeCache;
pub(crate) use decode::SERVICE_OPCODE;
pub(crate) use flags::{AF, CF, DF, Flags, IF, OF, PF, SF, TF, ZF};
pub(crate) use i386::{Fault, System};
pub(crate) use run::{Exit, Ports};
pub(crate) use site::Site;
pub(crate) use witness::{Diversion, Endings, Instruction, Passage, Role, Witness};

const LOWER_HALF: usize = cfg!(target_endian = "big") as usize;

/// Which chip runs the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Processor {
    #[serde(rename = "8086")]
    I8086,
    #[default]
    #[serde(rename = "80186")]
    I80186,
    #[serde(rename = "386")]
    I386,
}

/// In the order of their encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Register {
    AX,
    CX,
    DX,
    BX,
    SP,
    BP,
    SI,
    DI,
    ES,
    CS,
    SS,
    DS,
    FS,
    GS,
    /// Stands for the missing base or index of an address.
    Zero,
}

pub(crate) const REGISTERS: [(&str, Register); 12] = [
    ("AX", AX),
    ("CX", CX),
    ("DX", DX),
    ("BX", BX),
    ("SP", SP),
    ("BP", BP),
    ("SI", SI),
    ("DI", DI),
    ("ES", ES),
    ("CS", CS),
    ("SS", SS),
    ("DS", DS),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cpu {
    /// Only a 386 uses the upper halves. A stored number takes the same bytes whatever its type.
    pub(crate) registers: [u32; 16],
    pub(crate) ip: u32,
    pub(crate) flags: Flags,
    pub(crate) processor: Processor,
    /// The machine's clock.
    pub(crate) steps: u64,
    pub(crate) is_halted: bool,
    /// The last step that holds interrupts off until the next has run, as STI does.
    shadow_step: u64,
    /// How many more elements REP instructions may process. Each is one step, however long.
    pub(crate) repeats_left: i64,
    /// A snapshot of a 386 has it after the rest.
    #[serde(skip)]
    pub(crate) system: System,
    /// How many steps the running chain may take, from the start of its present block. While it
    /// runs, `steps` is where they would end.
    #[serde(skip)]
    steps_left: u32,
    /// What the last instruction of an 8086's chain has left to the run loop.
    #[serde(skip)]
    flow: op::Flow,
    /// When an 8086 last used a port.
    #[serde(skip)]
    last_port_step: u64,
}

/// An 8086 apart from its clock. Between two that are equal, it has used no port and no REP.
#[derive(PartialEq, Eq)]
pub(crate) struct Pose {
    registers: [u32; 16],
    ip: u32,
    flags: u16,
    repeats_left: i64,
    last_port_step: u64,
}

impl Index<Register> for Cpu {
    type Output = u16;

    #[inline(always)]
    fn index(&self, register: Register) -> &u16 {
        self.word(register as u8)
    }
}

impl IndexMut<Register> for Cpu {
    #[inline(always)]
    fn index_mut(&mut self, register: Register) -> &mut u16 {
        self.word_mut(register as u8)
    }
}

impl Cpu {
    pub(crate) fn new(processor: Processor) -> Self {
        Self {
            registers: [0; 16],
            ip: 0,
            flags: Flags::from(0),
            processor,
            steps: 0,
            is_halted: false,
            shadow_step: u64::MAX,
            repeats_left: i64::MAX,
            system: System::default(),
            steps_left: 0,
            flow: op::Flow::Next,
            last_port_step: 0,
        }
    }

    /// Whether it is a state that an 8086 can have.
    pub(crate) fn fits_16_bits(&self) -> bool {
        self.registers.iter().chain([&self.ip]).all(|&value| value <= 0xFFFF)
    }

    /// The lower half of a register.
    #[inline(always)]
    fn word(&self, code: u8) -> &u16 {
        let halves: &[u16; 2] = bytemuck::cast_ref(&self.registers[usize::from(code & 15)]);
        &halves[LOWER_HALF]
    }

    #[inline(always)]
    fn word_mut(&mut self, code: u8) -> &mut u16 {
        let halves: &mut [u16; 2] = bytemuck::cast_mut(&mut self.registers[usize::from(code & 15)]);
        &mut halves[LOWER_HALF]
    }

    /// All 32 bits of a register.
    #[inline(always)]
    pub(crate) fn wide(&self, register: Register) -> u32 {
        self.registers[register as usize]
    }

    #[inline(always)]
    pub(crate) fn set_wide(&mut self, register: Register, value: u32) {
        self.registers[register as usize] = value;
    }

    #[inline(always)]
    pub(crate) fn low(&self, register: Register) -> u8 {
        self[register] as u8
    }

    #[inline(always)]
    pub(crate) fn high(&self, register: Register) -> u8 {
        (self[register] >> 8) as u8
    }

    #[inline(always)]
    pub(crate) fn set_low(&mut self, register: Register, byte: u8) {
        self[register] = self[register] & 0xFF00 | u16::from(byte);
    }

    #[inline(always)]
    pub(crate) fn set_high(&mut self, register: Register, byte: u8) {
        self[register] = self[register] & 0x00FF | u16::from(byte) << 8;
    }

    /// Two registers as one number, such as DX:AX.
    pub(crate) fn pair(&self, high: Register, low: Register) -> u32 {
        u32::from(self[high]) << 16 | u32::from(self[low])
    }

    pub(crate) fn set_pair(&mut self, high: Register, low: Register, value: u32) {
        self[high] = (value >> 16) as u16;
        self[low] = value as u16;
    }

    #[inline(always)]
    pub(crate) fn far(&self, segment: Register, offset: Register) -> Far {
        Far::new(self[segment], self[offset])
    }

    pub(crate) fn set_far(&mut self, segment: Register, offset: Register, pointer: Far) {
        self[segment] = pointer.segment;
        self[offset] = pointer.offset;
    }

    /// The next instruction, as real mode sees it. [`Cpu::site`] is right in any mode.
    #[inline(always)]
    pub(crate) fn place(&self) -> Far {
        Far::new(self[CS], self.ip as u16)
    }

    #[inline(always)]
    pub(crate) fn jump(&mut self, to: Far) {
        self[CS] = to.segment;
        self.ip = to.offset.into();
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, memory: &mut Memory, word: u16) {
        self[SP] = self[SP].wrapping_sub(2);
        memory.write16(self.far(SS, SP), word);
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self, memory: &mut Memory) -> u16 {
        let top = self.far(SS, SP);
        self[SP] = top.offset.wrapping_add(2);
        memory.read16(top)
    }

    #[inline(always)]
    pub(crate) fn call_far(&mut self, memory: &mut Memory, to: Far) {
        self.push(memory, self[CS]);
        self.push(memory, self.ip as u16);
        self.jump(to);
    }

    pub(crate) fn interrupt(&mut self, memory: &mut Memory, number: u8) {
        let handler = memory.far(vector(number));
        self.note_diversion();
        self.push(memory, self.flags.into());
        self.flags.set_control(IF | TF, false);
        self.call_far(memory, handler);
        self.is_halted = false;
    }

    pub(crate) fn return_from_interrupt(&mut self, memory: &mut Memory) {
        self.ip = self.pop(memory).into();
        self[CS] = self.pop(memory);
        self.flags = self.pop(memory).into();
    }

    pub(crate) fn accepts_interrupts(&self) -> bool {
        self.flags.controls(IF) && self.shadow_step != self.steps
    }

    pub(crate) fn pose(&self) -> Pose {
        let Self { registers, ip, repeats_left, last_port_step, .. } = *self;
        Pose { registers, ip, flags: self.flags.into(), repeats_left, last_port_step }
    }

    /// Moves the clock on as if the steps since `start`, which changed nothing, ran so often again.
    pub(crate) fn repeat_pass(&mut self, start: u64, passes: u64) {
        let skipped = passes * (self.steps - start);
        if (start..=self.steps).contains(&self.shadow_step) {
            self.shadow_step += skipped;
        }
        self.steps += skipped;
    }

    /// Lets an interrupt in now, though the last instruction was an STI.
    pub(crate) fn end_shadow(&mut self) {
        self.shadow_step = u64::MAX;
    }
}

/// Where the address of an interrupt's handler is kept.
pub(crate) const fn vector(number: u8) -> Far {
    Far::new(0, number as u16 * 4)
}
