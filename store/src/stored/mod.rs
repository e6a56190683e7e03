//! The types that decide stored bytes, apart from the structs that the code works with.
//!
//! A type here is never changed once it is released: its fields, in their order, are the format.
//! To store more, add the type's next version, raise the store's format, and go on reading the old
//! version. `tests` pins the bytes of each. The chunks in `codec` are spelled by hand, and have no
//! such types.

pub(crate) mod catalog;
pub(crate) mod index;
pub(crate) mod manifest;
pub(crate) mod summary;
pub(crate) mod symbols;
#[cfg(test)]
mod tests;

use tracedb_model::Error;

/// A record of a later version opens with this byte and its version. Version 1 has neither, and
/// never starts with this byte.
const VERSION_MARK: u8 = 0xFF;

fn with_version(version: u8, record: &[u8]) -> Vec<u8> {
    [&[VERSION_MARK, version], record].concat()
}

/// A record's version, and the rest of its bytes.
fn split_version(bytes: &[u8]) -> (u8, &[u8]) {
    match bytes {
        [VERSION_MARK, version, rest @ ..] => (*version, rest),
        _ => (1, bytes),
    }
}

/// A newer store is refused as a whole, so within this one an unknown version is damage.
fn unknown_version(version: u8) -> Error {
    Error::damaged(format!("stored data has the unknown version {version}"))
}
