//! Searches for inputs that take a program to new code and new values. It knows no machine and no store.
//!
//! Input comes in **beats**: a turn's line, or the keys of a tick. After each beat the search looks
//! for **marks**, such as a way of a branch, a value of a signal, or a thing in a place. For each
//! mark an archive keeps the best state that shows it, as Go-Explore does. An **outing** goes back to
//! such a state, plays on from there, and brings home the states that beat the archive's.
//!
//! Reading order:
//!
//! 1. `course` (what is explored), `script` (its input) and `rig` (a machine that plays beats);
//! 2. `marks` and `notes` (what a beat shows, and what of that is news), `archive` with `pools`
//!    (what is kept, and what is chosen next), and `snapshots` with `patch`;
//! 3. `moves` with `survey` (what is played), `outing`, and `search` (the rounds);
//! 4. `cover` (the few inputs that keep all that was reached);
//! 5. `trials` with `tour` (inputs to try a remake on) and `experience` (where it goes wrong).

mod archive;
mod course;
mod cover;
mod experience;
mod marks;
mod moves;
mod notes;
mod outing;
mod patch;
mod pools;
mod rig;
mod script;
mod search;
mod snapshots;
mod survey;
#[cfg(test)]
mod tests;
mod tour;
mod trials;

pub use course::{Course, Form, Halt, Load};
pub use cover::{Reached, Values};
pub use script::Script;
pub use search::Explorer;
pub use trials::{Finding, Trials};
