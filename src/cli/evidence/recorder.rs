//! Records a suite's sides as `tracedb record` would.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use clap::{FromArgMatches, Subcommand};
use tracedb_evidence::{Job, Recorder, SourceKind};
use tracedb_model::{Error, ErrorKind, Result, text_of};
use tracedb_recorder::process::{Batch, Options};
use tracedb_store::{Run, Store};

use crate::cli::Context;
use crate::cli::record::Source;

/// The one source whose `--input` is the input itself, and not its file.
const TAKES_VALUES: &str = "littleman";
const OWN_FLAGS: [&str; 3] = ["--name", "--input", "--replace"];

/// Machines open their files from the working folder, which must be the suite's.
pub struct SuiteRecorder {
    /// Built once: that costs more than a parse.
    parser: Mutex<clap::Command>,
    /// Today's version of each machine.
    versions: Mutex<BTreeMap<String, Option<u32>>>,
    /// Begun with the first outside program.
    batch: OnceLock<Result<Batch>>,
}

impl SuiteRecorder {
    pub fn new() -> Self {
        let parser = clap::Command::new("record").no_binary_name(true).subcommand_required(true);
        let parser = Source::augment_subcommands(parser).disable_help_subcommand(true);
        Self { parser: Mutex::new(parser), versions: Mutex::default(), batch: OnceLock::new() }
    }

    fn parse(&self, words: &[String], added: Vec<OsString>) -> Result<Source> {
        let mut words = words.iter().map(OsString::from);
        let words: Vec<OsString> = words.next().into_iter().chain(added).chain(words).collect();
        let matches =
            self.parser.lock().expect("no panic holds it").try_get_matches_from_mut(words);
        matches.and_then(|matches| Source::from_arg_matches(&matches)).map_err(|error| {
            let text = error.to_string();
            let cause = text.split("\n\nUsage:").next().unwrap_or_default();
            let cause = cause.split("\n\nFor more information").next().unwrap_or_default();
            let hint = if cause.contains("'--input") { ": a case is given as --input" } else { "" };
            Error::invalid(format!("{}{hint}", cause.trim_start_matches("error: ")))
        })
    }
}

impl Recorder for SuiteRecorder {
    fn kind(&self, words: &[String]) -> Result<SourceKind> {
        let flags = words.iter().take_while(|word| *word != "--");
        let mut flags = flags.filter_map(|word| word.split('=').next());
        if let Some(flag) = flags.find(|flag| OWN_FLAGS.contains(flag)) {
            return Err(Error::invalid(format!(
                "leave out {flag}: `verify` gives it to each case"
            )));
        }
        Ok(match self.parse(words, vec!["--name=case".into(), "--input=0".into()])? {
            Source::Process(_) => SourceKind::Program,
            Source::Dos(_) => SourceKind::MachineWithFolder,
            Source::Zmachine(_) | Source::Littleman(_) => SourceKind::Machine,
        })
    }

    fn record(&self, store: &Store, job: &Job) -> Result<()> {
        let mut input = OsString::from("--input=");
        if job.words[0] == TAKES_VALUES {
            input.push(text_of(job.case_text)?);
        } else {
            input.push(job.case_file);
        }
        let tags = job.tags.iter().map(|(key, value)| format!("--tag={key}={value}"));
        let naming =
            [format!("--name={}", job.name), "--replace".to_owned()].into_iter().chain(tags);
        let source = self.parse(job.words, naming.map(OsString::from).chain([input]).collect())?;
        if let Source::Process(_) = source {
            self.batch.get_or_init(Batch::begin).as_ref().map_err(Error::clone)?;
        }
        let cx = Context::batch(store, job.scratch.map(Path::to_owned));
        source.record(&cx).map(drop).map_err(|error| {
            let kind = error.downcast_ref().map_or(ErrorKind::Invalid, Error::kind);
            Error::new(kind, format!("{error:#}"))
        })
    }

    fn is_current(&self, run: &Run) -> bool {
        let version = || match run.files().is_empty() {
            true => Some(Options::new([""]).profile().version),
            false => Some(tracedb::load_machine(&run.recipe().ok()?).ok()?.profile().version),
        };
        let mut versions = self.versions.lock().expect("no panic holds them");
        let today = versions.entry(run.info().machine.clone()).or_insert_with(version);
        // A bundle's copy of a run has lost its program.
        *today == Some(run.info().profile.version) && !run.info().withheld
    }
}
