//! Where a program's rooms, displays and pipes are. Each kind counts from 0, in reading order.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Grid, Point};

/// A box, from its top left corner to its bottom right one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Rect {
    pub min: Point,
    pub max: Point,
}

impl Rect {
    /// Whether `cell` is inside or on the border.
    pub fn holds(self, cell: Point) -> bool {
        (self.min.x..=self.max.x).contains(&cell.x) && (self.min.y..=self.max.y).contains(&cell.y)
    }

    pub(crate) fn has_inside(self, cell: Point) -> bool {
        self.min.x < cell.x && cell.x < self.max.x && self.min.y < cell.y && cell.y < self.max.y
    }

    pub fn interior_size(self) -> (usize, usize) {
        let inside = |min: i32, max: i32| (i64::from(max) - i64::from(min) - 1).max(0) as usize;
        (inside(self.min.x, self.max.x), inside(self.min.y, self.max.y))
    }

    /// The inner cells that hold `glyph`, in reading order.
    pub(crate) fn find_inside(self, grid: &Grid, glyph: u8) -> impl Iterator<Item = Point> {
        let left = self.min.x + 1;
        let width = self.interior_size().0;
        (self.min.y + 1..self.max.y).flat_map(move |y| {
            let row = grid.row_from(Point { x: left, y });
            let found = memchr::memchr_iter(glyph, &row[..width.min(row.len())]);
            found.map(move |offset| Point { x: left + offset as i32, y })
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Room {
    #[serde(flatten)]
    pub rect: Rect,
    /// It holds a `Y`. Any other room never has more than its first man.
    #[serde(skip)]
    pub can_split: bool,
}

impl Room {
    pub fn new(rect: Rect, grid: &Grid) -> Self {
        Self { rect, can_split: rect.find_inside(grid, b'Y').next().is_some() }
    }
}

/// The box that a pipe feeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PipeEnd {
    Room(u32),
    Display(u32),
}

impl fmt::Display for PipeEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Room(room) => write!(f, "room[{room}]"),
            Self::Display(display) => write!(f, "display[{display}]"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PipePath {
    /// Two or more, each with a slot for one value.
    pub cells: Vec<Point>,
    /// The room that it leaves.
    pub from: u32,
    pub to: PipeEnd,
}

impl PipePath {
    pub(crate) fn last(&self) -> Point {
        self.cells[self.cells.len() - 1]
    }
}

/// Empty for a program that does not load.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub rooms: Vec<Room>,
    pub displays: Vec<Rect>,
    pub pipes: Vec<PipePath>,
    /// How many men there are at tick 0.
    pub starters: usize,
}
