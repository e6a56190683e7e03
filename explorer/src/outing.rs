//! Plays on from a state of the archive, and brings back the states that may be worth keeping.
//!
//! An outing only reads the archive, so many run at once, and none depends on which rig it gets.

use fastrand::Rng;
use tracedb_model::Snapshot;

use crate::archive::{Archive, NodeId};
use crate::experience::Pitfalls;
use crate::moves::{Lesson, NOTHING, Repertoire, spread};
use crate::notes::{Notes, Shown};
use crate::rig::{Beat, Rig};
use crate::{Form, Halt, Script};

/// In a game nearly every tick has some small news, and its states are large.
const TICKS_BETWEEN_STOPS: u32 = 8;
const SNAPSHOTS_MAX: usize = 12;

/// A stop on an outing.
pub(crate) struct Stop {
    /// The beats since the stop before.
    pub script: Script,
    pub shown: Shown,
    pub progress: i64,
    pub is_end: bool,
    pub snapshot: Option<Snapshot>,
    pub lesson: Option<Lesson>,
}

/// What an outing brings back.
#[derive(Default)]
pub(crate) struct Haul {
    pub stops: Vec<Stop>,
    pub steps: u64,
    pub beats: u32,
    /// For each gauge, in how many beats it changed.
    pub changes: Vec<u64>,
    /// How its last beat came out, if that was left out.
    pub setback: Option<Setback>,
}

/// Why a beat is left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Setback {
    Failed,
    Unportable,
    Other,
}

/// What bounds the beats that the search makes up.
#[derive(Clone, Copy)]
pub(crate) struct Bounds<'a> {
    pub beat_steps_max: u64,
    pub depth_max: u32,
    pub pitfalls: &'a Pitfalls,
    pub halt: Halt<'a>,
}

impl Bounds<'_> {
    /// Plays a beat that was made up. It gives [`Beat::Waits`] or [`Beat::Ended`].
    pub fn play(&self, rig: &mut Rig, line: &[u8]) -> Result<Beat, Setback> {
        match rig.play(line, self.beat_steps_max, self.halt) {
            Beat::Failed => Err(Setback::Failed),
            Beat::Halted => Err(Setback::Other),
            _ if rig.passage.is_unportable => Err(Setback::Unportable),
            _ if rig.depth > self.depth_max || self.pitfalls.has(rig, line) => Err(Setback::Other),
            beat => Ok(beat),
        }
    }
}

pub(crate) struct Outing<'a> {
    rig: &'a mut Rig,
    notes: Notes<'a>,
    /// The beats since the last stop.
    script: Script,
    progress: i64,
    haul: Haul,
}

impl<'a> Outing<'a> {
    /// The rig stands at `start`.
    pub fn new(rig: &'a mut Rig, archive: &'a Archive, start: NodeId) -> Self {
        Self {
            progress: rig.view.progress(),
            rig,
            notes: Notes::new(archive, Some(start)),
            script: Script::default(),
            haul: Haul::default(),
        }
    }

    /// Plays moves of its own choice.
    pub fn wander(mut self, repertoire: &Repertoire, bounds: Bounds, rng: &mut Rng) -> Haul {
        let length = match self.rig.form {
            Form::Lines => spread(rng, 16..=64),
            Form::Movie => spread(rng, 32..=128),
        };
        let start = self.rig.machine.step();
        let mut last = NOTHING.to_vec();
        'moves: while self.haul.beats < length {
            let chosen = repertoire.choose(self.rig, &last, rng);
            for line in chosen.lines() {
                let played = bounds.play(self.rig, line);
                if !self.take(line, played) {
                    break 'moves;
                }
            }
            last = chosen.lines().last().unwrap_or(NOTHING).to_vec();
        }
        self.haul.steps = self.rig.machine.step() - start;
        self.finish()
    }

    /// Plays what a user has played, and stops at its end. The haul's steps are those of its longest beat.
    pub fn follow(mut self, lines: &[&[u8]], halt: Halt) -> Haul {
        for line in lines {
            let start = self.rig.machine.step();
            let played = match self.rig.play(line, u64::MAX, halt) {
                Beat::Failed | Beat::Halted => Err(Setback::Other),
                beat => Ok(beat),
            };
            if played.is_ok() {
                self.haul.steps = self.haul.steps.max(self.rig.machine.step() - start);
            }
            if !self.take(line, played) {
                break;
            }
        }
        if self.script.beats() > 0 {
            self.stop(None, false);
        }
        self.finish()
    }

    /// Says whether the outing can go on.
    fn take(&mut self, line: &[u8], played: Result<Beat, Setback>) -> bool {
        let beat = match played {
            Ok(beat) => beat,
            Err(setback) => {
                self.haul.setback = Some(setback);
                return false;
            }
        };
        self.haul.beats += 1;
        self.script.push(line);
        self.progress = self.rig.view.progress();
        self.notes.note(self.rig);
        let is_due = self.rig.form == Form::Lines || self.script.beats() >= TICKS_BETWEEN_STOPS;
        let is_end = beat == Beat::Ended;
        if is_end || is_due && self.notes.shown.is_news {
            self.stop(Some(Lesson::of(self.rig, line)), is_end);
        }
        !is_end
    }

    fn stop(&mut self, lesson: Option<Lesson>, is_end: bool) {
        let is_there = !is_end && self.haul.setback.is_none();
        let has_room = self.haul.stops.len() < SNAPSHOTS_MAX;
        self.haul.stops.push(Stop {
            script: std::mem::take(&mut self.script),
            shown: std::mem::take(&mut self.notes.shown),
            progress: self.progress,
            is_end,
            snapshot: (is_there && has_room).then(|| self.rig.snapshot()),
            lesson,
        });
    }

    fn finish(mut self) -> Haul {
        if !self.notes.shown.marks.is_empty() {
            self.stop(None, false);
        }
        Haul { changes: self.notes.changes, ..self.haul }
    }
}
