//! Chooses the cell from which the next outing starts.
//!
//! It first chooses a sort of cell, so that a sort with very many cannot crowd out the others. A
//! sort whose outings have lately found something gets more. Within it, the cell that was chosen
//! least goes first, and of those the newest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::moves::pick;

pub(crate) type CellId = u32;

/// The sort of a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pool {
    /// A way of a branch.
    Code,
    /// How often one was gone in a beat.
    Counts,
    /// A value of a gauge, or a place.
    Values,
    /// The least or the most of something.
    Records,
    /// The values of two gauges, as one of them changes.
    Pairs,
    /// A fact that holds in this place.
    Place(u32),
}

pub(crate) const SORTS: usize = 6;
/// For each sort, in the order above: its share of the outings.
const SHARES: [f64; SORTS] = [25.0, 5.0, 15.0, 30.0, 10.0, 45.0];
/// The part of its share that a sort keeps when it finds nothing.
const BARREN_SHARE: f64 = 0.4;
/// What is left of a sort's yield after each of its outings.
const YIELD_KEPT: f64 = 0.995;
/// So many cells are compared where one is chosen for its progress.
const RIVALS: usize = 8;

impl Pool {
    pub fn sort(self) -> usize {
        match self {
            Self::Code => 0,
            Self::Counts => 1,
            Self::Values => 2,
            Self::Records => 3,
            Self::Pairs => 4,
            Self::Place(_) => 5,
        }
    }
}

#[derive(Default)]
struct Members {
    all: Vec<CellId>,
    /// Each with how often it was chosen.
    queue: BTreeSet<(u32, Reverse<CellId>)>,
    chosen: u64,
}

#[derive(Default)]
pub(crate) struct Pools {
    members: BTreeMap<Pool, Members>,
    /// The pools of each sort.
    sorts: [Vec<Pool>; SORTS],
    yields: [f64; SORTS],
    /// By cell.
    chosen: Vec<u32>,
}

impl Pools {
    /// Cells are added in the order of their ids. One counts as chosen `handicap` times.
    pub fn add(&mut self, pool: Pool, cell: CellId, handicap: u32) {
        let members = self.members.entry(pool).or_default();
        if members.all.is_empty() {
            self.sorts[pool.sort()].push(pool);
        }
        members.all.push(cell);
        members.queue.insert((handicap, Reverse(cell)));
        self.chosen.push(handicap);
    }

    /// A cell that has a new state is worth trying again.
    pub fn renew(&mut self, pool: Pool, cell: CellId, has_more_merit: bool) {
        let count = if has_more_merit { 0 } else { self.chosen[cell as usize] / 2 };
        self.set_chosen(pool, cell, count);
    }

    pub fn reward(&mut self, pool: Pool, has_found: bool) {
        let own = &mut self.yields[pool.sort()];
        *own = *own * YIELD_KEPT + f64::from(has_found);
    }

    /// Gives a cell, and how often it was chosen before.
    pub fn choose(
        &mut self,
        rng: &mut Rng,
        progress_of: impl Fn(CellId) -> i64,
    ) -> Option<(Pool, CellId, u32)> {
        let pool = self.choose_pool(rng)?;
        let members = self.members.get_mut(&pool)?;
        members.chosen += 1;
        let cell = match rng.u8(..4) {
            0 => *pick(rng, &members.all)?,
            1 | 2 if matches!(pool, Pool::Place(_)) => {
                let rivals = (0..RIVALS).filter_map(|_| pick(rng, &members.all).copied());
                rivals.max_by_key(|&cell| progress_of(cell))?
            }
            _ => members.queue.first()?.1.0,
        };
        let count = self.chosen[cell as usize];
        self.set_chosen(pool, cell, count.saturating_add(1));
        Some((pool, cell, count))
    }

    fn choose_pool(&self, rng: &mut Rng) -> Option<Pool> {
        let best_yield = self.yields.into_iter().fold(f64::MIN_POSITIVE, f64::max);
        let weight = |sort: usize| SHARES[sort] * (BARREN_SHARE + self.yields[sort] / best_yield);
        let sorts = || (0..SORTS).filter(|&sort| !self.sorts[sort].is_empty());
        let mut left = rng.f64() * sorts().map(weight).sum::<f64>();
        let is_hit = |&sort: &usize| {
            left -= weight(sort);
            left <= 0.0
        };
        let pools = &self.sorts[sorts().find(is_hit).or(sorts().next_back())?];
        let rivals = (0..RIVALS / 2).filter_map(|_| pick(rng, pools).copied());
        rivals.min_by_key(|pool| self.members[pool].chosen)
    }

    fn set_chosen(&mut self, pool: Pool, cell: CellId, count: u32) {
        let old = std::mem::replace(&mut self.chosen[cell as usize], count);
        if let Some(members) = self.members.get_mut(&pool).filter(|_| old != count) {
            members.queue.remove(&(old, Reverse(cell)));
            members.queue.insert((count, Reverse(cell)));
        }
    }
}
