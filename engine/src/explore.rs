//! Searches for inputs that take a run's program to new code and new values.

use std::fmt;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_explorer::{Explorer, Form, Halt, Reached, Script};
use tracedb_model::{Error, Result, Value, counted, with_commas};
use tracedb_replayer::{Exploring, script_of};
use tracedb_store::Run;

use crate::forms::{self, TypedValue};
use crate::record::start::guest_folder;
use crate::{Control, Engine, Operation, Unit};

const USUAL_TIME: Duration = Duration::from_secs(30);
pub(crate) const USUAL_SEED: u64 = 1;
const SIGNALS_SHOWN: usize = 16;

/// Search for inputs that reach new code and new values, and write a few that keep all of it.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Explore {
    /// A run of a story, a console, or a game with ticks. The search starts anywhere along it.
    pub run: String,
    /// The folder to write the inputs to.
    #[arg(short, long, value_name = "DIR", required = true)]
    pub out: Option<PathBuf>,
    /// The only keys to hold, or lines to give [default: those that are found to act].
    #[arg(long, value_name = "K,K…", value_delimiter = ',')]
    #[serde(default)]
    pub keys: Vec<String>,
    /// Stop after this long, such as 90s or 5m [default: 30s, or none with a number of steps].
    #[arg(long, value_name = "TIME", value_parser = forms::parse_time)]
    #[serde(default, deserialize_with = "forms::time")]
    #[schemars(with = "Option<TypedValue>")]
    pub time_limit: Option<Duration>,
    /// Stop after about so many of the machine's steps. The same seed then gives the same inputs.
    #[arg(long, value_name = "N")]
    pub steps: Option<u64>,
    /// Chooses what is tried.
    #[arg(long, value_name = "N", default_value_t = USUAL_SEED)]
    #[serde(default = "usual_seed")]
    pub seed: u64,
    /// A symbol or an expression whose new values count too; there may be several.
    #[arg(long, value_name = "SIGNAL")]
    #[serde(default)]
    pub watch: Vec<String>,
    /// The run's root folder, if its machine has one, for files that the run never asked for.
    #[arg(long, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// How many machines run at once [default: one for each core].
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZero<u8>>,
}

pub(crate) fn usual_seed() -> u64 {
    USUAL_SEED
}

impl Explore {
    /// With no `out`, the inputs are only in the answer.
    pub fn new(run: impl Into<String>) -> Self {
        Self {
            run: run.into(),
            out: None,
            keys: Vec::new(),
            time_limit: None,
            steps: None,
            seed: USUAL_SEED,
            watch: Vec::new(),
            root: None,
            jobs: None,
        }
    }

    fn file_name(&self, number: usize, form: Form) -> String {
        format!("explore{}-{number:04}.{}", self.seed, form.extension())
    }

    /// Makes the folder now, so that a long search does not end in vain.
    fn prepare_folder(&self, engine: &Engine, folder: &Path, form: Form) -> Result<()> {
        let real = engine.files.create_folder(folder)?;
        let prefix = format!("explore{}-", self.seed);
        let entries = real.read_dir().map_err(|cause| Error::io(folder.display(), cause))?;
        let names = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
        match names
            .filter(|name| name.starts_with(&prefix) && name.ends_with(form.extension()))
            .min()
        {
            Some(name) => Err(Error::invalid(format!(
                "{} exists: choose another --out or --seed",
                folder.join(name).display()
            ))),
            None => Ok(()),
        }
    }

    fn require_known_watches(&self, engine: &Engine, run: &Run) -> Result<()> {
        for name in &self.watch {
            let machine = engine.replayer().load(run)?;
            let watches = run.symbols()?.watches_for(name);
            if watches.iter().any(|watch| machine.value(&watch.expression).is_err()) {
                return Err(tracedb_query::unknown_signal(run, name, ""));
            }
        }
        Ok(())
    }

    fn write(&self, engine: &Engine, scripts: &[Script], form: Form) -> Result<Vec<FoundInput>> {
        let write_one = |(number, script): (usize, &Script)| {
            let name = self.file_name(number, form);
            let text = script.to_file(form);
            let file = self.out.as_ref().map(|folder| folder.join(&name));
            file.iter().try_for_each(|file| engine.write_file(file, &text))?;
            let text = file.is_none().then(|| String::from_utf8_lossy(&text).into_owned());
            Ok(FoundInput { name, file, length: script.beats().into(), text })
        };
        (1..).zip(scripts).map(write_one).collect()
    }
}

/// What a search reached. `Display` gives it for a terminal.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Explored {
    /// The machine's steps on new input.
    pub steps: u64,
    /// The ways of branches that the run itself reached, if its machine has coverage.
    pub ways_before: Option<usize>,
    /// Those that the inputs reach.
    pub ways: Option<usize>,
    pub signals: Vec<SignalReach>,
    /// The richest first.
    pub inputs: Vec<FoundInput>,
    #[serde(skip)]
    is_movie: bool,
}

/// The values that a signal has at the ticks, or at the ends of the turns, of the inputs.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SignalReach {
    pub signal: String,
    /// How many it had in the run itself. Beyond 511, near values count as one.
    pub values_before: u32,
    pub values: u32,
    /// Only of integers.
    pub least: Option<Value>,
    pub most: Option<Value>,
}

/// A movie or a route.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct FoundInput {
    /// That of its file.
    pub name: String,
    /// Where it was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// In ticks, or in lines.
    pub length: u64,
    /// Its contents, if it was not written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl Operation for Explore {
    type Answer = Explored;

    fn run(self, engine: &Engine, control: &Control) -> Result<Explored> {
        let time_limit = self.time_limit.or(self.steps.is_none().then_some(USUAL_TIME));
        let deadline = time_limit.and_then(|limit| Instant::now().checked_add(limit));
        let replayer = engine.replayer_for("explore")?;
        let run = engine.run(&self.run)?;
        let in_run = |error: Error| error.at(format_args!("`{}`", run.name()));
        if let Some(obstacle) = replayer.obstacle(&run) {
            return Err(in_run(Error::invalid(obstacle)));
        }
        self.require_known_watches(engine, &run)?;
        let kind = engine.machines().behind(&run.info().machine)?;
        let exploring = Exploring {
            style: kind.input,
            folder: guest_folder(engine, kind, self.root.as_deref())?,
            watches: &self.watch,
            keys: &self.keys,
            seed: self.seed,
            jobs: self.jobs.map(NonZero::from),
        };
        let course = replayer.course(&run, &exploring)?;
        let form = course.form;
        let no_limit = Halt { interrupt: control.flag(), deadline: None };
        let mut explorer = Explorer::new(course, no_limit).map_err(in_run)?;
        self.out.iter().try_for_each(|folder| self.prepare_folder(engine, folder, form))?;

        let halt = Halt { deadline, ..no_limit };
        explorer.follow(&script_of(&run, form)?, halt)?;
        control.check()?;
        if halt.is_due() {
            control.note("the time was up before the run itself had been replayed: give it more");
        }
        let before = explorer.reached();
        let on_round = |steps| control.progress("exploring", Unit::Steps, steps, self.steps);
        explorer.search(self.steps, halt, &on_round).map_err(in_run)?;
        let (after, scripts) = explorer.finish()?;
        note_what_was_left(control, &after, kind.has_folder);
        Ok(Explored::new(&before, after, self.write(engine, &scripts, form)?, form))
    }
}

fn note_what_was_left(control: &Control, reached: &Reached, has_folder: bool) {
    if reached.failed > 0 {
        let tries = counted(reached.failed, "time");
        control.note(format_args!(
            "the program crashed or hung {tries}, and those tries are left out"
        ));
    }
    if reached.unportable > 0 && has_folder {
        let tries = counted(reached.unportable, "time");
        control.note(format_args!(
            "the program asked {tries} for a file that the run does not hold: --root lets it go on"
        ));
    }
}

impl Explored {
    fn new(before: &Reached, after: Reached, inputs: Vec<FoundInput>, form: Form) -> Self {
        let signals = before.signals.iter().zip(after.signals).map(|(before, after)| SignalReach {
            signal: after.name,
            values_before: before.count,
            values: after.count,
            least: after.range.map(|[least, _]| least.into()),
            most: after.range.map(|[_, most]| most.into()),
        });
        Self {
            steps: after.steps,
            ways_before: before.ways,
            ways: after.ways,
            signals: signals.collect(),
            inputs,
            is_movie: form == Form::Movie,
        }
    }
}

impl fmt::Display for Explored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [file, beat] = if self.is_movie { ["movie", "tick"] } else { ["route", "line"] };
        let length: u64 = self.inputs.iter().map(|input| input.length).sum();
        write!(f, "{} of {} in all", counted(self.inputs.len(), file), counted(length, beat))?;
        if let Some(folder) = self.inputs.iter().find_map(|input| input.file.as_ref()?.parent()) {
            write!(f, " in {}", folder.display())?;
        }
        write!(f, ", found in {} steps", with_commas(self.steps))?;
        if let (Some(before), Some(after)) = (self.ways_before, self.ways) {
            write!(f, "\nways of branches reached: {after} ({before} by the run alone)")?;
        }
        for it in self.signals.iter().take(SIGNALS_SHOWN) {
            write!(f, "\n{}: {}", it.signal, counted(u64::from(it.values), "value"))?;
            if let (Some(least), Some(most)) = (&it.least, &it.most) {
                write!(f, " from {least} to {most}")?;
            }
            write!(f, " ({} in the run alone)", it.values_before)?;
        }
        match self.signals.len().saturating_sub(SIGNALS_SHOWN) {
            0 => Ok(()),
            more => write!(f, "\nand {}; --json lists all", counted(more, "more signal")),
        }
    }
}
