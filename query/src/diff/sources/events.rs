//! Compares the events of one kind in order, and tells an extra event from a changed one.

use std::collections::VecDeque;

use tracedb_model::{Result, Turn, kinds};
use tracedb_store::Events;

use super::fields::{Kind, Scrutiny, Seen};
use super::{Found, Source};
use crate::diff::align::{Aligner, Moment, Spot, Window};
use crate::diff::clock::Clock;
use crate::diff::plan::Plan;
use crate::diff::{Align, Both, Category, Compared, Difference, LEFT, RIGHT, SIDES, try_both};

/// How many events in a row may be extra, before they count as changed.
const LOOK_AHEAD: usize = 16;
/// How many events must then agree.
const AGREEING_MIN: usize = 3;

/// One side's events from the next on.
struct Queue {
    events: Events,
    ahead: VecDeque<Seen>,
    unread: u64,
    /// How many were skipped, dropped or part of a preamble.
    passed_over: u64,
    has_preamble: bool,
}

impl Queue {
    fn fill(&mut self, count: usize, clock: &mut Clock) -> Result<()> {
        while self.ahead.len() < count && self.unread < self.events.len() {
            let event = self.events.get(self.unread)?;
            if event.in_preamble {
                self.passed_over += 1;
            } else {
                self.ahead.push_back(Seen::new(self.unread, clock.tick_of(&event)?, event));
            }
            self.unread += 1;
        }
        Ok(())
    }

    fn next_index(&self) -> u64 {
        self.ahead.front().map_or(self.unread, |seen| seen.index)
    }
}

pub struct EventSource<'a> {
    plan: &'a Plan<'a>,
    kind: Kind<'a>,
    queues: Both<Queue>,
    /// Whether two events must also fall on the same tick.
    is_timed: bool,
    count: u64,
    /// Searching for extra events is left out for this many mismatches, once it has failed.
    searches_to_omit: usize,
    /// When next to ask whether the hashes say that events are equal.
    next_hash_check: u64,
    has_left_over: bool,
}

impl<'a> EventSource<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        names: &'a Both<String>,
        aligner: &mut Aligner<'a>,
    ) -> Result<Self> {
        let kind = Kind::new(plan, names);
        let mut queues = try_both(|side| {
            let mut events = plan.runs[side].events(&names[side]);
            let start = aligner.start[side] + u64::from(aligner.starts_astride());
            let unread = aligner.clocks[side].count_before(&mut events, start)?;
            let has_preamble = !plan.runs[side].events(kinds::PREAMBLE).is_empty();
            Ok(Queue { events, ahead: VecDeque::new(), unread, passed_over: unread, has_preamble })
        })?;
        let options = plan.options;
        if options.only.len() + options.ignore.len() + options.rules.ignore.len() > 0 {
            queues[LEFT].fill(1, &mut aligner.clocks[LEFT])?;
            queues[LEFT].ahead.iter().try_for_each(|seen| kind.meet(seen))?;
        }
        let is_timed = !plan.is_sampled() && (plan.align != Align::Step || kind.compares("step"));
        let (count, searches_to_omit, next_hash_check, has_left_over) = Default::default();
        Ok(Self {
            plan,
            kind,
            queues,
            is_timed,
            count,
            searches_to_omit,
            next_hash_check,
            has_left_over,
        })
    }

    /// Where a side's next event is, and whether it comes before that moment.
    fn head(
        &mut self,
        side: usize,
        window: &Window,
        clock: &mut Clock,
    ) -> Result<Option<(Moment, bool)>> {
        let queue = &mut self.queues[side];
        loop {
            queue.fill(1, clock)?;
            match queue.ahead.front().map_or(Spot::Beyond, |seen| window.spot(side, seen.tick)) {
                Spot::Beyond => return Ok(None),
                Spot::At(moment) => return Ok(Some((moment, false))),
                Spot::Before(moment) if self.plan.is_sampled() => return Ok(Some((moment, true))),
                Spot::Before(_) => {
                    queue.ahead.pop_front();
                    queue.passed_over += 1;
                }
            }
        }
    }

    /// Passes over chunks with one hash, while the runs are in step.
    fn pass_known_equal(&mut self, window: &Window, aligner: &Aligner) -> Result<()> {
        let is_past_preamble = |queue: &Queue| {
            !queue.has_preamble
                || queue.ahead.front().is_some_and(|seen| seen.event.turn > Turn::ZERO)
        };
        if self.queues[LEFT].next_index() < self.next_hash_check
            || !self.kind.keeps_equals
            || matches!(self.plan.align, Align::Event(_))
            || window.end.ticks[LEFT] != window.end.ticks[RIGHT]
            || aligner.clocks.iter().any(Clock::has_drops)
            || !self.queues.iter().all(is_past_preamble)
        {
            return Ok(());
        }
        loop {
            let [left, right] = &self.queues;
            let equal =
                left.events.known_equal(left.next_index(), &right.events, right.next_index())?;
            if equal == 0 {
                self.next_hash_check = left.next_index() + 256;
                return Ok(());
            }
            self.count += equal;
            for queue in &mut self.queues {
                queue.unread = queue.next_index() + equal;
                queue.ahead.clear();
            }
        }
    }

    fn heads(&self) -> Both<&Seen> {
        self.queues.each_ref().map(|queue| &queue.ahead[0])
    }

    /// The side whose next event is extra, if the events after it say so.
    fn find_extra(&mut self, within_tick: bool, aligner: &mut Aligner) -> Result<Option<usize>> {
        if self.searches_to_omit > 0 {
            self.searches_to_omit -= 1;
            return Ok(None);
        }
        let most = if self.kind.category == Category::Frame { 4 } else { LOOK_AHEAD };
        let lengths = try_both(|side| {
            let queue = &mut self.queues[side];
            queue.fill(most + AGREEING_MIN, &mut aligner.clocks[side])?;
            let tick = queue.ahead[0].tick;
            Ok(queue.ahead.iter().take_while(|seen| !within_tick || seen.tick == tick).count())
        })?;
        let agree_from = |starts: Both<usize>, scrutiny| {
            let rests = SIDES.map(|side| lengths[side].checked_sub(starts[side]));
            let [Some(left), Some(right)] = rests else { return Ok(false) };
            if left.min(right) < AGREEING_MIN && (left != right || left == 0 && starts != [1, 1]) {
                return Ok(false);
            }
            for offset in 0..left.min(AGREEING_MIN) {
                let both = SIDES.map(|side| &self.queues[side].ahead[starts[side] + offset]);
                if self.kind.compare(both, scrutiny)?.is_some() {
                    return Ok(false);
                }
            }
            Ok::<_, tracedb_model::Error>(true)
        };
        let scrutinies = [Scrutiny::Trial, Scrutiny::Shape];
        for scrutiny in
            scrutinies.into_iter().take(if self.kind.category == Category::Draw { 2 } else { 1 })
        {
            for count in 1..=most {
                let guesses =
                    [([count; 2], None), ([count, 0], Some(LEFT)), ([0, count], Some(RIGHT))];
                for (starts, extra) in guesses {
                    if agree_from(starts, scrutiny)? {
                        return Ok(extra);
                    }
                }
            }
        }
        self.searches_to_omit = if lengths.iter().all(|&length| length > most) { most } else { 0 };
        Ok(None)
    }

    /// Compares the next events, of which one at least is in the window, and passes them.
    fn take(
        &mut self,
        early: usize,
        is_level: bool,
        at: Moment,
        aligner: &mut Aligner,
    ) -> Result<Option<Difference>> {
        let is_by_step = self.plan.align == Align::Step;
        let is_apart = self.is_timed && !is_level;
        if self.queues[1 - early].ahead.is_empty() || is_apart && !is_by_step {
            return self.take_extra(early, at, aligner).map(Some);
        }
        let mismatch = self.kind.compare(self.heads(), Scrutiny::Final)?;
        let extra = match (&mismatch, is_apart) {
            (None, false) => None,
            (Some(_), false) => self.find_extra(self.is_timed, aligner)?,
            (None, true) => {
                self.queues[early].fill(2, &mut aligner.clocks[early])?;
                let wait = self.queues[1 - early].ahead[0].tick - at.ticks[1 - early];
                let second = self.queues[early].ahead.get(1);
                second.filter(|second| second.tick - at.ticks[early] <= wait).map(|_| early)
            }
            (Some(_), true) => {
                let has_one_shape = self.kind.compare(self.heads(), Scrutiny::Shape)?.is_none();
                (!has_one_shape || self.find_extra(false, aligner)? == Some(early)).then_some(early)
            }
        };
        if let Some(side) = extra {
            return self.take_extra(side, at, aligner).map(Some);
        }
        let heads = self.heads();
        let difference = match mismatch {
            Some(mismatch) => Some(self.kind.describe(heads, mismatch)?),
            None if is_apart => Some(self.kind.describe_timing(heads)?),
            None => None,
        };
        let difference = match difference {
            // Its own step would put the difference later than it first shows.
            Some(difference) if is_apart => Some(self.place(difference, early, at, aligner)?),
            Some(difference) => Some(
                difference
                    .at(heads.map(|seen| seen.event.step.0), heads.map(|seen| seen.event.turn.0)),
            ),
            None => None,
        };
        self.count += 1;
        self.queues.iter_mut().for_each(|queue| drop(queue.ahead.pop_front()));
        Ok(difference)
    }

    fn take_extra(&mut self, side: usize, at: Moment, aligner: &mut Aligner) -> Result<Difference> {
        let difference = self.kind.describe_extra(side, &self.queues[side].ahead[0])?;
        let difference = self.place(difference, side, at, aligner)?;
        self.queues[side].ahead.pop_front();
        Ok(difference)
    }

    /// Puts a difference at one side's next event, and at that moment of the other side.
    fn place(
        &self,
        difference: Difference,
        side: usize,
        at: Moment,
        aligner: &mut Aligner,
    ) -> Result<Difference> {
        let seen = &self.queues[side].ahead[0];
        let mut ticks = at.ticks;
        ticks[1 - side] = (at.ticks[1 - side] + seen.tick)
            .saturating_sub(at.ticks[side])
            .max(aligner.start[1 - side]);
        let (mut steps, mut turns) = (aligner.steps(ticks)?, aligner.turns(ticks)?);
        (steps[side], turns[side]) = (seen.event.step.0, seen.event.turn.0);
        Ok(difference.at(steps, turns))
    }
}

impl<'a> Source<'a> for EventSource<'a> {
    fn next(&mut self, window: &Window, aligner: &mut Aligner<'a>) -> Result<Option<Found>> {
        loop {
            self.pass_known_equal(window, aligner)?;
            let heads = try_both(|side| self.head(side, window, &mut aligner.clocks[side]))?;
            let order = heads
                .map(|head| head.map_or((u64::MAX, true), |(at, is_early)| (at.place, !is_early)));
            let early = if order[RIGHT] < order[LEFT] { RIGHT } else { LEFT };
            let Some((at, is_early)) = heads[early] else { return Ok(None) };
            if let Some(difference) = self.take(early, order[LEFT] == order[RIGHT], at, aligner)? {
                return Ok(Some(Found::new(at, is_early, difference)));
            }
        }
    }

    fn next_at_end(&mut self, aligner: &mut Aligner<'a>) -> Result<Option<Found>> {
        for (queue, clock) in self.queues.iter_mut().zip(&mut aligner.clocks) {
            queue.fill(1, clock)?;
            self.has_left_over |=
                queue.ahead.front().is_some_and(|seen| seen.tick < clock.ticks.end);
        }
        Ok(None)
    }

    fn count(
        &mut self,
        stop: Option<Moment>,
        aligner: &mut Aligner<'a>,
        to: &mut Compared,
    ) -> Result<()> {
        let mut count = self.count;
        for side in SIDES {
            if let (Some(stop), queue) = (stop, &mut self.queues[side]) {
                let through =
                    aligner.clocks[side].count_before(&mut queue.events, stop.ticks[side] + 1)?;
                count = count.min(through.saturating_sub(queue.passed_over));
            }
        }
        *match self.kind.category {
            Category::Draw => &mut to.draws,
            Category::Text => &mut to.outputs,
            Category::Frame => &mut to.frames,
            _ => &mut to.events,
        } += count;
        Ok(())
    }

    fn left_over(&self) -> Option<Category> {
        self.has_left_over.then_some(self.kind.category)
    }
}
