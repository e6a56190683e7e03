//! A decoded instruction, and how it reaches its operands.
//!
//! Operands are `u32`s of `BITS` bits. Their places are constants too, so a quick form compiles to a
//! function with no choice left in it.

use super::fault::{Attempt, Fault};
use super::patched::Guard;
use super::{mask_of, with_part};
pub(super) use crate::cpu::op::Repeat;
use crate::cpu::{AX, Cpu, DS, Endings, Register, Role};
use crate::memory::Memory;

/// Why a block is not to go on with its next instruction. EIP is kept only from block to block, so
/// it is set by the instruction where that is said here, and else by the run loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Leave {
    /// It set EIP.
    Jump,
    /// It set EIP, and may have changed CS, the mode, IF or TF.
    Far,
    /// As `Far`, but it entered an interrupt handler, so a set TF does not trap.
    Interrupt,
    /// It may have changed the mode, IF or TF.
    Look,
    /// It holds interrupts off for one more instruction.
    Shadow,
    Fault(Fault),
    /// A REP has more elements to do in the next step.
    Unfinished,
    /// It set EIP, since a fault in a task switch may belong to the new task.
    FaultHere(Fault),
    /// The rest are left to the run loop.
    Port,
    Halt,
    Service,
    /// RDTSC, since the steps are counted only from block to block.
    Clock,
    FloatError,
    /// Its bytes are not those that were decoded, or may not be.
    Undecoded,
}

impl From<Fault> for Leave {
    #[inline(always)]
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

pub(super) type Flow = Result<(), Leave>;
pub(super) type Handler = fn(&mut Cpu, &mut Memory, &Op) -> Flow;

/// The register that the ModR/M byte's middle field names.
pub(super) const REG: u8 = 0;
/// The register that its last field, or the opcode, names.
pub(super) const RM: u8 = 1;
pub(super) const IMMEDIATE: u8 = 2;
/// [`RM`] or memory, told apart as the instruction runs.
pub(super) const EITHER: u8 = 3;
// The rest are the places of quick forms.
/// [`REG`] and [`RM`], but not AH to BH.
pub(super) const PLAIN_REG: u8 = 4;
pub(super) const PLAIN_RM: u8 = 5;
/// [`REG`] and [`RM`] as one of AH to BH.
pub(super) const HIGH_REG: u8 = 6;
pub(super) const HIGH_RM: u8 = 7;
/// Memory at a 32-bit address without an index.
pub(super) const BASED: u8 = 8;
/// Memory at any address.
pub(super) const INDEXED: u8 = 9;
/// An immediate that the program keeps changing. [`Op::immediate`] is its place.
pub(super) const PATCHED: u8 = 10;

pub(super) struct Op {
    /// The general handler.
    pub(super) run: Handler,
    pub(super) ip: u32,
    /// Where the block goes on, which after a near jump or call is its target.
    pub(super) next_ip: u32,
    pub(super) displacement: u32,
    pub(super) immediate: u32,
    pub(super) opcode: u8,
    pub(super) reg: u8,
    pub(super) rm: u8,
    pub(super) segment: u8,
    /// For quick forms, the registers that hold the operands `reg` and `rm`.
    pub(super) reg_holder: Register,
    pub(super) rm_holder: Register,
    pub(super) base: Register,
    pub(super) index: Register,
    pub(super) scale: u8,
    pub(super) is_memory: bool,
    /// The bits of an address that count.
    pub(super) address_mask: u32,
    /// Whether the operand size is 32 bits.
    pub(super) is_wide: bool,
    pub(super) repeat: Repeat,
    pub(super) guard: Option<Box<Guard>>,
    pub(super) length: u8,
    pub(super) role: Role,
    pub(super) endings: Endings,
}

impl Op {
    pub(super) fn new(ip: u32, run: Handler) -> Self {
        Self {
            run,
            ip,
            next_ip: ip,
            displacement: 0,
            immediate: 0,
            opcode: 0,
            reg: AX as u8,
            rm: AX as u8,
            segment: DS as u8,
            reg_holder: AX,
            rm_holder: AX,
            base: Register::Zero,
            index: Register::Zero,
            scale: 0,
            is_memory: false,
            address_mask: u32::MAX,
            is_wide: false,
            repeat: Repeat::Once,
            guard: None,
            length: 0,
            role: Role::Unknown,
            endings: Endings::default(),
        }
    }

    /// The operand size, in bytes.
    pub(super) fn width(&self) -> u32 {
        if self.is_wide { 4 } else { 2 }
    }

    #[inline(always)]
    pub(super) fn offset<const PLACE: u8>(&self, cpu: &Cpu) -> u32 {
        let based = cpu.wide(self.base).wrapping_add(self.displacement);
        if PLACE == BASED {
            return based;
        }
        based.wrapping_add(cpu.wide(self.index).wrapping_shl(self.scale.into())) & self.address_mask
    }

    #[inline(always)]
    fn get<const BITS: u32, const PLACE: u8>(&self, cpu: &Cpu) -> u32 {
        match PLACE {
            REG => cpu.register::<BITS>(self.reg),
            RM | EITHER => cpu.register::<BITS>(self.rm),
            _ => {
                let (holder, shift) = self.holder::<PLACE>();
                cpu.wide(holder) >> shift & mask_of(BITS)
            }
        }
    }

    #[inline(always)]
    fn put<const BITS: u32, const PLACE: u8>(&self, cpu: &mut Cpu, value: u32) {
        match PLACE {
            REG => cpu.set_register::<BITS>(self.reg, value),
            RM | EITHER => cpu.set_register::<BITS>(self.rm, value),
            _ => {
                let (holder, shift) = self.holder::<PLACE>();
                let whole = with_part::<BITS>(cpu.wide(holder), shift, value);
                if BITS == 32 {
                    return cpu.set_wide(holder, whole);
                }
                // The host is slow to read 32 bits after a write of fewer. The compiler would write
                // fewer if it could tell that this is the same register.
                let code = if matches!(PLACE, PLAIN_REG | HIGH_REG) { self.reg } else { self.rm };
                cpu.set_register::<32>(code & if BITS == 8 { 3 } else { 7 }, whole);
            }
        }
    }

    /// The register of a quick place, and the bit at which the operand starts.
    #[inline(always)]
    fn holder<const PLACE: u8>(&self) -> (Register, u8) {
        let holder =
            if matches!(PLACE, PLAIN_REG | HIGH_REG) { self.reg_holder } else { self.rm_holder };
        (holder, if matches!(PLACE, HIGH_REG | HIGH_RM) { 8 } else { 0 })
    }

    #[inline(always)]
    pub(super) fn read<const BITS: u32, const PLACE: u8>(
        &self,
        cpu: &mut Cpu,
        memory: &mut Memory,
    ) -> Attempt<u32> {
        match PLACE {
            IMMEDIATE => Ok(self.immediate & mask_of(BITS)),
            PATCHED => Ok(memory.read_plain::<BITS>(self.immediate).unwrap_or(0)),
            BASED | INDEXED => {
                cpu.load_as::<BITS, true>(memory, self.segment, self.offset::<PLACE>(cpu))
            }
            EITHER if self.is_memory => {
                cpu.load::<BITS>(memory, self.segment, self.offset::<PLACE>(cpu))
            }
            _ => Ok(self.get::<BITS, PLACE>(cpu)),
        }
    }

    #[inline(always)]
    pub(super) fn write<const BITS: u32, const PLACE: u8>(
        &self,
        cpu: &mut Cpu,
        memory: &mut Memory,
        value: u32,
    ) -> Flow {
        match PLACE {
            BASED | INDEXED => {
                cpu.store_as::<BITS, true>(memory, self.segment, self.offset::<PLACE>(cpu), value)?
            }
            EITHER if self.is_memory => {
                cpu.store::<BITS>(memory, self.segment, self.offset::<PLACE>(cpu), value)?;
            }
            _ => self.put::<BITS, PLACE>(cpu, value),
        }
        Ok(())
    }

    /// Reads an operand, and writes what `change` makes of it. `change` runs only if nothing faults.
    #[inline(always)]
    pub(super) fn change<const BITS: u32, const PLACE: u8>(
        &self,
        cpu: &mut Cpu,
        memory: &mut Memory,
        change: impl FnOnce(&mut Cpu, u32) -> u32,
    ) -> Flow {
        match PLACE {
            BASED | INDEXED => {
                let offset = self.offset::<PLACE>(cpu);
                let place = cpu.quick_place_to_write::<BITS>(memory, self.segment, offset)?;
                Fault::NOT_QUICK.unless(memory.is_plainly_written::<BITS>(place))?;
                let old = memory.read_plain::<BITS>(place).ok_or(Fault::NOT_QUICK)?;
                memory.write_plain::<BITS>(place, change(cpu, old));
            }
            EITHER if self.is_memory => {
                let offset = self.offset::<PLACE>(cpu);
                let old = cpu.load_to_change::<BITS>(memory, self.segment, offset)?;
                let new = change(cpu, old);
                cpu.store::<BITS>(memory, self.segment, offset, new)?;
            }
            _ => {
                let old = self.get::<BITS, PLACE>(cpu);
                let new = change(cpu, old);
                self.put::<BITS, PLACE>(cpu, new);
            }
        }
        Ok(())
    }

    /// The offset and then the selector at the operand's address.
    pub(super) fn read_pointer(&self, cpu: &mut Cpu, memory: &mut Memory) -> Attempt<(u32, u16)> {
        let at = self.offset::<EITHER>(cpu);
        let offset = if self.is_wide {
            cpu.load::<32>(memory, self.segment, at)?
        } else {
            cpu.load::<16>(memory, self.segment, at)?
        };
        let selector_at = at.wrapping_add(self.width()) & self.address_mask;
        Ok((offset, cpu.load::<16>(memory, self.segment, selector_at)? as u16))
    }
}
