//! A list of pages that is cheap to copy, and to compare with an earlier copy.

use std::sync::Arc;

/// A page costs a hash and a row, and a changed byte costs its whole page.
pub const PAGE_BYTES: usize = 4096;
/// Copying the list costs one reference for each group, and changing a page copies its group's.
const GROUP_PAGES: usize = 64;

/// A piece of memory. The store does not hash again a page that is the same allocation as in the
/// snapshot before, and keeps equal pages once.
pub type Page = Arc<[u8]>;

/// The pages of a snapshot. A clone shares them a group at a time, so a machine that keeps its
/// list and [sets](Pages::set) the pages that have changed pays for little else.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pages {
    /// All but the last are full, and none is empty.
    groups: Vec<Arc<Vec<Page>>>,
}

impl Pages {
    pub fn len(&self) -> usize {
        self.groups.last().map_or(0, |last| (self.groups.len() - 1) * GROUP_PAGES + last.len())
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub fn get(&self, place: usize) -> Option<&Page> {
        self.groups.get(place / GROUP_PAGES)?.get(place % GROUP_PAGES)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Page> {
        self.groups.iter().flat_map(|group| group.iter())
    }

    pub fn to_vec(&self) -> Vec<Page> {
        self.iter().cloned().collect()
    }

    /// Replaces a page. It panics if there is none at `place`.
    pub fn set(&mut self, place: usize, page: Page) {
        Arc::make_mut(&mut self.groups[place / GROUP_PAGES])[place % GROUP_PAGES] = page;
    }

    pub fn push(&mut self, page: Page) {
        match self.groups.last_mut() {
            Some(last) if last.len() < GROUP_PAGES => Arc::make_mut(last).push(page),
            _ => self.groups.push(Arc::new(vec![page])),
        }
    }

    /// Each page, with its place, that is not the very allocation that `older` has there. Its bytes
    /// may still be equal.
    pub fn newer_than<'a>(&'a self, older: &Self) -> Vec<(usize, &'a Page)> {
        let mut newer = Vec::new();
        for (number, group) in self.groups.iter().enumerate() {
            if older.groups.get(number).is_some_and(|old| Arc::ptr_eq(old, group)) {
                continue;
            }
            for (place, page) in (number * GROUP_PAGES..).zip(group.iter()) {
                if !older.get(place).is_some_and(|old| Arc::ptr_eq(old, page)) {
                    newer.push((place, page));
                }
            }
        }
        newer
    }
}

impl Extend<Page> for Pages {
    fn extend<I: IntoIterator<Item = Page>>(&mut self, pages: I) {
        for page in pages {
            self.push(page);
        }
    }
}

impl FromIterator<Page> for Pages {
    fn from_iter<I: IntoIterator<Item = Page>>(pages: I) -> Self {
        let mut all = Self::default();
        all.extend(pages);
        all
    }
}

/// Cuts `bytes` into pages, sharing each that is unchanged with its like in `previous`. It reads
/// every byte, so it suits state that is small. [`PagedMemory`](crate::PagedMemory) does not.
pub fn paginate(bytes: &[u8], previous: &[Page]) -> Vec<Page> {
    let page = |(index, bytes): (usize, &[u8])| match previous.get(index) {
        Some(old) if **old == *bytes => Arc::clone(old),
        _ => Page::from(bytes),
    };
    bytes.chunks(PAGE_BYTES).enumerate().map(page).collect()
}
