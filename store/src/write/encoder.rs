//! Sorts a trace's contents into tracks, and builds the manifest over them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracedb_model::speed::prefetch;
use tracedb_model::{Error, Footprint, Outcome, Profile, Recipe, Result, Snapshot, Trace, kinds};

use super::pending::Pending;
use super::signals::SignalTrack;
use super::snapshots::SnapshotTrack;
use super::tracks::{RecordTrack, WriteTrack};
use super::{Files, NewRun};
use crate::blob::{BLOB_BYTES_MAX, Blob};
use crate::codec::records::Stamp;
use crate::digest::Streams;
use crate::manifest::{Manifest, StoredFiles};
use crate::page_tree::PAGES_MAX;
use crate::{
    EVENT_KINDS_MAX, FileInfo, RunInfo, RunStatus, STATE_BYTES_MAX, STEP_MAX, codec, stored,
};

/// A trace comes from another thread, so its events and their bytes are fetched this far ahead.
const EVENTS_AHEAD: usize = 16;
const BYTES_AHEAD: usize = 768;

pub fn step_falls(step: u64) -> Error {
    Error::invalid(format!("step {step} comes after a later step"))
}

fn too_large(what: &str) -> Error {
    Error::limit(format!("{what} is too large: the limit is {} MB", BLOB_BYTES_MAX >> 21))
}

pub struct Encoder {
    pub pending: Pending,
    pub(super) info: RunInfo,
    pub(super) signals: SignalTrack,
    pub(super) writes: WriteTrack,
    pub(super) events: Vec<(String, RecordTrack)>,
    pub(super) turn_ends: RecordTrack,
    pub(super) inputs: RecordTrack,
    pub(super) snapshots: SnapshotTrack,
    /// The stamp of the next event, if it comes at the same step as the last.
    pub(super) next_event: Stamp,
    source_lines: RecordTrack,
    last_source_line: Option<(u64, u64)>,
    /// All of the manifest but the tracks.
    manifest: Manifest,
    files: Files,
    scratch: Vec<u8>,
}

impl Encoder {
    pub fn new(new: NewRun, profile: Profile, recipe: Recipe) -> Result<Self> {
        let NewRun { name, tags, depth, watches, symbols, fork_of, .. } = new;
        let mut pending = Pending::default();
        let symbols = (!symbols.is_empty())
            .then(|| pending.keep(Blob::leaf(stored::symbols::encode(&symbols))));
        let info = RunInfo {
            name,
            machine: recipe.machine.clone(),
            status: RunStatus::Incomplete,
            steps: 0,
            turns: 0,
            digest: None,
            outcome: None,
            depth,
            tags,
            notes: BTreeMap::new(),
            profile,
            fork_of,
            withheld: false,
        };
        let mut encoder = Self {
            pending,
            info,
            signals: SignalTrack::default(),
            writes: WriteTrack::default(),
            events: Vec::new(),
            turn_ends: RecordTrack::default(),
            inputs: RecordTrack::default(),
            snapshots: SnapshotTrack::default(),
            next_event: Stamp::default(),
            source_lines: RecordTrack::default(),
            last_source_line: None,
            manifest: Manifest { watches, symbols, ..Manifest::default() },
            files: Files::new(),
            scratch: Vec::new(),
        };
        encoder.set_recipe(recipe)?;
        Ok(encoder)
    }

    pub fn set_recipe(&mut self, recipe: Recipe) -> Result<()> {
        let mut settings = serde_json::Value::Object(recipe.settings);
        settings.sort_all_objects();
        self.manifest.settings = settings.to_string();
        self.info.notes.extend(recipe.notes);
        for (key, bytes) in recipe.files {
            if bytes.len() > BLOB_BYTES_MAX / 2 {
                return Err(too_large(&key));
            }
            if !self
                .files
                .get(&key)
                .is_some_and(|known| Arc::ptr_eq(known, &bytes) || *known == bytes)
            {
                let file = FileInfo::of(&bytes);
                self.manifest.files.insert(key.clone(), (file, self.pending.keep_bytes(&bytes)));
                self.files.insert(key, bytes);
            }
        }
        Ok(())
    }

    pub fn set_written_files(&mut self, files: Vec<(String, Vec<u8>)>) -> Result<()> {
        let mut stored = StoredFiles::new();
        for (path, bytes) in files {
            if bytes.len() > BLOB_BYTES_MAX / 2 {
                return Err(too_large(&path));
            }
            stored.insert(path, (FileInfo::of(&bytes), self.pending.keep(Blob::leaf(bytes))));
        }
        self.manifest.written_files = Some(stored);
        Ok(())
    }

    pub fn add(&mut self, trace: &mut Trace) -> Result<()> {
        let last_steps = [
            trace.changes.last().map(|change| change.step),
            trace.events.last().map(|event| event.step),
            trace.writes.last().map(|write| write.step),
        ];
        let reached = last_steps.into_iter().flatten().fold(trace.step.0, u64::max);
        if reached > STEP_MAX {
            return Err(Error::limit(format!(
                "step {reached} is past the last that a run may have, {STEP_MAX}"
            )));
        }
        self.signals.declare(trace)?;
        self.info.steps = self.info.steps.max(reached);
        self.signals.extend(trace, &mut self.pending)?;
        if !trace.texts.is_empty() && self.signals.is_overfull() {
            return Err(too_large("the text of one step"));
        }
        if !trace.writes.is_empty() {
            self.writes.extend(&trace.writes, &mut self.pending);
        }
        self.add_events(trace)?;
        for logged in &trace.inputs {
            self.scratch.clear();
            codec::input::encode(&logged.input, &mut self.scratch);
            self.inputs.push(at(logged.step), &[], &self.scratch, &mut self.pending);
        }
        self.add_source_lines(trace);
        Ok(())
    }

    #[inline(never)]
    fn add_events(&mut self, trace: &Trace) -> Result<()> {
        let mut stamp = self.next_event;
        let mut turn_ends = trace.turn_ends.iter();
        for (index, event) in trace.events.iter().enumerate() {
            let (kind, fields, payload) =
                (trace.kind_of(event), trace.fields_of(event), trace.payload_of(event));
            prefetch(&trace.events, index + EVENTS_AHEAD);
            prefetch(kind, BYTES_AHEAD);
            if event.step < stamp.step {
                return Err(step_falls(event.step));
            }
            if fields.len() + payload.len() > BLOB_BYTES_MAX / 2 {
                return Err(too_large("an event"));
            }
            let track = self.track_of(kind)?;
            if event.step != stamp.step {
                stamp.step = event.step;
                stamp.order = 0;
            }
            if kind == kinds::INPUT.as_bytes() {
                let ended = turn_ends.next().copied().unwrap_or(event.step.saturating_sub(1));
                self.turn_ends.push(at(ended), &[], &[], &mut self.pending);
                stamp.turn += 1;
                stamp.in_preamble = false;
                self.info.turns = stamp.turn;
            } else if kind == kinds::PREAMBLE.as_bytes() {
                stamp.in_preamble = true;
            }
            self.events[track].1.push(stamp, fields, payload, &mut self.pending);
            stamp.order += 1;
        }
        self.next_event = stamp;
        Ok(())
    }

    fn track_of(&mut self, kind: &[u8]) -> Result<usize> {
        // A kind is too short to pay for a call of `memcmp`.
        let is_kind = |known: &str| {
            known.len() == kind.len() && known.bytes().zip(kind).all(|(a, &b)| a == b)
        };
        if let Some(track) = self.events.iter().position(|(known, _)| is_kind(known)) {
            return Ok(track);
        }
        if self.events.len() == EVENT_KINDS_MAX {
            return Err(Error::limit(format!(
                "a run may have at most {EVENT_KINDS_MAX} kinds of event"
            )));
        }
        self.events.push((String::from_utf8_lossy(kind).into_owned(), RecordTrack::default()));
        Ok(self.events.len() - 1)
    }

    /// Keeps only the lines that do not follow from the one before.
    fn add_source_lines(&mut self, trace: &Trace) {
        for &(step, line) in &trace.source_lines {
            let follows = |(last_step, last_line): (u64, u64)| {
                step.wrapping_sub(last_step) == line.wrapping_sub(last_line)
            };
            if !self.last_source_line.is_some_and(follows) {
                self.source_lines.push(
                    Stamp { turn: line, ..at(step) },
                    &[],
                    &[],
                    &mut self.pending,
                );
                self.last_source_line = Some((step, line));
            }
        }
    }

    pub fn add_snapshot(&mut self, snapshot: Snapshot, footprint: Footprint) -> Result<()> {
        let newer = snapshot.pages.newer_than(self.snapshots.last_pages());
        if newer.iter().any(|(_, page)| page.len() > BLOB_BYTES_MAX / 2)
            || snapshot.core.len() > BLOB_BYTES_MAX / 2
        {
            return Err(too_large("a snapshot"));
        }
        // Counting walks every page, so it is done only when their number changes.
        let is_resized = snapshot.pages.len() != self.snapshots.last_pages().len();
        let bytes = || snapshot.pages.iter().map(|page| page.len()).sum::<usize>();
        if is_resized && (snapshot.pages.len() > PAGES_MAX || bytes() > STATE_BYTES_MAX) {
            let most = STATE_BYTES_MAX >> 20;
            let cause = format!("a machine's state may have {most} MiB, in {PAGES_MAX} pages");
            return Err(Error::limit(cause));
        }
        self.snapshots.push(
            self.info.steps,
            self.inputs.count,
            snapshot,
            footprint,
            &mut self.pending,
        );
        Ok(())
    }

    fn manifest(&mut self, pending: &mut Pending) -> Manifest {
        let signals = self.signals.with_open_chunk(self.info.steps, pending);
        Manifest {
            signals,
            catalog: pending.keep(Blob::leaf(stored::catalog::encode(&self.signals.catalog))),
            events: self
                .events
                .iter()
                .map(|(kind, track)| (kind.clone(), track.with_open_chunk(pending)))
                .collect(),
            writes: self.writes.with_open_chunk(pending),
            inputs: self.inputs.with_open_chunk(pending),
            turn_ends: self.turn_ends.with_open_chunk(pending),
            source_lines: self.source_lines.with_open_chunk(pending),
            snapshots: self.snapshots.index.clone(),
            flat_snapshots: self.snapshots.flat_count,
            ..self.manifest.clone()
        }
    }

    /// The run as far as it has got.
    pub fn so_far(&mut self) -> (RunInfo, Manifest) {
        let (manifest, inline) = Pending::inline(|open_chunks| self.manifest(open_chunks));
        (self.info.clone(), Manifest { inline, ..manifest })
    }

    /// The complete run. Nothing can be added afterwards.
    pub fn finish(&mut self, outcome: Outcome) -> (RunInfo, Manifest) {
        let mut pending = std::mem::take(&mut self.pending);
        self.signals.finish(self.info.steps, &mut pending);
        let manifest = self.manifest(&mut pending);
        self.pending = pending;
        let streams = Streams {
            signals: std::mem::take(&mut self.signals.streams),
            writes: std::mem::take(&mut self.writes.stream),
            events: self.events.drain(..).map(|(kind, track)| (kind, track.stream)).collect(),
            turn_ends: std::mem::take(&mut self.turn_ends.stream),
            inputs: std::mem::take(&mut self.inputs.stream),
        };
        let names = self.signals.catalog.signals.iter().map(|signal| signal.name.as_str());
        let digest = streams
            .parts(&self.info.machine, &manifest, names, (self.info.steps, &outcome))
            .digest();
        let info = RunInfo {
            status: RunStatus::Complete,
            digest: Some(digest),
            outcome: Some(outcome),
            ..self.info.clone()
        };
        (info, manifest)
    }
}

fn at(step: u64) -> Stamp {
    Stamp { step, ..Stamp::default() }
}
