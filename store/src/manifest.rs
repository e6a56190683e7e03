//! The root of a run's graph of blobs.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use tracedb_model::Watch;

use crate::blob::Blob;
use crate::index::Index;
use crate::{FileInfo, Hash};

/// Each file's size and SHA-256, and its blob.
pub(crate) type StoredFiles = BTreeMap<String, (FileInfo, Hash)>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Manifest {
    /// A JSON object with sorted keys.
    pub settings: String,
    pub files: StoredFiles,
    pub watches: Vec<Watch>,
    pub symbols: Option<Hash>,
    pub catalog: Hash,
    pub signals: Index,
    pub events: BTreeMap<String, Index>,
    pub writes: Index,
    pub inputs: Index,
    pub turn_ends: Index,
    pub source_lines: Index,
    pub snapshots: Index,
    /// How many of the first snapshots were hashed by format 1. A fork may have both kinds.
    pub flat_snapshots: usize,
    /// What the program wrote, if that is known. It is no part of the digest.
    pub written_files: Option<StoredFiles>,
    /// The unfinished chunks of an incomplete run. Here the next commit replaces them, where in the
    /// table of blobs it would leave them behind.
    pub inline: BTreeMap<Hash, Blob>,
}

impl FileInfo {
    pub fn of(bytes: &[u8]) -> Self {
        Self { sha256: hex::encode(Sha256::digest(bytes)), bytes: bytes.len() as u64 }
    }
}

impl Manifest {
    /// The blobs that the run links to directly, in a fixed order.
    pub fn links(&self, withheld: bool) -> Vec<Hash> {
        let tracks =
            [&self.signals, &self.writes, &self.inputs, &self.turn_ends, &self.source_lines];
        let mut links: Vec<Hash> = self.symbols.into_iter().chain([self.catalog]).collect();
        links.extend(tracks.into_iter().chain(self.events.values()).flat_map(Index::links));
        if !withheld {
            links.extend(self.files.values().map(|(_, blob)| blob));
            links.extend(self.snapshots.links());
            links.extend(self.written_files.iter().flatten().map(|(_, (_, blob))| blob));
        }
        links
    }
}
