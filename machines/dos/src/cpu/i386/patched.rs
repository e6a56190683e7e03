//! Instructions whose bytes the program keeps changing, as inner loops that draw often do.
//!
//! To drop their blocks at each change would take longer than to run them. So an instruction whose
//! immediate alone changes reads that from memory, and any other has a guard that checks its bytes.

use super::control::return_and_release;
use super::decode::Decoded;
use super::links::{Cursor, Forms, Link, follow, general};
use super::op::{Handler, Leave, Op};
use crate::cpu::Cpu;
use crate::memory::Memory;

const RETURN_OPCODE: u8 = 0xC3;

pub(super) struct Guard {
    pub(super) place: u32,
    bytes: u128,
    mask: u128,
    /// Whether a 32-bit return in its place may run without being decoded.
    may_return: bool,
    /// The instruction's own.
    link: Link,
    run: Handler,
    pub(super) ends_block: bool,
}

/// The op's guard, if the bytes are still those that it was decoded from.
#[inline(always)]
fn passed_guard<'a>(op: &'a Op, memory: &Memory) -> Option<&'a Guard> {
    let guard = op.guard.as_deref()?;
    let bytes = memory.bytes().get(guard.place as usize..)?.first_chunk()?;
    (u128::from_le_bytes(*bytes) & guard.mask == guard.bytes).then_some(guard)
}

fn guarded<'a>(cpu: &mut Cpu, memory: &mut Memory, cursor: Cursor<'a>) -> Cursor<'a> {
    match passed_guard(cursor.op(), memory) {
        Some(guard) => (guard.link)(cpu, memory, cursor),
        None => changed(cpu, memory, cursor),
    }
}

/// Unrolled code is cut short by a return that is soon gone again, so that is not worth decoding.
#[inline(never)]
fn changed<'a>(cpu: &mut Cpu, memory: &mut Memory, cursor: Cursor<'a>) -> Cursor<'a> {
    let is_return = cursor.op().guard.as_deref().is_some_and(|guard| {
        guard.may_return && memory.bytes()[guard.place as usize] == RETURN_OPCODE
    });
    if !is_return {
        return general(cpu, memory, cursor);
    }
    let flow = return_and_release::<32, true>(cpu, memory, 0);
    follow(flow, cpu, memory, cursor)
}

impl Decoded {
    /// It lies at `place`.
    pub(super) fn with_guard(self, memory: &Memory, place: u32, may_return: bool) -> (Op, Forms) {
        let Self { op, forms, length, ends_block, .. } = self;
        let mask = (1 << (8 * length)) - 1;
        let guard = Guard {
            place,
            bytes: u128::from_le_bytes(memory.code_at(place)) & mask,
            mask,
            may_return,
            link: forms.link,
            run: op.run,
            ends_block,
        };
        let run: Handler = |cpu, memory, op| {
            (passed_guard(op, memory).ok_or(Leave::Undecoded)?.run)(cpu, memory, op)
        };
        (Op { run, guard: Some(Box::new(guard)), ..op }, Forms::only(guarded))
    }
}
