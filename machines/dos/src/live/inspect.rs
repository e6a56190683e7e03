//! Reading, searching and watching a session's memory.

use std::ops::Range;

use tracedb_model::{ByteOrder, Error, Frame, Machine, MemoryType, PAGE_BYTES, Result, Value};

use super::{KEPT_MAX, Saved, Session};
use crate::memory::{Far, MEMORY_BYTES, VIDEO_WINDOW};
use crate::observe::{Dependence, Watcher, explain};
use crate::script::symbol_meaning;

/// A read or write of watched memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub step: u64,
    /// The instruction that made it.
    pub by: Far,
    pub address: u32,
    /// What the byte held.
    pub old: u8,
    /// What was written to it. None for a read.
    pub new: Option<u8>,
}

fn memory_type(name: &str) -> Result<MemoryType> {
    MemoryType::parse(name, ByteOrder::Little).ok_or_else(|| {
        Error::invalid(format!(
            "`{name}` is no type: use u8 to u64, i8 to i64, f32, f64, mbf32, mbf64 or textN"
        ))
    })
}

impl Session {
    pub(super) fn meaning(&self, name: &str) -> String {
        symbol_meaning(&self.symbols, name).unwrap_or_else(|| name.to_owned())
    }

    /// The linear address of a symbol, or of an address in any form.
    pub fn address(&self, name: &str) -> Result<u32> {
        let meaning = self.meaning(name);
        self.machine
            .extent(&meaning)
            .map_or_else(|| self.machine.layout.address(&meaning), |range| Ok(range.start.0 as u32))
    }

    /// The present value of a symbol or an expression, such as `AX` or `u16[dgroup:0042]`.
    pub fn value(&self, name: &str) -> Result<Value> {
        self.machine_value(&self.meaning(name))
    }

    pub(super) fn machine_value(&self, expression: &str) -> Result<Value> {
        self.machine.value(expression)
    }

    fn range(&self, address: &str, bytes: usize) -> Result<Range<u32>> {
        let start = self.address(address)?;
        let end = (start as usize).checked_add(bytes).filter(|&end| end <= MEMORY_BYTES);
        Ok(start..end.ok_or_else(|| {
            Error::invalid(format!("{bytes} bytes at `{address}` pass the end of memory"))
        })? as u32)
    }

    pub fn read(&self, address: &str, bytes: usize) -> Result<&[u8]> {
        Ok(&self.machine.pc.memory.bytes()[self.range(address, bytes)?.start as usize..][..bytes])
    }

    pub fn write(&mut self, address: &str, bytes: &[u8]) -> Result<()> {
        let range = self.range(address, bytes.len())?;
        range
            .zip(bytes)
            .try_for_each(|(at, &byte)| self.poke_expression(format!("u8[{at:#x}]"), byte.into()))
    }

    pub fn frame(&self) -> Frame {
        self.machine.pc.screen().frame()
    }

    /// The place and text of `count` instructions from `address` on.
    pub fn disassemble(&self, address: &str, count: usize) -> Result<Vec<(Far, String)>> {
        let linear = self.address(address)?;
        let start = self
            .machine
            .layout
            .far(address)
            .unwrap_or(Far::new((linear >> 4) as u16, linear as u16 & 15));
        Ok(explain::listing(&self.machine.pc, start).take(count).collect())
    }

    /// The addresses in the first 640 KB that hold `value` as the type `ty`, such as `u16`.
    pub fn search(&self, ty: &str, value: impl Into<Value>) -> Result<Vec<u32>> {
        self.narrow(0..VIDEO_WINDOW, ty, value)
    }

    /// Those of `addresses` that now hold `value`.
    pub fn narrow(
        &self,
        addresses: impl IntoIterator<Item = u32>,
        ty: &str,
        value: impl Into<Value>,
    ) -> Result<Vec<u32>> {
        let (ty, memory) = (memory_type(ty)?, self.machine.pc.memory.bytes());
        let mut wanted = ty.encode(&value.into())?;
        // What follows the end of a string does not matter.
        while ty.signal_type() == tracedb_model::SignalType::Text
            && wanted.pop_if(|byte| *byte == 0).is_some()
        {}
        let holds = |&address: &u32| {
            memory.get(address as usize..).is_some_and(|bytes| bytes.starts_with(&wanted))
        };
        Ok(addresses.into_iter().filter(holds).collect())
    }

    /// The addresses in the first 640 KB whose bytes differ from those in `saved`.
    pub fn changed_since(&self, saved: &Saved) -> Vec<u32> {
        let pages = saved.snapshot.pages.iter().take(VIDEO_WINDOW as usize / PAGE_BYTES);
        let pairs = pages.flat_map(|page| page.iter()).zip(self.machine.pc.memory.bytes());
        (0..).zip(pairs).filter(|(_, (old, new))| old != new).map(|(address, _)| address).collect()
    }

    /// Notes each byte that the program writes in a range, changed or not: see [`Session::take_accesses`].
    pub fn watch_writes(&mut self, address: &str, bytes: usize) -> Result<()> {
        self.written.push(self.range(address, bytes)?);
        self.arm(false);
        Ok(())
    }

    /// Notes each byte that an instruction reads in a range. The machine then runs a step at a time.
    pub fn watch_reads(&mut self, address: &str, bytes: usize) -> Result<()> {
        self.read.push(self.range(address, bytes)?);
        self.arm(false);
        Ok(())
    }

    pub fn unwatch(&mut self) {
        (self.written, self.read) = (Vec::new(), Vec::new());
        self.arm(false);
    }

    /// The accesses since the last call, up to a million.
    pub fn take_accesses(&mut self) -> Vec<Access> {
        std::mem::take(&mut self.accesses)
    }

    pub(super) fn arm(&mut self, single_steps: bool) {
        let each_step = (single_steps || !self.read.is_empty()).then_some(Dependence::Anything);
        let dependences =
            self.written.iter().cloned().map(Dependence::Memory).chain(each_step).collect();
        let memory = &mut self.machine.pc.memory;
        memory.log_reads(!self.read.is_empty());
        self.machine.watcher.serve(Watcher::LIVE, dependences, memory);
    }

    pub(super) fn note_accesses(&mut self, by: Far) {
        let (step, memory) = (self.machine.step(), &mut self.machine.pc.memory);
        if !self.read.is_empty() || !memory.writes.is_empty() {
            let is_in = |ranges: &[Range<u32>], access: &Access| {
                ranges.iter().any(|range| range.contains(&access.address))
            };
            let reads = memory.take_reads();
            let writes: Vec<_> = (memory.writes.drain(..).flat_map(|write| {
                let bytes = write
                    .old
                    .to_le_bytes()
                    .into_iter()
                    .zip(write.new.to_le_bytes())
                    .take(write.bytes.into());
                (write.address..).zip(bytes).map(|(address, (old, new))| Access {
                    step: step.0,
                    by,
                    address,
                    old,
                    new: Some(new),
                })
            }))
            .collect();
            let reads = reads.into_iter().map(|address| Access {
                step: step.0,
                by,
                address,
                old: memory.bytes()[address as usize],
                new: None,
            });
            let mut reads: Vec<_> = reads.filter(|read| is_in(&self.read, read)).collect();
            for read in &mut reads {
                read.old = writes
                    .iter()
                    .find(|write| write.address == read.address)
                    .map_or(read.old, |write| write.old);
            }
            let room = KEPT_MAX.saturating_sub(self.accesses.len());
            let writes = writes.into_iter().filter(|write| is_in(&self.written, write));
            self.accesses.extend(reads.into_iter().chain(writes).take(room));
        }
    }
}
