//! The events of one kind.

use std::sync::Arc;

use tracedb_model::{Event, Result, Step, Turn};

use super::Run;
use crate::codec::records::{Payload, Records, Stamp, Steps};
use crate::index::{Entry, Index, Span};

/// The events of one kind, by index from 0. It keeps one chunk, so reading in order is cheap.
#[derive(Clone)]
pub struct Events {
    run: Run,
    track: Index,
    len: u64,
    held: Option<Held>,
}

#[derive(Clone)]
struct Held {
    first: u64,
    entry: Entry,
    records: Arc<Records>,
}

impl Events {
    pub(super) fn new(run: &Run, track: Index) -> Self {
        Self { run: run.clone(), len: track.count(), track, held: None }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn get(&mut self, index: u64) -> Result<Event> {
        self.visit(index, |stamp, fields, payload| {
            let Stamp { step, turn, order, in_preamble } = stamp;
            Event {
                step: Step(step),
                turn: Turn(turn),
                order,
                in_preamble,
                fields_json: fields.to_owned(),
                payload: payload.to_vec(),
            }
        })
    }

    /// The event without its payload, which for a frame saves reading the picture.
    pub fn get_without_payload(&mut self, index: u64) -> Result<Event> {
        let (records, at) = self.records(index)?;
        let Stamp { step, turn, order, in_preamble } = records.stamps[at];
        Ok(Event {
            step: Step(step),
            turn: Turn(turn),
            order,
            in_preamble,
            fields_json: records.fields(at).to_owned(),
            payload: Vec::new(),
        })
    }

    pub fn step(&mut self, index: u64) -> Result<Step> {
        self.records(index).map(|(records, at)| Step(records.stamps[at].step))
    }

    pub fn turn(&mut self, index: u64) -> Result<Turn> {
        self.records(index).map(|(records, at)| Turn(records.stamps[at].turn))
    }

    /// How many of the events come before `step`, which is the index of the first that does not.
    pub fn count_before(&mut self, Step(step): Step) -> Result<u64> {
        let covers =
            |held: &&Held| held.entry.span.first_step < step && step <= held.entry.span.last_step;
        let first = match self.held.as_ref().filter(covers) {
            Some(held) => held.first,
            None => match self.chunk_astride(step)? {
                (first, Some(_)) => first,
                (count, None) => return Ok(count),
            },
        };
        let Held { entry, records, .. } = self.hold(first)?;
        Ok(first
            + records.stamps[..entry.span.count as usize].partition_point(|stamp| stamp.step < step)
                as u64)
    }

    /// As [`Events::count_before`], for a caller that reads no event.
    pub fn into_counter(self) -> impl FnMut(Step) -> Result<u64> {
        let mut held: Option<(u64, Span, Arc<Steps>)> = None;
        move |Step(step)| {
            held.take_if(|(_, span, _)| step <= span.first_step || step > span.last_step);
            let (first, span, steps) = match &held {
                Some(held) => held,
                None => match self.chunk_astride(step)? {
                    (first, Some(Entry { span, blob })) => {
                        held.insert((first, span, self.run.decoded(blob, Steps::decode)?))
                    }
                    (count, None) => return Ok(count),
                },
            };
            let steps = steps.0.get(..span.count as usize).ok_or_else(|| self.run.short_index())?;
            Ok(first + steps.partition_point(|&at| at < step) as u64)
        }
    }

    /// The events in the chunks that end before `step`, and the next chunk if it starts before it.
    fn chunk_astride(&self, step: u64) -> Result<(u64, Option<Entry>)> {
        let chunk = self.run.first_entry_reaching(&self.track, step)?;
        let count = self.run.items_before(&self.track, chunk)?;
        if chunk >= self.track.len() {
            return Ok((count, None));
        }
        let entry = self.run.entry(&self.track, chunk)?;
        Ok((count, (entry.span.first_step < step).then_some(entry)))
    }

    /// How many of the events belong to turns before `turn`.
    pub fn count_before_turn(&mut self, turn: Turn) -> Result<u64> {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low + (high - low) / 2;
            if self.turn(middle)? < turn { low = middle + 1 } else { high = middle }
        }
        Ok(low)
    }

    /// How many events from `index` on are known, by their chunk's hash alone, to be the same in
    /// every respect as those of `other` from `other_index` on. 0 says nothing.
    pub fn known_equal(&self, index: u64, other: &Self, other_index: u64) -> Result<u64> {
        if index >= self.len || other_index >= other.len {
            return Ok(0);
        }
        let ((first, ours), (other_first, theirs)) =
            (self.locate(index)?, other.locate(other_index)?);
        let is_same = ours.blob == theirs.blob && index - first == other_index - other_first;
        Ok(if is_same { ours.span.count.min(theirs.span.count) - (index - first) } else { 0 })
    }

    pub fn iter_from(mut self, index: u64) -> impl Iterator<Item = Result<Event>> + Send {
        (index..self.len).map(move |index| self.get(index))
    }

    pub(super) fn visit<T>(
        &mut self,
        index: u64,
        visit: impl FnOnce(Stamp, &str, &[u8]) -> T,
    ) -> Result<T> {
        self.hold(index)?;
        let Held { first, records, .. } = self.held.as_ref().expect("just held");
        let at = (index - first) as usize;
        Ok(match records.payload(at) {
            Payload::Here(bytes) => visit(records.stamps[at], records.fields(at), bytes),
            Payload::Linked(hash) => {
                visit(records.stamps[at], records.fields(at), &self.run.blob(hash)?.content)
            }
        })
    }

    fn records(&mut self, index: u64) -> Result<(&Records, usize)> {
        self.hold(index).map(|held| (&*held.records, (index - held.first) as usize))
    }

    fn locate(&self, index: u64) -> Result<(u64, Entry)> {
        if let Some(held) = self.held.as_ref().filter(|held| held.has(index)) {
            return Ok((held.first, held.entry));
        }
        let (chunk, first) = self.run.entry_holding(&self.track, index)?;
        Ok((first, self.run.entry(&self.track, chunk)?))
    }

    #[inline]
    fn hold(&mut self, index: u64) -> Result<&Held> {
        if !self.held.as_ref().is_some_and(|held| held.has(index)) {
            let (first, entry) = self.locate(index)?;
            let records = self.run.decoded(entry.blob, Records::decode)?;
            if entry.span.count > records.stamps.len() as u64 {
                return Err(self.run.short_index());
            }
            self.held = Some(Held { first, entry, records });
        }
        Ok(self.held.as_ref().expect("just held"))
    }
}

impl Held {
    fn has(&self, index: u64) -> bool {
        index.checked_sub(self.first).is_some_and(|at| at < self.entry.span.count)
    }
}
