//! Writes runs in a few words.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;

use serde_json::Value as Json;
use tracedb_model::{
    Depth, Outcome, Profile, Recipe, Signal, SignalId, SignalType, Sink, Step, Trace, Value,
};
use tracedb_query::diff::{self, Difference, Item, Options, Rules, SideName, Verdict};
use tracedb_store::{NewRun, Run, Store};

pub struct Bench {
    store: Store,
    count: Cell<u32>,
    _folder: tempfile::TempDir,
}

/// A run that is being made up.
pub struct Draft {
    pub new: NewRun,
    pub profile: Profile,
    pub outcome: Option<Outcome>,
    pub trace: Trace,
    pub files: Option<Vec<(String, Vec<u8>)>>,
    signals: BTreeMap<String, SignalId>,
}

impl Bench {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::create(folder.path().join("trace.db")).unwrap();
        Self { store, count: Cell::new(0), _folder: folder }
    }

    /// Stores a draft as `runN`, counting from 1.
    pub fn store(&self, mut draft: Draft) -> Run {
        self.count.set(self.count.get() + 1);
        let name = format!("run{}", self.count.get());
        let recipe = Recipe::new(&draft.profile.family, &serde_json::Map::new());
        let new = NewRun { name: name.clone(), ..draft.new };
        let mut writer = self.store.begin(new, draft.profile, recipe).unwrap();
        writer.write(&mut draft.trace).unwrap();
        if let Some(files) = draft.files {
            writer.set_written_files(files).unwrap();
        }
        match draft.outcome {
            Some(outcome) => writer.finish(outcome).unwrap(),
            None => writer.abandon().unwrap(),
        };
        self.store.run(&name).unwrap()
    }
}

impl Draft {
    pub fn of(family: &str) -> Self {
        Self {
            new: NewRun::named(""),
            profile: Profile::new(family, 1),
            outcome: Some(Outcome::normal("done", "")),
            trace: Trace::default(),
            files: None,
            signals: BTreeMap::new(),
        }
    }

    /// An import with one value of each signal at each step.
    pub fn log<const N: usize>(names: [&str; N], rows: impl IntoIterator<Item = [i64; N]>) -> Self {
        (0..).zip(rows).fold(Self::of("import"), |draft, (step, row)| {
            names
                .iter()
                .zip(row)
                .fold(draft.at(step), |draft, (name, value)| draft.set(name, value))
        })
    }

    /// A program that gives these replies, the first of them unasked, to the inputs `do 1`, `do 2`…
    pub fn talk<T: AsRef<str>>(replies: impl IntoIterator<Item = T>) -> Self {
        replies.into_iter().enumerate().fold(Self::of("process"), |draft, (turn, reply)| {
            let draft = if turn == 0 { draft } else { draft.input(&format!("do {turn}")) };
            draft.say(reply.as_ref())
        })
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn full(self) -> Self {
        self.with(|draft| draft.new.depth = Depth::Full)
    }

    pub fn at(self, step: u64) -> Self {
        self.with(|draft| draft.trace.step = Step(step))
    }

    pub fn declare(&mut self, signal: Signal) -> SignalId {
        *self.signals.entry(signal.name.clone()).or_insert_with(|| self.trace.declare(signal))
    }

    pub fn set(mut self, name: &str, value: impl Into<Value>) -> Self {
        let id = self.declare(Signal::new(name, SignalType::Mixed));
        self.trace.set(self.trace.step, id, value.into());
        self
    }

    /// Ends the turn at this step, and takes the input at the next.
    pub fn input(mut self, text: &str) -> Self {
        self.trace.step += 1;
        self.trace.input(Step(self.trace.step - Step(1)), self.trace.step, text.as_bytes());
        self
    }

    pub fn say(self, text: impl AsRef<[u8]>) -> Self {
        self.with(|draft| draft.trace.output(draft.trace.step, text.as_ref()))
    }

    pub fn event(self, kind: &str, fields: Json) -> Self {
        self.event_with(kind, fields, b"")
    }

    pub fn event_with(mut self, kind: &str, fields: Json, payload: &[u8]) -> Self {
        self.trace.event(self.trace.step, kind, payload, |written| {
            for (name, value) in fields.as_object().unwrap() {
                written.put(name, value);
            }
        });
        self
    }

    pub fn writing(self, files: &[(&str, &str)]) -> Self {
        let files = files.iter().map(|&(path, text)| (path.to_owned(), text.into())).collect();
        self.with(|draft| draft.files = Some(files))
    }

    pub fn draw(self, caller: impl Into<Json>, value: i64) -> Self {
        self.event(
            "random",
            serde_json::json!({"range": 100, "value": value, "caller": caller.into()}),
        )
    }
}

/// Two stored runs, `run1` and `run2`.
pub struct Pair {
    pub left: Run,
    pub right: Run,
    _bench: Bench,
}

pub fn pair(left: Draft, right: Draft) -> Pair {
    let bench = Bench::new();
    Pair { left: bench.store(left), right: bench.store(right), _bench: bench }
}

impl Pair {
    #[track_caller]
    pub fn diff(&self, options: &Options) -> Verdict {
        checked_diff(&self.left, &self.right, options).unwrap()
    }

    #[track_caller]
    pub fn verdict(&self) -> Verdict {
        self.diff(&Options::default())
    }

    #[track_caller]
    pub fn first(&self) -> Difference {
        self.verdict().first.expect("the runs differ")
    }

    #[track_caller]
    pub fn all(&self) -> Verdict {
        self.diff(&all())
    }

    #[track_caller]
    pub fn trouble(&self, options: &Options) -> String {
        diff::diff(&self.left, &self.right, options).unwrap_err().to_string()
    }

    pub fn differences(&self, options: &Options) -> Vec<Difference> {
        differences(&self.left, &self.right, options).unwrap()
    }
}

/// `diff`, with a check that its verdict accounts for just what the runs hold.
#[track_caller]
pub fn checked_diff(left: &Run, right: &Run, options: &Options) -> tracedb_model::Result<Verdict> {
    let verdict = diff::diff(left, right, options)?;
    for (name, side, run) in
        [(SideName::Left, &verdict.left, left), (SideName::Right, &verdict.right, right)]
    {
        let holdings = [
            (Item::Signal, run.catalog()?.signals().len() as u64),
            (Item::Step, run.info().steps + 1),
            (Item::Event, run.event_counts().values().sum()),
            (Item::Write, run.write_count()),
            (Item::File, run.written_files().map_or(0, |files| files.len() as u64)),
            (Item::Outcome, run.info().outcome.iter().count() as u64),
        ];
        for (kind, total) in holdings {
            let entries = verdict.uncompared.iter().filter(|it| it.side == name && it.kind == kind);
            let left_out: u64 = entries.map(|entry| entry.count).sum();
            assert_eq!(side.account(kind).compared + left_out, total, "{kind:?}: {verdict:#?}");
        }
    }
    Ok(verdict)
}

/// The `what` and count of all that one side has of a sort, and that was left out.
pub fn left_out(verdict: &Verdict, side: SideName, kind: Item) -> Vec<(&str, u64)> {
    let entries = verdict.uncompared.iter().filter(|it| it.side == side && it.kind == kind);
    entries.map(|entry| (entry.what.as_str(), entry.count)).collect()
}

pub fn differences(
    left: &Run,
    right: &Run,
    options: &Options,
) -> tracedb_model::Result<Vec<Difference>> {
    let mut differences = Vec::new();
    diff::for_each_difference(left, right, options, |difference| {
        differences.push(difference);
        ControlFlow::Continue(())
    })?;
    Ok(differences)
}

pub fn all() -> Options {
    Options { all: true, ..Options::default() }
}

#[track_caller]
pub fn rules(toml: &str) -> Options {
    Options { rules: Rules::from_toml(toml.as_bytes()).unwrap(), ..Options::default() }
}

pub fn ignoring(globs: &[&str]) -> Options {
    Options { ignore: globs.iter().map(|&glob| glob.to_owned()).collect(), ..Options::default() }
}

pub fn only(globs: &[&str]) -> Options {
    Options { only: ignoring(globs).ignore, ..Options::default() }
}

pub fn aligned(unit: &str) -> Options {
    Options { align: Some(unit.parse().unwrap()), ..Options::default() }
}

/// The key and the count of each group.
pub fn counts(verdict: &Verdict) -> Vec<(&str, u64)> {
    verdict.groups.iter().map(|group| (group.key.as_str(), group.count)).collect()
}

/// How often each rule matched.
pub fn matches(verdict: &Verdict) -> Vec<u64> {
    verdict.rules.iter().map(|rule| rule.matches).collect()
}
