//! The schema of a tracedb store, as numbered SQL files.
