//! Runs a program without storing it, to learn what it needs that its machine lacks, and where
//! its main loop is.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{
    Error, Lack, LoggedInput, Machine, MainLoop, Outcome, Playback, Result, Sink, Step, Symbols,
    Trace,
};

use super::input::Feeding;
use super::start::{Purpose, Starting};
use crate::{Control, Engine, Operation, Unit};

/// How often it looks whether it has been cancelled.
const STRETCH_STEPS: u64 = 1 << 22;
/// Ten seconds of a DOS machine.
const SURVEY_STEPS: u64 = 30_000_000;

/// Run a program without storing it, list what it misses, and suggest where its main loop is.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Probe {
    #[serde(flatten)]
    pub starting: Starting,
    #[serde(flatten)]
    pub feeding: Feeding,
}

impl Probe {
    pub fn new(machine: impl Into<String>, program: impl Into<PathBuf>) -> Self {
        Self { starting: Starting::new(machine, program), feeding: Feeding::default() }
    }
}

/// How far a program ran, and what it used in vain.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Probed {
    pub steps: Step,
    pub outcome: Outcome,
    /// In the order of their first use.
    pub missing: Vec<Lack>,
    /// What to give `--tick`. The likeliest comes first.
    pub main_loops: Vec<MainLoop>,
}

impl Probe {
    fn begin(&self, engine: &Engine, control: &Control) -> Result<Playback> {
        let feeding = &self.feeding;
        let purpose = Purpose::Run { feeding, ends_at_tick: false };
        let mut started = self.starting.start(engine, control, purpose)?;
        if !started.kind.notes_lacks {
            let name = started.kind.name;
            return Err(Error::invalid(format!("{name} does not note what a program misses")));
        }
        let feed = started.feed(engine, control, feeding, &Symbols::default())?;
        let mut playback = Playback::new(started.machine, std::iter::empty())?;
        playback.source = Some(feed.source);
        Ok(playback)
    }
}

/// Keeps the inputs of a run, and nothing else.
#[derive(Default)]
struct InputLog(Vec<LoggedInput>);

impl Sink for InputLog {
    fn write(&mut self, trace: &mut Trace) -> Result<()> {
        self.0.append(&mut trace.inputs);
        trace.clear();
        Ok(())
    }
}

/// Runs up to `until`, or to the ending if that comes first.
fn run_to(
    playback: &mut Playback,
    until: Step,
    sink: &mut dyn Sink,
    control: &Control,
) -> Result<Option<Outcome>> {
    loop {
        control.check()?;
        let step = playback.machine.step();
        control.progress("probing", Unit::Steps, step.0, None);
        let ending = playback.run_to(until.min(step + STRETCH_STEPS), sink)?;
        if ending.is_some() || playback.machine.step() >= until {
            return Ok(ending);
        }
    }
}

/// Runs the program again, and surveys the stretch around its last input, where it is most likely
/// at play: before that come its titles, and long after that its game is over.
fn main_loops(
    engine: &Engine,
    control: &Control,
    ended: &dyn Machine,
    log: InputLog,
) -> Result<Vec<MainLoop>> {
    let last_input = Step(log.0.last().map_or(0, |logged| logged.step));
    let end = ended.step().min((last_input + SURVEY_STEPS / 2).max(Step(SURVEY_STEPS)));
    let start = Step(end.0.saturating_sub(SURVEY_STEPS));
    let machine = engine.machines().load(&ended.recipe())?;
    let mut playback = Playback::new(machine, log.0.into_iter().map(Ok))?;
    run_to(&mut playback, start, &mut (), control)?;
    playback.machine.start_loop_survey();
    run_to(&mut playback, end, &mut (), control)?;
    Ok(playback.machine.main_loops())
}

impl Operation for Probe {
    type Answer = Probed;

    fn run(self, engine: &Engine, control: &Control) -> Result<Probed> {
        if self.feeding.movie_file(engine)?.is_some() {
            return Err(Error::invalid(
                "a probe has no ticks yet, so give it a script and no movie",
            ));
        }
        let mut playback = self.begin(engine, control)?;
        let mut log = InputLog::default();
        let ending = run_to(&mut playback, Step::MAX, &mut log, control)?;
        let outcome = ending.ok_or_else(|| Error::limit("the run has too many steps"))?;
        let ended = &*playback.machine;
        let mut missing = ended.lacks();
        missing.sort_by_key(|lack| lack.first_step);
        let main_loops = main_loops(engine, control, ended, log)?;
        Ok(Probed { steps: ended.step(), outcome, missing, main_loops })
    }
}
