//! The library's door on the engine.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;

use tracedb_engine::answer::{Bisection, Cause, RunInfo, Verdict};
use tracedb_engine::request::{
    Bisect, Diff, Get, History, Import, Printed, Remove, Sql, Stream, TableFormat, Why,
};
use tracedb_engine::{Control, Engine, Listing, Operation};
use tracedb_model::{MachineKind, Position, Result, Value};

use crate::machines::with_built_in;
use crate::program::Program;

/// What errors call the rules that [`Database::diff_with`] is given.
const RULES_NAME: &str = "the rules";

/// One file of runs. Clones share the file, and may be used from any thread.
///
/// [`Database::call`] answers every [`request`](crate::request). The other methods are short forms
/// of the common ones.
#[derive(Clone)]
pub struct Database {
    engine: Engine,
}

impl Database {
    /// Opens a store that exists, or a bundle.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, [])
    }

    /// Opens a store, and makes it first if there is none.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::create_with(path, [])
    }

    /// As [`Database::open`], with your own machines beside the built-in ones.
    pub fn open_with(
        path: impl AsRef<Path>,
        machines: impl IntoIterator<Item = MachineKind>,
    ) -> Result<Self> {
        let engine = Engine::new(path.as_ref(), with_built_in(machines)?);
        engine.open()?;
        Ok(Self { engine })
    }

    /// As [`Database::create`], with your own machines beside the built-in ones.
    pub fn create_with(
        path: impl AsRef<Path>,
        machines: impl IntoIterator<Item = MachineKind>,
    ) -> Result<Self> {
        let engine = Engine::new(path.as_ref(), with_built_in(machines)?);
        engine.store_to_write()?;
        Ok(Self { engine })
    }

    /// The same store, answering from the file alone, as `--no-replay` does.
    #[must_use]
    pub fn without_replay(&self) -> Self {
        Self { engine: self.engine.clone().without_replay() }
    }

    /// Answers any request.
    pub fn call<R: Operation>(&self, request: R) -> Result<R::Answer> {
        self.call_with(request, &Control::default())
    }

    /// As [`Database::call`]. `control` is told of progress and warnings, and can cancel the work.
    pub fn call_with<R: Operation>(&self, request: R, control: &Control) -> Result<R::Answer> {
        self.engine.call(request, control)
    }

    /// Gives `visit` the items of a long answer as they come, until it breaks.
    pub fn each<R: Listing>(
        &self,
        request: R,
        control: &Control,
        mut visit: impl FnMut(R::Item) -> ControlFlow<()>,
    ) -> Result<()> {
        self.engine.each(request, control, &mut |item| Ok(visit(item)))
    }

    /// Writes all the rows of a query as they come, as `tracedb sql --format` does.
    pub fn write_sql(
        &self,
        request: Sql,
        format: TableFormat,
        out: impl Write + Send,
        control: &Control,
    ) -> Result<()> {
        request.write(&self.engine, control, format, || Ok(out)).map(drop)
    }

    /// Runs a program on some lines of input, and stores the run under a name that must be free.
    pub fn record(
        &self,
        name: &str,
        program: &Program,
        input: impl IntoIterator<Item = impl Into<Vec<u8>>>,
    ) -> Result<RunInfo> {
        program.record(&self.engine, name, input.into_iter().map(Into::into).collect())?;
        self.info(name)
    }

    /// Stores what a live DOS session has done so far, as a run that replays.
    pub fn keep(&self, name: &str, session: &crate::dos::Session) -> Result<RunInfo> {
        let (recipe, log) = session.recording();
        self.engine.record_log(name, &recipe, log, session.symbols().clone())
    }

    /// Stores another tool's log, of any format that is recognised by its contents.
    pub fn import(&self, name: &str, log: impl AsRef<Path>) -> Result<RunInfo> {
        self.call(Import::new(name, log.as_ref()))?;
        self.info(name)
    }

    fn info(&self, run: &str) -> Result<RunInfo> {
        Ok(self.engine.store()?.run(run)?.info().clone())
    }

    /// Every run, oldest first.
    pub fn runs(&self) -> Result<Vec<RunInfo>> {
        self.engine.store()?.runs()
    }

    pub fn remove(&self, run: &str) -> Result<()> {
        self.call(Remove::new([run])).map(drop)
    }

    /// The value of a signal, a symbol or an expression. What is not stored is replayed.
    pub fn get(&self, run: &str, signal: &str, at: impl Into<Position>) -> Result<Value> {
        Ok(self.call(Get::new(run, signal, at))?.value)
    }

    /// The step and the new value of each change.
    pub fn history(&self, run: &str, signal: &str) -> Result<Vec<(u64, Value)>> {
        let mut changes = Vec::new();
        self.each(History::new(run, signal), &Control::default(), |change| {
            changes.push((change.step.0, change.value));
            ControlFlow::Continue(())
        })?;
        Ok(changes)
    }

    /// Exactly the bytes that the program wrote to standard output.
    pub fn transcript(&self, run: &str) -> Result<Vec<u8>> {
        self.call(Printed::new(run, Stream::Output))
    }

    /// The rows of one `SELECT`. NULL is [`Value::Unknown`]. The request [`Sql`] gives the names of
    /// the columns too.
    pub fn sql(&self, query: &str) -> Result<Vec<Vec<Value>>> {
        Ok(self.call(Sql::new(query))?.rows)
    }

    /// Compares two stored runs. The verdict's `Display` is the report for people.
    pub fn diff(&self, left: &str, right: &str) -> Result<Verdict> {
        self.call(Diff::new(left, right))
    }

    /// As [`Database::diff`], under the text of a rules file.
    pub fn diff_with(&self, left: &str, right: &str, rules: &str) -> Result<Verdict> {
        let mut request = Diff::new(left, right);
        request.comparing.rules = Some(RULES_NAME.into());
        let engine = self.engine.clone().with_file(RULES_NAME, rules.as_bytes());
        engine.call(request, &Control::default())
    }

    /// Replays both runs to the first instruction at which they differ, as `bisect --thorough` does.
    pub fn bisect(&self, left: &str, right: &str) -> Result<Bisection> {
        let mut request = Bisect::new(left, right);
        request.thorough = true;
        self.call(request)
    }

    /// The write that gave a signal its value.
    pub fn why(&self, run: &str, signal: &str, at: impl Into<Position>) -> Result<Cause> {
        self.call(Why::new(run, signal, at))
    }
}
