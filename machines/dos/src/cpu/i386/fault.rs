//! The processor's exceptions.

use std::fmt;

pub(super) const DIVIDE_ERROR: u8 = 0;
pub(super) const DEBUG: u8 = 1;
pub(super) const OUT_OF_BOUNDS: u8 = 5;
pub(super) const ILLEGAL_INSTRUCTION: u8 = 6;
pub(super) const NO_COPROCESSOR: u8 = 7;
pub(super) const DOUBLE_FAULT: u8 = 8;
pub(super) const INVALID_TASK: u8 = 10;
pub(super) const NOT_PRESENT: u8 = 11;
pub(super) const STACK_FAULT: u8 = 12;
pub(super) const PROTECTION_FAULT: u8 = 13;
pub(super) const PAGE_FAULT: u8 = 14;

/// A vector and an error code. As one number, they let an `Attempt<u32>` be two plain values, which
/// the compiler need not pack and unpack at each access to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault(u32);

pub(super) type Attempt<T = ()> = Result<T, Fault>;

impl Fault {
    pub(super) const PROTECTION: Self = Self::plain(PROTECTION_FAULT);
    /// No exception: the quick form of an instruction gives up.
    pub(super) const NOT_QUICK: Self = Self::plain(u8::MAX);
    pub(super) const ILLEGAL: Self = Self::plain(ILLEGAL_INSTRUCTION);

    pub(super) const fn new(vector: u8, code: u16) -> Self {
        Self((code as u32) << 8 | vector as u32)
    }

    pub(crate) fn vector(self) -> u8 {
        self.0 as u8
    }

    pub(super) fn code(self) -> u16 {
        (self.0 >> 8) as u16
    }

    pub(super) const fn plain(vector: u8) -> Self {
        Self::new(vector, 0)
    }

    /// One whose error code names a selector.
    pub(super) fn of(vector: u8, selector: u16) -> Self {
        Self::new(vector, selector & !3)
    }

    /// Fails with it, unless the condition holds.
    #[inline(always)]
    pub(super) fn unless(self, is_fine: bool) -> Attempt {
        if is_fine { Ok(()) } else { Err(self) }
    }

    /// What the handler finds on its stack in protected mode.
    pub(super) fn pushed_code(self) -> Option<u16> {
        matches!(self.vector(), DOUBLE_FAULT | INVALID_TASK..=PAGE_FAULT).then_some(self.code())
    }

    /// Whether `next`, met on the way to this one's handler, makes a double fault.
    pub(super) fn doubles_with(self, next: Self) -> bool {
        let is_grave = |vector| matches!(vector, DIVIDE_ERROR | INVALID_TASK..=PROTECTION_FAULT);
        match self.vector() {
            PAGE_FAULT => true,
            vector => is_grave(vector) && is_grave(next.vector()),
        }
    }

    pub(crate) fn is_illegal_instruction(self) -> bool {
        self.vector() == ILLEGAL_INSTRUCTION
    }

    pub(crate) fn is_page_fault(self) -> bool {
        self.vector() == PAGE_FAULT
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.vector() {
            DIVIDE_ERROR => "a divide error",
            DEBUG => "a debug trap",
            OUT_OF_BOUNDS => "a fault for an index out of bounds",
            ILLEGAL_INSTRUCTION => "a fault for an illegal instruction",
            NO_COPROCESSOR => "a fault for a coprocessor that is switched off",
            DOUBLE_FAULT => "a double fault",
            INVALID_TASK => "a fault for an invalid task",
            NOT_PRESENT => "a fault for a segment that is not present",
            STACK_FAULT => "a stack fault",
            PAGE_FAULT => "a page fault",
            _ => "a general protection fault",
        })?;
        match self.code() {
            0 => Ok(()),
            code => write!(f, " with error code {code:04X}"),
        }
    }
}
