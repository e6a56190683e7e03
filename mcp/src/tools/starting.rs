//! Tools that start a program.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use tracedb_model::{Depth, Error, ErrorKind, Result, Step, Symbols, text_reader};
use tracedb_recorder::Lines;
use tracedb_replayer::{Live, Load};

use super::driving::{Going, go};
use super::sessions::{self, Session, Sessions, stored};
use super::{At, Drives, Effect, or_end};
use crate::answer::Answer;
use crate::server::{Call, advise};
use crate::{MachineKind, Program};

/// How much a run stores.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StoredDepth {
    Inputs,
    Signals,
    Full,
}

impl From<StoredDepth> for Depth {
    fn from(depth: StoredDepth) -> Self {
        [Self::Inputs, Self::Signals, Self::Full][depth as usize]
    }
}

fn kind(call: &Call, name: &str) -> Result<MachineKind> {
    let machines = &call.host.machines;
    machines.iter().find(|kind| kind.name.eq_ignore_ascii_case(name)).copied().ok_or_else(|| {
        let names: Vec<_> = machines.iter().map(|kind| kind.name).collect();
        Error::invalid(format!("`{name}` is no built-in machine: use {}", names.join(", ")))
    })
}

/// The folder that the program sees: `root`, or else `fallback`.
fn root(
    call: &Call,
    kind: MachineKind,
    root: Option<&Path>,
    fallback: Option<&Path>,
) -> Result<Option<PathBuf>> {
    match (kind.has_root, root) {
        (true, _) => root.or(fallback).map(|root| call.host.folders.folder(root)).transpose(),
        (false, None) => Ok(None),
        (false, Some(_)) => Err(Error::invalid(format!("{} takes no `root`", kind.name))),
    }
}

fn loader(call: &Call, kind: MachineKind, root: Option<PathBuf>) -> Load {
    let db = call.host.db.clone();
    Box::new(move |recipe| (kind.load)(recipe, root.as_deref(), &db))
}

fn add_symbols(call: &Call, live: &mut Live, file: Option<&Path>) -> Result<()> {
    let Some(path) = file else { return Ok(()) };
    let bytes = call.host.folders.read(path)?;
    let symbols: Result<Symbols> = live.machine().read_symbols(&bytes);
    symbols.and_then(|symbols| live.add_symbols(symbols)).map_err(|error| error.at(path.display()))
}

struct Start<'a> {
    kind: MachineKind,
    program: &'a Path,
    root: Option<&'a Path>,
    settings: Option<Map<String, Json>>,
    is_live: bool,
}

impl Start<'_> {
    fn live(self, call: &Call) -> Result<Live> {
        let (kind, is_live, folders) = (self.kind, self.is_live, &call.host.folders);
        let path = &folders.file(self.program)?;
        let root = root(call, kind, self.root, path.parent())?;
        let settings = &self.settings.unwrap_or_default();
        let program = Program { path, root: root.as_deref(), settings, is_live, folders };
        let recipe = (kind.recipe)(&program)?;
        Live::new(&recipe, loader(call, kind, root), kind.manner)
            .map_err(|error| error.at(self.program.display()))
    }
}

/// Run a program from start to end on given input, and store it as a run. To choose input as you
/// go, use `live_open`. `live_send` describes the lines of input. The machines:
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// The new run's name.
    name: String,
    /// The kind of machine.
    machine: String,
    /// The program's file; see `files`.
    program: PathBuf,
    /// Lines of input.
    lines: Option<Vec<String>>,
    /// A file of lines, which come before `lines`.
    input_file: Option<PathBuf>,
    /// The machine's settings.
    settings: Option<Map<String, Json>>,
    /// The folder that the program sees, if its machine has files. Default: its own folder.
    root: Option<PathBuf>,
    /// A file of names for memory and routines.
    symbols: Option<PathBuf>,
    /// Symbols or expressions to store as signals, so that `diff` and `sql` see them.
    watch: Option<Vec<String>>,
    /// "signals" (the default) stores events and signals; "inputs" less; "full" also every register
    /// change and memory write. What is not stored is replayed when asked for.
    depth: Option<StoredDepth>,
    /// Tags for the run.
    tags: Option<BTreeMap<String, String>>,
    /// Take the name from the run that has it.
    replace: Option<bool>,
}

impl Drives for Record {
    const EFFECT: Effect = Effect::MayReplaceRun;

    fn answer(self, call: &Call, _: &mut Sessions) -> Result<Answer> {
        let (kind, program, root) =
            (kind(call, &self.machine)?, &self.program, self.root.as_deref());
        let mut live =
            Start { kind, program, root, settings: self.settings, is_live: false }.live(call)?;
        add_symbols(call, &mut live, self.symbols.as_deref())?;
        self.watch.iter().flatten().try_for_each(|name| live.watch(name, None))?;
        let mut lines = Vec::new();
        if let Some(path) = &self.input_file {
            let text = text_reader(Cursor::new(call.host.folders.read(path)?));
            for line in Lines::new(std::io::BufReader::new(text), path.to_string_lossy()) {
                lines.push(line?);
            }
        }
        lines.extend(super::driving::split_lines(self.lines.unwrap_or_default()));
        let depth = self.depth.map(Depth::from).unwrap_or_default();
        let new = sessions::new_run(call, self.name, depth, self.tags, self.replace)?;
        let too_long = "What it had recorded stays as an incomplete run. Give less input or a lower \
            limit in `settings`, or go in stages with `live_open`.";
        let run = (live.record(call.store_to_write()?, new, lines, call.monitor()))
            .map_err(advise(ErrorKind::Interrupted, too_long))?;
        stored(call, &run)
    }
}

/// Start a live machine, which lasts between calls and runs only when told to. Give `machine` and
/// `program`, or else `run` and `at` to go on from a moment of a stored run. The other live tools
/// act on the machine that was used last, unless they are given its `live` name. The machines:
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Open {
    /// The kind of machine.
    machine: Option<String>,
    /// The program's file; see `files`.
    program: Option<PathBuf>,
    /// The machine's settings.
    settings: Option<Map<String, Json>>,
    /// A stored run to go on from. The rest of its input is not given.
    run: Option<String>,
    /// The position in `run`: a step, "turn:K" or "EVENT:K". Default "end".
    at: Option<At>,
    /// The folder that the program sees, if its machine has files. Default: the program's own
    /// folder, or for a run only the files that it read.
    root: Option<PathBuf>,
    /// A file of names for memory and routines.
    symbols: Option<PathBuf>,
}

impl Drives for Open {
    fn answer(self, call: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let given_root = self.root.as_deref();
        let (kind, mut live) = match (self.machine, self.program, self.run) {
            (Some(machine), Some(program), None) if self.at.is_none() => {
                let (kind, settings) = (kind(call, &machine)?, self.settings);
                let start =
                    Start { kind, program: &program, root: given_root, settings, is_live: true };
                (kind, start.live(call)?)
            }
            (_, None, Some(run)) if self.settings.is_none() => {
                let (run, replayer) = (call.run(&run)?, &call.host.replayer);
                if let Some(obstacle) = replayer.obstacle(&run) {
                    return Err(Error::invalid(format!("`{}`: {obstacle}", run.name())));
                }
                let (kind, step) =
                    (kind(call, &run.info().profile.family)?, run.step_of(&or_end(self.at))?);
                let load = loader(call, kind, root(call, kind, given_root, None)?);
                (kind, replayer.go_live(&run, step, load, kind.manner)?)
            }
            _ => {
                let cause = "give `machine`, `program` and any `settings`, or else `run` and `at`";
                return Err(Error::invalid(cause));
            }
        };
        add_symbols(call, &mut live, self.symbols.as_deref())?;
        let has_opening = live.machine().step() == Step::ZERO
            && live.ending().is_none()
            && kind.manner.runs_by_itself();
        let session = sessions.open(|name| Session { name, kind, live })?;
        let mut answer = match has_opening {
            true => go(call, session, Going::default())?.json,
            false => session.standing(),
        };
        session.live.save("start")?;
        if kind.has_root && session.live.depth().is_some() && given_root.is_none() {
            answer["hint"] =
                "The program sees only the files that this run read: give `root` for the rest."
                    .into();
        }
        answer["expressions"] = json!(session.live.machine().expression_forms());
        Ok(answer.into())
    }
}
