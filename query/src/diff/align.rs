//! Lines the ticks of two runs up, a window at a time.

use tracedb_model::{Error, Result};

use super::clock::Clock;
use super::plan::Plan;
use super::{Align, Both, LEFT, RIGHT, SIDES, try_both};

const STRETCHES_MAX: usize = 1 << 14;

/// A tick of each run. Places count the pairs that are compared, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    pub place: u64,
    pub ticks: Both<u64>,
}

/// Ticks that follow each other on both sides. It is longer than one only if they are steps.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub start: Moment,
    pub steps: Both<u64>,
    pub length: u64,
}

/// Stretches whose states lie in one chunk of each run.
#[derive(Debug, Default)]
pub struct Window {
    pub stretches: Vec<Stretch>,
    /// What follows the window.
    pub end: Moment,
}

/// Where one side's tick is in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spot {
    At(Moment),
    /// It is skipped, dropped or not sampled, and this comes next.
    Before(Moment),
    Beyond,
}

impl Stretch {
    fn moment(&self, offset: u64) -> Moment {
        Moment { place: self.start.place + offset, ticks: self.start.ticks.map(|at| at + offset) }
    }
}

impl Window {
    #[inline]
    pub fn spot(&self, side: usize, tick: u64) -> Spot {
        if tick >= self.end.ticks[side] {
            return Spot::Beyond;
        }
        let ends_before = |stretch: &Stretch| stretch.start.ticks[side] + stretch.length <= tick;
        match self.stretches.get(self.stretches.partition_point(ends_before)) {
            None => Spot::Before(self.end),
            Some(stretch) => match tick.checked_sub(stretch.start.ticks[side]) {
                Some(offset) => Spot::At(stretch.moment(offset)),
                None => Spot::Before(stretch.start),
            },
        }
    }

    /// The moment at a place in the window.
    #[inline]
    pub fn moment(&self, place: u64) -> Moment {
        let after = self.stretches.partition_point(|stretch| stretch.start.place <= place);
        let stretch = &self.stretches[after - 1];
        stretch.moment(place - stretch.start.place)
    }

    /// Ends the window just before a place in it.
    pub fn cut(&mut self, place: u64) {
        self.end = self.moment(place);
        self.stretches.retain(|stretch| stretch.start.place < place);
        if let Some(last) = self.stretches.last_mut() {
            last.length = last.length.min(place - last.start.place);
        }
    }
}

pub struct Aligner<'a> {
    plan: &'a Plan<'a>,
    pub clocks: Both<Clock<'a>>,
    /// The ticks that the comparison starts from.
    pub start: Both<u64>,
    pub next: Moment,
}

impl<'a> Aligner<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Result<Self> {
        let clocks = try_both(|side| Clock::new(plan, side))?;
        let skips = [plan.options.skip_left, plan.options.skip_right];
        let start = try_both(|side| {
            let (ticks, skip) = (&clocks[side].ticks, skips[side]);
            if skip > 0 && skip >= ticks.end - ticks.start {
                let (name, unit, last) = (plan.name(side), &plan.align, ticks.end - 1);
                return Err(Error::invalid(format!(
                    "skipping {skip} leaves nothing of `{name}`, whose last {unit} is {last}"
                )));
            }
            Ok(ticks.start + skip)
        })?;
        Ok(Self { plan, clocks, start, next: Moment { place: 0, ticks: start } })
    }

    /// Whether skipping has lined one run's opening up with a later turn of the other. Only the
    /// states of those two turns can be compared.
    pub fn starts_astride(&self) -> bool {
        self.plan.align == Align::Turn && (self.start[LEFT] == 0) != (self.start[RIGHT] == 0)
    }

    pub fn steps(&mut self, ticks: Both<u64>) -> Result<Both<u64>> {
        try_both(|side| self.clocks[side].step(ticks[side]))
    }

    /// How many ticks that are not dropped each run has between two moments.
    pub fn distances(&mut self, from: Both<u64>, to: Both<u64>) -> Result<Both<u64>> {
        try_both(|side| self.clocks[side].count_kept(from[side]..to[side]))
    }

    pub fn turns(&mut self, ticks: Both<u64>) -> Result<Both<u64>> {
        try_both(|side| self.clocks[side].turn(ticks[side]))
    }

    /// The ticks that each run has left, once there is no further window.
    pub fn left_over(&self) -> Both<u64> {
        SIDES.map(|side| self.clocks[side].ticks.end.saturating_sub(self.next.ticks[side]))
    }

    /// Lines up at most `most` further ticks. There is no window once either run has ended.
    pub fn next_window(&mut self, mut most: u64) -> Result<Option<Window>> {
        let first = self.next;
        let mut stretches: Vec<Stretch> = Vec::new();
        let mut last_steps = None;
        while most > 0 && stretches.len() < STRETCHES_MAX {
            let Some(mut length) = self.go_to_compared()? else { break };
            let steps = self.steps(self.next.ticks)?;
            if last_steps.is_none() {
                last_steps = Some(try_both(|side| match self.plan.pairs.len() {
                    0 => Ok(u64::MAX - 1),
                    _ => Ok(self.clocks[side].chunks.at(steps[side])?.span.last_step),
                })?);
            }
            for (last, step) in last_steps.into_iter().flatten().zip(steps) {
                length = length.min(most).min((last + 1).saturating_sub(step));
            }
            if length == 0 {
                break;
            }
            let stretch = Stretch { start: self.next, steps, length };
            self.next = stretch.moment(length);
            most -= length;
            stretches.push(stretch);
        }
        Ok((self.next != first).then_some(Window { stretches, end: self.next }))
    }

    /// Passes what is dropped or not sampled, and says how many ticks from there on are compared.
    fn go_to_compared(&mut self) -> Result<Option<u64>> {
        loop {
            let kept = try_both(|side| self.clocks[side].kept_from(self.next.ticks[side]))?;
            self.next.ticks = SIDES.map(|side| kept[side].start);
            let lengths = kept.map(|kept| kept.end.saturating_sub(kept.start));
            let length = lengths[LEFT].min(lengths[RIGHT]);
            if length == 0 {
                return Ok(None);
            }
            let ticks = self.next.ticks;
            let waits =
                try_both(|side| Ok(self.clocks[side].next_sampled(ticks[side])? - ticks[side]))?;
            match waits[LEFT].max(waits[RIGHT]).min(length) {
                0 if self.plan.align == Align::Step && !self.plan.is_sampled() => {
                    return Ok(Some(length));
                }
                0 => return Ok(Some(1)),
                wait => self.next.ticks = ticks.map(|tick| tick + wait),
            }
        }
    }
}
