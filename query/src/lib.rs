//! Values, histories, SQL and diffs over a tracedb store.

pub mod diff;
