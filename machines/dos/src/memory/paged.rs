//! Bytes outside the address space, such as a file, which snapshots share without copying.

use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, PAGE_BYTES, Page, Result};

pub(super) static ZERO_PAGE: LazyLock<Page> = LazyLock::new(|| Page::from([0; PAGE_BYTES]));

/// Only the length is serialised: the pages travel as a snapshot's pages.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PagedBytes {
    length: u32,
    #[serde(skip)]
    pages: Vec<Page>,
}

impl PagedBytes {
    pub(crate) fn zeroed(length: usize) -> Self {
        let mut bytes = Self::default();
        bytes.resize(length);
        bytes
    }

    pub(crate) fn len(&self) -> usize {
        self.length as usize
    }

    pub(crate) fn resize(&mut self, length: usize) {
        self.pages.resize(length.div_ceil(PAGE_BYTES), Arc::clone(&ZERO_PAGE));
        if length < self.len() && !length.is_multiple_of(PAGE_BYTES) {
            Arc::make_mut(&mut self.pages[length / PAGE_BYTES])[length % PAGE_BYTES..].fill(0);
        }
        self.length = length as u32;
    }

    /// Up to `count` bytes from `start`.
    pub(crate) fn read(&self, start: usize, count: usize) -> Vec<u8> {
        let end = (start + count).min(self.len());
        let mut bytes = Vec::with_capacity(end.saturating_sub(start));
        while start + bytes.len() < end {
            let at = start + bytes.len();
            let rest = &self.pages[at / PAGE_BYTES][at % PAGE_BYTES..];
            bytes.extend_from_slice(&rest[..rest.len().min(end - at)]);
        }
        bytes
    }

    /// Grows as needed.
    pub(crate) fn write(&mut self, mut at: usize, mut bytes: &[u8]) {
        self.resize(self.len().max(at + bytes.len()));
        while !bytes.is_empty() {
            let page = &mut self.pages[at / PAGE_BYTES];
            let start = at % PAGE_BYTES;
            let (piece, rest) = bytes.split_at(bytes.len().min(PAGE_BYTES - start));
            if page[start..][..piece.len()] != *piece {
                Arc::make_mut(page)[start..][..piece.len()].copy_from_slice(piece);
            }
            at += piece.len();
            bytes = rest;
        }
    }

    pub(crate) fn pages(&self) -> &[Page] {
        &self.pages
    }

    /// Takes its pages from the front of `pages`, after it was deserialised.
    pub(crate) fn attach(&mut self, pages: &mut &[Page]) -> Result<()> {
        let own = pages.split_off(..self.len().div_ceil(PAGE_BYTES));
        self.pages = own.ok_or_else(|| Error::damaged("a snapshot lacks pages"))?.to_vec();
        Ok(())
    }
}
