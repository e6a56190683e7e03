//! Instructions that choose what runs next within a segment, and those that set one flag.

use super::fault::{Fault, OUT_OF_BOUNDS};
use super::op::{EITHER, Flow, Leave, Op};
use crate::cpu::flags::sign_extend;
use crate::cpu::{CS, CX, Cpu, DF, IF};
use crate::memory::Memory;

#[inline(always)]
fn jump_if(is_taken: bool, cpu: &mut Cpu, op: &Op) -> Flow {
    if !is_taken {
        return Ok(());
    }
    cpu.ip = op.immediate;
    Err(Leave::Jump)
}

#[inline(always)]
pub(super) fn branch<const CONDITION: u8>(cpu: &mut Cpu, _: &mut Memory, op: &Op) -> Flow {
    jump_if(cpu.flags.meet(CONDITION), cpu, op)
}

/// LOOPNE, LOOPE and LOOP, by the low bits of their opcodes.
#[inline(always)]
pub(super) fn count_down<const KIND: u8>(cpu: &mut Cpu, _: &mut Memory, op: &Op) -> Flow {
    let count = cpu.wide(CX).wrapping_sub(1) & op.address_mask;
    cpu.set_masked(CX, op.address_mask, count);
    jump_if(count != 0 && (KIND == 2 || cpu.flags.zero() == (KIND == 1)), cpu, op)
}

pub(super) fn branch_on_no_count(cpu: &mut Cpu, _: &mut Memory, op: &Op) -> Flow {
    jump_if(cpu.wide(CX) & op.address_mask == 0, cpu, op)
}

/// A wild target faults at the instruction that leads there, which is the one to name.
#[inline(always)]
fn require_in_code(cpu: &Cpu, target: u32) -> Result<(), Fault> {
    Fault::PROTECTION.unless(target <= cpu.system.segment(CS as u8).limit)
}

#[inline(always)]
pub(super) fn jump_indirect<const BITS: u32, const FROM: u8>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let target = op.read::<BITS, FROM>(cpu, memory)?;
    require_in_code(cpu, target)?;
    cpu.ip = target;
    Err(Leave::Jump)
}

#[inline(always)]
pub(super) fn call_indirect<const BITS: u32, const FROM: u8, const QUICK: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let target = op.read::<BITS, FROM>(cpu, memory)?;
    require_in_code(cpu, target)?;
    cpu.push_value::<BITS, QUICK>(memory, op.next_ip)?;
    cpu.ip = target;
    Err(Leave::Jump)
}

#[inline(always)]
pub(super) fn go_back<const BITS: u32, const QUICK: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    return_and_release::<BITS, QUICK>(cpu, memory, op.immediate)
}

#[inline(always)]
pub(super) fn return_and_release<const BITS: u32, const QUICK: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    argument_bytes: u32,
) -> Flow {
    let target = cpu.top_value::<BITS, QUICK>(memory)?;
    require_in_code(cpu, target)?;
    cpu.release_stack(BITS / 8 + argument_bytes);
    cpu.ip = target;
    Err(Leave::Jump)
}

pub(super) fn illegal(_: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    Err(Fault::ILLEGAL.into())
}

pub(super) fn check_bounds<const BITS: u32>(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let at = op.offset::<EITHER>(cpu);
    let lowest = cpu.load::<BITS>(memory, op.segment, at)?;
    let highest = cpu.load::<BITS>(memory, op.segment, at.wrapping_add(BITS / 8))?;
    let bounds = sign_extend::<BITS>(lowest)..=sign_extend::<BITS>(highest);
    let index = sign_extend::<BITS>(cpu.register::<BITS>(op.reg));
    Ok(Fault::plain(OUT_OF_BOUNDS).unless(bounds.contains(&index))?)
}

/// CMC, and CLC to STD, by their opcodes.
pub(super) fn change_flag<const OPCODE: u8>(cpu: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    let sets = OPCODE & 1 != 0;
    match OPCODE {
        0xF5 => cpu.flags.carry = !cpu.flags.carry,
        0xF8 | 0xF9 => cpu.flags.carry = sets,
        0xFA | 0xFB => {
            Fault::PROTECTION.unless(cpu.system.privilege <= cpu.system.io_privilege())?;
            let was_set = cpu.flags.controls(IF);
            cpu.flags.set_control(IF, sets);
            if sets && !was_set {
                return Err(Leave::Shadow);
            }
        }
        _ => cpu.flags.set_control(DF, sets),
    }
    Ok(())
}
