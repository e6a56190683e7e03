//! Turns bytes into an [`Op`]. This file reads prefixes and operands; `one_byte` and `two_byte`
//! choose the handlers, and `quick` their quick forms.

mod one_byte;
mod quick;
mod two_byte;

use super::arithmetic::{binary, unary};
use super::control::illegal;
use super::fault::Fault;
use super::links::{Forms, general};
use super::op::{EITHER, Handler, IMMEDIATE, Op, REG, Repeat};
use crate::cpu::alu::{ADC, ADD, AND, CMP, DEC, INC, MOV, NEG, NOT, OR, SBB, SUB, TEST, XOR};
use crate::cpu::chain::Chained;
use crate::cpu::choose::choose;
use crate::cpu::{
    BP, BX, DI, ES, FS, GS, Instruction, REGISTERS, Register, Role, SERVICE_OPCODE, SI, SP, SS,
    Site,
};
use crate::memory::{ADDRESS_SPACE, ROM};

const INSTRUCTION_BYTES_MAX: u32 = 15;

/// What decides an instruction's meaning, beside its bytes.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub(super) ip: u32,
    pub(super) is_32_bit: bool,
    /// Whether the bytes lie in the ROM, which alone can ask for a service.
    pub(super) is_in_rom: bool,
}

pub(super) struct Decoded {
    pub(super) op: Op,
    pub(super) forms: Forms,
    /// What it computes, if it does so with a register and its last four bytes.
    pub(super) kind_with_immediate: Option<u8>,
    pub(super) length: u32,
    /// Whether the bytes that follow may well be no code.
    pub(super) ends_block: bool,
}

/// The operands of a two-operand instruction, destination first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    RmReg,
    RegRm,
    RmImmediate,
}

struct Decoder<'a> {
    bytes: &'a [u8; 16],
    length: u32,
    is_in_rom: bool,
    op: Op,
    forms: Forms,
    kind_with_immediate: Option<u8>,
    /// The width of the operands.
    bits: u32,
    chosen_segment: Option<u8>,
    is_locked: bool,
    target: Option<u32>,
    ends_block: bool,
}

/// It looks at no byte past the instruction's length.
pub(super) fn decode(bytes: &[u8; 16], setting: Setting) -> Decoded {
    let mut decoder = Decoder {
        bytes,
        length: 0,
        is_in_rom: setting.is_in_rom,
        op: Op::new(setting.ip, illegal),
        forms: Forms::only(general),
        kind_with_immediate: None,
        bits: 8,
        chosen_segment: None,
        is_locked: false,
        target: None,
        ends_block: false,
    };
    let opcode = decoder.prefixes(setting.is_32_bit);
    let mut run = decoder.instruction(opcode);
    if decoder.is_locked && !decoder.can_lock(opcode) {
        decoder.target = None;
        decoder.forget_forms();
        run = None;
    }
    if decoder.length > INSTRUCTION_BYTES_MAX {
        decoder.length = INSTRUCTION_BYTES_MAX;
        decoder.forget_forms();
        run = Some(decoder.last(|_, _, _| Err(Fault::PROTECTION.into())));
    }
    let next_ip = decoder.target.unwrap_or(decoder.end());
    let Decoder { mut op, forms, kind_with_immediate, length, .. } = decoder;
    op.run = run.unwrap_or(illegal);
    op.segment = decoder.chosen_segment.unwrap_or(op.segment);
    op.next_ip = next_ip;
    op.length = length as u8;
    op.role = match opcode {
        _ if run.is_none() => Role::Plain,
        0x0F if op.opcode & 0xF0 == 0x80 => Role::Branch,
        _ if opcode == SERVICE_OPCODE[0] && decoder.ends_block => Role::Escape,
        _ => Role::of(opcode, op.reg, op.base, op.index),
    };
    let ends_block = decoder.ends_block || run.is_none();
    Decoded { op, forms, kind_with_immediate, length, ends_block }
}

/// What these bytes are, if they lie at `site`.
pub(in crate::cpu) fn instruction_of(bytes: &[u8; 16], site: Site) -> Instruction {
    let is_in_rom = (ROM..ADDRESS_SPACE).contains(&site.linear);
    decode(bytes, Setting { ip: site.offset, is_32_bit: site.is_32_bit, is_in_rom })
        .op
        .instruction()
}

/// The place among the registers of the segment with this number.
fn segment_code(number: u8) -> u8 {
    ES as u8 + number
}

impl Decoder<'_> {
    fn byte(&mut self) -> u8 {
        self.length += 1;
        self.bytes.get(self.length as usize - 1).copied().unwrap_or(0)
    }

    fn number(&mut self, bits: u32) -> u32 {
        (0..bits).step_by(8).fold(0, |number, shift| number | u32::from(self.byte()) << shift)
    }

    fn signed_byte(&mut self) -> u32 {
        self.byte() as i8 as u32
    }

    /// The offset of the next byte.
    fn end(&self) -> u32 {
        self.op.ip.wrapping_add(self.length)
    }

    fn full_bits(&self) -> u32 {
        8 * self.op.width()
    }

    fn address_bits(&self) -> u32 {
        self.op.address_mask.count_ones()
    }

    /// Reads a jump's distance, and gives its target.
    fn jump_target(&mut self, is_short: bool) -> u32 {
        let distance = if is_short { self.signed_byte() } else { self.number(self.full_bits()) };
        self.end().wrapping_add(distance) & super::mask_of(self.full_bits())
    }

    /// For an instruction that turns out to be illegal.
    fn forget_forms(&mut self) {
        self.forms = Forms::only(general);
        self.kind_with_immediate = None;
    }

    fn last(&mut self, handler: Handler) -> Handler {
        self.ends_block = true;
        handler
    }

    /// Reads the prefixes, and returns the opcode.
    fn prefixes(&mut self, is_32_bit: bool) -> u8 {
        let address_mask = |is_wide: bool| if is_wide { u32::MAX } else { 0xFFFF };
        self.op.is_wide = is_32_bit;
        self.op.address_mask = address_mask(is_32_bit);
        loop {
            match self.byte() {
                prefix @ (0x26 | 0x2E | 0x36 | 0x3E) => {
                    self.chosen_segment = Some(segment_code(prefix >> 3 & 3));
                }
                0x64 => self.chosen_segment = Some(FS as u8),
                0x65 => self.chosen_segment = Some(GS as u8),
                0x66 => self.op.is_wide = !is_32_bit,
                0x67 => self.op.address_mask = address_mask(!is_32_bit),
                0xF0 => self.is_locked = true,
                0xF2 => self.op.repeat = Repeat::WhileUnequal,
                0xF3 => self.op.repeat = Repeat::WhileEqual,
                opcode => return opcode,
            }
        }
    }

    /// LOCK suits only an instruction that changes memory. `first` is the first byte of its opcode.
    fn can_lock(&self, first: u8) -> bool {
        let Op { opcode, reg, is_memory, .. } = self.op;
        let changes_operand = match first {
            0x0F => matches!(opcode, 0xA3 | 0xAB | 0xB0 | 0xB1 | 0xB3 | 0xBA | 0xBB | 0xC0 | 0xC1),
            0x00..=0x37 => opcode & 7 < 2,
            0x80..=0x83 => reg != CMP,
            0x86 | 0x87 => true,
            0xF6 | 0xF7 => matches!(reg, NOT | NEG),
            0xFE | 0xFF => matches!(reg, INC | DEC),
            _ => false,
        };
        is_memory && changes_operand
    }

    /// Reads a ModR/M byte and the rest of its address, and returns its middle field.
    fn operands(&mut self) -> u8 {
        let byte = self.byte();
        let mode = byte >> 6;
        self.op.reg = byte >> 3 & 7;
        self.op.rm = byte & 7;
        self.op.is_memory = mode != 3;
        if self.op.is_memory {
            self.address(mode);
        }
        self.op.reg
    }

    fn address(&mut self, mode: u8) {
        const NONE: Register = Register::Zero;
        const SUMS: [[Register; 2]; 8] = [
            [BX, SI],
            [BX, DI],
            [BP, SI],
            [BP, DI],
            [SI, NONE],
            [DI, NONE],
            [BP, NONE],
            [BX, NONE],
        ];
        let named = |code: u8| REGISTERS[usize::from(code & 7)].1;
        let mut base = named(self.op.rm);
        let is_absolute;
        if self.address_bits() == 16 {
            is_absolute = mode == 0 && self.op.rm == 6;
            [base, self.op.index] = SUMS[usize::from(self.op.rm)];
        } else {
            if base == SP {
                let scaled = self.byte();
                base = named(scaled);
                if named(scaled >> 3) != SP {
                    self.op.index = named(scaled >> 3);
                    self.op.scale = scaled >> 6;
                }
            }
            is_absolute = mode == 0 && base == BP;
        }
        if !is_absolute {
            self.op.base = base;
        }
        if matches!(self.op.base, BP | SP) {
            self.op.segment = SS as u8;
        }
        self.op.displacement = match mode {
            0 if !is_absolute => 0,
            1 => self.signed_byte(),
            _ => self.number(self.address_bits()),
        };
    }

    fn memory_operands(&mut self) -> Option<()> {
        self.operands();
        self.op.is_memory.then_some(())
    }

    /// For the opcodes whose low three bits name a register.
    fn register_in_opcode(&mut self) {
        self.op.rm = self.op.opcode & 7;
        self.bits = self.full_bits();
    }

    fn binary(&mut self, kind: u8, form: Form) -> Handler {
        self.quicken_binary(kind, form);
        choose!(kind, [ADD, OR, ADC, SBB, AND, SUB, XOR, CMP, TEST, MOV], KIND: u8 =>
        choose!(self.bits, [8, 16, 32], BITS: u32 => match form {
            Form::RmReg => binary::<KIND, BITS, EITHER, REG, true>,
            Form::RegRm => binary::<KIND, BITS, REG, EITHER, true>,
            Form::RmImmediate => binary::<KIND, BITS, EITHER, IMMEDIATE, true>,
        }))
    }

    fn with_operands(&mut self, kind: u8) -> Handler {
        self.operands();
        self.binary(kind, if self.op.opcode & 2 == 0 { Form::RmReg } else { Form::RegRm })
    }

    fn with_immediate(&mut self, kind: u8) -> Handler {
        self.op.immediate = self.number(self.bits);
        self.kind_with_immediate = (self.bits == 32 && !self.op.is_memory).then_some(kind);
        self.binary(kind, Form::RmImmediate)
    }

    fn unary(&mut self, kind: u8) -> Handler {
        self.quicken_unary(kind);
        choose!(kind, [INC, DEC, NOT, NEG], KIND: u8 =>
            choose!(self.bits, [8, 16, 32], BITS: u32 => unary::<KIND, BITS, EITHER, true>))
    }
}

/// `sized!(self, BITS => f::<BITS>)` is the `f` for the operand size, which is 16 or 32 bits.
macro_rules! sized {
    ($decoder:expr, $name:ident => $handler:expr) => {
        choose!($decoder.full_bits(), [16, 32], $name: u32 => $handler)
    };
}
use sized;
