//! Compares the writes to memory of each tick in order, by address, size and new value.

use tracedb_model::{MemoryWrite, Result, Step, Value};

use super::{Found, Source};
use crate::diff::align::{Aligner, Moment, Spot, Window};
use crate::diff::clock::Clock;
use crate::diff::plan::{MEMORY, Plan};
use crate::diff::{Align, Both, Category, Compared, Difference, LEFT, RIGHT, SIDES, try_both};

struct Queue {
    chunks: Box<dyn Iterator<Item = Result<Vec<MemoryWrite>>>>,
    writes: Vec<MemoryWrite>,
    next: usize,
}

impl Queue {
    /// The next write, if it is in the window.
    fn head(
        &mut self,
        side: usize,
        window: &Window,
        clock: &mut Clock,
    ) -> Result<Option<(Moment, MemoryWrite)>> {
        loop {
            let Some(&write) = self.writes.get(self.next) else {
                let Some(writes) = self.chunks.next() else { return Ok(None) };
                (self.writes, self.next) = (writes?, 0);
                continue;
            };
            match window.spot(side, clock.tick_at(write.step)?) {
                Spot::At(moment) => return Ok(Some((moment, write))),
                Spot::Before(_) => self.next += 1,
                Spot::Beyond => return Ok(None),
            }
        }
    }
}

pub struct Writes<'a> {
    plan: &'a Plan<'a>,
    queues: Both<Queue>,
    count: u64,
}

impl<'a> Writes<'a> {
    pub fn new(plan: &'a Plan<'a>, aligner: &mut Aligner) -> Result<Self> {
        let digests = plan.runs.map(|run| run.info().digest.as_ref());
        let are_one = digests[LEFT].is_some()
            && digests[LEFT] == digests[RIGHT]
            && aligner.start == [0; 2]
            && !aligner.clocks.iter().any(Clock::has_drops);
        let queues = try_both(|side| {
            let start = aligner.start[side] + u64::from(aligner.starts_astride());
            let first_step = if start == 0 || matches!(plan.align, Align::Event(_)) {
                0
            } else {
                aligner.clocks[side].step(start - 1)? + 1
            };
            let chunks = plan.runs[side].writes(Step(first_step)..=Step::MAX)?;
            let chunks = Box::new(chunks.take(if are_one { 0 } else { usize::MAX }));
            Ok(Queue { chunks, writes: Vec::new(), next: 0 })
        })?;
        let count = if are_one { plan.runs[LEFT].write_count() } else { 0 };
        Ok(Self { plan, queues, count })
    }

    /// Passes the equal writes of a window that is one stretch of steps.
    fn pass_equal(&mut self, window: &Window) {
        let ([stretch], Align::Step) = (&window.stretches[..], &self.plan.align) else { return };
        let [left, right] = self.queues.each_ref().map(|queue| &queue.writes[queue.next..]);
        let are_equal = |(left, right): &(&MemoryWrite, &MemoryWrite)| {
            let offset = left.step.wrapping_sub(stretch.steps[LEFT]);
            offset < stretch.length
                && right.step == stretch.steps[RIGHT] + offset
                && are_alike(left, right)
        };
        let count = left.iter().zip(right).take_while(are_equal).count();
        self.queues.iter_mut().for_each(|queue| queue.next += count);
        self.count += count as u64;
    }

    fn describe(&self, writes: Both<Option<MemoryWrite>>) -> Difference {
        let [left, right] = SIDES.map(|side| match writes[side] {
            None => format!("{} writes nothing", self.plan.name(side)),
            Some(MemoryWrite { address, new, bytes, .. }) => {
                let symbol = self.plan.symbols[side].name_at(address);
                let symbol = symbol.map(|name| format!(" ({name})")).unwrap_or_default();
                let digits = 2 + 2 * usize::from(bytes);
                format!(
                    "{} writes {new:#0digits$X} to {address:#06X}{symbol}",
                    self.plan.name(side)
                )
            }
        });
        let values = writes.map(|write| write.map_or(Value::Unknown, |write| write.new.into()));
        let address = writes.into_iter().flatten().next().unwrap_or_default().address;
        let difference = Difference::new(Category::Write, &name_of(address), values);
        Difference { key: format!("write:{MEMORY}"), ..difference }
            .saying(format!("{left}; {right}"))
    }

    fn is_ignored(&self, write: &MemoryWrite) -> bool {
        let name = name_of(write.address);
        let symbol = self.plan.symbols[LEFT].name_at(write.address);
        let names = [name.as_str(), symbol.as_deref().unwrap_or(&name)];
        self.plan.filter.ignoring(&names).map(|rule| self.plan.matches.add(rule, 1)).count() > 0
    }
}

fn name_of(address: u64) -> String {
    format!("{MEMORY}[{address:#06x}]")
}

#[inline]
fn are_alike(left: &MemoryWrite, right: &MemoryWrite) -> bool {
    (left.address, left.new, left.bytes) == (right.address, right.new, right.bytes)
}

impl<'a> Source<'a> for Writes<'a> {
    fn next(&mut self, window: &Window, aligner: &mut Aligner<'a>) -> Result<Option<Found>> {
        let has_ignores = self.plan.options.ignore.len() + self.plan.options.rules.ignore.len() > 0;
        loop {
            self.pass_equal(window);
            let heads =
                try_both(|side| self.queues[side].head(side, window, &mut aligner.clocks[side]))?;
            let moments = heads.into_iter().flatten().map(|(moment, _)| moment);
            let Some(at) = moments.min_by_key(|moment| moment.place) else { return Ok(None) };
            let writes =
                heads.map(|head| head.filter(|(moment, _)| *moment == at).map(|(_, write)| write));
            let is_equal = matches!(&writes, [Some(left), Some(right)] if are_alike(left, right));
            let is_ignored =
                |&side: &usize| writes[side].is_some_and(|write| self.is_ignored(&write));
            if let Some(side) =
                SIDES.into_iter().filter(|_| has_ignores && !is_equal).find(is_ignored)
            {
                self.queues[side].next += 1;
                continue;
            }
            SIDES
                .into_iter()
                .for_each(|side| self.queues[side].next += usize::from(writes[side].is_some()));
            self.count += 1;
            if !is_equal {
                let mut steps = aligner.steps(at.ticks)?;
                steps = SIDES.map(|side| writes[side].map_or(steps[side], |write| write.step));
                let difference = self.describe(writes).at(steps, aligner.turns(at.ticks)?);
                return Ok(Some(Found::new(at, false, difference)));
            }
        }
    }

    fn count(
        &mut self,
        stop: Option<Moment>,
        aligner: &mut Aligner<'a>,
        to: &mut Compared,
    ) -> Result<()> {
        to.writes = self.count;
        // The writes that were compared after the stop are all in the last window.
        if let (Some(stop), queue) = (stop, &self.queues[LEFT]) {
            let last_read = queue.writes[..queue.next].last().map_or(0, |write| write.step);
            let later = aligner.clocks[LEFT].step(stop.ticks[LEFT])? + 1..=last_read;
            for writes in self.plan.runs[LEFT].writes(Step(*later.start())..=Step(*later.end()))? {
                to.writes = to.writes.saturating_sub(writes?.len() as u64);
            }
        }
        Ok(())
    }
}
