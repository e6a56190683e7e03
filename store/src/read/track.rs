//! Finds entries in a track's index.

use std::sync::Arc;

use tracedb_model::{Error, Result};

use super::Run;
use crate::index::{Entry, Index, PAGE_ENTRIES, decode_page};

impl Run {
    fn page(&self, track: &Index, number: usize) -> Result<Arc<Vec<Entry>>> {
        match track.pages.get(number) {
            Some(page) => self.decoded(page.blob, decode_page),
            None => Ok(Arc::new(track.tail.clone())),
        }
    }

    pub(crate) fn entry(&self, track: &Index, index: usize) -> Result<Entry> {
        match index.checked_sub(track.pages.len() * PAGE_ENTRIES) {
            Some(at) => track.tail.get(at).copied().ok_or_else(|| self.short_index()),
            None => Ok(self.page(track, index / PAGE_ENTRIES)?[index % PAGE_ENTRIES]),
        }
    }

    /// The first entry whose last step is `step` or later; the track's length if there is none.
    pub(crate) fn first_entry_reaching(&self, track: &Index, step: u64) -> Result<usize> {
        let ends_before = |entry: &Entry| entry.span.last_step < step;
        let page = track.pages.partition_point(ends_before);
        Ok(page * PAGE_ENTRIES + self.page(track, page)?.partition_point(ends_before))
    }

    /// The entry that holds the item with this index, and the index of that entry's first item.
    pub(crate) fn entry_holding(&self, track: &Index, item: u64) -> Result<(usize, u64)> {
        let mut first = 0_u64;
        let mut holds = |entry: &Entry| {
            let holds = item - first < entry.span.count;
            first += if holds { 0 } else { entry.span.count };
            holds
        };
        let page = track.pages.iter().position(&mut holds).unwrap_or(track.pages.len());
        let at =
            self.page(track, page)?.iter().position(holds).ok_or_else(|| self.short_index())?;
        Ok((page * PAGE_ENTRIES + at, first))
    }

    /// How many items the entries before this one hold.
    pub(crate) fn items_before(&self, track: &Index, index: usize) -> Result<u64> {
        let page = (index / PAGE_ENTRIES).min(track.pages.len());
        let entries = self.page(track, page)?;
        Ok(crate::index::total(
            track.pages[..page].iter().chain(entries.iter().take(index - page * PAGE_ENTRIES)),
        ))
    }

    /// The track's first `length` entries.
    pub(crate) fn first_entries(&self, track: &Index, length: usize) -> Result<Index> {
        // The last entry stays in the tail, where it can be cut short.
        let pages = (length.saturating_sub(1) / PAGE_ENTRIES).min(track.pages.len());
        let tail =
            self.page(track, pages)?.iter().take(length - pages * PAGE_ENTRIES).copied().collect();
        Ok(Index { pages: track.pages[..pages].to_vec(), tail })
    }

    pub(super) fn short_index(&self) -> Error {
        self.blame(Error::damaged("its index of chunks is too short"))
    }
}
