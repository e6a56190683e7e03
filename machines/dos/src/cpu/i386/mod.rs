//! A 386 with an x87. It also runs a few instructions of later processors.
//!
//! Reading order: this file (its state), `fault`, `segment`, `span` and `access` (the way to memory); `op`
//! and `decode`; the instructions, in `arithmetic`, `bits`, `transfer`, `strings`, `control`,
//! `coprocessor`, `later` and `privileged`; changes of code segment, in `far`, `interrupts` and `tasks`; and
//! last `links`, `patched`, `cache` and `run`.
//!
//! An instruction that faults has changed nothing, so each checks and reads before it writes.

mod access;
mod arithmetic;
mod bits;
mod cache;
mod control;
mod coprocessor;
mod decode;
mod far;
mod fault;
mod interrupts;
mod later;
mod links;
mod op;
mod patched;
mod privileged;
mod run;
mod segment;
mod span;
mod strings;
mod tasks;
#[cfg(test)]
mod tests;
mod transfer;

use serde::{Deserialize, Serialize};

use super::{CS, Cpu, DS, Diversion, ES, FS, GS, IF, Register, SS, Site};
use crate::memory::{Memory, Mode};
use crate::x87::X87;
pub(crate) use cache::BlockCache;
pub(super) use decode::instruction_of;
pub(crate) use fault::Fault;
pub(crate) use segment::Descriptor;
use segment::Segment;

/// In the order of their encoding.
const SEGMENT_REGISTERS: [Register; 6] = [ES, CS, SS, DS, FS, GS];

// Bits of CR0.
const PROTECTED: u32 = 1;
const MONITORS_COPROCESSOR: u32 = 2;
const EMULATES_COPROCESSOR: u32 = 4;
const TASK_SWITCHED: u32 = 8;
const HAS_387: u32 = 0x10;
const PAGING: u32 = 1 << 31;

// Bits of EFLAGS.
const IO_PRIVILEGE: u32 = 3 << 12;
const NESTED_TASK: u32 = 1 << 14;
const VIRTUAL_8086: u32 = 1 << 17;
/// Those that an 8086 has too.
const OLDER_FLAGS: u32 = 0x0FD5;
const ALL_FLAGS: u32 = OLDER_FLAGS | IO_PRIVILEGE | NESTED_TASK | VIRTUAL_8086;

/// Where the GDT or the IDT is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Table {
    base: u32,
    limit: u16,
}

/// All that a 386 has beyond wider registers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct System {
    /// As [`SEGMENT_REGISTERS`]. Two more spare an index its check.
    segments: [Segment; 8],
    global_table: Table,
    interrupt_table: Table,
    local_table: Segment,
    task: Segment,
    pub(crate) cr0: u32,
    pub(crate) cr2: u32,
    pub(crate) cr3: u32,
    /// They are kept, and set no breakpoints.
    debug_registers: [u32; 8],
    /// IOPL, NT and VM.
    flags: u32,
    /// The ring that the code runs in.
    pub(crate) privilege: u8,
    /// The page directory under which paging was last on. An extender turns paging off for each call
    /// of DOS, and its program's addresses should keep their meaning meanwhile. 32-bit code that runs
    /// without paging puts an end to it.
    pub(crate) last_directory: Option<u32>,
    pub(crate) x87: X87,
    /// It follows from CR0 and the ring.
    #[serde(skip)]
    mode: Mode,
    #[serde(skip)]
    spans: span::Spans,
    /// What the last op of a chain has left to the run loop.
    #[serde(skip)]
    left: Option<op::Leave>,
    /// The older chips note it here too, where no snapshot has it.
    #[serde(skip)]
    pub(crate) diversion: Option<Diversion>,
}

impl Default for System {
    fn default() -> Self {
        Self {
            segments: [Segment::real(0); 8],
            global_table: Table { base: 0, limit: 0xFFFF },
            interrupt_table: Table { base: 0, limit: 0x3FF },
            local_table: Segment::null(0),
            task: Segment::null(0),
            cr0: HAS_387,
            cr2: 0,
            cr3: 0,
            debug_registers: [0; 8],
            flags: 0,
            privilege: 0,
            last_directory: None,
            x87: X87::default(),
            mode: Mode::Unpaged,
            spans: span::Spans::default(),
            left: None,
            diversion: None,
        }
    }
}

impl System {
    #[inline(always)]
    fn segment(&self, register: u8) -> &Segment {
        &self.segments[usize::from(register & 7)]
    }

    /// Whether segment registers hold selectors: neither real nor V86 mode.
    #[inline(always)]
    pub(crate) fn uses_descriptors(&self) -> bool {
        self.is_protected() && !self.is_virtual_8086()
    }

    #[inline(always)]
    pub(crate) fn is_protected(&self) -> bool {
        self.cr0 & PROTECTED != 0
    }

    #[inline(always)]
    fn is_virtual_8086(&self) -> bool {
        self.flags & VIRTUAL_8086 != 0
    }

    /// Whether the op that has just ended a chain is not the instruction that is there now.
    pub(crate) fn must_decode_again(&self) -> bool {
        self.left == Some(op::Leave::Undecoded)
    }

    pub(crate) fn is_paging(&self) -> bool {
        self.cr0 & PAGING != 0
    }

    fn io_privilege(&self) -> u8 {
        (self.flags >> 12 & 3) as u8
    }

    /// How the accesses of a ring are translated.
    fn mode_of(&self, privilege: u8) -> Mode {
        match privilege {
            _ if !self.is_paging() => Mode::Unpaged,
            3 => Mode::User,
            _ => Mode::Supervisor,
        }
    }

    fn set_privilege(&mut self, privilege: u8) {
        self.privilege = privilege;
        self.mode = self.mode_of(privilege);
    }

    /// Makes translation follow CR0 and CR3, also after they were restored.
    pub(crate) fn follow_control_registers(&mut self, memory: &mut Memory) {
        self.set_privilege(self.privilege & 3);
        memory.set_page_directory(self.cr3);
        if self.is_paging() && self.last_directory != Some(self.cr3) {
            self.last_directory = Some(self.cr3);
            memory.needs_attention = true;
        }
    }
}

impl Cpu {
    /// Byte registers are AL, CL, DL, BL, then AH to BH.
    #[inline(always)]
    fn register<const BITS: u32>(&self, code: u8) -> u32 {
        match BITS {
            8 => self.registers[usize::from(code & 3)] >> (code << 1 & 8) & 0xFF,
            _ => self.registers[usize::from(code & 15)] & mask_of(BITS),
        }
    }

    /// It writes all 32 bits, as the host is slow to read them after a write of fewer.
    #[inline(always)]
    fn set_register<const BITS: u32>(&mut self, code: u8, value: u32) {
        let shift = if BITS == 8 { code << 1 & 8 } else { 0 };
        let whole = &mut self.registers[usize::from(code & if BITS == 8 { 3 } else { 15 })];
        *whole = with_part::<BITS>(*whole, shift, value);
    }

    /// Sets the bits of a register that are in `mask`.
    #[inline(always)]
    fn set_masked(&mut self, register: Register, mask: u32, value: u32) {
        self.set_wide(register, self.wide(register) & !mask | value & mask);
    }

    pub(crate) fn eflags(&self) -> u32 {
        u32::from(u16::from(self.flags)) & OLDER_FLAGS | 2 | self.system.flags
    }

    /// Sets the flags that are in `mask`.
    fn set_eflags(&mut self, value: u32, mask: u32) {
        let all = self.eflags() & !mask | value & mask;
        self.flags = (all as u16).into();
        self.system.flags = all & ALL_FLAGS & !OLDER_FLAGS;
    }

    /// For a poke, which cannot change the mode.
    pub(crate) fn poke_eflags(&mut self, value: u32) {
        self.set_eflags(value, !VIRTUAL_8086);
    }

    /// The flags that POPF and IRET may change in the present ring.
    fn changeable_flags(&self) -> u32 {
        let mut mask = ALL_FLAGS & !VIRTUAL_8086;
        if self.system.privilege > 0 {
            mask &= !IO_PRIVILEGE;
        }
        if self.system.privilege > self.system.io_privilege() {
            mask &= !u32::from(IF);
        }
        mask
    }

    pub(super) fn site_of_386(&self, register: Register, offset: u32) -> Site {
        let cached = self.system.segment(register as u8);
        let is_protected = self.system.uses_descriptors();
        // A service may have set the register, and the next run follows it.
        let is_stale = !is_protected && cached.selector != self[register];
        let base = if is_stale { u32::from(self[register]) << 4 } else { cached.base };
        Site {
            segment: self[register],
            offset,
            linear: base.wrapping_add(offset),
            is_protected,
            is_32_bit: cached.is_big() && !is_stale,
        }
    }
}

/// A register with `value` in `BITS` of its bits, from bit `shift` on.
#[inline(always)]
fn with_part<const BITS: u32>(whole: u32, shift: u8, value: u32) -> u32 {
    whole & !(mask_of(BITS) << shift) | (value & mask_of(BITS)) << shift
}

#[inline(always)]
const fn mask_of(bits: u32) -> u32 {
    u32::MAX >> (32 - bits)
}
