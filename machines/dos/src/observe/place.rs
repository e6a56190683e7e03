//! Where in memory an expression looks.

use std::borrow::Cow;

use tracedb_model::Result;

use super::basic::Array;
use super::layout::{Layout, hexadecimal};
use super::registers::{wide_register, word_register};
use crate::cpu::{BP, DS, Register, SP, SS, Site};
use crate::pc::Pc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Fixed(u64),
    /// A segment, and the sum of some registers and a number, cut to the bits of `mask`.
    Computed {
        segment: Register,
        registers: Vec<Register>,
        number: u32,
        mask: u32,
    },
    /// An element of the BASIC array whose descriptor is at the place.
    Element(Box<Self>, Vec<i64>),
}

impl Place {
    pub(super) fn parse(text: &str, layout: &Layout) -> Result<Self> {
        Self::computed(text, layout.is_386())
            .map_or_else(|| layout.address(text).map(Self::Fixed), Ok)
    }

    /// Such as `SS:BP+4`. A sum of 32-bit registers needs no segment.
    pub(super) fn computed(text: &str, is_386: bool) -> Option<Self> {
        let (segment, sum) = match text.split_once(':') {
            Some((segment, sum)) => (Some(word_register(segment, is_386)?), sum),
            None => (None, text),
        };
        let (mut registers, mut number, mut mask) = (Vec::new(), 0_u32, 0xFFFF);
        for term in sum.replace('-', "+-").split('+').map(str::trim) {
            if let Some(register) = wide_register(term).filter(|_| is_386) {
                registers.push(register);
                mask = u32::MAX;
            } else if let Some(register) = word_register(term, is_386) {
                registers.push(register);
            } else {
                let size = u32::try_from(hexadecimal(term.trim_start_matches('-'))?).ok()?;
                if size > 0xFFFF {
                    mask = is_386.then_some(u32::MAX)?;
                }
                number = number.wrapping_add(if term.starts_with('-') {
                    size.wrapping_neg()
                } else {
                    size
                });
            }
        }
        let usual = registers.first().filter(|_| mask == u32::MAX);
        let usual = usual.map(|base| if matches!(*base, SP | BP) { SS } else { DS });
        Some(Self::Computed { segment: segment.or(usual)?, registers, number, mask })
    }

    pub(super) fn array(&self, pc: &Pc) -> Option<Array> {
        Array::read(&pc.memory, self.address(pc)?.try_into().ok()?)
    }

    /// Only one that is computed has it.
    pub(super) fn site(&self, pc: &Pc) -> Option<Site> {
        let Self::Computed { segment, ref registers, number, mask } = *self else { return None };
        let sum = registers.iter().fold(number, |sum, &it| sum.wrapping_add(pc.cpu.wide(it)));
        Some(pc.cpu.site_in(segment, sum & mask))
    }

    pub(super) fn address(&self, pc: &Pc) -> Option<u64> {
        match *self {
            Self::Fixed(address) => Some(address),
            Self::Computed { .. } => Some(pc.plain_address_of(self.site(pc)?)),
            Self::Element(ref descriptor, ref indices) => {
                descriptor.array(pc)?.element(indices).map(u64::from)
            }
        }
    }

    pub(super) fn read<'a>(&self, pc: &'a Pc, count: usize) -> Option<Cow<'a, [u8]>> {
        pc.read(self.address(pc)?, count)
    }
}
