//! Turns and mirrors a program.

use std::str::FromStr;

use tracedb_model::{Error, Result};

use crate::load::{Program, ROOM_WALLS, Refusal, box_at};
use crate::{Grid, Heading, Point};

/// A symmetry of the square, other than the identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transform {
    /// Left and right change places.
    FlipX,
    FlipY,
    /// Clockwise.
    Rot90,
    Rot180,
    Rot270,
    Transpose,
    AntiTranspose,
}

/// A transformed program, and what the transform could not keep.
#[derive(Clone, Debug)]
pub struct Transformed {
    pub text: String,
    pub warnings: Vec<String>,
}

impl Transform {
    /// Each transform under its name, and then some under a second name.
    pub const NAMES: [(&str, Self); 11] = [
        ("flip-x", Self::FlipX),
        ("flip-y", Self::FlipY),
        ("rot90", Self::Rot90),
        ("rot180", Self::Rot180),
        ("rot270", Self::Rot270),
        ("transpose", Self::Transpose),
        ("anti-transpose", Self::AntiTranspose),
        ("flip-h", Self::FlipX),
        ("flip-v", Self::FlipY),
        ("rot90cw", Self::Rot90),
        ("rot90ccw", Self::Rot270),
    ];

    #[must_use]
    pub fn inverse(self) -> Self {
        match self {
            Self::Rot90 => Self::Rot270,
            Self::Rot270 => Self::Rot90,
            other => other,
        }
    }

    /// With `is_raw`, `-` and `|` turn inside rooms too, where they are instructions.
    pub fn apply(self, grid: &Grid, is_raw: bool) -> Result<Transformed> {
        let [across, down] = self.map([grid.width() as i32, grid.height() as i32]);
        let width = across.unsigned_abs() as usize;
        let height = down.unsigned_abs() as usize;
        let is_inside = room_interiors(grid);
        let mut cells = vec![b' '; grid.area()];
        for cell in grid.find(|glyph| glyph != b' ') {
            let [x, y] = self.map([cell.x - grid.origin().x, cell.y - grid.origin().y]);
            // An axis that is reversed counts back from its last cell.
            let x = x + (-across - 1).max(0);
            let y = y + (-down - 1).max(0);
            let is_inside = grid.index(cell).is_some_and(|index| is_inside[index]);
            cells[y as usize * width + x as usize] = self.glyph(grid.at(cell), is_inside, is_raw);
        }
        let mut text = String::with_capacity(cells.len() + height);
        for row in cells.chunks(width.max(1)) {
            text.extend([String::from_utf8_lossy(row).trim_end_matches(' '), "\n"]);
        }
        let warnings = self.warnings(grid, &Grid::read(text.as_bytes())?, &is_inside);
        Ok(Transformed { text, warnings })
    }

    fn map(self, [x, y]: [i32; 2]) -> [i32; 2] {
        match self {
            Self::FlipX => [-x, y],
            Self::FlipY => [x, -y],
            Self::Rot90 => [-y, x],
            Self::Rot180 => [-x, -y],
            Self::Rot270 => [y, -x],
            Self::Transpose => [y, x],
            Self::AntiTranspose => [-y, -x],
        }
    }

    fn turn(self, heading: Heading) -> Heading {
        Heading::from_vector(self.map(heading.vector())).expect("a unit vector stays one")
    }

    fn glyph(self, glyph: u8, is_inside: bool, is_raw: bool) -> u8 {
        // Outside a room a `V` is mere text, and a `v` in its place could start a pipe.
        let arrow = if glyph == b'V' && is_inside { b'v' } else { glyph };
        if let Some(heading) = Heading::from_arrow(arrow) {
            return self.turn(heading).arrow();
        }
        let turns_lines = !self.turn(Heading::East).is_horizontal() && (is_raw || !is_inside);
        match glyph {
            b'-' if turns_lines => b'|',
            b'|' if turns_lines => b'-',
            b'=' if turns_lines => b':',
            b':' if turns_lines => b'=',
            128.. => b'?',
            other => other,
        }
    }

    fn warnings(self, before: &Grid, after: &Grid, is_inside: &[bool]) -> Vec<String> {
        let is_in_room = |cell: &Point| before.index(*cell).is_some_and(|index| is_inside[index]);
        let uses =
            |glyphs: &[u8]| before.find(|glyph| glyphs.contains(&glyph)).any(|at| is_in_room(&at));
        let mut warnings = Vec::new();
        let start = self.turn(Heading::East);
        if start != Heading::East && uses(b"@") {
            let start = start.name();
            warnings
                .push(format!("`@` always starts east, and the path from it now leads {start}"));
        }
        let has_display = |grid: &Grid| {
            grid.find(|glyph| glyph == b'+').any(|corner| box_at(grid, corner, *b"=:").is_some())
        };
        if has_display(before) {
            let ports = "ADDR on top, DATA on the left, SWAP at the bottom";
            warnings
                .push(format!("a display's ports are fixed ({ports}), and its pipes have moved"));
        }
        if self.turn(Heading::South) != start.right() && uses(b"XdaxY") {
            let glyphs = "`X`, `d`, `a`, `x` and `Y`";
            warnings.push(format!(
                "a mirror swaps left and right turns, so {glyphs} turn the wrong way"
            ));
        }
        if before.find(|glyph| !glyph.is_ascii()).next().is_some() {
            warnings
                .push("a cell is one byte, so each byte outside ASCII has become `?`".to_owned());
        }
        if let Ok(program) = Program::load(before) {
            if has_tied_pipes(&program) {
                let ties = "`R`, `U` and ties between the nearest pipes follow reading order";
                warnings.push(format!("{ties}, which has changed"));
            }
            if let Err(Refusal::Verdict(verdict)) = Program::load(after) {
                warnings.push(format!("the result does not load: {verdict}"));
            }
        }
        warnings
    }
}

impl FromStr for Transform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        known.map(|&(_, transform)| transform).ok_or_else(|| {
            let names = Self::NAMES.map(|(name, _)| name).join(", ");
            Error::invalid(format!("`{text}` is no transform: use one of {names}"))
        })
    }
}

/// Marks the cells inside any box with a room's walls. The loader passes over a box that shares a
/// wall with an earlier one; here it counts, because a transform changes which is the earlier.
fn room_interiors(grid: &Grid) -> Vec<bool> {
    let mut is_inside = vec![false; grid.area()];
    for corner in grid.find(|glyph| glyph == b'+') {
        let is_nested = grid.index(corner).is_some_and(|index| is_inside[index]);
        if is_nested {
            continue;
        }
        let Some(rect) = box_at(grid, corner, ROOM_WALLS) else { continue };
        for y in rect.min.y + 1..rect.max.y {
            let first = grid.index(Point { x: rect.min.x + 1, y }).expect("a box is in the grid");
            is_inside[first..first + rect.interior_size().0].fill(true);
        }
    }
    is_inside
}

/// Whether reading order picks the pipe of some instruction.
fn has_tied_pipes(program: &Program) -> bool {
    program.layout.rooms.iter().zip(&program.doors).any(|(room, doors)| {
        let pipes = &program.layout.pipes;
        let firsts: Vec<_> = doors.outgoing.iter().map(|&at| pipes[at as usize].cells[0]).collect();
        let lasts: Vec<_> = doors.incoming.iter().map(|&at| pipes[at as usize].last()).collect();
        let cells = |glyph| room.rect.find_inside(&program.grid, glyph);
        let is_tied = |ends: &[Point], cell: Point| {
            let nearest = ends.iter().map(|end| end.distance(cell)).min();
            ends.iter().filter(|end| Some(end.distance(cell)) == nearest).count() > 1
        };
        cells(b's').any(|cell| is_tied(&firsts, cell))
            || cells(b'r').chain(cells(b'q')).any(|cell| is_tied(&lasts, cell))
            || lasts.len() > 1 && cells(b'R').chain(cells(b'U')).next().is_some()
    })
}
