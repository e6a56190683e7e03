//! littleman as tracedb's commands know it. It is registered here, and not in its crate, since it has
//! two engines in two crates.
//!
//! Reading order: `settings` (what a user may choose, and the runs that this asks for), `official`
//! (a build of the contest's engine), then the operations `judge`, `metadata` and `transform`.

mod judge;
mod metadata;
mod narration;
#[cfg_attr(not(feature = "wasm"), path = "no_official.rs")]
mod official;
mod settings;
mod transform;

use tracedb_littleman::{Engine, MACHINE};
use tracedb_model::{InputStyle, MachineKind, Recipe, Result};

pub use self::judge::{CaseResult, Judged, LittlemanJudge, ProblemResults};
pub use self::metadata::{EngineMetadata, LittlemanMetadata};
pub use self::settings::LittlemanSettings;
pub use self::transform::{LittlemanTransform, Transformed};

pub fn kind() -> MachineKind {
    let about = "Run a littleman program on the native engine or the official one, and record it";
    let mut kind =
        MachineKind::new::<LittlemanSettings>(MACHINE, about, |recipe| Ok(open(recipe)?));
    kind.other_names = &["littleman-wasm"];
    kind.about_program = "The grid (.man)";
    kind.about_lines = "integers, with / between rounds. Send all of them at once; with max_steps 0 \
        the machine takes them and stays.";
    kind.examples = &[
        "tracedb record littleman sort.man -t sort.json -c 3 --name native",
        "tracedb record littleman sort.man -i '3 1 2' --engine littleman.wasm --name official",
    ];
    kind.input = InputStyle::Values;
    kind
}

fn is_official(recipe: &Recipe) -> bool {
    recipe.machine != MACHINE
}

fn open(recipe: &Recipe) -> Result<Box<dyn Engine>> {
    if is_official(recipe) { official::open(recipe) } else { tracedb_littleman::open(recipe) }
}
