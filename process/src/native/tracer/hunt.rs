//! Catches the write that changes one watched value.

use std::ops::Range;

use tracedb_model::Value;

use super::memory::Memory;
use super::modules::Modules;
use super::ptrace::{ThreadId, WATCHPOINTS_MAX};
use super::stack::stack;
use super::tracee::{Standing, Tracee};
use super::watches::Watches;
use crate::native::{Finding, Method, Write};

/// A look at the value, and at the memory that decided it.
struct Sight {
    value: Value,
    /// In the order of reading, so the value's own bytes are last. Each fits one watchpoint.
    ranges: Vec<Range<u64>>,
}

pub(super) struct Hunt<'a> {
    signal: usize,
    method: &'a Method,
    /// The value after the last write that was caught.
    value: Value,
    /// What decided the value when the hunt began, and what each range held.
    first_contents: Vec<(Range<u64>, Option<u128>)>,
    /// The ranges that decide the value, and have no watchpoint.
    unwatched: Vec<(Range<u64>, Option<u128>)>,
    /// Whether something has changed unseen, so that a later write might be blamed for it.
    has_missed: bool,
    last_write: Option<Write>,
}

impl<'a> Hunt<'a> {
    pub(super) fn begin(
        signal: usize,
        method: &'a Method,
        watches: &Watches,
        tracee: &mut Tracee,
        thread: ThreadId,
    ) -> Self {
        let mut memory = Memory::of(thread);
        let sight = Sight::of(signal, watches, &mut memory);
        let mut hunt = Self {
            signal,
            method,
            value: sight.value.clone(),
            first_contents: contents(&sight.ranges, &mut memory),
            unwatched: Vec::new(),
            has_missed: false,
            last_write: None,
        };
        hunt.aim(&sight, tracee, thread, &mut memory);
        hunt
    }

    /// Puts the watchpoints where they are now of most use.
    fn aim(&mut self, sight: &Sight, tracee: &mut Tracee, thread: ThreadId, memory: &mut Memory) {
        let Method::Watchpoints { suspects } = self.method else {
            return tracee.step_from_now_on();
        };
        let mut watched = suspects.clone();
        let mut unwatched = Vec::new();
        for range in sight.ranges.iter().rev() {
            if watched.contains(range) {
                continue;
            }
            if watched.len() < WATCHPOINTS_MAX {
                watched.push(range.clone())
            } else {
                unwatched.push(range.clone())
            }
        }
        self.unwatched = contents(&unwatched, memory);
        self.has_missed |= tracee.watch(thread, watched).is_err();
    }

    /// `address` is within an instruction that has just run.
    pub(super) fn after_write(
        &mut self,
        standing: &Standing,
        address: u64,
        watches: &Watches,
        modules: &Modules,
        tracee: &mut Tracee,
    ) {
        let mut memory = Memory::of(standing.thread);
        let sight = Sight::of(self.signal, watches, &mut memory);
        if sight.value != self.value {
            self.has_missed |= !changed(&self.unwatched, &mut memory).is_empty();
            self.last_write = Some(Write {
                old: std::mem::replace(&mut self.value, sight.value.clone()),
                new: sight.value.clone(),
                stack: stack(modules, address, standing.registers, &mut memory),
            });
        }
        self.aim(&sight, tracee, standing.thread, &mut memory);
    }

    /// At the tick that holds the value in question.
    pub(super) fn finish(self, watches: &Watches, memory: &mut Memory) -> Finding {
        if !self.has_missed && watches.read_one(self.signal, memory) == self.value {
            return self.last_write.map_or(Finding::Loaded, Finding::Written);
        }
        let mut suspects = changed(&self.first_contents, memory);
        // One watchpoint is left for the value itself.
        suspects.truncate(WATCHPOINTS_MAX - 1);
        let is_first_try =
            matches!(self.method, Method::Watchpoints { suspects } if suspects.is_empty());
        if is_first_try && self.first_contents.len() > WATCHPOINTS_MAX && !suspects.is_empty() {
            Finding::Missed(Method::Watchpoints { suspects })
        } else {
            Finding::Missed(Method::Steps)
        }
    }
}

impl Sight {
    fn of(signal: usize, watches: &Watches, memory: &mut Memory) -> Self {
        memory.reads = Some(Vec::new());
        let value = watches.read_one(signal, memory);
        let mut joined: Vec<Range<u64>> = Vec::new();
        for read in memory.reads.take().unwrap_or_default() {
            match joined.last_mut() {
                Some(last) if last.end == read.start => last.end = read.end,
                _ => joined.push(read),
            }
        }
        Self { value, ranges: joined.into_iter().flat_map(aligned_pieces).collect() }
    }
}

/// Cuts a range into pieces of 1, 2, 4 or 8 bytes, each at a multiple of its length.
fn aligned_pieces(mut range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    std::iter::from_fn(move || {
        let start = range.start;
        let fits = |&length: &u64| start.is_multiple_of(length) && length <= range.end - start;
        range.start += [8, 4, 2, 1].into_iter().find(fits)?;
        Some(start..range.start)
    })
}

fn content(range: &Range<u64>, memory: &mut Memory) -> Option<u128> {
    memory.number(range.start, (range.end - range.start) as usize)
}

fn contents(ranges: &[Range<u64>], memory: &mut Memory) -> Vec<(Range<u64>, Option<u128>)> {
    ranges.iter().map(|range| (range.clone(), content(range, memory))).collect()
}

fn changed(before: &[(Range<u64>, Option<u128>)], memory: &mut Memory) -> Vec<Range<u64>> {
    let changed = before.iter().filter(|(range, held)| content(range, memory) != *held);
    changed.map(|(range, _)| range.clone()).collect()
}
