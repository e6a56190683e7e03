//! Which flags an instruction reads and writes. A block leaves out the work for those that a later
//! instruction overwrites before anything can see them.

use super::alu::{ADC, DEC, INC, MOV, NOT, RCL, RCR, ROL, ROR, SBB};
use super::{AF, CF, OF, PF, SF, ZF};

const ALL: u16 = CF | PF | AF | ZF | SF | OF;

#[derive(Clone, Copy)]
pub(super) struct FlagUse {
    pub(super) reads: u16,
    /// Those that it sets whatever its operands are.
    pub(super) writes: u16,
}

impl FlagUse {
    /// An instruction at which the run may stop shows all flags, as if it read them.
    pub(super) const UNKNOWN: Self = Self { reads: ALL, writes: 0 };
    pub(super) const NONE: Self = Self::writing(0);
    pub(super) const MULTIPLICATION: Self = Self::writing(CF | OF);
    /// By a count other than 0.
    pub(super) const DOUBLE_SHIFT: Self = Self::writing(ALL & !AF);

    const fn writing(writes: u16) -> Self {
        Self { reads: 0, writes }
    }

    pub(super) fn of_binary(kind: u8) -> Self {
        match kind {
            MOV => Self::NONE,
            ADC | SBB => Self { reads: CF, writes: ALL },
            _ => Self::writing(ALL),
        }
    }

    pub(super) fn of_unary(kind: u8) -> Self {
        match kind {
            INC | DEC => Self::writing(ALL & !CF),
            NOT => Self::NONE,
            _ => Self::writing(ALL),
        }
    }

    /// By a count other than 0.
    pub(super) fn of_shift(kind: u8) -> Self {
        match kind {
            ROL | ROR => Self::writing(CF | OF),
            RCL | RCR => Self { reads: CF, writes: CF | OF },
            _ => Self::writing(ALL),
        }
    }

    /// For an instruction after which the run may stop, but not before.
    pub(super) fn then_shown(self) -> Self {
        Self { reads: self.reads | ALL & !self.writes, ..self }
    }
}
