//! What differs at one moment of a comparison.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Position, Result};

use super::study::ShownDifference;
use super::{Pair, Study};
use crate::view::{Overlay, Part};
use crate::{Control, Engine, Operation};

const AT_ONE_UNIT_MAX: usize = 40;

/// List the differences at a unit of the left.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Differences {
    pub pair: Pair,
    pub unit: u64,
    /// Each run's position, to lay their frames over each other.
    pub frames_at: Option<[Position; 2]>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Here {
    pub differences: Vec<ShownDifference>,
    pub left_out: usize,
    pub frames: Option<Part<Overlay>>,
}

impl Operation for Differences {
    type Answer = Here;

    fn run(self, engine: &Engine, control: &Control) -> Result<Here> {
        let study = self.pair.study(engine, control)?;
        let mut here = study.listed.iter().filter(|listed| listed.unit == self.unit);
        let differences = here.by_ref().take(AT_ONE_UNIT_MAX).cloned().collect();
        let frames = self.frames_at.map(|positions| overlay(engine, &study, &positions).into());
        Ok(Here { differences, left_out: here.count(), frames })
    }
}

fn overlay(engine: &Engine, study: &Study, positions: &[Position; 2]) -> Result<Overlay> {
    let left = engine.query.frame(&study.runs[0], &positions[0])?;
    let right = engine.query.frame(&study.runs[1], &positions[1])?;
    Overlay::of(&left, &right, &study.options)
}
