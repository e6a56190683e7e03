//! The official littleman engine under wasmtime, for tracedb.
