//! A store with the built-in machines behind it.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tracedb_ingest::Import;
use tracedb_model::{Input, InputSource, Playback, Position, Result, Step, Value, kinds};
use tracedb_query::Query;
use tracedb_query::diff::{Options, Rules, Verdict, diff};
use tracedb_query::sql::{Limits, Sql};
use tracedb_recorder::{Monitor, Recording, process};
use tracedb_replayer::{Bisection, Cause, Replayer};
use tracedb_store::{NewRun, RunInfo, Store};

use crate::program::{Program, Source};

/// One file of runs. Each method does what the command of its name does. Clones share the file, and
/// may be used from any thread.
#[derive(Clone)]
pub struct Database {
    store: Store,
    replayer: Arc<Replayer>,
    query: Query,
}

impl Database {
    /// Opens a store that exists.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Store::open(path).map(Self::new)
    }

    /// Opens a store, and makes it first if there is none.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Store::create(path).map(Self::new)
    }

    fn new(store: Store) -> Self {
        let replayer = Arc::new(Replayer::new(crate::load_machine));
        Self { store, query: Query::new(Some(replayer.clone())), replayer }
    }

    /// Runs a program on some lines of input, and stores the run under a name that must be free.
    pub fn record(
        &self,
        name: &str,
        program: &Program,
        input: impl IntoIterator<Item = impl Into<Vec<u8>>>,
    ) -> Result<RunInfo> {
        self.record_lines(NewRun::named(name), program, input.into_iter().map(Into::into).collect())
    }

    fn record_lines(
        &self,
        mut new: NewRun,
        program: &Program,
        lines: Vec<Vec<u8>>,
    ) -> Result<RunInfo> {
        match &program.source {
            Source::Machine(recipe) => {
                let machine = crate::load_machine(recipe)?;
                for file in &program.symbol_files {
                    new.symbols.extend(machine.read_symbols(file)?);
                }
                (new.depth, new.watches) = (program.depth, new.symbols.watches());
                let inputs = program
                    .preamble
                    .clone()
                    .into_iter()
                    .map(Input::Preamble)
                    .chain(lines.into_iter().map(Input::Line));
                let mut playback = Playback::new(machine, std::iter::empty())?;
                playback.source =
                    Some(InputSource { inputs: Box::new(inputs.map(Ok)), interactive: false });
                Ok(Recording::start(&self.store, new, playback, Monitor::default())?.finish()?.0)
            }
            Source::Process(options) => {
                let mut options = options.clone();
                options.preamble = program.preamble.clone();
                let mut writer = self.store.begin(new, options.profile(), options.recipe())?;
                let (has_input, mut lines) = (!lines.is_empty(), lines.into_iter().map(Ok));
                let lines = has_input.then_some(&mut lines as process::Lines);
                let ending =
                    process::record(&options, lines, &mut writer, &AtomicBool::new(false))?;
                writer.finish(ending.outcome)
            }
        }
    }

    /// Stores what a live DOS session has done so far, as a run that replays.
    pub fn keep(&self, name: &str, session: &crate::dos::Session) -> Result<RunInfo> {
        let ((recipe, inputs), symbols) = (session.recording(), session.symbols().clone());
        let new = NewRun { watches: symbols.watches(), symbols, ..NewRun::named(name) };
        let playback = Playback::new(crate::load_machine(&recipe)?, inputs.into_iter().map(Ok))?;
        Ok(Recording::start(&self.store, new, playback, Monitor::default())?.finish()?.0)
    }

    /// Stores another tool's log, of any format that is recognised by its contents.
    pub fn import(&self, name: &str, log: impl AsRef<Path>) -> Result<RunInfo> {
        let never = AtomicBool::new(false);
        let import = Import::open(log.as_ref(), Default::default(), &never)?;
        let mut writer =
            self.store.begin(NewRun::named(name), import.profile(), import.recipe())?;
        let imported = import.run(&mut writer)?;
        writer.update_recipe(imported.recipe)?;
        writer.finish(imported.outcome)
    }

    /// Every run, oldest first.
    pub fn runs(&self) -> Result<Vec<RunInfo>> {
        self.store.runs()
    }

    pub fn remove(&self, run: &str) -> Result<()> {
        self.store.remove(&[run])
    }

    /// The value of a signal, a symbol or an expression. What is not stored is replayed.
    pub fn get(&self, run: &str, signal: &str, at: impl Into<Position>) -> Result<Value> {
        self.query.value(&self.store.run(run)?, signal, &at.into())
    }

    /// The step and the new value of each change.
    pub fn history(&self, run: &str, signal: &str) -> Result<Vec<(u64, Value)>> {
        let mut changes = Vec::new();
        self.query.history(
            &self.store.run(run)?,
            signal,
            Step::ZERO..=Step::MAX,
            &mut |step, value| {
                changes.push((step.0, value));
                Ok(ControlFlow::Continue(()))
            },
        )?;
        Ok(changes)
    }

    /// Exactly the bytes that the program wrote to standard output.
    pub fn transcript(&self, run: &str) -> Result<Vec<u8>> {
        let outputs = self.store.run(run)?.events(kinds::OUTPUT).iter_from(0);
        Ok(outputs.map(|event| Ok(event?.payload)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The rows of one `SELECT`. NULL is [`Value::Unknown`].
    pub fn sql(&self, query: &str) -> Result<Vec<Vec<Value>>> {
        let mut rows = Vec::new();
        Sql::new(&self.store, &self.query, Limits::default())?.for_each_row(query, &mut |row| {
            rows.push(row.to_vec());
            Ok(true)
        })?;
        Ok(rows)
    }

    /// Compares two stored runs. The verdict's `Display` is the report for people.
    pub fn diff(&self, left: &str, right: &str) -> Result<Verdict> {
        self.diff_with(left, right, "")
    }

    /// As [`Database::diff`], under the text of a rules file.
    pub fn diff_with(&self, left: &str, right: &str, rules: &str) -> Result<Verdict> {
        let options = Options { rules: Rules::from_toml(rules.as_bytes())?, ..Options::default() };
        diff(&self.store.run(left)?, &self.store.run(right)?, &options)
    }

    /// Replays both runs to the first instruction at which they differ, as `bisect --thorough` does.
    pub fn bisect(&self, left: &str, right: &str) -> Result<Bisection> {
        let runs = [&self.store.run(left)?, &self.store.run(right)?];
        self.replayer.bisect(runs, &Options::default(), true, Monitor::default())
    }

    /// The write that gave a signal its value.
    pub fn why(&self, run: &str, signal: &str, at: impl Into<Position>) -> Result<Cause> {
        self.replayer.why(&self.query, &self.store.run(run)?, signal, &at.into())
    }
}
