//! Writes to memory, and tells all that depends on it: the trace, the caches and the globals' copy.

use std::ops::Range;

use tracedb_model::{Depth, MemoryWrite, Step};

use crate::cpu::Cpu;
use crate::fault::{Fault, Faulty};
use crate::instruction::FIRST_GLOBAL;
use crate::notes::{Cache, Outdated};
use crate::story::{GLOBALS_MAX, header, word_at};

impl Cpu {
    #[inline(always)]
    pub fn write_byte(&mut self, address: usize, new: u8) -> Faulty {
        self.write(address, [new])
    }

    #[inline(always)]
    pub fn write_word(&mut self, address: usize, new: u16) -> Faulty {
        self.write(address, new.to_be_bytes())
    }

    pub fn write_bytes(&mut self, address: usize, new: &[u8]) -> Faulty {
        (address..).zip(new).try_for_each(|(address, &byte)| self.write_byte(address, byte))
    }

    #[inline(always)]
    fn write<const BYTES: usize>(&mut self, address: usize, new: [u8; BYTES]) -> Faulty {
        if address + BYTES > self.story.dynamic_bytes {
            return Err(Fault::WriteOutsideDynamicMemory);
        }
        if self.takes_short_cuts() && self.write_quietly(address as u16, new) {
            return Ok(());
        }
        if self.memory[address..address + BYTES] != new {
            self.write_and_report(address, new);
        } else {
            self.notes.note_rewrite(address as u16);
            if self.logs_writes() {
                self.write_and_report(address, new);
            }
        }
        Ok(())
    }

    /// Does a write that no one need be told of, and says whether it was one.
    #[inline(always)]
    pub fn write_quietly<const BYTES: usize>(&mut self, address: u16, new: [u8; BYTES]) -> bool {
        let start = usize::from(address);
        if start + BYTES > self.story.dynamic_bytes || self.follower.wants_writes {
            return false;
        }
        let bytes = self.memory.get_mut(start..start + BYTES);
        let Some(old) = bytes.and_then(|bytes| bytes.first_chunk_mut()) else { return false };
        if *old == new {
            self.notes.note_rewrite(address);
        } else if self.notes.is_watched(address, BYTES) {
            return false;
        } else {
            (0..BYTES).for_each(|at| self.notes.note_change(start + at, old[at] != new[at]));
            *old = new;
        }
        true
    }

    /// The same for writing each of `count` bytes at `from` to its place at `to`, if the two tables
    /// lie apart.
    #[inline(never)]
    pub fn copy_quietly(&mut self, from: u16, to: u16, count: usize) -> bool {
        let [from, to]: [Range<usize>; 2] =
            [from, to].map(|start| start.into()..usize::from(start) + count);
        let wraps = from.end > 1 << u16::BITS;
        if wraps || to.end > self.story.dynamic_bytes || self.follower.wants_writes {
            return false;
        }
        let start = to.start;
        let Ok([new, old]) = self.memory.get_disjoint_mut([from, to]) else { return false };
        let is_quiet = self.notes.note_unwatched_bytes(start, old, new);
        if is_quiet {
            old.copy_from_slice(new);
        }
        is_quiet
    }

    /// The same for a global in dynamic memory, which is always watched.
    #[inline(always)]
    pub fn rewrite_global(&mut self, variable: u8, value: u16) -> bool {
        let is_idle = self.variables[usize::from(variable)] == value && !self.follower.wants_writes;
        if is_idle {
            self.notes.note_rewrite(self.address_of(variable) as u16);
        }
        is_idle
    }

    /// Changes a global in dynamic memory at `step`, if only its own signal need be told. Says
    /// whether it did.
    #[inline(always)]
    pub fn change_lone_global(&mut self, variable: u8, value: u16, step: u64) -> bool {
        let Some(signal) = self.observer.lone_signal(variable) else { return false };
        let address = self.address_of(variable) as u16;
        // Growing the trace here would cost every change its registers.
        let is_full = self.trace.changes.len() == self.trace.changes.capacity();
        if is_full || self.follower.wants_writes || self.notes.is_word_cached(address) {
            return false;
        }
        let address = usize::from(address);
        let bytes = self.memory.get_mut(address..address + 2);
        let Some(bytes) = bytes.and_then(|bytes| bytes.first_chunk_mut()) else { return false };
        self.trace.set_int(Step(step), signal, value.into());
        let new = value.to_be_bytes();
        let old = std::mem::replace(bytes, new);
        self.variables[usize::from(variable)] = value;
        (0..2).for_each(|at| self.notes.note_change(address + at, old[at] != new[at]));
        true
    }

    /// For a global in dynamic memory.
    #[inline(always)]
    pub fn write_global(&mut self, variable: u8, value: u16) {
        self.write_word(self.address_of(variable), value).expect("it is in dynamic memory");
    }

    #[inline(always)]
    pub fn address_of(&self, global: u8) -> usize {
        self.story.global_address((global - FIRST_GLOBAL).into())
    }

    #[inline(always)]
    pub fn is_writable_global(&self, variable: u8) -> bool {
        variable >= FIRST_GLOBAL && self.address_of(variable) + 2 <= self.story.dynamic_bytes
    }

    #[inline(always)]
    fn logs_writes(&self) -> bool {
        self.observer.depth == Depth::Full || self.follower.wants_writes
    }

    #[inline(never)]
    fn write_and_report<const BYTES: usize>(&mut self, address: usize, new: [u8; BYTES]) {
        let mut old = new;
        self.memory[address..address + BYTES].swap_with_slice(&mut old);
        self.log_write(address, &old, &new);
        let mut unreported_from = 0;
        for at in 0..BYTES {
            if old[at] != new[at] {
                self.report_change(address + at, old[at], unreported_from);
                unreported_from = address + at + 1;
            }
        }
    }

    #[inline(always)]
    fn log_write(&mut self, address: usize, old: &[u8], new: &[u8]) {
        if self.logs_writes() {
            let join = |bytes: &[u8]| bytes.iter().fold(0, |all, &byte| all << 8 | u64::from(byte));
            self.trace.writes.push(MemoryWrite {
                step: self.step,
                address: address as u64,
                old: join(old),
                new: join(new),
                pc: self.pc as u64,
                bytes: old.len() as u8,
            });
        }
    }

    /// Tells all that depends on the byte at `address` that it is no longer `old`. Whatever depends
    /// on a byte must [watch](crate::notes::Notes::watch) it, or it is written without coming here.
    /// Signals that start before `unreported_from` have been told of this write already.
    #[inline(always)]
    fn report_change(&mut self, address: usize, old: u8, unreported_from: usize) {
        let outdated = self.notes.note_watched_change(address);
        if !outdated.is_empty() {
            self.empty_caches(outdated);
        }
        if self.story.global_range().contains(&address) {
            self.copy_global((address - self.story.globals) / 2);
        }
        if address == header::FLAGS_2_LOW
            && self.memory[address] & !old & header::TRANSCRIPT_BIT != 0
        {
            self.start_transcript();
        }
        let step = Step(self.step);
        self.observer.report_byte(address, unreported_from, &self.memory, step, &mut self.trace);
    }

    #[cold]
    pub fn empty_caches(&mut self, outdated: Outdated) {
        if outdated.contains(Cache::Strings) {
            self.strings.clear();
        }
        if outdated.contains(Cache::Properties) {
            self.properties.clear();
        }
    }

    /// Puts `image` in place of dynamic memory, as a restart, a restore or an undo does.
    pub fn replace_memory(&mut self, mut image: Vec<u8>) {
        self.story.stamp_header(&mut image, self.memory[header::FLAGS_2_LOW]);
        self.memory[..image.len()].swap_with_slice(&mut image);
        // Most of it is as it was, and lines compare faster than bytes.
        const LINE_BYTES: usize = 64;
        for (start, line) in (0..).step_by(LINE_BYTES).zip(image.chunks(LINE_BYTES)) {
            if self.memory[start..].starts_with(line) {
                continue;
            }
            for (address, &old) in (start..).zip(line) {
                let new = self.memory[address];
                if new != old {
                    self.log_write(address, &[old], &[new]);
                    self.report_change(address, old, 0);
                }
            }
        }
        self.charge(image.len());
    }

    #[inline(always)]
    fn copy_global(&mut self, index: usize) {
        let value = word_at(&self.memory, self.story.global_address(index));
        self.variables[usize::from(FIRST_GLOBAL) + index] = value.unwrap_or(0);
    }

    pub fn copy_globals(&mut self) {
        (0..GLOBALS_MAX).for_each(|index| self.copy_global(index));
    }
}
