//! Where the story has been at work, and each step, write and call of it for whoever follows them.

use std::ops::Range;

use tracedb_model::{Address, Following, Footprint, Transfer, limit_ranges};

use crate::cpu::Cpu;

/// Addresses are noted in lines of this many bytes.
const LINE_BYTES: usize = 32;
/// Enough for two megabytes, which is more than a packed address reaches.
const LINES: usize = 1 << u16::BITS;

/// A set of addresses that costs one store to add to.
pub struct Lines(Box<[bool; LINES]>);

impl Default for Lines {
    fn default() -> Self {
        Self(vec![false; LINES].try_into().expect("the length is right"))
    }
}

impl Lines {
    #[inline(always)]
    pub fn add(&mut self, address: usize) {
        self.0[address / LINE_BYTES % LINES] = true;
    }

    /// Without a branch, for when there is no telling.
    #[inline(always)]
    pub fn add_if(&mut self, condition: bool, address: usize) {
        self.0[address / LINE_BYTES % LINES] |= condition;
    }

    /// Empties it. None if so many bytes of memory have addresses that it cannot tell apart.
    fn take(&mut self, memory_bytes: usize) -> Option<Vec<Range<Address>>> {
        let lines = self.0.get_mut(..=memory_bytes / LINE_BYTES)?;
        let mut ranges = Vec::new();
        let mut start = Address::ZERO;
        for run in lines.chunk_by(bool::eq) {
            let end = start + (run.len() * LINE_BYTES) as u64;
            if run[0] {
                ranges.push(start..end);
            }
            start = end;
        }
        lines.fill(false);
        limit_ranges(&mut ranges);
        Some(ranges)
    }
}

#[derive(Default)]
pub struct Follower {
    pub ran: Lines,
    pub wants_writes: bool,
    pub wants_steps: bool,
    pub wants_calls: bool,
}

impl Cpu {
    pub fn take_footprint(&mut self) -> Footprint {
        self.follower.ran.add(self.pc);
        let mut rewritten = self.notes.take_rewritten(LINE_BYTES);
        limit_ranges(&mut rewritten);
        Footprint { rewritten: Some(rewritten), ran: self.follower.ran.take(self.memory.len()) }
    }

    pub fn follow(&mut self, following: &Following) {
        let follower = &mut self.follower;
        follower.wants_writes = !following.writes.is_empty();
        follower.wants_steps = following.steps;
        follower.wants_calls = following.calls;
    }

    /// For the step that runs the instruction at `address`.
    #[inline(always)]
    pub fn note_step(&mut self, address: usize) {
        if self.follower.wants_steps {
            self.trace.pcs.push(address as u64);
        }
    }

    /// What tells the innermost call from others that return to the same place.
    fn top(&self) -> u64 {
        u64::MAX - self.frames.len() as u64
    }

    /// Once the routine has its frame.
    #[inline(never)]
    pub fn note_call(&mut self) {
        let frame = self.frame();
        let call = Transfer::Call {
            step: self.step,
            from: self.pc as u64,
            routine: frame.routine.into(),
            back: frame.return_pc.into(),
            top: self.top(),
        };
        self.trace.transfers.push(call);
    }

    /// While the routine still has its frame.
    #[inline(never)]
    pub fn note_return(&mut self) {
        let to = self.frame().return_pc.into();
        let tops = [self.top(); 2];
        self.trace.transfers.push(Transfer::Return { step: self.step, to, tops });
    }
}
