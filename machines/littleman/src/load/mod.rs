//! Finds a program's rooms, displays, pipes, literals and men. Errors have the official engine's
//! words and positions, and come in its order.

mod boxes;
mod literals;
mod pipes;

use tracedb_model::Error;

pub(crate) use boxes::{ROOM_WALLS, box_at};
pub(crate) use literals::Literals;

use crate::shared::{Layout, PipeEnd, Rect, Room};
use crate::{Grid, Heading, Point, Verdict};

/// Why a program does not run.
pub(crate) enum Refusal {
    /// The official engine refuses it too.
    Verdict(Verdict),
    /// It is past one of this engine's limits.
    Limit(Error),
}

fn refuse<T>(message: impl Into<String>, pos: impl Into<Option<Point>>) -> Result<T, Refusal> {
    Err(Refusal::Verdict(Verdict::load_error(message, pos.into())))
}

/// The side of a display that a pipe feeds, in the order in which they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Port {
    Address,
    Data,
    Swap,
}

impl Port {
    pub const ALL: [Self; 3] = [Self::Address, Self::Data, Self::Swap];

    pub fn name(self) -> &'static str {
        ["ADDR", "DATA", "SWAP"][self as usize]
    }
}

/// The pipes of a room.
#[derive(Clone, Debug, Default)]
pub(crate) struct Doors {
    /// In the reading order of their last cells.
    pub incoming: Vec<u32>,
    /// In the reading order of their first cells.
    pub outgoing: Vec<u32>,
}

/// All about a program that never changes.
#[derive(Debug, Default)]
pub(crate) struct Program {
    pub grid: Grid,
    pub layout: Layout,
    pub literals: Literals,
    /// For each room.
    pub doors: Vec<Doors>,
    /// For each display, the pipe of each [`Port`].
    pub ports: Vec<[Option<u32>; 3]>,
    /// For each pipe, where its last arrowhead points.
    pub last_headings: Vec<Heading>,
    /// Each `@` and its room, in reading order.
    pub starts: Vec<(Point, u32)>,
    pub input_pipe: Option<u32>,
    pub output_pipe: Option<u32>,
}

impl Program {
    pub fn load(grid: &Grid) -> Result<Self, Refusal> {
        let boxes = boxes::Boxes::find(grid)?;
        let (pipes, ports) = pipes::find(grid, &boxes)?;
        let literals = Literals::find(grid, &boxes.rooms)?;
        let starts = find_starts(grid, &boxes.rooms)?;

        let mut doors = vec![Doors::default(); boxes.rooms.len()];
        for (index, pipe) in (0..).zip(&pipes) {
            doors[pipe.from as usize].outgoing.push(index);
            match pipe.to {
                PipeEnd::Room(room) => doors[room as usize].incoming.push(index),
                // The official engine looks the display's number up among the rooms, and panics.
                PipeEnd::Display(display) if display as usize >= doors.len() => {
                    let failed = "load failed: runtime error";
                    let rooms = doors.len();
                    let panic = format!("index out of range [{display}] with length {rooms}");
                    return refuse(format!("{failed}: {panic}"), None);
                }
                PipeEnd::Display(_) => {}
            }
        }
        for doors in &mut doors {
            doors.incoming.sort_by_key(|&pipe| pipes[pipe as usize].last().reading_order());
        }
        let [input_pipe, output_pipe] = find_io_pipes(grid, &boxes.rooms, &doors)?;

        let last_arrow =
            |last| Heading::from_arrow(grid.at(last)).expect("a pipe ends in an arrow");
        let last_headings = pipes.iter().map(|pipe| last_arrow(pipe.last())).collect();
        let rooms = boxes.rooms.iter().map(|&rect| Room::new(rect, grid)).collect();
        let layout = Layout { rooms, displays: boxes.displays, pipes, starters: starts.len() };
        Ok(Self {
            grid: grid.clone(),
            layout,
            literals,
            doors,
            ports,
            last_headings,
            starts,
            input_pipe,
            output_pipe,
        })
    }

    /// The pipe that `s` at `cell` uses.
    pub fn nearest_outgoing(&self, room: u32, cell: Point) -> Option<u32> {
        let distance = |&pipe: &u32| self.layout.pipes[pipe as usize].cells[0].distance(cell);
        self.doors[room as usize].outgoing.iter().copied().min_by_key(distance)
    }

    /// The pipe that `r` or `q` at `cell` uses.
    pub fn nearest_incoming(&self, room: u32, cell: Point) -> Option<u32> {
        let distance = |&pipe: &u32| self.layout.pipes[pipe as usize].last().distance(cell);
        self.doors[room as usize].incoming.iter().copied().min_by_key(distance)
    }
}

fn find_starts(grid: &Grid, rooms: &[Rect]) -> Result<Vec<(Point, u32)>, Refusal> {
    let mut starts = Vec::new();
    for (index, room) in (0..).zip(rooms) {
        let mut marks = room.find_inside(grid, b'@');
        starts.extend(marks.next().map(|cell| (cell, index)));
        if let Some(second) = marks.next() {
            return refuse(
                "room has multiple '@'s — rooms start with at most one little man",
                second,
            );
        }
    }
    starts.sort_by_key(|(cell, _)| cell.reading_order());
    if starts.is_empty() {
        return refuse("program has no '@' spawn marker — place an '@' inside a room", None);
    }
    Ok(starts)
}

/// The pipe out of the input room, and the pipe into the output room.
fn find_io_pipes(
    grid: &Grid,
    rooms: &[Rect],
    doors: &[Doors],
) -> Result<[Option<u32>; 2], Refusal> {
    let mut found = [None, None];
    for (rect, doors) in rooms.iter().zip(doors).filter(|(rect, _)| rect.interior_size() == (1, 1))
    {
        let glyph = grid.at(Point { x: rect.min.x + 1, y: rect.min.y + 1 });
        let (slot, name, right_way, wrong_way, [flow, wrong_flow, kind]) = match glyph {
            b'I' => (0, "input", &doors.outgoing, &doors.incoming, ["out of", "into", "outgoing"]),
            b'O' => (1, "output", &doors.incoming, &doors.outgoing, ["into", "out of", "incoming"]),
            _ => continue,
        };
        let message = if found[slot].replace(right_way.first().copied()).is_some() {
            let glyph = char::from(glyph);
            format!(
                "program has more than one {name} room — only one 3x3 room may contain '{glyph}'"
            )
        } else if !wrong_way.is_empty() {
            format!(
                "a pipe flows {wrong_flow} the {name} room — the {name} room's pipe must flow \
                 {flow} it"
            )
        } else if right_way.len() > 1 {
            format!("the {name} room has more than one {kind} pipe — connect exactly one")
        } else {
            continue;
        };
        return refuse(message, rect.min);
    }
    Ok(found.map(Option::flatten))
}
