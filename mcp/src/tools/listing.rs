//! Tools that say what there is.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracedb_model::{Error, Result, Turn, Value};
use tracedb_query::{SignalSummary, signal_summaries, turns};
use tracedb_store::RunInfo;
use wildmatch::WildMatch;

use super::Reads;
use crate::answer::{Answer, Page, terse};
use crate::server::Call;

pub fn summary(run: &RunInfo) -> Json {
    terse(json!({
        "name": run.name,
        "machine": run.machine,
        "status": run.status,
        "steps": Value::from(run.steps),
        "turns": run.turns,
        "outcome": run.outcome.as_ref().map(ToString::to_string),
        "depth": run.depth,
        "tags": run.tags,
        "fork_of": run.fork_of,
    }))
}

/// Text with no wildcard is looked for anywhere in a name.
fn matcher(pattern: Option<String>) -> WildMatch {
    let pattern = pattern.unwrap_or_default();
    let is_glob = pattern.contains(['*', '?']);
    WildMatch::new_case_insensitive(&if is_glob { pattern } else { format!("*{pattern}*") })
}

/// List the stored runs: name, machine, steps, turns, outcome and tags.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Runs {
    /// Only names that contain this, or fit it if it has a * or a ?.
    pattern: Option<String>,
    /// Only runs with all of these tags.
    tags: Option<BTreeMap<String, String>>,
    /// How many to pass over.
    offset: Option<u64>,
    /// The most to list. Default 50.
    limit: Option<usize>,
}

impl Reads for Runs {
    fn answer(self, call: &Call) -> Result<Answer> {
        let (pattern, tags) = (matcher(self.pattern), self.tags.unwrap_or_default());
        let mut runs = call.store()?.map(|store| store.runs()).transpose()?.unwrap_or_default();
        let hint = runs.is_empty().then_some("Make a run with `record`, or `live_open` a program.");
        runs.retain(|run| {
            pattern.matches(&run.name)
                && tags.iter().all(|(key, value)| run.tags.get(key) == Some(value))
        });
        let page = Page::new(self.offset, self.limit).fill(&runs, |run| Ok(summary(run)))?;
        Ok(page.by_offset(terse(json!({ "total": runs.len(), "hint": hint })), "runs").into())
    }
}

/// Describe one run: its settings, how many events of each kind it has, its symbols, and the
/// expressions that `get`, `history` and `why` accept beyond its stored signals.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    /// A run's name.
    run: String,
}

impl Reads for Show {
    fn answer(self, call: &Call) -> Result<Answer> {
        let (run, replayer) = (call.run(&self.run)?, &call.host.replayer);
        let (symbols, mut answer) = (run.symbols()?, summary(run.info()));
        answer["digest"] = json!(run.info().digest);
        answer["notes"] = json!(run.info().notes);
        answer["settings"] = run.settings()?.into();
        answer["signals"] = run.catalog()?.signals().len().into();
        answer["events"] = json!(run.event_counts());
        answer["writes"] = run.write_count().into();
        answer["symbols"] = symbols.data().map(|symbol| symbol.name.as_str()).collect();
        match replayer.load(&run) {
            Ok(machine) => answer["expressions"] = machine.expression_forms().into(),
            Err(obstacle) => answer["only_stored_signals"] = obstacle.to_string().into(),
        }
        Ok(terse(answer).into())
    }
}

/// List the signals that a run stored, with their type, number of changes and last value.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signals {
    /// A run's name.
    run: String,
    /// Only signals whose name, symbol or note (such as an object's name) contains this, or fits it
    /// if it has a * or a ?.
    pattern: Option<String>,
    /// Only signals that change after their first value.
    changing: Option<bool>,
    /// How many to pass over.
    offset: Option<u64>,
    /// The most to list. Default 50.
    limit: Option<usize>,
}

impl Reads for Signals {
    fn answer(self, call: &Call) -> Result<Answer> {
        let (mut signals, pattern) =
            (signal_summaries(&call.run(&self.run)?)?, matcher(self.pattern));
        signals.retain(|SignalSummary { name, symbol, note, changes, .. }| {
            [name].into_iter().chain(symbol).chain(note).any(|name| pattern.matches(name))
                && (*changes > 1 || self.changing != Some(true))
        });
        let hint = "What is not stored is replayed: `show` lists the expressions that `get` takes.";
        let head = json!({ "total": signals.len(), "hint": signals.is_empty().then_some(hint) });
        let page = Page::new(self.offset, self.limit).fill(&signals, |it| Ok(terse(json!(it))))?;
        Ok(page.by_offset(terse(head), "signals").into())
    }
}

/// Read a run's inputs and the program's replies, turn by turn. Turn 0 is the opening.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transcript {
    /// A run's name.
    run: String,
    /// The first turn to give. Default 0.
    from_turn: Option<u64>,
    /// Only turns whose input or reply contains this text, in any letter case.
    containing: Option<String>,
    /// The most turns to give. Default 50.
    limit: Option<usize>,
}

impl Reads for Transcript {
    fn answer(self, call: &Call) -> Result<Answer> {
        let (run, first) = (call.run(&self.run)?, self.from_turn.unwrap_or(0));
        run.turn_end(Turn(first))?;
        let wanted = self.containing.unwrap_or_default().to_lowercase();
        let (mut page, mut next) = (Page::new(None, self.limit), first);
        for turn in turns(&run, Turn(first))? {
            let turn = turn?;
            call.monitor().check()?;
            next = turn.turn.0;
            let mut texts = turn.input.iter().chain([&turn.output]);
            if texts.any(|text| text.to_lowercase().contains(&wanted))
                && !page.push(|| Ok(terse(json!(turn))))?
            {
                break;
            }
        }
        let head = json!({ "last_turn": run.info().turns });
        Ok(page.by(head, "turns", "from_turn", next.into()).into())
    }
}

/// List a folder, to find programs, symbol files, input files and rules. The server reads only the
/// folders that it was started with.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Files {
    /// The folder to list. Default: the first of the server's.
    folder: Option<PathBuf>,
    /// How many entries to pass over.
    offset: Option<u64>,
    /// The most entries to list. Default 50.
    limit: Option<usize>,
}

impl Reads for Files {
    fn answer(self, call: &Call) -> Result<Answer> {
        let folders = &call.host.folders;
        let folder = folders.folder(&self.folder.unwrap_or_default())?;
        let entries = folder.read_dir().map_err(|cause| Error::io(folder.display(), cause))?;
        let describe = |entry: std::fs::DirEntry| {
            let metadata = folders.resolve(&entry.path()).ok()?.metadata().ok()?;
            let slash = if metadata.is_dir() { "/" } else { "" };
            Some(format!("{}{slash}", entry.file_name().to_str()?))
        };
        let mut names: Vec<String> = entries.flatten().filter_map(describe).collect();
        names.sort();
        let readable: Vec<_> = folders.all().iter().map(|path| path.to_string_lossy()).collect();
        let head = json!({ "folder": folder.to_string_lossy(), "readable": readable, "total": names.len() });
        let page = Page::new(self.offset, self.limit).fill(names, |name| Ok(name.into()))?;
        Ok(page.by_offset(head, "entries").into())
    }
}
