//! Seeded programs: rooms and displays joined by pipes, with men who tend to stay off the walls.

use std::collections::{HashMap, VecDeque};

use fastrand::Rng;
use tracedb_littleman::Frames;
use tracedb_model::testing::Collected;
use tracedb_model::{Depth, Frame, kinds};

use super::{Job, native, outputs};

type Cell = (i32, i32);
const STEPS: [(Cell, u8); 4] = [((1, 0), b'>'), ((0, 1), b'v'), ((-1, 0), b'<'), ((0, -1), b'^')];
const EDGE_VALUES: [i64; 8] = [0, 1, -1, 63, 64, i64::MAX, i64::MIN, (1 << 53) + 1];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Room,
    Input,
    Output,
    Display,
}

#[derive(Clone, Copy)]
struct Shape {
    kind: Kind,
    min: Cell,
    max: Cell,
    can_send: bool,
    can_receive: bool,
    feeds_display: bool,
}

impl Shape {
    fn holds(&self, (x, y): Cell) -> bool {
        (self.min.0..=self.max.0).contains(&x) && (self.min.1..=self.max.1).contains(&y)
    }
}

struct Canvas {
    rng: Rng,
    size: Cell,
    cells: HashMap<Cell, u8>,
    boxes: Vec<Shape>,
}

impl Canvas {
    fn pick(&mut self, glyphs: &str) -> u8 {
        glyphs.as_bytes()[self.rng.usize(..glyphs.len())]
    }

    fn add_box(&mut self, kind: Kind, (width, height): Cell, gap: i32) {
        for _ in 0..20 {
            let min = (
                self.rng.i32(0..self.size.0 - width - 1),
                self.rng.i32(0..self.size.1 - height - 1),
            );
            let max = (min.0 + width + 1, min.1 + height + 1);
            let is_apart = |other: &Shape| {
                max.0 + gap < other.min.0
                    || other.max.0 + gap < min.0
                    || max.1 + gap < other.min.1
                    || other.max.1 + gap < min.1
            };
            if self.boxes.iter().all(is_apart) {
                let (can_send, can_receive, feeds_display) = (false, false, false);
                self.boxes.push(Shape { kind, min, max, can_send, can_receive, feeds_display });
                return;
            }
        }
    }

    fn draw_walls(&mut self, Shape { kind, min, max, .. }: Shape) {
        let [across, down] = if kind == Kind::Display { *b"=:" } else { *b"-|" };
        for (x, y) in (min.0..=max.0).flat_map(|x| (min.1..=max.1).map(move |y| (x, y))) {
            let glyph = match (x == min.0 || x == max.0, y == min.1 || y == max.1, kind) {
                (true, true, _) => b'+',
                (false, true, _) => across,
                (true, false, _) => down,
                (false, false, Kind::Input) => b'I',
                (false, false, Kind::Output) => b'O',
                (false, false, _) => b' ',
            };
            self.cells.insert((x, y), glyph);
        }
    }

    /// A border cell on the side that `STEPS[side]` leaves by.
    fn door(&mut self, Shape { min, max, .. }: Shape, side: usize) -> Cell {
        let (x, y) = (self.rng.i32(min.0 + 1..max.0), self.rng.i32(min.1 + 1..max.1));
        [(max.0, y), (x, max.1), (min.0, y), (x, min.1)][side]
    }

    /// Lays a shortest pipe between two doors, if there is room.
    fn add_pipe(&mut self, from: usize, to: usize, entry_side: usize) -> Option<()> {
        let go = |cell: Cell, side: usize| (cell.0 + STEPS[side].0.0, cell.1 + STEPS[side].0.1);
        let exit_side = self.rng.usize(..4);
        let first = go(self.door(self.boxes[from], exit_side), exit_side);
        let last = go(self.door(self.boxes[to], entry_side), entry_side);
        let second = go(first, exit_side);
        let is_free = |cell: Cell| {
            let is_near =
                (-2..self.size.0 + 2).contains(&cell.0) && (-2..self.size.1 + 2).contains(&cell.1);
            is_near && !self.cells.contains_key(&cell)
        };
        (is_free(first) && is_free(second) && first != last).then_some(())?;
        let mut arrivals = HashMap::from([(first, exit_side), (second, exit_side)]);
        let mut queue = VecDeque::from([second]);
        while !arrivals.contains_key(&last) {
            let cell = queue.pop_front()?;
            for side in 0..4 {
                let is_bend = side != arrivals[&cell];
                let is_false_start =
                    is_bend && self.boxes.iter().any(|it| it.holds(go(cell, (side + 2) % 4)));
                if is_free(go(cell, side))
                    && !is_false_start
                    && !arrivals.contains_key(&go(cell, side))
                {
                    arrivals.insert(go(cell, side), side);
                    queue.push_back(go(cell, side));
                }
            }
        }
        let (mut cell, mut leaving) = (last, (entry_side + 2) % 4);
        loop {
            let arriving = arrivals[&cell];
            let is_arrow = cell == first || cell == last || arriving != leaving;
            self.cells.insert(cell, if is_arrow { STEPS[leaving].1 } else { b"-|"[leaving % 2] });
            if cell == first {
                break;
            }
            (cell, leaving) = (go(cell, (arriving + 2) % 4), arriving);
        }
        self.boxes[from].can_send = true;
        self.boxes[from].feeds_display |= self.boxes[to].kind == Kind::Display;
        self.boxes[to].can_receive = true;
        Some(())
    }

    fn add_pipes(&mut self) {
        let rooms: Vec<_> =
            (0..self.boxes.len()).filter(|&at| self.boxes[at].kind == Kind::Room).collect();
        for index in 0..self.boxes.len() {
            let sides = match self.boxes[index].kind {
                Kind::Display => [1, 2, 3].into_iter().filter(|_| self.rng.u8(..5) > 0).collect(),
                Kind::Room => (0..self.rng.usize(..4)).map(|_| self.rng.usize(..4)).collect(),
                Kind::Input | Kind::Output => vec![self.rng.usize(..4)],
            };
            for side in sides {
                (0..8).find_map(|_| {
                    let room = rooms[self.rng.usize(..rooms.len())];
                    let is_input = self.boxes[index].kind == Kind::Input;
                    let (from, to) = if is_input { (index, room) } else { (room, index) };
                    (from != to).then(|| self.add_pipe(from, to, side))?
                });
            }
        }
    }

    /// Arrows lead clockwise along the walls. In a padded room every cell there is an arrow.
    fn furnish(&mut self, room: Shape, palette: &Palette) {
        let is_tame = room.feeds_display && self.rng.u8(..8) > 0;
        let mut straight =
            if is_tame { "0101 .b" } else { "0123456789MMWN+-*&|~/%{}bm]  ." }.to_owned();
        straight += &(" ".repeat(palette.spaces) + &"H".repeat(palette.halts));
        if room.can_send {
            straight += &"ssS".repeat(palette.transfers);
        }
        if room.can_receive && self.rng.u8(..3) > u8::from(is_tame) {
            straight += &["rRRq", "Rq"][self.rng.usize(..2)].repeat(palette.transfers.div_ceil(2));
        }
        let mut turning = format!("><^vVXdaxXx{}", palette.extras);
        turning += if room.can_receive { "U" } else { "" };

        let is_padded = self.rng.u8(..3) > 0;
        let (left, top, right, bottom) =
            (room.min.0 + 1, room.min.1 + 1, room.max.0 - 1, room.max.1 - 1);
        for (x, y) in (left..=right).flat_map(|x| (top..=bottom).map(move |y| (x, y))) {
            let sides = [
                y == top && x < right,
                x == right && y < bottom,
                y == bottom && x > left,
                x == left,
            ];
            let is_corner = (x == left || x == right) && (y == top || y == bottom);
            let glyph = match sides.iter().position(|&is_on| is_on) {
                Some(side) if is_corner => STEPS[side].1,
                Some(side) if is_padded => STEPS[(side + usize::from(self.rng.u8(..4) > 0)) % 4].1,
                Some(_) if self.rng.u8(..25) > 0 => self.pick(&straight),
                _ if self.rng.u8(..3) == 0 => self.pick(&turning),
                _ => self.pick(&straight),
            };
            self.cells.insert((x, y), glyph);
        }
        if !is_tame && right - left > 5 && self.rng.u8(..3) == 0 {
            let (x, y) = (self.rng.i32(left + 1..right - 4), self.rng.i32(top..=bottom));
            for (x, glyphs) in (x..).zip(["`", "0123456789", "19 ", "05 ", "`"]) {
                let glyph = self.pick(glyphs);
                self.cells.insert((x, y), glyph);
            }
        }
        if self.rng.u8(..10) > 0 {
            let is_inside = is_padded && right - left > 1 && bottom - top > 1;
            let y = if is_inside { self.rng.i32(top + 1..bottom) } else { top };
            self.cells.insert((left + 1, y), b'@');
        }
    }

    /// Scribbles on the program, which mostly gives a load error.
    fn damage(&mut self) {
        let mut drawn: Vec<_> = self.cells.keys().copied().collect();
        drawn.sort_unstable();
        let themes = ["><^v><^v><^v-|+ ``@=:IOrsx9", "><^v", "``` 9", "@"];
        let (glyphs, box_odds) = (themes[self.rng.usize(..4)], [1, 6, 50, 50][self.rng.usize(..4)]);
        for _ in 0..self.rng.usize(1..8) {
            let (x, y) = drawn[self.rng.usize(..drawn.len())];
            let cell = (x + self.rng.i32(-1..=1), y + self.rng.i32(-1..=1));
            if self.rng.u8(..box_odds) == 0 {
                let kind =
                    [Kind::Room, Kind::Display, Kind::Input, Kind::Output][self.rng.usize(..4)];
                let max = (cell.0 + self.rng.i32(2..4), cell.1 + 2);
                self.draw_walls(Shape { kind, min: cell, max, ..self.boxes[0] });
            } else {
                let glyph = self.pick(glyphs);
                self.cells.insert(cell, glyph);
            }
        }
    }

    fn text(&self) -> String {
        let glyph = |x, y| char::from(self.cells.get(&(x, y)).copied().unwrap_or(b' '));
        let row = |y| (-3..self.size.0 + 6).map(|x| glyph(x, y)).collect::<String>();
        (-3..self.size.1 + 6).map(|y| row(y).trim_end().to_owned() + "\n").collect()
    }
}

/// The mix of instructions in one program.
struct Palette {
    halts: usize,
    spaces: usize,
    transfers: usize,
    extras: &'static str,
}

/// What a program is likely to do.
#[derive(Clone, Copy, PartialEq)]
enum Bent {
    Anything,
    FailToLoad,
    Draw,
    Halt,
}

fn program(rng: &mut Rng, bent: Bent) -> String {
    let size = (rng.i32(18..44), rng.i32(14..28));
    let mut canvas = Canvas { rng: rng.fork(), size, cells: HashMap::new(), boxes: Vec::new() };
    let gap = if bent == Bent::Draw { 3 } else { rng.i32(0..3) };
    for _ in 0..rng.usize(1..6) {
        canvas.add_box(Kind::Room, (rng.i32(3..13), rng.i32(2..9)), gap);
    }
    for kind in [Kind::Input, Kind::Output] {
        canvas.add_box(kind, (1, 1), gap);
    }
    for _ in 0..if bent == Bent::Draw { 1 } else { [0, 0, 0, 1, 1, 2][rng.usize(..6)] } {
        canvas.add_box(Kind::Display, (rng.i32(1..4), rng.i32(1..3)), gap);
    }
    canvas.boxes.clone().into_iter().for_each(|rect| canvas.draw_walls(rect));
    canvas.add_pipes();
    let palette = Palette {
        halts: if bent == Bent::Halt { 6 } else { 0 },
        spaces: [0, 0, 0, 40][rng.usize(..4)],
        transfers: [2, 4, 8][rng.usize(..3)],
        extras: ["", "", "H", "HHHH", "Y", "YYH", "YYYYYY", "YYYYYY?"][rng.usize(..8)],
    };
    for room in canvas.boxes.clone().into_iter().filter(|rect| rect.kind == Kind::Room) {
        canvas.furnish(room, &palette);
    }
    if bent == Bent::FailToLoad {
        canvas.damage();
    }
    canvas.text()
}

/// Cuts `items` into rounds at random places.
fn rounds<T: Clone>(rng: &mut Rng, items: &[T], count: usize) -> Vec<Vec<T>> {
    let mut cuts: Vec<_> =
        (1..count).map(|_| rng.usize(..=items.len())).chain([0, items.len()]).collect();
    cuts.sort_unstable();
    cuts.windows(2).map(|cut| items[cut[0]..cut[1]].to_vec()).collect()
}

fn joined(rounds: &[Vec<String>]) -> String {
    rounds.iter().map(|round| round.join(" ")).collect::<Vec<_>>().join(" / ")
}

/// A program with input. Half are judged against about what they do unjudged.
pub fn job(seed: u64, limit: u64) -> Job {
    let rng = &mut Rng::with_seed(seed);
    let round_count = rng.usize(1..4);
    let value = |rng: &mut Rng| match rng.u8(..4) {
        0 => EDGE_VALUES[rng.usize(..EDGE_VALUES.len())],
        1 => rng.i64(..),
        _ => rng.i64(-3..12),
    };
    let values: Vec<_> = (0..rng.usize(..40)).map(|_| value(rng).to_string()).collect();
    let input = joined(&rounds(rng, &values, round_count));
    let bent = [Bent::FailToLoad, Bent::Draw, Bent::Halt].get(seed as usize % 6).copied();
    let mut tries = (0..20).map(|_| {
        let program = program(rng, bent.unwrap_or(Bent::Anything));
        let job = Job { limit: Some(limit), ..Job::new(&program, &input) };
        (job.record(&native, Depth::Signals).0, job)
    });
    let first = tries.next().unwrap();
    let draws = |(run, _): &(Collected, Job)| run.events_of(kinds::FRAME).count() > 1;
    let (run, mut job) = match bent {
        Some(Bent::Draw) if !draws(&first) => tries.find(draws).unwrap_or(first),
        _ if rng.bool() => return first.1,
        _ => first,
    };

    let mut expected = outputs(&run);
    let rows = |payload: &[u8]| {
        let frame = Frame::from_bytes(payload).unwrap();
        let row = |row: &[u8]| row.iter().map(|pixel| format!("{pixel:x}")).collect::<String>();
        frame.raw().chunks(frame.width as usize).map(row).collect::<Vec<_>>()
    };
    let mut frames: Vec<_> =
        run.events_of(kinds::FRAME).map(|event| rows(&event.payload)).collect();
    match rng.u8(..8) {
        0 => expected.insert(rng.usize(..=expected.len()), "77".to_owned()),
        1 => expected.truncate(rng.usize(..=expected.len())),
        2 => frames.truncate(rng.usize(..=frames.len())),
        3 if !frames.is_empty() => {
            let wrong = rng.usize(..frames.len());
            frames[wrong][0].replace_range(..1, "f");
        }
        4 => frames.extend(frames.first().cloned()),
        5 => {
            frames.truncate(1);
            expected.push("77".to_owned());
        }
        _ => {}
    }
    job.expected = (rng.u8(..8) > 0).then(|| joined(&rounds(rng, &expected, round_count)));
    job.frames = (rng.u8(..4) > 0).then(|| -> Frames { rounds(rng, &frames, round_count) });
    job
}

/// A damaged program, for the loader.
pub fn damaged_job(seed: u64) -> Job {
    Job { limit: Some(0), ..Job::new(&program(&mut Rng::with_seed(seed), Bent::FailToLoad), "") }
}
