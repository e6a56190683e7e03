//! The handlers of the opcodes that follow 0F.

use super::super::arithmetic::multiply_short;
use super::super::bits::{self, shift_double, test_bit};
use super::super::later::{self, compare_and_exchange, exchange_and_add};
use super::super::op::{EITHER, Handler, Leave, PLAIN_REG, REG};
use super::super::privileged;
use super::super::transfer::extend;
use super::{Decoder, sized};
use crate::cpu::choose::choose;
use crate::cpu::{FS, GS, SS};

impl Decoder<'_> {
    pub(super) fn two_byte_instruction(&mut self) -> Option<Handler> {
        let opcode = self.byte();
        self.op.opcode = opcode;
        self.bits = if opcode & 1 == 0 { 8 } else { self.full_bits() };
        Some(match opcode {
            0x00..=0x26 => self.system_instruction(opcode)?,
            0x31 => |_, _, _| Err(Leave::Clock),
            0xA2 => later::identify,
            0x40..=0x4F => {
                self.operands();
                sized!(self, BITS => later::move_if::<BITS>)
            }
            0x80..=0x8F => self.branch(false),
            0xA0 | 0xA1 | 0xA8 | 0xA9 => self.push_or_pop_segment(opcode >> 3 & 7),
            0xB2 => self.load_pointer(SS)?,
            0xB4 => self.load_pointer(FS)?,
            0xB5 => self.load_pointer(GS)?,
            0xC8..=0xCF => {
                self.register_in_opcode();
                later::swap_bytes
            }
            0x90..=0x9F | 0xA3..=0xA5 | 0xAB..=0xAD | 0xAF..=0xB7 | 0xBA..=0xC1 => {
                self.operands();
                self.instruction_with_operands(opcode)?
            }
            _ => return None,
        })
    }

    fn system_instruction(&mut self, opcode: u8) -> Option<Handler> {
        Some(match opcode {
            0x00 => match self.operands() {
                0 | 1 => privileged::store_selector,
                2 | 3 => privileged::load_selector,
                4 | 5 => privileged::verify,
                _ => return None,
            },
            0x01 => match (self.operands(), self.op.is_memory) {
                (0 | 1, true) => privileged::store_table,
                (2 | 3, true) => privileged::load_table,
                (4, _) => privileged::store_status_word,
                (6, _) => privileged::load_status_word,
                (7, true) => privileged::empty_cache,
                _ => return None,
            },
            0x02 | 0x03 => {
                self.operands();
                sized!(self, BITS => privileged::load_from_descriptor::<BITS>)
            }
            0x06 => privileged::clear_task_switched,
            0x08 | 0x09 => privileged::empty_cache,
            0x20..=0x24 | 0x26 => {
                // These name a register whatever the byte's mode says.
                let byte = self.byte();
                self.op.reg = byte >> 3 & 7;
                self.op.rm = byte & 7;
                privileged::move_special
            }
            _ => return None,
        })
    }

    fn instruction_with_operands(&mut self, opcode: u8) -> Option<Handler> {
        Some(match opcode {
            0x90..=0x9F => bits::set_if,
            0xA3 | 0xAB | 0xB3 | 0xBB => sized!(self, BITS => test_bit::<BITS, true>),
            0xBA if self.op.reg >= 4 => {
                self.op.immediate = self.number(8);
                sized!(self, BITS => test_bit::<BITS, false>)
            }
            0xA4 | 0xA5 | 0xAC | 0xAD => self.double_shift(opcode),
            0xAF => {
                self.quicken_multiply(PLAIN_REG);
                sized!(self, BITS => multiply_short::<BITS, REG, EITHER, REG>)
            }
            0xB0 | 0xB1 => {
                choose!(self.bits, [8, 16, 32], BITS: u32 => compare_and_exchange::<BITS>)
            }
            0xB6 | 0xB7 | 0xBE | 0xBF => self.extension(opcode),
            0xBC | 0xBD => sized!(self, BITS => bits::scan::<BITS>),
            0xC0 | 0xC1 => choose!(self.bits, [8, 16, 32], BITS: u32 => exchange_and_add::<BITS>),
            _ => return None,
        })
    }

    fn extension(&mut self, opcode: u8) -> Handler {
        let from_bits = if opcode & 1 == 0 { 8 } else { 16 };
        let is_signed = opcode & 8 != 0;
        self.quicken_extension(from_bits, is_signed);
        choose!(from_bits, [8, 16], FROM_BITS: u32 => choose!(is_signed, [true, false], SIGNED: bool =>
            sized!(self, BITS => extend::<BITS, REG, FROM_BITS, EITHER, SIGNED>)))
    }

    fn double_shift(&mut self, opcode: u8) -> Handler {
        let is_left = opcode & 8 == 0;
        let is_by_cl = opcode & 1 != 0;
        if !is_by_cl {
            self.op.immediate = self.number(8);
            self.quicken_double_shift(is_left);
        }
        choose!(is_left, [true, false], LEFT: bool => choose!(is_by_cl, [true, false], BY_CL: bool =>
            sized!(self, BITS => shift_double::<LEFT, BITS, EITHER, BY_CL, true>)))
    }
}
