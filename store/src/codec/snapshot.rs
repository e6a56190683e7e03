//! A snapshot's blob: its core, and its pages as differences from a table that others share.

use std::ops::Range;

use tracedb_model::{Address, Result};

use super::wire::{Put, Reader};
use crate::Hash;
use crate::blob::Blob;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SnapshotHead {
    /// How many entries of the input log the machine had been given.
    pub inputs_given: u64,
    pub written: Vec<Range<Address>>,
    pub core: Vec<u8>,
    /// The root of a tree that links to a page for each place.
    pub table: Hash,
    /// The places that have another page than the table gives.
    pub newer_pages: Vec<(usize, Hash)>,
}

impl SnapshotHead {
    pub fn encode(&self) -> Blob {
        let mut content = Vec::new();
        content.number(self.inputs_given);
        content.number(self.written.len() as u64);
        let mut previous = 0;
        for edge in self.written.iter().flat_map(|range| [range.start.0, range.end.0]) {
            content.number(edge.wrapping_sub(previous));
            previous = edge;
        }
        content.string(&self.core);
        self.newer_pages.iter().for_each(|&(place, _)| content.number(place as u64));
        let links = [self.table].into_iter().chain(self.newer_pages.iter().map(|&(_, page)| page));
        Blob { links: links.collect(), content }
    }

    pub fn decode(blob: Blob) -> Result<Self> {
        let mut reader = Reader(&blob.content);
        let mut head =
            Self { inputs_given: reader.number()?, table: blob.link(0)?, ..Self::default() };
        let mut edge = 0_u64;
        for _ in 0..reader.count()? {
            let start = edge.wrapping_add(reader.number()?);
            edge = start.wrapping_add(reader.number()?);
            head.written.push(Address(start)..Address(edge));
        }
        head.core = reader.string()?.to_vec();
        for &page in &blob.links[1..] {
            head.newer_pages.push((reader.number()? as usize, page));
        }
        Ok(head)
    }
}
