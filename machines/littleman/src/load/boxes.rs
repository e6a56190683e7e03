//! Rooms and displays.

use rustc_hash::FxHashSet;

use super::{Refusal, refuse};
use crate::shared::{PipeEnd, Rect};
use crate::{Grid, Heading, Point};

/// The glyphs of the horizontal and of the vertical sides.
type Walls = [u8; 2];
pub(crate) const ROOM_WALLS: Walls = *b"-|";
const DISPLAY_WALLS: Walls = *b"=:";
const DISPLAY_SIDE_MAX: usize = 64;

pub(super) struct Boxes {
    pub rooms: Vec<Rect>,
    pub displays: Vec<Rect>,
    /// For each cell: 0, or 1 plus the index of its box among the rooms and then the displays.
    owners: Vec<u32>,
}

impl Boxes {
    pub fn find(grid: &Grid) -> Result<Self, Refusal> {
        let corners: Vec<_> = grid.find(|glyph| glyph == b'+').collect();
        let rooms = find_boxes(grid, &corners, ROOM_WALLS);
        if rooms.is_empty() {
            return refuse("program has no rooms — draw a room around your little men", None);
        }
        let displays = find_boxes(grid, &corners, DISPLAY_WALLS);
        let mut boxes = Self { rooms, displays, owners: vec![0; grid.area()] };
        let has_overlap = !boxes.paint(grid);
        let refuse_overlap = |firsts, seconds, message| {
            let second = has_overlap.then(|| first_overlap(firsts, seconds)).flatten();
            second.map_or(Ok(()), |second| refuse(message, second.min))
        };
        refuse_overlap(&boxes.rooms, &boxes.rooms, "two rooms overlap")?;
        for display in &boxes.displays {
            let (width, height) = display.interior_size();
            if width.max(height) > DISPLAY_SIDE_MAX {
                let most = format!("{DISPLAY_SIDE_MAX}x{DISPLAY_SIDE_MAX}");
                let message = format!("display is {width}x{height}; max interior is {most}");
                return refuse(message, display.min);
            }
        }
        refuse_overlap(&boxes.displays, &boxes.displays, "two displays overlap")?;
        refuse_overlap(&boxes.rooms, &boxes.displays, "room overlaps a display")?;
        Ok(boxes)
    }

    /// The box that holds `cell`, on its border or inside.
    pub fn owner(&self, grid: &Grid, cell: Point) -> Option<PipeEnd> {
        let index = self.owners[grid.index(cell)?].checked_sub(1)?;
        Some(
            index
                .checked_sub(self.rooms.len() as u32)
                .map_or(PipeEnd::Room(index), PipeEnd::Display),
        )
    }

    /// Marks the cells of every box. Returns false at the first overlap.
    fn paint(&mut self, grid: &Grid) -> bool {
        for (owner, rect) in (1..).zip(self.rooms.iter().chain(&self.displays)) {
            for y in rect.min.y..=rect.max.y {
                let first = grid.index(Point { x: rect.min.x, y }).expect("a box is in the grid");
                let row = &mut self.owners[first..first + rect.interior_size().0 + 2];
                if row.iter().any(|&other| other != 0) {
                    return false;
                }
                row.fill(owner);
            }
        }
        true
    }
}

/// The second box of the first pair that overlaps. Both lists are in reading order.
fn first_overlap<'a>(firsts: &[Rect], seconds: &'a [Rect]) -> Option<&'a Rect> {
    let is_one_list = std::ptr::eq(firsts, seconds);
    firsts.iter().enumerate().find_map(|(index, first)| {
        let candidates = if is_one_list { &seconds[index + 1..] } else { seconds };
        let mut rest = &candidates[..candidates.partition_point(|rect| rect.min.y <= first.max.y)];
        // Boxes with one top row run from left to right, so a search passes over most of them.
        while let Some(leftmost) = rest.first() {
            let row;
            (row, rest) = rest.split_at(rest.partition_point(|rect| rect.min.y == leftmost.min.y));
            let near = &row[row.partition_point(|rect| rect.max.x < first.min.x)..];
            let mut near = near.iter().take_while(|rect| rect.min.x <= first.max.x);
            if let Some(second) = near.find(|rect| rect.max.y >= first.min.y) {
                return Some(second);
            }
        }
        None
    })
}

fn find_boxes(grid: &Grid, corners: &[Point], walls: Walls) -> Vec<Rect> {
    // A `+` on a border is always a corner.
    let mut used_corners = FxHashSet::default();
    let mut boxes = Vec::new();
    for &corner in corners {
        let Some(rect) = box_at(grid, corner, walls) else { continue };
        if !used_corners.contains(&corner) {
            let min = rect.min;
            let max = rect.max;
            used_corners.extend([Point { x: max.x, ..min }, Point { y: max.y, ..min }, max]);
            boxes.push(rect);
        }
    }
    boxes
}

/// The box whose top left corner is the `+` at `min`.
pub(crate) fn box_at(grid: &Grid, min: Point, [across, down]: Walls) -> Option<Rect> {
    let side = |from: Point, heading, wall| {
        let first = from.towards(heading);
        let mut cell = first;
        while grid.at(cell) == wall {
            cell = cell.towards(heading);
        }
        (cell != first && grid.at(cell) == b'+').then_some(cell)
    };
    let top_right = side(min, Heading::East, across)?;
    let bottom_left = side(min, Heading::South, down)?;
    let max = side(bottom_left, Heading::East, across)?;
    (side(top_right, Heading::South, down)? == max).then_some(Rect { min, max })
}
