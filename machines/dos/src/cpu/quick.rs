//! The quick forms of the common instructions, which `chain` runs.
//!
//! Each gives none, and has changed nothing, if an access to memory is not a plain one. Where
//! `FLAGS` is false, it leaves the flags alone.

use super::alu::{CMP, MOV, TEST, compute, compute_unary, shifted};
use super::chain::{Chained, Cursor};
use super::op::{Flow, Held, IMMEDIATE, MEMORY, Op};
use super::strings::{LODS, STOS};
use super::{AX, CX, Cpu, DI, ES, SI, SP, SS};
use crate::memory::{Far, Memory};

// The places of operands, beside `IMMEDIATE` and `MEMORY`.
/// The register in [`Op::target`].
pub(super) const TARGET: u8 = 5;
/// The register in [`Op::source`].
pub(super) const SOURCE: u8 = 6;
/// Memory at an address without an index.
pub(super) const BASED: u8 = 7;

type At<'a> = Cursor<'a, Op>;

/// The link of an instruction that has no quick form, or whose quick form gave up.
#[inline(never)]
pub(super) fn general<'a>(cpu: &mut Cpu, memory: &mut Memory, cursor: At<'a>) -> At<'a> {
    by_handler(cursor.op().run, cpu, memory, cursor)
}

#[inline(always)]
pub(super) fn by_handler<'a>(
    handler: impl FnOnce(&mut Cpu, &mut Memory, &Op) -> Flow,
    cpu: &mut Cpu,
    memory: &mut Memory,
    cursor: At<'a>,
) -> At<'a> {
    cpu.ip = cursor.op().next_ip.into();
    match handler(cpu, memory, cursor.op()) {
        Flow::Next => cursor.go_on(cpu, memory),
        Flow::Jump if !cursor.must_stop(cpu, memory, cursor.op().cs) => {
            if cursor.op().has_jumped(cpu) {
                cursor.jump(cpu, memory, |cpu, op| op.place() == cpu.place())
            } else {
                cursor.go_on(cpu, memory)
            }
        }
        flow => {
            cpu.flow = flow;
            cursor
        }
    }
}

/// The link for a quick form that goes on with the next instruction.
macro_rules! quick {
    ($form:expr) => {{
        let link: $crate::cpu::chain::Link<$crate::cpu::op::Op> =
            |cpu, memory, cursor| match $form(cpu, memory, cursor.op()) {
                Some(()) => cursor.go_on(cpu, memory),
                None => $crate::cpu::quick::general(cpu, memory, cursor),
            };
        link
    }};
}
pub(super) use quick;

impl Op {
    #[inline(always)]
    fn address_as<const PLACE: u8>(&self, cpu: &Cpu) -> Far {
        match PLACE {
            BASED => cpu.far(self.segment, self.base).plus(self.displacement),
            _ => self.address(cpu),
        }
    }

    #[inline(always)]
    fn held<const PLACE: u8>(&self) -> Held {
        if PLACE == TARGET { self.target } else { self.source }
    }

    #[inline(always)]
    fn get<const BITS: u32, const PLACE: u8>(&self, cpu: &Cpu, memory: &Memory) -> Option<u32> {
        match PLACE {
            IMMEDIATE => Some(self.immediate.into()),
            BASED | MEMORY => memory.read_if_plain::<BITS>(self.address_as::<PLACE>(cpu)),
            _ => Some(self.held::<PLACE>().get::<BITS>(cpu)),
        }
    }

    /// Writes what `make` gives, which runs only if the write is a plain one.
    #[inline(always)]
    fn put<const BITS: u32, const PLACE: u8>(
        &self,
        cpu: &mut Cpu,
        memory: &mut Memory,
        make: impl FnOnce(&mut Cpu) -> u32,
    ) -> Option<()> {
        if matches!(PLACE, BASED | MEMORY) {
            let place = memory.place_if_plain::<BITS>(self.address_as::<PLACE>(cpu))?;
            memory.write_plain::<BITS>(place, make(cpu));
        } else {
            let value = make(cpu);
            self.held::<PLACE>().put::<BITS>(cpu, value);
        }
        Some(())
    }
}

#[inline(always)]
pub(super) fn binary<
    const KIND: u8,
    const BITS: u32,
    const TO: u8,
    const FROM: u8,
    const FLAGS: bool,
>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Option<()> {
    let right = op.get::<BITS, FROM>(cpu, memory)?;
    if KIND == MOV {
        return op.put::<BITS, TO>(cpu, memory, |_| right);
    }
    let left = op.get::<BITS, TO>(cpu, memory)?;
    if matches!(KIND, CMP | TEST) {
        compute::<KIND, BITS>(&mut cpu.flags, left, right);
        return Some(());
    }
    op.put::<BITS, TO>(cpu, memory, |cpu| {
        cpu.flags.kept_if::<FLAGS>(|flags| compute::<KIND, BITS>(flags, left, right))
    })
}

#[inline(always)]
pub(super) fn unary<const KIND: u8, const BITS: u32, const PLACE: u8, const FLAGS: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Option<()> {
    let value = op.get::<BITS, PLACE>(cpu, memory)?;
    op.put::<BITS, PLACE>(cpu, memory, |cpu| {
        cpu.flags.kept_if::<FLAGS>(|flags| compute_unary::<KIND, BITS>(flags, value))
    })
}

/// Of a register, by 1 or by an immediate from 2 to 31.
#[inline(always)]
pub(super) fn shift<const KIND: u8, const BITS: u32, const ONCE: bool, const FLAGS: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Option<()> {
    let value = op.get::<BITS, TARGET>(cpu, memory)?;
    let count = if ONCE { 1 } else { op.immediate.into() };
    op.put::<BITS, TARGET>(cpu, memory, |cpu| {
        cpu.flags.kept_if::<FLAGS>(|flags| shifted::<KIND, BITS>(flags, value, count))
    })
}

/// Also a near call, which pushes an immediate. It is not for SP itself.
#[inline(always)]
pub(super) fn push<const FROM: u8>(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Option<()> {
    let word = op.get::<16, FROM>(cpu, memory)?;
    let top = cpu[SP].wrapping_sub(2);
    let place = memory.place_if_plain::<16>(Far::new(cpu[SS], top))?;
    memory.write_plain::<16>(place, word);
    cpu[SP] = top;
    Some(())
}

#[inline(always)]
pub(super) fn pop(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Option<()> {
    let word = memory.read_if_plain::<16>(cpu.far(SS, SP))?;
    cpu[SP] = cpu[SP].wrapping_add(2);
    op.target.put::<16>(cpu, word);
    Some(())
}

/// LODS, STOS or MOVS without a REP. The target is AX or AL.
#[inline(always)]
pub(super) fn string<const KIND: u8, const BITS: u32>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Option<()> {
    let bytes = BITS as u16 / 8;
    let value = match KIND {
        STOS => cpu[AX].into(),
        _ => memory.read_if_plain::<BITS>(cpu.far(op.segment, SI))?,
    };
    if KIND == LODS {
        op.target.put::<BITS>(cpu, value);
    } else {
        let place = memory.place_if_plain::<BITS>(cpu.far(ES, DI))?;
        memory.write_plain::<BITS>(place, value);
        cpu.advance(ES, DI, bytes);
    }
    if KIND != STOS {
        cpu.advance(op.segment, SI, bytes);
    }
    Some(())
}

#[inline(always)]
fn jump_if<'a>(is_taken: bool, cpu: &mut Cpu, memory: &mut Memory, cursor: At<'a>) -> At<'a> {
    if !is_taken {
        return cursor.go_on(cpu, memory);
    }
    cpu.ip = cursor.op().immediate.into();
    cursor.jump_near(cpu, memory)
}

pub(super) fn branch<'a, const CONDITION: u8>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    cursor: At<'a>,
) -> At<'a> {
    jump_if(cpu.flags.meet(CONDITION), cpu, memory, cursor)
}

/// LOOP.
pub(super) fn count_down<'a>(cpu: &mut Cpu, memory: &mut Memory, cursor: At<'a>) -> At<'a> {
    cpu[CX] = cpu[CX].wrapping_sub(1);
    jump_if(cpu[CX] != 0, cpu, memory, cursor)
}

/// A near return.
pub(super) fn go_back<'a>(cpu: &mut Cpu, memory: &mut Memory, cursor: At<'a>) -> At<'a> {
    let Some(ip) = memory.read_if_plain::<16>(cpu.far(SS, SP)) else {
        return general(cpu, memory, cursor);
    };
    cpu[SP] = cpu[SP].wrapping_add(2).wrapping_add(cursor.op().immediate);
    cpu.ip = ip;
    cursor.jump_near(cpu, memory)
}
