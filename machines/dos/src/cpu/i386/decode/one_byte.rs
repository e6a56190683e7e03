//! The handlers of the opcodes of one byte.

use super::super::arithmetic::{self, divide, multiply, multiply_short, shift};
use super::super::control::{self, branch, change_flag, count_down, go_back};
use super::super::links::{Link, quick};
use super::super::op::{EITHER, Handler, IMMEDIATE, Leave, REG, Repeat};
use super::super::strings::{self, CMPS, LODS, MOVS, SCAS, STOS};
use super::super::transfer::{self, exchange, leave, nothing, pop, pop_all, push, push_all};
use super::super::{coprocessor, far, interrupts, privileged};
use super::{Decoder, Form, segment_code, sized};
use crate::cpu::alu::{DEC, INC, MOV, NEG, NOT, TEST};
use crate::cpu::choose::choose;
use crate::cpu::flag_use::FlagUse;
use crate::cpu::{CS, DS, ES, Register, SERVICE_OPCODE};
use crate::x87::{self, Operand};

impl Decoder<'_> {
    /// The handler of `opcode`, or none if it is illegal.
    pub(super) fn instruction(&mut self, opcode: u8) -> Option<Handler> {
        self.op.opcode = opcode;
        self.bits = if opcode & 1 == 0 { 8 } else { self.full_bits() };
        match opcode {
            0x0F => self.two_byte_instruction(),
            0x00..=0x3F => Some(self.low_instruction(opcode)),
            0x40..=0x7F => self.register_instruction(opcode),
            0x80..=0xBF => self.move_instruction(opcode),
            0xC0..=0xDF => self.return_or_shift(opcode),
            0xE0..=0xFF => self.high_instruction(opcode),
        }
    }

    fn low_instruction(&mut self, opcode: u8) -> Handler {
        match opcode & 7 {
            0..=3 => self.with_operands(opcode >> 3),
            4 | 5 => self.with_immediate(opcode >> 3),
            _ if opcode > 0x20 => arithmetic::adjust_decimal,
            _ => self.push_or_pop_segment(opcode >> 3),
        }
    }

    /// An even opcode pushes.
    pub(super) fn push_or_pop_segment(&mut self, number: u8) -> Handler {
        self.op.reg = segment_code(number);
        match self.op.opcode & 1 {
            0 => sized!(self, BITS => push::<BITS, REG, false>),
            _ => transfer::pop_segment,
        }
    }

    pub(super) fn branch(&mut self, is_short: bool) -> Handler {
        self.op.immediate = self.jump_target(is_short);
        choose!(self.op.opcode & 15, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
            CONDITION: u8 => self.with_quick(branch::<CONDITION>, quick!(branch::<CONDITION>)))
    }

    pub(super) fn load_pointer(&mut self, register: Register) -> Option<Handler> {
        self.memory_operands()?;
        self.op.immediate = register as u32;
        Some(sized!(self, BITS => transfer::load_pointer::<BITS>))
    }

    fn register_instruction(&mut self, opcode: u8) -> Option<Handler> {
        self.register_in_opcode();
        Some(match opcode {
            0x40..=0x4F => self.unary(opcode >> 3 & 1),
            0x50..=0x57 => self.push_operand(),
            0x58..=0x5F => {
                sized!(self, BITS => self.with_quick(pop::<BITS, false>, quick!(pop::<BITS, true>)))
            }
            0x60 => sized!(self, BITS =>
                self.with_quick(push_all::<BITS, false>, quick!(push_all::<BITS, true>))),
            0x61 => sized!(self, BITS =>
                self.with_quick(pop_all::<BITS, false>, quick!(pop_all::<BITS, true>))),
            0x62 => {
                self.memory_operands()?;
                sized!(self, BITS => control::check_bounds::<BITS>)
            }
            0x63 => {
                self.operands();
                privileged::adjust_ring
            }
            0x68..=0x6B => {
                let multiplies = opcode & 1 != 0;
                if multiplies {
                    self.operands();
                }
                self.op.immediate =
                    if opcode & 2 == 0 { self.number(self.bits) } else { self.signed_byte() };
                if !multiplies {
                    return Some(self.push_immediate());
                }
                self.quicken_multiply(IMMEDIATE);
                sized!(self, BITS => multiply_short::<BITS, REG, EITHER, IMMEDIATE>)
            }
            0x6C..=0x6F => |_, _, _| Err(Leave::Port),
            _ => self.branch(true),
        })
    }

    fn with_quick(&mut self, general: Handler, quick: Link) -> Handler {
        self.forms.link = quick;
        general
    }

    fn nothing(&mut self) -> Handler {
        self.forms.flags = FlagUse::NONE;
        self.with_quick(nothing, quick!(nothing))
    }

    fn push_operand(&mut self) -> Handler {
        self.quicken_push(false);
        sized!(self, BITS => push::<BITS, EITHER, false>)
    }

    fn push_immediate(&mut self) -> Handler {
        self.quicken_push(true);
        sized!(self, BITS => push::<BITS, IMMEDIATE, false>)
    }

    fn far_target(&mut self) {
        self.op.immediate = self.number(self.full_bits());
        self.op.displacement = self.number(16);
    }

    fn move_instruction(&mut self, opcode: u8) -> Option<Handler> {
        Some(match opcode {
            0x80..=0x82 => {
                let kind = self.operands();
                self.with_immediate(kind)
            }
            0x83 => {
                let kind = self.operands();
                self.op.immediate = self.signed_byte();
                self.binary(kind, Form::RmImmediate)
            }
            0x84 | 0x85 => self.with_operands(TEST),
            0x86 | 0x87 => {
                self.operands();
                choose!(self.bits, [8, 16, 32], BITS: u32 => exchange::<BITS>)
            }
            0x88..=0x8B => self.with_operands(MOV),
            0x8C | 0x8E => {
                self.op.reg = segment_code(Some(self.operands()).filter(|&number| number < 6)?);
                match opcode {
                    0x8C => privileged::move_from_segment,
                    _ if self.op.reg == CS as u8 => return None,
                    _ => transfer::move_to_segment,
                }
            }
            0x8D => {
                self.memory_operands()?;
                self.quicken_load_address();
                sized!(self, BITS => transfer::load_address::<BITS, REG, EITHER>)
            }
            0x8F if self.operands() != 0 => return None,
            0x8F => sized!(self, BITS => transfer::pop_to_operand::<BITS>),
            0x90 => self.nothing(),
            0x91..=0x97 => {
                self.register_in_opcode();
                sized!(self, BITS => exchange::<BITS>)
            }
            0x98 => sized!(self, BITS => transfer::extend_accumulator::<BITS>),
            0x99 => sized!(self, BITS => transfer::spread_sign::<BITS>),
            0x9A => {
                self.far_target();
                self.last(far::go_far::<true>)
            }
            0x9B => coprocessor::wait,
            0x9C => sized!(self, BITS => transfer::push_flags::<BITS>),
            0x9D => sized!(self, BITS => transfer::pop_flags::<BITS>),
            0x9E => transfer::store_flags,
            0x9F => transfer::load_flags,
            0xA0..=0xA3 => {
                self.op.displacement = self.number(self.address_bits());
                self.op.is_memory = true;
                self.binary(MOV, if opcode & 2 == 0 { Form::RegRm } else { Form::RmReg })
            }
            0xA8 | 0xA9 => self.with_immediate(TEST),
            0xA4..=0xAF => choose!(opcode & !1, [MOVS, CMPS, STOS, LODS, SCAS], KIND: u8 =>
            choose!(self.bits, [8, 16, 32], BITS: u32 => match self.op.repeat {
                Repeat::Once => strings::once::<KIND, BITS>,
                _ => strings::repeated::<KIND, BITS>,
            })),
            _ => {
                self.register_in_opcode();
                if opcode & 8 == 0 {
                    self.bits = 8;
                }
                self.with_immediate(MOV)
            }
        })
    }

    fn return_or_shift(&mut self, opcode: u8) -> Option<Handler> {
        Some(match opcode {
            0xC0 | 0xC1 | 0xD0..=0xD3 => self.shift(opcode),
            0xC2 | 0xC3 | 0xCA | 0xCB => {
                self.op.immediate = if opcode & 1 == 0 { self.number(16) } else { 0 };
                self.ends_block = true;
                match opcode & 8 {
                    0 => {
                        sized!(self, BITS => self.with_quick(go_back::<BITS, false>, quick!(go_back::<BITS, true>)))
                    }
                    _ => far::go_back,
                }
            }
            0xC4 => self.load_pointer(ES)?,
            0xC5 => self.load_pointer(DS)?,
            0xC6 | 0xC7 if self.operands() != 0 => return None,
            0xC6 | 0xC7 => self.with_immediate(MOV),
            0xC8 => {
                self.op.immediate = self.number(16);
                self.op.displacement = self.number(8);
                sized!(self, BITS => transfer::enter::<BITS>)
            }
            0xC9 => sized!(self, BITS =>
                self.with_quick(leave::<BITS, false>, quick!(leave::<BITS, true>))),
            0xCC => self.last(interrupts::interrupt),
            0xCD => {
                self.op.immediate = self.number(8);
                self.last(interrupts::interrupt)
            }
            0xCE => interrupts::interrupt,
            0xCF => self.last(interrupts::return_from_interrupt),
            0xD4 | 0xD5 => {
                self.op.immediate = self.number(8);
                arithmetic::adjust_decimal
            }
            0xD6 => transfer::carry_to_byte,
            0xD7 => transfer::translate,
            _ => self.coprocessor_instruction(opcode),
        })
    }

    fn coprocessor_instruction(&mut self, opcode: u8) -> Handler {
        let mode_byte = self.bytes.get(self.length as usize).copied().unwrap_or(0);
        self.operands();
        let (handler, bytes): (Handler, u8) = match x87::operand(opcode, mode_byte, self.op.is_wide)
        {
            Operand::None => (coprocessor::in_registers, 0),
            Operand::Reads(bytes) => (coprocessor::with_source, bytes),
            Operand::Writes(bytes) => (coprocessor::with_target, bytes),
            Operand::StatusToAx => (coprocessor::status_to_ax, 0),
            Operand::Invalid => (coprocessor::invalid, 0),
        };
        self.op.immediate = u16::from_le_bytes([mode_byte, bytes]).into();
        handler
    }

    fn shift(&mut self, opcode: u8) -> Handler {
        let field = self.operands();
        self.op.immediate = if opcode < 0xD0 { self.number(8) } else { 1 };
        let kind = if field == 6 { 4 } else { field };
        let is_by_cl = opcode & 2 != 0;
        if !is_by_cl {
            self.quicken_shift(kind);
        }
        choose!(kind, [0, 1, 2, 3, 4, 5, 7], KIND: u8 => choose!(self.bits, [8, 16, 32], BITS: u32 =>
            choose!(is_by_cl, [true, false], BY_CL: bool => shift::<KIND, BITS, EITHER, BY_CL, true>)))
    }

    fn high_instruction(&mut self, opcode: u8) -> Option<Handler> {
        Some(match opcode {
            0xE0..=0xE2 => {
                self.op.immediate = self.jump_target(true);
                choose!(opcode & 3, [0, 1, 2], KIND: u8 => self.with_quick(count_down::<KIND>, quick!(count_down::<KIND>)))
            }
            0xE3 => {
                self.op.immediate = self.jump_target(true);
                control::branch_on_no_count
            }
            0xE4..=0xE7 | 0xEC..=0xEF => {
                self.op.immediate = if opcode & 8 == 0 { self.number(8) } else { 0 };
                |_, _, _| Err(Leave::Port)
            }
            0xE8 => {
                self.target = Some(self.jump_target(false));
                self.op.immediate = self.end();
                self.push_immediate()
            }
            0xE9 | 0xEB => {
                self.target = Some(self.jump_target(opcode == 0xEB));
                self.nothing()
            }
            0xEA => {
                self.far_target();
                self.last(far::go_far::<false>)
            }
            0xF1 => self.last(interrupts::interrupt),
            0xF4 => self.last(privileged::halt),
            0xF5 | 0xF8..=0xFD => choose!(opcode, [0xF5, 0xF8, 0xF9, 0xFA, 0xFB, 0xFC, 0xFD],
                OPCODE: u8 => change_flag::<OPCODE>),
            0xF6 | 0xF7 => match self.operands() {
                0 | 1 => self.with_immediate(TEST),
                kind @ (NOT | NEG) => self.unary(kind),
                field => self.multiply_or_divide(field),
            },
            0xFE if self.is_in_rom && self.bytes.starts_with(&SERVICE_OPCODE) => {
                self.byte();
                self.op.immediate = self.number(16);
                self.last(|_, _, _| Err(Leave::Service))
            }
            _ => return self.last_group(opcode),
        })
    }

    fn multiply_or_divide(&mut self, field: u8) -> Handler {
        if field < 6 {
            self.quicken_long_multiply(field == 5);
        }
        choose!(self.bits, [8, 16, 32], BITS: u32 => match field {
            4 => multiply::<BITS, false, EITHER>,
            5 => multiply::<BITS, true, EITHER>,
            6 => divide::<BITS, false>,
            _ => divide::<BITS, true>,
        })
    }

    fn go_indirectly(&mut self, is_call: bool) -> Handler {
        self.quicken_indirect(is_call);
        self.last(sized!(self, BITS => match is_call {
            true => control::call_indirect::<BITS, EITHER, false>,
            false => control::jump_indirect::<BITS, EITHER>,
        }))
    }

    /// The opcodes FE and FF.
    fn last_group(&mut self, opcode: u8) -> Option<Handler> {
        Some(match (self.operands(), self.op.is_memory) {
            (kind @ (INC | DEC), _) => self.unary(kind),
            _ if opcode == 0xFE => return None,
            (2, _) => self.go_indirectly(true),
            (3, true) => self.last(far::go_far::<true>),
            (4, _) => self.go_indirectly(false),
            (5, true) => self.last(far::go_far::<false>),
            (6, _) => self.push_operand(),
            _ => return None,
        })
    }
}
