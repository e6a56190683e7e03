//! littleman, the two-dimensional language of the ICFP Programming Contest 2026: a native engine
//! that behaves as the official engine's last build does, the judge, and transforms of programs.
//!
//! Reading order: `grid` (the text), `load` (rooms, pipes and literals), `job` and `judge` (what a
//! run is asked to do), `engine` (the ticks), `native` (the engine as a machine). `shared` is what
//! any littleman engine needs so that its runs compare with the others'.

mod engine;
mod explain;
mod grid;
mod job;
mod judge;
mod load;
mod native;
mod problem;
mod quoting;
pub mod shared;
mod transform;
mod verdict;

pub use grid::{Grid, Heading, Point};
pub use job::{Frames, Settings, input_lines, one_value_a_line, read_frames};
pub use native::open;
pub use problem::{Case, Problem};
pub use shared::Engine;
pub use transform::{Transform, Transformed};
pub use verdict::{Status, Verdict};

use tracedb_model::{Machine, Recipe, Result};

/// The name of the native engine in a recipe.
pub const MACHINE: &str = "littleman";

/// Loads the native engine at tick 0.
pub fn load(recipe: &Recipe) -> Result<Box<dyn Machine>> {
    Ok(open(recipe)?)
}
