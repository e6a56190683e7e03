//! The whole of a machine at one step.

use std::ops::Range;

use crate::{Address, Pages};

/// [`limit_ranges`] leaves no more than this many, so that a snapshot's list stays near 1 KB.
const WRITTEN_RANGES_MAX: usize = 256;

/// The whole of a machine at one step. Equal states have equal `core` and `pages`.
/// [`PagedMemory`](crate::PagedMemory) makes one from a core.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// Registers, devices and all else that is small. Stored runs restore from these bytes, so
    /// their layout belongs to the machine's version.
    pub core: Vec<u8>,
    pub pages: Pages,
    /// Sorted ranges that hold every address whose value changed, even for a moment, since the
    /// last snapshot or restore. The tighter they are, the fewer intervals `why` replays.
    pub written: Vec<Range<Address>>,
}

/// Joins the nearest of some sorted ranges, until they are few enough for [`Snapshot::written`].
pub fn limit_ranges(ranges: &mut Vec<Range<Address>>) {
    let mut gap = 4;
    while ranges.len() > WRITTEN_RANGES_MAX {
        ranges.dedup_by(|next, kept| {
            let is_near = next.start - kept.end <= gap;
            if is_near {
                kept.end = next.end;
            }
            is_near
        });
        gap *= 2;
    }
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
