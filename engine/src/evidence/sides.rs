//! Records a suite's sides, with the same requests as `tracedb record`.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use tracedb_evidence::{Job, Recorder, SourceKind};
use tracedb_model::{Error, Result};
use tracedb_process::{self as process, Batch};
use tracedb_store::Run;

use crate::record::Naming;
use crate::record::words::{Source, add_sources, read_source};
use crate::{Control, Engine};

const FLAGS_OF_VERIFY: [&str; 3] = ["--name", "--input", "--replace"];

pub(super) struct SideRecorder {
    /// Its relative paths start in the suite's folder.
    engine: Engine,
    control: Control,
    /// Each side's words are read once, for all of its cases.
    requests: Mutex<BTreeMap<Vec<String>, Source>>,
    /// Today's version of each machine.
    versions: Mutex<BTreeMap<String, Option<u32>>>,
    /// Begun with the first outside program.
    batch: OnceLock<Result<Batch>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SideRecorder {
    pub fn new(engine: Engine, control: &Control) -> Self {
        Self {
            engine,
            control: control.silenced(),
            requests: Mutex::default(),
            versions: Mutex::default(),
            batch: OnceLock::new(),
        }
    }

    fn request(&self, words: &[String]) -> Result<Source> {
        let mut requests = locked(&self.requests);
        if !requests.contains_key(words) {
            requests.insert(words.to_vec(), self.read(words)?);
        }
        Ok(requests[words].clone())
    }

    fn read(&self, words: &[String]) -> Result<Source> {
        let before_command = words.iter().take_while(|word| *word != "--");
        let mut flags = before_command.filter_map(|word| word.split('=').next());
        if let Some(flag) = flags.find(|flag| FLAGS_OF_VERIFY.contains(flag)) {
            return Err(Error::invalid(format!(
                "leave out {flag}: `verify` gives it to each case"
            )));
        }
        let mut named = words.to_vec();
        named.insert(1.min(words.len()), "--name=case".to_owned());
        let record =
            clap::Command::new("record").no_binary_name(true).disable_help_subcommand(true);
        let machines = self.engine.machines();
        let flags = add_sources(record, machines).try_get_matches_from(named);
        read_source(&flags.map_err(without_usage)?, machines)
    }

    fn version_today(&self, run: &Run) -> Option<u32> {
        if process::made(run.info()) {
            return Some(process::VERSION);
        }
        Some(self.engine.replayer().load(run).ok()?.profile().version)
    }
}

/// The usage of the command line would only confuse the reader of a suite.
fn without_usage(error: clap::Error) -> Error {
    let text = error.to_string();
    let cause = text.split("\n\nUsage:").next().unwrap_or_default();
    let cause = cause.split("\n\nFor more information").next().unwrap_or_default();
    Error::invalid(cause.trim_start_matches("error: "))
}

fn name_after(job: &Job, naming: &mut Naming) {
    naming.name = job.name.to_owned();
    naming.replace = true;
    let tags = job.tags.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()));
    naming.tags.splice(0..0, tags);
}

impl Recorder for SideRecorder {
    fn kind(&self, words: &[String]) -> Result<SourceKind> {
        let Source::Machine(record) = self.request(words)? else { return Ok(SourceKind::Program) };
        if self.engine.machines().named(&record.starting.machine)?.has_folder {
            Ok(SourceKind::MachineWithFolder)
        } else {
            Ok(SourceKind::Machine)
        }
    }

    fn record(&self, job: &Job) -> Result<()> {
        // A side gets the very bytes that were hashed, whatever becomes of the file meanwhile.
        let engine = self.engine.clone().with_file(job.case_file, job.case_text);
        let input_file = Some(job.case_file.to_owned());
        match self.request(job.words)? {
            Source::Machine(mut record) => {
                name_after(job, &mut record.naming);
                record.feeding.input_file = input_file;
                record.store(&engine, &self.control)?;
            }
            Source::Process(mut record) => {
                self.batch.get_or_init(Batch::begin).as_ref().map_err(Error::clone)?;
                name_after(job, &mut record.naming);
                record.feeding.input_file = input_file;
                if let Some(scratch) = job.scratch {
                    record.cwd = Some(scratch.join(record.cwd.unwrap_or_default()));
                }
                record.store(&engine, &self.control)?;
            }
        }
        Ok(())
    }

    fn is_current(&self, run: &Run) -> bool {
        // A bundle's copy of a run has lost its program.
        if run.info().withheld {
            return false;
        }
        let mut versions = locked(&self.versions);
        let today = versions.entry(run.info().machine.clone());
        *today.or_insert_with(|| self.version_today(run)) == Some(run.info().profile.version)
    }
}
