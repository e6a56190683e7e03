//! Looks at each beat of an outing for marks that beat the archive's.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::archive::{Archive, NodeId};
use crate::marks::{Claim, Extreme, Mark, Sort, bucket, count_class};
use crate::pools::Pool;
use crate::rig::{Rig, UNKNOWN};

/// So many gauges are looked at in pairs.
const PAIRED_MAX: usize = 24;

/// What some beats have shown.
#[derive(Default)]
pub(crate) struct Shown {
    /// The keys of the claims that nothing earlier on this path had.
    pub claims: Vec<u64>,
    pub marks: Vec<Mark>,
    /// The keys of ways, each with a class of count that it had never had.
    pub counts: Vec<(u64, u8)>,
    /// Whether the state is worth a stop.
    pub is_news: bool,
}

pub(crate) struct Notes<'a> {
    archive: &'a Archive,
    /// For each of the archive's claims, whether this path has it.
    is_on_path: Vec<bool>,
    /// The claims of this path that the archive lacks.
    unheard_of: FxHashSet<u64>,
    /// The merit of each mark that this outing has made.
    made: FxHashMap<u64, i64>,
    depth: u32,
    pub shown: Shown,
    /// For each gauge, in how many beats it changed.
    pub changes: Vec<u64>,
}

impl<'a> Notes<'a> {
    pub fn new(archive: &'a Archive, start: Option<NodeId>) -> Self {
        let mut is_on_path = vec![false; archive.claims.len()];
        for node in start.into_iter().flat_map(|start| archive.path_up(start)) {
            archive.node(node).claims.iter().for_each(|&id| is_on_path[id as usize] = true);
        }
        Self {
            archive,
            is_on_path,
            unheard_of: FxHashSet::default(),
            made: FxHashMap::default(),
            depth: 0,
            shown: Shown::default(),
            changes: vec![0; archive.habits.len()],
        }
    }

    /// Notes the beat that the rig has just played.
    pub fn note(&mut self, rig: &Rig) {
        self.depth = rig.depth;
        self.note_code(rig);
        let values = &rig.view.values;
        for gauge in (0..values.len()).filter(|&gauge| values[gauge] != UNKNOWN) {
            // What the program starts with is no change, and counts all the same.
            if rig.depth <= 1 || rig.before.values[gauge] != values[gauge] {
                self.changes[gauge] += 1;
                self.note_value(gauge, values);
            }
        }
        self.note_situation(rig);
    }

    fn note_code(&mut self, rig: &Rig) {
        for &(way, count) in &rig.passage.ways {
            let key = Claim::Code(way).key();
            let classes = self.claim(key, Pool::Code);
            let class = count_class(count);
            if class & !classes != 0
                && self.mark(Sort::Count.key([key, class.into()]), Pool::Counts, 0)
            {
                self.shown.counts.push((key, class));
            }
        }
    }

    fn note_value(&mut self, gauge: usize, values: &[i64]) {
        let value = values[gauge];
        let own = bucket(value).unwrap_or_default();
        let habits = &self.archive.habits;
        let is_calm = habits.is_calm(gauge);
        self.claim(Claim::Value { gauge, bucket: own }.key(), Pool::Values);
        for extreme in Extreme::BOTH {
            self.offer(extreme.key(gauge), Pool::Records, extreme.merit(value), !is_calm);
        }
        if !is_calm || gauge >= PAIRED_MAX {
            return;
        }
        for (other, &beside) in values.iter().enumerate().take(PAIRED_MAX) {
            let Some(theirs) = bucket(beside).filter(|_| other != gauge) else { continue };
            let key = Sort::Pair.key([gauge as u64, own, other as u64, theirs]);
            self.mark(key, Pool::Pairs, 0);
            if habits.is_calm(other) {
                self.note_record_beside(gauge, other, values);
                self.note_record_beside(other, gauge, values);
            }
        }
    }

    /// Such as the best score for each number of lives.
    fn note_record_beside(&mut self, gauge: usize, other: usize, values: &[i64]) {
        if self.archive.habits.has_few_values(other) {
            for extreme in Extreme::BOTH {
                let parts = [extreme.key(gauge), other as u64, values[other] as u64];
                self.mark(
                    Sort::RecordBeside.key(parts),
                    Pool::Records,
                    extreme.merit(values[gauge]),
                );
            }
        }
    }

    /// Each fact and calm value counts anew in each place, so that a key is carried to every door.
    fn note_situation(&mut self, rig: &Rig) {
        let Some(situation) = &rig.view.situation else { return };
        let place = situation.place;
        let has_moved = rig.before.place() != Some(place);
        if has_moved {
            self.claim(Claim::Place(place).key(), Pool::Values);
        }
        if has_moved || rig.before.progress() != situation.progress {
            self.mark(Sort::Progress.key([place.into()]), Pool::Records, situation.progress);
        }
        if has_moved || rig.before.facts() != situation.facts {
            for &fact in &situation.facts {
                self.mark(Sort::Fact.key([place.into(), fact]), Pool::Place(place), 0);
            }
        }
        for (gauge, &value) in rig.view.values.iter().enumerate().take(PAIRED_MAX) {
            if (has_moved || rig.before.values[gauge] != value)
                && self.archive.habits.is_calm(gauge)
                && let Some(bucket) = bucket(value)
            {
                self.mark(
                    Sort::Fact.key([place.into(), gauge as u64, bucket]),
                    Pool::Place(place),
                    0,
                );
            }
        }
    }

    /// Gives the classes of count that the archive has for it.
    #[inline]
    fn claim(&mut self, key: u64, pool: Pool) -> u8 {
        let known = self.archive.claims.get(&key);
        let is_first = match known {
            Some(known) => !std::mem::replace(&mut self.is_on_path[known.id as usize], true),
            None => self.unheard_of.insert(key),
        };
        if is_first {
            self.shown.claims.push(key);
            self.mark(key, pool, 0);
        }
        known.map_or(0, |known| known.count_classes)
    }

    fn mark(&mut self, key: u64, pool: Pool, merit: i64) -> bool {
        self.offer(key, pool, merit, false)
    }

    /// Says whether it is better than the archive's, and than this outing's so far.
    fn offer(&mut self, key: u64, pool: Pool, merit: i64, is_routine: bool) -> bool {
        let mark = Mark { key, pool, merit, depth: self.depth, is_routine };
        if !self.archive.is_beaten_by(&mark) || self.made.get(&key) >= Some(&merit) {
            return false;
        }
        self.made.insert(key, merit);
        self.shown.marks.push(mark);
        self.shown.is_news |= !is_routine;
        true
    }
}
