//! Commands that look after a store: `check`, `rm`, `gc`, `merge` and `symbols`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::json;
use tracedb_evidence::{is_bundle, open_bundle};
use tracedb_model::ErrorKind;
use tracedb_store::{CheckReport, Contents, Copied, Store};

use super::output::{counted, note};
use super::record::read_symbols;
use super::{Context, Exit};

/// Check every run against its hashes and its digest
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracedb check --db evidence.db")]
pub struct Check {}

impl Check {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let report = match cx.store().and_then(|store| Ok(store.check()?)) {
            Err(error) if error.downcast_ref().is_some_and(is_damage) => {
                CheckReport { file_faults: vec![error.to_string()], ..CheckReport::default() }
            }
            report => report?,
        };
        let mut text = String::new();
        report
            .file_faults
            .iter()
            .try_for_each(|fault| writeln!(text, "the file is damaged: {fault}"))?;
        report.damaged.values().try_for_each(|cause| writeln!(text, "{cause}"))?;
        for name in &report.incomplete {
            writeln!(text, "run `{name}` is incomplete, and sound as far as it got")?;
        }
        let runs = counted(report.runs as u64, "run");
        match report.is_sound() {
            true => write!(text, "ok: {runs}")?,
            false => write!(
                text,
                "damaged: {} of {runs}. `tracedb merge {} --db NEW.db` copies out those that are sound.",
                report.damaged.len(),
                cx.db().display()
            )?,
        }
        let mut json = serde_json::to_value(&report)?;
        json["ok"] = report.is_sound().into();
        cx.print(&json, text).map(|()| Exit::fine_if(report.is_sound()))
    }
}

fn is_damage(error: &tracedb_model::Error) -> bool {
    error.kind() == ErrorKind::Damaged
}

/// Remove runs; `gc` then frees their space
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracedb rm first-try second-try && tracedb gc")]
pub struct Remove {
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<String>,
}

impl Remove {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        cx.store()?.remove(&self.runs)?;
        let text = format!("removed {}", counted(self.runs.len() as u64, "run"));
        cx.print(&json!({ "removed": self.runs }), text).map(|()| Exit::Fine)
    }
}

/// Free the space that no run needs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracedb gc")]
pub struct Collect {}

impl Collect {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let collected = cx.store()?.collect_garbage()?;
        let text = format!(
            "freed {} in {}",
            HumanBytes(collected.bytes),
            counted(collected.blobs, "blob")
        );
        cx.print(&collected, text).map(|()| Exit::Fine)
    }
}

/// Copy the runs of other stores into this one
#[derive(clap::Args)]
#[command(
    after_help = "A run that is damaged, or whose name another run has, is left out and reported.\n\nExample:\n  tracedb merge shard-1.db shard-2.db --db all.db"
)]
pub struct Merge {
    #[arg(value_name = "OTHER.db", required = true)]
    others: Vec<PathBuf>,
}

impl Merge {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let open =
            |path: &PathBuf| if is_bundle(path) { open_bundle(path) } else { Store::open(path) };
        let others = self.others.iter().map(open).collect::<Result<Vec<_>, _>>()?;
        let store = cx.store_to_write()?;
        let (mut added, mut already_there, mut left_out) =
            (Vec::new(), Vec::new(), serde_json::Map::new());
        for other in &others {
            for name in other.run_names()? {
                let cause =
                    match other.run(&name).and_then(|run| store.copy_run(&run, Contents::Whole)) {
                        Ok(Copied::Added) => {
                            added.push(name);
                            continue;
                        }
                        Ok(Copied::AlreadyThere) => {
                            already_there.push(name);
                            continue;
                        }
                        Ok(Copied::NameTaken) => {
                            format!("another run has that name in {}", store.path().display())
                        }
                        Err(error) if is_damage(&error) || error.kind() == ErrorKind::NotFound => {
                            error.to_string()
                        }
                        Err(error) => return Err(error.into()),
                    };
                note(format_args!("left out `{name}` of {}: {cause}", other.path().display()));
                left_out.insert(name, cause.into());
            }
        }
        store.sync()?;
        let text = format!(
            "added {}; {} already there, {} left out",
            counted(added.len() as u64, "run"),
            already_there.len(),
            left_out.len()
        );
        cx.print(
            &json!({ "added": added, "already_there": already_there, "left_out": left_out }),
            text,
        )?;
        Ok(Exit::fine_if(left_out.is_empty()))
    }
}

/// Give a run names for its memory and routines; its digest stays
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tracedb symbols original gameinfo.dbg")]
pub struct Symbols {
    run: String,
    /// Our TOML; for a story also a .reform file or Inform's gameinfo.dbg
    file: PathBuf,
    /// Drop the symbols that the run had
    #[arg(long)]
    replace: bool,
}

impl Symbols {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let run = cx.run(&self.run)?;
        let added = read_symbols(&*cx.replayer.load(&run)?, &self.file)?;
        let unstored =
            added.watches().iter().filter(|watch| !run.watches().contains(watch)).count();
        let mut symbols = if self.replace { Default::default() } else { run.symbols()?.clone() };
        symbols.extend(added);
        cx.store()?.set_symbols(&run, &symbols)?;
        if unstored > 0 {
            note(
                "a run does not change: its new symbols are answered by replay, and `tracedb deepen` stores those that are watched",
            );
        }
        let text = format!("`{}` has {}", self.run, counted(symbols.len() as u64, "symbol"));
        cx.print(&json!({ "run": self.run, "symbols": symbols.len() }), text).map(|()| Exit::Fine)
    }
}
