//! Reads other tools' logs into tracedb.
