//! The list of runs.

use serde_json::json;
use tracedb_engine::answer::RunSummary;
use tracedb_engine::request::Runs;
use tracedb_engine::view::has_words;
use tracedb_model::{Recipe, Result};

use super::{Parameters, Reply};
use crate::Viewer;

const DEFAULT_RUNS: usize = 1000;

impl Viewer {
    /// The runs that have every word of `find` in their name, machine, outcome, file or tags.
    pub(super) fn runs(&self, parameters: &Parameters) -> Result<Reply> {
        let runs = self.call(Runs::default())?;
        let find = parameters.find();
        let found: Vec<&RunSummary> =
            runs.iter().filter(|run| has_words(&searchable_text(run), &find)).collect();
        let limit = parameters.parsed("limit")?.unwrap_or(DEFAULT_RUNS);
        Ok(Reply::json(json!({
            "store": self.engine.path().to_string_lossy(),
            "runs": found[..limit.min(found.len())],
            "found": found.len(),
            "total": runs.len(),
        })))
    }
}

fn searchable_text(run: &RunSummary) -> String {
    let outcome = run.outcome.as_ref().map_or(run.status.name(), |outcome| &outcome.status);
    let mut text = format!("{} {} {outcome}", run.name, run.machine);
    text.extend(run.tags.iter().map(|(key, value)| format!(" {key}={value}")));
    text.extend(run.notes.get(Recipe::FILE_NAME).map(|file| format!(" {file}")));
    text
}
