//! `tracedb diff`, and the flags that every command which compares two runs shares.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use tracedb_model::{Frame, kinds};
use tracedb_query::diff::{self, Align, Condition, FrameMode, Options, Rules, Verdict};
use tracedb_store::Run;

use super::{Context, Exit, output};

/// How two runs are compared.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Comparing")]
pub struct Flags {
    /// What may differ and why, and how names and values correspond (TOML)
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Line the runs up by step, turn, frame or any kind of event [default: what suits them]
    #[arg(long, value_name = "UNIT")]
    align: Option<Align>,
    /// Compare only these signals, kinds of event or fields; `text` is the replies
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave these out; `end` and `outcome` are how the runs end
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Pass over the left's first N steps, turns or aligning events
    #[arg(long, value_name = "N", default_value_t)]
    skip_left: u64,
    /// Pass over the right's first N
    #[arg(long, value_name = "N", default_value_t)]
    skip_right: u64,
    /// Find how much to skip of a run that starts earlier than the other
    #[arg(long)]
    find_offset: bool,
    /// Pass over the left's steps at which this holds, such as 'PC < 0x100'
    #[arg(long, value_name = "CONDITION")]
    drop_left: Vec<Condition>,
    /// Pass over the right's steps at which this holds
    #[arg(long, value_name = "CONDITION")]
    drop_right: Vec<Condition>,
    /// Take whatever matches out of both sides' replies; ^ and $ are the ends of a line
    #[arg(long, value_name = "REGEX")]
    strip: Vec<String>,
    /// Compare text byte for byte, with its layout
    #[arg(long)]
    exact: bool,
    /// Compare pixels by index, colour or both [default: both]
    #[arg(long, value_name = "HOW")]
    frames: Option<FrameMode>,
}

impl Flags {
    /// Reads the rules file, if there is one.
    pub fn options(&self) -> Result<Options> {
        let read = |path: &Path| {
            Rules::from_toml(&output::read_file(path)?).with_context(|| path.display().to_string())
        };
        let Self { align, only, ignore, drop_left, drop_right, .. } = self.clone();
        let mut rules = self.rules.as_deref().map(read).transpose()?.unwrap_or_default();
        self.strip.iter().try_for_each(|pattern| rules.add_strip(pattern)).context("--strip")?;
        Ok(Options {
            rules,
            align,
            only,
            ignore,
            skip_left: self.skip_left,
            skip_right: self.skip_right,
            find_offset: self.find_offset,
            drop_left,
            drop_right,
            exact: self.exact,
            frames: self.frames,
            ..Options::default()
        })
    }
}

/// Compare two stored runs, and show where they first differ
///
/// Exits with 0 if they are equal, 1 if they differ, and 2 on trouble, which includes having
/// nothing to compare.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracedb diff original remake
  tracedb diff original remake --all --rules rules.toml
  tracedb diff reference mine --find-offset --ignore CYC")]
pub struct Args {
    /// A run, usually the original
    left: String,
    /// Another run, usually the remake
    right: String,
    /// Go on to the end, line the runs up again after extra steps, and group differences by cause
    #[arg(long)]
    all: bool,
    /// With --all, keep the first alignment to the end
    #[arg(long, requires = "all")]
    no_resync: bool,
    /// Write the first two frames that differ to a PNG, beside a map of where they do
    #[arg(long, value_name = "FILE")]
    picture: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let options =
            Options { all: self.all, keeps_alignment: self.no_resync, ..self.flags.options()? };
        let runs = [cx.run(&self.left)?, cx.run(&self.right)?];
        let verdict = diff::diff(&runs[0], &runs[1], &options)?;
        print(cx, &verdict)?;
        for run in runs.iter().filter(|_| !verdict.equal && !cx.json) {
            super::last_words::show(run)?;
        }
        if let Some(path) = &self.picture {
            write_picture(path, &runs, options)?;
        }
        Ok(if verdict.equal { Exit::Fine } else { Exit::Fails })
    }
}

/// Prints a verdict, in colour on a terminal.
pub fn print(cx: &Context, verdict: &Verdict) -> Result<()> {
    let declines_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if cx.json || declines_colour || !std::io::stdout().is_terminal() {
        return cx.print(verdict, verdict);
    }
    output::with_stdout(|out| Ok(writeln!(out, "{verdict:#}")?))
}

/// The frames may differ only after something else does, so this looks for them afresh.
fn write_picture(path: &Path, [left, right]: &[Run; 2], options: Options) -> Result<()> {
    let mut pair = None;
    diff::for_each_difference(left, right, &options, |difference| {
        pair = difference.frames;
        if pair.is_some() {
            std::ops::ControlFlow::Break(())
        } else {
            std::ops::ControlFlow::Continue(())
        }
    })?;
    let Some(pair) = pair else {
        output::note(format_args!("No two frames differ, so {} was not written.", path.display()));
        return Ok(());
    };
    let read = |run: &Run, index| Frame::from_bytes(&run.events(kinds::FRAME).get(index)?.payload);
    let (left, right) = (read(left, pair.left_index)?, read(right, pair.right_index)?);
    let picture = diff::diff_frames(&left, &right, &options).picture(&left, &right);
    output::write_file(path, tracedb_query::png_bytes(&picture)?)?;
    output::note(format_args!("Wrote frame {} to {}.", pair.left_index + 1, path.display()));
    Ok(())
}
