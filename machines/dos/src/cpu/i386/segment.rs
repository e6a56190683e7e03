//! Descriptors, and the segment registers that hold them.

use serde::{Deserialize, Serialize};

use super::fault::{Attempt, Fault, NOT_PRESENT, PROTECTION_FAULT, STACK_FAULT};
use super::{SEGMENT_REGISTERS, System};
use crate::cpu::{CS, Cpu, DS, ES, FS, GS, Register, SS};
use crate::memory::Memory;

// Bits of a descriptor's access byte.
const ACCESSED: u8 = 1;
/// For code, that it can be read.
const WRITABLE: u8 = 2;
/// For code, that it runs in its caller's ring.
const EXPANDS_DOWN: u8 = 4;
const CODE: u8 = 8;
const CODE_OR_DATA: u8 = 0x10;
const PRESENT: u8 = 0x80;
const PLAIN_DATA: u8 = PRESENT | CODE_OR_DATA | WRITABLE | ACCESSED;

// Kinds of system descriptor, as a 286 has them.
pub(super) const IDLE_TASK: u8 = 1;
pub(super) const LOCAL_TABLE: u8 = 2;
pub(super) const BUSY_TASK: u8 = 3;
pub(super) const CALL_GATE: u8 = 4;
pub(super) const TASK_GATE: u8 = 5;
pub(super) const INTERRUPT_GATE: u8 = 6;
pub(super) const TRAP_GATE: u8 = 7;
/// Makes a task or a gate one of 32 bits.
const WIDE_KIND: u8 = 8;

const IN_LOCAL_TABLE: u16 = 4;

pub(super) fn is_null(selector: u16) -> bool {
    selector & !3 == 0
}

pub(super) fn is_local(selector: u16) -> bool {
    selector & IN_LOCAL_TABLE != 0
}

/// The ring that a selector asks for.
pub(super) fn ring_of(selector: u16) -> u8 {
    selector as u8 & 3
}

/// A descriptor's access byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Rights(u8);

impl Rights {
    pub(super) fn ring(self) -> u8 {
        self.0 >> 5 & 3
    }

    pub(super) fn is_present(self) -> bool {
        self.0 & PRESENT != 0
    }

    pub(super) fn is_code(self) -> bool {
        self.0 & (CODE_OR_DATA | CODE) == CODE_OR_DATA | CODE
    }

    fn is_data(self) -> bool {
        self.0 & (CODE_OR_DATA | CODE) == CODE_OR_DATA
    }

    pub(super) fn is_conforming(self) -> bool {
        self.is_code() && self.0 & EXPANDS_DOWN != 0
    }

    pub(super) fn is_readable(self) -> bool {
        self.is_data() || self.is_code() && self.0 & WRITABLE != 0
    }

    pub(super) fn is_writable(self) -> bool {
        self.is_data() && self.0 & WRITABLE != 0
    }

    fn expands_down(self) -> bool {
        self.is_data() && self.0 & EXPANDS_DOWN != 0
    }

    /// None for code and data. It is 0 for a kind that is reserved.
    pub(super) fn system_kind(self) -> Option<u8> {
        let kind = match self.0 & 15 {
            kind if kind == WIDE_KIND | LOCAL_TABLE || kind == WIDE_KIND | TASK_GATE => 0,
            kind => kind & !WIDE_KIND,
        };
        (self.0 & CODE_OR_DATA == 0).then_some(kind)
    }

    /// The bytes of each value that a gate pushes, or a task's segment holds.
    pub(super) fn width(self) -> u32 {
        if self.0 & WIDE_KIND == 0 { 2 } else { 4 }
    }
}

/// An entry of the GDT, the LDT or the IDT.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Descriptor {
    pub(super) bits: u64,
    /// Its own linear address.
    pub(super) address: u32,
}

impl Descriptor {
    pub(crate) fn new(bits: u64, address: u32) -> Self {
        Self { bits, address }
    }

    pub(super) fn rights(self) -> Rights {
        Rights((self.bits >> 40) as u8)
    }

    /// Whether it stands for code or data that is present.
    pub(crate) fn is_segment(self) -> bool {
        self.rights().is_present() && self.rights().system_kind().is_none()
    }

    pub(crate) fn base(self) -> u32 {
        (self.bits >> 16 & 0xFF_FFFF | self.bits >> 56 << 24) as u32
    }

    pub(super) fn limit(self) -> u32 {
        let units = (self.bits & 0xFFFF | self.bits >> 32 & 0xF_0000) as u32;
        let counts_pages = self.bits >> 55 & 1 != 0;
        if counts_pages { units << 12 | 0xFFF } else { units }
    }

    pub(crate) fn is_big(self) -> bool {
        self.bits >> 54 & 1 != 0
    }

    pub(super) fn gate_selector(self) -> u16 {
        (self.bits >> 16) as u16
    }

    pub(super) fn gate_offset(self) -> u32 {
        let upper = if self.rights().width() == 4 { self.bits >> 48 << 16 } else { 0 };
        (upper | self.bits & 0xFFFF) as u32
    }

    /// How many values a call gate copies to the inner stack.
    pub(super) fn gate_arguments(self) -> u32 {
        (self.bits >> 32) as u32 & 31
    }

    pub(super) fn segment(self, selector: u16) -> Segment {
        let is_big = self.is_big();
        Stored { selector, base: self.base(), limit: self.limit(), rights: self.rights(), is_big }
            .into()
    }
}

/// What a segment register holds, beside what follows from that.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Stored {
    selector: u16,
    base: u32,
    limit: u32,
    rights: Rights,
    is_big: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(super) struct Segment {
    /// So many bytes from offset 0 may be read, or written. Other accesses need [`Segment::allows`].
    pub(super) readable_bytes: u64,
    pub(super) writable_bytes: u64,
    pub(super) base: u32,
    pub(super) limit: u32,
    /// The bits of ESP that count, if it is the stack.
    pub(super) offset_mask: u32,
    pub(super) selector: u16,
    pub(super) rights: Rights,
}

impl From<Stored> for Segment {
    fn from(Stored { selector, base, limit, rights, is_big }: Stored) -> Self {
        let bytes = if rights.expands_down() { 0 } else { u64::from(limit) + 1 };
        Self {
            readable_bytes: if rights.is_readable() { bytes } else { 0 },
            writable_bytes: if rights.is_writable() { bytes } else { 0 },
            base,
            limit,
            offset_mask: if is_big { u32::MAX } else { 0xFFFF },
            selector,
            rights,
        }
    }
}

impl From<Segment> for Stored {
    fn from(segment: Segment) -> Self {
        let Segment { selector, base, limit, rights, .. } = segment;
        Self { selector, base, limit, rights, is_big: segment.is_big() }
    }
}

impl Segment {
    pub(super) fn real(paragraph: u16) -> Self {
        Self::real_with_limit(paragraph, 0xFFFF)
    }

    fn real_with_limit(paragraph: u16, limit: u32) -> Self {
        let base = u32::from(paragraph) << 4;
        Stored { selector: paragraph, base, limit, rights: Rights(PLAIN_DATA), is_big: false }
            .into()
    }

    pub(super) fn null(selector: u16) -> Self {
        Stored { selector, base: 0, limit: 0, rights: Rights(0), is_big: false }.into()
    }

    #[inline(always)]
    pub(super) fn is_big(&self) -> bool {
        self.offset_mask == u32::MAX
    }

    pub(super) fn allows(&self, offset: u32, count: u32, is_write: bool) -> bool {
        let has_right =
            if is_write { self.rights.is_writable() } else { self.rights.is_readable() };
        let last = u64::from(offset) + u64::from(count) - 1;
        if self.rights.expands_down() {
            has_right && offset > self.limit && last <= self.offset_mask.into()
        } else {
            has_right && last <= self.limit.into()
        }
    }
}

impl System {
    /// The linear address of a selector's descriptor, if its table is long enough.
    pub(crate) fn descriptor_address(&self, selector: u16) -> Option<u32> {
        let (base, limit) = if is_local(selector) {
            (self.local_table.base, self.local_table.limit)
        } else {
            (self.global_table.base, self.global_table.limit.into())
        };
        (u32::from(selector | 7) <= limit).then(|| base.wrapping_add((selector & !7).into()))
    }
}

impl Cpu {
    pub(super) fn descriptor_at(
        &mut self,
        memory: &mut Memory,
        address: u32,
    ) -> Attempt<Descriptor> {
        let low = self.read_system(memory, address, 4)?;
        let high = self.read_system(memory, address.wrapping_add(4), 4)?;
        Ok(Descriptor { bits: u64::from(high) << 32 | u64::from(low), address })
    }

    /// A selector that is null, or past its table, gives the fault `vector`.
    pub(super) fn descriptor(
        &mut self,
        memory: &mut Memory,
        selector: u16,
        vector: u8,
    ) -> Attempt<Descriptor> {
        let address = self.system.descriptor_address(selector).filter(|_| !is_null(selector));
        self.descriptor_at(memory, address.ok_or(Fault::of(vector, selector))?)
    }

    /// Changes the bits of `mask` in a descriptor's access byte.
    pub(super) fn set_rights(
        &mut self,
        memory: &mut Memory,
        descriptor: Descriptor,
        mask: u8,
        bits: u8,
    ) -> Attempt {
        let Rights(old) = descriptor.rights();
        let new = old & !mask | bits & mask;
        if new == old {
            return Ok(());
        }
        self.write_system(memory, descriptor.address.wrapping_add(5), 1, new.into())
    }

    /// What a register holds once it is loaded with this descriptor, which then counts as accessed.
    pub(super) fn take_segment(
        &mut self,
        memory: &mut Memory,
        selector: u16,
        descriptor: Descriptor,
    ) -> Attempt<Segment> {
        self.set_rights(memory, descriptor, ACCESSED, ACCESSED)?;
        Ok(descriptor.segment(selector))
    }

    pub(super) fn set_segment(&mut self, register: Register, segment: Segment) {
        self.system.segments[register as usize & 7] = segment;
        self.system.spans.follow(register as usize & 7, &segment);
        self.set_wide(register, segment.selector.into());
    }

    /// Real mode keeps a larger limit that protected mode left, and programs reach 4 GB that way.
    pub(super) fn set_paragraph(&mut self, register: Register, paragraph: u16) {
        let keeps_limit = register != CS && !self.system.is_protected();
        let limit = if keeps_limit { self.system.segment(register as u8).limit } else { 0 };
        self.set_segment(register, Segment::real_with_limit(paragraph, limit.max(0xFFFF)));
    }

    /// Loads any segment register but CS.
    pub(super) fn load_segment(
        &mut self,
        memory: &mut Memory,
        register: Register,
        selector: u16,
    ) -> Attempt {
        if !self.system.uses_descriptors() {
            self.set_paragraph(register, selector);
            return Ok(());
        }
        let segment = if register == SS {
            self.stack_segment(memory, selector, self.system.privilege, PROTECTION_FAULT)?
        } else {
            self.data_segment(memory, selector, PROTECTION_FAULT)?
        };
        self.set_segment(register, segment);
        Ok(())
    }

    /// One that does not suit gives the fault `vector`.
    pub(super) fn data_segment(
        &mut self,
        memory: &mut Memory,
        selector: u16,
        vector: u8,
    ) -> Attempt<Segment> {
        if is_null(selector) {
            return Ok(Segment::null(selector));
        }
        let descriptor = self.descriptor(memory, selector, vector)?;
        let rights = descriptor.rights();
        Fault::of(vector, selector)
            .unless(rights.is_readable() && self.may_see(selector, rights))?;
        Fault::of(NOT_PRESENT, selector).unless(rights.is_present())?;
        self.take_segment(memory, selector, descriptor)
    }

    /// Whether the present ring, and the one that the selector asks for, may use a descriptor.
    pub(super) fn may_see(&self, selector: u16, rights: Rights) -> bool {
        rights.is_conforming() || rights.ring() >= ring_of(selector).max(self.system.privilege)
    }

    /// The stack of `ring`. One that does not suit gives the fault `vector`.
    pub(super) fn stack_segment(
        &mut self,
        memory: &mut Memory,
        selector: u16,
        ring: u8,
        vector: u8,
    ) -> Attempt<Segment> {
        let descriptor = self.descriptor(memory, selector, vector)?;
        let rights = descriptor.rights();
        let suits = rights.is_writable() && rights.ring() == ring && ring_of(selector) == ring;
        Fault::of(vector, selector).unless(suits)?;
        Fault::of(STACK_FAULT, selector).unless(rights.is_present())?;
        self.take_segment(memory, selector, descriptor)
    }

    /// After a return to an outer ring, which may not keep the segments of an inner one.
    pub(super) fn drop_inner_segments(&mut self) {
        for register in [ES, DS, FS, GS] {
            let rights = self.system.segment(register as u8).rights;
            let is_inner = !rights.is_conforming() && rights.ring() < self.system.privilege;
            if rights.is_present() && is_inner {
                self.set_segment(register, Segment::null(0));
            }
        }
    }

    /// Loads the segment registers that a service has set.
    #[inline]
    pub(super) fn follow_segment_registers(&mut self) {
        for register in SEGMENT_REGISTERS {
            if self.system.segment(register as u8).selector != self[register] {
                self.set_paragraph(register, self[register]);
            }
        }
    }

    /// Sets a segment register for a poke. A selector needs its descriptor, unless it is null.
    pub(crate) fn poke_segment(
        &mut self,
        register: Register,
        selector: u16,
        descriptor: Option<Descriptor>,
    ) {
        match descriptor {
            _ if !self.system.uses_descriptors() => self.set_paragraph(register, selector),
            Some(descriptor) => self.set_segment(register, descriptor.segment(selector)),
            None => self.set_segment(register, Segment::null(selector)),
        }
    }
}
