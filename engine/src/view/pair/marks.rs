//! The rows in which differences start, for the timeline and for the way from one to the next.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use tracedb_model::Result;
use tracedb_query::diff::{Category, Comparison, Difference};

use super::{LEFT, RIGHT};

/// Beyond so many differences, only the starts of the first groups' stretches are marked.
const MARKED_MAX: u64 = 20_000;
const GROUPS_MAX: usize = 300;

#[derive(Default)]
pub struct Marks {
    pub rows: BTreeSet<u64>,
    /// Each run's turns whose input or reply differs.
    pub text_turns: [BTreeSet<u64>; 2],
}

impl Marks {
    pub fn find(comparison: &Comparison) -> Result<Self> {
        let verdict = comparison.verdict();
        let mut marks = Self::default();
        if verdict.groups.is_empty() {
            for difference in verdict.first.iter().chain(&verdict.also) {
                marks.add(comparison.row_of(difference), difference);
            }
            return Ok(marks);
        }
        let total: u64 = verdict.groups.iter().map(|group| group.count).sum();
        let mut room = total.min(MARKED_MAX);
        comparison.for_each_difference(|row, difference| {
            marks.add(row, &difference);
            room = room.saturating_sub(1);
            if room == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if total <= MARKED_MAX {
            return Ok(marks);
        }
        for group in verdict.groups.iter().take(GROUPS_MAX) {
            marks.rows.insert(comparison.row_of(&group.first));
            // A stretch of extra steps is known only by the row that follows it.
            if group.first.category == Category::Missing {
                continue;
            }
            let ranges = group.extent.ranges.iter().skip(1);
            marks.rows.extend(ranges.map(|range| *comparison.rows_of_range(range).start()));
        }
        Ok(marks)
    }

    fn add(&mut self, row: u64, difference: &Difference) {
        self.rows.insert(row);
        if matches!(difference.category, Category::Text | Category::Input) {
            self.text_turns[LEFT].insert(difference.turn);
            self.text_turns[RIGHT].insert(difference.right_turn);
        }
    }
}
