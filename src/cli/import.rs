//! `tracedb import`.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tracedb_ingest::{Format, Import, Options};
use tracedb_model::Trace;
use tracedb_recorder::Lines;
use tracedb_store::RunInfo;

use super::record::pending::PendingRun;
use super::record::{Naming, announce};
use super::{Context, Exit};

/// Store another tool's log as a run
#[derive(clap::Args)]
#[command(after_help = "\
The format is recognised from the content. The file may be packed with zip, gzip, zstd or xz.
Examples:
  tracedb import 7.zip --name truth
  ./emulator test.gb | tracedb import - --name mine
  tracedb import cpu.log --name mine --pattern 'pc=(?<PC>\\w+) a=(?<A>\\w+)' --hex PC,A
  tracedb import zork.txt --input moves.txt --name frotz")]
#[command(mut_arg("name", |name| name.required(false).default_value("").hide_default_value(true)))]
pub struct Args {
    /// The log, - for standard input, or a folder of `tracedb export`, whose runs need no --name
    file: PathBuf,
    #[command(flatten)]
    naming: Naming,
    /// The log's format, where it should not be recognised
    #[arg(long, value_name = "F", ignore_case = true, value_parser = format_parser())]
    format: Option<Format>,
    /// Read each line by a regular expression; each named group is a signal, or the `step`
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// The groups or CSV columns that are hexadecimal, or '*' for all
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    hex: Vec<String>,
    /// The groups or CSV columns that stay text, whatever they look like
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    text: Vec<String>,
    /// Numbers in the CSV file are written as 1.234,5
    #[arg(long)]
    decimal_comma: bool,
    /// Pass over lines that are not of the log's format, such as an emulator's messages
    #[arg(long)]
    skip_other_lines: bool,
    /// The log is a dfrotz transcript, and this file has the commands that made it
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The prompts of a transcript, if they are not those of dfrotz
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// The file to take from a zip file that holds several
    #[arg(long, value_name = "NAME")]
    member: Option<String>,
    /// How many times its own size the file may unpack to
    #[arg(long, value_name = "N", default_value_t = Options::default().max_expansion)]
    max_expansion: u64,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::name)).try_map(|name| name.parse::<Format>())
}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        if self.file.is_dir() {
            return super::export::import_data_set(cx, &self.file, &self.naming);
        }
        anyhow::ensure!(!self.naming.name.is_empty(), "give the new run a name with --name RUN");
        announce(cx, &self.import(cx)?)
    }

    fn import(self, cx: &Context) -> Result<RunInfo> {
        let input = self.input.as_deref().map(|path| Lines::open(path)?.collect());
        let mut options = Options::default();
        options.format = self.format;
        options.pattern = self.pattern;
        options.hex = self.hex;
        options.text = self.text;
        options.decimal_comma = self.decimal_comma;
        options.skip_other_lines = self.skip_other_lines;
        options.input = input.transpose()?;
        options.prompt = self.prompt;
        options.member = self.member;
        options.max_expansion = self.max_expansion;

        let (import, file_bytes) = if self.file == Path::new("-") {
            let (stdin, name) = (Box::new(std::io::stdin()), Path::new("standard input"));
            (Import::from_reader(stdin, name, options, cx.interrupt())?, None)
        } else {
            let file = self.file.metadata().ok().filter(std::fs::Metadata::is_file);
            (Import::open(&self.file, options, cx.interrupt())?, file.map(|file| file.len()))
        };
        let (bar, bytes_read) = (progress_bar(file_bytes), import.progress());
        let on_trace = |_: &Trace| bar.set_position(bytes_read.load(Ordering::Relaxed));
        let start = (self.naming.new_run(), import.profile(), import.recipe());
        let mut run = PendingRun::new(cx, start, &on_trace)?;
        let imported = import.run(&mut run);
        bar.finish_and_clear();
        run.end(imported.map(|imported| (imported.recipe, imported.outcome, imported.warnings)))
    }
}

/// It is drawn only on a terminal.
fn progress_bar(file_bytes: Option<u64>) -> ProgressBar {
    let template = match file_bytes {
        Some(_) => "importing {wide_bar} {bytes} of {total_bytes}, {eta} left",
        None => "{spinner} importing {bytes}, {bytes_per_sec}",
    };
    ProgressBar::new(file_bytes.unwrap_or(u64::MAX))
        .with_style(ProgressStyle::with_template(template).expect("a valid template"))
        .with_finish(ProgressFinish::AndClear)
}
