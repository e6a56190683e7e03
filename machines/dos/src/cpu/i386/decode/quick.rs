//! Chooses the quick forms of common instructions. `cpu::chain` says what those are.

use super::super::arithmetic::{binary, multiply, multiply_short, shift, unary};
use super::super::bits::shift_double;
use super::super::control::{call_indirect, jump_indirect};
use super::super::links::{Forms, Link, quick};
use super::super::op::{
    self, BASED, HIGH_REG, HIGH_RM, IMMEDIATE, INDEXED, Op, PATCHED, PLAIN_REG, PLAIN_RM,
};
use super::super::transfer::{extend, load_address, push};
use super::{Decoded, Decoder, Form};
use crate::cpu::alu::{ADC, ADD, AND, CMP, DEC, INC, MOV, NEG, NOT, OR, SBB, SUB, TEST, XOR};
use crate::cpu::choose::choose;
use crate::cpu::flag_use::FlagUse;
use crate::cpu::{REGISTERS, Register};

/// What [`choose`] gives here.
type Handler = Link;

/// The register that holds an operand, and whether the operand is its high byte.
fn holder(code: u8, bits: u32) -> (Register, bool) {
    let is_high = bits == 8 && code & 4 != 0;
    (REGISTERS[usize::from(code & if bits == 8 { 3 } else { 7 })].1, is_high)
}

/// The flagless form of an instruction that computes a register from a register or an immediate.
fn flagless_binary(kind: u8, form: Form) -> Link {
    choose!(kind, [ADD, OR, ADC, SBB, AND, SUB, XOR], KIND: u8 => match form {
        Form::RmReg => quick!(binary::<KIND, 32, PLAIN_RM, PLAIN_REG, false>),
        Form::RegRm => quick!(binary::<KIND, 32, PLAIN_REG, PLAIN_RM, false>),
        Form::RmImmediate => quick!(binary::<KIND, 32, PLAIN_RM, IMMEDIATE, false>),
    })
}

impl Decoded {
    /// For one of this `kind_with_immediate`, which is to read its immediate from `place` as it runs.
    pub(in crate::cpu::i386) fn with_patched_immediate(self, kind: u8, place: u32) -> (Op, Forms) {
        let link = choose!(kind, [ADD, OR, ADC, SBB, AND, SUB, XOR, CMP, TEST, MOV], KIND: u8 =>
            quick!(binary::<KIND, 32, PLAIN_RM, PATCHED, true>));
        let run = {
            type Handler = op::Handler;
            choose!(kind, [ADD, OR, ADC, SBB, AND, SUB, XOR, CMP, TEST, MOV], KIND: u8 =>
                binary::<KIND, 32, PLAIN_RM, PATCHED, true>)
        };
        (Op { run, immediate: place, ..self.op }, Forms { link, flagless: None, ..self.forms })
    }
}

impl Decoder<'_> {
    /// An instruction that reaches memory may fault, which shows the flags.
    fn note_flag_use(&mut self, flags: FlagUse) {
        if !self.op.is_memory {
            self.forms.flags = flags;
        }
    }

    /// The place of the operand of the ModR/M byte, which has so many bits.
    fn quick_place(&mut self, bits: u32) -> u8 {
        let (register, is_high) = holder(self.op.rm, bits);
        self.op.rm_holder = register;
        match self.op.is_memory {
            false if is_high => HIGH_RM,
            false => PLAIN_RM,
            true if self.op.index == Register::Zero && self.address_bits() == 32 => BASED,
            true => INDEXED,
        }
    }

    /// The place of the register in its middle field.
    fn quick_register(&mut self, bits: u32) -> u8 {
        let (register, is_high) = holder(self.op.reg, bits);
        self.op.reg_holder = register;
        if is_high { HIGH_REG } else { PLAIN_REG }
    }

    pub(super) fn quicken_binary(&mut self, kind: u8, form: Form) {
        fn in_form<const KIND: u8, const BITS: u32>(form: Form, place: u8) -> Link {
            choose!(place, [PLAIN_RM, BASED, INDEXED], PLACE: u8 => match form {
                Form::RmReg => quick!(binary::<KIND, BITS, PLACE, PLAIN_REG, true>),
                Form::RegRm => quick!(binary::<KIND, BITS, PLAIN_REG, PLACE, true>),
                Form::RmImmediate => quick!(binary::<KIND, BITS, PLACE, IMMEDIATE, true>),
            })
        }
        let place = self.quick_place(self.bits);
        let register =
            if form == Form::RmImmediate { PLAIN_REG } else { self.quick_register(self.bits) };
        self.note_flag_use(FlagUse::of_binary(kind));
        if place == PLAIN_RM && self.bits == 32 && kind < CMP {
            self.forms.flagless = Some(flagless_binary(kind, form));
        }
        if place == HIGH_RM || register == HIGH_REG {
            return self.quicken_with_high_byte(kind, form, [place, register]);
        }
        self.forms.link = choose!(kind, [ADD, OR, ADC, SBB, AND, SUB, XOR, CMP, TEST, MOV], KIND: u8 =>
            choose!(self.bits, [8, 16, 32], BITS: u32 => in_form::<KIND, BITS>(form, place)));
    }

    /// Only moves are common with AH to BH.
    fn quicken_with_high_byte(&mut self, kind: u8, form: Form, [place, register]: [u8; 2]) {
        if kind == MOV && form != Form::RmImmediate {
            self.forms.link = choose!(place, [PLAIN_RM, HIGH_RM, BASED, INDEXED], PLACE: u8 =>
            choose!(register, [PLAIN_REG, HIGH_REG], REGISTER: u8 => match form {
                Form::RmReg => quick!(binary::<MOV, 8, PLACE, REGISTER, true>),
                _ => quick!(binary::<MOV, 8, REGISTER, PLACE, true>),
            }));
        }
    }

    pub(super) fn quicken_unary(&mut self, kind: u8) {
        let place = self.quick_place(self.bits);
        self.note_flag_use(FlagUse::of_unary(kind));
        if place == PLAIN_RM && self.bits == 32 {
            self.forms.flagless = Some(choose!(kind, [INC, DEC, NOT, NEG], KIND: u8 =>
                quick!(unary::<KIND, 32, PLAIN_RM, false>)));
        }
        if place != HIGH_RM {
            self.forms.link = choose!(kind, [INC, DEC, NOT, NEG], KIND: u8 =>
                choose!(self.bits, [8, 16, 32], BITS: u32 =>
                    choose!(place, [PLAIN_RM, BASED, INDEXED], PLACE: u8 =>
                        quick!(unary::<KIND, BITS, PLACE, true>))));
        }
    }

    /// For a shift by an immediate.
    pub(super) fn quicken_shift(&mut self, kind: u8) {
        fn link<const FLAGS: bool>(kind: u8, bits: u32) -> Link {
            choose!(kind, [0, 1, 2, 3, 4, 5, 7], KIND: u8 => choose!(bits, [16, 32], BITS: u32 =>
                quick!(shift::<KIND, BITS, PLAIN_RM, false, FLAGS>)))
        }
        if self.quick_place(self.bits) == PLAIN_RM && self.bits > 8 && self.op.immediate & 31 != 0 {
            self.forms = Forms {
                link: link::<true>(kind, self.bits),
                flagless: Some(link::<false>(kind, self.bits)),
                flags: FlagUse::of_shift(kind),
            };
        }
    }

    /// For a shift by an immediate.
    pub(super) fn quicken_double_shift(&mut self, is_left: bool) {
        fn link<const FLAGS: bool>(is_left: bool) -> Link {
            choose!(is_left, [true, false], LEFT: bool =>
                quick!(shift_double::<LEFT, 32, PLAIN_RM, false, FLAGS>))
        }
        if self.quick_place(32) == PLAIN_RM && self.op.is_wide && self.op.immediate & 31 != 0 {
            self.forms = Forms {
                link: link::<true>(is_left),
                flagless: Some(link::<false>(is_left)),
                flags: FlagUse::DOUBLE_SHIFT,
            };
        }
    }

    /// For MUL and IMUL into EDX and EAX.
    pub(super) fn quicken_long_multiply(&mut self, is_signed: bool) {
        let place = self.quick_place(32);
        self.note_flag_use(FlagUse::MULTIPLICATION);
        if self.bits == 32 {
            self.forms.link = choose!(place, [PLAIN_RM, BASED, INDEXED], PLACE: u8 =>
                choose!(is_signed, [true, false], SIGNED: bool => quick!(multiply::<32, SIGNED, PLACE>)));
        }
    }

    pub(super) fn quicken_indirect(&mut self, is_call: bool) {
        let place = self.quick_place(32);
        if self.op.is_wide {
            self.forms.link = choose!(place, [PLAIN_RM, BASED, INDEXED], PLACE: u8 => match is_call {
                true => quick!(call_indirect::<32, PLACE, true>),
                false => quick!(jump_indirect::<32, PLACE>),
            });
        }
    }

    /// `by` is `IMMEDIATE` or `PLAIN_REG`.
    pub(super) fn quicken_multiply(&mut self, by: u8) {
        let place = self.quick_place(32);
        self.quick_register(32);
        self.note_flag_use(FlagUse::MULTIPLICATION);
        if self.op.is_wide {
            self.forms.link = choose!(place, [PLAIN_RM, BASED, INDEXED], PLACE: u8 =>
                choose!(by, [IMMEDIATE, PLAIN_REG], BY: u8 =>
                    quick!(multiply_short::<32, PLAIN_REG, PLACE, BY>)));
        }
    }

    pub(super) fn quicken_extension(&mut self, from_bits: u32, is_signed: bool) {
        let place = self.quick_place(from_bits);
        self.quick_register(32);
        self.note_flag_use(FlagUse::NONE);
        if self.op.is_wide {
            self.forms.link = choose!(place, [PLAIN_RM, HIGH_RM, BASED, INDEXED], PLACE: u8 =>
                choose!(from_bits, [8, 16], FROM_BITS: u32 =>
                    choose!(is_signed, [true, false], SIGNED: bool =>
                        quick!(extend::<32, PLAIN_REG, FROM_BITS, PLACE, SIGNED>))));
        }
    }

    pub(super) fn quicken_load_address(&mut self) {
        let place = self.quick_place(32);
        self.quick_register(32);
        self.forms.flags = FlagUse::NONE;
        self.forms.link = choose!(self.full_bits(), [16, 32], BITS: u32 =>
            choose!(place, [BASED, INDEXED], PLACE: u8 => quick!(load_address::<BITS, PLAIN_REG, PLACE>)));
    }

    /// Of the immediate, or else of the operand of the ModR/M byte.
    pub(super) fn quicken_push(&mut self, is_immediate: bool) {
        let place = if is_immediate { IMMEDIATE } else { self.quick_place(32) };
        self.forms.link = choose!(self.full_bits(), [16, 32], BITS: u32 =>
            choose!(place, [IMMEDIATE, PLAIN_RM, BASED, INDEXED], PLACE: u8 =>
                quick!(push::<BITS, PLACE, true>)));
    }
}
