//! A chunk of events of one kind. The input log, turn ends and source lines are kept so too.

use std::ops::Range;

use tracedb_model::Result;

use super::wire::{Put, Reader, malformed};
use crate::Hash;
use crate::blob::Blob;

const RECORDS_MAX: u64 = 1 << 13;
const BYTES_MAX: usize = 1 << 19;

const IN_PREAMBLE: u64 = 1;
const IS_LINKED: u64 = 2;

/// All of an event that is not bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub step: u64,
    pub turn: u64,
    pub order: u64,
    pub in_preamble: bool,
}

/// A payload in the chunk, or in a blob of its own that others may share.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Here(&'a [u8]),
    Linked(Hash),
}

#[derive(Default)]
pub struct Builder {
    pub count: u64,
    pub first_step: u64,
    pub last_step: u64,
    last_turn: u64,
    /// Steps apart from the rest, which repeats far more.
    steps: Vec<u8>,
    numbers: Vec<u8>,
    fields: Vec<u8>,
    payloads: Vec<u8>,
    links: Vec<Hash>,
}

impl Builder {
    #[inline(always)]
    pub fn push(&mut self, stamp: Stamp, fields: &[u8], payload: Payload) {
        if self.count == 0 {
            self.first_step = stamp.step;
        }
        self.steps.number(stamp.step.wrapping_sub(self.last_step));
        let is_linked = if let Payload::Linked(_) = payload { IS_LINKED } else { 0 };
        self.numbers.numbers([
            stamp.turn.wrapping_sub(self.last_turn),
            stamp.order << 2 | is_linked | u64::from(stamp.in_preamble),
            fields.len() as u64,
        ]);
        self.fields.extend_from_slice(fields);
        match payload {
            Payload::Linked(hash) => self.links.push(hash),
            Payload::Here([]) => self.numbers.push(0),
            Payload::Here(bytes) => {
                self.numbers.number(bytes.len() as u64);
                self.payloads.extend_from_slice(bytes);
            }
        }
        self.last_step = stamp.step;
        self.last_turn = stamp.turn;
        self.count += 1;
    }

    pub fn is_full(&self) -> bool {
        self.count >= RECORDS_MAX || self.fields.len() + self.payloads.len() >= BYTES_MAX
    }

    /// Starts the next chunk in the same memory.
    pub fn clear(&mut self) {
        self.count = 0;
        self.last_step = 0;
        self.last_turn = 0;
        self.links.clear();
        for section in [&mut self.steps, &mut self.numbers, &mut self.fields, &mut self.payloads] {
            section.clear();
        }
    }

    pub fn encode(&self) -> Blob {
        const LENGTHS_BYTES_MAX: usize = 32;
        let sections = [&self.steps, &self.numbers, &self.fields, &self.payloads];
        let bytes = sections.iter().map(|section| section.len()).sum::<usize>();
        let mut content = Vec::with_capacity(bytes + LENGTHS_BYTES_MAX);
        content.number(self.count);
        for section in sections {
            content.string(section);
        }
        Blob { links: self.links.clone(), content }
    }
}

/// A record's fields, and its payload or else the index of its link.
type Place = (Range<u32>, Result<Range<u32>, u32>);

pub struct Records {
    pub stamps: Vec<Stamp>,
    places: Vec<Place>,
    fields: String,
    payloads: Vec<u8>,
    links: Vec<Hash>,
}

/// The steps of a chunk's records, which cost a fraction of the rest to decode.
pub struct Steps(pub Vec<u64>);

impl Steps {
    pub fn decode(blob: Blob) -> Result<Self> {
        let mut reader = Reader(&blob.content);
        let count = reader.count()?.min(RECORDS_MAX as usize);
        let (mut distances, mut steps) = (Reader(reader.string()?), vec![0; count]);
        let mut last = 0_u64;
        for step in &mut steps {
            last = last.checked_add(distances.number()?).ok_or_else(malformed)?;
            *step = last;
        }
        Ok(Self(steps))
    }
}

impl Records {
    pub fn decode(blob: Blob) -> Result<Self> {
        let mut reader = Reader(&blob.content);
        let count = reader.count()?.min(RECORDS_MAX as usize);
        let (mut steps, mut numbers) = (Reader(reader.string()?), Reader(reader.string()?));
        let (fields, payloads) = (reader.text()?.to_owned(), reader.string()?.to_vec());
        let (mut stamps, mut places) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let (mut stamp, mut fields_used, mut payloads_used, mut links_used) =
            (Stamp::default(), 0, 0, 0);
        let take = |used: &mut u32, length: u64, all: usize| {
            let end = u64::from(*used)
                .checked_add(length)
                .filter(|&end| end <= all as u64)
                .ok_or_else(malformed)?;
            Ok::<_, tracedb_model::Error>(std::mem::replace(used, end as u32)..end as u32)
        };
        for _ in 0..count {
            stamp.step = stamp.step.checked_add(steps.number()?).ok_or_else(malformed)?;
            stamp.turn = stamp.turn.wrapping_add(numbers.number()?);
            let flags = numbers.number()?;
            stamp.order = flags >> 2;
            stamp.in_preamble = flags & IN_PREAMBLE != 0;
            let own_fields = take(&mut fields_used, numbers.number()?, fields.len())?;
            let payload = match flags & IS_LINKED {
                0 => Ok(take(&mut payloads_used, numbers.number()?, payloads.len())?),
                _ => Err(take(&mut links_used, 1, blob.links.len())?.start),
            };
            if !fields.is_char_boundary(fields_used as usize) {
                return Err(malformed());
            }
            stamps.push(stamp);
            places.push((own_fields, payload));
        }
        Ok(Self { stamps, places, fields, payloads, links: blob.links })
    }

    pub fn fields(&self, index: usize) -> &str {
        let range = &self.places[index].0;
        &self.fields[range.start as usize..range.end as usize]
    }

    pub fn payload(&self, index: usize) -> Payload<'_> {
        match &self.places[index].1 {
            Ok(range) => Payload::Here(&self.payloads[range.start as usize..range.end as usize]),
            Err(link) => Payload::Linked(self.links[*link as usize]),
        }
    }
}
