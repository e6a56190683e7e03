//! Each run's time in the unit of the alignment.

use std::ops::{Index, IndexMut, Range};

use rustc_hash::FxHashMap;
use tracedb_model::{Error, Event, Result, Step, Turn, kinds, near_names};
use tracedb_store::{Events, Run};

use super::chunks::Chunks;
use super::drops::Dropper;
use super::lulls::HashedLull;
use crate::diff::pairing::Pairing;
use crate::diff::tally::Tally;
use crate::diff::{Align, Both, LEFT, RIGHT, try_both};

/// The clocks of both runs, and the ticks that the comparison starts from.
pub struct Clocks<'a> {
    sides: Both<Clock<'a>>,
    pub start: Both<u64>,
}

pub struct Clock<'a> {
    unit: &'a Align,
    tally: &'a Tally,
    pub run: &'a Run,
    pub chunks: Chunks<'a>,
    /// The ticks that the run has.
    pub ticks: Range<u64>,
    /// How many ticks a step lasts, where ticks are steps.
    scale: u64,
    /// The turns' ends, or the aligning events. Tick K is that of event K, from 1, and the tick
    /// after the last of them is the run's end.
    marks: Events,
    /// What `tokens` has made of some aligning events, by tick.
    pub mark_hashes: FxHashMap<u64, u64>,
    /// What `tokens` last made of each pair. It is empty until a search reads states.
    pub pair_hashes: Vec<HashedLull>,
    turn_ends: Events,
    inputs: Events,
    samples: Option<Events>,
    drops: Vec<Dropper<'a>>,
    /// Dropped ticks before this one have been counted for their rules.
    counted_to: u64,
}

impl<'a> Clocks<'a> {
    pub fn new(pairing: &'a Pairing<'a>, tally: &'a Tally) -> Result<Self> {
        let sides = try_both(|side| Clock::new(pairing, tally, side))?;
        let skips = [pairing.options.skip_left, pairing.options.skip_right];
        let start = try_both(|side| {
            let ticks = &sides[side].ticks;
            let skip = skips[side];
            if skip > 0 && skip >= ticks.end - ticks.start {
                return Err(Error::invalid(format!(
                    "skipping {skip} leaves nothing of `{}`, whose last {} is {}",
                    pairing.name(side),
                    pairing.unit,
                    ticks.end - 1
                )));
            }
            Ok(ticks.start + skip)
        })?;
        Ok(Self { sides, start })
    }

    /// Whether skipping has lined one run's opening up with a later turn of the other. Only the
    /// states of those two turns can be compared.
    pub fn start_astride(&self) -> bool {
        *self[LEFT].unit == Align::Turn && (self.start[LEFT] == 0) != (self.start[RIGHT] == 0)
    }

    /// The first tick of a side whose events are compared.
    pub fn first_tick_of_events(&self, side: usize) -> u64 {
        self.start[side] + u64::from(self.start_astride())
    }

    /// How many ticks of a side were passed over at its start.
    pub fn skipped(&self, side: usize) -> u64 {
        self.start[side] - self[side].ticks.start
    }

    pub fn have_drops(&self) -> bool {
        self.sides.iter().any(|clock| !clock.drops.is_empty())
    }

    pub fn steps(&mut self, ticks: Both<u64>) -> Result<Both<u64>> {
        try_both(|side| self[side].step(ticks[side]))
    }

    pub fn turns(&mut self, ticks: Both<u64>) -> Result<Both<u64>> {
        try_both(|side| self[side].turn(ticks[side]))
    }

    /// How many ticks that are not dropped each run has between two moments.
    pub fn distances(&mut self, from: Both<u64>, to: Both<u64>) -> Result<Both<u64>> {
        try_both(|side| self[side].count_kept(from[side]..to[side]))
    }
}

impl<'a> Index<usize> for Clocks<'a> {
    type Output = Clock<'a>;

    fn index(&self, side: usize) -> &Clock<'a> {
        &self.sides[side]
    }
}

impl IndexMut<usize> for Clocks<'_> {
    fn index_mut(&mut self, side: usize) -> &mut Self::Output {
        &mut self.sides[side]
    }
}

impl<'a> Clock<'a> {
    fn new(pairing: &'a Pairing<'a>, tally: &'a Tally, side: usize) -> Result<Self> {
        let run = pairing.runs[side];
        let scale = pairing.scales[side];
        let (marks, ticks) = match &pairing.unit {
            Align::Step => (run.turn_ends(), 0..run.info().steps * scale + 1),
            Align::Turn => (run.turn_ends(), 0..run.info().turns + 1),
            Align::Event(kind) => marks_of(run, aligning_kind(pairing, side, kind))?,
        };
        Ok(Self {
            unit: &pairing.unit,
            tally,
            run,
            chunks: Chunks::new(pairing, side),
            ticks,
            scale,
            marks,
            mark_hashes: FxHashMap::default(),
            pair_hashes: Vec::new(),
            turn_ends: run.turn_ends(),
            inputs: run.events(kinds::INPUT),
            samples: run.info().profile.sampled.then(|| run.events(kinds::SAMPLE)),
            drops: Dropper::all(pairing, side)?,
            counted_to: 0,
        })
    }

    /// Makes the run's end a tick of its own, after its last aligning event.
    pub fn add_tail(&mut self) {
        self.ticks.end = self.marks.len() + 2;
    }

    /// Whether a tick is the end of a run that is aligned by events, or lies beyond it.
    pub fn is_after_marks(&self, tick: u64) -> bool {
        matches!(self.unit, Align::Event(_)) && tick > self.marks.len()
    }

    /// The run's own step at a tick. Past the end, the first that the run lacks.
    pub fn step(&mut self, tick: u64) -> Result<u64> {
        let steps = self.run.info().steps;
        match self.unit {
            Align::Step if self.scale == 1 => Ok(tick),
            _ if tick >= self.ticks.end => Ok(steps + 1),
            Align::Step => Ok(tick / self.scale),
            Align::Turn => self.turn_end(tick),
            Align::Event(_) if self.is_after_marks(tick) => Ok(steps),
            Align::Event(_) => Ok(self.marks.step(tick - 1)?.0),
        }
    }

    /// Where in `chunks` the state of a tick is read.
    pub fn chunk_step(&mut self, tick: u64) -> Result<u64> {
        if *self.unit == Align::Step { Ok(tick) } else { self.step(tick) }
    }

    /// The first step that belongs to a tick.
    pub fn first_step(&mut self, tick: u64) -> Result<u64> {
        match self.unit {
            Align::Turn if tick == 0 => Ok(0),
            Align::Turn if tick < self.ticks.end => Ok(self.inputs.step(tick - 1)?.0),
            _ => self.step(tick),
        }
    }

    pub fn turn_end(&mut self, turn: u64) -> Result<u64> {
        let info = self.run.info();
        if turn < info.turns { Ok(self.turn_ends.step(turn)?.0) } else { Ok(info.steps) }
    }

    pub fn turn(&mut self, tick: u64) -> Result<u64> {
        match self.unit {
            Align::Step => self.turn_ends.count_before(Step(tick.div_ceil(self.scale))),
            Align::Turn => Ok(tick),
            Align::Event(_) if tick == 0 => Ok(0),
            Align::Event(_) if self.is_after_marks(tick) => Ok(self.run.info().turns),
            Align::Event(_) => Ok(self.marks.turn(tick - 1)?.0),
        }
    }

    /// The input that starts a turn.
    pub fn input(&mut self, turn: u64) -> Result<Option<Event>> {
        if turn == 0 || turn > self.inputs.len() {
            return Ok(None);
        }
        self.inputs.get(turn - 1).map(Some)
    }

    /// The aligning event of a tick.
    pub fn mark(&mut self, tick: u64) -> Result<Event> {
        self.marks.get(tick - 1)
    }

    /// The first tick whose state shows what happened at `step`.
    #[inline]
    pub fn tick_at(&mut self, step: u64) -> Result<u64> {
        match self.unit {
            Align::Step => Ok(step.saturating_mul(self.scale)),
            Align::Turn => self.marks.count_before(Step(step)),
            Align::Event(_) => Ok(self.marks.count_before(Step(step))? + 1),
        }
    }

    /// Several turns or marks may share a step, so this needs more than an event's step.
    pub fn tick_of(&mut self, event: &Event) -> Result<u64> {
        match self.unit {
            Align::Step => self.tick_at(event.step.0),
            Align::Turn => Ok(event.turn.0),
            Align::Event(_) => {
                let first = self.marks.count_before(event.step)?;
                let end = self.marks.count_before(event.step.next())?;
                let is_before =
                    |index| Ok(self.marks.get_without_payload(index)?.order < event.order);
                Ok(partition_point(first..end, is_before)? + 1)
            }
        }
    }

    /// How many of `events` belong to the ticks before `tick`.
    pub fn count_before(&mut self, events: &mut Events, tick: u64) -> Result<u64> {
        match self.unit {
            _ if tick == 0 => Ok(0),
            Align::Step => events.count_before(Step(tick.div_ceil(self.scale))),
            Align::Turn => events.count_before_turn(Turn(tick)),
            Align::Event(_) => partition_point(0..events.len(), |index| {
                Ok(self.tick_of(&events.get_without_payload(index)?)? < tick)
            }),
        }
    }

    /// The first tick from `tick` on at which the run's signals hold.
    pub fn next_sampled(&mut self, mut tick: u64) -> Result<u64> {
        while self.samples.is_some() && tick < self.ticks.end {
            let step = self.step(tick)?;
            let samples = self.samples.as_mut().expect("the run is sampled");
            let index = samples.count_before(Step(step))?;
            if index == samples.len() {
                return Ok(self.ticks.end);
            }
            let sampled = samples.step(index)?.0;
            if sampled == step {
                break;
            }
            tick = self.tick_at(sampled)?.max(tick + 1);
        }
        Ok(tick.min(self.ticks.end))
    }

    /// The first ticks from `tick` on that no condition drops: at least one, unless the run ends.
    pub fn kept_from(&mut self, mut tick: u64) -> Result<Range<u64>> {
        'search: while !self.drops.is_empty() && tick < self.ticks.end {
            let step = self.chunk_step(tick)?;
            let mut end = self.ticks.end;
            for dropper in &mut self.drops {
                let (holds, until) = dropper.state_at(&self.chunks, step)?;
                let until = if *self.unit == Align::Step { until } else { tick + 1 };
                if holds {
                    let until = until.min(self.ticks.end);
                    self.tally.add(dropper.rule, until.saturating_sub(tick.max(self.counted_to)));
                    self.counted_to = self.counted_to.max(until);
                    tick = until;
                    continue 'search;
                }
                end = end.min(until);
            }
            return Ok(tick..end);
        }
        Ok(tick..self.ticks.end)
    }

    /// How many of some ticks are not dropped.
    fn count_kept(&mut self, mut ticks: Range<u64>) -> Result<u64> {
        let mut count = 0;
        while ticks.start < ticks.end.min(self.ticks.end) {
            let kept = self.kept_from(ticks.start)?;
            count += kept.end.min(ticks.end).saturating_sub(kept.start);
            ticks.start = kept.end;
        }
        Ok(count)
    }
}

/// The first index for which `is_before` fails.
fn partition_point(
    mut indices: Range<u64>,
    mut is_before: impl FnMut(u64) -> Result<bool>,
) -> Result<u64> {
    while indices.start < indices.end {
        let middle = indices.start.midpoint(indices.end);
        if is_before(middle)? {
            indices.start = middle + 1;
        } else {
            indices.end = middle;
        }
    }
    Ok(indices.start)
}

/// A side's own name for the kind of event that the runs are aligned by.
pub fn aligning_kind<'a>(pairing: &'a Pairing, side: usize, kind: &'a str) -> &'a str {
    let named_on = |named: usize| pairing.kinds.pairs.iter().find(|kinds| kinds[named] == kind);
    named_on(LEFT).or_else(|| named_on(RIGHT)).map_or(kind, |kinds| &kinds[side])
}

/// The aligning events, and their numbers from 1, without those of a preamble.
fn marks_of(run: &Run, kind: &str) -> Result<(Events, Range<u64>)> {
    let mut marks = run.events(kind);
    if marks.is_empty() {
        let near = near_names(kind, run.event_counts().into_keys().chain(["step", "turn"]));
        let name = run.name();
        return Err(Error::not_found(format!("`{name}` has no `{kind}` event to align by{near}")));
    }
    let has_preamble = !run.events(kinds::PREAMBLE).is_empty();
    let opening = if has_preamble { marks.count_before_turn(Turn(1))? } else { 0 };
    let in_preamble = opening > 0 && marks.get_without_payload(opening - 1)?.in_preamble;
    let first = if in_preamble { opening + 1 } else { 1 };
    let ticks = first..marks.len() + 1;
    Ok((marks, ticks))
}
