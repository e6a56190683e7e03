//! The events on both sides of a step: as a list, and as a transcript.

use serde_json::{Value as Json, json};
use tracedb_model::{Event, Result, Step, Value, kinds};
use tracedb_query::{event_data, events_in_order};
use tracedb_store::Run;

use crate::wording::{shown, shown_whole};

const EVENTS_BEFORE: usize = 30;
const EVENTS_AFTER: usize = 30;
/// How much of a transcript goes before a step and after it, in bytes.
const TRANSCRIPT_BEFORE: usize = 16_000;
const TRANSCRIPT_AFTER: usize = 4_000;
/// So that empty events use up a transcript's room too.
const BYTES_OF_AN_EVENT: usize = 4;

type Kinded<'a> = Result<(&'a str, Event)>;

/// The events up to and with `step`, latest first. Frames come without their pictures.
fn backwards<'a>(
    run: &Run,
    kinds: &[&'a str],
    step: u64,
) -> Result<impl Iterator<Item = Kinded<'a>> + use<'a>> {
    let mut cursors = Vec::new();
    for &kind in kinds {
        let mut events = run.events(kind);
        cursors.push((kind, events.count_before(Step(step + 1))?, events));
    }
    let mut next = move || {
        let mut latest = None;
        for (at, (_, left, events)) in cursors.iter_mut().enumerate() {
            if let Some(index) = left.checked_sub(1) {
                let event = events.get_without_payload(index)?;
                latest = latest.max(Some((event.step, event.order, at)));
            }
        }
        let Some((.., at)) = latest else { return Ok(None) };
        let (kind, left, events) = &mut cursors[at];
        *left -= 1;
        let event = match *kind {
            kinds::FRAME => events.get_without_payload(*left)?,
            _ => events.get(*left)?,
        };
        Ok(Some((*kind, event)))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

pub fn events(run: &Run, step: u64) -> Result<Json> {
    let kinds: Vec<&str> = run.event_counts().into_keys().collect();
    let before: Vec<_> = backwards(run, &kinds, step)?.take(EVENTS_BEFORE).collect();
    let after = events_in_order(run, kinds, Step(step + 1))?.take(EVENTS_AFTER);
    let row = |event: Kinded| {
        let (kind, event) = event?;
        let fields: serde_json::Map<String, Json> =
            serde_json::from_str(&event_data(run, &event)?).unwrap_or_default();
        let field = |(name, value)| json!([name, shown(&Value::from_json(value).to_string())]);
        let fields: Json = fields.iter().map(field).collect();
        Ok(json!({ "step": event.step, "turn": event.turn, "kind": kind, "fields": fields }))
    };
    Ok(json!({ "rows": before.into_iter().rev().chain(after).map(row).collect::<Result<Json>>()? }))
}

/// Inputs and the outputs between them. An output is cut in two at `step`.
pub fn transcript(run: &Run, step: u64) -> Result<Json> {
    let kinds = [kinds::INPUT, kinds::OUTPUT];
    let (mut said, has_earlier) =
        take_bytes(backwards(run, &kinds, step)?, TRANSCRIPT_BEFORE, true)?;
    said.reverse();
    let later = events_in_order(run, kinds.to_vec(), Step(step + 1))?;
    let (later, has_later) = take_bytes(later, TRANSCRIPT_AFTER, false)?;
    said.extend(later);
    let belong_together = |(kind, event): &(&str, Event), (next_kind, next): &(&str, Event)| {
        [*kind, *next_kind] == [kinds::OUTPUT; 2]
            && (event.step <= Step(step)) == (next.step <= Step(step))
    };
    let row = |group: &[(&str, Event)]| {
        let mut bytes = Vec::new();
        for (kind, event) in group {
            match *kind == kinds::OUTPUT && run.info().profile.outputs_values {
                true => {
                    let value = event.fields()?.get("value").map(Value::from_json);
                    bytes.extend(format!("{} ", value.unwrap_or_default()).bytes());
                }
                false => bytes.extend(&event.payload),
            }
        }
        let text = shown_whole(&String::from_utf8_lossy(&bytes));
        let (kind, last) = &group[group.len() - 1];
        Ok(json!({ "kind": kind, "turn": last.turn, "step": last.step, "text": text }))
    };
    let rows = said.chunk_by(belong_together).map(row).collect::<Result<Json>>()?;
    Ok(json!({ "rows": rows, "has_earlier": has_earlier, "has_later": has_later }))
}

/// The events that fit `room`, and whether anything is left. The last may lose its far end.
fn take_bytes<'a>(
    events: impl Iterator<Item = Kinded<'a>>,
    mut room: usize,
    is_backwards: bool,
) -> Result<(Vec<(&'a str, Event)>, bool)> {
    let mut taken = Vec::new();
    for event in events {
        let (kind, mut event) = event?;
        if room == 0 {
            return Ok((taken, true));
        }
        let excess = event.payload.len().saturating_sub(room);
        event.payload.drain(if is_backwards {
            0..excess
        } else {
            room.min(event.payload.len())..event.payload.len()
        });
        room =
            room.saturating_sub(event.payload.len() + event.fields_json.len() + BYTES_OF_AN_EVENT);
        taken.push((kind, event));
        if excess > 0 {
            return Ok((taken, true));
        }
    }
    Ok((taken, false))
}
