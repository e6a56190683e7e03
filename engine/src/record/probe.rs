//! Runs a program without storing it, to learn what it needs that its machine lacks.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Lack, Outcome, Playback, Result, Step, Symbols};

use super::input::Feeding;
use super::start::{Purpose, Starting};
use crate::{Control, Engine, Operation, Unit};

/// How often it looks whether it has been cancelled.
const STRETCH_STEPS: u64 = 1 << 22;

/// Run a program without storing it, and list the services and ports that it misses.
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
}

impl Operation for Probe {
    type Answer = Probed;

    fn run(self, engine: &Engine, control: &Control) -> Result<Probed> {
        let mut started = self.starting.start(engine, control, Purpose::Run(&self.feeding))?;
        if !started.kind.notes_lacks {
            let name = started.kind.name;
            return Err(Error::invalid(format!("{name} does not note what a program misses")));
        }
        let feed = started.feed(engine, control, &self.feeding, &Symbols::default())?;
        let mut playback = Playback::new(started.machine, std::iter::empty())?;
        playback.source = Some(feed.source);
        let outcome = loop {
            control.check()?;
            let step = playback.machine.step();
            control.progress("probing", Unit::Steps, step.0, None);
            if let Some(outcome) = playback.run_to(step + STRETCH_STEPS, &mut ())? {
                break outcome;
            }
        };
        let mut missing = playback.machine.lacks();
        missing.sort_by_key(|lack| lack.first_step);
        Ok(Probed { steps: playback.machine.step(), outcome, missing })
    }
}
