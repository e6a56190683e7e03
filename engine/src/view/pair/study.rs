//! A verdict and its differences, laid on the axis that the runs were aligned by.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::Result;
use tracedb_query::Axis;
use tracedb_query::diff::{
    Category, Difference, Extent, Options, Piece, StepRange, Verdict, diff, for_each_difference,
};
use tracedb_store::Run;

use crate::view::cache::Weighed;
use crate::view::shown;

/// Single differences that are kept. Beyond them, only the groups' ranges are known.
const LISTED_MAX: usize = 20_000;
const LISTED_BYTES_MAX: usize = 8 << 20;
/// The `what` of units that one run has too many. Its values count each run's units there.
const EXTRA: &str = "extra";

/// A [`Difference`] as the page shows it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ShownDifference {
    /// On the left's axis.
    pub unit: u64,
    pub steps: [u64; 2],
    pub category: &'static str,
    pub what: String,
    pub summary: String,
    pub input: Option<String>,
    pub words: Option<Vec<Words>>,
}

/// A piece of a word diff.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "side", content = "text", rename_all = "lowercase")]
pub enum Words {
    Both(String),
    Left(String),
    Right(String),
}

pub struct Study {
    pub runs: [Run; 2],
    pub options: Options,
    pub verdict: Verdict,
    pub axis: Axis,
    pub listed: Vec<ShownDifference>,
    listed_bytes: usize,
    pub text_turns: [BTreeSet<u64>; 2],
    /// From each unit of the left on, how far ahead the right is.
    pub offsets: Vec<(u64, i64)>,
}

impl Study {
    pub fn new(runs: [Run; 2], options: Options) -> Result<Self> {
        let mut study = Self::without_list(runs, options)?;
        for difference in study.first_differences()? {
            study.list(&difference)?;
        }
        Ok(study)
    }

    pub fn without_list(runs: [Run; 2], options: Options) -> Result<Self> {
        let verdict = diff(&runs[0], &runs[1], &options)?;
        let start = verdict.left.skipped;
        Ok(Self {
            axis: Axis::named(&verdict.align.to_string()),
            offsets: vec![(start, verdict.right.skipped.wrapping_sub(start) as i64)],
            listed: Vec::new(),
            listed_bytes: 0,
            text_turns: [BTreeSet::new(), BTreeSet::new()],
            runs,
            options,
            verdict,
        })
    }

    fn first_differences(&mut self) -> Result<Vec<Difference>> {
        let verdict = &self.verdict;
        if !self.options.all || verdict.equal {
            return Ok(verdict.first.iter().chain(&verdict.also).cloned().collect());
        }
        let total: u64 = verdict.groups.iter().map(|group| group.count).sum();
        let most = LISTED_MAX.min(total as usize);
        let mut differences = Vec::new();
        for_each_difference(&self.runs[0], &self.runs[1], &self.options, |difference| {
            self.listed_bytes += difference.left.to_string().len();
            self.listed_bytes += difference.right.to_string().len();
            differences.push(difference);
            let is_full = differences.len() >= most || self.listed_bytes > LISTED_BYTES_MAX;
            if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(differences)
    }

    fn list(&mut self, difference: &Difference) -> Result<()> {
        let unit = self.unit_of(difference)?;
        self.listed.push(self.shown(difference)?);
        let offset = self.offsets.last().map_or(0, |(_, offset)| *offset);
        match (difference.category, difference.left.as_int().zip(difference.right.as_int())) {
            (Category::Text | Category::Input, _) => {
                self.text_turns[0].insert(difference.turn);
                self.text_turns[1].insert(difference.right_turn);
            }
            (Category::Missing, Some((left, right))) if difference.what == EXTRA => {
                self.offsets.push((unit + left as u64, offset + (right - left) as i64));
            }
            // Rules that drop steps shift the runs too, which only the differences tell.
            (Category::Signal, _) if self.axis == Axis::Step => {
                let shifted = difference.right_step.wrapping_sub(unit) as i64;
                if shifted != offset {
                    self.offsets.push((unit, shifted));
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn shown(&self, difference: &Difference) -> Result<ShownDifference> {
        let piece = |piece: &Piece| match piece {
            Piece::Both(text) => Words::Both(shown(text)),
            Piece::Left(text) => Words::Left(shown(text)),
            Piece::Right(text) => Words::Right(shown(text)),
        };
        Ok(ShownDifference {
            unit: self.unit_of(difference)?,
            steps: [difference.left_step, difference.right_step],
            category: difference.category.name(),
            what: difference.what.clone(),
            summary: shown(&difference.summary),
            input: difference.input.as_deref().map(shown),
            words: difference.words.as_ref().map(|words| words.iter().map(piece).collect()),
        })
    }

    /// On the left's axis, as every unit here.
    pub fn unit_of(&self, difference: &Difference) -> Result<u64> {
        match self.axis {
            Axis::Turn => Ok(difference.turn),
            _ => self.axis.unit_at(&self.runs[0], difference.left_step),
        }
    }

    /// The first and the last unit of each stretch.
    pub fn ranges(&self, extent: &Extent) -> Result<Vec<[u64; 2]>> {
        let unit = |step| self.axis.unit_at(&self.runs[0], step);
        let units = |range: &StepRange| match self.axis {
            Axis::Turn => Ok(range.turns),
            _ => Ok([unit(range.left[0])?, unit(range.left[1])?]),
        };
        extent.ranges.iter().map(units).collect()
    }

    /// Where anything differs.
    pub fn apart(&self) -> Result<Vec<[u64; 2]>> {
        self.verdict.apart.as_ref().map_or(Ok(Vec::new()), |apart| self.ranges(apart))
    }
}

impl Weighed for Study {
    fn bytes(&self) -> usize {
        self.listed_bytes
            + size_of_val(self.listed.as_slice())
            + size_of_val(self.verdict.groups.as_slice())
    }
}
