//! Instructions that compute. Where `FLAGS` is false, they leave the flags alone.

use super::fault::{DIVIDE_ERROR, Fault};
use super::mask_of;
use super::op::{EITHER, Flow, Op};
use crate::cpu::alu::{self, CMP, MOV, TEST, compute, compute_unary, product, shifted, widen};
use crate::cpu::{AX, CX, Cpu, DX};
use crate::memory::Memory;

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
) -> Flow {
    let right = op.read::<BITS, FROM>(cpu, memory)?;
    match KIND {
        MOV => op.write::<BITS, TO>(cpu, memory, right),
        CMP | TEST => {
            let left = op.read::<BITS, TO>(cpu, memory)?;
            compute::<KIND, BITS>(&mut cpu.flags, left, right);
            Ok(())
        }
        _ => op.change::<BITS, TO>(cpu, memory, |cpu, left| {
            cpu.flags.kept_if::<FLAGS>(|flags| compute::<KIND, BITS>(flags, left, right))
        }),
    }
}

#[inline(always)]
pub(super) fn unary<const KIND: u8, const BITS: u32, const PLACE: u8, const FLAGS: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    op.change::<BITS, PLACE>(cpu, memory, |cpu, value| {
        cpu.flags.kept_if::<FLAGS>(|flags| compute_unary::<KIND, BITS>(flags, value))
    })
}

/// By CL, or by the immediate.
#[inline(always)]
pub(super) fn shift_count<const BY_CL: bool>(cpu: &Cpu, op: &Op) -> u32 {
    (if BY_CL { cpu.wide(CX) } else { op.immediate }) & 31
}

#[inline(always)]
pub(super) fn shift<
    const KIND: u8,
    const BITS: u32,
    const PLACE: u8,
    const BY_CL: bool,
    const FLAGS: bool,
>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let count = shift_count::<BY_CL>(cpu, op);
    op.change::<BITS, PLACE>(cpu, memory, |cpu, value| match count {
        0 => value,
        _ => cpu.flags.kept_if::<FLAGS>(|flags| shifted::<KIND, BITS>(flags, value, count)),
    })
}

/// Sets AH and AL, or DX and AX, or EDX and EAX.
#[inline(always)]
fn set_halves<const BITS: u32>(cpu: &mut Cpu, upper: u32, lower: u32) {
    const AH: u8 = 4;
    cpu.set_register::<BITS>(AX as u8, lower);
    cpu.set_register::<BITS>(if BITS == 8 { AH } else { DX as u8 }, upper);
}

#[inline(always)]
pub(super) fn multiply<const BITS: u32, const SIGNED: bool, const FROM: u8>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let right = op.read::<BITS, FROM>(cpu, memory)?;
    let left = cpu.wide(AX);
    let product = product::<BITS, SIGNED>(&mut cpu.flags, left, right);
    set_halves::<BITS>(cpu, (product >> BITS) as u32, product as u32);
    Ok(())
}

/// IMUL into any register, by that register or by an immediate.
#[inline(always)]
pub(super) fn multiply_short<const BITS: u32, const TO: u8, const FROM: u8, const BY: u8>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let left = op.read::<BITS, FROM>(cpu, memory)?;
    let right = op.read::<BITS, BY>(cpu, memory)?;
    let product = product::<BITS, true>(&mut cpu.flags, left, right);
    op.write::<BITS, TO>(cpu, memory, product as u32)
}

pub(super) fn divide<const BITS: u32, const SIGNED: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let divisor = widen::<BITS, SIGNED>(op.read::<BITS, EITHER>(cpu, memory)?);
    let upper = if BITS == 8 { cpu.wide(AX) >> 8 } else { cpu.wide(DX) };
    let lower = i64::from(cpu.wide(AX) & mask_of(BITS));
    let dividend = widen::<BITS, SIGNED>(upper) << BITS | lower;
    let quotient = if SIGNED {
        dividend.checked_div(divisor)
    } else {
        (dividend as u64).checked_div(divisor as u64).map(|quotient| quotient as i64)
    };
    let fits = |&quotient: &i64| quotient == widen::<BITS, SIGNED>(quotient as u32);
    let quotient = quotient.filter(fits).ok_or(Fault::plain(DIVIDE_ERROR))?;
    let remainder = dividend.wrapping_sub(quotient.wrapping_mul(divisor));
    set_halves::<BITS>(cpu, remainder as u32, quotient as u32);
    Ok(())
}

/// DAA, DAS, AAA, AAS, AAM and AAD.
pub(super) fn adjust_decimal(cpu: &mut Cpu, _: &mut Memory, op: &Op) -> Flow {
    let base = op.immediate as u8;
    match op.opcode {
        0x27 | 0x2F => alu::adjust_packed(cpu, op.opcode == 0x27),
        0x37 | 0x3F => alu::adjust_unpacked(cpu, op.opcode == 0x37),
        0xD4 => Fault::plain(DIVIDE_ERROR).unless(alu::split_digits(cpu, base))?,
        _ => alu::join_digits(cpu, base),
    }
    Ok(())
}
