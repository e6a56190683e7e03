//! A small snapshot as its differences from another. A story changes a few bytes in each of its
//! pages, so its snapshots share none, and this holds several times as many.

use tracedb_model::{PAGE_BYTES, Page, Snapshot};

/// A larger snapshot is better off sharing whole pages.
const PAGES_MAX: usize = 24;
const WORD_BYTES: usize = 8;

/// The place of a word in its page, and its bytes.
type Word = (u16, [u8; WORD_BYTES]);

enum PagePatch {
    Words(Box<[Word]>),
    Whole(Page),
}

pub(crate) struct Patch {
    core: Box<[u8]>,
    pages: Box<[PagePatch]>,
}

impl Patch {
    /// None for a snapshot that is not small.
    pub fn of(snapshot: &Snapshot, base: &Snapshot) -> Option<Self> {
        if snapshot.pages.len() > PAGES_MAX {
            return None;
        }
        let mut pages = Vec::with_capacity(snapshot.pages.len());
        for (place, page) in snapshot.pages.iter().enumerate() {
            pages.push(match base.pages.get(place) {
                Some(old) if old.len() == page.len() && page.len() <= PAGE_BYTES => {
                    PagePatch::Words(changed_words(old, page))
                }
                _ => PagePatch::Whole(Page::clone(page)),
            });
        }
        Some(Self { core: snapshot.core.as_slice().into(), pages: pages.into() })
    }

    pub fn applied_to(&self, base: &Snapshot) -> Snapshot {
        let mut snapshot = Snapshot { core: self.core.to_vec(), ..Snapshot::default() };
        for (place, patch) in self.pages.iter().enumerate() {
            snapshot.pages.push(match patch {
                PagePatch::Whole(page) => Page::clone(page),
                PagePatch::Words(words) => {
                    with_words(base.pages.get(place).expect("it was made from this base"), words)
                }
            });
        }
        snapshot
    }

    pub fn bytes(&self) -> usize {
        let page_bytes = |patch: &PagePatch| match patch {
            PagePatch::Words(words) => words.len() * size_of::<Word>(),
            PagePatch::Whole(page) => page.len(),
        };
        let list_bytes = self.pages.len() * size_of::<PagePatch>();
        self.core.len() + list_bytes + self.pages.iter().map(page_bytes).sum::<usize>()
    }
}

fn changed_words(old: &[u8], new: &[u8]) -> Box<[Word]> {
    let (old_words, _) = old.as_chunks::<WORD_BYTES>();
    let (new_words, rest) = new.as_chunks::<WORD_BYTES>();
    let mut words: Vec<Word> = Vec::new();
    for (place, (old, new)) in old_words.iter().zip(new_words).enumerate() {
        if old != new {
            words.push((place as u16, *new));
        }
    }
    if !rest.is_empty() {
        let mut last = [0; WORD_BYTES];
        last[..rest.len()].copy_from_slice(rest);
        words.push((new_words.len() as u16, last));
    }
    words.into()
}

fn with_words(old: &[u8], words: &[Word]) -> Page {
    let mut bytes = old.to_vec();
    for (place, word) in words {
        let start = usize::from(*place) * WORD_BYTES;
        let length = WORD_BYTES.min(bytes.len() - start);
        bytes[start..start + length].copy_from_slice(&word[..length]);
    }
    bytes.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_gives_its_snapshot_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut snapshot = || {
            let mut made = Snapshot { core: vec![rng.u8(..)], ..Snapshot::default() };
            for _ in 0..rng.u8(..4) {
                let bytes: Vec<u8> = (0..rng.u8(15..18)).map(|_| rng.u8(..9) / 8).collect();
                made.pages.push(bytes.into());
            }
            made
        };
        for _ in 0..500 {
            let base = snapshot();
            let own = snapshot();
            assert_eq!(Patch::of(&own, &base).unwrap().applied_to(&base), own);
        }
    }
}
