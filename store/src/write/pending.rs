//! Blobs that wait for the next commit.

use rusqlite::Connection;
use rustc_hash::FxHashSet;
use tracedb_model::Result;

use crate::blob::{self, Blob};
use crate::rows::{self, PackedBlob};
use crate::{Hash, Store};

/// How many hashes a writer remembers having kept. Forgetting one costs a look-up in the store.
const KNOWN_MAX: usize = 1 << 16;

struct Waiting {
    hash: Hash,
    blob: Blob,
    is_compressed: bool,
    packed: Option<PackedBlob>,
}

impl Waiting {
    fn pack(&self) -> PackedBlob {
        let pack = if self.is_compressed { blob::pack_plain } else { blob::pack };
        PackedBlob { links: blob::join_links(&self.blob.links), data: pack(&self.blob.content) }
    }
}

/// Blobs enter the store only in the transaction that links them, so `gc` never meets one alone.
#[derive(Default)]
pub struct Pending {
    waiting: Vec<Waiting>,
    known: FxHashSet<Hash>,
    pub bytes: usize,
}

impl Pending {
    pub fn keep(&mut self, blob: Blob) -> Hash {
        self.add(blob, false)
    }

    pub fn keep_compressed(&mut self, content: Vec<u8>) -> Hash {
        self.add(Blob::leaf(content), true)
    }

    /// Copies `content` only if it is new.
    pub fn keep_bytes(&mut self, content: &[u8]) -> Hash {
        let hash = blob::address(&[], content);
        if !self.known.contains(&hash) {
            self.push(hash, Blob::leaf(content.to_vec()), false);
        }
        hash
    }

    fn add(&mut self, blob: Blob, is_compressed: bool) -> Hash {
        let hash = blob.hash();
        if !self.known.contains(&hash) {
            self.push(hash, blob, is_compressed);
        }
        hash
    }

    fn push(&mut self, hash: Hash, blob: Blob, is_compressed: bool) {
        if self.known.len() >= KNOWN_MAX {
            self.known.clear();
        }
        self.known.insert(hash);
        self.bytes += blob.content.len() + blob.links.len() * size_of::<Hash>();
        self.waiting.push(Waiting { hash, blob, is_compressed, packed: None });
    }

    /// Compresses, ahead of the transaction, each blob of which the store has no sound copy.
    pub fn pack(&mut self, store: &Store) -> Result<()> {
        for waiting in &mut self.waiting {
            let stored =
                store.with(|connection| Ok(rows::select_blob(connection, waiting.hash)?))?;
            let is_sound = |stored: PackedBlob| {
                stored.links == blob::join_links(&waiting.blob.links)
                    && blob::unpack(&stored.data)
                        .is_ok_and(|content| content == waiting.blob.content)
            };
            if !stored.is_some_and(is_sound) {
                waiting.packed = Some(waiting.pack());
            }
        }
        Ok(())
    }

    pub fn insert(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        self.bytes = 0;
        for waiting in self.waiting.drain(..) {
            match &waiting.packed {
                Some(packed) => rows::insert_blob(connection, waiting.hash, packed)?,
                // A `gc` may have taken it since.
                None if !rows::has_blob(connection, waiting.hash)? => {
                    rows::insert_blob(connection, waiting.hash, &waiting.pack())?;
                }
                None => {}
            }
        }
        Ok(())
    }

    pub fn into_blobs(self) -> impl Iterator<Item = (Hash, Blob)> {
        self.waiting.into_iter().map(|waiting| (waiting.hash, waiting.blob))
    }
}
