//! Two runs side by side.
//!
//! Reading order: `terms` (which runs, compared how), `study` (the comparison, which is kept),
//! `verdict` (the page's heading and lanes), `cursor` (one moment), then `account` (the report).

mod account;
mod cursor;
mod study;
mod terms;
mod verdict;

pub use self::account::{Account, Accounted, Context, GroupAccount, Said, SignalContext};
pub use self::cursor::Differences;
pub(super) use self::study::Study;
pub use self::terms::{Pair, Terms};
pub use self::verdict::Compare;
