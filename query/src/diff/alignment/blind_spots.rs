//! Counts the moments at which two signals agree, and may still stand for different things.

use std::collections::{BTreeMap, BTreeSet};

use tracedb_model::{Reading, Result, Source, Value};

use super::clock::Clocks;
use super::last_pass::is_traced;
use super::states::{Scan, for_each_state};
use super::window::Window;
use crate::diff::ledger::{Item, Ledger, Why};
use crate::diff::pairing::Pairing;
use crate::diff::{SIDES, try_both};

/// The moments at which neither run could read a pair.
#[derive(Default)]
struct Gaps {
    pair: usize,
    /// A traced program notes a wild pointer itself. A machine does not tell it from a null one.
    may_be_wild: bool,
    has_been_known: bool,
    null: u64,
    null_or_wild: u64,
}

#[derive(Default)]
pub struct BlindSpots {
    /// For the pairs that may be read through a pointer. A `null` that a source reports is a value.
    gaps: Vec<Gaps>,
    /// By pair and by the side that has the number: how often it met a label of several numbers.
    shared_labels: BTreeMap<(usize, usize), u64>,
}

impl BlindSpots {
    pub fn new(pairing: &Pairing) -> Result<Self> {
        let mut spots = Self::default();
        if pairing.is_first_edition() {
            return Ok(spots);
        }
        let has_traced = try_both(|side| is_traced(pairing, side))?.contains(&true);
        let mut routed: BTreeSet<&str> = BTreeSet::new();
        let machines = SIDES.into_iter().filter(|&side| pairing.source(side) == Source::Machine);
        for watch in machines.flat_map(|side| pairing.runs[side].watches()) {
            if Reading::is_written_in(&watch.expression) {
                routed.insert(&watch.name);
            }
        }
        if !has_traced && routed.is_empty() {
            return Ok(spots);
        }
        for (index, pair) in pairing.pairs().iter().enumerate() {
            let is_routed = pair.names.iter().any(|name| routed.contains(name));
            if (has_traced || is_routed) && !pair.is_surplus() {
                let may_be_wild = is_routed && !pair.names.iter().any(|it| is_in_list(it, &routed));
                spots.gaps.push(Gaps { pair: index, may_be_wild, ..Gaps::default() });
            }
        }
        Ok(spots)
    }

    pub fn add_labels(&mut self, scan: &Scan) {
        for &(pair, side, count) in &scan.shared_labels {
            *self.shared_labels.entry((pair, side)).or_default() += count;
        }
    }

    pub fn add_gaps(&mut self, window: &Window, clocks: &Clocks) -> Result<()> {
        for gaps in &mut self.gaps {
            for_each_state(window, clocks, gaps.pair, |values, count| {
                if values.iter().any(Value::is_known) {
                    gaps.has_been_known = true;
                } else if gaps.has_been_known && gaps.may_be_wild {
                    gaps.null_or_wild += count;
                } else {
                    gaps.null += count;
                }
            })?;
        }
        Ok(())
    }

    /// Pairs that are `never_known`, which are in order, have a reason already.
    pub fn account(&self, pairing: &Pairing, never_known: &[usize], ledger: &mut Ledger) {
        let pairs = pairing.pairs();
        for gaps in self.gaps.iter().filter(|it| never_known.binary_search(&it.pair).is_err()) {
            for side in SIDES {
                let what = pairs[gaps.pair].names[side];
                ledger.leave_out(side, Item::Detail, what, gaps.null, Why::UnknownInBoth);
                ledger.leave_out(side, Item::Detail, what, gaps.null_or_wild, Why::NoLongerRead);
            }
        }
        for (&(pair, side), &count) in &self.shared_labels {
            let what = format!("the number in {}", pairs[pair].names[side]);
            ledger.leave_out(side, Item::Detail, &what, count, Why::SharedLabel);
        }
    }
}

/// A list's `count` says which of its places are empty, and is itself unknown at a wild pointer.
fn is_in_list(name: &str, watched: &BTreeSet<&str>) -> bool {
    name.match_indices('[').any(|(at, _)| {
        let count = format!("{}.count", &name[..at]);
        watched.contains(count.as_str())
    })
}
