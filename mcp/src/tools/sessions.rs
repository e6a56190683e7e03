//! The live machines, and the tools that save, keep and close them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracedb_model::{Depth, Error, ErrorKind, Result, Value};
use tracedb_replayer::Live;
use tracedb_store::{NewRun, RunInfo};

use super::listing::summary;
use super::starting::StoredDepth;
use super::{Drives, Effect};
use crate::MachineKind;
use crate::answer::{Answer, terse};
use crate::server::{Call, advise};

const SESSIONS_MAX: usize = 16;

pub struct Session {
    pub name: String,
    pub kind: MachineKind,
    pub live: Live,
}

impl Session {
    /// What every answer about a live machine begins with.
    pub fn standing(&self) -> Json {
        terse(json!({
            "live": self.name,
            "step": Value::from(self.live.machine().step()),
            "turn": self.live.turn(),
            "ended": self.live.ending().map(ToString::to_string),
        }))
    }
}

/// The one that was used last comes last.
#[derive(Default)]
pub struct Sessions {
    open: Vec<Session>,
    opened: u64,
}

impl Sessions {
    pub fn open(&mut self, named: impl FnOnce(String) -> Session) -> Result<&mut Session> {
        if self.open.len() == SESSIONS_MAX {
            let cause =
                format!("{SESSIONS_MAX} machines are open: `live_close` one of {}", self.names());
            return Err(Error::limit(cause));
        }
        self.opened += 1;
        self.open.push(named(format!("m{}", self.opened)));
        self.get(None)
    }

    pub fn get(&mut self, name: Option<String>) -> Result<&mut Session> {
        if let Some(name) = name.filter(|_| !self.open.is_empty()) {
            let unknown = || format!("no live machine is called `{name}`: use {}", self.names());
            let index = self.open.iter().position(|session| session.name == name);
            let index = index.ok_or_else(|| Error::not_found(unknown()))?;
            self.open[index..].rotate_left(1);
        }
        self.open.last_mut().ok_or_else(|| Error::not_found("no machine is open: call `live_open`"))
    }

    fn names(&self) -> String {
        let describe = |Session { name, kind, live }: &Session| {
            format!("{name} ({} at step {})", kind.name, live.machine().step())
        };
        self.open.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

/// A run whose name is free, or is to be taken.
pub fn new_run(
    call: &Call,
    name: String,
    depth: Depth,
    tags: Option<BTreeMap<String, String>>,
    replace: Option<bool>,
) -> Result<NewRun> {
    let (tags, replace) = (tags.unwrap_or_default(), replace == Some(true));
    if !replace && call.store_to_write()?.find_run(&name)?.is_some() {
        let cause =
            format!("there is a run `{name}` already: choose another name, or set `replace`");
        return Err(Error::invalid(cause));
    }
    Ok(NewRun { depth, tags, replace, ..NewRun::named(name) })
}

/// Makes a new run durable, and says what it is.
pub fn stored(call: &Call, run: &RunInfo) -> Result<Answer> {
    call.store_to_write()?.sync()?;
    let mut answer = summary(run);
    answer["digest"] = json!(run.digest);
    answer["events"] = json!(call.run(&run.name)?.event_counts());
    Ok(answer.into())
}

/// Save the whole state of a live machine, to come back to with `live_restore`. It is instant, and
/// lasts until the machine is closed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Save {
    /// A name for the save. It replaces any save of that name.
    name: String,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Save {
    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let session = sessions.get(self.live)?;
        session.live.save(&self.name)?;
        let mut answer = session.standing();
        answer["saves"] = session.live.saves().collect();
        Ok(answer.into())
    }
}

/// Bring a live machine back to a save, also after its program has ended. The input and the events
/// since then are forgotten; other saves, watches, hooks and the memory search stay.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    /// The save's name. "start" is the moment that the machine was opened at.
    name: String,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Restore {
    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let session = sessions.get(self.live)?;
        session.live.restore(&self.name)?;
        Ok(session.standing().into())
    }
}

/// Store all that led a live machine to its present step as a run that replays, for `diff`, `why`,
/// `history` and `sql`. Its watches and hooks are recorded from step 0; `diff` compares
/// the last screen, and those of `frame` lines. The machine stays open.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Keep {
    /// The new run's name.
    name: String,
    /// "signals" (the default) stores events and signals; "inputs" less; "full" also every register
    /// change and memory write.
    depth: Option<StoredDepth>,
    /// Tags for the run.
    tags: Option<BTreeMap<String, String>>,
    /// Take the name from the run that has it.
    replace: Option<bool>,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Keep {
    const EFFECT: Effect = Effect::MayReplaceRun;

    fn answer(self, call: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let live = &sessions.get(self.live)?.live;
        let depth = self.depth.map(Depth::from).or(live.depth()).unwrap_or_default();
        let new = new_run(call, self.name, depth, self.tags, self.replace)?;
        let too_long = "What it had stored stays as an incomplete run. Try a lower `depth`.";
        let run = (call.host.replayer.keep(live, call.store_to_write()?, new, call.monitor()))
            .map_err(advise(ErrorKind::Interrupted, too_long))?;
        stored(call, &run)
    }
}

/// Close a live machine. Its saves, and whatever was not kept as a run, are gone.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Close {
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Close {
    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let closed = sessions.get(self.live)?.name.clone();
        sessions.open.pop();
        let open: Vec<_> = sessions.open.iter().map(Session::standing).collect();
        Ok(json!({ "closed": closed, "open": open }).into())
    }
}
