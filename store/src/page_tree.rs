//! A tree of hashes over a snapshot's pages. A changed page costs one path of it.
//!
//! The tree gives a state its hash, and its nodes are the blobs of a snapshot's table.

use tracedb_model::{Page, Pages, Snapshot};

use crate::Hash;
use crate::blob::{self, Blob};

/// The links of a full node. They make 1 KiB, which is the chunk that BLAKE3 works in.
pub(crate) const NODE_LINKS: usize = 32;
/// The root's level is at most this. A node of level 0 links to pages.
pub(crate) const LEVEL_MAX: u8 = 3;
pub(crate) const PAGES_MAX: usize = NODE_LINKS.pow(LEVEL_MAX as u32 + 1);

/// A node's level, and its place in that level.
pub(crate) type NodeId = (usize, usize);

pub(crate) struct PageTree {
    pages: Pages,
    /// For each level, the links of all its nodes, one after another. The last is the root's.
    links: Vec<Vec<Hash>>,
}

impl Default for PageTree {
    fn default() -> Self {
        Self { pages: Pages::default(), links: vec![Vec::new()] }
    }
}

impl PageTree {
    /// Moves on to other pages, and calls `hash` for those that it has not seen. Gives each place
    /// that now has other contents, with the hash that it had.
    pub fn update(
        &mut self,
        pages: &Pages,
        mut hash: impl FnMut(&Page) -> Hash,
    ) -> Vec<(usize, Hash)> {
        let is_resized = pages.len() != self.pages.len();
        if is_resized {
            self.resize(pages.len());
        }
        let mut changed = Vec::new();
        let mut last: Option<(&Page, Hash)> = None;
        for (place, page) in pages.newer_than(&self.pages) {
            // Blank memory is one page many times over.
            let new = match last {
                Some((last_page, last_hash)) if Page::ptr_eq(last_page, page) => last_hash,
                _ => hash(page),
            };
            last = Some((page, new));
            let old = std::mem::replace(&mut self.links[0][place], new);
            if old != new {
                changed.push((place, old));
            }
        }
        let stale = if is_resized {
            self.all_nodes()
        } else {
            self.nodes_above(changed.iter().map(|&(place, _)| place))
        };
        for (level, place) in stale {
            if level + 1 < self.links.len() {
                self.links[level + 1][place] = self.node((level, place)).hash();
            }
        }
        self.pages = pages.clone();
        changed
    }

    fn resize(&mut self, page_count: usize) {
        self.links.truncate(1);
        self.links[0].resize(page_count, Hash::default());
        let mut count = page_count;
        while count > NODE_LINKS {
            count = count.div_ceil(NODE_LINKS);
            self.links.push(vec![Hash::default(); count]);
        }
    }

    pub fn pages(&self) -> &Pages {
        &self.pages
    }

    pub fn page_hashes(&self) -> &[Hash] {
        &self.links[0]
    }

    /// The hash of the state that has these pages and `core`.
    pub fn state_hash(&self, core: &[u8]) -> Hash {
        blob::address(self.links_of(self.root()), core)
    }

    pub fn root(&self) -> NodeId {
        (self.links.len() - 1, 0)
    }

    /// The nodes that lead to these places, which are in order. Lower levels come first.
    pub fn nodes_above(&self, places: impl Iterator<Item = usize>) -> Vec<NodeId> {
        let mut places: Vec<usize> = places.collect();
        let mut nodes = Vec::new();
        for level in 0..self.links.len() {
            places.iter_mut().for_each(|place| *place /= NODE_LINKS);
            places.dedup();
            nodes.extend(places.iter().map(|&place| (level, place)));
        }
        nodes
    }

    pub fn all_nodes(&self) -> Vec<NodeId> {
        // With no pages there is still a root.
        self.nodes_above((0..self.page_hashes().len().max(1)).step_by(NODE_LINKS))
    }

    pub fn links_of(&self, (level, place): NodeId) -> &[Hash] {
        let links = &self.links[level][place * NODE_LINKS..];
        &links[..links.len().min(NODE_LINKS)]
    }

    pub fn node(&self, id: NodeId) -> Blob {
        let content = match id {
            (0, _) => Vec::new(),
            (level, _) => vec![level as u8],
        };
        Blob { links: self.links_of(id).to_vec(), content }
    }
}

/// Hashes the states of a replay, one after another, at the cost of what changes between them.
#[derive(Default)]
pub struct StateHasher(PageTree);

impl StateHasher {
    /// The hash that `run` has for its snapshot `index`, if that is `state`.
    pub fn hash_as(&mut self, run: &crate::Run, index: usize, state: &Snapshot) -> Hash {
        self.0.update(&state.pages, |page| blob::address(&[], page));
        if run.has_flat_hash(index) {
            blob::address(self.0.page_hashes(), &state.core)
        } else {
            self.0.state_hash(&state.core)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(number: u32) -> Page {
        number.to_le_bytes().into()
    }

    /// The rule of `docs/format.md`, with nothing remembered.
    fn plain_state_hash(core: &[u8], pages: &Pages) -> Hash {
        let mut links: Vec<Hash> = pages.iter().map(|page| blob::address(&[], page)).collect();
        let mut level = 0;
        while links.len() > 32 {
            let content = if level == 0 { Vec::new() } else { vec![level] };
            links = links.chunks(32).map(|node| blob::address(node, &content)).collect();
            level += 1;
        }
        blob::address(&links, core)
    }

    #[test]
    fn the_hash_of_a_state_does_not_depend_on_the_states_before_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut tree = PageTree::default();
        let mut pages = Pages::default();
        for _ in 0..400 {
            if random.u8(..4) == 0 {
                let length = [0, 1, 32, 33, 64, 65, 1024, 1025, 1500][random.usize(..9)];
                let kept = pages.iter().cloned();
                pages = kept.chain(std::iter::repeat(page(0))).take(length).collect();
            }
            for _ in 0..random.usize(..=pages.len().min(4)) {
                pages.set(random.usize(..pages.len()), page(random.u32(..3)));
            }
            tree.update(&pages, |page| blob::address(&[], page));
            assert_eq!(tree.state_hash(b"core"), plain_state_hash(b"core", &pages));
        }
    }

    #[test]
    fn a_changed_page_costs_its_own_hash_and_one_path() {
        let mut pages: Pages = (0..16_384).map(page).collect();
        let mut tree = PageTree::default();
        tree.update(&pages, |page| blob::address(&[], page));
        pages.set(9000, page(1));
        let mut hashed = 0;
        let changed = tree.update(&pages, |page| {
            hashed += 1;
            blob::address(&[], page)
        });
        assert_eq!((hashed, changed.len()), (1, 1));
        assert_eq!(tree.nodes_above([9000].into_iter()), [(0, 281), (1, 8), (2, 0)]);
    }
}
