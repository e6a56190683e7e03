//! Brings a machine to any step of a run.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use tracedb_model::{Depth, Error, Machine, Playback, Recipe, Result, Step};
use tracedb_store::Run;

use crate::activity::require_step;

/// Machines that are kept where they stopped: two for a comparison, on each of two threads.
const PARKED_MAX: usize = 4;

type Load = dyn Fn(&Recipe) -> Result<Box<dyn Machine>> + Send + Sync;

/// Replays runs. It keeps its last few machines, so a question near the last one costs little.
pub struct Replayer {
    load: Box<Load>,
    parked: Mutex<Vec<(String, Playback)>>,
}

impl Replayer {
    pub fn new(load: impl Fn(&Recipe) -> Result<Box<dyn Machine>> + Send + Sync + 'static) -> Self {
        Self { load: Box::new(load), parked: Mutex::default() }
    }

    /// Why this run cannot be replayed, if it cannot.
    pub fn obstacle(&self, run: &Run) -> Option<String> {
        let info = run.info();
        if run.files().is_empty() {
            Some(format!("a run of `{}` cannot be replayed", info.machine))
        } else {
            info.withheld.then(|| "its program was left out, so it cannot be replayed".to_owned())
        }
    }

    /// The run's machine at step 0.
    pub fn load(&self, run: &Run) -> Result<Box<dyn Machine>> {
        match self.obstacle(run) {
            Some(obstacle) => Err(Error::invalid(format!("`{}`: {obstacle}", run.name()))),
            None => self.load_recipe(&run.recipe()?),
        }
    }

    /// A machine at step 0.
    pub fn load_recipe(&self, recipe: &Recipe) -> Result<Box<dyn Machine>> {
        (self.load)(recipe)
    }

    /// Lends out the run's machine as it was at `step`.
    pub fn inspect<T>(
        &self,
        run: &Run,
        step: Step,
        look: impl FnOnce(&dyn Machine) -> Result<T>,
    ) -> Result<T> {
        let playback = self.seek(run, step)?;
        let seen = look(&*playback.machine);
        self.park(run, playback);
        seen
    }

    /// The run's machine at `step`, with the rest of its input log. It records nothing.
    pub fn seek(&self, run: &Run, step: Step) -> Result<Playback> {
        self.seek_with(run, step, None)
    }

    /// As [`Replayer::seek`], in a machine of this run if one is given.
    pub(crate) fn seek_with(
        &self,
        run: &Run,
        step: Step,
        spare: Option<Playback>,
    ) -> Result<Playback> {
        if tracedb_query::holds_whole_memory(run)? {
            return self.seek_checked(run, step);
        }
        let snapshot = run.snapshot_before(step)?;
        let from = match snapshot {
            Some(index) => run.snapshot_mark(index)?.0,
            None => Step::ZERO,
        };
        let mut playback = match spare.or_else(|| self.unpark(run, from..=step)) {
            Some(parked) if (from..=step).contains(&parked.machine.step()) => parked,
            parked => self.restore(run, snapshot, parked.map(|parked| parked.machine))?,
        };
        playback.run_to(step, &mut ())?;
        require_step(run, &playback, step)?;
        if playback.machine.profile().version != run.info().profile.version {
            self.require_agreement(run, snapshot.map_or(0, |index| index + 1))?;
        }
        Ok(playback)
    }

    /// The machine at a snapshot, or with none at step 0.
    pub(crate) fn restore(
        &self,
        run: &Run,
        snapshot: Option<usize>,
        spare: Option<Box<dyn Machine>>,
    ) -> Result<Playback> {
        let Some(index) = snapshot else { return Playback::new(self.load(run)?, run.inputs(0)) };
        let snapshot = run.snapshot(index)?;
        let mut machine = spare.map_or_else(|| self.load(run), Ok)?;
        let mut restored = machine.restore(&snapshot.state);
        if restored.is_ok() && machine.step() != snapshot.step {
            restored = Err(Error::damaged("it holds another step"));
        }
        let place = || {
            format!(
                "the snapshot of `{}` at step {}{}",
                run.name(),
                snapshot.step,
                version_note(run, &*machine)
            )
        };
        restored.map_err(|error| error.at(place()))?;
        let mut playback = Playback::new(machine, run.inputs(snapshot.inputs_given))?;
        playback.inputs_given = snapshot.inputs_given;
        Ok(playback)
    }

    /// Keeps a machine that has only followed the run's own inputs.
    pub(crate) fn park(&self, run: &Run, mut playback: Playback) {
        let unobserved = playback.machine.observe(Depth::Inputs, &[], &mut playback.trace);
        if let (Ok(()), Some(digest)) = (unobserved, &run.info().digest) {
            let mut parked = self.parked.lock().expect("no panic holds the machines");
            parked.truncate(PARKED_MAX - 1);
            parked.insert(0, (key(run, digest), playback));
        }
    }

    /// A machine of this run: one that stands within `steps`, if there is one.
    pub(crate) fn unpark(&self, run: &Run, steps: RangeInclusive<Step>) -> Option<Playback> {
        let wanted = key(run, run.info().digest.as_ref()?);
        let mut parked = self.parked.lock().expect("no panic holds the machines");
        let ours = parked.iter().enumerate().filter(|(_, (key, _))| *key == wanted);
        let (index, _) = ours.max_by_key(|(_, (_, playback))| {
            Some(playback.machine.step()).filter(|step| steps.contains(step))
        })?;
        Some(parked.remove(index).1)
    }
}

fn key(run: &Run, digest: &str) -> String {
    format!("{digest} {}", run.name())
}

/// Says so, where the machine has changed since the recording.
pub(crate) fn version_note(run: &Run, machine: &dyn Machine) -> String {
    let then = run.info().profile.version;
    let now = machine.profile().version;
    if then == now {
        return String::new();
    }
    let name = &run.info().machine;
    format!(" (it was recorded by version {then} of `{name}`, and this is version {now})")
}

/// The steps after one snapshot, up to and with the next. Interval N ends at snapshot N, and the
/// last interval at the run's end.
pub(crate) fn interval(run: &Run, number: usize) -> Result<(Step, Step)> {
    let end_of = |number: usize| {
        if number < run.snapshot_count() {
            run.snapshot_mark(number).map(|(step, _)| step)
        } else {
            Ok(run.last_step())
        }
    };
    let after = number.checked_sub(1).map_or(Ok(Step::ZERO), end_of)?;
    Ok((after, end_of(number)?))
}

/// The interval whose replay makes `step`.
pub(crate) fn interval_of(run: &Run, step: Step) -> Result<usize> {
    let Some(before) = step.previous() else { return Ok(0) };
    Ok(run.snapshot_before(before)?.map_or(0, |index| index + 1))
}
