//! Values, histories, SQL and diffs over a tracedb store.
