//! What a store holds: its runs, and their signals.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::forms::{name_and_value, pairs};
use tracedb_model::{Depth, JsonMap, Outcome, Result, Step, kinds};
use tracedb_query::{SignalSummary, signal_summaries};
use tracedb_store::{FileInfo, ForkPoint, RunInfo, RunStatus};
use wildmatch::WildMatch;

use crate::{Control, Engine, Operation};

/// What a list of runs says about each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RunSummary {
    pub name: String,
    pub machine: String,
    pub machine_version: u32,
    pub status: RunStatus,
    /// The last step. Step 0 is the loaded state.
    pub steps: Step,
    /// How many inputs the program took.
    pub turns: u64,
    /// An incomplete run has no digest and no outcome.
    pub digest: Option<String>,
    pub outcome: Option<Outcome>,
    pub depth: Depth,
    /// Whether its signals hold only at the steps that have a `sample` event.
    pub sampled: bool,
    /// Whether it was recorded with ticks, so that it is compared tick by tick.
    pub aligns_by_tick: bool,
    pub tags: BTreeMap<String, String>,
    pub notes: BTreeMap<String, String>,
    pub fork_of: Option<ForkPoint>,
    /// Whether its files and snapshots were left out, as in a bundle.
    pub withheld: bool,
}

impl From<RunInfo> for RunSummary {
    fn from(run: RunInfo) -> Self {
        Self {
            name: run.name,
            machine: run.machine,
            machine_version: run.profile.version,
            status: run.status,
            steps: Step(run.steps),
            turns: run.turns,
            digest: run.digest,
            outcome: run.outcome,
            depth: run.depth,
            sampled: run.profile.sampled,
            aligns_by_tick: run.profile.aligns_by_tick,
            tags: run.tags,
            notes: run.notes,
            fork_of: run.fork_of,
            withheld: run.withheld,
        }
    }
}

pub(crate) fn has_tags(run: &RunInfo, tags: &[(String, String)]) -> bool {
    tags.iter().all(|(key, value)| run.tags.get(key) == Some(value))
}

/// List the runs of the store.
#[derive(Clone, Debug, Default, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Runs {
    /// Only runs whose name fits; * stands for any text.
    #[arg(value_name = "GLOB")]
    pub pattern: Option<String>,
    /// Only runs with this tag; there may be several.
    #[arg(long = "tag", value_name = "K=V", value_parser = name_and_value)]
    #[serde(default, with = "pairs")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub tags: Vec<(String, String)>,
    /// Whether the pattern fits in any letter case.
    #[arg(skip)]
    #[serde(skip)]
    pub any_case: bool,
}

impl Operation for Runs {
    /// The oldest comes first.
    type Answer = Vec<RunSummary>;

    fn run(self, engine: &Engine, _: &Control) -> Result<Self::Answer> {
        let pattern = self.pattern.as_deref().unwrap_or("*");
        let pattern = if self.any_case {
            WildMatch::new_case_insensitive(pattern)
        } else {
            WildMatch::new(pattern)
        };
        let mut runs = engine.store()?.runs()?;
        runs.retain(|run| pattern.matches(&run.name) && has_tags(run, &self.tags));
        Ok(runs.into_iter().map(RunSummary::from).collect())
    }
}

/// Describe one run.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Show {
    /// A run's name.
    pub run: String,
}

impl Show {
    pub fn new(run: impl Into<String>) -> Self {
        Self { run: run.into() }
    }
}

/// One run, and how much it holds of each thing.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RunDetails {
    #[serde(flatten)]
    pub summary: RunSummary,
    /// How many passes of its main loop began.
    pub ticks: u64,
    pub settings: JsonMap,
    /// The program, and all else that a replay needs.
    pub files: BTreeMap<String, FileInfo>,
    pub signals: usize,
    /// By kind.
    pub events: BTreeMap<String, u64>,
    pub writes: u64,
    pub snapshots: usize,
    pub symbols: usize,
}

impl Operation for Show {
    type Answer = RunDetails;

    fn run(self, engine: &Engine, _: &Control) -> Result<RunDetails> {
        let run = engine.run(&self.run)?;
        let files = run.files().into_iter().map(|(key, file)| (key.to_owned(), file.clone()));
        let events = run.event_counts().into_iter().map(|(kind, count)| (kind.to_owned(), count));
        Ok(RunDetails {
            summary: run.info().clone().into(),
            ticks: run.events(kinds::TICK).len(),
            settings: run.settings()?,
            files: files.collect(),
            signals: run.catalog()?.signals().len(),
            events: events.collect(),
            writes: run.write_count(),
            snapshots: run.snapshot_count(),
            symbols: run.symbols()?.len(),
        })
    }
}

/// Say what can be asked of a run beyond its stored signals.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Vocabulary {
    /// A run's name.
    pub run: String,
}

impl Vocabulary {
    pub fn new(run: impl Into<String>) -> Self {
        Self { run: run.into() }
    }
}

/// The names that a run knows.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Names {
    pub symbols: Vec<String>,
    /// The forms of expression that its machine takes.
    pub expressions: Vec<String>,
    /// Why it takes none, if its machine cannot be loaded.
    pub only_stored_signals: Option<String>,
}

impl Operation for Vocabulary {
    type Answer = Names;

    fn run(self, engine: &Engine, _: &Control) -> Result<Names> {
        let run = engine.run(&self.run)?;
        let symbols = run.symbols()?.data().map(|symbol| symbol.name.clone()).collect();
        let mut names = Names { symbols, expressions: Vec::new(), only_stored_signals: None };
        match engine.replayer().load(&run) {
            Ok(machine) => names.expressions = machine.expression_forms(),
            Err(obstacle) => names.only_stored_signals = Some(obstacle.to_string()),
        }
        Ok(names)
    }
}

/// List the signals that a run stored.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Signals {
    /// A run's name.
    pub run: String,
    /// Only signals whose name, symbol or note fits; * stands for any text.
    #[arg(value_name = "GLOB")]
    pub pattern: Option<String>,
    /// Only signals that have had more than one value.
    #[arg(long = "changed")]
    #[serde(default)]
    pub changing: bool,
}

impl Signals {
    pub fn new(run: impl Into<String>) -> Self {
        Self { run: run.into(), pattern: None, changing: false }
    }
}

impl Operation for Signals {
    type Answer = Vec<SignalSummary>;

    fn run(self, engine: &Engine, _: &Control) -> Result<Self::Answer> {
        let pattern = WildMatch::new_case_insensitive(self.pattern.as_deref().unwrap_or("*"));
        let mut signals = signal_summaries(&engine.run(&self.run)?)?;
        signals.retain(|signal| {
            let mut names = [&signal.name].into_iter().chain(&signal.symbol).chain(&signal.note);
            names.any(|name| pattern.matches(name)) && (signal.changes > 1 || !self.changing)
        });
        Ok(signals)
    }
}
