//! Blobs that wait for the next commit.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use clru::CLruCache;
use rusqlite::Connection;
use tracedb_model::{Page, Result};

use crate::blob::{self, Blob};
use crate::rows::{self, PackedBlob};
use crate::{Hash, Store};

/// How many hashes a writer remembers having kept, in about 2 MB. Forgetting one costs a look-up
/// in the store.
const KNOWN_MAX: NonZeroUsize = NonZeroUsize::new(1 << 15).unwrap();
/// A chunk this large is packed while it is in the cache, and its memory serves the next. Smaller
/// blobs, and files, wait unpacked: the store often has them already.
const PACKED_AT_ONCE_BYTES: usize = 1 << 16;

enum Form {
    Plain(Blob),
    /// It is not copied, since a first snapshot may bring all of a large memory at once.
    Page(Page),
    Packed(PackedBlob),
}

struct Waiting {
    hash: Hash,
    form: Form,
    /// Whether the store had a sound copy, just before the transaction.
    is_stored: bool,
}

fn pack_page(page: &Page) -> PackedBlob {
    PackedBlob { links: Vec::new(), data: blob::pack_content(page) }
}

fn pack(blob: &Blob) -> PackedBlob {
    PackedBlob { links: blob::join_links(&blob.links), data: blob::pack_content(&blob.content) }
}

/// Blobs enter the store only in the transaction that links them, so `gc` never meets one alone.
pub struct Pending {
    waiting: Vec<Waiting>,
    known: CLruCache<Hash, ()>,
    /// If there is one, all blobs go here, for a manifest to hold.
    inline: Option<BTreeMap<Hash, Blob>>,
    pub bytes: usize,
}

impl Default for Pending {
    fn default() -> Self {
        Self { waiting: Vec::new(), known: CLruCache::new(KNOWN_MAX), inline: None, bytes: 0 }
    }
}

impl Pending {
    /// Gives what `work` keeps, beside its result.
    pub fn inline<T>(work: impl FnOnce(&mut Self) -> T) -> (T, BTreeMap<Hash, Blob>) {
        let mut pending = Self { inline: Some(BTreeMap::new()), ..Self::default() };
        let result = work(&mut pending);
        debug_assert!(pending.waiting.is_empty(), "no commit will come for these blobs");
        (result, pending.inline.unwrap_or_default())
    }

    pub fn keep(&mut self, blob: Blob) -> Hash {
        self.add(blob, |blob| match blob.content.len() {
            PACKED_AT_ONCE_BYTES.. => Form::Packed(pack(&blob)),
            _ => Form::Plain(blob),
        })
    }

    pub fn keep_compressed(&mut self, content: Vec<u8>) -> Hash {
        self.add(Blob::leaf(content), |blob| {
            Form::Packed(PackedBlob { links: Vec::new(), data: blob::pack_plain(&blob.content) })
        })
    }

    /// Copies `content` only if it is new.
    pub fn keep_bytes(&mut self, content: &[u8]) -> Hash {
        if self.inline.is_some() {
            return self.keep(Blob::leaf(content.to_vec()));
        }
        let hash = blob::address(&[], content);
        if self.known.get(&hash).is_none() {
            self.push(hash, Form::Plain(Blob::leaf(content.to_vec())));
        }
        hash
    }

    pub fn keep_page(&mut self, page: &Page) -> Hash {
        let hash = blob::address(&[], page);
        if self.known.get(&hash).is_none() {
            self.push(hash, Form::Page(Page::clone(page)));
        }
        hash
    }

    fn add(&mut self, blob: Blob, form: impl FnOnce(Blob) -> Form) -> Hash {
        let hash = blob.hash();
        if let Some(inline) = &mut self.inline {
            inline.insert(hash, blob);
        } else if self.known.get(&hash).is_none() {
            self.push(hash, form(blob));
        }
        hash
    }

    fn push(&mut self, hash: Hash, form: Form) {
        self.known.put(hash, ());
        self.bytes += match &form {
            Form::Plain(blob) => blob.content.len() + blob.links.len() * size_of::<Hash>(),
            Form::Page(page) => page.len(),
            Form::Packed(packed) => packed.data.len() + packed.links.len(),
        };
        self.waiting.push(Waiting { hash, form, is_stored: false });
    }

    /// Compresses, ahead of the transaction, each blob of which the store has no sound copy.
    pub fn pack(&mut self, store: &Store) -> Result<()> {
        for Waiting { hash, form, is_stored } in &mut self.waiting {
            let stored = store.with(|connection| Ok(rows::select_blob(connection, *hash)?))?;
            *is_stored = stored.is_some_and(|stored| match &*form {
                Form::Packed(packed) => {
                    (&stored.links, &stored.data) == (&packed.links, &packed.data)
                }
                Form::Page(page) => {
                    stored.links.is_empty()
                        && blob::unpack(&stored.data).is_ok_and(|content| content == **page)
                }
                Form::Plain(blob) => {
                    stored.links == blob::join_links(&blob.links)
                        && blob::unpack(&stored.data).is_ok_and(|content| content == blob.content)
                }
            });
            if *is_stored {
                continue;
            }
            match &*form {
                Form::Plain(blob) => *form = Form::Packed(pack(blob)),
                Form::Page(page) => *form = Form::Packed(pack_page(page)),
                Form::Packed(_) => {}
            }
        }
        Ok(())
    }

    pub fn insert(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        self.bytes = 0;
        for Waiting { hash, form, is_stored } in self.waiting.drain(..) {
            // A `gc` may have taken it since.
            if !is_stored || !rows::has_blob(connection, hash)? {
                match form {
                    Form::Packed(packed) => rows::insert_blob(connection, hash, &packed)?,
                    Form::Page(page) => rows::insert_blob(connection, hash, &pack_page(&page))?,
                    Form::Plain(blob) => rows::insert_blob(connection, hash, &pack(&blob))?,
                }
            }
        }
        Ok(())
    }
}
