//! The root of a run's graph of blobs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracedb_model::Watch;

use crate::blob::Blob;
use crate::index::Index;
use crate::{FileInfo, Hash};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// A JSON object with sorted keys.
    pub settings: String,
    pub files: BTreeMap<String, (FileInfo, Hash)>,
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
    /// The unfinished chunks of an incomplete run. Here the next commit replaces them, where in the
    /// table of blobs it would leave them behind.
    pub inline: BTreeMap<Hash, Blob>,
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
        }
        links
    }
}
