//! One run's time in the unit of the alignment. A tick is a step, a turn or an event's number.

use std::ops::Range;
use std::rc::Rc;

use tracedb_model::{Error, Event, Result, SignalId, Step, Turn, Value, kinds, near_names};
use tracedb_store::{Events, Run};

use super::chunks::{Chunks, Decoded};
use super::plan::Plan;
use super::rules::{RuleId, RuleKind, applies_to};
use super::{Align, Condition, LEFT};

pub struct Clock<'a> {
    plan: &'a Plan<'a>,
    pub run: &'a Run,
    pub chunks: Chunks<'a>,
    /// The ticks that the run has.
    pub ticks: Range<u64>,
    marks: Events,
    turn_ends: Events,
    inputs: Events,
    samples: Option<Events>,
    drops: Vec<Dropper<'a>>,
    /// Dropped ticks before this one have been counted for their rules.
    counted_to: u64,
}

/// A condition under which ticks are passed over.
struct Dropper<'a> {
    rule: RuleId,
    condition: &'a Condition,
    signals: Vec<SignalId>,
    /// The steps of one chunk, and those among them at which the condition holds.
    known: Range<u64>,
    holding: Vec<Range<u64>>,
}

impl<'a> Clock<'a> {
    pub fn new(plan: &'a Plan<'a>, side: usize) -> Result<Self> {
        let run = plan.runs[side];
        let (marks, ticks) = match &plan.align {
            Align::Step => (run.turn_ends(), 0..run.info().steps + 1),
            Align::Turn => (run.turn_ends(), 0..run.info().turns + 1),
            Align::Event(kind) => marks_of(plan, side, kind)?,
        };
        let options = plan.options;
        let flags = match side {
            LEFT => RuleKind::DropLeftFlag.number(&options.drop_left),
            _ => RuleKind::DropRightFlag.number(&options.drop_right),
        };
        let rules = RuleKind::Drop.number(&options.rules.drop);
        let rules = rules.filter(|(_, rule)| applies_to(rule.side, side));
        let drops = rules.map(|(id, rule)| (id, &rule.when)).chain(flags);
        Ok(Self {
            plan,
            run,
            chunks: Chunks::new(run),
            ticks,
            marks,
            counted_to: 0,
            turn_ends: run.turn_ends(),
            inputs: run.events(kinds::INPUT),
            samples: run.info().profile.sampled.then(|| run.events(kinds::SAMPLE)),
            drops: drops
                .map(|(id, when)| Dropper::new(plan, side, id, when))
                .collect::<Result<_>>()?,
        })
    }

    /// The step at which the state of a tick is read. Past the end, the first that the run lacks.
    pub fn step(&mut self, tick: u64) -> Result<u64> {
        let steps = self.run.info().steps;
        match self.plan.align {
            Align::Step => Ok(tick),
            _ if tick >= self.ticks.end => Ok(steps + 1),
            Align::Turn => self.turn_end(tick),
            Align::Event(_) => self.marks.step(tick - 1).map(|step| step.0),
        }
    }

    /// The first step that belongs to a tick.
    pub fn first_step(&mut self, tick: u64) -> Result<u64> {
        match self.plan.align {
            Align::Turn if tick == 0 => Ok(0),
            Align::Turn if tick < self.ticks.end => self.inputs.step(tick - 1).map(|step| step.0),
            _ => self.step(tick),
        }
    }

    pub fn turn_end(&mut self, turn: u64) -> Result<u64> {
        let info = self.run.info();
        if turn < info.turns {
            self.turn_ends.step(turn).map(|step| step.0)
        } else {
            Ok(info.steps)
        }
    }

    pub fn turn(&mut self, tick: u64) -> Result<u64> {
        match self.plan.align {
            Align::Step => self.turn_ends.count_before(Step(tick)),
            Align::Turn => Ok(tick),
            Align::Event(_) if tick < self.ticks.end => {
                self.marks.turn(tick - 1).map(|turn| turn.0)
            }
            Align::Event(_) => Ok(self.run.info().turns),
        }
    }

    /// The input that starts a turn.
    pub fn input(&mut self, turn: u64) -> Result<Option<Event>> {
        let index = turn.checked_sub(1).filter(|&index| index < self.inputs.len());
        index.map(|index| self.inputs.get(index)).transpose()
    }

    /// The aligning event of a tick.
    pub fn mark(&mut self, tick: u64) -> Result<Event> {
        self.marks.get(tick - 1)
    }

    /// The first tick whose state shows what happened at `step`.
    #[inline]
    pub fn tick_at(&mut self, step: u64) -> Result<u64> {
        match self.plan.align {
            Align::Step => Ok(step),
            Align::Turn => self.marks.count_before(Step(step)),
            Align::Event(_) => Ok(self.marks.count_before(Step(step))? + 1),
        }
    }

    /// Several turns or marks may share a step, so this needs more than an event's step.
    pub fn tick_of(&mut self, event: &Event) -> Result<u64> {
        match self.plan.align {
            Align::Step => Ok(event.step.0),
            Align::Turn => Ok(event.turn.0),
            Align::Event(_) => {
                let mut low = self.marks.count_before(event.step)?;
                let mut high = self.marks.count_before(event.step + 1)?;
                while low < high {
                    let middle = low + (high - low) / 2;
                    let is_before = self.marks.get_without_payload(middle)?.order < event.order;
                    if is_before { low = middle + 1 } else { high = middle }
                }
                Ok(low + 1)
            }
        }
    }

    /// How many of `events` belong to the ticks before `tick`.
    pub fn count_before(&mut self, events: &mut Events, tick: u64) -> Result<u64> {
        match self.plan.align {
            _ if tick == 0 => Ok(0),
            Align::Step => events.count_before(Step(tick)),
            Align::Turn => events.count_before_turn(Turn(tick)),
            Align::Event(_) => {
                let (mut low, mut high) = (0, events.len());
                while low < high {
                    let middle = low + (high - low) / 2;
                    let is_before = self.tick_of(&events.get_without_payload(middle)?)? < tick;
                    if is_before { low = middle + 1 } else { high = middle }
                }
                Ok(low)
            }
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
            match samples.step(index)? {
                sampled if sampled == Step(step) => break,
                later => tick = self.tick_at(later.0)?.max(tick + 1),
            }
        }
        Ok(tick.min(self.ticks.end))
    }

    pub fn has_drops(&self) -> bool {
        !self.drops.is_empty()
    }

    /// The first ticks from `tick` on that no condition drops: at least one, unless the run ends.
    pub fn kept_from(&mut self, mut tick: u64) -> Result<Range<u64>> {
        'search: while self.has_drops() && tick < self.ticks.end {
            let (step, mut end) = (self.step(tick)?, self.ticks.end);
            for dropper in &mut self.drops {
                let (holds, until) = dropper.state_at(&self.chunks, step)?;
                let until = if self.plan.align == Align::Step { until } else { tick + 1 };
                if holds {
                    let until = until.min(self.ticks.end);
                    self.plan
                        .matches
                        .add(dropper.rule, until.saturating_sub(tick.max(self.counted_to)));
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
    pub fn count_kept(&mut self, mut ticks: Range<u64>) -> Result<u64> {
        let mut count = 0;
        while ticks.start < ticks.end.min(self.ticks.end) {
            let kept = self.kept_from(ticks.start)?;
            count += kept.end.min(ticks.end).saturating_sub(kept.start);
            ticks.start = kept.end;
        }
        Ok(count)
    }
}

/// The aligning events, and their numbers from 1, without those of a preamble.
fn marks_of(plan: &Plan, side: usize, kind: &str) -> Result<(Events, Range<u64>)> {
    let run = plan.runs[side];
    let renamed = plan.kinds.iter().find(|kinds| kinds[LEFT] == kind);
    let mut marks = run.events(renamed.map_or(kind, |kinds| &kinds[side]));
    if marks.is_empty() {
        let near = near_names(kind, run.event_counts().into_keys().chain(["step", "turn"]));
        let name = run.name();
        return Err(Error::not_found(format!("`{name}` has no `{kind}` event to align by{near}")));
    }
    let has_preamble = !run.events(kinds::PREAMBLE).is_empty();
    let opening = if has_preamble { marks.count_before_turn(Turn(1))? } else { 0 };
    let in_preamble = opening > 0 && marks.get_without_payload(opening - 1)?.in_preamble;
    let ticks = if in_preamble { opening + 1 } else { 1 }..marks.len() + 1;
    Ok((marks, ticks))
}

impl<'a> Dropper<'a> {
    fn new(plan: &Plan, side: usize, rule: RuleId, condition: &'a Condition) -> Result<Self> {
        let find = |name: &str| {
            plan.find_signal(side, name).ok_or_else(|| {
                let names = plan.catalogs[side].signals().iter().map(|signal| signal.name.as_str());
                let (run, near) = (plan.name(side), near_names(name, names));
                Error::not_found(format!("`{condition}`: `{run}` has no signal `{name}`{near}"))
            })
        };
        let signals = condition.signals().map(find).collect::<Result<_>>()?;
        Ok(Self { rule, condition, signals, known: 0..0, holding: Vec::new() })
    }

    /// Whether the condition holds at `step`, and a later step before which that stays so.
    fn state_at(&mut self, chunks: &Chunks, step: u64) -> Result<(bool, u64)> {
        if !self.known.contains(&step) {
            self.evaluate(&chunks.at(step)?)?;
        }
        Ok(match self.holding.get(self.holding.partition_point(|steps| steps.end <= step)) {
            Some(steps) if steps.start <= step => (true, steps.end),
            Some(steps) => (false, steps.start),
            None => (false, self.known.end),
        })
    }

    fn evaluate(&mut self, chunk: &Rc<Decoded>) -> Result<()> {
        let series = self.signals.iter().map(|&id| chunk.series(id)).collect::<Result<Vec<_>>>()?;
        let mut values: Vec<Value> = series.iter().map(|series| series.value(0)).collect();
        let mut passed = vec![0; series.len()];
        self.known = chunk.span.first_step..chunk.span.last_step + 1;
        self.holding.clear();
        let mut step = self.known.start;
        while step < self.known.end {
            let mut next = self.known.end;
            for ((series, passed), value) in series.iter().zip(&mut passed).zip(&mut values) {
                while series.column.steps.get(*passed).is_some_and(|&at| at <= step) {
                    *passed += 1;
                    *value = series.value(*passed);
                }
                next = series.column.steps.get(*passed).map_or(next, |&at| at.min(next));
            }
            match self.holding.last_mut() {
                _ if !self.condition.holds(&values) => {}
                Some(last) if last.end == step => last.end = next,
                _ => self.holding.push(step..next),
            }
            step = next;
        }
        Ok(())
    }
}
