//! Compares the events of one kind in order, and tells an extra event from a changed one.

use std::collections::VecDeque;

use tracedb_model::{Result, Turn, kinds};
use tracedb_store::Events;

use super::fields::{Kind, STEP, Scrutiny};
use super::seen::Seen;
use super::{Found, Halt, Source, Totals};
use crate::diff::alignment::clock::{Clock, Clocks};
use crate::diff::alignment::window::{Moment, Spot, Window};
use crate::diff::alignment::windows::Reach;
use crate::diff::ledger::{Item, Progress, Why};
use crate::diff::pairing::Pairing;
use crate::diff::tally::Tally;
use crate::diff::{Align, Both, Category, Difference, LEFT, RIGHT, SIDES, try_both};

/// How many events in a row may be extra, before they count as changed.
const LOOK_AHEAD: usize = 16;
const FRAMES_AHEAD: usize = 4;
/// How many events must then agree.
const AGREEING_MIN: usize = 3;
/// Where the hashes say nothing, they are not asked again for this many events.
const HASH_CHECK_PERIOD: u64 = 256;

/// One side's events from the next on.
struct Queue {
    events: Events,
    /// Those that have been read and not yet passed, apart from any of a preamble.
    ahead: VecDeque<Seen>,
    unread: u64,
    progress: Progress,
    has_preamble: bool,
}

impl Queue {
    fn fill(&mut self, count: usize, clock: &mut Clock) -> Result<()> {
        while self.ahead.len() < count && self.unread < self.events.len() {
            let event = self.events.get(self.unread)?;
            if event.in_preamble {
                self.progress.in_preamble += 1;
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

    fn pass_compared(&mut self) {
        self.ahead.pop_front();
        self.progress.compared += 1;
    }

    /// Passes events that are known to be equal, whether or not they have been read.
    fn pass_equal(&mut self, count: u64) {
        let next = self.next_index();
        self.progress.in_preamble -= self.unread - next - self.ahead.len() as u64;
        self.progress.compared += count;
        self.unread = next + count;
        self.ahead.clear();
    }
}

pub struct EventSource<'a> {
    pairing: &'a Pairing<'a>,
    kind: Kind<'a>,
    queues: Both<Queue>,
    /// Whether two events must also fall on the same tick.
    is_timed: bool,
    /// How many events of one side have met one of the other.
    count: u64,
    /// Searching for extra events is left out for this many mismatches, once it has failed.
    searches_to_omit: usize,
    /// When next to ask whether the hashes say that events are equal.
    next_hash_check: u64,
    has_left_over: bool,
}

impl<'a> EventSource<'a> {
    pub fn new(
        pairing: &'a Pairing<'a>,
        tally: &'a Tally,
        names: &'a Both<String>,
        clocks: &mut Clocks<'a>,
    ) -> Result<Self> {
        let kind = Kind::new(pairing, tally, names);
        let mut queues = try_both(|side| {
            let run = pairing.runs[side];
            let mut events = run.events(&names[side]);
            let start = clocks.first_tick_of_events(side);
            let skipped = clocks[side].count_before(&mut events, start)?;
            Ok(Queue {
                events,
                ahead: VecDeque::new(),
                unread: skipped,
                progress: Progress { skipped, ..Progress::default() },
                has_preamble: !run.events(kinds::PREAMBLE).is_empty(),
            })
        })?;
        if pairing.filter.has_globs() {
            queues[LEFT].fill(1, &mut clocks[LEFT])?;
            queues[LEFT].ahead.iter().try_for_each(|seen| kind.meet(seen))?;
        }
        let is_timed =
            !pairing.is_sampled() && (pairing.unit != Align::Step || kind.compares(STEP));
        Ok(Self {
            pairing,
            kind,
            queues,
            is_timed,
            count: 0,
            searches_to_omit: 0,
            next_hash_check: 0,
            has_left_over: false,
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
                Spot::Before(moment) if self.pairing.is_sampled() => {
                    return Ok(Some((moment, true)));
                }
                Spot::Before(_) => {
                    queue.ahead.pop_front();
                    queue.progress.passed_over += 1;
                }
            }
        }
    }

    /// Passes over chunks with one hash, while the runs are in step.
    fn pass_known_equal(&mut self, window: &Window, clocks: &Clocks) -> Result<()> {
        let is_past_preamble = |queue: &Queue| {
            !queue.has_preamble || queue.ahead.front().is_some_and(|seen| seen.event.turn > Turn(0))
        };
        if self.queues[LEFT].next_index() < self.next_hash_check
            || !self.kind.keeps_equals
            || matches!(self.pairing.unit, Align::Event(_))
            || window.end.ticks[LEFT] != window.end.ticks[RIGHT]
            || self.pairing.scales != [1; 2]
            || clocks.have_drops()
            || !self.queues.iter().all(is_past_preamble)
        {
            return Ok(());
        }
        loop {
            let [left, right] = &self.queues;
            let equal =
                left.events.known_equal(left.next_index(), &right.events, right.next_index())?;
            if equal == 0 {
                self.next_hash_check = left.next_index() + HASH_CHECK_PERIOD;
                return Ok(());
            }
            self.count += equal;
            self.queues.iter_mut().for_each(|queue| queue.pass_equal(equal));
        }
    }

    fn heads(&self) -> Both<&Seen> {
        self.queues.each_ref().map(|queue| &queue.ahead[0])
    }

    /// The side whose next event is extra, if the events after it say so.
    fn find_extra(&mut self, within_tick: bool, clocks: &mut Clocks) -> Result<Option<usize>> {
        if self.searches_to_omit > 0 {
            self.searches_to_omit -= 1;
            return Ok(None);
        }
        let most = if self.kind.category == Category::Frame { FRAMES_AHEAD } else { LOOK_AHEAD };
        let lengths = try_both(|side| {
            let queue = &mut self.queues[side];
            queue.fill(most + AGREEING_MIN, &mut clocks[side])?;
            let tick = queue.ahead[0].tick;
            Ok(queue.ahead.iter().take_while(|seen| !within_tick || seen.tick == tick).count())
        })?;
        let scrutinies: &[Scrutiny] = match self.kind.category {
            Category::Draw => &[Scrutiny::Trial, Scrutiny::Shape],
            _ => &[Scrutiny::Trial],
        };
        for &scrutiny in scrutinies {
            for count in 1..=most {
                let guesses =
                    [([count; 2], None), ([count, 0], Some(LEFT)), ([0, count], Some(RIGHT))];
                for (starts, extra) in guesses {
                    if self.agree_from(starts, lengths, scrutiny)? {
                        return Ok(extra);
                    }
                }
            }
        }
        self.searches_to_omit = if lengths.iter().all(|&length| length > most) { most } else { 0 };
        Ok(None)
    }

    /// Whether the events that lie ahead agree, from `starts` on and within `lengths`.
    fn agree_from(
        &self,
        starts: Both<usize>,
        lengths: Both<usize>,
        scrutiny: Scrutiny,
    ) -> Result<bool> {
        let rests = SIDES.map(|side| lengths[side].checked_sub(starts[side]));
        let [Some(left), Some(right)] = rests else { return Ok(false) };
        if left.min(right) < AGREEING_MIN && (left != right || left == 0 && starts != [1, 1]) {
            return Ok(false);
        }
        for offset in 0..left.min(AGREEING_MIN) {
            let both = SIDES.map(|side| &self.queues[side].ahead[starts[side] + offset]);
            if !self.kind.compare(both, scrutiny)?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Compares the next events, of which that of `early` is in the window, and passes them. They
    /// are level if the other is at the same moment.
    fn take(
        &mut self,
        early: usize,
        is_level: bool,
        at: Moment,
        clocks: &mut Clocks,
    ) -> Result<Vec<Difference>> {
        let is_apart = self.is_timed && !is_level;
        if self.queues[1 - early].ahead.is_empty() || is_apart && self.pairing.unit != Align::Step {
            return self.take_extra(early, at, clocks);
        }
        let mismatches = self.kind.compare(self.heads(), Scrutiny::Final)?;
        if let Some(side) = self.extra_side(early, mismatches.is_empty(), is_apart, at, clocks)? {
            return self.take_extra(side, at, clocks);
        }
        let heads = self.heads();
        let mut differences = Vec::new();
        for mismatch in mismatches {
            differences.push(self.kind.describe(heads, mismatch)?);
        }
        if is_apart && (differences.is_empty() || self.kind.wants_all) {
            differences.push(self.kind.describe_timing(heads)?);
        }
        if !differences.is_empty() {
            let (steps, turns) = if is_apart {
                // The later event's own step would put the difference later than it first shows.
                self.position(early, at, clocks)?
            } else {
                (heads.map(|seen| seen.event.step.0), heads.map(|seen| seen.event.turn.0))
            };
            differences = differences.into_iter().map(|it| it.at(steps, turns)).collect();
        }
        self.count += 1;
        self.queues.iter_mut().for_each(Queue::pass_compared);
        Ok(differences)
    }

    /// The side whose next event has no counterpart, if the two next events are not each other's.
    fn extra_side(
        &mut self,
        early: usize,
        are_equal: bool,
        is_apart: bool,
        at: Moment,
        clocks: &mut Clocks,
    ) -> Result<Option<usize>> {
        if !is_apart {
            return if are_equal { Ok(None) } else { self.find_extra(self.is_timed, clocks) };
        }
        let is_extra = if are_equal {
            // It is, if the one after it is no later than the other side's.
            self.queues[early].fill(2, &mut clocks[early])?;
            let wait = self.queues[1 - early].ahead[0].tick - at.ticks[1 - early];
            let second = self.queues[early].ahead.get(1);
            second.is_some_and(|second| second.tick - at.ticks[early] <= wait)
        } else {
            let has_one_shape = self.kind.compare(self.heads(), Scrutiny::Shape)?.is_empty();
            !has_one_shape || self.find_extra(false, clocks)? == Some(early)
        };
        Ok(is_extra.then_some(early))
    }

    fn take_extra(
        &mut self,
        side: usize,
        at: Moment,
        clocks: &mut Clocks,
    ) -> Result<Vec<Difference>> {
        let difference = self.kind.describe_extra(side, &self.queues[side].ahead[0])?;
        let (steps, turns) = self.position(side, at, clocks)?;
        self.queues[side].pass_compared();
        Ok(vec![difference.at(steps, turns)])
    }

    /// The steps and turns of one side's next event, and of that moment of the other side.
    fn position(
        &self,
        side: usize,
        at: Moment,
        clocks: &mut Clocks,
    ) -> Result<(Both<u64>, Both<u64>)> {
        let seen = &self.queues[side].ahead[0];
        let other = 1 - side;
        let mut ticks = at.ticks;
        ticks[other] =
            (at.ticks[other] + seen.tick).saturating_sub(at.ticks[side]).max(clocks.start[other]);
        let mut steps = clocks.steps(ticks)?;
        let mut turns = clocks.turns(ticks)?;
        steps[side] = seen.event.step.0;
        turns[side] = seen.event.turn.0;
        Ok((steps, turns))
    }
}

impl<'a> Source<'a> for EventSource<'a> {
    fn next(&mut self, window: &Window, clocks: &mut Clocks<'a>) -> Result<Option<Found>> {
        loop {
            self.pairing.options.check_interrupt()?;
            self.pass_known_equal(window, clocks)?;
            let heads = try_both(|side| self.head(side, window, &mut clocks[side]))?;
            let order = heads
                .map(|head| head.map_or((u64::MAX, true), |(at, is_early)| (at.place, !is_early)));
            let early = if order[RIGHT] < order[LEFT] { RIGHT } else { LEFT };
            let Some((at, is_early)) = heads[early] else { return Ok(None) };
            let mut behind = self.take(early, order[LEFT] == order[RIGHT], at, clocks)?;
            if !behind.is_empty() {
                let first = Found::new(at, is_early, behind.remove(0));
                return Ok(Some(Found { behind, ..first }));
            }
        }
    }

    fn next_at_end(&mut self, _: Reach, clocks: &mut Clocks<'a>) -> Result<Option<Found>> {
        for (side, queue) in self.queues.iter_mut().enumerate() {
            let clock = &mut clocks[side];
            queue.fill(1, clock)?;
            self.has_left_over |=
                queue.ahead.front().is_some_and(|seen| seen.tick < clock.ticks.end);
        }
        Ok(None)
    }

    fn sum_up(&mut self, halt: Halt, clocks: &mut Clocks<'a>, totals: &mut Totals) -> Result<()> {
        let mut count = self.count;
        for (side, queue) in self.queues.iter_mut().enumerate() {
            let unread = queue.events.len() - queue.unread + queue.ahead.len() as u64;
            let mut progress = Progress { unread, ..queue.progress };
            if let Some(stop) = halt.stop {
                let through = clocks[side].count_before(&mut queue.events, stop.ticks[side] + 1)?;
                progress = progress.stopped_after(through);
                count = count.min(progress.compared);
            }
            let name = &self.kind.names[side];
            totals.ledger.settle(side, Item::Event, name, progress, halt.why());
            if !self.is_timed {
                let why = self.pairing.why_not_field(self.kind.names, STEP).unwrap_or(Why::ByOrder);
                let what = format!("{name}.{STEP}");
                totals.ledger.leave_out(side, Item::Detail, &what, progress.compared, why);
            }
        }
        let compared = &mut totals.compared;
        match self.kind.category {
            Category::Draw => compared.draws += count,
            Category::Text => compared.outputs += count,
            Category::Frame => compared.frames += count.saturating_sub(self.kind.unseen_pictures()),
            _ if self.kind.is_game_tick() => {}
            _ => compared.events += count,
        }
        if self.has_left_over {
            totals.left_over.push(self.kind.category);
        }
        self.kind.sum_up(halt, totals)
    }
}
