//! The whole of a machine at one step.

use std::ops::Range;
use std::sync::Arc;

/// A page costs a hash and a row, and a changed byte costs its whole page.
pub const PAGE_BYTES: usize = 4096;

/// A piece of memory. The store does not hash again a page that is the same allocation as in the
/// snapshot before, and keeps equal pages once.
pub type Page = Arc<[u8]>;

/// The whole of a machine at one step. Equal states have equal `core` and `pages`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// Registers, devices and all else that is small.
    pub core: Vec<u8>,
    pub pages: Vec<Page>,
    /// Sorted ranges that hold every address whose value changed, even for a moment, since the
    /// last snapshot or restore. The tighter they are, the fewer intervals `why` replays.
    pub written: Vec<Range<u64>>,
}

/// Cuts `memory` into pages, sharing each that is unchanged with its like in `previous`.
pub fn paginate(memory: &[u8], previous: &[Page]) -> Vec<Page> {
    let page = |(index, bytes): (usize, &[u8])| match previous.get(index) {
        Some(old) if **old == *bytes => Arc::clone(old),
        _ => Page::from(bytes),
    };
    memory.chunks(PAGE_BYTES).enumerate().map(page).collect()
}

/// Turns plain data into stored bytes and back. The only user of `bincode`.
pub mod state_bytes {
    use bincode::config;
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    use crate::{Error, Result};

    /// Keeps a false length in stored bytes from asking for all memory.
    const DECODED_BYTES_MAX: usize = 1 << 28;

    pub fn encode(state: &impl Serialize) -> Vec<u8> {
        bincode::serde::encode_to_vec(state, config::standard()).expect("plain data encodes")
    }

    pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
        let config = config::standard().with_limit::<DECODED_BYTES_MAX>();
        match bincode::serde::decode_from_slice(bytes, config) {
            Ok((state, used)) if used == bytes.len() => Ok(state),
            Ok(_) => Err(Error::damaged("stored data is longer than what it holds")),
            Err(cause) => Err(Error::damaged(format!("stored data cannot be read: {cause}"))),
        }
    }
}
