//! Numbers between backticks, which can be walked in four directions.

use rustc_hash::FxHashMap;

use super::{Refusal, refuse};
use crate::quoting::quote_glyph;
use crate::shared::Rect;
use crate::{Grid, Heading, Point};

/// Bits of a cell's marks: it is part of a literal in its row, or in its column.
const IN_ROW: u8 = 1;
const IN_COLUMN: u8 = 2;

#[derive(Debug, Default)]
pub(crate) struct Literals {
    /// For each cell of the grid; empty if there is no backtick.
    marks: Vec<u8>,
    /// What a backtick loads when a man reaches it with a heading.
    values: FxHashMap<(Point, Heading), i64>,
}

impl Literals {
    pub(super) fn find(grid: &Grid, rooms: &[Rect]) -> Result<Self, Refusal> {
        let mut literals = Self::default();
        let mut all_backticks = Vec::new();
        for room in rooms {
            let mut backticks: Vec<_> = room.find_inside(grid, b'`').collect();
            if !backticks.is_empty() {
                literals.marks.resize(grid.area(), 0);
            }
            for row in backticks.chunk_by(|left, right| left.y == right.y) {
                literals.pair_up(grid, row, Heading::East)?;
            }
            all_backticks.extend_from_slice(&backticks);
            backticks.sort_by_key(|cell| cell.x);
            for column in backticks.chunk_by(|upper, lower| upper.x == lower.x) {
                literals.pair_up(grid, column, Heading::South)?;
            }
        }
        match all_backticks.into_iter().find(|&cell| literals.marks_at(grid, cell) == 0) {
            Some(cell) => {
                let rule = "a numeric literal needs a matching ` on the same row or column";
                refuse(format!("unmatched backtick — {rule}"), cell)
            }
            None => Ok(literals),
        }
    }

    /// Whether a digit at `cell` belongs to a literal that lies along `heading`.
    pub fn covers(&self, grid: &Grid, cell: Point, heading: Heading) -> bool {
        self.marks_at(grid, cell) & axis_mark(heading) != 0
    }

    pub fn closed_at(&self, cell: Point, heading: Heading) -> Option<i64> {
        self.values.get(&(cell, heading)).copied()
    }

    fn marks_at(&self, grid: &Grid, cell: Point) -> u8 {
        grid.index(cell).and_then(|index| self.marks.get(index)).copied().unwrap_or(0)
    }

    fn pair_up(&mut self, grid: &Grid, line: &[Point], heading: Heading) -> Result<(), Refusal> {
        for &[first, last] in line.as_chunks().0 {
            let mut digits = String::new();
            let cells = std::iter::successors(Some(first), |&cell| {
                (cell != last).then(|| cell.towards(heading))
            });
            for cell in cells {
                self.marks[grid.index(cell).expect("a room is in the grid")] |= axis_mark(heading);
                match grid.at(cell) {
                    b' ' | b'`' => {}
                    digit @ b'0'..=b'9' => digits.push(char::from(digit)),
                    other => {
                        let wanted = "expected a digit or a space between backticks";
                        return refuse(format!("{wanted}, but found {}", quote_glyph(other)), cell);
                    }
                }
            }
            if !digits.is_empty() {
                self.add_reading(&digits, first, last, heading)?;
                self.add_reading(
                    &digits.chars().rev().collect::<String>(),
                    last,
                    first,
                    heading.back(),
                )?;
            }
        }
        Ok(())
    }

    fn add_reading(
        &mut self,
        digits: &str,
        opener: Point,
        closer: Point,
        heading: Heading,
    ) -> Result<(), Refusal> {
        let Ok(value) = digits.parse() else {
            let ways = ["left-to-right", "top-to-bottom", "right-to-left", "bottom-to-top"];
            let cause = "numeric literal exceeds the signed 64-bit register range";
            let way = ways[heading as usize];
            return refuse(format!("{cause} — walked {way} it reads {digits}"), opener);
        };
        self.values.insert((closer, heading), value);
        Ok(())
    }
}

fn axis_mark(heading: Heading) -> u8 {
    if heading.is_horizontal() { IN_ROW } else { IN_COLUMN }
}
