//! Instructions that move data, other than a plain MOV.

use super::fault::Fault;
use super::op::{EITHER, Flow, Leave, Op};
use super::{SEGMENT_REGISTERS, VIRTUAL_8086, mask_of};
use crate::cpu::alu::widen;
use crate::cpu::flags::sign_extend;
use crate::cpu::{AX, BP, BX, Cpu, DX, SP, SS};
use crate::memory::Memory;

#[inline(always)]
pub(super) fn nothing(_: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    Ok(())
}

pub(super) fn exchange<const BITS: u32>(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    op.change::<BITS, EITHER>(cpu, memory, |cpu, other| {
        let own = cpu.register::<BITS>(op.reg);
        cpu.set_register::<BITS>(op.reg, other);
        own
    })
}

/// MOVZX and MOVSX.
#[inline(always)]
pub(super) fn extend<
    const BITS: u32,
    const TO: u8,
    const FROM_BITS: u32,
    const FROM: u8,
    const SIGNED: bool,
>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let value = op.read::<FROM_BITS, FROM>(cpu, memory)?;
    op.write::<BITS, TO>(cpu, memory, widen::<FROM_BITS, SIGNED>(value) as u32)
}

#[inline(always)]
pub(super) fn load_address<const BITS: u32, const TO: u8, const FROM: u8>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let offset = op.offset::<FROM>(cpu);
    op.write::<BITS, TO>(cpu, memory, offset)
}

#[inline(always)]
pub(super) fn push<const BITS: u32, const FROM: u8, const QUICK: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let value = op.read::<BITS, FROM>(cpu, memory)?;
    cpu.push_value::<BITS, QUICK>(memory, value)?;
    Ok(())
}

#[inline(always)]
pub(super) fn pop<const BITS: u32, const QUICK: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let value = cpu.top_value::<BITS, QUICK>(memory)?;
    cpu.release_stack(BITS / 8);
    cpu.set_register::<BITS>(op.rm, value);
    Ok(())
}

/// An address that uses ESP has its value after the pop.
pub(super) fn pop_to_operand<const BITS: u32>(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let value = cpu.top_value::<BITS, false>(memory)?;
    let old_pointer = cpu.wide(SP);
    cpu.release_stack(BITS / 8);
    let flow = op.write::<BITS, EITHER>(cpu, memory, value);
    if matches!(flow, Err(Leave::Fault(_))) {
        cpu.set_wide(SP, old_pointer);
    }
    flow
}

fn load_segment(cpu: &mut Cpu, memory: &mut Memory, code: u8, selector: u32) -> Flow {
    let register = SEGMENT_REGISTERS[usize::from(code & 7)];
    cpu.load_segment(memory, register, selector as u16)?;
    if register == SS { Err(Leave::Shadow) } else { Ok(()) }
}

pub(super) fn move_to_segment(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let selector = op.read::<16, EITHER>(cpu, memory)?;
    load_segment(cpu, memory, op.reg, selector)
}

pub(super) fn pop_segment(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let selector = cpu.top_value::<16, false>(memory)?;
    // The size of the old stack counts, though this may load another.
    let mask = cpu.stack_mask();
    let flow = load_segment(cpu, memory, op.reg, selector);
    if !matches!(flow, Err(Leave::Fault(_))) {
        cpu.set_masked(SP, mask, cpu.wide(SP).wrapping_add(op.width()));
    }
    flow
}

/// LES, LDS, LSS, LFS and LGS. The immediate names the segment register.
pub(super) fn load_pointer<const BITS: u32>(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let (offset, selector) = op.read_pointer(cpu, memory)?;
    cpu.load_segment(memory, SEGMENT_REGISTERS[op.immediate as usize & 7], selector)?;
    cpu.set_register::<BITS>(op.reg, offset);
    Ok(())
}

/// If its quick form gives up midway, the general one writes the same again.
#[inline(always)]
pub(super) fn push_all<const BITS: u32, const QUICK: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    _: &Op,
) -> Flow {
    let mask = cpu.stack_mask();
    let mut top = cpu.wide(SP);
    for code in 0..8 {
        top = top.wrapping_sub(BITS / 8) & mask;
        cpu.store_as::<BITS, QUICK>(memory, SS as u8, top, cpu.register::<BITS>(code))?;
    }
    cpu.set_masked(SP, mask, top);
    Ok(())
}

#[inline(always)]
pub(super) fn pop_all<const BITS: u32, const QUICK: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    _: &Op,
) -> Flow {
    let mut values = [0; 8];
    for (depth, value) in (0..).zip(values.iter_mut().rev()) {
        let offset = cpu.wide(SP).wrapping_add(depth * BITS / 8) & cpu.stack_mask();
        *value = cpu.load_as::<BITS, QUICK>(memory, SS as u8, offset)?;
    }
    cpu.release_stack(BITS);
    for (code, value) in (0..).zip(values) {
        if code != SP as u8 {
            cpu.set_register::<BITS>(code, value);
        }
    }
    Ok(())
}

pub(super) fn translate(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let offset = cpu.wide(BX).wrapping_add(cpu.low(AX).into()) & op.address_mask;
    let byte = cpu.load::<8>(memory, op.segment, offset)?;
    cpu.set_register::<8>(AX as u8, byte);
    Ok(())
}

/// CBW and CWDE.
pub(super) fn extend_accumulator<const BITS: u32>(cpu: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    let half = cpu.wide(AX);
    let value = if BITS == 16 { sign_extend::<8>(half) } else { sign_extend::<16>(half) };
    cpu.set_register::<BITS>(AX as u8, value as u32);
    Ok(())
}

/// CWD and CDQ.
pub(super) fn spread_sign<const BITS: u32>(cpu: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    cpu.set_register::<BITS>(DX as u8, (sign_extend::<BITS>(cpu.wide(AX)) >> 31) as u32);
    Ok(())
}

/// The undocumented SALC.
pub(super) fn carry_to_byte(cpu: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    cpu.set_low(AX, u8::from(cpu.flags.carry) * 0xFF);
    Ok(())
}

/// In V86 mode, instructions that show or set IF are left to the monitor unless IOPL is 3.
pub(super) fn require_own_flags(cpu: &Cpu) -> Result<(), Fault> {
    Fault::PROTECTION.unless(!cpu.system.is_virtual_8086() || cpu.system.io_privilege() == 3)
}

pub(super) fn push_flags<const BITS: u32>(cpu: &mut Cpu, memory: &mut Memory, _: &Op) -> Flow {
    require_own_flags(cpu)?;
    cpu.push_value::<BITS, false>(memory, cpu.eflags() & !VIRTUAL_8086)?;
    Ok(())
}

pub(super) fn pop_flags<const BITS: u32>(cpu: &mut Cpu, memory: &mut Memory, _: &Op) -> Flow {
    require_own_flags(cpu)?;
    let flags = cpu.top_value::<BITS, false>(memory)?;
    cpu.release_stack(BITS / 8);
    cpu.set_eflags(flags, cpu.changeable_flags() & mask_of(BITS));
    Err(Leave::Look)
}

pub(super) fn store_flags(cpu: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    cpu.set_eflags(cpu.high(AX).into(), 0xFF);
    Ok(())
}

pub(super) fn load_flags(cpu: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    cpu.set_high(AX, cpu.eflags() as u8);
    Ok(())
}

pub(super) fn enter<const BITS: u32>(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let bytes = BITS / 8;
    let mask = cpu.stack_mask();
    let level = op.displacement & 31;
    let mut stack = cpu.stack();
    stack.push(cpu, memory, bytes, cpu.wide(BP))?;
    let frame = cpu.wide(SP) & !mask | stack.pointer & mask;
    for outer in 1..level {
        let offset = cpu.wide(BP).wrapping_sub(outer * bytes) & mask;
        let link = cpu.load::<BITS>(memory, SS as u8, offset)?;
        stack.push(cpu, memory, bytes, link)?;
    }
    if level > 0 {
        stack.push(cpu, memory, bytes, frame)?;
    }
    stack.pointer = stack.pointer.wrapping_sub(op.immediate);
    cpu.check_write(memory, SS as u8, stack.pointer & mask, bytes)?;
    cpu.set_register::<BITS>(BP as u8, frame);
    cpu.set_stack(&stack);
    Ok(())
}

#[inline(always)]
pub(super) fn leave<const BITS: u32, const QUICK: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    _: &Op,
) -> Flow {
    let mask = cpu.stack_mask();
    let frame = cpu.wide(BP) & mask;
    let link = cpu.load_as::<BITS, QUICK>(memory, SS as u8, frame)?;
    cpu.set_masked(SP, mask, frame.wrapping_add(BITS / 8));
    cpu.set_register::<BITS>(BP as u8, link);
    Ok(())
}
