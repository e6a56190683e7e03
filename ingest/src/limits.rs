//! The stated limits. Each lies well above what real logs need.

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
