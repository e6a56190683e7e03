//! A native littleman engine and judge for tracedb.
