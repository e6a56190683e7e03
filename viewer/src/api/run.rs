//! What holds for a whole run, and its plots.

use serde_json::{Value as Json, json};
use tracedb_model::{Error, Recipe, Result, SignalId, SignalType, Step, kinds};
use tracedb_query::{Axis, Overview, Pixel, Subject, Window};
use tracedb_store::{Run, RunInfo};

use super::{Parameters, has_words};
use crate::Viewer;
use crate::wording::shown;

/// A value is named on a plot where it holds for this share of the window.
const LABELS_MAX: usize = 40;
const DEFAULT_RUNS: usize = 1000;

fn summary(run: &RunInfo) -> Json {
    json!({
        "name": run.name,
        "machine": run.machine,
        "status": run.status,
        "steps": run.steps,
        "turns": run.turns,
        "digest": run.digest,
        "outcome": run.outcome,
        "depth": run.depth,
        "tags": run.tags,
        "notes": run.notes,
        "fork_of": run.fork_of,
    })
}

impl Viewer {
    /// The runs that have every word of `find` in their name, machine, outcome, file or tags.
    pub(super) fn runs(&self, asked: &Parameters) -> Result<Json> {
        let (runs, find) = (self.store.runs()?, asked.get("find").unwrap_or_default());
        let fits = |run: &&RunInfo| {
            let outcome = run.outcome.as_ref().map_or(run.status.name(), |outcome| &outcome.status);
            let mut text = format!("{} {} {outcome}", run.name, run.machine);
            text.extend(run.tags.iter().map(|(key, value)| format!(" {key}={value}")));
            text.extend(run.notes.get(Recipe::FILE_NAME).map(|file| format!(" {file}")));
            has_words(&text, find)
        };
        let found: Vec<&RunInfo> = runs.iter().filter(fits).collect();
        let listed = found.iter().take(asked.parsed("limit")?.unwrap_or(DEFAULT_RUNS));
        Ok(json!({
            "store": self.store.path().to_string_lossy(),
            "runs": listed.map(|run| summary(run)).collect::<Json>(),
            "found": found.len(),
            "total": runs.len(),
        }))
    }

    pub(super) fn describe(&self, run: &Run) -> Result<Json> {
        let kind = |(kind, count): (&str, u64)| {
            let last_unit = Axis::Event(kind.to_owned()).last_unit(run)?;
            Ok(json!({ "kind": kind, "count": count, "last_unit": last_unit }))
        };
        let mut json = summary(run.info());
        json["events"] = run.event_counts().into_iter().map(kind).collect::<Result<_>>()?;
        json["signal_count"] = run.catalog()?.signals().len().into();
        json["suggested"] = self.listing(run)?.suggested.clone().into();
        json["replays"] = self.replays(run).into();
        json["outputs_values"] = run.info().profile.outputs_values.into();
        let has_frames = !run.events(kinds::FRAME).is_empty();
        json["has_screen"] = (has_frames || self.query.frame(run, &0.into()).is_ok()).into();
        Ok(json)
    }

    pub(super) fn replays(&self, run: &Run) -> bool {
        self.query.replays() && self.replayer.obstacle(run).is_none()
    }

    /// One signal, or the density of one kind of event.
    pub(super) fn plot(&self, run: &Run, asked: &Parameters) -> Result<Json> {
        let window = asked.window(run)?;
        if let Some(kind) = asked.get("kind") {
            let counts = self.overview(run)?.density(kind, &window)?;
            let labels =
                if kind == kinds::INPUT { inputs(run, &counts, &window)? } else { Vec::new() };
            return Ok(json!({ "pixels": window.pixels(), "counts": counts, "labels": labels }));
        }
        let name = asked.require("signal")?;
        let pixels = self.overview(run)?.plot(&self.query, name, &window)?;
        let named = named(run, name)?;
        let labels = named.map(|id| values(run, id, &pixels, &window)).transpose()?;
        let each = |part: fn(&Pixel) -> Json| pixels.iter().map(part).collect::<Json>();
        Ok(json!({
            "pixels": window.pixels(),
            "low": each(|pixel| finite(pixel.low)),
            "high": each(|pixel| finite(pixel.high)),
            "last": each(|pixel| finite(pixel.last)),
            "changes": each(|pixel| pixel.changes.into()),
            "is_named": named.is_some(),
            "labels": labels.unwrap_or_default(),
        }))
    }

    /// The step of the next or the previous change of a signal, or event of a kind.
    pub(super) fn seek(&self, run: &Run, asked: &Parameters) -> Result<Json> {
        let (step, is_forward) = (run.step_of(&asked.position("at")?)?, asked.is_forward()?);
        if let Some(kind) = asked.get("kind") {
            let mut events = run.events(kind);
            let index = match is_forward {
                true => Some(events.count_before(step + 1)?).filter(|&index| index < events.len()),
                false => events.count_before(step)?.checked_sub(1),
            };
            return Ok(json!({ "step": index.map(|index| events.step(index)).transpose()? }));
        }
        let name = asked.require("signal")?;
        let id = Subject::find(run, name)?.stored.ok_or_else(|| {
            Error::invalid(format!("`{name}` is not stored: ask why it has its value instead"))
        })?;
        let find = if is_forward { Overview::change_after } else { Overview::change_before };
        Ok(json!({ "step": find(&*self.overview(run)?, id, step)? }))
    }
}

/// JSON has no infinity, and a null would hide it.
fn finite(number: f64) -> Json {
    number.clamp(f64::MIN, f64::MAX).into()
}

/// The stored signal, if its values are text or have names.
fn named(run: &Run, name: &str) -> Result<Option<SignalId>> {
    let catalog = run.catalog()?;
    Ok(Subject::find(run, name)?.stored.filter(|&id| {
        let signal = catalog.signal(id);
        signal.labels.is_some() || matches!(signal.ty, SignalType::Text | SignalType::Mixed)
    }))
}

/// Labels each stretch of pixels that has room. `text` is given the stretch's first pixel.
fn labels(
    lengths: impl Iterator<Item = usize>,
    window: &Window,
    mut text: impl FnMut(usize) -> Result<Option<String>>,
) -> Result<Vec<Json>> {
    let (mut labels, mut from) = (Vec::new(), 0);
    for pixels in lengths {
        if pixels * LABELS_MAX >= window.pixels()
            && let Some(text) = text(from)?
        {
            labels.push(json!({ "from": from, "pixels": pixels, "text": shown(&text) }));
        }
        from += pixels;
    }
    Ok(labels)
}

fn values(run: &Run, id: SignalId, pixels: &[Pixel], window: &Window) -> Result<Vec<Json>> {
    labels(pixels.chunk_by(|_, next| !next.changes).map(<[_]>::len), window, |pixel| {
        let value = run.value_at(id, Step(window.ends()[pixel]))?;
        let label = run.catalog()?.label(id, &value).filter(|label| !label.is_empty());
        Ok(value.is_known().then(|| label.map_or_else(|| value.to_string(), str::to_owned)))
    })
}

fn inputs(run: &Run, counts: &[u64], window: &Window) -> Result<Vec<Json>> {
    let mut inputs = run.events(kinds::INPUT);
    labels(counts.chunk_by(|_, &next| next == 0).map(<[_]>::len), window, |pixel| {
        let index = inputs.count_before(Step(window.ends()[pixel] + 1))?.checked_sub(1);
        let input = index.map(|index| inputs.get(index)).transpose()?;
        Ok(input.map(|input| String::from_utf8_lossy(&input.payload).into_owned()))
    })
}
