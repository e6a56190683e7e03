//! `tracedb record`: what all sources share.
//!
//! A source is a module with clap `Args` that flatten [`Naming`], and a `record` that stores one run
//! and prints nothing on standard output. A machine flattens [`Observing`] too, and hands itself and
//! its [`feed`] to [`record_machine`]. Any other source calls `Store::begin` with [`Naming::new_run`],
//! and writes into the `RunWriter`, which is a `Sink`.

pub mod dos;
pub mod dos_script;
pub mod feed;
mod littleman;
pub mod pending;
mod process;
pub mod zmachine;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use tracedb_model::{
    Depth, InputSource, Machine, Playback, Step, Symbols, Trace, Watch, kinds, printable,
};
use tracedb_recorder::{Monitor, Recording};
use tracedb_store::{NewRun, RunInfo};

use super::output::{Progress, Stdout, counted, note, print_json, read_file};
use super::{Context, Exit};

#[derive(clap::Subcommand)]
pub enum Source {
    Zmachine(zmachine::Args),
    Littleman(littleman::Args),
    Dos(dos::Args),
    Process(process::Args),
}

impl Source {
    pub fn record(self, cx: &Context) -> Result<RunInfo> {
        match self {
            Self::Zmachine(args) => args.record(cx),
            Self::Littleman(args) => args.record(cx),
            Self::Dos(args) => args.record(cx),
            Self::Process(args) => args.record(cx),
        }
    }

    pub fn run(self, cx: &Context) -> Result<Exit> {
        announce(cx, &self.record(cx)?)
    }
}

/// Makes a new run durable, and says what it is.
pub fn announce(cx: &Context, run: &RunInfo) -> Result<Exit> {
    cx.store()?.sync()?;
    if cx.json {
        print_json(&super::inspect::summary(run))?;
    } else {
        let outcome =
            run.outcome.as_ref().map(|outcome| format!(", {outcome}")).unwrap_or_default();
        note(format_args!(
            "stored `{}`: {}, {}{outcome}",
            run.name,
            counted(run.steps, "step"),
            counted(run.turns, "turn")
        ));
        if super::last_words::broke_off(run) {
            super::last_words::show(&cx.run(&run.name)?)?;
        }
    }
    Ok(Exit::Fine)
}

/// The flags that name a new run.
#[derive(clap::Args, Clone)]
pub struct Naming {
    /// The new run's name
    #[arg(long, value_name = "RUN")]
    pub name: String,
    /// A tag for the run; may be given again
    #[arg(long, value_name = "K=V", value_parser = key_and_value)]
    pub tag: Vec<(String, String)>,
    /// Take the name from the run that has it, once this one is complete
    #[arg(long)]
    pub replace: bool,
}

impl Naming {
    pub fn new_run(&self) -> NewRun {
        NewRun {
            replace: self.replace,
            tags: self.tag.iter().cloned().collect(),
            ..NewRun::named(&self.name)
        }
    }
}

pub fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write it as NAME=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// The flags that choose what a machine's run stores.
#[derive(clap::Args, Clone, Default)]
pub struct Observing {
    /// What to store: inputs, signals (the default) or full
    #[arg(long, value_name = "D")]
    pub depth: Option<Depth>,
    /// Names for memory and routines; may be given again
    #[arg(long, value_name = "FILE")]
    pub symbols: Vec<PathBuf>,
    /// Also store this symbol or expression, such as 'u16[0x23AE]'; may be given again
    #[arg(long, value_name = "SIGNAL")]
    pub watch: Vec<String>,
}

impl Observing {
    /// Adds the depth, the symbols and the watches to `new`.
    pub fn apply(&self, mut new: NewRun, machine: &dyn Machine) -> Result<NewRun> {
        new.depth = self.depth.unwrap_or(new.depth);
        for path in &self.symbols {
            new.symbols.extend(read_symbols(machine, path)?);
        }
        let asked = self.watch.iter().flat_map(|name| new.symbols.watches_for(name));
        let mut watches: Vec<Watch> =
            new.symbols.watches().into_iter().chain(asked).chain(new.watches).collect();
        watches.sort_by(|left, right| left.name.cmp(&right.name));
        watches.dedup_by(|later, earlier| later.name == earlier.name);
        for Watch { name, expression } in &watches {
            machine.value(expression).map_err(|error| {
                let near = tracedb_model::near_names(
                    name,
                    new.symbols.data().map(|symbol| symbol.name.as_str()),
                );
                let forms = machine.expression_forms().join(", ");
                anyhow::anyhow!(
                    "`{name}` cannot be watched: {error}{near}\nThe machine knows {forms}."
                )
            })?;
        }
        Ok(NewRun { watches, ..new })
    }
}

pub fn read_symbols(machine: &dyn Machine, path: &std::path::Path) -> Result<Symbols> {
    machine.read_symbols(&read_file(path)?).with_context(|| path.display().to_string())
}

/// Records a machine from step 0 to its ending, and gives it back as it ended. Whoever gives the
/// input on standard input sees the output.
pub fn record_machine(
    cx: &Context,
    new: NewRun,
    machine: Box<dyn Machine>,
    input: InputSource,
) -> Result<(RunInfo, Box<dyn Machine>)> {
    let progress = cx.progress("recording", None);
    let monitor = monitor_for(cx, &input, &progress);
    let mut playback = Playback::new(machine, std::iter::empty())?;
    playback.source = Some(input);
    let mut recording = Recording::start(cx.store_to_write()?, new, playback, monitor)?;
    match recording.run_to(Step::MAX) {
        Ok(outcome) => Ok(recording.finish_as(outcome.context("the run has too many steps")?)?),
        Err(error) => {
            note_kept(cx, recording.abandon().ok());
            Err(error.into())
        }
    }
}

/// Says what is left of a recording that met trouble.
fn note_kept(cx: &Context, run: Option<RunInfo>) {
    if let Some(RunInfo { name, steps, .. }) = run.filter(|_| !cx.is_batch) {
        note(format_args!("kept `{name}` as an incomplete run of {}", counted(steps, "step")));
    }
}

/// Shows the output in place of a bar, where the input comes from a person or a program in dialogue.
pub fn monitor_for<'a>(cx: &Context, input: &InputSource, progress: &'a Progress) -> Monitor<'a> {
    let mut monitor = progress.monitor();
    if input.interactive && !cx.json {
        monitor.on_trace = Some(&show_output);
    }
    // At the keyboard, Ctrl-C only ends the input.
    if input.interactive && feed::is_typed(cx, None) {
        monitor.interrupt = None;
    }
    monitor
}

fn show_output(trace: &Trace) {
    for event in
        trace.events.iter().filter(|event| trace.kind_of(event) == kinds::OUTPUT.as_bytes())
    {
        // The recording matters more than its echo.
        drop(write!(Stdout, "{}", printable(&String::from_utf8_lossy(trace.payload_of(event)))));
    }
    drop(Stdout.flush());
}
