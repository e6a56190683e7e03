//! `tracedb record process`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tracedb_model::Trace;
use tracedb_recorder::Lines;
use tracedb_recorder::process::{self, Options, Prompt};
use tracedb_store::RunInfo;

use super::pending::PendingRun;
use super::{Naming, feed, key_and_value, show_output};
use crate::cli::Context;

/// Any outside program: a remake in any language, or dfrotz
#[derive(clap::Args)]
#[command(after_help = "\
The program gets one line at a time, each when it waits for input. It may report its state by
appending JSON Lines such as {\"score\": 10} to the file that $TRACEDB_EMIT names.
Examples:
  tracedb record process --name frotz --input moves.txt -- dfrotz -m -p -q -w 80 zork1.z3
  tracedb record process --name remake --input moves.txt -- python3 remake.py")]
pub struct Args {
    #[command(flatten)]
    naming: Naming,
    /// The lines to send, or - for standard input; without it the program just runs to its end
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Lines that only this side needs, sent before turn 1 and never compared
    #[arg(long, value_name = "FILE")]
    preamble: Option<PathBuf>,
    /// What ends a reply, if that is not `>`; `diff` takes it off each reply
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    prompt: Option<Prompt>,
    /// End a reply after this much silence, such as 200ms, even if the program seems busy
    #[arg(long, value_name = "TIME", value_parser = duration)]
    quiet: Option<Duration>,
    /// The longest wait for a reply [default: 10s, 30s for the opening, none without --input]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// The most that one reply may print, such as 64K [default: 16M]
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    max_output: Option<usize>,
    /// Give the program a terminal
    #[arg(long)]
    pty: bool,
    /// The program prints each input back, which `diff` should pass over
    #[arg(long)]
    echoes: bool,
    /// Stop the program at its last prompt, and never show it the end of input
    #[arg(long)]
    keep_input_open: bool,
    /// The program's working folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// An environment variable for the program; may be given again
    #[arg(long, value_name = "NAME=VALUE", value_parser = key_and_value)]
    env: Vec<(String, String)>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn record(self, cx: &Context) -> Result<RunInfo> {
        let input = self.input.as_deref();
        let mut lines = input.map(|path| feed::lines(cx, Some(path))).transpose()?;
        let preamble = self.preamble.as_deref().map(Lines::open).transpose()?;

        let mut options = Options::new(self.command);
        options.folder = [cx.process_folder.clone(), self.cwd]
            .into_iter()
            .flatten()
            .reduce(|base, rest| base.join(rest));
        options.environment =
            self.env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        options.preamble = preamble.into_iter().flatten().collect::<Result<_, _>>()?;
        options.prompt = self.prompt;
        options.quiet = self.quiet;
        options.timeout = self.timeout;
        options.max_reply_bytes = self.max_output;
        options.pty = self.pty;
        options.echoes_input = self.echoes;
        options.keep_input_open = self.keep_input_open;
        options.interactive = input.is_some() && feed::is_typed(cx, input);

        let progress = cx.progress("recording", None);
        let on_trace = |trace: &Trace| match progress.monitor().on_trace {
            Some(show_progress) if !options.interactive => show_progress(trace),
            _ => show_output(trace),
        };
        let start = (self.naming.new_run(), options.profile(), options.recipe());
        let mut run = PendingRun::new(cx, start, &on_trace)?;
        let lines = lines.as_mut().map(|lines| lines as process::Lines<'_>);
        let ending = process::record(&options, lines, &mut run, cx.interrupt());
        run.end(ending.map(|ending| (options.recipe(), ending.outcome, ending.warnings)))
    }
}

/// Seconds, or a number with `ms`, `s` or `m`.
fn duration(text: &str) -> Result<Duration, &'static str> {
    const YEAR_SECONDS: f64 = 365.0 * 24.0 * 3600.0;
    scaled(text, &[("ms", 0.001), ("s", 1.0), ("m", 60.0)])
        .map(|seconds| Duration::from_secs_f64(seconds.min(YEAR_SECONDS)))
        .ok_or("write a time above zero, such as 2.5, 200ms, 30s or 5m")
}

fn bytes(text: &str) -> Result<usize, String> {
    let (mega, most) = (f64::from(1 << 20), Options::MOST_REPLY_BYTES);
    scaled(text, &[("k", 1024.0), ("kb", 1024.0), ("m", mega), ("mb", mega)])
        .map(|bytes| bytes as usize)
        .filter(|&bytes| bytes <= most)
        .ok_or_else(|| format!("write a size such as 5000, 64K or 100M, up to {}M", most >> 20))
}

fn scaled(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let with_unit = units.iter().find_map(|&(unit, scale)| Some((text.strip_suffix(unit)?, scale)));
    let (number, scale) = with_unit.unwrap_or((&text, 1.0));
    number.trim().parse::<f64>().ok().filter(|&number| number > 0.0).map(|number| number * scale)
}
