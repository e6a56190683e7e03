//! Learns where a remake goes wrong, so that later inputs keep clear of it and reach what lies beyond.
//!
//! A bug may lie in a command, or in a state that any command shows. So a difference casts
//! suspicion both on what its beat did, and on each fact of the place that it led to.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::marks::{Sort, mix};
use crate::rig::Rig;

/// What is suspected this much is avoided, unless the remake has got it right once.
const SUSPICION_MIN: u32 = 4;
/// What one difference adds. Most facts of its place are there by chance.
const LIKENESS_SUSPICION: u32 = 2;
const CIRCUMSTANCE_SUSPICION: u32 = 1;

/// What a beat was, from the most general account to the least.
pub(crate) type Likeness = [u64; 3];

/// A hash of what a beat did, whatever the numbers were.
fn effect(rig: &Rig, line: &[u8]) -> u64 {
    let Rig { before, view, .. } = rig;
    let told = if view.situation.is_some() { &rig.reply } else { line };
    let text = told.iter().filter(|byte| !byte.is_ascii_digit()).map(|&byte| u64::from(byte));
    let changes = before.values.iter().zip(&view.values).map(|(old, new)| new.cmp(old) as u64);
    // The facts that hold both before and after cancel out.
    let facts = before.facts().iter().chain(view.facts()).fold(0, |sum, &fact| sum ^ mix(1, fact));
    let has_moved = before.place() != view.place();
    Sort::Effect.key([text.chain(changes).fold(0, mix), if has_moved { 0 } else { facts }])
}

pub(crate) fn likeness(rig: &Rig, line: &[u8]) -> Likeness {
    let effect = effect(rig, line);
    let line = Sort::Line.key([line.iter().map(|&byte| u64::from(byte)).fold(0, mix)]);
    [effect, line, mix(effect, rig.before.place().unwrap_or(0).into())]
}

/// Each fact that holds after the last beat, with the place where the player then stands.
fn circumstances(rig: &Rig) -> impl Iterator<Item = u64> {
    let place = rig.view.place().unwrap_or(0).into();
    rig.view.facts().iter().map(move |&fact| Sort::Circumstance.key([place, fact]))
}

/// A beat that the original has played.
pub(crate) struct Seen {
    pub likeness: Likeness,
    circumstances: Vec<u64>,
}

impl Seen {
    pub fn of(rig: &Rig, line: &[u8]) -> Self {
        Self { likeness: likeness(rig, line), circumstances: circumstances(rig).collect() }
    }
}

/// The commands and states in which a remake is known to go wrong, so that nothing after them can
/// be compared.
#[derive(Clone, Default)]
pub(crate) struct Pitfalls {
    avoided: FxHashSet<u64>,
}

impl Pitfalls {
    /// Whether the beat that the rig has just played is one.
    pub fn has(&self, rig: &Rig, line: &[u8]) -> bool {
        if self.avoided.is_empty() {
            return false;
        }
        let mut accounts = likeness(rig, line).into_iter().chain(circumstances(rig));
        accounts.any(|account| self.avoided.contains(&account))
    }
}

/// What a remake has made of the beats that it was tried on.
#[derive(Default)]
pub(crate) struct Experience {
    passed: FxHashSet<u64>,
    suspicions: FxHashMap<u64, u32>,
}

impl Experience {
    const PASSED_MAX: usize = 1 << 21;

    pub fn pass(&mut self, beats: &[Seen]) {
        if self.passed.len() < Self::PASSED_MAX {
            for beat in beats {
                self.passed.extend(beat.likeness.iter().chain(&beat.circumstances));
            }
        }
    }

    pub fn suspect(&mut self, beat: &Seen, is_certain: bool) {
        let weight = if is_certain { SUSPICION_MIN } else { LIKENESS_SUSPICION };
        for account in beat.likeness {
            *self.suspicions.entry(account).or_default() += weight;
        }
        for &account in &beat.circumstances {
            *self.suspicions.entry(account).or_default() += CIRCUMSTANCE_SUSPICION;
        }
    }

    pub fn pitfalls(&self) -> Pitfalls {
        let suspects = self.suspicions.iter().filter(|(_, weight)| **weight >= SUSPICION_MIN);
        let avoided = suspects.map(|(&account, _)| account).filter(|it| !self.passed.contains(it));
        Pitfalls { avoided: avoided.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fact_that_all_differences_share_is_avoided_until_it_passes() {
        const SHARED: u64 = 100;
        let seen = |number| Seen {
            likeness: [number, 10 + number, 20 + number],
            circumstances: vec![SHARED, 200 + number % 2],
        };
        let mut experience = Experience::default();
        for number in 0..4 {
            assert!(experience.pitfalls().avoided.is_empty());
            experience.suspect(&seen(number), false);
        }
        assert_eq!(Vec::from_iter(experience.pitfalls().avoided), [SHARED]);
        experience.pass(&[seen(9)]);
        assert!(experience.pitfalls().avoided.is_empty());
    }
}
