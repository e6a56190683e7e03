//! Bytes that are addressed by their hash, and link to other such bytes.

use std::cell::RefCell;
use std::fmt;

use tracedb_model::{Error, Result};
use zstd::bulk::{Compressor, Decompressor};

/// No blob unpacks to more, whatever a damaged or hostile frame claims.
pub(crate) const BLOB_BYTES_MAX: usize = 1 << 28;
const ZSTD_LEVEL: i32 = 3;
/// Chunks of events and writes are this large, and repeat so plainly that the fastest level does.
const FAST_BYTES_MIN: usize = 3 << 16;
const FAST_ZSTD_LEVEL: i32 = 1;
/// Below this, a zstd frame's header eats what it saves.
const COMPRESSIBLE_BYTES_MIN: usize = 64;

const PLAIN: u8 = 0;
const ZSTD: u8 = 1;

/// A BLAKE3 hash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(pub(crate) [u8; 32]);

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Blob {
    pub links: Vec<Hash>,
    pub content: Vec<u8>,
}

impl Blob {
    pub fn leaf(content: Vec<u8>) -> Self {
        Self { links: Vec::new(), content }
    }

    pub fn hash(&self) -> Hash {
        address(&self.links, &self.content)
    }

    pub fn link(&self, index: usize) -> Result<Hash> {
        self.links.get(index).copied().ok_or_else(|| Error::damaged("a blob lacks a link"))
    }
}

/// The hash of the content; with links, a keyed hash of the links and that. Content is hashed on
/// its own because BLAKE3 is several times as fast on input that starts at its own boundaries.
pub(crate) fn address(links: &[Hash], content: &[u8]) -> Hash {
    let content = blake3::hash(content);
    if links.is_empty() {
        return content.into();
    }
    let mut hasher = blake3::Hasher::new_keyed(content.as_bytes());
    hasher.update(&join_links(links)).finalize().into()
}

pub(crate) fn join_links(links: &[Hash]) -> Vec<u8> {
    links.iter().flat_map(|link| link.0).collect()
}

pub(crate) fn split_links(bytes: &[u8]) -> Result<Vec<Hash>> {
    match bytes.as_chunks() {
        (links, []) => Ok(links.iter().copied().map(Hash).collect()),
        _ => Err(Error::damaged("a blob's links are cut")),
    }
}

thread_local! {
    // Making a context costs more than packing a page.
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::new(ZSTD_LEVEL).expect("a zstd context"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> =
        RefCell::new(Decompressor::new().expect("a zstd context"));
}

/// A byte that says how the rest is packed, then the content, compressed if that is shorter.
pub(crate) fn pack(content: &[u8]) -> Vec<u8> {
    pack_at(content, ZSTD_LEVEL)
}

/// As [`pack`], in less time and mostly more bytes.
pub(crate) fn pack_fast(content: &[u8]) -> Vec<u8> {
    pack_at(content, FAST_ZSTD_LEVEL)
}

/// As [`pack`], for a blob's whole content.
pub(crate) fn pack_content(content: &[u8]) -> Vec<u8> {
    pack_at(content, if content.len() >= FAST_BYTES_MIN { FAST_ZSTD_LEVEL } else { ZSTD_LEVEL })
}

fn pack_at(content: &[u8], level: i32) -> Vec<u8> {
    if content.len() >= COMPRESSIBLE_BYTES_MIN {
        let frame = COMPRESSOR.with_borrow_mut(|zstd| {
            zstd.set_compression_level(level).and_then(|()| zstd.compress(content))
        });
        if let Some(frame) = frame.ok().filter(|frame| frame.len() < content.len()) {
            return [&[ZSTD], &frame[..]].concat();
        }
    }
    pack_plain(content)
}

/// For content that is compressed already.
pub(crate) fn pack_plain(content: &[u8]) -> Vec<u8> {
    [&[PLAIN], content].concat()
}

pub(crate) fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    let unreadable = || Error::damaged("compressed data cannot be read");
    match packed.split_first() {
        Some((&PLAIN, content)) => Ok(content.to_vec()),
        Some((&ZSTD, frame)) => {
            let size = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten();
            let size = size.filter(|&size| size <= BLOB_BYTES_MAX as u64).ok_or_else(unreadable)?;
            DECOMPRESSOR
                .with_borrow_mut(|zstd| zstd.decompress(frame, size as usize))
                .map_err(|_| unreadable())
        }
        _ => Err(unreadable()),
    }
}
