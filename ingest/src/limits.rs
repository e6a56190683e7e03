//! The stated limits. Each lies well above what real logs need.

use tracedb_model::{Error, Result};

/// The longest line, table row or VCD command.
pub const LINE_BYTES: usize = 16 << 20;
/// The most columns of a table, and the most values on one line.
pub(crate) const COLUMNS: usize = 100_000;
/// The most signals of a run, as the store allows.
pub(crate) const SIGNALS: usize = 1_000_000;
/// The most kinds of event of a run, as the store allows.
pub(crate) const EVENT_KINDS: usize = 1_000;
/// The longest name of a signal or a kind of event.
pub(crate) const NAME_BYTES: usize = 1024;
/// The deepest nesting of JSON objects.
pub(crate) const JSON_DEPTH: usize = 64;
/// The largest frame: 8K video fits.
pub(crate) const FRAME_PIXELS: u64 = 1 << 25;
/// The last step, so that every step is an SQL integer.
pub(crate) const LAST_STEP: u64 = i64::MAX as u64 - 1;
/// The most blank or skipped lines in a row.
pub(crate) const IDLE_LINES: u64 = 1_000_000;
/// How many times its own size a file may unpack to, by default. Real logs reach about 100.
pub(crate) const EXPANSION: u64 = 500;
/// Any file may unpack to this much, whatever its size.
pub(crate) const FREE_EXPANSION_BYTES: u64 = 64 << 20;
/// The most memory for a decompressor's window.
pub(crate) const WINDOW_BYTES: u64 = 160 << 20;
/// The widest vector of a VCD.
pub(crate) const VECTOR_BITS: usize = 1 << 20;

pub(crate) fn line_too_long() -> Error {
    Error::limit(format!("a line is longer than {} MiB", LINE_BYTES >> 20))
}

pub(crate) fn too_many_columns() -> Error {
    Error::limit(format!("a row or line has more than {COLUMNS} values"))
}

/// Refuses a decompression bomb.
pub(crate) fn check_expansion(packed: u64, unpacked: u64, most_times: u64) -> Result<()> {
    if unpacked <= FREE_EXPANSION_BYTES.max(packed.saturating_mul(most_times)) {
        return Ok(());
    }
    Err(Error::limit(format!(
        "it unpacks to more than {most_times} times its size; if it is a real log, raise --max-expansion"
    )))
}
