//! Begins a session in a stored run, and stores a session as a run.

use tracedb_model::{Error, GuestFolder, Machine, MachineKind, Playback, Result, Step};
use tracedb_recorder::{Monitor, Recording};
use tracedb_store::{ForkPoint, NewRun, Run, RunInfo, Store};

use super::Live;
use crate::Replayer;

/// The recorded position that a session began at.
pub(super) struct Origin {
    pub(super) run: Run,
    step: Step,
    inputs_given: u64,
}

impl Replayer {
    /// A session that goes on from a step of a run, without the rest of its input log.
    pub fn go_live(
        &self,
        run: &Run,
        step: Step,
        kind: MachineKind,
        folder: Option<GuestFolder>,
    ) -> Result<Live> {
        let Playback { mut machine, inputs_given, .. } = self.seek(run, step)?;
        let mut live = Live::new(kind.load_in(&run.recipe()?, folder.as_ref())?, kind, folder)?;
        live.driver.machine.restore(&machine.snapshot())?;
        live.driver.events.turn = run.turn_at(step)?;
        live.origin = Some(Origin { run: run.clone(), step, inputs_given });
        live.symbols = run.symbols()?.clone();
        live.watches = run.watches().to_vec();
        live.observe(&[])?;

        // This takes no step, but tells whether the machine asks for input or has ended.
        let driver = &mut live.driver;
        let stop = driver.machine.run(driver.step(), &mut driver.trace)?;
        driver.note(&stop);
        driver.collect()?;
        Ok(live)
    }

    /// Stores a session up to its present step. The session goes on.
    pub fn keep(
        &self,
        live: &Live,
        store: &Store,
        new: NewRun,
        monitor: Monitor,
    ) -> Result<RunInfo> {
        let own_inputs = live.driver.inputs_to_here().into_iter().map(Ok);
        let mut new =
            NewRun { watches: live.watches.clone(), symbols: live.symbols.clone(), ..new };
        let log: Box<dyn Iterator<Item = _> + Send> = match &live.origin {
            Some(origin) if origin.can_be_shared_by(&new, live.machine())? => {
                let mut recording = self.record_up_to(&origin.run, origin.step, new, monitor)?;
                recording.playback.follow(own_inputs)?;
                return finish(recording, live.machine());
            }
            Some(Origin { run, step, inputs_given }) => {
                new.fork_of = Some(ForkPoint { run: run.name().to_owned(), step: step.0 });
                Box::new(run.inputs(0).take(*inputs_given as usize).chain(own_inputs))
            }
            None => Box::new(own_inputs),
        };
        let playback = Playback::new(self.load_recipe(&live.machine().recipe())?, log)?;
        finish(Recording::start(store, new, playback, monitor)?, live.machine())
    }
}

impl Origin {
    /// Whether the run has stored its past just as `new` would.
    fn can_be_shared_by(&self, new: &NewRun, machine: &dyn Machine) -> Result<bool> {
        let run = &self.run;
        let recipe = machine.recipe();
        let stored = run.store().find_run(run.name())?;
        Ok(run.info().digest.is_some()
            && stored.is_some_and(|stored| stored.info() == run.info())
            && run.info().depth == new.depth
            && run.watches() == new.watches
            && *run.symbols()? == new.symbols
            && run.settings()? == recipe.settings
            && run.files().len() == recipe.files.len())
    }
}

/// Completes a recording of a session, unless it has come out otherwise than the `live` machine.
fn finish(mut recording: Recording, live: &dyn Machine) -> Result<RunInfo> {
    let ending = recording.run_to(Step::MAX)?;
    let kept = &recording.playback.machine;
    let agrees = kept.step() == live.step() && kept.regions() == live.regions();
    match ending {
        Some(outcome) if agrees => Ok(recording.finish_as(outcome)?.0),
        _ => Err(Error::invalid(
            "the session does not replay to where it stands, so the run stays incomplete: \
             the program may now see other files than it did",
        )),
    }
}
