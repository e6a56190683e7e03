//! The `tracedb` binary, as users run it. One module for each source or group of commands.

mod diff;
mod dos;
mod import;
mod littleman;
mod process;
mod support;
mod zmachine;
