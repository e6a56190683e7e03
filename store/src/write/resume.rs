//! Starts a fork: it links to its parent's chunks, and copies none.

use tracedb_model::{Result, Tag, Value, kinds};

use super::NewRun;
use super::encoder::Encoder;
use super::signals::SignalTrack;
use super::snapshots::SnapshotTrack;
use super::tracks::RecordTrack;
use crate::codec::column::Column;
use crate::codec::records::Stamp;
use crate::read::Prefix;
use crate::{Catalog, Run};

pub fn resume(new: NewRun, parent: &Run, through: u64, inputs: u64) -> Result<Encoder> {
    let mut encoder = Encoder::new(new, parent.info().profile.clone(), parent.recipe()?)?;
    let prefix = Prefix::of(parent, through, inputs)?;
    let mut streams = prefix.streams(parent)?;
    let Prefix { signals, events, writes, inputs, turn_ends, snapshots } = prefix;

    let (catalog, before) = signals_through(parent, &signals, through, &mut streams.signals)?;
    encoder.signals = SignalTrack::after(catalog, signals, streams.signals, before, through);
    encoder.writes.index = writes;
    encoder.writes.stream = streams.writes;
    encoder.inputs = RecordTrack::after(inputs, streams.inputs);
    encoder.turn_ends = RecordTrack::after(turn_ends, streams.turn_ends);
    encoder.snapshots = SnapshotTrack::after(snapshots, parent.manifest().flat_snapshots);

    let turn = encoder.turn_ends.count;
    let in_preamble = turn == 0 && events.contains_key(kinds::PREAMBLE);
    encoder.next_event = Stamp { step: through + 1, turn, order: 0, in_preamble };
    encoder.info.steps = through;
    encoder.info.turns = turn;
    for ((kind, index), stream) in events.into_iter().zip(streams.events.into_values()) {
        encoder.events.push((kind, RecordTrack::after(index, stream)));
    }
    Ok(encoder)
}

/// The signals that the parent had by then, and their values. Later ones may never be the fork's.
fn signals_through(
    parent: &Run,
    index: &crate::index::Index,
    through: u64,
    streams: &mut Vec<crate::digest::Stream>,
) -> Result<(Catalog, Column)> {
    let all = parent.catalog()?;
    let count = streams.iter().rposition(|stream| !stream.is_empty()).map_or(0, |last| last + 1);
    streams.truncate(count);
    let catalog = Catalog::new(all.signals[..count].to_vec(), all.labels.clone());
    let mut before = Column::default();
    let chunk = index.len().checked_sub(1).map(|last| parent.chunk(last)).transpose()?;
    for id in catalog.ids() {
        let value = match &chunk {
            Some(chunk) => chunk.value_at(id, through)?,
            None => Value::Unknown,
        };
        let (tag, bits) = value.pack();
        before.tags.push(tag);
        before.bits.push(if tag == Tag::Text { before.texts.len() as u64 } else { bits });
        if let Value::Text(text) = value {
            before.texts.push(text);
        }
    }
    Ok((catalog, before))
}
