//! Finds where two runs agree again after one has taken extra steps or turns.

use rustc_hash::FxHashMap;
use tracedb_model::Result;

use super::apart::Apart;
use super::clock::Clocks;
use super::nearby;
use super::states::{Disagreement, Scan};
use super::tokens::{self, Reader, mark_hash};
use super::window::{Moment, Window};
use crate::diff::pairing::Pairing;
use crate::diff::{Align, Both, LEFT, RIGHT, SIDES, in_order, try_both};

/// How many tokens must agree.
pub const STATES_AGREEING: usize = 8;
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
#[derive(Clone, Copy)]
pub struct Slip {
    pub from: Moment,
    pub to: Both<u64>,
}

pub struct Resync {
    credit: u64,
    /// No search starts before this place.
    settled_to: u64,
    /// The end of each pair's last disagreement in an earlier window. It is empty until one has any.
    earlier_ends: Vec<Option<u64>>,
}

impl Default for Resync {
    fn default() -> Self {
        Self { credit: CREDIT_MAX, settled_to: 0, earlier_ends: Vec::new() }
    }
}

impl Resync {
    /// The first slip in a window.
    pub fn find(
        &mut self,
        pairing: &Pairing,
        window: &Window,
        scan: &Scan,
        clocks: &mut Clocks,
    ) -> Result<Option<Slip>> {
        let Some(first) = window.stretches.first().map(|stretch| stretch.start.place) else {
            return Ok(None);
        };
        let earned = (window.end.place - first) / TICKS_PER_CREDIT;
        self.credit = CREDIT_MAX.min(self.credit.saturating_add(earned));
        if tokens::are_states(pairing) {
            self.find_among_states(pairing, window, &scan.disagreements, clocks)
        } else if pairing.unit == Align::Step {
            Ok(None)
        } else {
            self.find_among_marks(pairing, window, first, clocks)
        }
    }

    /// Takes in a window as it was finally cut.
    pub fn remember(&mut self, pairing: &Pairing, scan: &Scan) {
        for disagreement in &scan.disagreements {
            self.earlier_ends.resize(pairing.pairs().len(), None);
            self.earlier_ends[disagreement.pair as usize] = Some(disagreement.end);
        }
    }

    fn find_among_states(
        &mut self,
        pairing: &Pairing,
        window: &Window,
        disagreements: &[Disagreement],
        clocks: &mut Clocks,
    ) -> Result<Option<Slip>> {
        if disagreements.is_empty() {
            return Ok(None);
        }
        let pair_count = pairing.pairs().len();
        let mut ends = self.earlier_ends.clone();
        ends.resize(pair_count, None);
        let mut apart = Apart::new(ends);
        for (index, &Disagreement { place, end, pair, .. }) in disagreements.iter().enumerate() {
            // Pairs that differ already say nothing about a slip.
            if place >= self.settled_to && apart.is_fresh(pair as usize, place) {
                self.settled_to = place + 1;
                let later = (disagreements[index..].iter())
                    .take_while(|it| it.place < place + SLIP_LENGTH_MIN)
                    .filter(|it| apart.is_fresh(it.pair as usize, place));
                let lasts =
                    lasts_until(place, later) >= window.end.place.min(place + SLIP_LENGTH_MIN);
                // What is left once the runs have gone their own ways would agree by chance.
                if lasts && apart.count_fresh(place) * 3 >= pair_count * 2 {
                    // With no credit a search reads nothing, so it needs no list.
                    let candidates = if self.credit == 0 { 0..0 } else { 0..pair_count };
                    let fresh: Vec<usize> =
                        candidates.filter(|&pair| apart.is_fresh(pair, place)).collect();
                    if let Some(slip) =
                        self.search(pairing, clocks, window.moment(place), &fresh)?
                    {
                        return Ok(Some(slip));
                    }
                }
            }
            apart.add(pair as usize, end);
        }
        Ok(None)
    }

    fn find_among_marks(
        &mut self,
        pairing: &Pairing,
        window: &Window,
        mut place: u64,
        clocks: &mut Clocks,
    ) -> Result<Option<Slip>> {
        while place.max(self.settled_to) < window.end.place {
            let at = window.moment(place.max(self.settled_to));
            place = at.place + 1;
            let [left, right] =
                try_both(|side| mark_hash(pairing, &mut clocks[side], at.ticks[side]))?;
            if left != right
                && let Some(slip) = self.search(pairing, clocks, at, &[])?
            {
                return Ok(Some(slip));
            }
        }
        Ok(None)
    }

    fn search(
        &mut self,
        pairing: &Pairing,
        clocks: &mut Clocks,
        from: Moment,
        pairs: &[usize],
    ) -> Result<Option<Slip>> {
        let allowed = self.credit.min(REACH);
        let mut budget = allowed;
        let to = agreement(pairing, clocks, from.ticks, pairs, &mut budget)?;
        let spent = allowed - budget;
        if let Some(to) = to {
            let [left, right] = clocks.distances(from.ticks, to)?;
            if left != right {
                self.settled_to = from.place + 1;
                return Ok(Some(Slip { from, to }));
            }
            // It healed with the runs still in step.
            self.settled_to = from.place + left.max(1);
        } else {
            self.settled_to = from.place + SLIP_LENGTH_MIN.max(spent / 64);
        }
        self.credit -= spent;
        Ok(None)
    }
}

/// The place until which one or another of some disagreements lasts from `start`, as far as that
/// matters for a slip.
fn lasts_until<'a>(start: u64, disagreements: impl Iterator<Item = &'a Disagreement>) -> u64 {
    let mut end = start;
    for disagreement in disagreements {
        if disagreement.place > end || end >= start + SLIP_LENGTH_MIN {
            break;
        }
        end = end.max(disagreement.end);
    }
    end
}

/// How far each run goes until they agree again, if a short search shows that they slipped at `at`.
pub fn slip_nearby(
    pairing: &Pairing,
    clocks: &mut Clocks,
    at: Moment,
) -> Result<Option<Both<u64>>> {
    let pairs: Vec<usize> = (0..pairing.pairs().len()).collect();
    let mut budget = REACH_OF_A_HINT;
    let Some(to) = agreement(pairing, clocks, at.ticks, &pairs, &mut budget)? else {
        return Ok(None);
    };
    let distances = clocks.distances(at.ticks, to)?;
    Ok((distances[LEFT] != distances[RIGHT]).then_some(distances))
}

/// The nearest ticks at which the runs agree, by whole states or else by the program counter.
pub fn agreement(
    pairing: &Pairing,
    clocks: &mut Clocks,
    from: Both<u64>,
    pairs: &[usize],
    budget: &mut u64,
) -> Result<Option<Both<u64>>> {
    if !tokens::are_states(pairing) {
        return search(pairing, clocks, from, None, MARKS_AGREEING, budget);
    }
    let agreeing = if pairing.unit == Align::Step { STATES_AGREEING } else { MARKS_AGREEING };
    let is_exact = |pair: &usize| !pairing.pairs()[*pair].leniency().has_tolerance();
    let exact: Vec<usize> = pairs.iter().copied().filter(is_exact).collect();
    if exact.len() < pairs.len()
        && !pairing.is_first_edition()
        && let Some(to) = nearby::search(pairing, clocks, from, pairs, agreeing, budget)?
    {
        return Ok(Some(to));
    }
    let mut second_budget = *budget;
    let hashed = if exact.is_empty() || pairing.is_first_edition() { pairs } else { &exact };
    if let Some(to) = search(pairing, clocks, from, Some(hashed), agreeing, budget)? {
        return Ok(Some(to));
    }
    // A count of cycles never agrees again after extra steps.
    let is_counter = |pair: &&usize| {
        let name = pairing.pairs()[**pair].name();
        PROGRAM_COUNTERS.iter().any(|counter| name.eq_ignore_ascii_case(counter))
    };
    match pairs.iter().find(is_counter) {
        Some(&counter) if pairs.len() > 1 => {
            search(pairing, clocks, from, Some(&[counter]), COUNTERS_AGREEING, &mut second_budget)
        }
        _ => Ok(None),
    }
}

fn search(
    pairing: &Pairing,
    clocks: &mut Clocks,
    from: Both<u64>,
    pairs: Option<&[usize]>,
    agreeing: usize,
    budget: &mut u64,
) -> Result<Option<Both<u64>>> {
    let mut readers = SIDES.map(|side| Reader::new(pairing, side, pairs, from[side]));
    // For each hash of some tokens in a row, the ticks of the first and the second of them.
    let mut seen = Both::<FxHashMap<u64, Both<u64>>>::default();
    let forgets_below = budget.saturating_sub(DETOUR_MAX);
    while *budget > 0 {
        pairing.options.check_interrupt()?;
        *budget -= 1;
        let grams = try_both(|side| readers[side].next_gram(&mut clocks[side], agreeing))?;
        if grams == [None; 2] {
            break;
        }
        for side in SIDES {
            if *budget >= forgets_below
                && let Some(gram) = grams[side]
            {
                seen[side].entry(gram.hash).or_insert(gram.ticks);
            }
        }
        let meeting = |side: usize| {
            let own = grams[side]?;
            Some(meeting_of(in_order(side, own.ticks, *seen[1 - side].get(&own.hash)?)))
        };
        let shift = |to: &Both<u64>| (to[LEFT] - from[LEFT]).abs_diff(to[RIGHT] - from[RIGHT]);
        if let Some(to) = SIDES.into_iter().filter_map(meeting).min_by_key(shift) {
            return Ok(Some(to));
        }
    }
    Ok(None)
}

/// Where two equal rows of tokens are in step, from the ticks of each one's first two. The first
/// token may have lasted longer on one side, so this lines up the second.
pub fn meeting_of(ticks: Both<Both<u64>>) -> Both<u64> {
    let lead = ticks.map(|[first, second]| second - first);
    ticks.map(|[_, second]| second - lead[LEFT].min(lead[RIGHT]))
}
