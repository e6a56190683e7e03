//! The flags. Those of arithmetic are kept as an instruction left them, and worked out when read.

use serde::{Deserialize, Serialize};

pub(crate) const CF: u16 = 1;
pub(crate) const PF: u16 = 1 << 2;
pub(crate) const AF: u16 = 1 << 4;
pub(crate) const ZF: u16 = 1 << 6;
pub(crate) const SF: u16 = 1 << 7;
pub(crate) const TF: u16 = 1 << 8;
pub(crate) const IF: u16 = 1 << 9;
pub(crate) const DF: u16 = 1 << 10;
pub(crate) const OF: u16 = 1 << 11;
/// Bits that always read as 1 before the 80286.
const FIXED: u16 = 0xF002;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "u16", into = "u16")]
pub(crate) struct Flags {
    /// The last result, sign-extended. ZF comes from its low half, SF from its top bit, and PF
    /// from bytes 0 and 4, so that any mix of the three has a form.
    result: u64,
    /// The carry into each of the lowest bits, for AF.
    low_carries: u8,
    /// The carry into the top bit, and above that the carry out of it, for OF.
    top_carries: u8,
    pub(crate) carry: bool,
    /// TF, IF and DF.
    control: u16,
}

#[inline(always)]
pub(super) const fn sign_extend<const BITS: u32>(value: u32) -> i32 {
    (value << (32 - BITS)) as i32 >> (32 - BITS)
}

impl Flags {
    /// Has `compute` work on these flags, or else on a copy, whose work the compiler then drops.
    #[inline(always)]
    pub(super) fn kept_if<const IS_KEPT: bool>(
        &mut self,
        compute: impl FnOnce(&mut Self) -> u32,
    ) -> u32 {
        let mut copy = Self { carry: self.carry, ..Self::from(0) };
        if IS_KEPT { compute(self) } else { compute(&mut copy) }
    }

    #[inline(always)]
    pub(super) fn set_result<const BITS: u32>(&mut self, result: u32) {
        self.result = sign_extend::<BITS>(result) as u64;
    }

    /// Sets all but CF after `result` = `left` ± `right`, and returns the carry.
    #[inline(always)]
    pub(super) fn set_sum<const BITS: u32>(&mut self, left: u32, right: u32, result: u64) -> bool {
        let carries = u64::from(left ^ right) ^ result;
        self.set_result::<BITS>(result as u32);
        self.low_carries = carries as u8;
        self.top_carries = (carries >> (BITS - 1)) as u8;
        result >> BITS & 1 != 0
    }

    #[inline(always)]
    pub(super) fn set_logic<const BITS: u32>(&mut self, result: u32) {
        self.set_result::<BITS>(result);
        self.low_carries = 0;
        self.top_carries = 0;
        self.carry = false;
    }

    #[inline(always)]
    pub(super) fn set_overflow(&mut self, overflow: bool) {
        self.top_carries = overflow.into();
    }

    #[inline(always)]
    pub(super) fn set_adjust(&mut self, adjust: bool) {
        self.low_carries = u8::from(adjust) << 4;
    }

    #[inline(always)]
    pub(super) fn zero(self) -> bool {
        self.result as u32 == 0
    }

    #[inline(always)]
    fn sign(self) -> bool {
        self.result >> 63 != 0
    }

    #[inline(always)]
    fn parity(self) -> bool {
        ((self.result ^ self.result >> 32) as u8).count_ones().is_multiple_of(2)
    }

    #[inline(always)]
    pub(super) fn adjust(self) -> bool {
        self.low_carries & AF as u8 != 0
    }

    #[inline(always)]
    pub(super) fn overflow(self) -> bool {
        (self.top_carries >> 1 ^ self.top_carries) & 1 != 0
    }

    /// Tests TF, IF or DF.
    #[inline(always)]
    pub(crate) fn controls(self, flag: u16) -> bool {
        self.control & flag != 0
    }

    #[inline(always)]
    pub(crate) fn set_control(&mut self, flags: u16, is_set: bool) {
        self.control = self.control & !flags | if is_set { flags } else { 0 };
    }

    pub(crate) fn set(&mut self, flag: u16, is_set: bool) {
        *self = Self::from(u16::from(*self) & !flag | if is_set { flag } else { 0 });
    }

    /// The condition in the low four bits of a conditional jump's opcode.
    #[inline(always)]
    pub(super) fn meet(self, condition: u8) -> bool {
        let holds = match condition >> 1 & 7 {
            0 => self.overflow(),
            1 => self.carry,
            2 => self.zero(),
            3 => self.carry || self.zero(),
            4 => self.sign(),
            5 => self.parity(),
            6 => self.sign() != self.overflow(),
            _ => self.zero() || self.sign() != self.overflow(),
        };
        holds != (condition & 1 != 0)
    }
}

impl From<u16> for Flags {
    #[inline]
    fn from(word: u16) -> Self {
        let bit = |flag: u16| u64::from(word & flag != 0);
        Self {
            result: bit(SF) << 63 | (bit(PF) ^ 1) << 32 | (bit(ZF) ^ 1) << 8,
            low_carries: (word & AF) as u8,
            top_carries: bit(OF) as u8,
            carry: word & CF != 0,
            control: word & (TF | IF | DF),
        }
    }
}

impl From<Flags> for u16 {
    #[inline]
    fn from(flags: Flags) -> Self {
        let bit = |is_set: bool, flag: u16| Self::from(is_set) * flag;
        FIXED
            | flags.control
            | bit(flags.carry, CF)
            | bit(flags.parity(), PF)
            | bit(flags.adjust(), AF)
            | bit(flags.zero(), ZF)
            | bit(flags.sign(), SF)
            | bit(flags.overflow(), OF)
    }
}
