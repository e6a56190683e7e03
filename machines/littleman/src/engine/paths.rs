//! The program as a graph with a node for each cell and heading, built as men walk it.

use std::hint::select_unpredictable as pick;

use rustc_hash::FxHashMap;

use crate::load::Program;
use crate::{Heading, Point};

pub(super) const NOBODY: u32 = u32::MAX;
/// The most ticks in one leap.
pub(super) const LEAP_TICKS_MAX: u8 = 127;
const NO_NODE: u32 = u32::MAX;

/// Those up to [`Op::LAST_PRIVATE`] touch nothing but the man himself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Op {
    /// Nothing, or an arrow: the next node has the new heading.
    Walk,
    Load,
    Copy,
    Swap,
    Negate,
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Pack,
    Decrement,
    Halve,
    TurnBySign,
    RightIfPacked,
    LeftIfPacked,
    TurnByParity,

    Send,
    Receive,
    SendAll,
    ReceiveAny,
    ReceiveAndTurn,
    Count,
    Halt,
    Split,
    NoPipe,
    Unknown,
    Wall,
    /// Not yet decoded.
    Unbuilt,
}

impl Op {
    const LAST_PRIVATE: Self = Self::TurnByParity;

    #[inline]
    pub fn is_private(self) -> bool {
        self <= Self::LAST_PRIVATE
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(super) struct Node {
    /// A literal, a pipe, or the node on the right of a branch.
    pub argument: i64,
    /// The node one cell on.
    next: u32,
    /// The first node from `next` on that is no [`Op::Walk`], or the node on the left of a branch.
    far: u32,
    pub cell: Point,
    /// The index of its cell among those that men have reached.
    pub spot: u32,
    far_ticks: u8,
    pub op: Op,
    /// The heading with which a man arrives.
    pub heading: Heading,
}

/// Where a man goes after an instruction: to `next` in one tick, and so to `far` in `far_ticks`.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub next: u32,
    pub far: u32,
    pub far_ticks: u64,
}

impl Exit {
    #[inline]
    pub fn to(next: u32) -> Self {
        Self { next, far: next, far_ticks: 1 }
    }
}

impl Node {
    #[inline]
    pub fn exit(&self) -> Exit {
        Exit { next: self.next, far: self.far, far_ticks: self.far_ticks.into() }
    }
}

/// A man's place, heading and registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Body {
    pub node: u32,
    pub a: i64,
    pub b: i64,
    pub backpack: i64,
}

impl Body {
    /// Runs a private instruction, without moving. Any other gives `None`.
    #[inline(always)]
    pub fn compute(&mut self, node: &Node) -> Option<Exit> {
        let Self { a, b, backpack, .. } = *self;
        let straight = node.next;
        let right = node.argument as u32;
        let left = node.far;
        let to = |next| Some(Exit::to(next));
        match node.op {
            Op::Walk => {}
            Op::Load => self.a = node.argument,
            Op::Copy => self.b = a,
            Op::Swap => {
                self.a = b;
                self.b = a;
            }
            Op::Negate => self.a = a.wrapping_neg(),
            Op::Add => self.a = a.wrapping_add(b),
            Op::Subtract => self.a = a.wrapping_sub(b),
            Op::Multiply => self.a = a.wrapping_mul(b),
            Op::And => self.a = a & b,
            Op::Or => self.a = a | b,
            Op::Xor => self.a = a ^ b,
            Op::Divide => (self.a, self.b) = if b == 0 { (0, a) } else { floor_divide(a, b) },
            Op::Remainder => self.a = if b == 0 { 0 } else { floor_divide(a, b).1 },
            Op::ShiftLeft => self.a = if (0..64).contains(&b) { a << b } else { 0 },
            Op::ShiftRight => self.a = if b < 0 { 0 } else { a >> b.min(63) },
            Op::Pack => self.backpack = a,
            Op::Decrement => self.backpack = backpack.wrapping_sub(1),
            Op::Halve => self.backpack = backpack >> 1,
            Op::TurnBySign => return to(pick(a == 0, straight, pick(a > 0, right, left))),
            Op::RightIfPacked => return to(pick(backpack > 0, right, straight)),
            Op::LeftIfPacked => return to(pick(backpack > 0, left, straight)),
            Op::TurnByParity => return to(pick(backpack & 1 == 1, right, left)),
            _ => return None,
        }
        Some(node.exit())
    }
}

/// The quotient rounded down, and the remainder, which has the divisor's sign.
#[inline]
fn floor_divide(a: i64, b: i64) -> (i64, i64) {
    let quotient = a.wrapping_div(b);
    let remainder = a.wrapping_rem(b);
    if remainder != 0 && (remainder < 0) != (b < 0) {
        (quotient - 1, remainder + b)
    } else {
        (quotient, remainder)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Paths {
    pub nodes: Vec<Node>,
    /// For each spot, the index of the man of a crowd who stands there, or [`NOBODY`].
    pub occupants: Vec<u32>,
    /// For each spot, the node of each heading.
    nodes_by_spot: Vec<[u32; 4]>,
    spots: FxHashMap<Point, u32>,
}

impl Paths {
    #[inline]
    pub fn cell_of(&self, node: u32) -> Point {
        self.nodes[node as usize].cell
    }

    pub fn occupant_of(&mut self, node: u32) -> &mut u32 {
        &mut self.occupants[self.nodes[node as usize].spot as usize]
    }

    /// The node of `cell`, which is inside `room` or on its wall.
    pub fn node_at(&mut self, program: &Program, room: u32, cell: Point, heading: Heading) -> u32 {
        let spot = *self.spots.entry(cell).or_insert_with(|| {
            self.occupants.push(NOBODY);
            self.nodes_by_spot.push([NO_NODE; 4]);
            self.occupants.len() as u32 - 1
        });
        let index = &mut self.nodes_by_spot[spot as usize][heading as usize];
        if *index == NO_NODE {
            *index = self.nodes.len() as u32;
            let is_inside = program.layout.rooms[room as usize].rect.has_inside(cell);
            let op = if is_inside { Op::Unbuilt } else { Op::Wall };
            let next = NO_NODE;
            let far = NO_NODE;
            self.nodes.push(Node { argument: 0, next, far, cell, spot, far_ticks: 1, op, heading });
        }
        *index
    }

    /// The node that a man reaches who leaves the cell of `node` towards `heading`.
    pub fn neighbour(&mut self, program: &Program, room: u32, node: u32, heading: Heading) -> u32 {
        self.node_at(program, room, self.cell_of(node).towards(heading), heading)
    }

    /// Decodes a node. Looking for a leap pays only if the man may take it.
    #[cold]
    pub fn build(&mut self, program: &Program, room: u32, index: u32, wants_leap: bool) {
        let mut node = self.nodes[index as usize];
        let cell = self.cell_of(index);
        let heading;
        (node.op, node.argument, heading) = decode(program, room, cell, node.heading);
        node.next = self.neighbour(program, room, index, heading);
        node.far = node.next;
        if (Op::TurnBySign..=Op::TurnByParity).contains(&node.op) {
            node.argument = self.neighbour(program, room, index, heading.right()).into();
            node.far = self.neighbour(program, room, index, heading.left());
        } else if wants_leap {
            let rect = program.layout.rooms[room as usize].rect;
            let mut cell = cell.towards(heading);
            let mut heading = heading;
            while node.far_ticks < LEAP_TICKS_MAX && rect.has_inside(cell) {
                let (Op::Walk, _, onward) = decode(program, room, cell, heading) else { break };
                cell = cell.towards(onward);
                heading = onward;
                node.far_ticks += 1;
            }
            if node.far_ticks > 1 {
                node.far = self.node_at(program, room, cell, heading);
            }
        }
        self.nodes[index as usize] = node;
    }
}

/// What a man who arrives with `heading` does at `cell`, and where he heads unless he branches.
#[inline]
fn decode(program: &Program, room: u32, cell: Point, heading: Heading) -> (Op, i64, Heading) {
    let doors = &program.doors[room as usize];
    let with_pipe = |op, pipe: Option<u32>| pipe.map_or((Op::NoPipe, 0), |pipe| (op, pipe.into()));
    let glyph = program.grid.at(cell);
    let (op, argument) = match glyph {
        b' ' | b'.' | b'@' => (Op::Walk, 0),
        b'>' => return (Op::Walk, 0, Heading::East),
        b'v' | b'V' => return (Op::Walk, 0, Heading::South),
        b'<' => return (Op::Walk, 0, Heading::West),
        b'^' => return (Op::Walk, 0, Heading::North),
        b'0'..=b'9' if program.literals.covers(&program.grid, cell, heading) => (Op::Walk, 0),
        b'0'..=b'9' => (Op::Load, (glyph - b'0').into()),
        b'`' => {
            program.literals.closed_at(cell, heading).map_or((Op::Walk, 0), |it| (Op::Load, it))
        }
        b's' => with_pipe(Op::Send, program.nearest_outgoing(room, cell)),
        b'r' => with_pipe(Op::Receive, program.nearest_incoming(room, cell)),
        b'q' => with_pipe(Op::Count, program.nearest_incoming(room, cell)),
        // With a single pipe there is nothing to choose.
        b'S' if doors.outgoing.len() > 1 => (Op::SendAll, 0),
        b'S' => with_pipe(Op::Send, doors.outgoing.first().copied()),
        b'R' if doors.incoming.len() > 1 => (Op::ReceiveAny, 0),
        b'R' => with_pipe(Op::Receive, doors.incoming.first().copied()),
        b'U' => with_pipe(Op::ReceiveAndTurn, doors.incoming.first().copied()),
        b'Y' => return (Op::Split, 0, heading.right()),
        _ => (plain_op(glyph), 0),
    };
    (op, argument, heading)
}

fn plain_op(glyph: u8) -> Op {
    match glyph {
        b'M' => Op::Copy,
        b'W' => Op::Swap,
        b'N' => Op::Negate,
        b'+' => Op::Add,
        b'-' => Op::Subtract,
        b'*' => Op::Multiply,
        b'&' => Op::And,
        b'|' => Op::Or,
        b'~' => Op::Xor,
        b'/' => Op::Divide,
        b'%' => Op::Remainder,
        b'{' => Op::ShiftLeft,
        b'}' => Op::ShiftRight,
        b'b' => Op::Pack,
        b'm' => Op::Decrement,
        b']' => Op::Halve,
        b'X' => Op::TurnBySign,
        b'd' => Op::RightIfPacked,
        b'a' => Op::LeftIfPacked,
        b'x' => Op::TurnByParity,
        b'H' => Op::Halt,
        _ => Op::Unknown,
    }
}
