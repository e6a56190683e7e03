//! `tracedb export`, and the way back that `tracedb import` takes for a folder.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;
use tracedb_ingest::{ExportedRun, Partition};
use tracedb_query::export::{Export, Exported};
use tracedb_store::{NewRun, RunInfo};
use wildmatch::WildMatch;

use super::output::{counted, note, print_json};
use super::record::{Naming, announce, key_and_value};
use super::{Context, Exit};

/// Write runs as a Parquet data set, for Spark, DuckDB and pandas
#[derive(clap::Args)]
#[command(after_help = "\
The tables are runs, signals, changes, events, turns and writes: DIR/TABLE/run=NAME/data.parquet.
Runs are added to a data set that is there, and `tracedb import DIR` reads them back.
Examples:
  tracedb export traces
  tracedb export traces 'zork/*' --tag side=remake")]
pub struct Args {
    /// The data set's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Only these runs; * stands for any text [default: all]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// Only runs with this tag; may be given again
    #[arg(long, value_name = "K=V", value_parser = key_and_value)]
    tag: Vec<(String, String)>,
    /// Write over the runs of these names that the data set has
    #[arg(long)]
    replace: bool,
}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let (store, names) = (cx.store()?, self.chosen_names(cx)?);
        let style = ProgressStyle::with_template("{spinner} exporting row {human_pos}, {elapsed}");
        let bar = ProgressBar::no_length().with_style(style?).with_finish(ProgressFinish::AndClear);
        let export = Export {
            folder: &self.folder,
            replace: self.replace,
            interrupt: cx.interrupt(),
            on_rows: &|rows| bar.inc(rows),
        };
        // A name that is taken is refused before anything is written.
        names.iter().try_for_each(|name| export.lacks(&store.run(name)?).map(drop))?;
        let exported: Vec<Exported> = (names.par_iter())
            .map(|name| export.add(&store.run(name)?))
            .collect::<tracedb_model::Result<_>>()?;
        bar.finish_and_clear();
        if cx.json {
            return print_json(&exported).map(|()| Exit::Fine);
        }
        let written = exported.iter().filter(|run| run.written).count();
        let kept = match exported.len() - written {
            0 => String::new(),
            kept => format!("; it had {} already", counted(kept as u64, "run")),
        };
        note(format_args!(
            "wrote {} to {}: {}, {}{kept}",
            counted(written as u64, "run"),
            self.folder.display(),
            counted(exported.iter().map(|run| run.rows).sum::<u64>(), "row"),
            HumanBytes(exported.iter().map(|run| run.bytes).sum()),
        ));
        Ok(Exit::Fine)
    }

    fn chosen_names(&self, cx: &Context) -> Result<Vec<String>> {
        let mut runs = cx.store()?.runs()?;
        let patterns: Vec<_> = self.runs.iter().map(|glob| WildMatch::new(glob)).collect();
        for (pattern, glob) in patterns.iter().zip(&self.runs) {
            if !runs.iter().any(|run| pattern.matches(&run.name)) {
                cx.run(glob)?;
            }
        }
        runs.retain(|run| {
            (patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(&run.name)))
                && self.tag.iter().all(|(key, value)| run.tags.get(key) == Some(value))
        });
        ensure!(!runs.is_empty(), "there is no run to export: see `tracedb runs`");
        Ok(runs.into_iter().map(|run| run.name).collect())
    }
}

/// Stores each run of a data set, or the one whose folder this is. In the name that the user gave,
/// `*` stands for the run's own.
pub fn import_data_set(cx: &Context, folder: &Path, naming: &Naming) -> Result<Exit> {
    let partitions = Partition::all_in(folder)?;
    let pattern = if naming.name.is_empty() { "*" } else { &naming.name };
    ensure!(
        partitions.len() == 1 || pattern.contains('*'),
        "{} holds {}: leave out --name, or put a * in it for each run's own name",
        folder.display(),
        counted(partitions.len() as u64, "run"),
    );
    let new_run = |run: &ExportedRun| NewRun {
        replace: naming.replace,
        tags: run.tags.clone().into_iter().chain(naming.tag.iter().cloned()).collect(),
        depth: run.depth,
        watches: run.watches.clone(),
        symbols: run.symbols.clone(),
        ..NewRun::named(pattern.replace('*', &run.name))
    };
    // A damaged file or a name that is taken is refused before anything is stored.
    for partition in &partitions {
        let run = partition.open()?;
        run.verify()?;
        if cx.db().exists() {
            cx.store_to_write()?.check_name(&new_run(&run))?;
        }
    }
    let (store, interrupt) = (cx.store_to_write()?, cx.interrupt());
    let import = |partition: &Partition| {
        let run = partition.open()?;
        let mut writer = store.begin(new_run(&run), run.profile.clone(), run.recipe())?;
        run.read(&mut writer, interrupt)?;
        match run.outcome {
            Some(outcome) => writer.finish(outcome),
            None => writer.abandon(),
        }
    };
    let stored: Vec<RunInfo> = partitions.iter().map(import).collect::<Result<_, _>>()?;
    if let [run] = &stored[..] {
        return announce(cx, run);
    }
    store.sync()?;
    match cx.json {
        true => print_json(&stored.iter().map(super::inspect::summary).collect::<Vec<_>>())?,
        false => note(format_args!("stored {}", counted(stored.len() as u64, "run"))),
    }
    Ok(Exit::Fine)
}
