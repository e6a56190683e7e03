//! Lines the ticks of two runs up, a window at a time.

use tracedb_model::{Result, Source, Step};

use super::blind_spots::BlindSpots;
use super::clock::Clocks;
use super::last_pass::LastPass;
use super::lulls::SharedLull;
use super::offset;
use super::resync::{Resync, Slip};
use super::states::{Scan, is_known_in};
use super::window::{Moment, Stretch, Window};
use crate::diff::differences::ending::{END, STOPPED, is_waived};
use crate::diff::ledger::{Item, Ledger, Progress, Why};
use crate::diff::pairing::Pairing;
use crate::diff::tally::Tally;
use crate::diff::{Align, Both, LEFT, RIGHT, SIDES, try_both};

const STRETCHES_MAX: usize = 1 << 14;
/// After the runs were lined up again, the next slip may be near, and a long window wasted.
const FIRST_WINDOW_AFTER_RESYNC: u64 = 64;
/// What the ledger calls a run's steps.
const STEPS: &str = "steps";

/// A window, how its states compare, and the slip that ends it if one does.
pub struct Aligned<'a> {
    pub window: Window,
    pub scan: Scan<'a>,
    pub slip: Option<Slip>,
}

/// How far the runs have been lined up.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    /// What follows the last window.
    pub end: Moment,
    /// The ticks that each run has from there on.
    pub left_over: Both<u64>,
    /// The place at which the runs' ends were compared, after their last aligning events.
    pub tail: Option<u64>,
    /// Whether the runs' ends were not compared, since one of them has no sample there.
    pub is_tail_unsampled: bool,
}

pub struct Windows<'a> {
    pairing: &'a Pairing<'a>,
    tally: &'a Tally,
    pub clocks: Clocks<'a>,
    next: Moment,
    /// The most ticks that the next window may have.
    length_max: u64,
    resync: Option<Resync>,
    /// By pair. It is empty until the first slip, since only then do windows get short.
    lulls: Vec<SharedLull>,
    tail: Option<u64>,
    is_tail_unsampled: bool,
    /// Whether a rule has been counted for leaving out the runs' ends.
    is_tail_waived: bool,
    blind_spots: BlindSpots,
    /// Where ticks are no steps: how many steps of each run have been lined up, and the last.
    step_counts: Both<u64>,
    last_steps: Both<Option<u64>>,
    /// The pairs, in order, that neither run has given a value at any moment so far.
    pub never_known: Vec<usize>,
    /// All stretches so far, if a map is wanted. Neighbours are joined, so `steps` says nothing.
    pub kept: Option<Vec<Stretch>>,
}

impl<'a> Windows<'a> {
    pub fn new(pairing: &'a Pairing<'a>, tally: &'a Tally) -> Result<Self> {
        let options = pairing.options;
        let mut clocks = Clocks::new(pairing, tally)?;
        if options.find_offset {
            clocks.start = offset::find(pairing, &mut clocks)?;
        }
        let resyncs = options.all && !options.keeps_alignment && !pairing.is_sampled();
        let pairs = pairing.pairs();
        let is_counted = |pair: &usize| !pairs[*pair].is_surplus() && !pairing.is_first_edition();
        Ok(Self {
            never_known: (0..pairs.len()).filter(is_counted).collect(),
            pairing,
            tally,
            next: Moment { place: 0, ticks: clocks.start },
            clocks,
            length_max: u64::MAX,
            resync: resyncs.then(Resync::default),
            lulls: Vec::new(),
            tail: None,
            is_tail_unsampled: false,
            is_tail_waived: false,
            blind_spots: BlindSpots::new(pairing)?,
            step_counts: [0; 2],
            last_steps: [None; 2],
            kept: None,
        })
    }

    pub fn reach(&self) -> Reach {
        let left_over =
            SIDES.map(|side| self.clocks[side].ticks.end.saturating_sub(self.next.ticks[side]));
        Reach {
            end: self.next,
            left_over,
            tail: self.tail,
            is_tail_unsampled: self.is_tail_unsampled,
        }
    }

    /// There is no further window once either run has ended.
    pub fn next(&mut self) -> Result<Option<Aligned<'a>>> {
        let Some(mut window) = self.line_up()? else { return Ok(None) };
        let mut scan = Scan::new(self.pairing, &window, &self.clocks, &mut self.lulls)?;
        let mut slip = None;
        if let Some(resync) = &mut self.resync
            && self.tail.is_none()
        {
            slip = resync.find(self.pairing, &window, &scan, &mut self.clocks)?;
            if let Some(Slip { from, to }) = slip {
                window.cut(from.place);
                self.lulls.resize(self.pairing.pairs().len(), SharedLull::default());
                scan = Scan::new(self.pairing, &window, &self.clocks, &mut self.lulls)?;
                self.next = Moment { place: from.place, ticks: to };
                self.length_max = FIRST_WINDOW_AFTER_RESYNC;
            }
            resync.remember(self.pairing, &scan);
        }
        if self.tail.is_some() && self.pairing.is_by_game_tick() {
            let last_pass = LastPass::of(self.pairing)?;
            scan.disagreements.retain(|it| !last_pass.is_unread(it.pair as usize));
            self.find_known(&window, |pair| !last_pass.is_unread(pair))?;
        } else {
            self.find_known(&window, |_| true)?;
            self.blind_spots.add_gaps(&window, &self.clocks)?;
        }
        self.blind_spots.add_labels(&scan);
        self.note(&window);
        Ok(Some(Aligned { window, scan, slip }))
    }

    fn find_known(&mut self, window: &Window, is_compared: impl Fn(usize) -> bool) -> Result<()> {
        for pair in std::mem::take(&mut self.never_known) {
            let is_known = match self.lulls.get(pair) {
                _ if !is_compared(pair) => false,
                Some(lull) if lull.covers(window) => lull.is_known,
                _ => is_known_in(window, &self.clocks, pair)?,
            };
            if !is_known {
                self.never_known.push(pair);
            }
        }
        Ok(())
    }

    /// Lines up all that is left, without looking for slips.
    pub fn pass_the_rest(&mut self) -> Result<()> {
        while let Some(window) = self.line_up()? {
            self.note(&window);
        }
        Ok(())
    }

    fn note(&mut self, window: &Window) {
        for stretch in &window.stretches {
            for side in SIDES {
                let step = Some(stretch.steps[side]);
                self.step_counts[side] += u64::from(self.last_steps[side] != step);
                self.last_steps[side] = step;
            }
            let Some(kept) = &mut self.kept else { continue };
            match kept.last_mut() {
                Some(last) if last.moment(last.length) == stretch.start => {
                    last.length += stretch.length
                }
                _ => kept.push(*stretch),
            }
        }
    }

    fn line_up(&mut self) -> Result<Option<Window>> {
        self.pairing.options.check_interrupt()?;
        let first = self.next;
        let mut room = self.length_max;
        self.length_max = self.length_max.saturating_mul(4);
        let mut stretches: Vec<Stretch> = Vec::new();
        let mut chunk_ends = None;
        while room > 0 && stretches.len() < STRETCHES_MAX {
            let Some(mut length) = self.go_to_compared()? else { break };
            let steps = try_both(|side| self.clocks[side].chunk_step(self.next.ticks[side]))?;
            let ends = match chunk_ends {
                Some(ends) => ends,
                None => *chunk_ends.insert(self.chunk_ends(steps)?),
            };
            for side in SIDES {
                length = length.min(room).min(ends[side].saturating_sub(steps[side]));
            }
            if length == 0 {
                break;
            }
            let stretch = Stretch { start: self.next, steps, length };
            self.next = stretch.moment(length);
            room -= length;
            stretches.push(stretch);
        }
        if self.next == first {
            return self.line_up_tails();
        }
        Ok(Some(Window { stretches, end: self.next }))
    }

    /// The step after the chunk that holds each of `steps`.
    fn chunk_ends(&self, steps: Both<u64>) -> Result<Both<u64>> {
        if self.pairing.pairs().is_empty() {
            return Ok([u64::MAX; 2]);
        }
        try_both(|side| Ok(self.clocks[side].chunks.at(steps[side])?.span.last_step + 1))
    }

    /// Passes what is dropped or not sampled, and says how many ticks from there on are compared.
    fn go_to_compared(&mut self) -> Result<Option<u64>> {
        loop {
            let kept = try_both(|side| self.clocks[side].kept_from(self.next.ticks[side]))?;
            let ticks = SIDES.map(|side| kept[side].start);
            self.next.ticks = ticks;
            let lengths = kept.map(|kept| kept.end.saturating_sub(kept.start));
            let length = lengths[LEFT].min(lengths[RIGHT]);
            if length == 0 {
                return Ok(None);
            }
            let waits =
                try_both(|side| Ok(self.clocks[side].next_sampled(ticks[side])? - ticks[side]))?;
            let wait = waits[LEFT].max(waits[RIGHT]).min(length);
            if wait == 0 {
                let is_unbroken = self.pairing.unit == Align::Step && !self.pairing.is_sampled();
                return Ok(Some(if is_unbroken { length } else { 1 }));
            }
            self.next.ticks = ticks.map(|tick| tick + wait);
        }
    }

    /// What follows the last aligning event of each run is one more moment, if there is any.
    fn line_up_tails(&mut self) -> Result<Option<Window>> {
        let pairing = self.pairing;
        let may_have_tails = matches!(pairing.unit, Align::Event(_))
            && !pairing.is_first_edition()
            && !self.is_tail_waived
            && !self.is_cut_at_tick()
            && self.tail.is_none()
            && self.reach().left_over == [0; 2];
        if !may_have_tails || !(self.has_tail(LEFT)? || self.has_tail(RIGHT)?) {
            return Ok(None);
        }
        if is_waived(pairing, self.tally, END) {
            self.is_tail_waived = true;
            return Ok(None);
        }
        let steps = pairing.runs.map(|run| run.info().steps);
        if try_both(|side| pairing.runs[side].is_sampled_at(Step(steps[side])))? != [true; 2] {
            self.is_tail_unsampled = true;
            return Ok(None);
        }
        let stretch = Stretch { start: self.next, steps, length: 1 };
        self.clocks[LEFT].add_tail();
        self.clocks[RIGHT].add_tail();
        self.tail = Some(self.next.place);
        self.next = stretch.moment(1);
        Ok(Some(Window { stretches: vec![stretch], end: self.next }))
    }

    /// Whether a recorder stopped a game at its last tick. How far it got beyond that depends on
    /// its source, so only two runs of one machine that were both stopped have ends to compare.
    fn is_cut_at_tick(&self) -> bool {
        let pairing = self.pairing;
        let outcomes = pairing.runs.map(|run| run.info().outcome.as_ref());
        let are_stopped = outcomes.map(|outcome| outcome.is_some_and(|it| it.status == STOPPED));
        let [left, right] = pairing.runs.map(|run| &run.info().machine);
        let is_one_machine = left == right && pairing.source(LEFT) == Source::Machine;
        let are_stopped_alike = are_stopped == [true; 2] && is_one_machine;
        pairing.is_by_game_tick() && are_stopped.contains(&true) && !are_stopped_alike
    }

    fn has_tail(&mut self, side: usize) -> Result<bool> {
        let clock = &mut self.clocks[side];
        let run = clock.run;
        let end = clock.ticks.end;
        if clock.step(end - 1)? < run.info().steps {
            return Ok(true);
        }
        for (kind, count) in run.event_counts() {
            if count > 0 && clock.tick_of(&run.events(kind).get_without_payload(count - 1)?)? >= end
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Accounts for the moments at which signals only seemed to be compared.
    pub fn account_for_blind_spots(&self, ledger: &mut Ledger) {
        self.blind_spots.account(self.pairing, &self.never_known, ledger);
    }

    /// Accounts for each run's steps, up to `stop` if the reader stopped. Gives their totals.
    pub fn account(&self, stop: Option<Moment>, unread: Why, ledger: &mut Ledger) -> Both<u64> {
        let end = match stop {
            Some(stop) if stop.place < self.next.place => {
                Moment { place: stop.place + 1, ticks: stop.ticks.map(|tick| tick + 1) }
            }
            _ => self.next,
        };
        SIDES.map(|side| {
            let clock = &self.clocks[side];
            if self.pairing.unit != Align::Step {
                let total = clock.run.info().steps + 1;
                let compared = self.step_counts[side].min(end.place);
                ledger.compare(side, Item::Step, compared);
                ledger.leave_out(side, Item::Step, STEPS, total - compared, Why::BetweenMoments);
                return total;
            }
            let skipped = self.clocks.start[side];
            let progress = Progress {
                compared: end.place,
                skipped,
                passed_over: end.ticks[side] - skipped - end.place,
                unread: clock.ticks.end.saturating_sub(end.ticks[side]),
                ..Progress::default()
            };
            ledger.settle(side, Item::Step, STEPS, progress, unread);
            clock.ticks.end
        })
    }
}
