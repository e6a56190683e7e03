//! What the stack and the code before its return address say, at a routine's first instruction.

use tracedb_model::{Address, RawStack, StackedAddress};

use crate::cpu::{IF, Site};
use crate::memory::Far;
use crate::pc::Pc;

const SEGMENT_PREFIXES: [u32; 4] = [0x26, 0x2E, 0x36, 0x3E];

/// The bytes of a pushed value, in the present code.
pub(crate) fn word_bytes(pc: &Pc) -> u32 {
    if pc.cpu.site().is_32_bit { 4 } else { 2 }
}

/// 0 where there is no memory.
fn number(pc: &Pc, site: Site, count: u32) -> u32 {
    pc.number_at(site, count).unwrap_or(0)
}

/// A far pointer, as the present mode reads it.
pub(super) fn far_site(pc: &Pc, segment: u16, offset: u32) -> Option<Site> {
    if !pc.cpu.site().is_protected {
        return Some(Far::new(segment, offset as u16).into());
    }
    let descriptor = pc.descriptor(segment)?;
    let linear = descriptor.base().wrapping_add(offset);
    Some(Site { segment, offset, linear, is_protected: true, is_32_bit: descriptor.is_big() })
}

/// Where the routine returns to, and where its arguments start.
pub(crate) fn frame(pc: &Pc, is_far: bool) -> (Site, Site) {
    let word = word_bytes(pc);
    let top = pc.cpu.stack_site();
    let offset = number(pc, top, word);
    if !is_far {
        return (pc.cpu.site().at(offset), top.plus(word));
    }
    let segment = number(pc, top.plus(word), 2) as u16;
    (far_site(pc, segment, offset).unwrap_or_default(), top.plus(2 * word))
}

/// Whether the code before the return address is a far call. 32-bit code is taken to be flat.
pub(crate) fn was_called_far(pc: &Pc) -> bool {
    let here = pc.cpu.site();
    if here.is_32_bit {
        return false;
    }
    let (back, _) = frame(pc, true);
    let byte = |count: u32| number(pc, back.minus(count), 1);
    let is_indirect = |length: u32, modes: &[u32]| {
        byte(length) == 0xFF && modes.contains(&(byte(length - 1) & 0xF8))
    };
    let target = far_site(pc, number(pc, back.minus(2), 2) as u16, number(pc, back.minus(4), 2));
    byte(5) == 0x9A && target.is_some_and(|target| target.linear == here.linear)
        // PUSH CS, then a near call
        || [byte(4), byte(3)] == [0x0E, 0xE8] && back.segment == here.segment
        || is_indirect(2, &[0x18])
        || is_indirect(3, &[0x58])
        || is_indirect(4, &[0x18, 0x98])
}

/// Whether the stack's top is from a call that may have led here.
pub(super) fn was_called(pc: &Pc, is_far: bool) -> bool {
    if is_far {
        return was_called_far(pc);
    }
    let word = word_bytes(pc);
    let (back, _) = frame(pc, false);
    let byte = |count: u32| number(pc, back.minus(count), 1);
    let distance = number(pc, back.minus(word), word);
    let target = back.offset.wrapping_add(distance) & (u32::MAX >> (32 - 8 * word));
    let is_direct = byte(word + 1) == 0xE8 && target == pc.cpu.site().offset;
    let is_indirect = |length: u32| byte(length) == 0xFF && byte(length - 1) & 0x38 == 0x10;
    let longest_indirect = if word == 4 { 7 } else { 4 };
    is_direct || (2..=longest_indirect).any(is_indirect)
}

/// Whether the code before `back` may be a call, or else with `is_far` an INT too.
fn may_follow_call(pc: &Pc, back: Site, is_far: bool) -> bool {
    let word = if back.is_32_bit { 4 } else { 2 };
    let byte = |count: u32| pc.cpu.peek(&pc.memory, back.minus(count));
    let kind = if is_far { 0x18 } else { 0x10 };
    let is_indirect = |length: u32| byte(length) == 0xFF && byte(length - 1) & 0x38 == kind;
    byte(word + 1) == 0xE8
        || is_far && (byte(word + 3) == 0x9A || byte(2) == 0xCD)
        || (2..=word + 3).any(is_indirect)
}

/// The stack, with all on it that may be a return address. Most of it may be none.
pub(crate) fn raw_stack(pc: &Pc) -> RawStack {
    const SEARCHED_BYTES: u32 = 1 << 16;
    const CANDIDATES_MAX: usize = 1 << 10;
    const SEGMENTS_MAX: usize = 16;
    let word = word_bytes(pc);
    let top = pc.cpu.stack_site();
    let read = |at: Site| {
        (0..word).fold(0, |all, index| {
            all | u32::from(pc.cpu.peek(&pc.memory, at.plus(index))) << (8 * index)
        })
    };
    let bytes = if top.is_32_bit { SEARCHED_BYTES } else { SEARCHED_BYTES - top.offset };
    // The segments that a near call may have been made in, by the far ones that lie below it.
    let mut segments = vec![pc.cpu.site().at(0)];
    let mut candidates = Vec::new();
    for at in (0..bytes).step_by(word as usize).map(|distance| top.plus(distance)) {
        let offset = read(at);
        let Some(slot) = pc.cpu.place_of(&pc.memory, at).filter(|_| offset != 0) else { continue };
        let mut add = |back: Site| {
            let top = u64::from(at.linear) + u64::from(word);
            candidates.push(StackedAddress {
                back: pc.address_of(back),
                top,
                slot: Address(slot.into()),
            });
        };
        segments
            .iter()
            .map(|segment| segment.at(offset))
            .filter(|&back| may_follow_call(pc, back, false))
            .for_each(&mut add);
        // An interrupt may come after any instruction, but only with IF among the flags that it pushes.
        let has_flags = read(at.plus(2 * word)) as u16 & (IF | 0x2A) == IF | 2;
        let far = far_site(pc, read(at.plus(word)) as u16, offset);
        if let Some(back) = far.filter(|&back| has_flags || may_follow_call(pc, back, true)) {
            add(back);
            segments.retain(|segment| segment.segment != back.segment);
            segments.insert(0, back.at(0));
            segments.truncate(SEGMENTS_MAX);
        }
        if candidates.len() >= CANDIDATES_MAX {
            break;
        }
    }
    RawStack { top: top.linear.into(), candidates }
}

pub(super) fn is_call_instruction(pc: &Pc, site: Site) -> bool {
    let has_prefix = SEGMENT_PREFIXES.contains(&number(pc, site, 1));
    match (number(pc, site.plus(has_prefix.into()), 2) as u16).to_le_bytes() {
        [0xE8 | 0x9A, _] => true,
        [0xFF, mode] => mode & 0x30 == 0x10,
        _ => false,
    }
}
