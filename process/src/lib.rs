//! Records an outside program: feeds it a line at a time, and keeps its replies and what it emits.
//!
//! Reading order: `options`, `dialogue` (the turns and the outcome), `reply` (waiting for one
//! reply), `activity`, `patience` and `prompt` (when a reply is over), `journal` and `emit_file` (into the
//! trace), then `os` (all that depends on the platform).

mod activity;
mod dialogue;
mod emit_file;
mod journal;
mod options;
mod os;
mod patience;
mod prompt;
mod reply;

pub use dialogue::{Ending, Lines, record};
pub use options::{Options, VERSION, made};
pub use os::Batch;
pub use prompt::Prompt;
