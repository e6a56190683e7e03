//! Instructions that compute.

use super::flags::sign_extend;
use super::op::{EITHER, Flow, Op, REG, Repeat};
use super::{AX, CX, Cpu, DX, Flags, Processor, ZF};
use crate::memory::Memory;

// The first eight are in the order of their encoding.
pub(super) const ADD: u8 = 0;
pub(super) const OR: u8 = 1;
pub(super) const ADC: u8 = 2;
pub(super) const SBB: u8 = 3;
pub(super) const AND: u8 = 4;
pub(super) const SUB: u8 = 5;
pub(super) const XOR: u8 = 6;
pub(super) const CMP: u8 = 7;
pub(super) const TEST: u8 = 8;
pub(super) const MOV: u8 = 9;

pub(super) const INC: u8 = 0;
pub(super) const DEC: u8 = 1;
pub(super) const NOT: u8 = 2;
pub(super) const NEG: u8 = 3;

const ROL: u8 = 0;
const ROR: u8 = 1;
const RCL: u8 = 2;
const RCR: u8 = 3;
const SHL: u8 = 4;
const SHR: u8 = 5;

const DIVIDE_ERROR: u8 = 0;

#[inline(always)]
pub(super) fn compute<const KIND: u8, const BITS: u32>(
    flags: &mut Flags,
    left: u32,
    right: u32,
) -> u32 {
    let carry = u32::from(matches!(KIND, ADC | SBB) && flags.carry);
    let result = match KIND {
        ADD | ADC => left.wrapping_add(right).wrapping_add(carry),
        SUB | SBB | CMP => left.wrapping_sub(right).wrapping_sub(carry),
        OR => left | right,
        XOR => left ^ right,
        _ => left & right,
    };
    match KIND {
        OR | XOR | AND | TEST => flags.set_logic::<BITS>(result),
        _ => flags.carry = flags.set_sum::<BITS>(left, right, result),
    }
    result
}

pub(super) fn binary<const KIND: u8, const BITS: u32, const TO: u8, const FROM: u8>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let mut value = op.read::<BITS, FROM>(cpu, memory);
    if KIND != MOV {
        let left = op.read::<BITS, TO>(cpu, memory);
        value = compute::<KIND, BITS>(&mut cpu.flags, left, value);
    }
    if matches!(KIND, CMP | TEST) { Flow::Next } else { op.write::<BITS, TO>(cpu, memory, value) }
}

pub(super) fn unary<const KIND: u8, const BITS: u32, const PLACE: u8>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let value = op.read::<BITS, PLACE>(cpu, memory);
    let result = match KIND {
        INC => value.wrapping_add(1),
        DEC => value.wrapping_sub(1),
        NOT => !value,
        _ => compute::<SUB, BITS>(&mut cpu.flags, 0, value),
    };
    if matches!(KIND, INC | DEC) {
        cpu.flags.set_sum::<BITS>(value, 1, result);
    }
    op.write::<BITS, PLACE>(cpu, memory, result)
}

/// A shift or rotation of a register by one bit, which is most of them.
pub(super) fn shift_once<const KIND: u8, const BITS: u32>(
    cpu: &mut Cpu,
    _: &mut Memory,
    op: &Op,
) -> Flow {
    let value = cpu.get::<BITS>(op.rm);
    let result = shifted::<KIND, BITS>(&mut cpu.flags, value, 1);
    cpu.put::<BITS>(op.rm, result);
    Flow::Next
}

pub(super) fn shift<const KIND: u8, const BITS: u32>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let value = op.read::<BITS, EITHER>(cpu, memory);
    let count = shift_count(cpu, op);
    if count == 0 {
        return Flow::Next;
    }
    let result = shifted::<KIND, BITS>(&mut cpu.flags, value, count);
    op.write::<BITS, EITHER>(cpu, memory, result)
}

/// What an 8086 does for the unused shift /6.
pub(super) fn set_all_ones<const BITS: u32>(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    if shift_count(cpu, op) == 0 {
        return Flow::Next;
    }
    cpu.flags.set_logic::<BITS>(u32::MAX);
    op.write::<BITS, EITHER>(cpu, memory, u32::MAX)
}

#[inline(always)]
fn shift_count(cpu: &Cpu, op: &Op) -> u32 {
    let count = if op.opcode & 2 == 0 { op.immediate as u8 } else { cpu.low(CX) };
    u32::from(if cpu.processor == Processor::I8086 { count } else { count & 31 })
}

/// The chip shifts one bit at a time, so OF is that of the last of `count`, which is not 0.
#[inline(always)]
fn shifted<const KIND: u8, const BITS: u32>(flags: &mut Flags, value: u32, count: u32) -> u32 {
    let rotate_left = |value: u32, count: u32, width: u32| {
        (value << count | value >> (width - count)) & ((1 << width) - 1)
    };
    let with_carry = value | u32::from(flags.carry) << BITS;
    let clamped = count.min(BITS + 1);
    let result = match KIND {
        ROL => rotate_left(value, count % BITS, BITS),
        ROR => rotate_left(value, BITS - count % BITS, BITS),
        RCL => rotate_left(with_carry, count % (BITS + 1), BITS + 1),
        RCR => rotate_left(with_carry, BITS + 1 - count % (BITS + 1), BITS + 1),
        SHL => value << clamped,
        SHR => value >> clamped,
        _ => (sign_extend::<BITS>(value) >> clamped) as u32,
    };
    let bit = |value: u32, place: u32| value >> place & 1 != 0;
    flags.carry = match KIND {
        ROL => bit(result, 0),
        ROR => bit(result, BITS - 1),
        RCL | RCR | SHL => bit(result, BITS),
        SHR => bit(value, clamped - 1),
        _ => bit(sign_extend::<BITS>(value) as u32, clamped - 1),
    };
    let neighbour =
        if matches!(KIND, ROL | RCL | SHL) { flags.carry } else { bit(result, BITS - 2) };
    if KIND >= SHL {
        flags.set_result::<BITS>(result);
        // Undefined. DOSBox sets it, and its logs should compare equal.
        flags.set_adjust(true);
    }
    flags.set_overflow(bit(result, BITS - 1) != neighbour);
    result
}

#[inline(always)]
fn widen<const BITS: u32, const SIGNED: bool>(value: u32) -> i64 {
    if SIGNED { sign_extend::<BITS>(value).into() } else { (value & ((1 << BITS) - 1)).into() }
}

#[inline(always)]
fn product<const BITS: u32, const SIGNED: bool>(flags: &mut Flags, left: u32, right: u32) -> u32 {
    let product = widen::<BITS, SIGNED>(left) * widen::<BITS, SIGNED>(right);
    flags.carry = product != widen::<BITS, SIGNED>(product as u32);
    flags.set_overflow(flags.carry);
    product as u32
}

pub(super) fn multiply<const BITS: u32, const SIGNED: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let left = cpu[AX].into();
    let right = op.read::<BITS, EITHER>(cpu, memory);
    let product = product::<BITS, SIGNED>(&mut cpu.flags, left, right);
    if BITS == 8 {
        cpu[AX] = product as u16
    } else {
        cpu.set_pair(DX, AX, product)
    }
    // Undefined, but programs tell an Intel chip from a NEC V20 by whether MUL changes ZF.
    let is_zero = cpu.get::<BITS>(AX as u8) == 0;
    if !SIGNED && cpu.flags.zero() != is_zero {
        cpu.flags.set(ZF, is_zero);
    }
    Flow::Next
}

pub(super) fn multiply_immediate(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let left = op.read::<16, EITHER>(cpu, memory);
    let product = product::<16, true>(&mut cpu.flags, left, op.immediate.into());
    op.write::<16, REG>(cpu, memory, product)
}

pub(super) fn divide<const BITS: u32, const SIGNED: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let divisor = widen::<BITS, SIGNED>(op.read::<BITS, EITHER>(cpu, memory));
    let dividend = match (BITS, SIGNED) {
        (8, _) => widen::<16, SIGNED>(cpu[AX].into()),
        (_, true) => (cpu.pair(DX, AX) as i32).into(),
        (_, false) => cpu.pair(DX, AX).into(),
    };
    let is_signed_8086 = SIGNED && cpu.processor == Processor::I8086;
    // An 8086 refuses the most negative quotient too.
    let fits = |&quotient: &i64| {
        quotient == widen::<BITS, SIGNED>(quotient as u32)
            && !(is_signed_8086 && quotient == -(1 << (BITS - 1)))
    };
    let Some(mut quotient) = dividend.checked_div(divisor).filter(fits) else {
        cpu.interrupt(memory, DIVIDE_ERROR);
        return Flow::Interrupt;
    };
    let remainder = dividend - quotient * divisor;
    // Its microcode keeps the sign in the bit that a REP prefix sets.
    if is_signed_8086 && op.repeat != Repeat::Once {
        quotient = -quotient;
    }
    if BITS == 8 {
        cpu[AX] = u16::from_le_bytes([quotient as u8, remainder as u8]);
    } else {
        cpu[AX] = quotient as u16;
        cpu[DX] = remainder as u16;
    }
    Flow::Next
}

/// DAA and DAS.
pub(super) fn adjust_packed<const ADDS: bool>(cpu: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    let old = cpu.low(AX);
    let is_8086 = cpu.processor == Processor::I8086;
    let fixes_low = old & 15 > 9 || cpu.flags.adjust();
    let highest = if is_8086 && cpu.flags.adjust() { 0x9F } else { 0x99 };
    let fixes_high = old > highest || cpu.flags.carry;
    let fix = u8::from(fixes_low) * 6 + u8::from(fixes_high) * 0x60;
    let result = if ADDS { old.wrapping_add(fix) } else { old.wrapping_sub(fix) };
    cpu.set_low(AX, result);
    cpu.flags.set_logic::<8>(result.into());
    cpu.flags.set_adjust(fixes_low);
    cpu.flags.carry = fixes_high || !ADDS && !is_8086 && fixes_low && old < 6;
    Flow::Next
}

/// AAA and AAS.
pub(super) fn adjust_unpacked<const ADDS: bool>(cpu: &mut Cpu, _: &mut Memory, _: &Op) -> Flow {
    let fixes = cpu.low(AX) & 15 > 9 || cpu.flags.adjust();
    if fixes {
        let sign: i8 = if ADDS { 1 } else { -1 };
        let high = cpu.high(AX).wrapping_add_signed(sign);
        cpu[AX] = cpu[AX].wrapping_add_signed(i16::from(sign) * 0x106);
        // An 8086 does not carry from AL into AH.
        if cpu.processor == Processor::I8086 {
            cpu.set_high(AX, high);
        }
    }
    cpu[AX] &= 0xFF0F;
    cpu.flags.set_logic::<8>(cpu[AX].into());
    cpu.flags.set_adjust(fixes);
    cpu.flags.carry = fixes;
    Flow::Next
}

/// AAM.
pub(super) fn split_digits(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let value = cpu.low(AX);
    let base = op.immediate as u8;
    if base == 0 {
        cpu.flags.set_logic::<8>(0);
        cpu.interrupt(memory, DIVIDE_ERROR);
        return Flow::Interrupt;
    }
    cpu[AX] = u16::from_le_bytes([value % base, value / base]);
    cpu.flags.set_logic::<8>(cpu[AX].into());
    Flow::Next
}

/// AAD.
pub(super) fn join_digits(cpu: &mut Cpu, _: &mut Memory, op: &Op) -> Flow {
    let units = cpu.low(AX);
    let tens = cpu.high(AX).wrapping_mul(op.immediate as u8);
    cpu[AX] = compute::<ADD, 8>(&mut cpu.flags, units.into(), tens.into()) as u16 & 0xFF;
    Flow::Next
}
