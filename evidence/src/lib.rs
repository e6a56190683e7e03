//! Suites, coverage, sealed bundles and audits for tracedb.
