//! Commands that go from "they differ" to the cause: `bisect` and `shrink`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;
use tracedb_recorder::process::{self, Prompt};
use tracedb_store::{NewRun, Run, Store};

use super::output::{counted, write_file};
use super::{Context, Exit, diff};

/// Replay two runs to the first instruction at which they differ
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb bisect original remake\n  tracedb bisect original remake --thorough --ignore 'global[12]'"
)]
pub struct Bisect {
    left: String,
    right: String,
    /// Replay every interval, and so find a difference that heals between two snapshots
    #[arg(long)]
    thorough: bool,
    #[command(flatten)]
    flags: diff::Flags,
}

impl Bisect {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        ensure!(
            cx.query.replays(),
            "bisect replays, and --no-replay forbids that: use `tracedb diff`"
        );
        let (runs, options) =
            ([&cx.run(&self.left)?, &cx.run(&self.right)?], self.flags.options()?);
        let progress =
            cx.progress("replaying", Some(runs[0].info().steps.min(runs[1].info().steps)));
        let bisection = cx.replayer.bisect(runs, &options, self.thorough, progress.monitor())?;
        drop(progress);
        cx.print(&bisection, &bisection).map(|()| Exit::fine_if(bisection.equal))
    }
}

/// Cut the input down to a small one that shows the same difference
///
/// A command that a store holds is never run: give an outside program's command again after `--`,
/// and where both sides are outside programs, the right's after a second `--`.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  tracedb shrink original patched -o small.txt\n  tracedb shrink original remake -o small.txt -- python3 remake.py"
)]
pub struct Shrink {
    left: String,
    right: String,
    /// The file for the small input
    #[arg(short, long, value_name = "FILE", default_value = "shrunk.txt")]
    output: PathBuf,
    /// Stop after this many seconds, with the smallest input so far
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    time_limit: u32,
    /// What ends an outside program's reply, as for `record process`
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    prompt: Option<Prompt>,
    /// The outside program and its arguments
    #[arg(last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: diff::Flags,
}

impl Shrink {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let runs = [&cx.run(&self.left)?, &cx.run(&self.right)?];
        let recorders = self.programs(cx, runs)?.map(|program| {
            program.map(|(program, profile)| {
                let interrupt = cx.interrupt();
                move |store: &Store, new: NewRun, preamble: &[Vec<u8>], lines: &[Vec<u8>]| {
                    let mut program = program.clone();
                    program.preamble = preamble.to_vec();
                    let mut writer = store.begin(new, Clone::clone(&profile), program.recipe())?;
                    let mut lines = lines.iter().cloned().map(Ok);
                    let ending =
                        process::record(&program, Some(&mut lines), &mut writer, interrupt)?;
                    writer.finish(ending.outcome).map(drop)
                }
            })
        });
        let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
        let shrunk = cx.replayer.shrink(&tracedb_replayer::Shrink {
            runs,
            recorders: recorders.each_ref().map(|record| record.as_ref().map(|record| record as _)),
            options: &self.flags.options()?,
            time: Duration::from_secs(self.time_limit.into()),
            monitor: tracedb_recorder::Monitor { interrupt: Some(cx.interrupt()), on_trace: None },
            on_try: &|tries, lines| {
                spinner.set_message(format!("{lines} lines left, at try {tries}"))
            },
        })?;
        drop(spinner);
        let Some(shrunk) = shrunk else {
            bail!(
                "`{}` and `{}` are equal, so there is no difference to keep",
                self.left,
                self.right
            );
        };
        write_file(
            &self.output,
            shrunk.input.iter().flat_map(|line| [line, &b"\n"[..]]).collect::<Vec<_>>().concat(),
        )?;
        let text = format!(
            "{} of {} still show it, in {}{}\nturn {}: {}",
            shrunk.lines,
            counted(shrunk.lines_before as u64, "line"),
            self.output.display(),
            if shrunk.minimal {
                ""
            } else {
                "\nThe search was cut short, so fewer may do: see --time-limit."
            },
            shrunk.first.turn,
            shrunk.first.summary,
        );
        let mut json = serde_json::to_value(&shrunk)?;
        json["file"] = json!(self.output);
        cx.print(&json, text).map(|()| Exit::Fine)
    }

    /// How to run each side that is an outside program, and the profile that it was compared by.
    fn programs(
        &self,
        cx: &Context,
        runs: [&Run; 2],
    ) -> Result<[Option<(process::Options, tracedb_model::Profile)>; 2]> {
        let is_outside = runs.map(|run| run.info().machine == "process");
        let parts = is_outside.iter().filter(|&&is_outside| is_outside).count();
        ensure!(
            parts > 0 || self.command.is_empty(),
            "neither run is an outside program, so no command is needed"
        );
        let mut commands =
            self.command.splitn(parts, |word| word == "--").filter(|words| !words.is_empty());
        let mut program = |side: usize| {
            let (run, info) = (runs[side], runs[side].info());
            if !is_outside[side] {
                return cx.replayer.load(run).map(|_| None).map_err(anyhow::Error::from);
            }
            let Some(command) = commands.next() else {
                let recorded = info.notes.get("command").map_or("COMMAND", String::as_str);
                bail!(
                    "`{}` is an outside program, which tracedb runs only if you give its command again: -- {recorded}",
                    info.name
                );
            };
            let mut program = process::Options::new(command);
            program.prompt = self.prompt.clone();
            program.pty = run.settings()?.get("pty").is_some_and(|pty| pty == true);
            Ok(Some((program, info.profile.clone())))
        };
        Ok([program(0)?, program(1)?])
    }
}
