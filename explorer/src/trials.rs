//! Takes turns at exploring, and at trying a remake on what has been found.
//!
//! A trial is the way to a kept state, and then a tour. States with many untried marks for their
//! length go first. Where the remake goes wrong, all that lies beyond is barred, and the search
//! looks for other ways there, so that one bug does not hide the next.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fastrand::Rng;
use tracedb_model::Result;

use crate::archive::{Archive, NodeId, ROOT};
use crate::experience::{Experience, Seen};
use crate::moves::spread;
use crate::outing::Bounds;
use crate::pools::SORTS;
use crate::rig::Rig;
use crate::search::on_each;
use crate::tour::{Tally, Tour};
use crate::{Explorer, Form, Halt, Script};

/// What an untried cell is worth, for each sort of pool.
const WORTHS: [u64; SORTS] = [256, 32, 32, 64, 1, 2];
/// To start a remake costs about as much as so many beats.
const START_BEATS: u32 = 100;
/// The part of a spell that goes to exploring: at first, and while that finds nothing.
const EXPLORING_SHARE: f64 = 0.4;
const BARREN_EXPLORING_SHARE: f64 = 0.1;
/// A tour may spend one part in so many of a trial's time on trying moves.
const TOUR_COST_SHARE: f64 = 8.0;
const TRIES_MIN: u32 = 3;
const TRIES_MAX: u32 = 24;

/// What a remake made of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Same,
    /// It first differs after this beat, from 1.
    DiffersAt(u32),
    Unknown,
}

/// What all threads of a spell share.
struct Board<'a> {
    archive: &'a mut Archive,
    experience: &'a mut Experience,
    cost: &'a mut Cost,
    /// For each node, what its untried cells are worth.
    worths: Vec<u64>,
    is_tried: Vec<bool>,
    rng: Rng,
}

/// What the trials so far have taken.
#[derive(Default)]
struct Cost {
    beats: u64,
    time: Duration,
}

impl Board<'_> {
    /// The state that the next trial goes through.
    fn choose(&mut self) -> NodeId {
        let richest = if self.rng.u8(..4) == 0 { None } else { self.richest() };
        let node = richest.unwrap_or_else(|| self.archive.choose(&mut self.rng).0);
        for id in self.archive.path_up(node) {
            self.worths[id as usize] = 0;
            self.is_tried[id as usize] = true;
        }
        node
    }

    fn richest(&self) -> Option<NodeId> {
        let mut sums = self.worths.clone();
        let mut best = (0.0, None);
        for (id, node) in self.archive.nodes.iter().enumerate().skip(1) {
            sums[id] += sums[node.parent as usize];
            let rate = sums[id] as f64 / f64::from(node.depth + START_BEATS);
            if rate > best.0 && !node.is_barred {
                best = (rate, Some(id as NodeId));
            }
        }
        best.1
    }

    fn learn(&mut self, node: NodeId, beats: &[Seen], finding: Finding) {
        let beat = match finding {
            Finding::Same => return self.experience.pass(beats),
            Finding::Unknown => return,
            Finding::DiffersAt(beat) => beat,
        };
        if let Some((wrong, right)) = beats.get(..beat as usize).and_then(<[_]>::split_last) {
            self.experience.pass(right);
            self.experience.suspect(wrong, false);
        }
        let is_beyond = |&id: &NodeId| id != ROOT && self.archive.node(id).depth >= beat;
        if let Some(first) = self.archive.path_up(node).take_while(is_beyond).last() {
            self.archive.nodes[first as usize].is_barred = true;
            self.archive.spread_bars();
        }
    }
}

/// An explorer, and what is known of a remake.
pub struct Trials<'a> {
    explorer: Explorer<'a>,
    experience: Experience,
    tally: Tally,
    cost: Cost,
    exploring_share: f64,
}

impl<'a> Trials<'a> {
    pub fn new(explorer: Explorer<'a>) -> Self {
        Self {
            explorer,
            experience: Experience::default(),
            tally: Tally::default(),
            cost: Cost::default(),
            exploring_share: EXPLORING_SHARE,
        }
    }

    /// Keeps clear of whatever the last beat of this input does, since the remake is known to lack it.
    pub fn avoid_end_of(&mut self, script: Script, halt: Halt) -> Result<()> {
        let Explorer { rigs, archive, snapshots, repertoire, pitfalls, .. } = &mut self.explorer;
        let rig = &mut rigs[0];
        if rig.machine.player().is_none() || !rig.go_to(&snapshots.approach(archive, ROOT), halt)? {
            return Ok(());
        }
        let bounds = Bounds { beat_steps_max: u64::MAX, depth_max: u32::MAX, pitfalls, halt };
        let tally = &self.tally;
        let mut tour = Tour { rig, repertoire, tally, bounds, script, beats: Vec::new() };
        tour.retrace();
        if let Some((wrong, right)) = tour.beats.split_last() {
            self.experience.pass(right);
            self.experience.suspect(wrong, true);
        }
        Ok(())
    }

    /// Explores for a part of the time, and gives inputs to `judge` for the rest, on all cores.
    pub fn spend(
        &mut self,
        time: Duration,
        halt: Halt,
        judge: &(dyn Fn(&Script) -> Result<Finding> + Sync),
    ) -> Result<()> {
        let start = Instant::now();
        self.explorer.pitfalls = self.experience.pitfalls();
        let advances = self.explorer.effort.advances;
        self.explorer.search(None, halt.by(start + time.mul_f64(self.exploring_share)), &|_| {})?;
        let is_barren = self.explorer.effort.advances == advances;
        self.exploring_share = if is_barren { BARREN_EXPLORING_SHARE } else { EXPLORING_SHARE };
        self.try_remake(halt.by(start + time), halt, judge)
    }

    /// No trial starts once `spell` is due.
    fn try_remake(
        &mut self,
        spell: Halt,
        halt: Halt,
        judge: &(dyn Fn(&Script) -> Result<Finding> + Sync),
    ) -> Result<()> {
        let explorer = &mut self.explorer;
        explorer.add_rigs(usize::MAX)?;
        let root = explorer.snapshots.approach(&explorer.archive, ROOT);
        let effort = explorer.effort;
        let beat_seconds =
            effort.time.as_secs_f64() * explorer.rigs.len() as f64 / effort.beats.max(1) as f64;
        let Explorer { rigs, archive, repertoire, rng, .. } = explorer;
        let mut worths = vec![0; archive.nodes.len()];
        for cell in archive.cells.iter().filter(|cell| !cell.is_tried) {
            worths[cell.node as usize] += WORTHS[cell.pool.sort()];
        }
        let board = Mutex::new(Board {
            is_tried: vec![false; worths.len()],
            worths,
            archive,
            experience: &mut self.experience,
            cost: &mut self.cost,
            rng: rng.fork(),
        });
        let (beat_steps_max, depth_max) = (explorer.beat_steps_max, explorer.depth_max);
        let tally = &self.tally;

        let trial = |rig: &mut Rig| -> Result<()> {
            let mut shared = locked(&board);
            let node = shared.choose();
            let script = shared.archive.script_between(ROOT, node);
            let is_end = shared.archive.node(node).is_end;
            let pitfalls = &shared.experience.pitfalls();
            let tries = affordable_tries(shared.cost, beat_seconds, rig);
            let mut rng = shared.rng.fork();
            drop(shared);

            let length = if is_end { 0 } else { tour_beats(rig.form, &mut rng) };
            let has_player = rig.machine.player().is_some();
            let bounds = Bounds { beat_steps_max, depth_max, pitfalls, halt };
            let mut tour = Tour { rig, repertoire, tally, bounds, script, beats: Vec::new() };
            if tries == 0 {
                tour.go_on_blindly(length, &mut rng);
            } else if tour.rig.go_to(&root, halt)? && tour.retrace() {
                tour.go_on(length, tries, &mut rng)?;
            }
            if halt.is_due() {
                return Ok(());
            }
            let began = Instant::now();
            let finding = judge(&tour.script)?;
            let mut shared = locked(&board);
            shared.cost.beats += u64::from(tour.script.beats());
            shared.cost.time += began.elapsed();
            // What a key does depends on the moment, so a game has no pitfalls but its barred states.
            shared.learn(node, if has_player { &tour.beats } else { &[] }, finding);
            Ok(())
        };
        let results = on_each(rigs, |rig| {
            while !spell.is_due() {
                trial(rig)?;
            }
            Ok(())
        });

        let Board { archive, is_tried, .. } = board.into_inner().expect("no panic holds it");
        for cell in &mut archive.cells {
            let node = cell.node as usize;
            cell.is_tried |= is_tried[node] && !archive.nodes[node].is_barred;
        }
        results.into_iter().collect()
    }
}

/// How many moves a tour may try at each point. With none it is not played at all.
fn affordable_tries(cost: &Cost, beat_seconds: f64, rig: &mut Rig) -> u32 {
    let trial_seconds = cost.time.as_secs_f64() / cost.beats.max(1) as f64;
    let tries = ((trial_seconds / beat_seconds / TOUR_COST_SHARE) as u32).min(TRIES_MAX);
    match rig.machine.player() {
        // A command is made up from what is at hand.
        Some(_) => tries.max(TRIES_MIN),
        None if tries < TRIES_MIN => 0,
        None => tries,
    }
}

/// Now and then a tour is long, for the sake of counters.
fn tour_beats(form: Form, rng: &mut Rng) -> u32 {
    let beats = match form {
        Form::Lines => spread(rng, 32..=128),
        Form::Movie => spread(rng, 64..=512),
    };
    if rng.u8(..32) == 0 { 12 * beats } else { beats }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic holds it")
}
