//! The command line. Each command is a module with its `Args` and a `run`; none has logic that the
//! library lacks.

mod cases;
mod context;
mod demo;
mod diff;
mod evidence;
mod explore;
mod export;
mod import;
mod inspect;
mod last_words;
mod littleman;
mod manual;
mod mcp;
mod narrow;
mod output;
mod probe;
mod record;
mod rerun;
mod sql;
mod upkeep;
mod view;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracedb_model::{ErrorKind, printable};

use self::context::Context;

/// How a command that met no trouble ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Exit code 0: fine, or equal.
    Fine,
    /// Exit code 1: differs, or fails.
    Fails,
}

impl Exit {
    pub fn fine_if(is_fine: bool) -> Self {
        if is_fine { Self::Fine } else { Self::Fails }
    }
}

const TROUBLE: u8 = 2;
/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

/// A record/replay trace database. Record an original and its remake on the same inputs, then ask
/// for any value at any moment, and where the two first differ.
#[derive(Parser)]
#[command(
    name = "tracedb",
    version,
    max_term_width = 100,
    after_help = "\
Start with `tracedb demo`.
A position (POS) is a step such as 1200, turn:12, frame:3 or any EVENT:K, or end.
Exit codes: 0 fine or equal, 1 differs or fails, 2 trouble."
)]
struct Cli {
    /// The store
    #[arg(
        long,
        global = true,
        env = "TRACEDB",
        default_value = "trace.db",
        value_name = "FILE",
        help_heading = "Global options"
    )]
    db: PathBuf,
    /// Print results as JSON
    #[arg(short, long, global = true, help_heading = "Global options")]
    json: bool,
    /// Answer from the file alone: what is not stored is an error
    #[arg(long, global = true, help_heading = "Global options")]
    no_replay: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    /// Run a program and store what it does
    #[command(subcommand)]
    Record(record::Source),
    Import(import::Args),
    Runs(inspect::Runs),
    Show(inspect::Show),
    Signals(inspect::Signals),
    Transcript(inspect::Transcript),
    Frame(explore::Frame),
    Symbols(upkeep::Symbols),
    Get(explore::Get),
    History(explore::History),
    Why(explore::Why),
    Search(explore::Search),
    Sql(sql::Args),
    Diff(diff::Args),
    Bisect(narrow::Bisect),
    Shrink(narrow::Shrink),
    Fork(rerun::Fork),
    Replay(rerun::Replay),
    Deepen(rerun::Deepen),
    Littleman(littleman::Args),
    Probe(probe::Args),
    Cases(cases::Args),
    Verify(evidence::Verify),
    Coverage(evidence::Coverage),
    Seal(evidence::Seal),
    Audit(evidence::Audit),
    View(view::View),
    Report(view::Report),
    Mcp(mcp::Args),
    Export(export::Args),
    Check(upkeep::Check),
    Rm(upkeep::Remove),
    Gc(upkeep::Collect),
    Merge(upkeep::Merge),
    Completions(manual::Completions),
    Man(manual::Man),
}

impl Command {
    fn run(self, cx: &Context) -> Result<Exit> {
        match self {
            Self::Demo(args) => args.run(cx),
            Self::Record(source) => source.run(cx),
            Self::Import(args) => args.run(cx),
            Self::Runs(args) => args.run(cx),
            Self::Show(args) => args.run(cx),
            Self::Signals(args) => args.run(cx),
            Self::Transcript(args) => args.run(cx),
            Self::Frame(args) => args.run(cx),
            Self::Symbols(args) => args.run(cx),
            Self::Get(args) => args.run(cx),
            Self::History(args) => args.run(cx),
            Self::Why(args) => args.run(cx),
            Self::Search(args) => args.run(cx),
            Self::Sql(args) => args.run(cx),
            Self::Diff(args) => args.run(cx),
            Self::Bisect(args) => args.run(cx),
            Self::Shrink(args) => args.run(cx),
            Self::Fork(args) => args.run(cx),
            Self::Replay(args) => args.run(cx),
            Self::Deepen(args) => args.run(cx),
            Self::Littleman(args) => args.run(cx),
            Self::Probe(args) => args.run(cx),
            Self::Cases(args) => args.run(cx),
            Self::Verify(args) => args.run(cx),
            Self::Coverage(args) => args.run(cx),
            Self::Seal(args) => args.run(cx),
            Self::Audit(args) => args.run(cx),
            Self::View(args) => args.run(cx),
            Self::Report(args) => args.run(cx),
            Self::Mcp(args) => args.run(cx),
            Self::Export(args) => args.run(cx),
            Self::Check(args) => args.run(cx),
            Self::Rm(args) => args.run(cx),
            Self::Gc(args) => args.run(cx),
            Self::Merge(args) => args.run(cx),
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(),
        }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let cx = Context::new(cli.db, cli.json, !cli.no_replay);
    let error = match cli.command.run(&cx) {
        Ok(Exit::Fine) => return ExitCode::SUCCESS,
        Ok(Exit::Fails) => return ExitCode::FAILURE,
        Err(error) => error,
    };
    output::note(format_args!("tracedb: {}", printable(&format!("{error:#}"))));
    let kind = error.downcast_ref::<tracedb_model::Error>().map(tracedb_model::Error::kind);
    ExitCode::from(if kind == Some(ErrorKind::Interrupted) { INTERRUPTED } else { TROUBLE })
}
