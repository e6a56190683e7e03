//! Each write, step and call of a run: what is asked for, where it can be, and what comes back.
//!
//! `spans` holds the conditions, and `stored` reads what the full depth has. A [`Scanner`] replays
//! the rest, and `backwards` turns one round.

mod backwards;
mod spans;
mod stored;

use std::ops::RangeInclusive;

use tracedb_model::{MemoryWrite, Result, Step};
use tracedb_store::Run;

pub(crate) use self::backwards::Backwards;
pub use self::spans::Spans;
pub(crate) use self::stored::Stored;

/// A write has up to eight bytes, of which a machine may note only those that changed.
pub const WRITE_REACH: u64 = 7;
/// A routine's first instruction is at most this far from its address.
const HEADER_BYTES_MAX: u64 = 32;
/// Wanted steps that are further apart than this are reached one by one.
const GAP_STEPS_MAX: u64 = 1 << 16;

/// One of the three tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Writes,
    Steps,
    Calls,
}

/// How much of each row is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Count,
    Numbers,
    /// Also what costs more: a step's instruction, or the step at which a call returns.
    All,
}

/// The rows that meet all of these.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub activity: Activity,
    pub need: Need,
    pub steps: Spans,
    /// Of the instruction that wrote, ran or called.
    pub pcs: Spans,
    /// Of a write's first byte.
    pub addresses: Spans,
    /// Of the routine that is called.
    pub routines: Spans,
}

impl Wanted {
    pub fn all(activity: Activity, need: Need) -> Self {
        let all = Spans::all;
        Self { activity, need, steps: all(), pcs: all(), addresses: all(), routines: all() }
    }

    #[inline]
    pub fn has_write(&self, write: &MemoryWrite) -> bool {
        self.addresses.contains(write.address) && self.pcs.contains(write.pc)
    }

    /// Whether it has no condition but on steps.
    pub fn takes_all_places(&self) -> bool {
        [&self.pcs, &self.addresses, &self.routines].into_iter().all(Spans::is_all)
    }

    /// Whether the interval that ends at this snapshot may hold a row, by what its machine noted.
    /// The last interval has no snapshot, and an older run no footprints.
    pub fn may_be_in(&self, run: &Run, interval: usize) -> Result<bool> {
        if self.takes_all_places() || interval >= run.snapshot_count() {
            return Ok(true);
        }
        let notes = run.interval_notes(interval)?;
        let may_write = notes.footprint.rewritten.as_ref().is_none_or(|rewritten| {
            self.addresses.is_all()
                || self.addresses.meets(&notes.written, WRITE_REACH)
                || self.addresses.meets(rewritten, 0)
        });
        let may_run =
            notes.footprint.ran.as_ref().is_none_or(|ran| {
                self.pcs.meets(ran, 0) && self.routines.meets(ran, HEADER_BYTES_MAX)
            });
        Ok(may_write && may_run)
    }

    /// The first steps from `from` on that may hold a row. They lie in one interval.
    pub fn next_stretch(
        &self,
        run: &Run,
        mut from: u64,
        pulse: Pulse,
    ) -> Result<Option<RangeInclusive<u64>>> {
        // Only a poke happens at step 0.
        from = from.max(u64::from(self.activity != Activity::Writes));
        loop {
            let spans = self.steps.onward(from);
            let first = spans.first().map(|span| from.max(*span.start()));
            let Some(first) = first.filter(|&first| first <= run.last_step().0) else {
                return Ok(None);
            };
            let before = run.snapshot_before(Step(first.saturating_sub(1)))?;
            let interval = before.map_or(0, |index| index + 1);
            let end = if interval < run.snapshot_count() {
                run.snapshot_mark(interval)?.0
            } else {
                run.last_step()
            };
            // A damaged index must not lead backwards.
            let end = end.0.max(first);
            if self.may_be_in(run, interval)? {
                let mut last = first;
                for span in spans {
                    if *span.start() > end.min(last.saturating_add(GAP_STEPS_MAX)) {
                        break;
                    }
                    last = end.min(*span.end());
                }
                return Ok(Some(first..=last));
            }
            pulse(Step(end))?;
            let Some(next) = end.checked_add(1) else { return Ok(None) };
            from = next;
        }
    }
}

/// A step, and the instruction that it ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Executed {
    pub step: u64,
    /// None for a machine that has no `pc`.
    pub pc: Option<u64>,
    /// Empty but for [`Need::All`].
    pub instruction: Box<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub step: u64,
    /// None if it never returns, and for anything but [`Need::All`].
    pub return_step: Option<u64>,
    pub routine: u64,
    /// The address of the instruction that called.
    pub from: u64,
}

/// Some rows, in the order of their steps. There may be none.
#[derive(Debug)]
pub enum Batch {
    /// For [`Need::Count`].
    Count(usize),
    Writes(Vec<MemoryWrite>),
    Steps(Vec<Executed>),
    Calls(Vec<Call>),
}

impl Batch {
    pub fn count(&self) -> usize {
        match self {
            Self::Count(count) => *count,
            Self::Writes(writes) => writes.len(),
            Self::Steps(steps) => steps.len(),
            Self::Calls(calls) => calls.len(),
        }
    }

    /// The step of one row. It is 0 where rows are only counted.
    #[inline]
    pub(crate) fn step(&self, row: usize) -> u64 {
        match self {
            Self::Count(_) => 0,
            Self::Writes(writes) => writes[row].step,
            Self::Steps(steps) => steps[row].step,
            Self::Calls(calls) => calls[row].step,
        }
    }

    fn reverse(&mut self) {
        match self {
            Self::Count(_) => {}
            Self::Writes(writes) => writes.reverse(),
            Self::Steps(steps) => steps.reverse(),
            Self::Calls(calls) => calls.reverse(),
        }
    }
}

/// Is told the step that long work has reached, and stops it with an error.
pub type Pulse<'a> = &'a dyn Fn(Step) -> Result<()>;

/// Gives the rows of one run. It may be started again and again, as the inner table of a join is.
pub trait Scanner: Send {
    /// Drops what is left of the last scan.
    fn start(&mut self, wanted: Wanted);

    fn next(&mut self, pulse: Pulse) -> Result<Option<Batch>>;
}

/// Finds places in a run's machine as it is at the end, or earlier if they are gone by then.
pub trait Locator: Send {
    /// The address of the routine that holds an instruction.
    fn routine(&mut self, pc: u64) -> Result<Option<u64>>;

    /// The address that a write to an expression has, if it lies in memory.
    fn address(&mut self, expression: &str) -> Result<Option<u64>>;
}
