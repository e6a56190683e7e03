//! Two runs side by side. All pairing and alignment is that of `diff`, which is only read here.
//!
//! The cursor is a *row* of the alignment: a moment of each run, or of one alone. The timeline
//! counts in *units*, which are the left's steps, turns or aligning events. Rows that only the right
//! has take the unit of the left's next, and after the left's end the count goes on.
//!
//! Reading order: `terms` (which runs, compared how), `study` (the comparison, which is kept),
//! `verdict` and `lanes` (the page's heading and timeline), `cursor` and `table` (one row), then
//! `account` (the report).

mod account;
mod cursor;
mod difference;
mod grounds;
mod lanes;
mod marks;
mod study;
mod table;
mod terms;
mod verdict;

use tracedb_query::diff::SideName;

pub use self::account::{Account, Accounted, Context, GroupAccount, Lead, Said, SignalContext};
pub use self::cursor::Cursor;
pub use self::lanes::PlotPair;
pub(super) use self::study::Study;
pub use self::terms::{Pair, Terms};
pub use self::verdict::Compare;

/// Whatever both runs have is kept as `[left, right]`.
const LEFT: usize = 0;
const RIGHT: usize = 1;
const SIDES: [usize; 2] = [LEFT, RIGHT];
const SIDE_NAMES: [SideName; 2] = [SideName::Left, SideName::Right];
