//! A headless, deterministic DOS PC for tracedb.
