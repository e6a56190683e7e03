//! Turns bytes into an [`Op`]. `quick` chooses the quick forms.

mod quick;

use super::alu::{ADC, ADD, AND, CMP, DEC, INC, MOV, NEG, NOT, OR, SBB, SUB, TEST, XOR};
use super::arithmetic::{self, binary, divide, multiply, shift, shift_once, unary};
use super::chain::Forms;
use super::choose::choose;
use super::control::{self, branch, change_flag, count_down, go_back, go_far, illegal};
use super::flag_use::FlagUse;
use super::op::{EITHER, Flow, Handler, IMMEDIATE, MEMORY, Op, REG, RM, Repeat};
use super::quick::{by_handler, general};
use super::strings::{self, CMPS, LODS, MOVS, SCAS, STOS};
use super::transfer::{self, exchange, nothing, pop, push};
use super::{BP, BX, DI, DS, ES, Processor, REGISTERS, Register, Role, SI, SP, SS};
use crate::memory::{Far, Memory, ROM};

/// In the ROM, these bytes and a 16-bit number hand over to a service. No chip has the encoding.
pub(crate) const SERVICE_OPCODE: [u8; 2] = [0xFE, 0x38];
/// A segment full of prefixes would otherwise never end.
const PREFIXES_MAX: usize = 15;

pub(super) struct Decoded {
    pub(super) op: Op,
    pub(super) forms: Forms<Op>,
    pub(super) length: u16,
    /// Whether the bytes that follow may well be no code.
    pub(super) ends_block: bool,
}

/// The operands of a two-operand instruction, destination first.
#[derive(Clone, Copy)]
enum Form {
    RmReg,
    RegRm,
    RmImmediate,
}

struct Decoder<'a> {
    memory: &'a Memory,
    at: Far,
    is_8086: bool,
    op: Op,
    forms: Forms<Op>,
    /// The width that the opcode's lowest bit asks for.
    bits: u32,
    chosen_segment: Option<Register>,
    target: Option<u16>,
    ends_block: bool,
}

pub(super) fn decode(memory: &Memory, start: Far, processor: Processor) -> Decoded {
    let mut decoder = Decoder {
        memory,
        at: start,
        is_8086: processor == Processor::I8086,
        op: Op::new(start, illegal),
        forms: Forms::only(general),
        bits: 8,
        chosen_segment: None,
        target: None,
        ends_block: false,
    };
    let run = decoder.prefixes().and_then(|opcode| decoder.instruction(opcode));
    let Decoder { mut op, forms, at, .. } = decoder;
    op.run = run.unwrap_or(illegal);
    op.segment = decoder.chosen_segment.unwrap_or(op.segment);
    op.next_ip = decoder.target.unwrap_or(at.offset);
    let length = at.offset.wrapping_sub(start.offset);
    op.length = length as u8;
    op.role = match run {
        None => Role::Plain,
        Some(_) if op.opcode == SERVICE_OPCODE[0] && decoder.ends_block => Role::Escape,
        Some(_) => Role::of(op.opcode, op.reg, op.base, op.index),
    };
    Decoded { op, forms, length, ends_block: decoder.ends_block || run.is_none() }
}

/// Gives a general handler, and has the chain run a copy of it that needs no call.
macro_rules! inlined {
    ($decoder:expr, $handler:expr) => {{
        $decoder.forms.link = |cpu, memory, cursor| by_handler($handler, cpu, memory, cursor);
        $handler
    }};
    ($decoder:expr, $handler:expr, $flags:expr) => {{
        $decoder.forms.flags = $flags;
        inlined!($decoder, $handler)
    }};
}

impl Decoder<'_> {
    fn byte(&mut self) -> u8 {
        let byte = self.memory.byte(self.at);
        self.at = self.at.plus(1);
        byte
    }

    fn word(&mut self) -> u16 {
        u16::from_le_bytes([self.byte(), self.byte()])
    }

    fn signed_byte(&mut self) -> u16 {
        self.byte() as i8 as u16
    }

    fn immediate(&mut self, bits: u32) {
        self.op.immediate = if bits == 8 { self.byte().into() } else { self.word() };
    }

    fn short_target(&mut self) -> u16 {
        self.signed_byte().wrapping_add(self.at.offset)
    }

    fn near_target(&mut self) -> u16 {
        self.word().wrapping_add(self.at.offset)
    }

    fn last(&mut self, handler: Handler) -> Handler {
        self.ends_block = true;
        handler
    }

    /// Reads the prefixes, and returns the opcode.
    fn prefixes(&mut self) -> Option<u8> {
        for _ in 0..=PREFIXES_MAX {
            match self.byte() {
                prefix @ (0x26 | 0x2E | 0x36 | 0x3E) => {
                    self.chosen_segment = Some(REGISTERS[usize::from(segment_code(prefix >> 3))].1);
                }
                0xF0 => {}
                0xF1 if self.is_8086 => {}
                0xF2 => self.op.repeat = Repeat::WhileUnequal,
                0xF3 => self.op.repeat = Repeat::WhileEqual,
                // An 8086 ignores a bit of these, where later chips have new instructions.
                opcode @ 0x60..=0x6F if self.is_8086 => return Some(opcode | 0x10),
                opcode @ (0xC0 | 0xC1 | 0xC8 | 0xC9) if self.is_8086 => return Some(opcode | 2),
                opcode => return Some(opcode),
            }
        }
        None
    }

    /// Reads a ModR/M byte and its displacement, and returns its middle field.
    fn operands(&mut self) -> u8 {
        const NONE: Register = Register::Zero;
        const SUMS: [(Register, Register); 8] = [
            (BX, SI),
            (BX, DI),
            (BP, SI),
            (BP, DI),
            (SI, NONE),
            (DI, NONE),
            (BP, NONE),
            (BX, NONE),
        ];
        let byte = self.byte();
        let mode = byte >> 6;
        self.op.reg = byte >> 3 & 7;
        self.op.rm = byte & 7;
        self.op.is_memory = mode != 3;
        if mode == 0 && self.op.rm == 6 {
            self.op.displacement = self.word();
        } else if self.op.is_memory {
            (self.op.base, self.op.index) = SUMS[usize::from(self.op.rm)];
            self.op.segment = if self.op.base == BP { SS } else { DS };
            self.op.displacement = match mode {
                0 => 0,
                1 => self.signed_byte(),
                _ => self.word(),
            };
        }
        self.op.reg
    }

    fn memory_operands(&mut self) -> Option<()> {
        self.operands();
        self.op.is_memory.then_some(())
    }

    /// Reads a ModR/M byte whose middle field an 8086 ignores, and later chips want below `end`.
    fn operands_below(&mut self, end: u8) -> Option<u8> {
        Some(self.operands()).filter(|&field| field < end || self.is_8086)
    }

    fn binary(&mut self, kind: u8, form: Form) -> Handler {
        fn in_form<const KIND: u8, const BITS: u32>(form: Form, is_memory: bool) -> Handler {
            match (form, is_memory) {
                (Form::RmReg, false) => binary::<KIND, BITS, RM, REG>,
                (Form::RmReg, true) => binary::<KIND, BITS, MEMORY, REG>,
                (Form::RegRm, false) => binary::<KIND, BITS, REG, RM>,
                (Form::RegRm, true) => binary::<KIND, BITS, REG, MEMORY>,
                (Form::RmImmediate, false) => binary::<KIND, BITS, RM, IMMEDIATE>,
                (Form::RmImmediate, true) => binary::<KIND, BITS, MEMORY, IMMEDIATE>,
            }
        }
        self.quicken_binary(kind, form);
        choose!(kind, [ADD, OR, ADC, SBB, AND, SUB, XOR, CMP, TEST, MOV], KIND: u8 =>
            choose!(self.bits, [8, 16], BITS: u32 => in_form::<KIND, BITS>(form, self.op.is_memory)))
    }

    fn with_operands(&mut self, kind: u8) -> Handler {
        self.operands();
        self.binary(kind, if self.op.opcode & 2 == 0 { Form::RmReg } else { Form::RegRm })
    }

    fn with_immediate(&mut self, kind: u8) -> Handler {
        self.immediate(self.bits);
        self.binary(kind, Form::RmImmediate)
    }

    fn unary(&mut self, kind: u8) -> Handler {
        self.quicken_unary(kind);
        let place = if self.op.is_memory { MEMORY } else { RM };
        choose!(kind, [INC, DEC, NOT, NEG], KIND: u8 =>
            choose!(self.bits, [8, 16], BITS: u32 =>
                choose!(place, [MEMORY, RM], PLACE: u8 => unary::<KIND, BITS, PLACE>)))
    }

    /// For the opcodes whose low three bits name a register.
    fn register_in_opcode(&mut self, bits: u32) {
        self.op.rm = self.op.opcode & 7;
        self.bits = bits;
    }

    fn push_operand(&mut self) -> Handler {
        if !self.op.is_memory && self.op.rm == SP as u8 {
            return transfer::push_stack_pointer;
        }
        self.quicken_push_of_operand();
        push::<EITHER>
    }

    fn push_immediate(&mut self) -> Handler {
        self.quicken_push_of_immediate();
        push::<IMMEDIATE>
    }

    fn nothing(&mut self) -> Handler {
        self.quicken_nothing();
        nothing
    }

    /// The handler of `opcode`, or none if it is illegal.
    fn instruction(&mut self, opcode: u8) -> Option<Handler> {
        self.op.opcode = opcode;
        self.bits = if opcode & 1 == 0 { 8 } else { 16 };
        match opcode {
            0x00..=0x3F => self.low_instruction(opcode),
            0x40..=0x7F => self.register_instruction(opcode),
            0x80..=0xBF => self.move_instruction(opcode),
            0xC0..=0xDF => self.return_or_shift(opcode),
            0xE0..=0xFF => self.high_instruction(opcode),
        }
    }

    fn low_instruction(&mut self, opcode: u8) -> Option<Handler> {
        self.op.reg = segment_code(opcode >> 3);
        Some(match (opcode, opcode & 7) {
            (_, 0..=3) => self.with_operands(opcode >> 3),
            (_, 4 | 5) => self.with_immediate(opcode >> 3),
            (0x27, _) => arithmetic::adjust_packed::<true>,
            (0x2F, _) => arithmetic::adjust_packed::<false>,
            (0x37, _) => arithmetic::adjust_unpacked::<true>,
            (0x3F, _) => arithmetic::adjust_unpacked::<false>,
            (0x0F, _) if !self.is_8086 => return None,
            (_, 6) => {
                self.quicken_push_of_segment();
                push::<REG>
            }
            _ => {
                self.quicken_pop(self.op.reg);
                transfer::pop_segment
            }
        })
    }

    fn register_instruction(&mut self, opcode: u8) -> Option<Handler> {
        self.register_in_opcode(16);
        Some(match opcode {
            0x40..=0x4F => self.unary(opcode >> 3 & 1),
            0x50..=0x57 => self.push_operand(),
            0x58..=0x5F => {
                self.quicken_pop(self.op.rm);
                pop::<RM>
            }
            0x60 => transfer::push_all,
            0x61 => transfer::pop_all,
            0x62 => self.memory_operands().and(Some(control::check_bounds))?,
            0x63..=0x67 => return None,
            0x68..=0x6B => {
                let multiplies = opcode & 1 != 0;
                if multiplies {
                    self.operands();
                }
                self.op.immediate = if opcode & 2 == 0 { self.word() } else { self.signed_byte() };
                if multiplies { arithmetic::multiply_immediate } else { self.push_immediate() }
            }
            0x6C..=0x6F => |_, _, _| Flow::Port,
            _ => {
                self.op.immediate = self.short_target();
                self.quicken_branch(opcode & 15);
                choose!(opcode & 15, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
                    CONDITION: u8 => branch::<CONDITION>)
            }
        })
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
                choose!(self.bits, [8, 16], BITS: u32 => exchange::<BITS>)
            }
            0x88..=0x8B => self.with_operands(MOV),
            0x8C => {
                self.op.reg = segment_code(self.operands_below(4)?);
                self.bits = 16;
                self.binary(MOV, Form::RmReg)
            }
            0x8D => {
                self.memory_operands()?;
                inlined!(self, transfer::load_address, FlagUse::NONE)
            }
            0x8E => {
                let field = self.operands_below(4).filter(|&field| field != 1 || self.is_8086)?;
                self.op.reg = segment_code(field);
                inlined!(self, transfer::move_to_segment)
            }
            0x8F => self.operands_below(1).and(Some(pop::<EITHER>))?,
            0x90 | 0x9B => self.nothing(),
            0x91..=0x97 => {
                self.register_in_opcode(16);
                inlined!(self, exchange::<16>, FlagUse::NONE)
            }
            0x98 => inlined!(self, transfer::byte_to_word, FlagUse::NONE),
            0x99 => inlined!(self, transfer::word_to_double, FlagUse::NONE),
            0x9A => {
                self.op.immediate = self.word();
                self.op.displacement = self.word();
                self.ends_block = true;
                inlined!(self, go_far::<true, false>)
            }
            0x9C => transfer::push_flags,
            0x9D => transfer::pop_flags,
            0x9E => transfer::store_flags,
            0x9F => transfer::load_flags,
            0xA0..=0xA3 => {
                self.op.displacement = self.word();
                self.op.is_memory = true;
                self.binary(MOV, if opcode & 2 == 0 { Form::RegRm } else { Form::RmReg })
            }
            0xA8 | 0xA9 => self.with_immediate(TEST),
            0xA4..=0xAF => self.string(opcode & !1),
            _ => {
                self.register_in_opcode(if opcode & 8 == 0 { 8 } else { 16 });
                self.with_immediate(MOV)
            }
        })
    }

    fn string(&mut self, kind: u8) -> Handler {
        if self.op.repeat == Repeat::Once {
            self.quicken_string(kind);
        }
        choose!(kind, [MOVS, CMPS, STOS, LODS, SCAS], KIND: u8 =>
        choose!(self.bits, [8, 16], BITS: u32 => match self.op.repeat {
            Repeat::Once => strings::once::<KIND, BITS>,
            _ => strings::repeated::<KIND, BITS>,
        }))
    }

    fn return_or_shift(&mut self, opcode: u8) -> Option<Handler> {
        Some(match opcode {
            0xC0 | 0xC1 | 0xD0..=0xD3 => self.shift(opcode),
            0xC2 | 0xC3 | 0xCA | 0xCB => {
                self.op.immediate = if opcode & 1 == 0 { self.word() } else { 0 };
                self.ends_block = true;
                if opcode & 8 != 0 {
                    return Some(inlined!(self, go_back::<true>));
                }
                self.forms.link = super::quick::go_back;
                go_back::<false>
            }
            0xC4 => {
                self.memory_operands()?;
                inlined!(self, transfer::load_pointer::<{ ES as u8 }>, FlagUse::NONE)
            }
            0xC5 => self.memory_operands().and(Some(transfer::load_pointer::<{ DS as u8 }>))?,
            0xC6 | 0xC7 => self.operands_below(1).map(|_| self.with_immediate(MOV))?,
            0xC8 => {
                self.op.immediate = self.word();
                self.op.displacement = self.byte().into();
                transfer::enter
            }
            0xC9 => transfer::leave,
            0xCC | 0xCD => {
                self.op.immediate = if opcode == 0xCC { 3 } else { self.byte().into() };
                self.last(control::interrupt)
            }
            0xCE => control::interrupt_on_overflow,
            0xCF => self.last(control::return_from_interrupt),
            0xD4 | 0xD5 => {
                self.immediate(8);
                if opcode == 0xD4 { arithmetic::split_digits } else { arithmetic::join_digits }
            }
            0xD6 => transfer::carry_to_byte,
            0xD7 => transfer::translate,
            // FNINIT, FNSTCW and FNSTSW are how programs find that there is no coprocessor.
            _ => match (opcode, self.operands(), self.op.is_memory) {
                (0xDB | 0xDF, 4, false) | (0xD9 | 0xDD, 7, true) => nothing,
                _ => |_, _, _| Flow::Coprocessor,
            },
        })
    }

    fn shift(&mut self, opcode: u8) -> Handler {
        let field = self.operands();
        self.op.immediate = if opcode < 0xD0 { self.byte().into() } else { 1 };
        if field == 6 && self.is_8086 {
            return choose!(self.bits, [8, 16], BITS: u32 => arithmetic::set_all_ones::<BITS>);
        }
        let is_simple = opcode & !1 == 0xD0 && !self.op.is_memory;
        let kind = if field == 6 { 4 } else { field };
        if opcode & 2 == 0 {
            self.quicken_shift(kind);
        }
        choose!(kind, [0, 1, 2, 3, 4, 5, 7], KIND: u8 => choose!(self.bits, [8, 16], BITS: u32 =>
            if is_simple { shift_once::<KIND, BITS> } else { shift::<KIND, BITS> }))
    }

    fn high_instruction(&mut self, opcode: u8) -> Option<Handler> {
        Some(match opcode {
            0xE0..=0xE2 => {
                self.op.immediate = self.short_target();
                if opcode == 0xE2 {
                    self.forms.link = super::quick::count_down;
                }
                choose!(opcode & 3, [0, 1, 2], KIND: u8 => count_down::<KIND>)
            }
            0xE3 => {
                self.op.immediate = self.short_target();
                control::branch_on_no_count
            }
            0xE4..=0xE7 | 0xEC..=0xEF => {
                self.op.immediate = if opcode & 8 == 0 { self.byte().into() } else { 0 };
                |_, _, _| Flow::Port
            }
            0xE8 => {
                self.target = Some(self.near_target());
                self.op.immediate = self.at.offset;
                self.push_immediate()
            }
            0xE9 | 0xEB => {
                let target = if opcode == 0xE9 { self.near_target() } else { self.short_target() };
                self.target = Some(target);
                self.nothing()
            }
            0xEA => {
                self.op.immediate = self.word();
                self.op.displacement = self.word();
                self.last(go_far::<false, false>)
            }
            0xF4 => self.last(|_, _, _| Flow::Halt),
            0xF5 | 0xF8..=0xFD => choose!(opcode, [0xF5, 0xF8, 0xF9, 0xFA, 0xFB, 0xFC, 0xFD],
                OPCODE: u8 => change_flag::<OPCODE>),
            0xF6 | 0xF7 => match self.operands() {
                0 | 1 => self.with_immediate(TEST),
                kind @ (NOT | NEG) => self.unary(kind),
                field => choose!(self.bits, [8, 16], BITS: u32 => match field {
                    4 => multiply::<BITS, false>,
                    5 => multiply::<BITS, true>,
                    6 => divide::<BITS, false>,
                    _ => divide::<BITS, true>,
                }),
            },
            0xFE if self.at.linear() > ROM && self.memory.byte(self.at) == SERVICE_OPCODE[1] => {
                self.byte();
                self.immediate(16);
                self.last(|_, _, _| Flow::Service)
            }
            0xFE | 0xFF => match (self.operands(), self.op.is_memory) {
                (kind @ (INC | DEC), _) => self.unary(kind),
                _ if opcode == 0xFE => return None,
                (2, _) => self.last(control::call_indirect),
                (3, true) => self.last(go_far::<true, true>),
                (4, _) => self.last(control::jump_indirect),
                (5, true) => self.last(go_far::<false, true>),
                (6, _) => self.push_operand(),
                (7, _) if self.is_8086 => self.push_operand(),
                _ => return None,
            },
            _ => return None,
        })
    }
}

/// The place among the registers of the segment that the low two bits name.
fn segment_code(field: u8) -> u8 {
    ES as u8 + (field & 3)
}
