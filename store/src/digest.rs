//! The digest of a run. Each signal and each kind of event is hashed as one stream of its own, so
//! that neither chunks nor encodings show in it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use tracedb_model::speed::prefetch;
use tracedb_model::{MemoryWrite, Outcome, kinds};

use crate::Hash;
use crate::codec::records::Stamp;
use crate::codec::wire::{BLOCK_NUMBERS, Put};
use crate::manifest::Manifest;

/// BLAKE3 hashes this much at once with vector instructions, if it starts at a multiple of it.
const BLOCK_BYTES: usize = 1 << 14;
/// BLAKE3 takes as long for half of this. It is about twice the size of a hasher.
const BLOCK_BYTES_MIN: usize = 1 << 12;

/// The hashes that a digest is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DigestParts {
    pub program: Hash,
    pub settings: Hash,
    pub inputs: Hash,
    pub signals: Hash,
    pub events: Hash,
    pub outcome: Hash,
}

impl DigestParts {
    pub fn digest(&self) -> String {
        let parts =
            [self.program, self.settings, self.inputs, self.signals, self.events, self.outcome];
        Hash::from(blake3::hash(&crate::blob::join_links(&parts))).to_string()
    }
}

/// A hash in the making. A hasher is 2 KB, so a short stream is kept as bytes.
#[derive(Default)]
pub(crate) struct Stream {
    bytes: Vec<u8>,
    hasher: Option<Box<blake3::Hasher>>,
    last_step: u64,
}

impl Stream {
    fn step(&mut self, step: u64) {
        self.bytes.number(step.wrapping_sub(std::mem::replace(&mut self.last_step, step)));
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.hasher.is_none()
    }

    /// Hashes the whole blocks, and keeps the rest.
    #[inline(never)]
    fn flush(&mut self) {
        let whole = self.bytes.len() / BLOCK_BYTES * BLOCK_BYTES;
        self.hasher.get_or_insert_default().update(&self.bytes[..whole]);
        self.bytes.drain(..whole);
    }

    /// `spelled` is each value of a signal over these steps, and between two the distance.
    pub fn add_changes(&mut self, steps: RangeInclusive<u64>, spelled: &[u8]) {
        self.step(*steps.start());
        self.last_step = *steps.end();
        let hashed = self.hasher.as_ref().map_or(0, |hasher| hasher.count());
        let start = hashed + self.bytes.len() as u64;
        let end = start + spelled.len() as u64;
        // Signals may be very many, so only a long stream keeps much back.
        let block = 1 << (end / 4).clamp(BLOCK_BYTES_MIN as u64, BLOCK_BYTES as u64).ilog2();
        let mut rest = spelled;
        if let Some(filling) = rest.split_off(..(start.next_multiple_of(block) - start) as usize) {
            let (whole, tail) = rest.split_at(rest.len() - (end % block) as usize);
            self.bytes.extend_from_slice(filling);
            self.hasher.get_or_insert_default().update(&self.bytes).update(whole);
            self.bytes.clear();
            rest = tail;
        }
        self.bytes.reserve_exact(rest.len());
        self.bytes.extend_from_slice(rest);
    }

    #[inline(always)]
    pub fn add_record(&mut self, stamp: Stamp, fields: &[u8], payload: &[u8]) {
        self.step(stamp.step);
        self.bytes.number(stamp.turn);
        self.bytes.numbers([stamp.order << 1 | u64::from(stamp.in_preamble), fields.len() as u64]);
        self.bytes.extend_from_slice(fields);
        self.bytes.string(payload);
        if self.bytes.len() >= BLOCK_BYTES {
            self.flush();
        }
    }

    pub fn add_writes(&mut self, writes: &[MemoryWrite]) {
        let mut numbers = [[0; 6]; BLOCK_NUMBERS];
        for block in writes.chunks(BLOCK_NUMBERS) {
            for (index, (numbers, write)) in numbers.iter_mut().zip(block).enumerate() {
                prefetch(block, index + BLOCK_NUMBERS);
                let distance = write.step.wrapping_sub(self.last_step);
                *numbers =
                    [distance, write.address, write.bytes.into(), write.old, write.new, write.pc];
                self.last_step = write.step;
            }
            self.bytes.many_numbers(numbers[..block.len()].as_flattened());
        }
        if self.bytes.len() >= BLOCK_BYTES {
            self.flush();
        }
    }

    pub fn hash(&self) -> Hash {
        match &self.hasher {
            None => blake3::hash(&self.bytes).into(),
            Some(hasher) => hasher.clone().update(&self.bytes).finalize().into(),
        }
    }
}

/// The streams of a whole run, or of its beginning.
#[derive(Default)]
pub(crate) struct Streams {
    /// By signal id.
    pub signals: Vec<Stream>,
    pub writes: Stream,
    pub events: BTreeMap<String, Stream>,
    pub turn_ends: Stream,
    pub inputs: Stream,
}

impl Streams {
    pub fn parts<'a>(
        &'a self,
        machine: &str,
        manifest: &Manifest,
        signal_names: impl Iterator<Item = &'a str>,
        ending: (u64, &Outcome),
    ) -> DigestParts {
        let mut signals: Vec<_> = signal_names.zip(&self.signals).collect();
        signals.sort_unstable_by_key(|&(name, _)| name);
        // Standard error is where programs put paths and times.
        let events = self.events.iter().map(|(kind, stream)| (kind.as_str(), stream));
        let events = events.filter(|&(kind, _)| kind != kinds::STDERR);
        let files = manifest.files.iter().flat_map(|(key, (file, _))| [key.as_str(), &file.sha256]);
        let (steps, Outcome { status, message, failed }) = ending;
        DigestParts {
            program: hash_strings(files),
            settings: hash_strings([machine, &manifest.settings]),
            inputs: self.inputs.hash(),
            signals: hash_named(&self.writes, signals),
            events: hash_named(&self.turn_ends, events),
            outcome: hash_strings(
                [&steps.to_string(), status, message, &failed.to_string()].map(String::as_str),
            ),
        }
    }
}

fn hash_strings<'a>(strings: impl IntoIterator<Item = &'a str>) -> Hash {
    let mut bytes = Vec::new();
    strings.into_iter().for_each(|text| bytes.string(text.as_bytes()));
    blake3::hash(&bytes).into()
}

fn hash_named<'a>(first: &Stream, named: impl IntoIterator<Item = (&'a str, &'a Stream)>) -> Hash {
    let mut bytes = first.hash().0.to_vec();
    for (name, stream) in named {
        bytes.string(name.as_bytes());
        // Most of a story's signals never change, and their few bytes cost less than a hash.
        if stream.hasher.is_none() && stream.bytes.len() < size_of::<Hash>() {
            bytes.string(&stream.bytes);
        } else {
            bytes.string(&stream.hash().0);
        }
    }
    blake3::hash(&bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_hashes_as_its_bytes_do_however_they_come() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut stream = Stream::default();
            let mut plain = Vec::new();
            for step in 1..30 {
                let mut spelled = vec![0; random.usize(..1 << 16) >> random.u8(..16)];
                random.fill(&mut spelled);
                stream.add_changes(step..=step, &spelled);
                plain.push(1);
                plain.extend(spelled);
                assert_eq!(stream.hash(), blake3::hash(&plain).into(), "seed {seed}");
            }
        }
    }
}
