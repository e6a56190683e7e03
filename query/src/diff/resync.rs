//! Finds where two runs agree again after one has taken extra steps or turns.
//!
//! Each run is read as a row of tokens: its distinct states, its inputs or its aligning events.
//! The runs agree again where the same few tokens follow each other at the same distances.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tracedb_model::{Error, Frame, Result, kinds};

use super::align::{Aligner, Moment, Window};
use super::clock::Clock;
use super::plan::Plan;
use super::sources::signals::Signals;
use super::{Align, Both, LEFT, RIGHT, SIDES, try_both};

/// How many tokens must agree.
const STATES_AGREEING: usize = 8;
const MARKS_AGREEING: usize = 3;
/// The program counter alone says less than a whole state does.
const COUNTERS_AGREEING: usize = 32;
const PROGRAM_COUNTERS: [&str; 4] = ["pc", "rip", "eip", "ip"];
/// How many tokens of each side one search reads at most.
const REACH: u64 = 1 << 16;
const REACH_OF_A_HINT: u64 = 1 << 11;
/// In a slip, one run at least goes on within this many tokens. Any later agreement may be a loop.
const DETOUR_MAX: u64 = 256;
/// Searches that fail use up a credit of tokens, which grows by one for so many compared ticks.
const CREDIT_MAX: u64 = 4 * REACH;
const TICKS_PER_CREDIT: u64 = 8;
/// A difference that heals sooner is no slip.
const SLIP_LENGTH_MIN: u64 = 3;

/// The runs fall out of step at one moment, and agree again from two later ticks.
pub struct Slip {
    pub from: Moment,
    pub to: Both<u64>,
}

pub struct Resync {
    credit: u64,
    /// No search starts before this place.
    settled_to: u64,
    /// The place of the next turn or event to check.
    next_place: u64,
}

impl Default for Resync {
    fn default() -> Self {
        Self { credit: CREDIT_MAX, settled_to: 0, next_place: 0 }
    }
}

impl Resync {
    /// The first slip in a window whose signals have been compared.
    pub fn find(
        &mut self,
        plan: &Plan,
        window: &Window,
        signals: &Signals,
        aligner: &mut Aligner,
    ) -> Result<Option<Slip>> {
        let Some(first) = window.stretches.first().map(|stretch| stretch.start.place) else {
            return Ok(None);
        };
        self.credit = CREDIT_MAX
            .min(self.credit.saturating_add((window.end.place - first) / TICKS_PER_CREDIT));
        if !reads_states(plan) {
            self.next_place = first;
            return self.find_among_marks(plan, window, aligner);
        }
        // The end of each pair's last spell. Pairs that differ already say nothing about a slip.
        let mut ends = Vec::new();
        for (index, spell) in signals.spells.iter().enumerate() {
            if ends.is_empty() {
                let end_of = |pair| signals.differed_before(pair, first).then_some(first);
                ends = (0..plan.pairs.len()).map(end_of).collect();
            }
            let differs_already = |end: &Option<u64>| end.is_some_and(|end| end >= spell.place);
            if spell.place >= self.settled_to && !differs_already(&ends[spell.pair as usize]) {
                let later = signals.spells[index..]
                    .iter()
                    .filter(|later| !differs_already(&ends[later.pair as usize]));
                let mut end = spell.place;
                for later in later.take(plan.pairs.len() * SLIP_LENGTH_MIN as usize) {
                    if later.place > end || end >= spell.place + SLIP_LENGTH_MIN {
                        break;
                    }
                    end = end.max(later.end);
                }
                self.settled_to = spell.place + 1;
                if end >= window.end.place.min(spell.place + SLIP_LENGTH_MIN) {
                    let pairs: Vec<_> =
                        (0..ends.len()).filter(|&pair| !differs_already(&ends[pair])).collect();
                    // What is left once the runs have gone their own ways would agree by chance.
                    if pairs.len() * 3 >= ends.len() * 2
                        && let Some(slip) =
                            self.search(plan, aligner, window.moment(spell.place), pairs)?
                    {
                        return Ok(Some(slip));
                    }
                }
            }
            ends[spell.pair as usize] = Some(spell.end);
        }
        Ok(None)
    }

    fn find_among_marks(
        &mut self,
        plan: &Plan,
        window: &Window,
        aligner: &mut Aligner,
    ) -> Result<Option<Slip>> {
        while plan.align != Align::Step && self.next_place.max(self.settled_to) < window.end.place {
            let at = window.moment(self.next_place.max(self.settled_to));
            self.next_place = at.place + 1;
            let [left, right] =
                try_both(|side| mark_hash(plan, &mut aligner.clocks[side], at.ticks[side]))?;
            if left != right
                && let Some(slip) = self.search(plan, aligner, at, Vec::new())?
            {
                return Ok(Some(slip));
            }
        }
        Ok(None)
    }

    fn search(
        &mut self,
        plan: &Plan,
        aligner: &mut Aligner,
        from: Moment,
        pairs: Vec<usize>,
    ) -> Result<Option<Slip>> {
        let mut budget = self.credit.min(REACH);
        let before = budget;
        let to = agreement(plan, aligner, from.ticks, &pairs, &mut budget)?;
        let distances = to.map(|to| aligner.distances(from.ticks, to)).transpose()?;
        match to.zip(distances) {
            Some((to, [left, right])) if left != right => {
                self.settled_to = from.place + 1;
                return Ok(Some(Slip { from, to }));
            }
            Some((_, [healed, _])) => self.settled_to = from.place + healed.max(1),
            None => self.settled_to = from.place + SLIP_LENGTH_MIN.max((before - budget) / 64),
        }
        self.credit -= before - budget;
        Ok(None)
    }
}

/// How far each run goes until they agree again, if a short search shows that they slipped at `at`.
pub fn slip_nearby(plan: &Plan, aligner: &mut Aligner, at: Moment) -> Result<Option<Both<u64>>> {
    let pairs: Vec<usize> = (0..plan.pairs.len()).collect();
    let to = agreement(plan, aligner, at.ticks, &pairs, &mut { REACH_OF_A_HINT })?;
    let distances = to.map(|to| aligner.distances(at.ticks, to)).transpose()?;
    Ok(distances.filter(|[left, right]| left != right))
}

/// The ticks from which two runs that start at different points are in step.
pub fn find_offset(plan: &Plan, aligner: &mut Aligner) -> Result<Both<u64>> {
    let (start, pairs) = (aligner.start, (0..plan.pairs.len()).collect::<Vec<_>>());
    let to = agreement(plan, aligner, start, &pairs, &mut { u64::MAX })?.ok_or_else(|| {
        let ([left, right], unit) = (SIDES.map(|side| plan.name(side)), &plan.align);
        Error::not_found(format!(
            "found no offset by {unit}: nothing near the start of `{left}` or `{right}` occurs in \
             the other; --ignore what always differs, such as a count of cycles"
        ))
    })?;
    // Only the surplus is skipped, so that no difference ahead of the agreement is hidden.
    let common = (to[LEFT] - start[LEFT]).min(to[RIGHT] - start[RIGHT]);
    Ok(to.map(|tick| tick - common))
}

/// Turns are told apart by their inputs, and frames by their pictures if there are no signals.
fn reads_states(plan: &Plan) -> bool {
    let has_inputs = plan.runs.iter().all(|run| run.info().turns > 0);
    !(plan.pairs.is_empty() || plan.align == Align::Turn && has_inputs)
}

/// The nearest ticks at which the runs agree, by whole states or else by the program counter.
fn agreement(
    plan: &Plan,
    aligner: &mut Aligner,
    from: Both<u64>,
    pairs: &[usize],
    budget: &mut u64,
) -> Result<Option<Both<u64>>> {
    if !reads_states(plan) {
        return search(plan, aligner, from, None, MARKS_AGREEING, budget);
    }
    let mut second_budget = *budget;
    let agreeing = if plan.align == Align::Step { STATES_AGREEING } else { MARKS_AGREEING };
    if let Some(to) = search(plan, aligner, from, Some(pairs), agreeing, budget)? {
        return Ok(Some(to));
    }
    // A count of cycles never agrees again after extra steps.
    let is_counter = |pair: &&usize| {
        PROGRAM_COUNTERS.iter().any(|name| plan.pair_name(**pair).eq_ignore_ascii_case(name))
    };
    match pairs.iter().find(is_counter).filter(|_| pairs.len() > 1) {
        Some(&counter) => {
            search(plan, aligner, from, Some(&[counter]), COUNTERS_AGREEING, &mut second_budget)
        }
        None => Ok(None),
    }
}

fn search(
    plan: &Plan,
    aligner: &mut Aligner,
    from: Both<u64>,
    pairs: Option<&[usize]>,
    agreeing: usize,
    budget: &mut u64,
) -> Result<Option<Both<u64>>> {
    let mut readers = SIDES.map(|side| Reader::new(plan, side, pairs, from[side]));
    // For each hash of some tokens in a row, the ticks of the first and the second of them.
    let mut seen = Both::<FxHashMap<u64, Both<u64>>>::default();
    let forgets_below = budget.saturating_sub(DETOUR_MAX);
    while *budget > 0 {
        *budget -= 1;
        let grams = try_both(|side| readers[side].next_gram(&mut aligner.clocks[side], agreeing))?;
        for side in SIDES {
            if let Some((hash, ticks)) = grams[side].filter(|_| *budget >= forgets_below) {
                seen[side].entry(hash).or_insert(ticks);
            }
        }
        let meeting = |side: usize| {
            let (hash, own) = grams[side]?;
            let other = *seen[1 - side].get(&hash)?;
            let both = if side == LEFT { [own, other] } else { [other, own] };
            // The first token may have lasted longer on one side, so line up the second.
            let lead = both.map(|[first, second]| second - first);
            Some(both.map(|[_, second]| second - lead[LEFT].min(lead[RIGHT])))
        };
        let shift = |to: &Both<u64>| (to[LEFT] - from[LEFT]).abs_diff(to[RIGHT] - from[RIGHT]);
        if let Some(to) = SIDES.into_iter().filter_map(meeting).min_by_key(shift) {
            return Ok(Some(to));
        }
        if grams == [None; 2] {
            break;
        }
    }
    Ok(None)
}

fn hash_of(value: impl Hash) -> u64 {
    // States are sums of hashes, which needs more mixing than a table's hash has.
    let hash = FxBuildHasher.hash_one(value);
    let hash = (hash ^ hash >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (hash ^ hash >> 27).wrapping_mul(0x94D0_49BB_1331_11EB)
}

fn mark_hash(plan: &Plan, clock: &mut Clock, tick: u64) -> Result<u64> {
    Ok(match &plan.align {
        Align::Step => 0,
        Align::Turn => hash_of(clock.input(tick)?.as_ref().map(|input| input.payload.trim_ascii())),
        Align::Event(kind) => match clock.mark(tick)? {
            mark if kind == kinds::FRAME && !mark.payload.is_empty() => {
                hash_of(Frame::from_bytes(&mark.payload)?.rgb())
            }
            mark => hash_of((mark.fields_json, mark.payload)),
        },
    })
}

/// Reads one side's tokens, each a tick and a hash.
struct Reader<'a> {
    plan: &'a Plan<'a>,
    side: usize,
    pairs: Option<&'a [usize]>,
    unread_tick: u64,
    /// How many changes of each signal to read next. Most searches end early.
    batch: usize,
    tokens: VecDeque<(u64, u64)>,
    has_ended: bool,
}

impl<'a> Reader<'a> {
    fn new(plan: &'a Plan<'a>, side: usize, pairs: Option<&'a [usize]>, tick: u64) -> Self {
        Self {
            plan,
            side,
            pairs,
            unread_tick: tick,
            batch: 32,
            tokens: VecDeque::new(),
            has_ended: false,
        }
    }

    /// The hash of the next tokens and their distances, and the ticks of the first two. The run's
    /// end is a token, so that a slip shortly before it is found too.
    fn next_gram(&mut self, clock: &mut Clock, length: usize) -> Result<Option<(u64, Both<u64>)>> {
        while self.tokens.len() <= length && !self.has_ended {
            match self.pairs {
                _ if self.unread_tick >= clock.ticks.end => {
                    self.tokens.push_back((clock.ticks.end, 0));
                    self.has_ended = true;
                }
                Some(pairs) if self.plan.align == Align::Step => self.read_steps(clock, pairs)?,
                _ => self.read_mark(clock)?,
            }
        }
        let (Some(&(first, _)), Some(&(second, _))) = (self.tokens.front(), self.tokens.get(1))
        else {
            return Ok(None);
        };
        // A last state alone, however late each run came to it, does not put two runs in step.
        if self.plan.align == Align::Step && self.tokens.len() == 2 {
            return Ok(None);
        }
        let tokens = self.tokens.iter().take(length);
        let hash = tokens
            .fold(0, |hash, &(tick, token)| hash_of((hash, token, tick.saturating_sub(second))));
        self.tokens.pop_front();
        Ok(Some((hash, [first, second])))
    }

    fn value_hash(&self, pair: usize, value: tracedb_model::Value) -> u64 {
        let value = self.plan.pairs[pair].leniency.canonical(value, self.side == LEFT);
        hash_of((pair, value.is_known(), value))
    }

    fn read_mark(&mut self, clock: &mut Clock) -> Result<()> {
        let tick = self.unread_tick;
        self.unread_tick += 1;
        let Some(pairs) = self.pairs else {
            self.tokens.push_back((tick, mark_hash(self.plan, clock, tick)?));
            return Ok(());
        };
        let (step, mut state) = (clock.step(tick)?, 0_u64);
        for &pair in pairs {
            let value = clock.chunks.value_at(self.plan.pairs[pair].ids[self.side], step)?;
            state = state.wrapping_add(self.value_hash(pair, value));
        }
        self.push_state(tick, state);
        Ok(())
    }

    fn push_state(&mut self, tick: u64, state: u64) {
        if self.tokens.back().is_none_or(|&(_, last)| last != state) {
            self.tokens.push_back((tick, state));
        }
    }

    fn read_steps(&mut self, clock: &Clock, pairs: &[usize]) -> Result<()> {
        let from = self.unread_tick;
        let chunk = clock.chunks.at(from)?;
        let mut end = clock.ticks.end.min(chunk.span.last_step + 1);
        let mut all_series = Vec::with_capacity(pairs.len());
        for &pair in pairs {
            let series = chunk.series(self.plan.pairs[pair].ids[self.side])?;
            let passed = series.column.count_through(from);
            end = series.column.steps.get(passed + self.batch).map_or(end, |&step| step.min(end));
            all_series.push((pair, series, passed));
        }
        // What each change adds to the sum of the hashes of all values.
        let mut addends = vec![(from, 0)];
        for (pair, series, passed) in all_series {
            let mut hash = self.value_hash(pair, series.value(passed));
            addends[0].1 = hash.wrapping_add(addends[0].1);
            for (index, &step) in series
                .column
                .steps
                .iter()
                .enumerate()
                .skip(passed)
                .take_while(|(_, step)| **step < end)
            {
                let earlier =
                    std::mem::replace(&mut hash, self.value_hash(pair, series.column.value(index)));
                addends.push((step, hash.wrapping_sub(earlier)));
            }
        }
        addends.sort_by_key(|&(step, _)| step);
        let mut state = 0_u64;
        for at_step in addends.chunk_by(|one, other| one.0 == other.0) {
            state = at_step.iter().fold(state, |state, &(_, addend)| state.wrapping_add(addend));
            self.push_state(at_step[0].0, state);
        }
        (self.unread_tick, self.batch) = (end, (self.batch * 2).min(4096));
        Ok(())
    }
}
