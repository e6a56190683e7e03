//! Compares each turn's input, and the text of its reply.

use std::collections::VecDeque;

use tracedb_model::{Event, Result, Step, Turn, Value, kinds};
use tracedb_store::Events;

use super::{Found, Source, passages, show, spell};
use crate::diff::align::{Aligner, Moment, Spot, Window};
use crate::diff::plan::Plan;
use crate::diff::reply::Reply;
use crate::diff::words::have_same_words;
use crate::diff::{Align, Both, Category, Compared, Difference, LEFT, RIGHT, SIDES, try_both};

/// The field of what an outside program wrote once its input had ended.
const FAREWELL: &str = "after_end_of_input";

/// One side's replies, read in order.
struct Speaker {
    outputs: Events,
    next: u64,
    first_step: u64,
    reply: Reply,
    farewell: Reply,
}

impl Speaker {
    fn read(&mut self, turn: u64) -> Result<()> {
        self.reply.clear();
        self.farewell.clear();
        while self.next < self.outputs.len() && self.outputs.turn(self.next)? <= Turn(turn) {
            let event = self.outputs.get(self.next)?;
            self.next += 1;
            if event.turn == Turn(turn) && !event.in_preamble && event.step >= Step(self.first_step)
            {
                let is_farewell = event.fields_json.contains(FAREWELL);
                let part = if is_farewell { &mut self.farewell } else { &mut self.reply };
                part.push(event.step.0, &event.payload);
            }
        }
        Ok(())
    }
}

pub struct Dialogue<'a> {
    plan: &'a Plan<'a>,
    speakers: Both<Speaker>,
    first_turns: Both<u64>,
    /// The next turns to compare, if the runs are not aligned by turn; else the next place.
    next_turns: Both<u64>,
    next_place: u64,
    count: u64,
    /// Each with the tick at which it shows on each side that has one.
    pending: VecDeque<(Difference, Both<Option<u64>>)>,
    has_left_over: bool,
}

impl<'a> Dialogue<'a> {
    pub fn new(plan: &'a Plan<'a>, aligner: &mut Aligner<'a>) -> Result<Self> {
        let mut first_turns = [0; 2];
        let speakers = try_both(|side| {
            let (clock, start) = (&mut aligner.clocks[side], aligner.start[side]);
            let mut first_step = 0;
            if plan.align == Align::Turn {
                first_turns[side] = start;
            } else if start > clock.ticks.start {
                first_step = clock.step(start - 1)? + 1;
                first_turns[side] = clock.run.turn_at(Step(first_step))?.0;
            }
            let (outputs, (reply, farewell)) =
                (clock.run.events(kinds::OUTPUT), Default::default());
            Ok(Speaker { outputs, next: 0, first_step, reply, farewell })
        })?;
        let (next_place, count, pending, has_left_over) = Default::default();
        Ok(Self {
            plan,
            speakers,
            first_turns,
            next_turns: first_turns,
            next_place,
            count,
            pending,
            has_left_over,
        })
    }

    /// Compares turns until one differs or, if they are what is aligned, to the window's end.
    fn fill(&mut self, window: &Window, aligner: &mut Aligner) -> Result<()> {
        let lasts = self.plan.runs.map(|run| run.info().turns);
        let is_by_place = self.plan.align == Align::Turn && !self.plan.is_sampled();
        while self.pending.is_empty() {
            if is_by_place && self.next_place < window.end.place {
                self.next_turns = window.moment(self.next_place).ticks;
                self.next_place += 1;
            } else if is_by_place
                || SIDES.into_iter().any(|side| self.next_turns[side] > lasts[side])
            {
                break;
            }
            let turns = self.next_turns;
            self.next_turns = turns.map(|turn| turn + 1);
            if aligner.starts_astride() && turns.contains(&0) {
                continue;
            }
            self.count += 1;
            let inputs = try_both(|side| aligner.clocks[side].input(turns[side]))?;
            if self.plan.compares_inputs {
                self.compare_inputs(&inputs, aligner)?;
            }
            if self.plan.compares_text {
                self.compare_replies(turns, &inputs, aligner)?;
            }
        }
        Ok(())
    }

    fn compare_inputs(
        &mut self,
        inputs: &Both<Option<Event>>,
        aligner: &mut Aligner,
    ) -> Result<()> {
        let [Some(left), Some(right)] = inputs else { return Ok(()) };
        let both = [left, right];
        let is_skipped =
            SIDES.into_iter().any(|side| both[side].step < Step(self.speakers[side].first_step));
        if is_skipped || left.payload.trim_ascii() == right.payload.trim_ascii() {
            return Ok(());
        }
        let values = both.map(|input| Value::from(spell(&input.payload)));
        let [ours, theirs] =
            SIDES.map(|side| format!("{} in {}", show(&values[side]), self.plan.name(side)));
        let difference = Difference::new(Category::Input, kinds::INPUT, values)
            .saying(format!("input: {ours}, {theirs}"))
            .at(both.map(|input| input.step.0), both.map(|input| input.turn.0));
        let ticks = try_both(|side| aligner.clocks[side].tick_of(both[side]).map(Some))?;
        self.pending.push_back((difference, ticks));
        Ok(())
    }

    fn compare_replies(
        &mut self,
        turns: Both<u64>,
        inputs: &Both<Option<Event>>,
        aligner: &mut Aligner,
    ) -> Result<()> {
        try_both(|side| self.speakers[side].read(turns[side]))?;
        let [left, right] = &self.speakers;
        if left.reply.bytes == right.reply.bytes && left.farewell.bytes == right.farewell.bytes {
            return Ok(());
        }
        let (plan, exact) = (self.plan, self.plan.is_exact());
        for (side, Speaker { reply, farewell, .. }) in self.speakers.iter_mut().enumerate() {
            reply.tidy(plan, side)?;
            if !farewell.bytes.is_empty() {
                farewell.tidy(plan, side)?;
            }
        }
        // A reply that starts like its input may be no echo, so either reading may match.
        let readings = SIDES.map(|side| {
            let Speaker { reply, farewell, .. } = &self.speakers[side];
            let may_echo = !exact && plan.runs[side].info().profile.echoes_input;
            let input = inputs[side].as_ref().filter(|_| may_echo);
            let unechoed = input.and_then(|input| reply.without_echo(&input.payload));
            let mut readings: Vec<Reply> = unechoed.into_iter().chain([reply.clone()]).collect();
            // A machine is stopped at its last prompt, so it has nothing to set against a farewell.
            if !farewell.bytes.is_empty() && !exact && !plan.is_one_family() {
                readings.extend_from_within(..);
                let half = readings.len() / 2;
                readings[..half].iter_mut().for_each(|reading| reading.append(farewell));
            } else {
                readings.iter_mut().for_each(|reading| reading.append(farewell));
            }
            readings
        });
        let matches = |left: &Reply| {
            readings[RIGHT].iter().any(|right| have_same_words([&left.bytes, &right.bytes], exact))
        };
        if readings[LEFT].iter().any(matches) {
            return Ok(());
        }
        let replies = readings.map(|mut readings| readings.swap_remove(0));
        for (difference, written) in self.split(replies) {
            let steps = try_both(|side| {
                written[side].map_or_else(|| aligner.clocks[side].turn_end(turns[side]), Ok)
            })?;
            let ticks = try_both(|side| match plan.align {
                Align::Turn => Ok(Some(turns[side])),
                _ => written[side].map(|step| aligner.clocks[side].tick_at(step)).transpose(),
            })?;
            self.pending.push_back((difference.at(steps, turns), ticks));
        }
        Ok(())
    }

    /// The differences of two replies in order, each with the steps that wrote its first words.
    fn split(&self, mut replies: Both<Reply>) -> Vec<(Difference, Both<Option<u64>>)> {
        let (mut found, exact) = (Vec::new(), self.plan.is_exact());
        for side in SIDES.into_iter().filter(|_| !exact) {
            let Some((row, label)) = replies[side].status_row(&replies[1 - side]) else { continue };
            let (name, label) = (self.plan.name(side), spell(label));
            self.plan.note(format!(
                "Only {name} prints a status row; --strip '^.*   {label}.*$' leaves it out."
            ));
            let mut written = [None; 2];
            written[side] = replies[side].step_at(row.start);
            let texts = replies.each_ref().map(|reply| &reply.bytes[..]);
            found.push((passages::status_row(texts, side, row.clone()), written));
            replies[side].cut(&[row]);
        }
        let rows = found.len();
        let texts = replies.each_ref().map(|reply| &reply.bytes[..]);
        for (difference, offsets) in passages::differences(texts, exact) {
            found.push((
                difference,
                SIDES.map(|side| offsets[side].and_then(|at| replies[side].step_at(at))),
            ));
        }
        found.rotate_left(rows);
        if rows > 0 && self.plan.align != Align::Turn {
            found.sort_by_key(|(_, written)| written.iter().flatten().min().copied());
        }
        found
    }
}

impl<'a> Source<'a> for Dialogue<'a> {
    fn next(&mut self, window: &Window, aligner: &mut Aligner<'a>) -> Result<Option<Found>> {
        self.fill(window, aligner)?;
        let Some((_, ticks)) = self.pending.front() else { return Ok(None) };
        let spots = SIDES.into_iter().filter_map(|side| match window.spot(side, ticks[side]?) {
            Spot::At(moment) => Some((moment, false)),
            Spot::Before(moment) => Some((moment, true)),
            Spot::Beyond => None,
        });
        let Some((at, is_early)) = spots.min_by_key(|(moment, is_early)| (moment.place, !is_early))
        else {
            return Ok(None);
        };
        Ok(self.pending.pop_front().map(|(difference, _)| Found::new(at, is_early, difference)))
    }

    fn next_at_end(&mut self, aligner: &mut Aligner<'a>) -> Result<Option<Found>> {
        self.fill(&Window { stretches: Vec::new(), end: aligner.next }, aligner)?;
        if let Some((difference, _)) = self.pending.pop_front() {
            return Ok(Some(Found::new(aligner.next, false, difference)));
        }
        let has_more = |side: usize| match self.plan.align {
            Align::Turn => aligner.left_over()[side] > 0,
            _ => self.next_turns[side] <= self.plan.runs[side].info().turns,
        };
        let Some(side) = SIDES.into_iter().find(|&side| !self.has_left_over && has_more(side))
        else {
            return Ok(None);
        };
        self.has_left_over = true;
        // Runs of as many steps may still have taken different numbers of inputs.
        if self.plan.align != Align::Step
            || aligner.left_over() != [0; 2]
            || !self.plan.compares_inputs
        {
            return Ok(None);
        }
        let Some(input) = aligner.clocks[side].input(self.next_turns[side])? else {
            return Ok(None);
        };
        let (mut values, mut steps) = (Both::default(), aligner.next.ticks.map(|tick| tick - 1));
        (values[side], steps[side]) = (spell(&input.payload).into(), input.step.0);
        let summary =
            format!("only {} takes the input {}", self.plan.name(side), show(&values[side]));
        let difference = Difference::new(Category::Input, kinds::INPUT, values).saying(summary);
        Ok(Some(Found::new(aligner.next, false, difference.at(steps, self.next_turns))))
    }

    fn count(
        &mut self,
        stop: Option<Moment>,
        aligner: &mut Aligner<'a>,
        to: &mut Compared,
    ) -> Result<()> {
        let mut count = self.count;
        if let Some(stop) = stop.filter(|stop| stop.place < aligner.next.place) {
            let turn = aligner.clocks[LEFT].turn(stop.ticks[LEFT])?;
            let first_turn = self.first_turns[LEFT] + u64::from(aligner.starts_astride());
            count = count.min((turn + 1).saturating_sub(first_turn));
        }
        let has_opening = self.first_turns.contains(&0) && !aligner.starts_astride();
        to.turns = count.saturating_sub(u64::from(has_opening));
        if self.plan.compares_text {
            to.outputs = count;
        }
        Ok(())
    }

    fn left_over(&self) -> Option<Category> {
        (self.has_left_over && self.plan.compares_text).then_some(Category::Text)
    }
}
