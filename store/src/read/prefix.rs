//! The beginning of a run, or all of it, read again for its hashes.

use std::collections::BTreeMap;

use tracedb_model::{Error, Result, SignalId, Step, Value, kinds};

use super::{Chunk, Events, Run};
use crate::codec::wire::Put;
use crate::digest::{Stream, Streams};
use crate::index::Index;
use crate::{DigestParts, Hash};

/// The tracks of a run, cut after some step.
pub(crate) struct Prefix {
    pub signals: Index,
    pub events: BTreeMap<String, Index>,
    pub writes: Index,
    pub inputs: Index,
    pub turn_ends: Index,
    pub snapshots: Index,
}

impl Prefix {
    pub fn of(run: &Run, through: u64, inputs: u64) -> Result<Self> {
        let manifest = run.manifest();
        let mut events = BTreeMap::new();
        for (kind, track) in &manifest.events {
            let count = run.events(kind).count_before(Step(through + 1))?;
            if count > 0 {
                events.insert(kind.clone(), first_records(run, track, count)?);
            }
        }
        let turns = events.get(kinds::INPUT).map_or(0, Index::count);
        let snapshots = run.first_entry_reaching(&manifest.snapshots, through + 1)?;
        Ok(Self {
            signals: signals_through(run, through)?,
            events,
            writes: writes_through(run, through)?,
            inputs: first_records(run, &manifest.inputs, inputs)?,
            turn_ends: first_records(run, &manifest.turn_ends, turns)?,
            snapshots: run.first_entries(&manifest.snapshots, snapshots)?,
        })
    }

    fn whole(run: &Run) -> Self {
        let crate::manifest::Manifest {
            signals, events, writes, inputs, turn_ends, snapshots, ..
        } = run.manifest().clone();
        Self { signals, events, writes, inputs, turn_ends, snapshots }
    }

    /// Hashes the tracks from their chunks, and checks what readers trust: that each chunk starts
    /// from the values that the last one ended with, and that the index tells the truth.
    pub fn streams(&self, run: &Run) -> Result<Streams> {
        let mut streams = Streams {
            signals: self.signal_streams(run)?,
            inputs: record_stream(run, &self.inputs)?,
            turn_ends: record_stream(run, &self.turn_ends)?,
            ..Streams::default()
        };
        for (kind, track) in &self.events {
            streams.events.insert(kind.clone(), record_stream(run, track)?);
        }
        for index in 0..self.writes.len() {
            streams.writes.add_writes(&run.write_chunk(&self.writes, index)?);
        }
        Ok(streams)
    }

    fn signal_streams(&self, run: &Run) -> Result<Vec<Stream>> {
        let catalog = run.catalog()?;
        let mut ids: Vec<SignalId> = catalog.ids().collect();
        ids.sort_by_key(|&id| &catalog.signal(id).name);
        let mut streams: Vec<Stream> = ids.iter().map(|_| Stream::default()).collect();
        let mut values = vec![Value::Unknown; ids.len()];
        let (mut spelled, mut next_step) = (Vec::new(), 0);
        for index in 0..self.signals.len() {
            let chunk = Chunk::open(run, run.entry(&self.signals, index)?)?;
            let mut is_true = chunk.span().first_step == next_step;
            next_step = chunk.span().last_step.saturating_add(1);
            spelled.clear();
            for &id in &ids {
                let (column, value) = (chunk.changes(id)?, &mut values[id.index()]);
                is_true &= chunk.before(id) == *value;
                if column.is_empty() && !value.is_known() {
                    continue;
                }
                spelled.string(catalog.signal(id).name.as_bytes());
                spelled.value(value);
                column.spell_in_chunk(&mut spelled, &mut streams[id.index()]);
                if let Some(last) = column.len().checked_sub(1) {
                    *value = column.value(last);
                }
            }
            if !is_true
                || chunk
                    .span()
                    .content
                    .is_some_and(|hash| hash != Hash::from(blake3::hash(&spelled)))
            {
                return Err(untrue(run));
            }
        }
        Ok(streams)
    }
}

fn untrue(run: &Run) -> Error {
    run.blame(Error::damaged("its index does not agree with its chunks"))
}

fn record_stream(run: &Run, track: &Index) -> Result<Stream> {
    let (mut stream, mut records) = (Stream::default(), Events::new(run, track.clone()));
    let mut first = 0;
    for chunk in 0..track.len() {
        let span = run.entry(track, chunk)?.span;
        let end = first + span.count.min(u32::MAX.into());
        for index in first..end {
            records.visit(index, |stamp, fields, payload| {
                stream.add_record(stamp, fields.as_bytes(), payload)
            })?;
        }
        if span.count == 0
            || (records.step(first)?, records.step(end - 1)?)
                != (Step(span.first_step), Step(span.last_step))
        {
            return Err(untrue(run));
        }
        first = end;
    }
    if first == records.len() { Ok(stream) } else { Err(untrue(run)) }
}

fn first_records(run: &Run, track: &Index, count: u64) -> Result<Index> {
    let Some(last) = count.checked_sub(1) else { return Ok(Index::default()) };
    let (chunk, first) = run.entry_holding(track, last)?;
    let mut index = run.first_entries(track, chunk + 1)?;
    let span = &mut index.tail.last_mut().ok_or_else(|| run.short_index())?.span;
    span.count = count - first;
    span.last_step = Events::new(run, track.clone()).step(last)?.0;
    Ok(index)
}

fn signals_through(run: &Run, through: u64) -> Result<Index> {
    let length = run.chunk_count().min(run.chunk_at(Step(through))? + 1);
    let mut index = run.first_entries(&run.manifest().signals, length)?;
    if let Some(entry) = index.tail.last_mut().filter(|entry| entry.span.last_step > through) {
        entry.span.last_step = through;
        entry.span.content = None;
        let chunk = Chunk::open(run, *entry)?;
        entry.span.count =
            chunk.changing().map(|id| chunk.change_count(id)).sum::<Result<usize>>()? as u64;
    }
    Ok(index)
}

fn writes_through(run: &Run, through: u64) -> Result<Index> {
    let track = &run.manifest().writes;
    let length = track.len().min(run.first_entry_reaching(track, through + 1)? + 1);
    let mut index = run.first_entries(track, length)?;
    if let Some(mut entry) = index.tail.pop() {
        let mut writes = run.write_chunk(track, length - 1)?;
        writes.retain(|write| write.step <= through);
        if let Some(last) = writes.last() {
            entry.span.count = writes.len() as u64;
            entry.span.last_step = last.step;
            index.tail.push(entry);
        }
    }
    Ok(index)
}

impl Run {
    /// Computes the parts of the digest again from every chunk. An incomplete run has none, but is
    /// read and checked all the same.
    pub fn recompute_digest(&self) -> Result<Option<DigestParts>> {
        let streams = Prefix::whole(self).streams(self)?;
        let info = self.info();
        if self.turn_ends().len() != info.turns || self.events(kinds::INPUT).len() != info.turns {
            return Err(untrue(self));
        }
        let names = self.catalog()?.signals().iter().map(|signal| signal.name.as_str());
        Ok(info.outcome.as_ref().map(|outcome| {
            streams.parts(&info.machine, self.manifest(), names, (info.steps, outcome))
        }))
    }
}
