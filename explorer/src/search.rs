//! The search: rounds of outings, whose hauls go into the archive in the order that they were
//! planned. A round's size does not depend on the cores, so neither does what is found.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use tracedb_model::{Error, Held, Result};

use crate::archive::{Archive, Node, NodeId, ROOT};
use crate::experience::Pitfalls;
use crate::moves::{Lesson, Repertoire};
use crate::notes::{Notes, Shown};
use crate::outing::{Bounds, Haul, Outing, Setback};
use crate::rig::{Gauge, Rig, gauges_of};
use crate::snapshots::Snapshots;
use crate::{Course, Form, Halt, Script, survey};

/// Early rounds are small, since each builds on the last. Later ones keep many cores busy.
const OUTINGS_MIN: u64 = 8;
const OUTINGS_MAX_OF_MOVIE: u64 = 32;
const OUTINGS_MAX_OF_LINES: u64 = 256;
const ROUNDS_PER_FURTHER_OUTING: u64 = 32;
/// The keys are surveyed in each round whose number is a power of this.
const SURVEY_GROWTH: u64 = 4;
/// A survey tries so many keys at once, until it has taken one part in so many of the steps.
const SURVEY_BATCH: usize = 8;
const SURVEY_COST_SHARE: u64 = 4;
/// A user's input is taken in by pieces of so many beats.
const PIECE_BEATS: usize = 64;
/// A beat is taken for a hang once it is this many times as long as the user's longest.
const BEAT_GROWTH_MAX: u64 = 32;
const BEAT_STEPS_MIN: u64 = 5_000_000;
/// No input goes on for longer than this after the user's longest.
const FURTHER_BEATS_MAX: u32 = 20_000;

/// The work of a search so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effort {
    pub steps: u64,
    pub beats: u64,
    pub time: Duration,
    pub failed: u64,
    pub unportable: u64,
    /// How many outings have found a new claim or a record.
    pub advances: u64,
}

/// A search through one program.
pub struct Explorer<'a> {
    pub(crate) course: Course<'a>,
    pub(crate) gauges: Arc<[Gauge]>,
    pub(crate) rigs: Vec<Rig>,
    pub(crate) archive: Archive,
    pub(crate) snapshots: Snapshots,
    pub(crate) repertoire: Repertoire,
    pub(crate) pitfalls: Pitfalls,
    pub(crate) rng: Rng,
    pub(crate) effort: Effort,
    pub(crate) beat_steps_max: u64,
    pub(crate) depth_max: u32,
    round: u64,
    /// The last node that was an advance.
    newest: NodeId,
}

impl<'a> Explorer<'a> {
    /// It refuses a program that nothing guides a search through, and keys that its machine lacks.
    pub fn new(course: Course<'a>, halt: Halt) -> Result<Self> {
        let gauges: Arc<[Gauge]> = gauges_of(&course)?.into();
        let mut rig = Rig::new(&course, &gauges)?;
        if gauges.is_empty() && !rig.has_coverage {
            return Err(Error::invalid(
                "its machine has no coverage, so only watched values can guide the search, and \
                 there are none: watch some",
            ));
        }
        rig.open(&course.preamble, halt)?;

        let mut archive = Archive::new(gauges.len());
        let mut notes = Notes::new(&archive, None);
        // A movie's first beat is the boot, before which memory means nothing.
        if course.form == Form::Lines {
            notes.note(&rig);
        }
        let shown = notes.shown;
        archive.add(node_below(ROOT, Script::default(), 0), &shown.claims, &shown.marks);
        let opening = rig.snapshot();
        let snapshots = Snapshots::new(opening.clone());

        let mut repertoire = Repertoire::default();
        if course.keys.is_empty() {
            repertoire.keys = survey::usual_keys(&mut rig);
            repertoire.learn(&Lesson::of(&rig, b""), true);
        } else {
            repertoire = Repertoire::fixed(course.form, &course.keys);
        }
        for key in &course.keys {
            if key.contains(['\n', '\r']) {
                return Err(Error::invalid(format!("{key:?} has a line break in it")));
            }
            if course.form == Form::Movie {
                require_one_key(key)?;
            }
            rig.give(key.as_bytes())?;
            rig.restore(&opening, 0)?;
        }
        Ok(Self {
            rng: Rng::with_seed(course.seed),
            course,
            gauges,
            rigs: vec![rig],
            archive,
            snapshots,
            repertoire,
            pitfalls: Pitfalls::default(),
            effort: Effort::default(),
            beat_steps_max: BEAT_STEPS_MIN,
            depth_max: FURTHER_BEATS_MAX,
            round: 0,
            newest: ROOT,
        })
    }

    pub fn form(&self) -> Form {
        self.course.form
    }

    /// Plays a user's input, so that the search can start from anywhere along it.
    pub fn follow(&mut self, script: &Script, halt: Halt) -> Result<()> {
        if self.course.restores_exactly {
            self.rigs[0].go_to(&self.snapshots.approach(&self.archive, ROOT), halt)?;
        } else {
            self.rigs[0] = Rig::new(&self.course, &self.gauges)?;
            self.rigs[0].open(&self.course.preamble, halt)?;
        }
        self.depth_max = self.depth_max.max(script.beats().saturating_add(FURTHER_BEATS_MAX));
        let lines: Vec<&[u8]> = script.lines().collect();
        let (first, rest) = lines.split_at(lines.len().min(1));
        let mut node = ROOT;
        for piece in [first].into_iter().chain(rest.chunks(PIECE_BEATS)) {
            let haul = Outing::new(&mut self.rigs[0], &self.archive, node).follow(piece, halt);
            let is_boot = self.course.form == Form::Movie && node == ROOT;
            let growth = if is_boot { 1 } else { BEAT_GROWTH_MAX };
            self.beat_steps_max = self.beat_steps_max.max(haul.steps.saturating_mul(growth));
            let has_setback = haul.setback.is_some();
            node = self.take_in(node, haul, true).0;
            if has_setback || self.archive.node(node).is_end {
                break;
            }
        }
        self.repertoire.adopt(script, &self.rigs[0]);
        Ok(())
    }

    /// Goes on until it has taken so many steps in all, or is halted. It tells of them after each round.
    pub fn search(&mut self, steps: Option<u64>, halt: Halt, on_round: &dyn Fn(u64)) -> Result<()> {
        self.require_moves()?;
        let steps = steps.unwrap_or(u64::MAX);
        let start = Instant::now();
        while self.effort.steps < steps && !halt.is_due() {
            self.round += 1;
            let is_survey_due = SURVEY_GROWTH.pow(self.round.ilog(SURVEY_GROWTH)) == self.round;
            if is_survey_due && self.course.form == Form::Movie && !self.repertoire.is_fixed {
                self.survey_keys(steps / SURVEY_COST_SHARE, halt)?;
            }
            self.play_round(steps, halt)?;
            on_round(self.effort.steps);
        }
        self.effort.time += start.elapsed();
        Ok(())
    }

    fn require_moves(&mut self) -> Result<()> {
        let Repertoire { keys, telling_keys, .. } = &self.repertoire;
        let has_moves = match self.course.form {
            Form::Lines => self.repertoire.has_lines() || self.rigs[0].machine.player().is_some(),
            Form::Movie => !keys.is_empty() || !telling_keys.is_empty(),
        };
        if !has_moves {
            return Err(Error::invalid("it had no input to learn from: give some with --keys"));
        }
        Ok(())
    }

    /// Loads machines until there is one for each of so many tasks, or for each job.
    pub(crate) fn add_rigs(&mut self, tasks: usize) -> Result<()> {
        while self.rigs.len() < tasks.min(self.course.jobs.get()) {
            self.rigs.push(Rig::new(&self.course, &self.gauges)?);
        }
        Ok(())
    }

    /// The usual keys go first, since it may not come to the last.
    fn survey_keys(&mut self, budget: u64, halt: Halt) -> Result<()> {
        let candidates = survey::candidates(&mut self.rigs[0]);
        self.add_rigs(SURVEY_BATCH)?;
        let approach = self.snapshots.approach(&self.archive, self.newest);
        let steps_max = self.beat_steps_max;
        let mut responses = Vec::new();
        let mut spent = 0;
        for batch in candidates.chunks(SURVEY_BATCH) {
            let more = on_rigs(&mut self.rigs, batch, |rig, key| {
                survey::response_to(key, rig, &approach, steps_max, halt)
            })?;
            // A response that was cut short would pass for that of a key which acts.
            if halt.is_due() {
                break;
            }
            spent += more.iter().map(|response| response.steps).sum::<u64>();
            responses.extend(more);
            if spent >= budget {
                break;
            }
        }
        self.effort.steps += spent;
        for key in survey::telling(&candidates, &responses) {
            if !self.repertoire.telling_keys.contains(key) {
                self.repertoire.telling_keys.push(key.clone());
            }
        }
        Ok(())
    }

    fn play_round(&mut self, steps: u64, halt: Halt) -> Result<()> {
        let count = match self.course.form {
            Form::Lines => (OUTINGS_MIN + self.round).min(OUTINGS_MAX_OF_LINES),
            Form::Movie => {
                (OUTINGS_MIN + self.round / ROUNDS_PER_FURTHER_OUTING).min(OUTINGS_MAX_OF_MOVIE)
            }
        };
        let plan = |_| {
            let (node, pool) = self.archive.choose(&mut self.rng);
            (node, pool, self.snapshots.approach(&self.archive, node), self.rng.u64(..))
        };
        let plans: Vec<_> = (0..count).map(plan).collect();
        self.add_rigs(plans.len())?;
        let Self { rigs, archive, repertoire, pitfalls, .. } = self;
        let bounds = Bounds {
            beat_steps_max: self.beat_steps_max,
            depth_max: self.depth_max,
            pitfalls,
            halt,
        };
        let results = on_rigs(rigs, &plans, |rig, (node, _, approach, seed)| {
            if halt.is_due() || !rig.go_to(approach, halt)? {
                return Ok((None, Haul::default()));
            }
            let snapshot = (approach.rest.beats() > 0).then(|| rig.snapshot());
            let outing = Outing::new(rig, archive, *node);
            Ok((snapshot, outing.wander(repertoire, bounds, &mut Rng::with_seed(*seed))))
        })?;

        for ((node, pool, ..), (snapshot, haul)) in plans.into_iter().zip(results) {
            if self.effort.steps >= steps {
                break;
            }
            if let Some(snapshot) = snapshot {
                self.snapshots.keep(node, snapshot);
            }
            // Even an outing that takes no step uses some of the budget, so that the search ends.
            self.effort.steps += haul.steps.max(1);
            self.effort.beats += u64::from(haul.beats);
            self.effort.failed += u64::from(haul.setback == Some(Setback::Failed));
            self.effort.unportable += u64::from(haul.setback == Some(Setback::Unportable));
            let is_advance = self.take_in(node, haul, false).1;
            self.effort.advances += u64::from(is_advance);
            if let Some(pool) = pool {
                self.archive.pools.reward(pool, is_advance);
            }
        }
        Ok(())
    }

    /// Keeps the stops that still win something. Gives the last node, and whether any is an advance.
    fn take_in(&mut self, start: NodeId, haul: Haul, keeps_last: bool) -> (NodeId, bool) {
        self.archive.habits.add(haul.beats, &haul.changes);
        let mut parent = start;
        let mut is_advance = false;
        // What the stops that were passed over hand on to the next.
        let mut script = Script::default();
        let mut claims = Vec::new();
        let last = haul.stops.len();
        for (number, stop) in (1..).zip(haul.stops) {
            let Shown { claims: own_claims, marks, counts, .. } = stop.shown;
            script.append(&stop.script);
            claims.extend(own_claims);
            let wins = marks.iter().any(|mark| self.archive.is_beaten_by(mark));
            if !(wins || keeps_last && number == last) {
                continue;
            }
            let depth = self.archive.node(parent).depth + script.beats();
            let node = Node {
                progress: stop.progress,
                is_end: stop.is_end,
                ..node_below(parent, std::mem::take(&mut script), depth)
            };
            let (id, gain) = self.archive.add(node, &std::mem::take(&mut claims), &marks);
            for (key, class) in counts {
                self.archive.claims.entry(key).and_modify(|known| known.count_classes |= class);
            }
            if let Some(snapshot) = stop.snapshot {
                self.snapshots.keep(id, snapshot);
            }
            if let Some(lesson) = &stop.lesson {
                self.repertoire.learn(lesson, gain.has_new_code);
            }
            if !stop.is_end && (gain.is_advance || keeps_last) {
                self.newest = id;
            }
            is_advance |= gain.is_advance;
            parent = id;
        }
        (parent, is_advance)
    }
}

fn node_below(parent: NodeId, script: Script, depth: u32) -> Node {
    let claims = Box::default();
    Node { parent, script, depth, claims, progress: 0, is_end: false, is_barred: false }
}

fn require_one_key(text: &str) -> Result<()> {
    let held: Held = text.parse()?;
    if held.keys != [text.to_lowercase()] || text.contains('#') {
        return Err(Error::invalid(format!(
            "`{text}` is not one key: list them as in --keys left,right, and they are combined"
        )));
    }
    Ok(())
}

/// The results of some tasks, in their order. Each rig has a thread.
fn on_rigs<T: Sync, U: Send>(
    rigs: &mut [Rig],
    tasks: &[T],
    work: impl Fn(&mut Rig, &T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let next = AtomicUsize::new(0);
    let mut results: Vec<_> = on_each(rigs, |rig| {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let own = indices.map_while(|index| Some((index, tasks.get(index)?)));
        own.map(|(index, task)| (index, work(rig, task))).collect::<Vec<_>>()
    })
    .into_iter()
    .flatten()
    .collect();
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Does the work on all rigs at once.
pub(crate) fn on_each<U: Send>(rigs: &mut [Rig], work: impl Fn(&mut Rig) -> U + Sync) -> Vec<U> {
    let Some((first, others)) = rigs.split_first_mut() else { return Vec::new() };
    std::thread::scope(|scope| {
        let threads: Vec<_> = others.iter_mut().map(|rig| scope.spawn(|| work(rig))).collect();
        let own = work(first);
        let theirs = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        [own].into_iter().chain(theirs).collect()
    })
}
