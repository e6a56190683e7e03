//! A run's manifest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracedb_model::{Result, Watch, state_bytes};

use super::index::{HashV1, IndexV1};
use super::{split_version, unknown_version, with_version};
use crate::blob::Blob;
use crate::manifest::{Manifest, StoredFiles};
use crate::{FileInfo, Hash};

#[derive(Serialize, Deserialize)]
struct ManifestV1 {
    settings: String,
    files: FilesV1,
    watches: Vec<WatchV1>,
    symbols: Option<HashV1>,
    catalog: HashV1,
    signals: IndexV1,
    events: BTreeMap<String, IndexV1>,
    writes: IndexV1,
    inputs: IndexV1,
    turn_ends: IndexV1,
    source_lines: IndexV1,
    snapshots: IndexV1,
    inline: BTreeMap<HashV1, BlobV1>,
}

#[derive(Serialize, Deserialize)]
struct ManifestV2 {
    first: ManifestV1,
    flat_snapshots: u64,
    written_files: Option<FilesV1>,
}

type FilesV1 = BTreeMap<String, FileV1>;

#[derive(Serialize, Deserialize)]
struct FileV1 {
    sha256: String,
    bytes: u64,
    blob: HashV1,
}

#[derive(Serialize, Deserialize)]
struct WatchV1 {
    name: String,
    expression: String,
}

#[derive(Serialize, Deserialize)]
struct BlobV1 {
    links: Vec<HashV1>,
    content: Vec<u8>,
}

pub(crate) fn encode(manifest: &Manifest) -> Vec<u8> {
    // Every field is named, so that a new one cannot be left unstored.
    let Manifest {
        settings,
        files,
        watches,
        symbols,
        catalog,
        signals,
        events,
        writes,
        inputs,
        turn_ends,
        source_lines,
        snapshots,
        flat_snapshots,
        written_files,
        inline,
    } = manifest;
    let store_watch = |Watch { name, expression }| WatchV1 { name, expression };
    let store_blob = |Blob { links, content }: &Blob| BlobV1 {
        links: links.iter().map(|link| link.0).collect(),
        content: content.clone(),
    };
    let first = ManifestV1 {
        settings: settings.clone(),
        files: store_files(files),
        watches: watches.iter().cloned().map(store_watch).collect(),
        symbols: symbols.map(|hash| hash.0),
        catalog: catalog.0,
        signals: signals.into(),
        events: events.iter().map(|(kind, index)| (kind.clone(), index.into())).collect(),
        writes: writes.into(),
        inputs: inputs.into(),
        turn_ends: turn_ends.into(),
        source_lines: source_lines.into(),
        snapshots: snapshots.into(),
        inline: inline.iter().map(|(hash, blob)| (hash.0, store_blob(blob))).collect(),
    };
    let flat_snapshots = *flat_snapshots as u64;
    let written_files = written_files.as_ref().map(store_files);
    with_version(2, &state_bytes::encode(&ManifestV2 { first, flat_snapshots, written_files }))
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Manifest> {
    match split_version(bytes) {
        (1, record) => Ok(read_v1(state_bytes::decode(record)?)),
        (2, record) => {
            let ManifestV2 { first, flat_snapshots, written_files } = state_bytes::decode(record)?;
            Ok(Manifest {
                flat_snapshots: flat_snapshots as usize,
                written_files: written_files.map(read_files),
                ..read_v1(first)
            })
        }
        (version, _) => Err(unknown_version(version)),
    }
}

fn read_v1(stored: ManifestV1) -> Manifest {
    let read_watch = |WatchV1 { name, expression }| Watch { name, expression };
    let read_blob =
        |BlobV1 { links, content }| Blob { links: links.into_iter().map(Hash).collect(), content };
    let snapshots = crate::index::Index::from(stored.snapshots);
    let inline = stored.inline.into_iter().map(|(hash, blob)| (Hash(hash), read_blob(blob)));
    Manifest {
        settings: stored.settings,
        files: read_files(stored.files),
        watches: stored.watches.into_iter().map(read_watch).collect(),
        symbols: stored.symbols.map(Hash),
        catalog: Hash(stored.catalog),
        signals: stored.signals.into(),
        events: stored.events.into_iter().map(|(kind, index)| (kind, index.into())).collect(),
        writes: stored.writes.into(),
        inputs: stored.inputs.into(),
        turn_ends: stored.turn_ends.into(),
        source_lines: stored.source_lines.into(),
        flat_snapshots: snapshots.len(),
        snapshots,
        written_files: None,
        inline: inline.collect(),
    }
}

fn store_files(files: &StoredFiles) -> FilesV1 {
    let store = |(FileInfo { sha256, bytes }, Hash(blob))| FileV1 { sha256, bytes, blob };
    files.iter().map(|(key, file)| (key.clone(), store(file.clone()))).collect()
}

fn read_files(files: FilesV1) -> StoredFiles {
    let read = |FileV1 { sha256, bytes, blob }| (FileInfo { sha256, bytes }, Hash(blob));
    files.into_iter().map(|(key, file)| (key, read(file))).collect()
}
