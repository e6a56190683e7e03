//! A deterministic Z-machine for tracedb.
