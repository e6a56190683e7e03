//! The snapshots of a run.

use std::ops::Range;
use std::sync::Arc;

use tracedb_model::{Address, Error, Page, Result, Snapshot, Step};

use super::Run;
use crate::codec::snapshot::{SnapshotHead, state_hash};
use crate::{Hash, blob};

/// No machine's state is larger, whatever a hostile table of pages claims.
const STATE_BYTES_MAX: usize = 1 << 30;

/// A snapshot, and where it stands in its run.
pub struct StoredSnapshot {
    pub step: Step,
    /// How many entries of the input log the machine had been given.
    pub inputs_given: u64,
    pub state: Snapshot,
}

impl Hash {
    /// The hash that a run's index has for this state.
    pub fn of_state(state: &Snapshot) -> Self {
        let pages: Vec<Self> = state.pages.iter().map(|page| blob::address(&[], page)).collect();
        state_hash(&state.core, &pages)
    }
}

impl Run {
    /// Snapshots are numbered from 0, by step. A run that withholds them has none.
    pub fn snapshot_count(&self) -> usize {
        if self.info().withheld { 0 } else { self.manifest().snapshots.len() }
    }

    /// A snapshot's step and the hash of its state, from the index alone.
    pub fn snapshot_mark(&self, index: usize) -> Result<(Step, Hash)> {
        let span = self.entry(&self.manifest().snapshots, index)?.span;
        Ok((Step(span.first_step), span.content.unwrap_or_default()))
    }

    /// The last snapshot at or before `step`.
    pub fn snapshot_before(&self, step: Step) -> Result<Option<usize>> {
        if self.snapshot_count() == 0 {
            return Ok(None);
        }
        Ok(self.first_entry_reaching(&self.manifest().snapshots, step.next().0)?.checked_sub(1))
    }

    /// Whether any of these addresses may have changed since the snapshot before this one.
    pub fn snapshot_saw_write(&self, index: usize, addresses: &Range<Address>) -> Result<bool> {
        struct Written(Vec<Range<u64>>);
        let hash = self.entry(&self.manifest().snapshots, index)?.blob;
        // Kept without the core, so that those of a long run all fit the cache.
        let written = self.store().cache().get(hash, || {
            let written =
                SnapshotHead::decode(self.blob(hash)?).map_err(|error| self.blame(error))?.written;
            let weight = written.len() * size_of::<u32>();
            Ok((Written(written), weight))
        })?;
        let first = written.0.partition_point(|range| range.end <= addresses.start.0);
        Ok(written.0.get(first).is_some_and(|range| range.start < addresses.end.0))
    }

    pub fn snapshot(&self, index: usize) -> Result<StoredSnapshot> {
        let entry = self.entry(&self.manifest().snapshots, index)?;
        let head = self.decoded(entry.blob, SnapshotHead::decode)?;
        let table = self.decoded(head.table, |blob| Ok(blob.links))?;
        let (mut pages, mut bytes) = (Vec::new(), 0);
        for hash in head.pages(table.to_vec()).map_err(|error| self.blame(error))? {
            let page = self.decoded(hash, |blob| Ok(Page::from(blob.content)))?;
            bytes += page.len();
            if bytes > STATE_BYTES_MAX {
                return Err(self.blame(Error::damaged("a snapshot is too large")));
            }
            pages.push(Arc::clone(&*page));
        }
        let state = Snapshot { core: head.core.clone(), pages, written: head.written.clone() };
        Ok(StoredSnapshot {
            step: Step(entry.span.first_step),
            inputs_given: head.inputs_given,
            state,
        })
    }
}
