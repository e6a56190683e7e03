//! The digest of a run. Each signal and each kind of event is hashed as one stream of its own, so
//! that neither chunks nor encodings show in it.

use std::collections::BTreeMap;

use tracedb_model::{MemoryWrite, Outcome, kinds};

use crate::Hash;
use crate::codec::column::Column;
use crate::codec::records::Stamp;
use crate::codec::wire::Put;
use crate::manifest::Manifest;

/// BLAKE3 hashes this much at once with vector instructions.
const FLUSH_BYTES: usize = 1 << 14;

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

    fn flush(&mut self) {
        self.hasher.get_or_insert_default().update(&self.bytes);
        self.bytes.clear();
    }

    /// `spelled` is each value, and between two the distance in steps.
    pub fn add_changes(&mut self, column: &Column, spelled: &[u8]) {
        let (Some(&first), Some(&last)) = (column.steps.first(), column.steps.last()) else {
            return;
        };
        self.step(first);
        self.last_step = last;
        if self.hasher.is_none()
            && self.bytes.len() + spelled.len() < size_of::<blake3::Hasher>() / 2
        {
            self.bytes.extend_from_slice(spelled);
        } else {
            self.flush();
            self.bytes.shrink_to(16);
            self.hasher.get_or_insert_default().update(spelled);
        }
    }

    #[inline(always)]
    pub fn add_record(&mut self, stamp: Stamp, fields: &[u8], payload: &[u8]) {
        self.step(stamp.step);
        self.bytes.number(stamp.turn);
        self.bytes.numbers([stamp.order << 1 | u64::from(stamp.in_preamble), fields.len() as u64]);
        self.bytes.extend_from_slice(fields);
        self.bytes.string(payload);
        if self.bytes.len() >= FLUSH_BYTES {
            self.flush();
        }
    }

    pub fn add_writes(&mut self, writes: &[MemoryWrite]) {
        for write in writes {
            self.step(write.step);
            for number in [write.address, write.bytes.into(), write.old, write.new, write.pc] {
                self.bytes.number(number);
            }
        }
        self.flush();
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
