//! Drives a machine or an outside program into a tracedb store.

pub mod process;
