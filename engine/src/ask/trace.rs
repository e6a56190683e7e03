//! The instructions that ran between two positions.

use schemars::JsonSchema;
use serde::Deserialize;
use tracedb_model::{Position, Result};
use tracedb_replayer::TracedStep;

use super::values::{first_and_last, first_step, require_instructions};
use crate::operation::collect;
use crate::{Control, Engine, Listing, Operation, Visit};

/// List the instructions that ran, and what each changed.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Trace {
    /// A run's name.
    pub run: String,
    /// The first step to list: a step, turn:K or EVENT:K.
    #[arg(long, value_name = "POS", default_value = "0")]
    #[serde(default = "first_step")]
    pub from: Position,
    /// The last step to list.
    #[arg(long, value_name = "POS", default_value = "end")]
    #[serde(default)]
    pub to: Position,
}

impl Trace {
    pub fn new(run: impl Into<String>) -> Self {
        Self { run: run.into(), from: first_step(), to: Position::End }
    }
}

impl Listing for Trace {
    type Item = TracedStep;

    fn each(self, engine: &Engine, control: &Control, visit: Visit<TracedStep>) -> Result<()> {
        let run = engine.run(&self.run)?;
        let (first, last) = first_and_last(&run, &self.from, &self.to)?;
        require_instructions(&run)?;
        let replayer = engine.replayer_for("instructions are not stored, so a trace")?;
        replayer.trace(&run, first..=last, &|| control.check(), visit)
    }
}

impl Operation for Trace {
    type Answer = Vec<TracedStep>;

    fn run(self, engine: &Engine, control: &Control) -> Result<Self::Answer> {
        collect(self, engine, control)
    }
}
