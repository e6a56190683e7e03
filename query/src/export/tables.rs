//! The rows of every table but `changes`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::json;
use sha2::{Digest, Sha256};
use tracedb_model::{Result, Step, Turn, kinds};
use tracedb_store::Run;

use super::changes;
use super::table::{Cell, Columns, Kind, Target, Written};
use crate::{SignalSummary, events_in_order, signal_summaries, turns};

/// Raised by each change that an older `import` would misread.
const FORMAT: u32 = 1;
/// The footer of a file of `runs` has all that `import` needs besides rows, and its SHA-256.
const DETAILS_KEY: &str = "tracedb.run";
const CHECKSUM_KEY: &str = "tracedb.sha256";

const RUNS: &Columns = &[
    ("name", Kind::Name),
    ("machine", Kind::Name),
    ("family", Kind::Name),
    ("status", Kind::Name),
    ("steps", Kind::Count),
    ("turns", Kind::Count),
    ("digest", Kind::Text),
    ("depth", Kind::Name),
    ("sampled", Kind::Bool),
    ("outcome", Kind::Text),
    ("message", Kind::Text),
    ("failed", Kind::Bool),
    ("tags", Kind::Name),
];
const SIGNALS: &Columns = &[
    ("position", Kind::Count),
    ("signal", Kind::Name),
    ("type", Kind::Name),
    ("symbol", Kind::Text),
    ("note", Kind::Text),
    ("changes", Kind::Count),
    ("hex_digits", Kind::Int),
    ("labels", Kind::Text),
];
const EVENTS: &Columns = &[
    ("position", Kind::Count),
    ("step", Kind::Count),
    ("turn", Kind::Count),
    ("kind", Kind::Name),
    ("fields", Kind::Text),
    ("text", Kind::Text),
    ("bytes", Kind::Bytes),
    ("preamble", Kind::Bool),
];
const TURNS: &Columns =
    &[("turn", Kind::Count), ("step", Kind::Count), ("input", Kind::Text), ("output", Kind::Name)];
const WRITES: &Columns = &[
    ("position", Kind::Count),
    ("step", Kind::Count),
    ("address", Kind::Unsigned),
    ("size", Kind::Int),
    ("old", Kind::Unsigned),
    ("new", Kind::Unsigned),
    ("pc", Kind::Unsigned),
];

/// Writes each table into a file of its name, and counts their rows.
pub fn write_all(run: &Run, target: &Target<'_>) -> Result<u64> {
    let signals = signal_summaries(run)?;
    let tables = BTreeMap::from([
        ("signals", write_signals(run, &signals, target)?),
        ("changes", changes::write(run, &signals, target)?),
        ("events", write_events(run, target)?),
        ("turns", write_turns(run, target)?),
        ("writes", write_writes(run, target)?),
    ]);
    let rows: u64 = tables.values().map(|table| table.rows).sum();
    Ok(rows + write_run(run, &tables, target)?.rows)
}

/// The name and the digest of the run in a file of `runs`, if it can be read.
pub fn identity_in(path: &Path) -> Option<(String, Option<String>)> {
    let reader = SerializedFileReader::new(File::open(path).ok()?).ok()?;
    let footer = reader.metadata().file_metadata().key_value_metadata()?;
    let details = footer.iter().find(|entry| entry.key == DETAILS_KEY)?.value.as_ref()?;
    let details: serde_json::Value = serde_json::from_str(details).ok()?;
    let text = |key: &str| Some(details[key].as_str()?.to_owned());
    Some((text("name")?, text("digest")))
}

fn write_run(run: &Run, tables: &BTreeMap<&str, Written>, target: &Target<'_>) -> Result<Written> {
    let info = run.info();
    let mut table = target.table("runs", RUNS)?;
    let outcome = info.outcome.as_ref();
    table.push(&[
        Cell::Text(&info.name),
        Cell::Text(&info.machine),
        Cell::Text(&info.profile.family),
        Cell::Text(info.status.name()),
        Cell::Integer(info.steps),
        Cell::Integer(info.turns),
        Cell::text(info.digest.as_deref()),
        Cell::Text(&info.depth.to_string()),
        Cell::Bool(info.profile.sampled),
        Cell::text(outcome.map(|outcome| outcome.status.as_str())),
        Cell::text(outcome.map(|outcome| outcome.message.as_str())),
        outcome.map_or(Cell::Null, |outcome| Cell::Bool(outcome.failed)),
        Cell::Text(&json!(info.tags).to_string()),
    ])?;
    let details = json!({
        "format": FORMAT,
        "name": info.name,
        "machine": info.machine,
        "steps": info.steps,
        "digest": info.digest,
        "outcome": outcome,
        "depth": info.depth,
        "tags": info.tags,
        "notes": info.notes,
        "profile": info.profile,
        "watches": run.watches(),
        "symbols": run.symbols()?,
        "labels": run.catalog()?.labels(),
        "tables": tables,
    })
    .to_string();
    table.annotate(CHECKSUM_KEY, hex::encode(Sha256::digest(&details)));
    table.annotate(DETAILS_KEY, details);
    table.finish()
}

fn write_signals(run: &Run, summaries: &[SignalSummary], target: &Target<'_>) -> Result<Written> {
    let mut table = target.table("signals", SIGNALS)?;
    for ((signal, summary), position) in run.catalog()?.signals().iter().zip(summaries).zip(0..) {
        table.push(&[
            Cell::Integer(position),
            Cell::Text(&signal.name),
            Cell::Text(signal.ty.name()),
            Cell::text(summary.symbol.as_deref()),
            Cell::text(signal.note.as_deref()),
            Cell::Integer(summary.changes),
            Cell::Integer(signal.hex_digits.into()),
            Cell::text(signal.labels.as_deref()),
        ])?;
    }
    table.finish()
}

fn write_events(run: &Run, target: &Target<'_>) -> Result<Written> {
    let mut table = target.table("events", EVENTS)?;
    let mut frames = run.events(kinds::FRAME).iter_from(0);
    let events = events_in_order(run, run.event_counts().into_keys().collect(), Step::ZERO)?;
    for (event, position) in events.zip(0..) {
        let (kind, event) = event?;
        let is_frame = kind == kinds::FRAME;
        let with_picture = if is_frame { frames.next().transpose()? } else { None };
        let event = with_picture.unwrap_or(event);
        let (text, bytes) = match std::str::from_utf8(&event.payload) {
            Ok("") if kind != kinds::INPUT => (Cell::Null, Cell::Null),
            Ok(text) if !is_frame => (Cell::Text(text), Cell::Null),
            _ => (Cell::Null, Cell::Bytes(&event.payload)),
        };
        table.push(&[
            Cell::Integer(position),
            Cell::Integer(event.step.0),
            Cell::Integer(event.turn.0),
            Cell::Text(kind),
            Cell::text(Some(&*event.fields_json).filter(|fields| !fields.is_empty())),
            text,
            bytes,
            Cell::Bool(event.in_preamble),
        ])?;
    }
    table.finish()
}

fn write_turns(run: &Run, target: &Target<'_>) -> Result<Written> {
    let mut table = target.table("turns", TURNS)?;
    for turn in turns(run, Turn::ZERO)? {
        let turn = turn?;
        table.push(&[
            Cell::Integer(turn.turn.0),
            Cell::Integer(turn.step.0),
            Cell::text(turn.input.as_deref()),
            Cell::Text(&turn.output),
        ])?;
    }
    table.finish()
}

fn write_writes(run: &Run, target: &Target<'_>) -> Result<Written> {
    let mut table = target.table("writes", WRITES)?;
    let mut positions = 0..;
    for writes in run.writes(Step::ZERO..=Step::MAX)? {
        for (write, position) in writes?.into_iter().zip(&mut positions) {
            let size = write.bytes.into();
            let row = [position, write.step, write.address, size, write.old, write.new, write.pc];
            table.push(&row.map(Cell::Integer))?;
        }
    }
    table.finish()
}
