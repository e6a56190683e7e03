//! A whole alignment: two runs side by side, as rows.

use std::ops::{Range, RangeInclusive};

use tracedb_model::{Position, Result, Step};
use tracedb_store::Run;

use super::clock::aligning_kind;
use super::window::Stretch;
use super::windows::Windows;
use crate::diff::pairing::Pairing;
use crate::diff::{Align, Both, LEFT, RIGHT, SIDES, SideName};

/// Every tick of both runs, in order. A tick is a step, a turn or an aligning event's number from 1.
///
/// Two ticks that are compared share a row. So do those that are skipped, dropped, extra or left
/// over at the end, as far as both runs have some there.
#[derive(Clone)]
pub struct Alignment {
    runs: Both<Run>,
    unit: Align,
    /// Each side's name for the aligning events, if there are such.
    kinds: Both<String>,
    scales: Both<u64>,
    ticks: Both<Range<u64>>,
    segments: Vec<Segment>,
}

/// One row of an [`Alignment`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// The left's tick and the right's. A run that has none in this row stays at its last.
    pub ticks: [u64; 2],
    /// Whether each run has a tick in this row.
    pub has: [bool; 2],
    pub is_compared: bool,
}

/// Rows that are all compared, or of which none is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Section {
    pub rows: Range<u64>,
    /// Each run's ticks, which fill the rows from the first on.
    pub ticks: [Range<u64>; 2],
    pub is_compared: bool,
}

/// A [`Section`] as it is kept.
#[derive(Clone, Copy, Debug)]
struct Segment {
    row: u64,
    /// How many rows before it are compared.
    place: u64,
    starts: Both<u64>,
    lengths: Both<u64>,
    is_compared: bool,
}

impl Segment {
    fn rows(&self) -> Range<u64> {
        self.row..self.row + self.lengths[LEFT].max(self.lengths[RIGHT])
    }
}

impl Alignment {
    /// `windows` has kept its stretches, and has ended.
    pub(in crate::diff) fn new(pairing: &Pairing, windows: &Windows) -> Self {
        let kind = pairing.unit.to_string();
        let mut alignment = Self {
            runs: pairing.runs.map(Run::clone),
            unit: pairing.unit.clone(),
            kinds: SIDES.map(|side| aligning_kind(pairing, side, &kind).to_owned()),
            scales: pairing.scales,
            ticks: SIDES.map(|side| windows.clocks[side].ticks.clone()),
            segments: Vec::new(),
        };
        for &Stretch { start, length, .. } in windows.kept.iter().flatten() {
            alignment.extend_to(start.ticks, false);
            alignment.extend_to(start.ticks.map(|tick| tick + length), true);
        }
        alignment.extend_to(alignment.ticks.clone().map(|ticks| ticks.end), false);
        alignment
    }

    fn extend_to(&mut self, ends: Both<u64>, is_compared: bool) {
        let mut starts = self.ticks.clone().map(|ticks| ticks.start);
        let mut place = 0;
        if let Some(last) = self.segments.last() {
            starts = SIDES.map(|side| last.starts[side] + last.lengths[side]);
            place = last.place + if last.is_compared { last.lengths[LEFT] } else { 0 };
        }
        let lengths = SIDES.map(|side| ends[side].saturating_sub(starts[side]));
        if lengths != [0; 2] {
            self.segments.push(Segment {
                row: self.row_count(),
                place,
                starts,
                lengths,
                is_compared,
            });
        }
    }

    pub fn unit(&self) -> &Align {
        &self.unit
    }

    /// All rows, in as few sections as they allow.
    pub fn sections(&self) -> impl Iterator<Item = Section> {
        self.segments.iter().map(|segment| Section {
            rows: segment.rows(),
            ticks: SIDES
                .map(|side| segment.starts[side]..segment.starts[side] + segment.lengths[side]),
            is_compared: segment.is_compared,
        })
    }

    pub fn row_count(&self) -> u64 {
        self.segments.last().map_or(0, |last| last.rows().end)
    }

    /// A row by its number from 0. One past the end gives the last.
    pub fn row(&self, row: u64) -> Row {
        let row = row.min(self.row_count().saturating_sub(1));
        let after = self.segments.partition_point(|segment| segment.row <= row);
        let Some(segment) = self.segments[..after].last() else {
            let ticks = self.ticks.clone().map(|ticks| ticks.start);
            return Row { ticks, has: [false; 2], is_compared: false };
        };
        let offset = row - segment.row;
        let ticks = SIDES.map(|side| {
            let reached = segment.starts[side] + (offset + 1).min(segment.lengths[side]);
            reached.saturating_sub(1).max(self.ticks[side].start)
        });
        Row {
            ticks,
            has: segment.lengths.map(|length| offset < length),
            is_compared: segment.is_compared,
        }
    }

    /// The row that holds a tick of one run. For a tick that the run lacks, that of the nearest.
    pub fn row_of(&self, side: SideName, tick: u64) -> u64 {
        let side = side as usize;
        let tick = tick.min(self.ticks[side].end.saturating_sub(1));
        let ends_before = |segment: &Segment| segment.starts[side] + segment.lengths[side] <= tick;
        let segment = self.segments.get(self.segments.partition_point(ends_before));
        segment.map_or(0, |segment| segment.row + tick.saturating_sub(segment.starts[side]))
    }

    /// The first row that shows a position of one run.
    pub fn row_at(&self, side: SideName, position: &Position) -> Result<u64> {
        let run = &self.runs[side as usize];
        let kind = &self.kinds[side as usize];
        let step = run.step_of(position)?;
        let tick = match (&self.unit, position) {
            (_, Position::End) => u64::MAX,
            (Align::Step, _) => step.0 * self.scales[side as usize],
            (Align::Turn, Position::Turn(turn)) => *turn,
            (Align::Turn, _) => run.turn_at(step)?.0,
            (Align::Event(_), Position::Event { kind: named, number }) if named == kind => *number,
            (Align::Event(_), _) => run.events(kind).count_before(step)? + 1,
        };
        Ok(self.row_of(side, tick))
    }

    /// Where the left and the right are in a row.
    pub fn positions(&self, row: u64) -> [Position; 2] {
        let ticks = self.row(row).ticks;
        SIDES.map(|side| {
            let tick = ticks[side];
            match &self.unit {
                Align::Step => Position::Step(tick / self.scales[side]),
                Align::Turn => Position::Turn(tick),
                Align::Event(_) if tick > self.runs[side].events(&self.kinds[side]).len() => {
                    Position::End
                }
                Align::Event(_) => Position::Event { kind: self.kinds[side].clone(), number: tick },
            }
        })
    }

    /// Where one run is when the other, `side`, is at `position`.
    pub fn other_position(&self, side: SideName, position: &Position) -> Result<Position> {
        let positions = self.positions(self.row_at(side, position)?);
        Ok(positions[1 - side as usize].clone())
    }

    /// The left's step and the right's in a row.
    pub fn steps(&self, row: u64) -> Result<[Step; 2]> {
        let [left, right] = self.positions(row);
        Ok([self.runs[LEFT].step_of(&left)?, self.runs[RIGHT].step_of(&right)?])
    }

    /// The row of a moment that is compared, or of what follows the last.
    pub(in crate::diff) fn row_of_place(&self, place: u64) -> u64 {
        let after = self.segments.partition_point(|segment| segment.place <= place);
        let Some(segment) = self.segments[..after].last() else { return 0 };
        (segment.row + (place - segment.place)).min(self.row_count() - 1)
    }

    /// The rows that are not compared just before a place, or else that place's own.
    pub(in crate::diff) fn rows_before_place(&self, place: u64) -> RangeInclusive<u64> {
        let first = self.segments.partition_point(|segment| segment.place < place);
        match self.segments.get(first) {
            Some(gap) if gap.place == place && !gap.is_compared => gap.row..=gap.rows().end - 1,
            _ => self.row_of_place(place)..=self.row_of_place(place),
        }
    }
}
