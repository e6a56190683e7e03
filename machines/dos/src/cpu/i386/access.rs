//! The way from a segment and an offset to memory, and the stack.
//!
//! `load` and `store` are quick where a segment's size and a cached translation settle it.

use super::fault::{Attempt, Fault, PAGE_FAULT, PROTECTION_FAULT, STACK_FAULT};
use super::segment::Segment;
use crate::cpu::{Cpu, SP, SS};
use crate::memory::{Memory, Mode, PAGE_MASK, PAGE_SIZE, PageFault};

/// Where up to four bytes lie: the first `split` of them at one place, and any others at a second.
#[derive(Clone, Copy)]
struct Places {
    first: Option<u32>,
    split: u32,
    second: Option<u32>,
}

/// By linear address.
impl Cpu {
    pub(super) fn translate(
        &mut self,
        memory: &mut Memory,
        linear: u32,
        mode: Mode,
        is_write: bool,
    ) -> Attempt<Option<u32>> {
        memory.translate(linear, mode, is_write).map_err(|PageFault(code)| {
            self.system.cr2 = linear;
            Fault::new(PAGE_FAULT, code)
        })
    }

    fn places(
        &mut self,
        memory: &mut Memory,
        linear: u32,
        count: u32,
        mode: Mode,
        is_write: bool,
    ) -> Attempt<Places> {
        let split = count.min(PAGE_SIZE - (linear & PAGE_MASK));
        let first = self.translate(memory, linear, mode, is_write)?;
        let mut second = None;
        if split < count {
            second = self.translate(memory, linear.wrapping_add(split), mode, is_write)?;
        }
        Ok(Places { first, split, second })
    }

    fn read_linear(
        &mut self,
        memory: &mut Memory,
        linear: u32,
        count: u32,
        mode: Mode,
    ) -> Attempt<u32> {
        let Places { first, split, second } = self.places(memory, linear, count, mode, false)?;
        let value = memory.read_place(first, split);
        if split == count {
            return Ok(value);
        }
        Ok(value | memory.read_place(second, count - split) << (8 * split))
    }

    fn write_linear(
        &mut self,
        memory: &mut Memory,
        linear: u32,
        count: u32,
        mode: Mode,
        value: u32,
    ) -> Attempt {
        let Places { first, split, second } = self.places(memory, linear, count, mode, true)?;
        memory.write_place(first, split, value);
        if split < count {
            memory.write_place(second, count - split, value >> (8 * split));
        }
        Ok(())
    }

    /// The processor reads its own tables as ring 0, whichever ring runs.
    pub(super) fn read_system(
        &mut self,
        memory: &mut Memory,
        linear: u32,
        count: u32,
    ) -> Attempt<u32> {
        self.read_linear(memory, linear, count, self.system.mode_of(0))
    }

    pub(super) fn write_system(
        &mut self,
        memory: &mut Memory,
        linear: u32,
        count: u32,
        value: u32,
    ) -> Attempt {
        self.write_linear(memory, linear, count, self.system.mode_of(0), value)
    }
}

/// By segment register and offset.
impl Cpu {
    fn linear(&self, register: u8, offset: u32, count: u32, is_write: bool) -> Attempt<u32> {
        let segment = self.system.segment(register);
        let vector = if register == SS as u8 { STACK_FAULT } else { PROTECTION_FAULT };
        Fault::plain(vector).unless(segment.allows(offset, count, is_write))?;
        Ok(segment.base.wrapping_add(offset))
    }

    /// The place of up to a page of bytes, if nothing stands in the way of reading them.
    #[inline(always)]
    pub(super) fn place_to_read(
        &self,
        memory: &Memory,
        register: u8,
        offset: u32,
        count: u32,
    ) -> Option<u32> {
        let segment = self.system.segment(register);
        if u64::from(offset) + u64::from(count) > segment.readable_bytes {
            return None;
        }
        memory.cached_for_read(segment.base.wrapping_add(offset), count, self.system.mode)
    }

    #[inline(always)]
    pub(super) fn place_to_write(
        &self,
        memory: &Memory,
        register: u8,
        offset: u32,
        count: u32,
    ) -> Option<u32> {
        let segment = self.system.segment(register);
        if u64::from(offset) + u64::from(count) > segment.writable_bytes {
            return None;
        }
        memory.cached_for_write(segment.base.wrapping_add(offset), count, self.system.mode)
    }

    #[inline]
    pub(super) fn load<const BITS: u32>(
        &mut self,
        memory: &mut Memory,
        register: u8,
        offset: u32,
    ) -> Attempt<u32> {
        let place = self.place_to_read(memory, register, offset, BITS / 8);
        match place.and_then(|place| memory.read_plain::<BITS>(place)) {
            Some(value) => Ok(value),
            None => self.load_bytes(memory, register, offset, BITS / 8),
        }
    }

    /// Up to four bytes.
    #[cold]
    #[inline(never)]
    pub(super) fn load_bytes(
        &mut self,
        memory: &mut Memory,
        register: u8,
        offset: u32,
        count: u32,
    ) -> Attempt<u32> {
        let linear = self.linear(register, offset, count, false)?;
        self.read_linear(memory, linear, count, self.system.mode)
    }

    #[inline]
    pub(super) fn store<const BITS: u32>(
        &mut self,
        memory: &mut Memory,
        register: u8,
        offset: u32,
        value: u32,
    ) -> Attempt {
        match self.place_to_write(memory, register, offset, BITS / 8) {
            Some(place) if memory.is_plainly_written::<BITS>(place) => {
                memory.write_plain::<BITS>(place, value);
            }
            Some(place) => memory.write_marked::<BITS>(place, value),
            None => self.store_bytes(memory, register, offset, BITS / 8, value)?,
        }
        Ok(())
    }

    /// Up to four bytes.
    #[cold]
    #[inline(never)]
    pub(super) fn store_bytes(
        &mut self,
        memory: &mut Memory,
        register: u8,
        offset: u32,
        count: u32,
        value: u32,
    ) -> Attempt {
        let linear = self.linear(register, offset, count, true)?;
        self.write_linear(memory, linear, count, self.system.mode, value)
    }

    /// As [`Cpu::load`], or if `QUICK`, only where that is a plain access.
    #[inline(always)]
    pub(super) fn load_as<const BITS: u32, const QUICK: bool>(
        &mut self,
        memory: &mut Memory,
        register: u8,
        offset: u32,
    ) -> Attempt<u32> {
        if !QUICK {
            return self.load::<BITS>(memory, register, offset);
        }
        let place = match self.system.spans.place_to_read(register, offset) {
            Some(place) => place,
            None => {
                self.place_to_read(memory, register, offset, BITS / 8).ok_or(Fault::NOT_QUICK)?
            }
        };
        memory.read_plain::<BITS>(place).ok_or(Fault::NOT_QUICK)
    }

    /// As [`Cpu::place_to_write`], for a quick form. The marks there have yet to be checked.
    #[inline(always)]
    pub(super) fn quick_place_to_write<const BITS: u32>(
        &self,
        memory: &Memory,
        register: u8,
        offset: u32,
    ) -> Attempt<u32> {
        if let Some(place) = self.system.spans.place_to_write(register, offset) {
            return Ok(place);
        }
        self.place_to_write(memory, register, offset, BITS / 8).ok_or(Fault::NOT_QUICK)
    }

    /// As [`Cpu::store`], or if `QUICK`, only where that is a plain access.
    #[inline(always)]
    pub(super) fn store_as<const BITS: u32, const QUICK: bool>(
        &mut self,
        memory: &mut Memory,
        register: u8,
        offset: u32,
        value: u32,
    ) -> Attempt {
        if !QUICK {
            return self.store::<BITS>(memory, register, offset, value);
        }
        let place = self.quick_place_to_write::<BITS>(memory, register, offset)?;
        if !memory.is_plainly_written::<BITS>(place) {
            return memory.write_if_unnoticed::<BITS>(place, value).ok_or(Fault::NOT_QUICK);
        }
        memory.write_plain::<BITS>(place, value);
        Ok(())
    }

    /// Faults as a write of up to a page of bytes would, so that the write itself cannot.
    #[cold]
    #[inline(never)]
    pub(super) fn check_write(
        &mut self,
        memory: &mut Memory,
        register: u8,
        offset: u32,
        count: u32,
    ) -> Attempt {
        let linear = self.linear(register, offset, count, true)?;
        self.places(memory, linear, count, self.system.mode, true).map(drop)
    }

    /// Reads a value that the instruction goes on to write.
    #[inline(always)]
    pub(super) fn load_to_change<const BITS: u32>(
        &mut self,
        memory: &mut Memory,
        register: u8,
        offset: u32,
    ) -> Attempt<u32> {
        if self.place_to_write(memory, register, offset, BITS / 8).is_none() {
            self.check_write(memory, register, offset, BITS / 8)?;
        }
        self.load::<BITS>(memory, register, offset)
    }

    /// The bits of ESP that count.
    #[inline(always)]
    pub(super) fn stack_mask(&self) -> u32 {
        self.system.segment(SS as u8).offset_mask
    }

    #[inline(always)]
    pub(super) fn push_value<const BITS: u32, const QUICK: bool>(
        &mut self,
        memory: &mut Memory,
        value: u32,
    ) -> Attempt {
        let mask = self.stack_mask();
        let top = self.wide(SP).wrapping_sub(BITS / 8) & mask;
        self.store_as::<BITS, QUICK>(memory, SS as u8, top, value)?;
        self.set_masked(SP, mask, top);
        Ok(())
    }

    /// The value on top of the stack, which stays there.
    #[inline(always)]
    pub(super) fn top_value<const BITS: u32, const QUICK: bool>(
        &mut self,
        memory: &mut Memory,
    ) -> Attempt<u32> {
        self.load_as::<BITS, QUICK>(memory, SS as u8, self.wide(SP) & self.stack_mask())
    }

    #[inline(always)]
    pub(super) fn release_stack(&mut self, bytes: u32) {
        self.set_masked(SP, self.stack_mask(), self.wide(SP).wrapping_add(bytes));
    }

    pub(super) fn stack(&self) -> Stack {
        Stack {
            segment: *self.system.segment(SS as u8),
            pointer: self.wide(SP),
            mode: self.system.mode,
            overflow: Fault::plain(STACK_FAULT),
        }
    }

    /// Makes it the processor's own. A 16-bit stack leaves the upper half of ESP as it is.
    pub(super) fn set_stack(&mut self, stack: &Stack) {
        self.set_segment(SS, stack.segment);
        self.set_masked(SP, stack.segment.offset_mask, stack.pointer);
    }
}

/// A stack that an instruction works on apart from SS and ESP, until nothing can fault any more.
pub(super) struct Stack {
    pub(super) segment: Segment,
    pub(super) pointer: u32,
    pub(super) mode: Mode,
    pub(super) overflow: Fault,
}

impl Stack {
    fn top(&self, bytes: u32, is_write: bool) -> Attempt<u32> {
        let offset = self.pointer & self.segment.offset_mask;
        self.overflow.unless(self.segment.allows(offset, bytes, is_write))?;
        Ok(self.segment.base.wrapping_add(offset))
    }

    pub(super) fn push(
        &mut self,
        cpu: &mut Cpu,
        memory: &mut Memory,
        bytes: u32,
        value: u32,
    ) -> Attempt {
        self.pointer = self.pointer.wrapping_sub(bytes);
        cpu.write_linear(memory, self.top(bytes, true)?, bytes, self.mode, value)
    }

    pub(super) fn pop(&mut self, cpu: &mut Cpu, memory: &mut Memory, bytes: u32) -> Attempt<u32> {
        let value = cpu.read_linear(memory, self.top(bytes, false)?, bytes, self.mode)?;
        self.release(bytes);
        Ok(value)
    }

    pub(super) fn release(&mut self, bytes: u32) {
        self.pointer = self.pointer.wrapping_add(bytes);
    }
}
