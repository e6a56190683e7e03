//! Chooses the quick forms of common instructions.

use super::{Decoder, Form};
use crate::cpu::alu::{ADC, ADD, AND, CMP, DEC, INC, MOV, NEG, NOT, OR, SBB, SUB, TEST, XOR};
use crate::cpu::chain::{Forms, Link};
use crate::cpu::choose::choose;
use crate::cpu::flag_use::FlagUse;
use crate::cpu::op::{Held, IMMEDIATE, MEMORY, Op};
use crate::cpu::quick::{self, BASED, SOURCE, TARGET, binary, push, quick, shift, string, unary};
use crate::cpu::strings::{LODS, MOVS, STOS};
use crate::cpu::{CS, Register, SS};

/// What [`choose`] gives here.
type Handler = Link<Op>;

/// The flagless form of an instruction that computes a register from a register or an immediate.
fn flagless_binary(kind: u8, bits: u32, from: u8) -> Option<Handler> {
    (kind < CMP).then(|| {
        choose!(kind, [ADD, OR, ADC, SBB, AND, SUB, XOR], KIND: u8 =>
            choose!(bits, [8, 16], BITS: u32 => choose!(from, [SOURCE, IMMEDIATE], FROM: u8 =>
                quick!(binary::<KIND, BITS, TARGET, FROM, false>))))
    })
}

impl Decoder<'_> {
    /// The place of the operand of the ModR/M byte. If that is a register, it is `TARGET`.
    fn quick_place(&mut self) -> u8 {
        self.op.target = Held::new(self.op.rm, self.bits);
        match self.op.index {
            _ if !self.op.is_memory => TARGET,
            Register::Zero => BASED,
            _ => MEMORY,
        }
    }

    pub(super) fn quicken_binary(&mut self, kind: u8, form: Form) {
        fn between<const KIND: u8, const BITS: u32>(to: u8, from: u8) -> Handler {
            if matches!(from, BASED | MEMORY) {
                return choose!(from, [BASED, MEMORY], FROM: u8 =>
                    quick!(binary::<KIND, BITS, TARGET, FROM, true>));
            }
            choose!(to, [TARGET, BASED, MEMORY], TO: u8 =>
                choose!(from, [SOURCE, IMMEDIATE], FROM: u8 =>
                    quick!(binary::<KIND, BITS, TO, FROM, true>)))
        }
        let place = self.quick_place();
        self.op.source = Held::new(self.op.reg, self.bits);
        let (to, from) = match form {
            Form::RmReg => (place, SOURCE),
            Form::RmImmediate => (place, IMMEDIATE),
            Form::RegRm => {
                std::mem::swap(&mut self.op.target, &mut self.op.source);
                (TARGET, if place == TARGET { SOURCE } else { place })
            }
        };
        let link = choose!(kind, [ADD, OR, ADC, SBB, AND, SUB, XOR, CMP, TEST, MOV], KIND: u8 =>
            choose!(self.bits, [8, 16], BITS: u32 => between::<KIND, BITS>(to, from)));
        let flagless = flagless_binary(kind, self.bits, from).filter(|_| place == TARGET);
        let writes_memory = to != TARGET && !matches!(kind, CMP | TEST);
        let flags = FlagUse::of_binary(kind);
        let flags = if writes_memory { flags.then_shown() } else { flags };
        self.forms = Forms { link, flagless, flags };
    }

    pub(super) fn quicken_unary(&mut self, kind: u8) {
        let place = self.quick_place();
        self.forms.link = choose!(kind, [INC, DEC, NOT, NEG], KIND: u8 =>
            choose!(self.bits, [8, 16], BITS: u32 => choose!(place, [TARGET, BASED, MEMORY], PLACE: u8 =>
                quick!(unary::<KIND, BITS, PLACE, true>))));
        if place == TARGET {
            self.forms.flags = FlagUse::of_unary(kind);
            self.forms.flagless = Some(choose!(kind, [INC, DEC, NOT, NEG], KIND: u8 =>
                choose!(self.bits, [8, 16], BITS: u32 => quick!(unary::<KIND, BITS, TARGET, false>))));
        }
    }

    /// For a shift by an immediate.
    pub(super) fn quicken_shift(&mut self, kind: u8) {
        fn link<const FLAGS: bool>(kind: u8, bits: u32, is_once: bool) -> Handler {
            choose!(kind, [0, 1, 2, 3, 4, 5, 7], KIND: u8 => choose!(bits, [8, 16], BITS: u32 =>
                choose!(is_once, [true, false], ONCE: bool => quick!(shift::<KIND, BITS, ONCE, FLAGS>))))
        }
        let count = self.op.immediate;
        if self.quick_place() == TARGET && (1..32).contains(&count) {
            self.forms = Forms {
                link: link::<true>(kind, self.bits, count == 1),
                flagless: Some(link::<false>(kind, self.bits, count == 1)),
                flags: FlagUse::of_shift(kind),
            };
        }
    }

    pub(super) fn quicken_push_of_operand(&mut self) {
        self.forms.link = choose!(self.quick_place(), [TARGET, BASED, MEMORY], PLACE: u8 =>
            quick!(push::<PLACE>));
    }

    pub(super) fn quicken_push_of_immediate(&mut self) {
        self.forms.link = quick!(push::<IMMEDIATE>);
    }

    pub(super) fn quicken_push_of_segment(&mut self) {
        self.op.target = Held::new(self.op.reg, 16);
        self.forms.link = quick!(push::<TARGET>);
    }

    /// Into the register with this code. A change of CS or SS is for the run loop to see.
    pub(super) fn quicken_pop(&mut self, code: u8) {
        if code != CS as u8 && code != SS as u8 {
            self.op.target = Held::new(code, 16);
            self.forms.link = quick!(quick::pop);
            self.forms.flags = FlagUse::NONE;
        }
    }

    /// Without a REP.
    pub(super) fn quicken_string(&mut self, kind: u8) {
        if matches!(kind, LODS | STOS | MOVS) {
            self.forms.link = choose!(kind, [LODS, STOS, MOVS], KIND: u8 =>
                choose!(self.bits, [8, 16], BITS: u32 => quick!(string::<KIND, BITS>)));
        }
        if kind == LODS {
            self.forms.flags = FlagUse::NONE;
        }
    }

    pub(super) fn quicken_branch(&mut self, condition: u8) {
        self.forms.link = choose!(condition, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
            CONDITION: u8 => quick::branch::<CONDITION>);
    }

    /// For a NOP, or a jump that the block follows.
    pub(super) fn quicken_nothing(&mut self) {
        self.forms.link = |cpu, memory, cursor| cursor.go_on(cpu, memory);
        self.forms.flags = FlagUse::NONE;
    }
}
