//! Compares the writes to memory of each tick in order, by address, size and new value.

use std::ops::RangeInclusive;

use tracedb_model::{MemoryWrite, Result, Step, Value};
use tracedb_store::Run;

use super::{Found, Halt, Source, Totals};
use crate::diff::alignment::clock::{Clock, Clocks};
use crate::diff::alignment::window::{Moment, Spot, Window};
use crate::diff::ledger::{Item, Progress};
use crate::diff::pairing::memory::name_of;
use crate::diff::pairing::{MEMORY, Pairing};
use crate::diff::rules::RuleId;
use crate::diff::tally::Tally;
use crate::diff::{Align, Both, Category, Difference, LEFT, RIGHT, SIDES, try_both};

/// The families whose order of bytes is known.
const LOW_BYTE_FIRST: &str = "dos";
const HIGH_BYTE_FIRST: &str = "zmachine";

pub(super) const ONLY_ITS_BYTES: &str = "A rule covers only the bytes that it names, and not all \
    of a wider write; memory[FIRST..LAST] names several.";

struct Queue {
    chunks: Box<dyn Iterator<Item = Result<Vec<MemoryWrite>>>>,
    writes: Vec<MemoryWrite>,
    next: usize,
    /// Writes before this step are skipped.
    first_step: u64,
    progress: Progress,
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
                self.writes = writes?;
                self.next = 0;
                continue;
            };
            match window.spot(side, clock.tick_at(write.step)?) {
                Spot::At(moment) => return Ok(Some((moment, write))),
                Spot::Beyond => return Ok(None),
                Spot::Before(_) => {
                    self.next += 1;
                    self.progress.passed_over += 1;
                }
            }
        }
    }

    fn pass_compared(&mut self, count: usize) {
        self.next += count;
        self.progress.compared += count as u64;
    }
}

pub struct Writes<'a> {
    pairing: &'a Pairing<'a>,
    tally: &'a Tally,
    queues: Both<Queue>,
    count: u64,
}

impl<'a> Writes<'a> {
    pub fn new(pairing: &'a Pairing<'a>, tally: &'a Tally, clocks: &mut Clocks) -> Result<Self> {
        let digests = pairing.runs.map(|run| run.info().digest.as_ref());
        let are_one = digests[LEFT].is_some()
            && digests[LEFT] == digests[RIGHT]
            && clocks.start == [0; 2]
            && !clocks.have_drops();
        let known_equal = if are_one { pairing.runs[LEFT].write_count() } else { 0 };
        let queues = try_both(|side| {
            let start = clocks.first_tick_of_events(side);
            let first_step = if start == 0 || matches!(pairing.unit, Align::Event(_)) {
                0
            } else {
                clocks[side].step(start - 1)? + 1
            };
            let chunks = pairing.runs[side].writes(Step(first_step)..=Step::MAX)?;
            Ok(Queue {
                chunks: Box::new(chunks.take(if are_one { 0 } else { usize::MAX })),
                writes: Vec::new(),
                next: 0,
                first_step,
                progress: Progress { compared: known_equal, ..Progress::default() },
            })
        })?;
        Ok(Self { pairing, tally, queues, count: known_equal })
    }

    /// Passes the equal writes of a window that is one stretch of steps.
    fn pass_equal(&mut self, window: &Window) {
        let ([stretch], Align::Step) = (&window.stretches[..], &self.pairing.unit) else { return };
        let [left, right] = self.queues.each_ref().map(|queue| &queue.writes[queue.next..]);
        let are_equal = |(left, right): &(&MemoryWrite, &MemoryWrite)| {
            let offset = left.step.wrapping_sub(stretch.steps[LEFT]);
            offset < stretch.length
                && right.step == stretch.steps[RIGHT] + offset
                && are_alike(left, right)
        };
        let count = left.iter().zip(right).take_while(are_equal).count();
        self.queues.iter_mut().for_each(|queue| queue.pass_compared(count));
        self.count += count as u64;
    }

    fn describe(&self, writes: Both<Option<MemoryWrite>>) -> Difference {
        let [left, right] = SIDES.map(|side| {
            let run = self.pairing.name(side);
            let Some(MemoryWrite { address, new, bytes, .. }) = writes[side] else {
                return format!("{run} writes nothing");
            };
            let symbol = self.pairing.symbols[side].name_at(address);
            let symbol = symbol.map(|name| format!(" ({name})")).unwrap_or_default();
            let digits = 2 + 2 * usize::from(bytes);
            format!("{run} writes {new:#0digits$X} to {address:#06X}{symbol}")
        });
        let values = writes.map(|write| write.map_or(Value::Unknown, |write| write.new.into()));
        let address = writes.into_iter().flatten().next().unwrap_or_default().address;
        let difference = Difference::new(Category::Write, &name_of(address), values);
        let mut bytes = Vec::new();
        if !self.pairing.is_first_edition() {
            bytes = differing_bytes(self.pairing.runs[LEFT], writes);
        }
        Difference { key: format!("write:{MEMORY}"), bytes, ..difference }
            .saying(format!("{left}; {right}"))
    }

    /// Which sides' writes the globs set aside: one whose every byte they ignore, or two to one
    /// place that differ only in such bytes.
    fn ignored_sides(&self, writes: Both<Option<MemoryWrite>>) -> Both<bool> {
        if !self.pairing.filter.has_globs() {
            return [false; 2];
        }
        let is_ignored = |write: MemoryWrite| {
            if self.pairing.is_first_edition() {
                return self.ignores_all(&[write.address]);
            }
            self.ignores_all(&addresses_of(&write))
        };
        if let Some(ignored) = SIDES.into_iter().find(|&side| writes[side].is_some_and(is_ignored))
        {
            return SIDES.map(|side| side == ignored);
        }
        if self.pairing.is_first_edition() {
            return [false; 2];
        }
        if let [Some(left), Some(right)] = &writes
            && have_one_place(left, right)
            && self.ignores_all(&differing_bytes(self.pairing.runs[LEFT], writes))
        {
            return [true; 2];
        }
        if writes.iter().flatten().any(|write| !self.ignoring(write.address).is_empty()) {
            self.tally.note(ONLY_ITS_BYTES.to_owned());
        }
        [false; 2]
    }

    /// Whether each of some bytes is ignored. If so, that is a match for the rules that do it.
    fn ignores_all(&self, addresses: &[u64]) -> bool {
        let mut rules = Vec::new();
        for &address in addresses {
            let own = self.ignoring(address);
            if own.is_empty() {
                return false;
            }
            for rule in own {
                if !rules.contains(&rule) {
                    rules.push(rule);
                }
            }
        }
        self.tally.add_each(rules.into_iter())
    }

    /// The rules that ignore a byte, by its address or by a symbol.
    fn ignoring(&self, address: u64) -> Vec<RuleId> {
        let pairing = self.pairing;
        let mut rules: Vec<RuleId> = pairing.filter.ignoring(&[&name_of(address)]).collect();
        if let Some(symbol) = pairing.symbols[LEFT].name_at(address) {
            rules.extend(pairing.signal_filter.ignoring(&[&symbol]));
        }
        rules
    }
}

fn addresses_of(write: &MemoryWrite) -> Vec<u64> {
    (0..u64::from(write.bytes.max(1))).map(|offset| write.address.wrapping_add(offset)).collect()
}

fn have_one_place(left: &MemoryWrite, right: &MemoryWrite) -> bool {
    left.address == right.address && left.bytes == right.bytes
}

/// The addresses at which two writes of runs like `run` may leave different bytes.
#[doc(hidden)]
pub fn differing_bytes(run: &Run, writes: [Option<MemoryWrite>; 2]) -> Vec<u64> {
    let (left, right) = match writes {
        [Some(left), Some(right)] if have_one_place(&left, &right) => (left, right),
        _ => return writes.iter().flatten().flat_map(addresses_of).collect(),
    };
    // No run stores its order of bytes. Where the family does not tell it, it may be either.
    let family = run.info().profile.family.as_str();
    let changed = (left.new ^ right.new).to_le_bytes();
    let differs = |place: usize| changed.get(place).is_some_and(|&byte| byte != 0);
    let addresses = addresses_of(&left);
    let mut differing = Vec::new();
    for (offset, &address) in addresses.iter().enumerate() {
        let low_first = family != HIGH_BYTE_FIRST && differs(offset);
        let high_first = family != LOW_BYTE_FIRST && differs(addresses.len() - 1 - offset);
        if low_first || high_first {
            differing.push(address);
        }
    }
    differing
}

#[inline]
fn are_alike(left: &MemoryWrite, right: &MemoryWrite) -> bool {
    left.address == right.address && left.new == right.new && left.bytes == right.bytes
}

fn count_writes(run: &Run, steps: RangeInclusive<u64>) -> Result<u64> {
    let mut count = 0;
    for writes in run.writes(Step(*steps.start())..=Step(*steps.end()))? {
        count += writes?.len() as u64;
    }
    Ok(count)
}

impl<'a> Source<'a> for Writes<'a> {
    fn next(&mut self, window: &Window, clocks: &mut Clocks<'a>) -> Result<Option<Found>> {
        loop {
            self.pairing.options.check_interrupt()?;
            self.pass_equal(window);
            let heads = try_both(|side| self.queues[side].head(side, window, &mut clocks[side]))?;
            let moments = heads.into_iter().flatten().map(|(moment, _)| moment);
            let Some(at) = moments.min_by_key(|moment| moment.place) else { return Ok(None) };
            let writes =
                heads.map(|head| head.filter(|(moment, _)| *moment == at).map(|(_, write)| write));
            let is_equal = matches!(&writes, [Some(left), Some(right)] if are_alike(left, right));
            let are_ignored = if is_equal { [false; 2] } else { self.ignored_sides(writes) };
            if are_ignored.contains(&true) {
                for side in SIDES.into_iter().filter(|&side| are_ignored[side]) {
                    self.queues[side].next += 1;
                    self.queues[side].progress.ignored += 1;
                }
                continue;
            }
            for side in SIDES {
                self.queues[side].pass_compared(usize::from(writes[side].is_some()));
            }
            self.count += 1;
            if !is_equal {
                let steps = clocks.steps(at.ticks)?;
                let steps = SIDES.map(|side| writes[side].map_or(steps[side], |write| write.step));
                let difference = self.describe(writes).at(steps, clocks.turns(at.ticks)?);
                return Ok(Some(Found::new(at, false, difference)));
            }
        }
    }

    fn sum_up(&mut self, halt: Halt, clocks: &mut Clocks<'a>, totals: &mut Totals) -> Result<()> {
        // The writes that were compared after the stop are all in the last window.
        let mut ahead = 0;
        if let Some(stop) = halt.stop {
            let queue = &self.queues[LEFT];
            let last_read = queue.writes[..queue.next].last().map_or(0, |write| write.step);
            let after_stop = clocks[LEFT].step(stop.ticks[LEFT])? + 1;
            ahead = count_writes(self.pairing.runs[LEFT], after_stop..=last_read)?;
        }
        totals.compared.writes = self.count.saturating_sub(ahead);
        for (side, queue) in self.queues.iter().enumerate() {
            let run = self.pairing.runs[side];
            let mut progress = queue.progress;
            progress.compared = progress.compared.saturating_sub(ahead);
            if queue.first_step > 0 {
                progress.skipped = count_writes(run, 0..=queue.first_step - 1)?;
            }
            progress.unread = run.write_count().saturating_sub(progress.read());
            totals.ledger.settle(side, Item::Write, MEMORY, progress, halt.why());
        }
        Ok(())
    }
}
