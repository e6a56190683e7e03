//! What instructions compute, and the flags that they leave, on operands of `BITS` bits.

use super::flags::sign_extend;
use super::{AX, Cpu, Flags, Processor};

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

pub(super) const ROL: u8 = 0;
pub(super) const ROR: u8 = 1;
pub(super) const RCL: u8 = 2;
pub(super) const RCR: u8 = 3;
const SHL: u8 = 4;
const SHR: u8 = 5;

/// The result may have bits set above its width.
#[inline(always)]
pub(super) fn compute<const KIND: u8, const BITS: u32>(
    flags: &mut Flags,
    left: u32,
    right: u32,
) -> u32 {
    let carry = u64::from(matches!(KIND, ADC | SBB) && flags.carry);
    let result = match KIND {
        ADD | ADC => u64::from(left) + u64::from(right) + carry,
        SUB | SBB | CMP => u64::from(left).wrapping_sub(u64::from(right) + carry),
        OR => (left | right).into(),
        XOR => (left ^ right).into(),
        _ => (left & right).into(),
    };
    match KIND {
        OR | XOR | AND | TEST => flags.set_logic::<BITS>(result as u32),
        _ => flags.carry = flags.set_sum::<BITS>(left, right, result),
    }
    result as u32
}

#[inline(always)]
pub(super) fn compute_unary<const KIND: u8, const BITS: u32>(flags: &mut Flags, value: u32) -> u32 {
    let result = match KIND {
        INC => u64::from(value) + 1,
        DEC => u64::from(value).wrapping_sub(1),
        NOT => return !value,
        _ => return compute::<SUB, BITS>(flags, 0, value),
    };
    flags.set_sum::<BITS>(value, 1, result);
    result as u32
}

/// The chip shifts one bit at a time, so OF is that of the last of `count`, which is not 0.
#[inline(always)]
pub(super) fn shifted<const KIND: u8, const BITS: u32>(
    flags: &mut Flags,
    value: u32,
    count: u32,
) -> u32 {
    let rotate_left = |value: u64, count: u32, width: u32| {
        (value << count | value >> (width - count)) & ((1 << width) - 1)
    };
    let signed = i64::from(sign_extend::<BITS>(value));
    let value = u64::from(value);
    let with_carry = value | u64::from(flags.carry) << BITS;
    let clamped = count.min(BITS + 1);
    let result = match KIND {
        ROL => rotate_left(value, count % BITS, BITS),
        ROR => rotate_left(value, BITS - count % BITS, BITS),
        RCL => rotate_left(with_carry, count % (BITS + 1), BITS + 1),
        RCR => rotate_left(with_carry, BITS + 1 - count % (BITS + 1), BITS + 1),
        SHL => value << clamped,
        SHR => value >> clamped,
        _ => (signed >> clamped) as u64,
    };
    let bit = |value: u64, place: u32| value >> place & 1 != 0;
    flags.carry = match KIND {
        ROL => bit(result, 0),
        ROR => bit(result, BITS - 1),
        RCL | RCR | SHL => bit(result, BITS),
        SHR => bit(value, clamped - 1),
        _ => bit(signed as u64, clamped - 1),
    };
    let neighbour =
        if matches!(KIND, ROL | RCL | SHL) { flags.carry } else { bit(result, BITS - 2) };
    if KIND >= SHL {
        flags.set_result::<BITS>(result as u32);
        // Undefined. DOSBox sets it, and its logs should compare equal.
        flags.set_adjust(true);
    }
    flags.set_overflow(bit(result, BITS - 1) != neighbour);
    result as u32
}

#[inline(always)]
pub(super) fn widen<const BITS: u32, const SIGNED: bool>(value: u32) -> i64 {
    if SIGNED { sign_extend::<BITS>(value).into() } else { i64::from(value) & ((1 << BITS) - 1) }
}

#[inline(always)]
pub(super) fn product<const BITS: u32, const SIGNED: bool>(
    flags: &mut Flags,
    left: u32,
    right: u32,
) -> u64 {
    let product = widen::<BITS, SIGNED>(left).wrapping_mul(widen::<BITS, SIGNED>(right));
    flags.carry = product != widen::<BITS, SIGNED>(product as u32);
    flags.set_overflow(flags.carry);
    product as u64
}

/// DAA and DAS.
pub(super) fn adjust_packed(cpu: &mut Cpu, adds: bool) {
    let old = cpu.low(AX);
    let is_8086 = cpu.processor == Processor::I8086;
    let fixes_low = old & 15 > 9 || cpu.flags.adjust();
    let highest = if is_8086 && cpu.flags.adjust() { 0x9F } else { 0x99 };
    let fixes_high = old > highest || cpu.flags.carry;
    let fix = u8::from(fixes_low) * 6 + u8::from(fixes_high) * 0x60;
    let result = if adds { old.wrapping_add(fix) } else { old.wrapping_sub(fix) };
    cpu.set_low(AX, result);
    cpu.flags.set_logic::<8>(result.into());
    cpu.flags.set_adjust(fixes_low);
    cpu.flags.carry = fixes_high || !adds && !is_8086 && fixes_low && old < 6;
}

/// AAA and AAS.
pub(super) fn adjust_unpacked(cpu: &mut Cpu, adds: bool) {
    let fixes = cpu.low(AX) & 15 > 9 || cpu.flags.adjust();
    if fixes {
        let sign: i8 = if adds { 1 } else { -1 };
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
}

/// AAM. False for a base of 0, which is a divide error.
pub(super) fn split_digits(cpu: &mut Cpu, base: u8) -> bool {
    let value = cpu.low(AX);
    if base == 0 {
        cpu.flags.set_logic::<8>(0);
        return false;
    }
    cpu[AX] = u16::from_le_bytes([value % base, value / base]);
    cpu.flags.set_logic::<8>(cpu[AX].into());
    true
}

/// AAD.
pub(super) fn join_digits(cpu: &mut Cpu, base: u8) {
    let units = cpu.low(AX);
    let tens = cpu.high(AX).wrapping_mul(base);
    cpu[AX] = compute::<ADD, 8>(&mut cpu.flags, units.into(), tens.into()) as u16 & 0xFF;
}
