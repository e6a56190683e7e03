//! Instructions that test, find and shift single bits.

use super::arithmetic::shift_count;
use super::op::{EITHER, Flow, Op, REG};
use crate::cpu::flags::sign_extend;
use crate::cpu::{Cpu, ZF};
use crate::memory::Memory;

// BT, BTS, BTR and BTC, in the order of their encoding.
const TESTS: u8 = 0;
const SETS: u8 = 1;
const CLEARS: u8 = 2;

fn with_bit(cpu: &mut Cpu, kind: u8, value: u32, bit: u32) -> u32 {
    cpu.flags.carry = value & bit != 0;
    match kind {
        TESTS => value,
        SETS => value | bit,
        CLEARS => value & !bit,
        _ => value ^ bit,
    }
}

/// BT, BTS, BTR and BTC. A bit's number in a register may reach past the operand in memory.
pub(super) fn test_bit<const BITS: u32, const BY_REGISTER: bool>(
    cpu: &mut Cpu,
    memory: &mut Memory,
    op: &Op,
) -> Flow {
    let kind = (if BY_REGISTER { op.opcode >> 3 } else { op.reg }) & 3;
    let number = if BY_REGISTER { cpu.register::<BITS>(op.reg) } else { op.immediate % BITS };
    let bit = 1 << (number % BITS);
    if !op.is_memory {
        return op.change::<BITS, EITHER>(cpu, memory, |cpu, old| with_bit(cpu, kind, old, bit));
    }
    let distance = sign_extend::<BITS>(number).div_euclid(BITS as i32) * (BITS as i32 / 8);
    let offset = op.offset::<EITHER>(cpu).wrapping_add_signed(distance) & op.address_mask;
    if kind == TESTS {
        cpu.flags.carry = cpu.load::<BITS>(memory, op.segment, offset)? & bit != 0;
        return Ok(());
    }
    let old = cpu.load_to_change::<BITS>(memory, op.segment, offset)?;
    let new = with_bit(cpu, kind, old, bit);
    cpu.store::<BITS>(memory, op.segment, offset, new)?;
    Ok(())
}

/// BSF and BSR.
pub(super) fn scan<const BITS: u32>(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let value = op.read::<BITS, EITHER>(cpu, memory)?;
    cpu.flags.set(ZF, value == 0);
    match value {
        0 => Ok(()),
        _ if op.opcode & 1 == 0 => op.write::<BITS, REG>(cpu, memory, value.trailing_zeros()),
        _ => op.write::<BITS, REG>(cpu, memory, value.ilog2()),
    }
}

/// SHLD and SHRD. A 16-bit shift by more than 16 takes the register's bits a second time.
#[inline(always)]
pub(super) fn shift_double<
    const LEFT: bool,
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
    let filler = u64::from(cpu.register::<BITS>(op.reg));
    let filler = if BITS == 16 { filler << 16 | filler } else { filler };
    op.change::<BITS, PLACE>(cpu, memory, |cpu, value| {
        if count == 0 {
            return value;
        }
        let (result, carry) = if LEFT {
            let both = u64::from(value) << 32 | filler;
            (both >> (32 - count), both >> (32 + BITS - count))
        } else {
            let both = filler << BITS | u64::from(value);
            (both >> count, both >> (count - 1))
        };
        let result = result as u32;
        if FLAGS {
            cpu.flags.set_result::<BITS>(result);
            cpu.flags.carry = carry & 1 != 0;
            cpu.flags.set_overflow((result ^ value) >> (BITS - 1) & 1 != 0);
        }
        result
    })
}

/// SETcc.
pub(super) fn set_if(cpu: &mut Cpu, memory: &mut Memory, op: &Op) -> Flow {
    let holds = cpu.flags.meet(op.opcode);
    op.write::<8, EITHER>(cpu, memory, holds.into())
}
