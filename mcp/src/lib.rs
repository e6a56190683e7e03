//! Serves a store and live machines to AI agents, over the Model Context Protocol on stdio.
//!
//! It knows no machine and has no logic of its own: each tool reads its arguments, calls `query` or
//! `replayer`, and bounds the answer.
//!
//! Reading order: `host` and `folders` (what the caller hands over), `server` (the protocol and the
//! limits), `answer`, then `tools`.

mod answer;
mod folders;
mod host;
mod server;
mod tools;

pub use folders::Folders;
pub use host::{Click, Host, LoadIn, MachineKind, Program};
pub use server::serve;
