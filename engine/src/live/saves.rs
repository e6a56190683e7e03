//! Saves and restores a live machine, keeps it as a run, and closes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Depth, Result};
use tracedb_store::NewRun;

use super::Standing;
use crate::record::{Naming, Recorded, durably};
use crate::{Control, Engine, Operation};

/// Save the whole state of a live machine, to come back to while it is open.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LiveSave {
    /// A name for the save. It replaces any save of that name.
    pub name: String,
    /// The live machine. Default: the one used last.
    pub live: Option<String>,
}

impl LiveSave {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), live: None }
    }
}

/// The saves that a live machine has.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Saves {
    #[serde(flatten)]
    pub standing: Standing,
    pub saves: Vec<String>,
}

impl Operation for LiveSave {
    type Answer = Saves;

    fn run(self, engine: &Engine, _: &Control) -> Result<Saves> {
        engine.live().with(self.live.as_deref(), |machine| {
            machine.live.save(&self.name)?;
            let saves = machine.live.saves().map(str::to_owned).collect();
            Ok(Saves { standing: machine.standing(), saves })
        })
    }
}

/// Bring a live machine back to a save, also after its program has ended.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LiveRestore {
    /// The save's name. "start" is the moment that the machine was opened at.
    pub name: String,
    /// The live machine. Default: the one used last.
    pub live: Option<String>,
}

impl LiveRestore {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), live: None }
    }
}

impl Operation for LiveRestore {
    type Answer = Standing;

    fn run(self, engine: &Engine, _: &Control) -> Result<Standing> {
        engine.live().with(self.live.as_deref(), |machine| {
            machine.live.restore(&self.name)?;
            Ok(machine.standing())
        })
    }
}

/// Store all that led a live machine to its present step as a run that replays.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LiveKeep {
    #[serde(flatten)]
    pub naming: Naming,
    /// "signals" stores events and signals; "inputs" less; "full" also every register change and
    /// memory write. Default: that of the run it began in, or else "signals".
    pub depth: Option<Depth>,
    /// The live machine. Default: the one used last.
    pub live: Option<String>,
}

impl LiveKeep {
    pub fn new(name: impl Into<String>) -> Self {
        Self { naming: Naming::new(name), ..Self::default() }
    }
}

impl Operation for LiveKeep {
    type Answer = Recorded;

    fn run(self, engine: &Engine, control: &Control) -> Result<Recorded> {
        let run = engine.live().with(self.live.as_deref(), |machine| {
            let live = &machine.live;
            let depth = self.depth.or(live.depth()).unwrap_or_default();
            let new = NewRun { depth, ..self.naming.new_run() };
            let follower = control.follow("recording", Some(live.machine().step()));
            engine.replayer().keep(live, engine.store_to_write()?, new, follower.monitor())
        })?;
        durably(engine, run.into())
    }
}

/// Close a live machine. Its saves, and whatever was not kept as a run, are gone.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LiveClose {
    /// The live machine. Default: the one used last.
    pub live: Option<String>,
}

/// The machine that was closed, and those that are still open.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Closed {
    pub closed: String,
    pub open: Vec<Standing>,
}

impl Operation for LiveClose {
    type Answer = Closed;

    fn run(self, engine: &Engine, _: &Control) -> Result<Closed> {
        let (closed, open) = engine.live().close(self.live.as_deref())?;
        Ok(Closed { closed, open })
    }
}
