//! Writes runs as a Parquet data set.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use tracedb_model::forms::{name_and_value, pairs};
use tracedb_model::{Error, Result};
use tracedb_query::export::{self, Exported};
use wildmatch::WildMatch;

use crate::ask::runs::has_tags;
use crate::{Control, Engine, Operation, Unit};

/// From this many runs on, their files are worth a note.
const MANY_RUNS: usize = 1000;

/// Write runs as a Parquet data set, for Spark, DuckDB and pandas.
#[derive(Clone, Debug, Default, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Export {
    /// The data set's folder.
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// Only these runs; * stands for any text [default: all].
    #[arg(value_name = "RUN")]
    #[serde(default)]
    pub runs: Vec<String>,
    /// Only runs with this tag; there may be several.
    #[arg(long = "tag", value_name = "K=V", value_parser = name_and_value)]
    #[serde(default, with = "pairs")]
    #[schemars(with = "BTreeMap<String, String>")]
    pub tags: Vec<(String, String)>,
    /// Write over the runs of these names that the data set has.
    #[arg(long)]
    #[serde(default)]
    pub replace: bool,
    /// Let many runs share each file, with `run` as a column. For many short runs.
    #[arg(long)]
    #[serde(default)]
    pub pack: bool,
}

impl Export {
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..Self::default() }
    }

    fn chosen_names(&self, engine: &Engine) -> Result<Vec<String>> {
        let mut runs = engine.store()?.runs()?;
        let patterns: Vec<_> = self.runs.iter().map(|glob| WildMatch::new(glob)).collect();
        for (pattern, glob) in patterns.iter().zip(&self.runs) {
            if !runs.iter().any(|run| pattern.matches(&run.name)) {
                // This fails, and suggests the names that are near.
                engine.run(glob)?;
            }
        }
        runs.retain(|run| {
            let is_named = patterns.iter().any(|pattern| pattern.matches(&run.name));
            (is_named || patterns.is_empty()) && has_tags(run, &self.tags)
        });
        if runs.is_empty() {
            return Err(Error::not_found("there is no run to export: see `tracedb runs`"));
        }
        Ok(runs.into_iter().map(|run| run.name).collect())
    }
}

impl Operation for Export {
    type Answer = Vec<Exported>;

    fn run(self, engine: &Engine, control: &Control) -> Result<Self::Answer> {
        let names = self.chosen_names(engine)?;
        let rows = AtomicU64::new(0);
        let export = export::Export {
            folder: &engine.files.writable(&self.folder)?,
            replace: self.replace,
            interrupt: control.flag(),
            on_rows: &|more| {
                let done = rows.fetch_add(more, Ordering::Relaxed) + more;
                control.progress("exporting", Unit::Rows, done, None);
            },
        };
        if export.has_packs(self.pack)? {
            return export.add_in_packs(&names, &|name| engine.run(name));
        }
        if names.len() >= MANY_RUNS {
            control.note(format_args!(
                "note: each run takes six files; with --pack, many runs share each file"
            ));
        }
        // A name that is taken is refused before anything is written.
        for name in &names {
            export.lacks(&engine.run(name)?)?;
        }
        names.par_iter().map(|name| export.add(&engine.run(name)?)).collect()
    }
}
