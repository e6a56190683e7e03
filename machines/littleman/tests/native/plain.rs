//! The language as it is defined, slot by slot and cell by cell, with no thought for speed. It
//! takes the boxes and the pipes' paths from the loader.

use tracedb_littleman::shared::{Counts, Layout, ManView, PipeEnd, Screen, View};
use tracedb_littleman::{Grid, Heading, Point};

use crate::common::State;

pub struct Plain {
    grid: Grid,
    layout: Layout,
    tick: u64,
    men: Vec<ManView>,
    men_created: u64,
    next_id: u32,
    free_ids: Vec<u32>,
    pipes: Vec<Vec<Option<i64>>>,
    screens: Vec<Screen>,
    inputs: Vec<i64>,
    inputs_read: usize,
    outputs: Vec<i64>,
    pub fault: Option<(&'static str, Point)>,
    pub is_done: bool,
}

fn turned(heading: Heading, quarters: usize) -> Heading {
    Heading::ALL[(heading as usize + quarters) % 4]
}

fn arrow(glyph: u8) -> Heading {
    Heading::ALL[b">v<^".iter().position(|&it| it == glyph.to_ascii_lowercase()).unwrap()]
}

impl Plain {
    /// Starts from tick 0 of another engine, with all input released.
    pub fn new(view: &dyn View, inputs: Vec<i64>) -> Self {
        let layout = view.layout().clone();
        let ids = layout.starters + layout.rooms.len() + layout.displays.len() + layout.pipes.len();
        Self {
            grid: view.grid().clone(),
            tick: 0,
            men: view.men(),
            men_created: layout.starters as u64,
            next_id: ids as u32,
            free_ids: Vec::new(),
            pipes: layout.pipes.iter().map(|pipe| vec![None; pipe.cells.len()]).collect(),
            screens: view.screens().to_vec(),
            inputs,
            inputs_read: 0,
            outputs: Vec::new(),
            fault: None,
            is_done: false,
            layout,
        }
    }

    pub fn state(&self) -> State {
        let held = |slots: &Vec<Option<i64>>| {
            (0..).zip(slots).filter_map(|(at, it)| Some((at, (*it)?))).collect()
        };
        State {
            tick: self.tick,
            men: self.men.clone(),
            pipes: self.pipes.iter().map(held).collect(),
            screens: self.screens.clone(),
            counts: Counts {
                men: self.men.iter().filter(|man| !man.halted).count() as u64,
                inputs: self.inputs_read as u64,
                outputs: self.outputs.len() as u64,
                last_output: self.outputs.last().copied(),
            },
        }
    }

    pub fn step(&mut self) {
        self.tick += 1;
        self.free_ids
            .extend(self.men.iter().filter(|man| man.halted && man.id != 0).map(|man| man.id));
        self.men.retain(|man| !man.halted);

        let mut is_still = true;
        for slots in &mut self.pipes {
            for slot in (1..slots.len()).rev() {
                if slots[slot].is_none() && slots[slot - 1].is_some() {
                    slots.swap(slot, slot - 1);
                    is_still = false;
                }
            }
        }
        for pipe in 0..self.pipes.len() {
            if self.feeds_output(pipe) {
                let value = self.take(pipe);
                self.outputs.extend(value);
            }
            let is_input = self.is_marked(self.layout.pipes[pipe].from, b'I');
            if is_input && self.pipes[pipe][0].is_none() && self.inputs_read < self.inputs.len() {
                self.pipes[pipe][0] = Some(self.inputs[self.inputs_read]);
                self.inputs_read += 1;
                is_still = false;
            }
        }
        self.fault = self.men.iter().find(|man| self.is_on_wall(man)).map(|man| ("wall", man.pos));
        (0..self.screens.len()).for_each(|display| self.feed_display(display));

        let mut moves = Vec::new();
        for index in 0..self.men.len() {
            moves.push(self.fault.is_none() && !self.men[index].halted && self.act(index));
        }
        if self.fault.is_some() {
            return self.men.iter_mut().for_each(|man| man.halted = true);
        }
        self.move_men(&moves);

        let owes = |pipe: usize| {
            let is_awaited = self.feeds_output(pipe)
                || matches!(self.layout.pipes[pipe].to, PipeEnd::Display(_));
            is_awaited && self.pipes[pipe].iter().any(Option::is_some)
        };
        self.is_done = self.men.iter().all(|man| man.halted)
            && !(0..self.pipes.len()).any(owes)
            && (is_still || self.screens.is_empty());
    }

    fn is_marked(&self, room: u32, glyph: u8) -> bool {
        let rect = self.layout.rooms[room as usize].rect;
        rect.interior_size() == (1, 1)
            && self.grid.at(Point { x: rect.min.x + 1, y: rect.min.y + 1 }) == glyph
    }

    fn feeds_output(&self, pipe: usize) -> bool {
        matches!(self.layout.pipes[pipe].to, PipeEnd::Room(room) if self.is_marked(room, b'O'))
    }

    fn is_wall(&self, room: u32, Point { x, y }: Point) -> bool {
        let rect = self.layout.rooms[room as usize].rect;
        x == rect.min.x || x == rect.max.x || y == rect.min.y || y == rect.max.y
    }

    fn is_on_wall(&self, man: &ManView) -> bool {
        self.is_wall(man.room, man.pos)
    }

    fn take(&mut self, pipe: usize) -> Option<i64> {
        self.pipes[pipe].last_mut().unwrap().take()
    }

    fn last_cell(&self, pipe: usize) -> Point {
        *self.layout.pipes[pipe].cells.last().unwrap()
    }

    fn feed_display(&mut self, display: usize) {
        for port in [Heading::South, Heading::East, Heading::North] {
            let is_port = |&pipe: &usize| {
                self.layout.pipes[pipe].to == PipeEnd::Display(display as u32)
                    && arrow(self.grid.at(self.last_cell(pipe))) == port
            };
            let pipe = (0..self.pipes.len()).find(is_port);
            let Some(value) = pipe.and_then(|pipe| self.take(pipe)) else { continue };
            let screen = &mut self.screens[display];
            let area = screen.back.len();
            let fault = match port {
                Heading::South if !(0..area as i64).contains(&value) => "display-addr",
                Heading::East if !(0..16).contains(&value) => "display-value",
                Heading::North if !(0..2).contains(&value) => "display-swap",
                _ => "",
            };
            if !fault.is_empty() {
                self.fault.get_or_insert((fault, self.layout.displays[display].min));
                return;
            }
            if port == Heading::South {
                screen.cursor = value as u32;
            } else if port == Heading::East {
                screen.back[screen.cursor as usize] = value as u8;
                screen.cursor = (screen.cursor + 1) % area as u32;
            } else {
                (screen.front, screen.frames) = (screen.back.clone(), screen.frames + 1);
                if value == 0 {
                    (screen.back, screen.cursor) = (vec![0; area], 0);
                }
            }
        }
    }

    /// The digits so far, if the man is in a literal that lies along his way, past its opener.
    fn digits_behind(&self, man: &ManView) -> Option<String> {
        let line = |heading| {
            let cells = std::iter::successors(Some(man.pos), |cell| Some(cell.towards(heading)));
            let cells = cells.skip(1).take_while(|&cell| !self.is_wall(man.room, cell));
            cells.map(|cell| char::from(self.grid.at(cell))).collect::<String>()
        };
        let (behind, ahead) = (line(turned(man.heading, 2)), line(man.heading));
        let is_on_backtick = self.grid.at(man.pos) == b'`';
        let (before, after) = (behind.matches('`').count(), ahead.matches('`').count());
        // Backticks pair from the left and from the top.
        let is_inside = match man.heading {
            Heading::East | Heading::South => before % 2 == 1 && (is_on_backtick || after > 0),
            _ => (after + usize::from(is_on_backtick)) % 2 == 1 && before > 0,
        };
        let digits = behind.split('`').next().unwrap().chars().rev().filter(char::is_ascii_digit);
        is_inside.then(|| digits.collect())
    }

    /// Runs one instruction, and returns whether the man wants to move.
    fn act(&mut self, index: usize) -> bool {
        let mut man = self.men[index];
        let ManView { a, b, backpack, .. } = man;
        let (wide_a, wide_b) = (i128::from(a), i128::from(b));
        let floor = || (wide_a * wide_b.signum()).div_euclid(wide_b.abs());
        let mut quarters = 0;
        match self.grid.at(man.pos) {
            b' ' | b'.' | b'@' => {}
            b'0'..=b'9' if self.digits_behind(&man).is_some() => {}
            digit @ b'0'..=b'9' => man.a = i64::from(digit - b'0'),
            b'`' => man.a = self.digits_behind(&man).and_then(|it| it.parse().ok()).unwrap_or(a),
            b'M' => man.b = a,
            b'W' => (man.a, man.b) = (b, a),
            b'N' => man.a = -wide_a as i64,
            b'+' => man.a = (wide_a + wide_b) as i64,
            b'-' => man.a = (wide_a - wide_b) as i64,
            b'*' => man.a = (wide_a * wide_b) as i64,
            b'&' => man.a = a & b,
            b'|' => man.a = a | b,
            b'~' => man.a = a ^ b,
            b'/' if b == 0 => (man.a, man.b) = (0, a),
            b'/' => (man.a, man.b) = (floor() as i64, (wide_a - floor() * wide_b) as i64),
            b'%' => man.a = if b == 0 { 0 } else { (wide_a - floor() * wide_b) as i64 },
            b'{' => man.a = if (0..64).contains(&b) { (wide_a << b) as i64 } else { 0 },
            b'}' => man.a = if b < 0 { 0 } else { (wide_a >> b.min(100)) as i64 },
            glyph @ (b'>' | b'<' | b'^' | b'v' | b'V') => man.heading = arrow(glyph),
            b'X' => quarters = [3, 0, 1][(a.signum() + 1) as usize],
            b'b' => man.backpack = a,
            b'm' => man.backpack = backpack.wrapping_sub(1),
            b']' => man.backpack = backpack.div_euclid(2),
            b'd' => quarters = usize::from(backpack > 0),
            b'a' => quarters = 3 * usize::from(backpack > 0),
            b'x' => quarters = if backpack % 2 == 0 { 3 } else { 1 },
            b'H' => man.halted = true,
            b'Y' => {
                self.split(man);
                quarters = 1;
            }
            glyph @ (b's' | b'S' | b'r' | b'R' | b'U' | b'q') => {
                if self.use_pipes(glyph, &mut man).is_none() {
                    return false;
                }
            }
            _ => self.fault = Some(("bad-op", man.pos)),
        }
        self.men[index] = ManView { heading: turned(man.heading, quarters), ..man };
        true
    }

    /// `None` if the man is blocked.
    fn use_pipes(&mut self, glyph: u8, man: &mut ManView) -> Option<()> {
        let is_sending = matches!(glyph, b's' | b'S');
        let mut ends: Vec<(usize, Point)> = Vec::new();
        for (index, pipe) in self.layout.pipes.iter().enumerate() {
            if is_sending && pipe.from == man.room {
                ends.push((index, pipe.cells[0]));
            } else if !is_sending && pipe.to == PipeEnd::Room(man.room) {
                ends.push((index, self.last_cell(index)));
            }
        }
        if ends.is_empty() {
            self.fault = Some(("no-pipe", man.pos));
            return None;
        }
        ends.sort_by_key(|(_, end)| (end.y, end.x));
        if glyph.is_ascii_lowercase() {
            ends.sort_by_key(|(_, end)| (end.x - man.pos.x).abs() + (end.y - man.pos.y).abs());
            ends.truncate(1);
        }
        if is_sending {
            ends.iter().all(|&(pipe, _)| self.pipes[pipe][0].is_none()).then_some(())?;
            ends.iter().for_each(|&(pipe, _)| self.pipes[pipe][0] = Some(man.a));
        } else if glyph == b'q' {
            man.backpack = self.pipes[ends[0].0].iter().flatten().count() as i64;
        } else {
            let (value, end) =
                ends.iter().find_map(|&(pipe, end)| Some((self.take(pipe)?, end)))?;
            man.a = value;
            if glyph == b'U' {
                man.heading = arrow(self.grid.at(end));
            }
        }
        Some(())
    }

    fn split(&mut self, parent: ManView) {
        let heading = turned(parent.heading, 3);
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.next_id += 1;
            self.next_id - 1
        });
        let pos = parent.pos.towards(heading);
        let mut child = ManView { number: Some(self.men_created), id, pos, heading, ..parent };
        self.men_created += 1;
        if self.is_on_wall(&child) {
            self.fault = Some(("wall", pos));
        }
        if let Some(other) = self.men.iter_mut().find(|man| man.pos == pos && !man.halted) {
            (other.halted, child.halted) = (true, true);
        }
        self.men.push(child);
    }

    fn move_men(&mut self, moves: &[bool]) {
        let goal = |(index, man): (usize, &ManView)| {
            let goal = if moves.get(index) == Some(&true) {
                man.pos.towards(man.heading)
            } else {
                man.pos
            };
            (!man.halted).then_some((man.pos, goal))
        };
        let ways: Vec<_> = self.men.iter().enumerate().map(goal).collect();
        for (man, way) in self.men.iter_mut().zip(&ways) {
            let Some((from, to)) = *way else { continue };
            let mut others = ways.iter().flatten().filter(|(other_from, _)| *other_from != from);
            man.halted = others.any(|&(other_from, other_to)| {
                other_to == to || (other_from, other_to) == (to, from)
            });
            man.pos = if man.halted { from } else { to };
        }
    }
}
