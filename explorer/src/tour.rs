//! Makes an input whose every beat is worth a remake's time.
//!
//! A remake's bug need have no branch in the original: it may take one action in one place, with
//! one thing at hand. And a story plays hundreds of turns while an outside program plays one. So a
//! tour tries several moves at each point, and plays the one whose effect has least often met the
//! present facts and values.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use fastrand::Rng;
use tracedb_model::Result;

use crate::Script;
use crate::experience::{Likeness, Seen, likeness};
use crate::marks::{bucket, mix};
use crate::moves::{Move, NOTHING, Repertoire};
use crate::outing::Bounds;
use crate::rig::{Beat, Rig};

const TALLY_BITS: u32 = 23;
/// A move is judged by its first so many beats.
const BEATS_TRIED_MAX: usize = 4;
/// A move that ends the program wastes the rest of the tour, so it must promise much more.
const ENDING_WORTH: f32 = 0.1;

/// How often the tours have had each combination, by its hash.
pub(crate) struct Tally(Box<[AtomicU16]>);

impl Default for Tally {
    fn default() -> Self {
        Self((0..1 << TALLY_BITS).map(|_| AtomicU16::new(0)).collect())
    }
}

impl Tally {
    /// Gives the count of each combination that the last beat had.
    fn each(
        &self,
        rig: &Rig,
        [effect, line, effect_here]: Likeness,
        mut visit: impl FnMut(&AtomicU16),
    ) {
        let mut visit = |key: u64| visit(&self.0[(key >> (u64::BITS - TALLY_BITS)) as usize]);
        let before = &rig.before;
        let gauges = (0..).zip(&before.values);
        let values = gauges.filter_map(|(gauge, &value)| Some(mix(gauge, bucket(value)?)));
        for condition in before.facts().iter().copied().chain(values) {
            visit(mix(effect, condition));
            visit(mix(effect_here, condition));
        }
        visit(before.facts().iter().copied().fold(effect_here, mix));
        visit(mix(line, effect_here));
    }

    /// Counts the beat that the rig has just played.
    fn note(&self, rig: &Rig, line: &[u8]) -> Seen {
        let seen = Seen::of(rig, line);
        self.each(rig, seen.likeness, |count| {
            count.store(count.load(Relaxed).saturating_add(1), Relaxed)
        });
        seen
    }

    fn rarity(&self, rig: &Rig, line: &[u8]) -> f32 {
        let mut sum = 0.0;
        self.each(rig, likeness(rig, line), |count| {
            sum += 1.0 / (1.0 + f32::from(count.load(Relaxed)))
        });
        sum
    }
}

pub(crate) struct Tour<'a> {
    pub rig: &'a mut Rig,
    pub repertoire: &'a Repertoire,
    pub tally: &'a Tally,
    pub bounds: Bounds<'a>,
    pub script: Script,
    /// For each beat that the original was shown.
    pub beats: Vec<Seen>,
}

impl Tour<'_> {
    /// Plays the script so far on a rig that stands at the root. Says whether the program goes on.
    pub fn retrace(&mut self) -> bool {
        for line in self.script.lines() {
            let beat = self.rig.play(line, u64::MAX, self.bounds.halt);
            self.beats.push(self.tally.note(self.rig, line));
            if beat != Beat::Waits {
                return false;
            }
        }
        true
    }

    /// Adds moves without playing them, for an original that costs as much as its remake.
    pub fn go_on_blindly(&mut self, beats: u32, rng: &mut Rng) {
        let end = self.script.beats() + beats;
        let mut last = NOTHING.to_vec();
        while self.script.beats() < end {
            let chosen = self.repertoire.choose(self.rig, &last, rng);
            chosen.lines().for_each(|line| self.script.push(line));
            last = chosen.lines().last().unwrap_or(NOTHING).to_vec();
        }
    }

    /// Adds moves that are each the best of so many.
    pub fn go_on(&mut self, beats: u32, tries: u32, rng: &mut Rng) -> Result<()> {
        let end = self.script.beats() + beats;
        let mut last = NOTHING.to_vec();
        while self.script.beats() < end {
            let Some(chosen) = self.best_move(&last, tries, rng)? else { break };
            for line in chosen.lines() {
                let Ok(beat) = self.bounds.play(self.rig, line) else { return Ok(()) };
                self.beats.push(self.tally.note(self.rig, line));
                self.script.push(line);
                if beat == Beat::Ended {
                    return Ok(());
                }
            }
            last = chosen.lines().last().unwrap_or(NOTHING).to_vec();
        }
        Ok(())
    }

    fn best_move(&mut self, last: &[u8], tries: u32, rng: &mut Rng) -> Result<Option<Move>> {
        let here = self.rig.snapshot();
        let depth = self.rig.depth;
        let mut best: Option<(f32, Move)> = None;
        for _ in 0..tries {
            let candidate = self.repertoire.choose(self.rig, last, rng);
            if let Some(worth) = self.worth_of(&candidate)
                && best.as_ref().is_none_or(|(most, _)| worth > *most)
            {
                best = Some((worth, candidate));
            }
            self.rig.restore(&here, depth)?;
        }
        Ok(best.map(|(_, chosen)| chosen))
    }

    /// None for a move that cannot be played.
    fn worth_of(&mut self, candidate: &Move) -> Option<f32> {
        let mut sum = 0.0;
        let mut beats = 0.0;
        for line in candidate.lines().take(BEATS_TRIED_MAX) {
            let beat = self.bounds.play(self.rig, line).ok()?;
            sum += self.tally.rarity(self.rig, line);
            beats += 1.0;
            if beat == Beat::Ended {
                return Some(ENDING_WORTH * sum / beats);
            }
        }
        Some(sum / beats)
    }
}
