//! Records an outside program: feeds it lines or a movie, and keeps its replies and what it emits.
//!
//! Reading order: `options`, `dialogue` (the turns and the outcome), `reply` (waiting for one
//! reply), `activity`, `patience` and `prompt` (when a reply is over), `free_run` and `ticks` (a
//! game that has no turns), `journal` and `emit_file` (into the trace), then
//! `os` (all that depends on the platform).

mod activity;
mod dialogue;
mod emit_file;
mod free_run;
mod journal;
mod options;
mod os;
mod patience;
mod prompt;
mod reply;
mod ticks;

pub use dialogue::{Ending, Lines, record};
pub use options::{Options, VERSION, made};
pub use os::Batch;
pub use prompt::Prompt;
