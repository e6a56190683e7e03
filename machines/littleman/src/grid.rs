//! A program's text as cells, and places in it.

use std::fmt;
use std::io::Read;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Result, text_reader};

/// The most cells in a cropped grid: 5,792 on a side.
const CELLS_MAX: usize = 1 << 25;
/// Margins are not cells, but every coordinate must fit an `i32`.
const TEXT_BYTES_MAX: usize = 1 << 27;

/// A cell of the uncropped text, from 0, with y downwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(from = "[i32; 2]", into = "[i32; 2]")]
pub struct Point {
    pub x: i32,
    pub y: i32,
}

impl Point {
    #[must_use]
    pub fn towards(self, heading: Heading) -> Self {
        let [x, y] = heading.vector();
        Self { x: self.x + x, y: self.y + y }
    }

    pub(crate) fn reading_order(self) -> (i32, i32) {
        (self.y, self.x)
    }

    pub(crate) fn distance(self, other: Self) -> u32 {
        self.x.abs_diff(other.x) + self.y.abs_diff(other.y)
    }
}

impl From<[i32; 2]> for Point {
    fn from([x, y]: [i32; 2]) -> Self {
        Self { x, y }
    }
}

impl From<Point> for [i32; 2] {
    fn from(point: Point) -> Self {
        [point.x, point.y]
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{},{}]", self.x, self.y)
    }
}

/// In clockwise order. The number of each is the value of a `heading` signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Heading {
    East,
    South,
    West,
    North,
}

impl Heading {
    pub const ALL: [Self; 4] = [Self::East, Self::South, Self::West, Self::North];

    pub fn name(self) -> &'static str {
        ["east", "south", "west", "north"][self as usize]
    }

    pub fn vector(self) -> [i32; 2] {
        [[1, 0], [0, 1], [-1, 0], [0, -1]][self as usize]
    }

    pub fn from_vector(vector: [i32; 2]) -> Option<Self> {
        Self::ALL.into_iter().find(|heading| heading.vector() == vector)
    }

    pub(crate) fn arrow(self) -> u8 {
        b">v<^"[self as usize]
    }

    /// `V` is left out: it turns a man, but is no arrowhead of a pipe.
    pub(crate) fn from_arrow(glyph: u8) -> Option<Self> {
        match glyph {
            b'>' => Some(Self::East),
            b'v' => Some(Self::South),
            b'<' => Some(Self::West),
            b'^' => Some(Self::North),
            _ => None,
        }
    }

    pub(crate) fn right(self) -> Self {
        Self::ALL[(self as usize + 1) % 4]
    }

    pub(crate) fn back(self) -> Self {
        Self::ALL[(self as usize + 2) % 4]
    }

    pub(crate) fn left(self) -> Self {
        Self::ALL[(self as usize + 3) % 4]
    }

    pub(crate) fn is_horizontal(self) -> bool {
        matches!(self, Self::East | Self::West)
    }
}

/// A program without its blank margins. A cell is a byte of UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grid {
    origin: Point,
    width: usize,
    height: usize,
    cells: Vec<u8>,
}

impl Grid {
    /// Reads a file as the contest's web runner does: it drops every `\r`, and crops.
    pub fn read(file: &[u8]) -> Result<Self> {
        if file.len() > TEXT_BYTES_MAX {
            let limit = TEXT_BYTES_MAX >> 20;
            return Err(Error::limit(format!("the program is longer than the limit, {limit} MiB")));
        }
        let mut bytes = Vec::with_capacity(file.len());
        text_reader(file).read_to_end(&mut bytes).map_err(Error::invalid)?;
        let text = String::from_utf8_lossy(&bytes).replace('\r', "");
        let rows = || text.split('\n').map(|row| row.trim_end_matches(' ').as_bytes());

        let mut top = usize::MAX;
        let mut bottom = 0;
        let mut left = usize::MAX;
        let mut right = 0;
        for (y, row) in rows().enumerate() {
            if let Some(indent) = row.iter().position(|&cell| cell != b' ') {
                top = top.min(y);
                bottom = y + 1;
                left = left.min(indent);
                right = right.max(row.len());
            }
        }
        if bottom == 0 {
            return Ok(Self::default());
        }
        let width = right - left;
        let height = bottom - top;
        if width.saturating_mul(height) > CELLS_MAX {
            let cause = format!("the program is {width}x{height}; the limit is {CELLS_MAX} cells");
            return Err(Error::limit(cause));
        }
        let mut cells = vec![b' '; width * height];
        for (padded, row) in cells.chunks_mut(width).zip(rows().skip(top)) {
            let row = row.get(left..).unwrap_or_default();
            padded[..row.len()].copy_from_slice(row);
        }
        Ok(Self { origin: Point { x: left as i32, y: top as i32 }, width, height, cells })
    }

    /// Where the first cell is in the uncropped text.
    pub fn origin(&self) -> Point {
        self.origin
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    /// The cropped rows, without trailing spaces.
    pub fn rows(&self) -> impl Iterator<Item = &str> {
        self.cells.chunks(self.width.max(1)).map(|row| {
            str::from_utf8(row).expect("cropping cuts only spaces").trim_end_matches(' ')
        })
    }

    /// The glyph at `point`; a space outside the grid.
    pub fn at(&self, point: Point) -> u8 {
        self.index(point).map_or(b' ', |index| self.cells[index])
    }

    pub(crate) fn index(&self, point: Point) -> Option<usize> {
        let x = usize::try_from(point.x.checked_sub(self.origin.x)?).ok()?;
        let y = usize::try_from(point.y.checked_sub(self.origin.y)?).ok()?;
        (x < self.width && y < self.height).then(|| y * self.width + x)
    }

    pub(crate) fn area(&self) -> usize {
        self.cells.len()
    }

    /// The cells whose glyph is wanted, in reading order.
    pub(crate) fn find(&self, is_wanted: impl Fn(u8) -> bool) -> impl Iterator<Item = Point> {
        let found = self.cells.iter().enumerate().filter(move |&(_, &glyph)| is_wanted(glyph));
        found.map(|(index, _)| Point {
            x: self.origin.x + (index % self.width) as i32,
            y: self.origin.y + (index / self.width) as i32,
        })
    }

    /// The cells of one row from `first`, which is in the grid, to the edge.
    pub(crate) fn row_from(&self, first: Point) -> &[u8] {
        let Some(index) = self.index(first) else { return &[] };
        &self.cells[index..index - index % self.width + self.width]
    }
}
