//! A run's signals, with those first that people most likely look for.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use tracedb_model::{Result, SignalId, SignalType, Step, Value};
use tracedb_query::Overview;
use tracedb_store::{Chunk, Run};

use super::{Parameters, has_words};
use crate::Viewer;
use crate::wording::shown;

const SUGGESTED_MAX: usize = 4;
/// A text that changes more often plots as a solid bar.
const LEGIBLE_TEXTS_MAX: u64 = 500;
const ROWS_MAX: usize = 120;

struct Entry {
    id: SignalId,
    symbol: Option<String>,
    changes: u64,
}

pub struct Listing {
    entries: Vec<Entry>,
    /// What to plot until the user chooses.
    pub suggested: Vec<String>,
}

impl Listing {
    fn new(run: &Run, overview: &Overview) -> Result<Self> {
        let (catalog, symbols) = (run.catalog()?, run.symbols()?);
        let name = |id| &catalog.signal(id).name;
        let entry = |id| Entry {
            id,
            symbol: symbols.name_of(name(id)),
            changes: overview.change_count(id),
        };
        let mut entries: Vec<Entry> = catalog.ids().map(entry).collect();
        let is_watched = |name: &String| run.watches().iter().any(|watch| watch.name == *name);
        // What the user watched, then what has a plain name, then what they named, then the busiest.
        entries.sort_by_cached_key(|entry| {
            let rank = match name(entry.id) {
                name if is_watched(name) => (0, Reverse(0)),
                name if !name.contains('[') => (1, Reverse(0)),
                _ if entry.symbol.is_some() => (2, Reverse(entry.changes)),
                _ => (3, Reverse(entry.changes)),
            };
            (entry.changes < 2, rank)
        });
        let is_repeat = |entry: &Entry| entry.symbol.as_ref().is_some_and(is_watched);
        let is_blur = |entry: &Entry| {
            catalog.signal(entry.id).ty == SignalType::Text && entry.changes > LEGIBLE_TEXTS_MAX
        };
        let suggested = (entries.iter().filter(|entry| !is_repeat(entry) && !is_blur(entry)))
            .take(SUGGESTED_MAX)
            .map(|entry| name(entry.id).clone())
            .collect();
        Ok(Self { entries, suggested })
    }
}

impl Viewer {
    pub(super) fn listing(&self, run: &Run) -> Result<Arc<Listing>> {
        self.listings
            .get(std::slice::from_ref(run), "", || Listing::new(run, &*self.overview(run)?))
    }

    /// The stored signals that have every word of `find` in their name, symbol or note, or else
    /// those that `only` names. `changed` looks back to the end of the turn before, or in turn 0 to
    /// the step before.
    pub(super) fn signals(&self, run: &Run, step: u64, asked: &Parameters) -> Result<Json> {
        let (catalog, listing) = (run.catalog()?, self.listing(run)?);
        let find = asked.get("find").unwrap_or_default();
        let only: HashSet<&str> = asked.all("only").collect();
        let fits = |entry: &&Entry| {
            let signal = catalog.signal(entry.id);
            let texts =
                [Some(signal.name.as_str()), entry.symbol.as_deref(), signal.note.as_deref()];
            match only.is_empty() {
                true => {
                    find.is_empty()
                        || has_words(&texts.map(Option::unwrap_or_default).join(" "), find)
                }
                false => only.contains(signal.name.as_str()),
            }
        };
        let earlier = match run.turn_at(Step(step))?.previous() {
            Some(turn) => run.turn_end(turn)?,
            None => Step(step.saturating_sub(1)),
        };
        let (now, then) = (chunk_holding(run, step)?, chunk_holding(run, earlier.0)?);
        let row = |entry: &Entry| {
            let read = |chunk: &Option<Chunk>, step| {
                chunk.as_ref().map_or(Ok(Value::Unknown), |chunk| chunk.value_at(entry.id, step))
            };
            let (signal, value) = (catalog.signal(entry.id), read(&now, step)?);
            Ok(json!({
                "name": signal.name,
                "symbol": entry.symbol,
                "note": signal.note,
                "changes": entry.changes,
                "text": shown(&catalog.describe(entry.id, &value)),
                "changed": read(&then, earlier.0)? != value,
            }))
        };
        let mut found = listing.entries.iter().filter(fits);
        let rows = found.by_ref().take(ROWS_MAX).map(row).collect::<Result<Json>>()?;
        Ok(
            json!({ "rows": rows, "left_out": found.count(), "stale": !run.is_sampled_at(Step(step))? }),
        )
    }
}

fn chunk_holding(run: &Run, step: u64) -> Result<Option<Chunk>> {
    let last = run.chunk_count().checked_sub(1);
    last.map(|last| run.chunk(run.chunk_at(Step(step))?.min(last))).transpose()
}
