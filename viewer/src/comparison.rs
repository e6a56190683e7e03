//! A verdict, laid on the axis that its runs were aligned by.

use tracedb_model::Result;
use tracedb_query::Axis;
use tracedb_query::diff::{Category, Difference, Extent, Options, StepRange, Verdict, diff};
use tracedb_store::Run;

pub struct Comparison {
    pub runs: [Run; 2],
    pub options: Options,
    pub verdict: Verdict,
    pub axis: Axis,
}

impl Comparison {
    pub fn new(runs: [Run; 2], options: Options) -> Result<Self> {
        let verdict = diff(&runs[0], &runs[1], &options)?;
        Ok(Self { axis: Axis::named(&verdict.align.to_string()), runs, options, verdict })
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

    /// Each run's first unit that was compared.
    pub fn starts(&self) -> [u64; 2] {
        [self.verdict.left.skipped, self.verdict.right.skipped]
    }

    /// The signals that differ at the first moment at which any does.
    pub fn first_signals(&self) -> Vec<&str> {
        let Verdict { first, also, groups, .. } = &self.verdict;
        let firsts = first.iter().chain(also).chain(groups.iter().map(|group| &group.first));
        let signals = firsts.filter(|first| first.category == Category::Signal);
        let step = signals.clone().next().map(|first| first.left_step);
        signals.filter(|it| Some(it.left_step) == step).map(|it| it.what.as_str()).collect()
    }
}
