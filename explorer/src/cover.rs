//! What a search has reached, and a few inputs that reach all of it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::sync::atomic::AtomicBool;

use tracedb_model::Result;

use crate::archive::{Archive, NodeId, ROOT};
use crate::marks::{Claim, Extreme};
use crate::{Explorer, Halt, Script};

/// What a search has reached, and the work that it took.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reached {
    /// The ways of branches, if the machine has coverage.
    pub ways: Option<usize>,
    pub signals: Vec<Values>,
    pub steps: u64,
    /// The beats that were left out because the program crashed or hung in them.
    pub failed: u64,
    /// Those that were left out because they depend on the host, or on files that are not known.
    pub unportable: u64,
}

/// What a signal has held between beats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values {
    pub name: String,
    /// Beyond 511, near values count as one.
    pub count: u32,
    /// The least and the most, of integers.
    pub range: Option<[i64; 2]>,
}

impl Explorer<'_> {
    pub fn reached(&self) -> Reached {
        let archive = &self.archive;
        let is_way = |key: &&u64| matches!(Claim::of(**key), Claim::Code(way) if way.is_branch());
        let signals = self.gauges.iter().enumerate().map(|(index, gauge)| {
            let record = |extreme: Extreme| {
                archive.cell(extreme.key(index)).map(|cell| extreme.merit(cell.merit))
            };
            let range = record(Extreme::Least).zip(record(Extreme::Most));
            Values {
                name: gauge.watch.name.clone(),
                count: archive.habits.value_counts[index],
                range: range.filter(|_| gauge.is_whole).map(Into::into),
            }
        });
        Reached {
            ways: self.rigs[0].has_coverage.then(|| archive.claims.keys().filter(is_way).count()),
            signals: signals.collect(),
            steps: self.effort.steps,
            failed: self.effort.failed,
            unportable: self.effort.unportable,
        }
    }

    /// A few inputs that together reach all that it has, with the richest first.
    pub fn finish(self) -> Result<(Reached, Vec<Script>)> {
        let reached = self.reached();
        let scripts = self.covering_scripts();
        if self.course.restores_exactly {
            return Ok((reached, scripts));
        }
        // What a restored machine has shown is only a hope, so the inputs are played anew.
        let never = Halt { interrupt: &AtomicBool::new(false), deadline: None };
        let mut anew = Self::new(self.course, never)?;
        scripts.iter().try_for_each(|script| anew.follow(script, never))?;
        Ok((Reached { signals: anew.reached().signals, ..reached }, anew.covering_scripts()))
    }

    fn covering_scripts(&self) -> Vec<Script> {
        let cover = Cover::new(&self.archive, self.gauges.len());
        let script = |node| self.archive.script_between(ROOT, node);
        cover.choose().into_iter().map(script).collect()
    }
}

/// The claims, and the records of the gauges as further ones.
struct Cover<'a> {
    archive: &'a Archive,
    records: BTreeMap<NodeId, Vec<u32>>,
    count: usize,
    /// Each claim has a node among these that makes it.
    candidates: BTreeSet<NodeId>,
}

impl<'a> Cover<'a> {
    fn new(archive: &'a Archive, gauges: usize) -> Self {
        let cells = archive.claims.keys().filter_map(|&key| archive.cell(key));
        let mut cover = Self {
            archive,
            records: BTreeMap::new(),
            count: archive.claims.len(),
            candidates: cells.map(|cell| cell.node).collect(),
        };
        let keys = (0..gauges).flat_map(|gauge| Extreme::BOTH.map(|extreme| extreme.key(gauge)));
        for cell in keys.filter_map(|key| archive.cell(key)) {
            cover.records.entry(cell.node).or_default().push(cover.count as u32);
            cover.candidates.insert(cell.node);
            cover.count += 1;
        }
        cover
    }

    fn claims_to(&self, node: NodeId) -> impl Iterator<Item = usize> {
        self.archive.path_up(node).flat_map(|id| {
            let records = self.records.get(&id).into_iter().flatten();
            self.archive.node(id).claims.iter().chain(records).map(|&claim| claim as usize)
        })
    }

    /// Takes the node that adds the most until none adds anything, and then drops those that the
    /// later ones have made needless.
    fn choose(&self) -> Vec<NodeId> {
        let mut makers = vec![0_u32; self.count];
        let rank = |node: NodeId, gain| (gain, Reverse(self.archive.node(node).depth), node);
        let mut queue: BinaryHeap<_> =
            self.candidates.iter().map(|&node| rank(node, usize::MAX)).collect();
        let mut chosen = Vec::new();
        // A gain only ever falls, so one that still holds when it comes up is the greatest.
        while let Some((hoped, _, node)) = queue.pop() {
            let gain = self.claims_to(node).filter(|&claim| makers[claim] == 0).count();
            if gain == hoped {
                self.claims_to(node).for_each(|claim| makers[claim] += 1);
                chosen.push(node);
            } else if gain > 0 {
                queue.push(rank(node, gain));
            }
        }
        chosen.retain(|&node| {
            let is_needed = self.claims_to(node).any(|claim| makers[claim] == 1);
            if !is_needed {
                self.claims_to(node).for_each(|claim| makers[claim] -= 1);
            }
            is_needed
        });
        chosen
    }
}
