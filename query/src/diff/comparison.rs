//! A comparison that can be asked about any moment, for a viewer or a report.

use std::ops::{ControlFlow, Range, RangeInclusive};
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::{Result, Value};
use tracedb_store::Run;

use super::alignment::chunks::Chunks;
use super::alignment::last_pass::LastPass;
use super::alignment::states::likeness;
use super::alignment::window::Moment;
use super::differences::{Body, Differences, Found};
use super::leniency::Likeness;
use super::pairing::Pairing;
use super::pairing::signals::Pair;
use super::tally::Tally;
use super::{
    Alignment, Category, Difference, LEFT, Options, PairedBy, RIGHT, SIDES, StepRange, Verdict,
    summing, try_both, with_differences, with_plain_start,
};

/// About so many differences are kept on either side of the last row that was asked about.
const KEPT_EACH_WAY: usize = 10_000;

/// A signal of the left, and the right's signal that it is compared with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SignalPair {
    /// The `what` of its differences.
    pub what: String,
    /// Each run's own name for the signal that it stores.
    pub left: String,
    pub right: String,
    pub by: PairedBy,
    /// The user's name for it, if `what` is the machine's.
    pub symbol: Option<String>,
    /// Another pair that holds the same value under a better name.
    pub twin_of: Option<String>,
    /// The `map`, `mask` and `tolerance` rules that hold for it.
    pub rules: Vec<String>,
}

/// A pair of signals at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PairState {
    /// What is compared: of a list or a register, just its part.
    pub values: [Value; 2],
    /// In a row that is compared, a pair that does not agree is a difference, or an accepted one.
    pub agrees: bool,
    /// The rule without which it would not agree.
    pub excused_by: Option<String>,
}

/// A verdict, with the pairing and the alignment that it rests on.
pub struct Comparison {
    runs: [Run; 2],
    options: Options,
    verdict: Verdict,
    pairs: Vec<SignalPair>,
    kinds: Vec<[String; 2]>,
    alignment: Alignment,
    /// The place at which the runs' ends are compared, after their last aligning events.
    tail: Option<u64>,
    nearby: Mutex<Nearby>,
}

/// The differences of some rows. There may be millions in all.
#[derive(Default)]
struct Nearby {
    rows: Range<u64>,
    differences: Vec<(RangeInclusive<u64>, Difference)>,
}

impl Comparison {
    /// The alignment has the slips of `options.all` only if that is set.
    pub fn new(left: &Run, right: &Run, options: &Options) -> Result<Self> {
        let runs = [left, right];
        let mut comparison = with_differences(runs, options, |differences| {
            differences.windows.kept = Some(Vec::new());
            let verdict = summing::sum_up(differences)?;
            differences.windows.pass_the_rest()?;
            let pairing = differences.pairing;
            Ok(Self {
                runs: runs.map(Run::clone),
                // Whoever asks later has not been interrupted.
                options: Options { interrupt: None, ..options.clone() },
                verdict,
                pairs: signal_pairs(pairing),
                kinds: pairing.kinds.pairs.clone(),
                alignment: Alignment::new(pairing, &differences.windows),
                tail: differences.windows.reach().tail,
                nearby: Mutex::default(),
            })
        })?;
        comparison.verdict = with_plain_start(comparison.verdict, runs, options)?;
        Ok(comparison)
    }

    pub fn runs(&self) -> &[Run; 2] {
        &self.runs
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn verdict(&self) -> &Verdict {
        &self.verdict
    }

    /// The signals that are compared. The verdict's `uncompared` has all others.
    pub fn pairs(&self) -> &[SignalPair] {
        &self.pairs
    }

    pub fn alignment(&self) -> &Alignment {
        &self.alignment
    }

    /// Each side's name for the kinds of event that are compared one by one.
    pub fn kinds(&self) -> &[[String; 2]] {
        &self.kinds
    }

    /// How each of [`Comparison::pairs`] stands in a row. This reads only that row's states.
    pub fn states_at(&self, row: u64) -> Result<Vec<PairState>> {
        let tally = Tally::new(&self.options);
        let pairing = Pairing::new(self.runs.each_ref(), &self.options, &tally)?;
        let chunks = SIDES.map(|side| Chunks::new(&pairing, side));
        let steps = self.alignment.steps(row)?;
        let is_tail = self.tail.is_some_and(|place| self.alignment.row_of_place(place) == row);
        let mut last_pass = LastPass::default();
        if is_tail && pairing.is_by_game_tick() {
            last_pass = LastPass::of(&pairing)?;
        }
        let mut states = Vec::with_capacity(self.pairs.len());
        for (index, pair) in pairing.pairs().iter().enumerate() {
            let values = try_both(|side| {
                chunks[side].value_at(index, steps[side].0 * pairing.scales[side])
            })?;
            let likeness = likeness(&pairing, pair, &values);
            let excused_by = match likeness {
                Likeness::ExcusedBy(rule) => Some(rule.in_words(&self.options).rule),
                _ => None,
            };
            let agrees = likeness != Likeness::Different || last_pass.is_unread(index);
            states.push(PairState { values, agrees, excused_by });
        }
        Ok(states)
    }

    /// The differences that hold in a row, and that no rule accepts. A signal's has the position at
    /// which its two values began. Extra ticks, and those after the other run's end, show in each of
    /// their rows; files and outcomes show in the last.
    pub fn differences_at(&self, row: u64) -> Result<Vec<Difference>> {
        if self.verdict.equal {
            return Ok(Vec::new());
        }
        let mut nearby = self.nearby.lock().unwrap_or_else(PoisonError::into_inner);
        if !nearby.rows.contains(&row) {
            *nearby = self.walk(|differences| self.read_around(row, differences))?;
        }
        let is_compared = self.alignment.row(row).is_compared;
        let holds = |(rows, difference): &&(RangeInclusive<u64>, Difference)| {
            rows.contains(&row) && (is_compared || difference.category != Category::Signal)
        };
        Ok(nearby
            .differences
            .iter()
            .filter(holds)
            .map(|(_, difference)| difference.clone())
            .collect())
    }

    /// Gives `visit` each difference as [`for_each_difference`](super::for_each_difference) does,
    /// with the first row that it shows in.
    pub fn for_each_difference(
        &self,
        mut visit: impl FnMut(u64, Difference) -> ControlFlow<()>,
    ) -> Result<()> {
        self.walk(|differences| {
            while let Some(found) = differences.next()? {
                if found.is_new && found.accepted_by.is_none() {
                    let difference = differences.describer().describe(&found)?;
                    if visit(*self.rows_of(&found).start(), difference).is_break() {
                        break;
                    }
                }
            }
            Ok(())
        })
    }

    /// The first row in which one of the verdict's differences shows.
    pub fn row_of(&self, difference: &Difference) -> u64 {
        let Moment { place, ticks } = difference.moment;
        let alignment = &self.alignment;
        let row = alignment.row_of_place(place);
        match difference.category {
            Category::File | Category::Ending => alignment.row_count().saturating_sub(1),
            // The verdict's first difference is that of the runs before they are lined up again.
            category if category == Category::Missing || alignment.row(row).ticks != ticks => {
                *alignment.rows_before_place(place).start()
            }
            _ => row,
        }
    }

    /// The rows of one of the verdict's ranges.
    pub fn rows_of_range(&self, range: &StepRange) -> RangeInclusive<u64> {
        let [first, last] = range.places.map(|place| self.alignment.row_of_place(place));
        first..=last
    }

    fn walk<T>(&self, read: impl FnOnce(&mut Differences) -> Result<T>) -> Result<T> {
        with_differences(self.runs.each_ref(), &self.options, read)
    }

    fn rows_of(&self, found: &Found) -> RangeInclusive<u64> {
        let alignment = &self.alignment;
        let last_row = alignment.row_count().saturating_sub(1);
        match found.category() {
            Category::Missing => alignment.rows_before_place(found.at.place),
            Category::File | Category::Ending => last_row..=last_row,
            _ => alignment.row_of_place(found.at.place)..=alignment.row_of_place(found.last.place),
        }
    }

    /// Reads from the start, since where a difference begins decides whether a rule accepts it.
    fn read_around(&self, wanted: u64, differences: &mut Differences) -> Result<Nearby> {
        let mut rows = 0..u64::MAX;
        let mut kept: Vec<(RangeInclusive<u64>, Found)> = Vec::new();
        let mut room = 2 * KEPT_EACH_WAY;
        let mut count_after = 0;
        while let Some(found) = differences.next()? {
            let own = self.rows_of(&found);
            let first = *own.start();
            if first > wanted && count_after >= KEPT_EACH_WAY {
                rows.end = first;
                break;
            }
            count_after += usize::from(first > wanted);
            if found.accepted_by.is_none() {
                kept.push((own, found));
            }
            if kept.len() >= room && first <= wanted {
                rows.start = *kept[kept.len() - KEPT_EACH_WAY].0.start().min(&wanted);
                kept.retain(|(own, _)| *own.end() >= rows.start);
                room = kept.len() + KEPT_EACH_WAY;
            }
        }
        let mut nearby = Nearby { rows, differences: Vec::with_capacity(kept.len()) };
        // Where each pair's last difference is, since the next window may carry it on.
        let mut latest: FxHashMap<usize, usize> = FxHashMap::default();
        for (own, found) in kept {
            if let Body::Signal { pair, .. } = found.body {
                if let (Some(&index), false) = (latest.get(&pair), found.is_new) {
                    let earlier = &mut nearby.differences[index].0;
                    *earlier = *earlier.start()..=*own.end();
                    continue;
                }
                latest.insert(pair, nearby.differences.len());
            }
            nearby.differences.push((own, differences.describer().describe(&found)?));
        }
        Ok(nearby)
    }
}

fn signal_pairs(pairing: &Pairing) -> Vec<SignalPair> {
    let describe = |pair: &Pair| SignalPair {
        what: pair.name().to_owned(),
        left: pair.names[LEFT].to_owned(),
        right: pair.names[RIGHT].to_owned(),
        by: pair.by,
        symbol: pairing.symbol_for(pair.name()),
        twin_of: pair.twin_of.map(str::to_owned),
        rules: pair.leniency().rules().map(|rule| rule.in_words(pairing.options).rule).collect(),
    };
    pairing.pairs().iter().map(describe).collect()
}
