//! Cuts an input down to a small one that shows the same difference.

use std::ffi::OsString;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::ticks::TickSettings;
use tracedb_model::{Error, InputStyle, Movie, Profile, Result};
use tracedb_process::{self as process, Prompt};
use tracedb_query::diff::Difference;
use tracedb_recorder::Monitor;
use tracedb_replayer::InputForm;
use tracedb_store::{NewRun, Run, Store};

use super::{Comparing, commands_of};
use crate::ask::movie::movie_of;
use crate::native::{Rerunning, needs_command};
use crate::record::movies::takes_only_movies;
use crate::{Control, Engine, Operation, Unit, forms};

const USUAL_SECONDS: u32 = 120;

/// Cut the input down to a small one that shows the same difference.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Shrink {
    /// A run, usually the original.
    pub left: String,
    /// Another run, usually the remake.
    pub right: String,
    /// Stop after this many seconds, with the smallest input so far.
    #[arg(long, value_name = "SECONDS", default_value_t = USUAL_SECONDS)]
    #[serde(default = "usual_seconds")]
    pub time_limit: u32,
    /// What ends an outside program's reply, as for `record process`.
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    #[serde(default, deserialize_with = "forms::parsed")]
    #[schemars(with = "Option<String>")]
    pub prompt: Option<Prompt>,
    #[command(flatten)]
    #[serde(flatten)]
    pub rerunning: Rerunning,
    #[command(flatten)]
    #[serde(flatten)]
    pub comparing: Comparing,
}

fn usual_seconds() -> u32 {
    USUAL_SECONDS
}

/// A small input that shows the difference.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Shrunk {
    /// Its lines, without their ends.
    #[serde(skip)]
    pub input: Vec<Vec<u8>>,
    /// Whether they are a movie's.
    #[serde(skip)]
    pub is_movie: bool,
    pub lines: usize,
    pub lines_before: usize,
    pub tries: u64,
    /// Whether no single line, and no few lines in a row, can go.
    pub minimal: bool,
    /// The first difference on the small input.
    pub first: Difference,
}

/// A side that is no machine, and how to run it again.
struct OutsideSide {
    options: process::Options,
    /// What the stored run was compared by.
    profile: Profile,
}

impl OutsideSide {
    fn record(
        &self,
        store: &Store,
        new: NewRun,
        preamble: &[Vec<u8>],
        lines: &[Vec<u8>],
        control: &Control,
    ) -> Result<()> {
        let mut options = self.options.clone();
        options.preamble = preamble.to_vec();
        let mut turns = lines.iter().cloned().map(Ok);
        let mut turns = Some(&mut turns as process::Lines<'_>);
        if options.movie.is_some() {
            options.movie = Some(Movie::read(&lines.join(&b'\n'))?);
            turns = None;
        }
        let mut writer = store.begin(new, self.profile.clone(), options.recipe())?;
        let ending = process::record(&options, turns, &mut writer, control.flag())?;
        writer.finish(ending.outcome).map(drop)
    }
}

impl Shrink {
    pub fn new(left: impl Into<String>, right: impl Into<String>) -> Self {
        Self {
            left: left.into(),
            right: right.into(),
            time_limit: USUAL_SECONDS,
            prompt: None,
            rerunning: Rerunning::default(),
            comparing: Comparing::default(),
        }
    }

    /// A command that a store holds is never run, so each outside side needs one of the request's.
    fn outside_sides(&self, engine: &Engine, runs: [&Run; 2]) -> Result<[Option<OutsideSide>; 2]> {
        let commands = commands_of(runs, &self.rerunning.command)?;
        let side = |run: &Run, command: Option<&[OsString]>| {
            if !process::made(run.info()) {
                // What cannot be replayed is refused now, and not at the first try.
                return engine.replayer().load(run).map(|_| None);
            }
            engine.files.require_unconfined("start outside programs")?;
            let command = command.ok_or_else(|| needs_command(run))?;
            let (mut options, _) = process::Options::repeating(run, command)?;
            options.prompt = self.prompt.clone();
            self.rerunning.apply(engine, &mut options)?;
            Ok(Some(OutsideSide { options, profile: run.info().profile.clone() }))
        };
        Ok([side(runs[0], commands[0])?, side(runs[1], commands[1])?])
    }
}

/// What kind of input drove the runs.
fn input_form(
    engine: &Engine,
    runs: [&Run; 2],
    outside: &[Option<OutsideSide>; 2],
) -> Result<InputForm> {
    let mut form = InputForm::Lines;
    for (run, outside) in runs.into_iter().zip(outside) {
        let follows_movie = match outside {
            Some(side) => side.options.movie.is_some(),
            None => {
                takes_only_movies(engine.machines().behind(&run.info().machine)?)
                    || TickSettings::among(&run.settings()?)?.is_some_and(|ticks| ticks.movie)
            }
        };
        if follows_movie {
            return movie_of(run).map(InputForm::Movie);
        }
        if outside.is_none()
            && let InputStyle::Script { stop_line, .. } =
                engine.machines().behind(&run.info().machine)?.input
        {
            form = InputForm::Script { stop_line };
        }
    }
    Ok(form)
}

impl Operation for Shrink {
    type Answer = Shrunk;

    fn run(self, engine: &Engine, control: &Control) -> Result<Shrunk> {
        let limit = Duration::from_secs(self.time_limit.into());
        control.within(limit, |control| self.search(engine, control))
    }
}

impl Shrink {
    /// Gives the best so far once it is cancelled.
    fn search(&self, engine: &Engine, control: &Control) -> Result<Shrunk> {
        let runs = [&engine.run(&self.left)?, &engine.run(&self.right)?];
        let outside_sides = self.outside_sides(engine, runs)?;
        let form = input_form(engine, runs, &outside_sides)?;
        let recorders = outside_sides.map(|side| {
            let side = side?;
            Some(move |store: &Store, new: NewRun, preamble: &[Vec<u8>], lines: &[Vec<u8>]| {
                side.record(store, new, preamble, lines, control)
            })
        });
        let shrunk = engine.replayer().shrink(&tracedb_replayer::Shrink {
            runs,
            recorders: recorders.each_ref().map(|record| Some(record.as_ref()? as _)),
            options: &self.comparing.clone().options(engine)?,
            form: &form,
            is_same: None,
            monitor: Monitor { interrupt: Some(control.flag()), on_trace: None },
            on_try: &|tries, _| control.progress("shrinking", Unit::Tries, tries, None),
        })?;
        let Some(shrunk) = shrunk else {
            return Err(Error::invalid(format!(
                "`{}` and `{}` are equal, so there is no difference to keep",
                self.left, self.right
            )));
        };
        Ok(Shrunk {
            input: shrunk.input,
            is_movie: matches!(form, InputForm::Movie(_)),
            lines: shrunk.lines,
            lines_before: shrunk.lines_before,
            tries: shrunk.tries,
            minimal: shrunk.minimal,
            first: shrunk.first,
        })
    }
}
