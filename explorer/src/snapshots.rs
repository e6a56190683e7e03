//! The snapshots of the nodes that were used last. Any other node is played again from an earlier
//! one, so what is held here changes the speed of a search and never its course.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracedb_model::{Page, Snapshot};

use crate::archive::{Archive, NodeId, ROOT};
use crate::patch::Patch;
use crate::rig::Approach;

const BYTES_MAX: usize = 96 << 20;
/// What one takes in the map and in the allocator.
const ENTRY_BYTES: usize = 192;

enum Stored {
    Whole(Arc<Snapshot>),
    /// Of the root's.
    Patched(Patch),
}

impl Stored {
    /// What it takes beside the pages that it may share.
    fn own_bytes(&self) -> usize {
        let bytes = match self {
            // It shares most of its list of pages too.
            Self::Whole(snapshot) => snapshot.core.capacity() + 2 * snapshot.pages.len(),
            Self::Patched(patch) => patch.bytes(),
        };
        ENTRY_BYTES + bytes
    }
}

struct Held {
    stored: Stored,
    used_at: u64,
}

pub(crate) struct Snapshots {
    root: Arc<Snapshot>,
    held: FxHashMap<NodeId, Held>,
    /// How many of them have each page, by its address.
    sharers: FxHashMap<usize, u32>,
    bytes: usize,
    clock: u64,
}

fn address_of(page: &Page) -> usize {
    page.as_ptr().addr()
}

impl Snapshots {
    pub fn new(root: Snapshot) -> Self {
        Self {
            root: Arc::new(root),
            held: FxHashMap::default(),
            sharers: FxHashMap::default(),
            bytes: 0,
            clock: 0,
        }
    }

    pub fn keep(&mut self, node: NodeId, snapshot: Snapshot) {
        if self.held.contains_key(&node) {
            return;
        }
        let stored = match Patch::of(&snapshot, &self.root) {
            Some(patch) => Stored::Patched(patch),
            None => {
                snapshot.pages.iter().for_each(|page| self.share(page));
                Stored::Whole(Arc::new(snapshot))
            }
        };
        self.bytes += stored.own_bytes();
        self.clock += 1;
        self.held.insert(node, Held { stored, used_at: self.clock });
        if self.bytes > BYTES_MAX {
            self.drop_oldest();
        }
    }

    fn share(&mut self, page: &Page) {
        let sharers = self.sharers.entry(address_of(page)).or_default();
        *sharers += 1;
        if *sharers == 1 {
            self.bytes += page.len();
        }
    }

    fn release(&mut self, page: &Page) {
        let sharers = self.sharers.entry(address_of(page)).or_insert(1);
        *sharers -= 1;
        if *sharers == 0 {
            self.sharers.remove(&address_of(page));
            self.bytes -= page.len();
        }
    }

    /// Drops a quarter at once, so that sorting is rare.
    fn drop_oldest(&mut self) {
        let mut by_age: Vec<(u64, NodeId)> =
            self.held.iter().map(|(&node, held)| (held.used_at, node)).collect();
        by_age.sort_unstable();
        by_age.truncate(by_age.len() / 4);
        for (_, node) in by_age {
            let Some(held) = self.held.remove(&node) else { continue };
            self.bytes -= held.stored.own_bytes();
            if let Stored::Whole(snapshot) = &held.stored {
                snapshot.pages.iter().for_each(|page| self.release(page));
            }
        }
    }

    pub fn approach(&mut self, archive: &Archive, node: NodeId) -> Approach {
        let nearest = archive.path_up(node).find(|id| self.held.contains_key(id)).unwrap_or(ROOT);
        self.clock += 1;
        let mut snapshot = Arc::clone(&self.root);
        if let Some(held) = self.held.get_mut(&nearest) {
            held.used_at = self.clock;
            snapshot = match &held.stored {
                Stored::Whole(whole) => Arc::clone(whole),
                Stored::Patched(patch) => Arc::new(patch.applied_to(&self.root)),
            };
        }
        Approach {
            snapshot,
            depth: archive.node(nearest).depth,
            rest: archive.script_between(nearest, node),
        }
    }
}
