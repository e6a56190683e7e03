//! Compares two stored runs, without running either.
//!
//! Reading order: `options` and `rules` (what is asked), `difference` and `verdict` (the answer),
//! `plan` (what two runs have in common), `align` (which moment of one is which of the other),
//! `sources` (one comparison for each category), `walk` (which merges them in order), then
//! `groups` and `report`.

mod align;
mod chunks;
mod clock;
mod condition;
mod context;
mod difference;
mod frames;
mod groups;
mod json;
mod judge;
mod leniency;
mod names;
mod options;
mod plan;
mod reply;
mod report;
mod resync;
mod rules;
mod sources;
mod verdict;
mod walk;
mod words;

use std::ops::ControlFlow;

use tracedb_model::Result;
use tracedb_store::Run;

pub use self::condition::Condition;
pub use self::difference::{Category, Difference, FramePair};
pub use self::frames::{FrameDiff, FrameMode, Region, diff_frames};
pub use self::groups::{Extent, Group, Parting, StepRange};
pub use self::options::{Align, Options};
pub use self::rules::{RuleUse, Rules};
pub use self::verdict::{Agreement, Compared, Side, Verdict};
pub use self::words::{Piece, diff_words};

/// Whatever both runs have is kept as `[left, right]`.
type Both<T> = [T; 2];
const LEFT: usize = 0;
const RIGHT: usize = 1;
const SIDES: Both<usize> = [LEFT, RIGHT];

/// Compares two runs. It is an error if they have nothing to compare.
pub fn diff(left: &Run, right: &Run, options: &Options) -> Result<Verdict> {
    judge::judge(&plan::Plan::new([left, right], options)?)
}

/// Gives `visit` every difference that no rule accepts, in order, until it breaks.
///
/// A signal differs anew whenever either of its values changes. With [`Options::all`], the runs
/// are lined up again after extra or missing steps.
pub fn for_each_difference(
    left: &Run,
    right: &Run,
    options: &Options,
    mut visit: impl FnMut(Difference) -> ControlFlow<()>,
) -> Result<()> {
    visit_differences(&plan::Plan::new([left, right], options)?, &mut visit)
}

fn visit_differences(
    plan: &plan::Plan,
    visit: &mut dyn FnMut(Difference) -> ControlFlow<()>,
) -> Result<()> {
    let mut walk = walk::Walk::new(plan)?;
    let mut has_differed = false;
    while let Some(found) = walk.next()? {
        if found.is_new && found.accepted_by.is_none() {
            has_differed = true;
            if visit(walk.describe(&found)?).is_break() {
                break;
            }
        }
    }
    if has_differed { Ok(()) } else { plan.require_some(&walk.compared(None)?) }
}

/// Computes something that may fail for each side.
fn try_both<T>(mut compute: impl FnMut(usize) -> Result<T>) -> Result<Both<T>> {
    Ok([compute(LEFT)?, compute(RIGHT)?])
}
