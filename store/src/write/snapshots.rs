//! Stores snapshots so that a page, and the list of pages, are kept once.

use std::sync::Arc;

use tracedb_model::{Page, Snapshot};

use super::pending::Pending;
use super::tracks::add_entry;
use crate::Hash;
use crate::blob::Blob;
use crate::codec::snapshot::{SnapshotHead, state_hash};
use crate::index::{Index, Span};

#[derive(Default)]
pub struct SnapshotTrack {
    pub index: Index,
    last_pages: Vec<Page>,
    last_hashes: Vec<Hash>,
    table: Option<(Hash, Vec<Hash>)>,
    /// The pages listed, since the table was made, only because the table is out of date.
    stale_pages: usize,
}

impl SnapshotTrack {
    pub fn after(index: Index) -> Self {
        Self { index, ..Self::default() }
    }

    pub fn push(
        &mut self,
        step: u64,
        inputs_given: u64,
        snapshot: Snapshot,
        pending: &mut Pending,
    ) {
        let Snapshot { core, pages, written } = snapshot;
        let hash = |(place, page): (usize, &Page)| match self.last_pages.get(place) {
            Some(last) if Arc::ptr_eq(last, page) => self.last_hashes[place],
            _ => pending.keep_bytes(page),
        };
        let hashes: Vec<Hash> = pages.iter().enumerate().map(hash).collect();
        let (table, newer_pages) = self.against_table(&hashes, pending);
        let span = Span {
            first_step: step,
            last_step: step,
            count: 1,
            content: Some(state_hash(&core, &hashes)),
        };
        let head = SnapshotHead { inputs_given, written, core, table, newer_pages };
        add_entry(&mut self.index, span, head.encode(), pending);
        (self.last_pages, self.last_hashes) = (pages, hashes);
    }

    /// Makes a new table once the old one has cost as much as a new one would.
    fn against_table(
        &mut self,
        hashes: &[Hash],
        pending: &mut Pending,
    ) -> (Hash, Vec<(usize, Hash)>) {
        if let Some((table, listed)) =
            self.table.as_ref().filter(|(_, listed)| listed.len() == hashes.len())
        {
            let mut newer: Vec<_> = hashes.iter().copied().enumerate().collect();
            newer.retain(|&(place, hash)| listed[place] != hash);
            self.stale_pages +=
                newer.iter().filter(|&&(place, hash)| self.last_hashes[place] == hash).count();
            if self.stale_pages <= hashes.len() {
                return (*table, newer);
            }
        }
        let table = pending.keep(Blob { links: hashes.to_vec(), content: Vec::new() });
        (self.table, self.stale_pages) = (Some((table, hashes.to_vec())), 0);
        (table, Vec::new())
    }
}
