//! The official engine's snapshots, read into the form that all engines share.

use std::collections::HashMap;
use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use tracedb_littleman::shared::{
    Counts, Fault, Layout, ManView, PipeEnd, PipePath, Rect, Room, Screen, View,
};
use tracedb_littleman::{Grid, Heading, Point};
use tracedb_model::{Error, Result, state_bytes};

/// Ids are reused, so they stay near the number of men, rooms and pipes.
const ID_MAX: u32 = 1 << 24;

/// What a call returns: a snapshot, or an error's `message` and `pos`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Reply {
    pub message: Option<String>,
    pub pos: Option<Point>,
    entities: Option<Entities>,
    output: Option<Vec<Int>>,
    halted: bool,
    reason: String,
    fatal: Option<Fatal>,
    pub step: u64,
    input_read: u64,
    output_settled: bool,
    frame_judge: FrameJudge,
}

/// An empty list is `null`.
#[derive(Debug, Deserialize)]
struct Entities {
    runners: Option<Vec<Runner>>,
    pipes: Option<Vec<PipeEntity>>,
    rooms: Option<Vec<RoomEntity>>,
    displays: Option<Vec<DisplayEntity>>,
}

#[derive(Debug, Deserialize)]
struct Runner {
    id: u32,
    pos: Point,
    dir: [i32; 2],
    halted: bool,
    a: Int,
    b: Int,
    backpack: Int,
}

#[derive(Debug, Deserialize)]
struct PipeEntity {
    path: Vec<Point>,
    values: Option<Vec<Held>>,
    src: u32,
    dst: u32,
}

#[derive(Debug, Deserialize)]
struct Held {
    index: u32,
    value: Int,
}

#[derive(Debug, Deserialize)]
struct RoomEntity {
    id: u32,
    min: Point,
    max: Point,
    runners: Option<Vec<u32>>,
}

#[derive(Debug, Deserialize)]
struct DisplayEntity {
    id: u32,
    min: Point,
    max: Point,
    front: Vec<u8>,
    back: Vec<u8>,
    cursor: u32,
    frames: u64,
}

#[derive(Debug, Deserialize)]
struct Fatal {
    reason: String,
    pos: Point,
    value: Option<Int>,
}

#[derive(Debug, Default, Deserialize)]
struct FrameJudge {
    matched: u64,
    mismatch: Option<de::IgnoredAny>,
}

/// The first build writes a 64-bit integer as a number, and later ones as a string.
#[derive(Clone, Copy, Debug)]
struct Int(i64);

impl<'de> Deserialize<'de> for Int {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct IntVisitor;
        impl Visitor<'_> for IntVisitor {
            type Value = Int;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a 64-bit integer")
            }

            fn visit_i64<E: de::Error>(self, int: i64) -> Result<Int, E> {
                Ok(Int(int))
            }

            fn visit_u64<E: de::Error>(self, int: u64) -> Result<Int, E> {
                int.try_into().map(Int).map_err(E::custom)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Int, E> {
                text.parse().map(Int).map_err(E::custom)
            }
        }
        deserializer.deserialize_any(IntVisitor)
    }
}

impl Reply {
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json)
            .map_err(|cause| Error::invalid(format!("its answer cannot be read: {cause}")))
    }
}

/// The state at one tick, with positions in the uncropped text.
#[derive(Debug, Default)]
pub(crate) struct Moment {
    grid: Grid,
    layout: Layout,
    /// For each room with no `Y`, the number of the only man that it can have.
    residents: Vec<Option<u64>>,
    pub state: State,
}

/// A snapshot holds the hash of these fields in their order, so `saved.shape` pins them.
#[derive(Debug, Default, serde::Serialize)]
#[cfg_attr(test, derive(serde::Deserialize))]
pub(crate) struct State {
    pub tick: u64,
    men: Vec<ManView>,
    pipes: Vec<Vec<(u32, i64)>>,
    pub screens: Vec<Screen>,
    pub inputs_read: u64,
    pub outputs: Vec<i64>,
    pub is_halted: bool,
    pub is_settled: bool,
    pub fault: Option<Fault>,
    pub frames_matched: u64,
    pub is_frame_wrong: bool,
}

impl State {
    pub fn hash(&self) -> [u8; 32] {
        blake3::hash(&state_bytes::encode(self)).into()
    }
}

fn misfit(what: &str) -> Error {
    Error::invalid(format!("its snapshot's {what} do not fit the program"))
}

impl Moment {
    /// Of a program that does not load.
    pub fn unloaded(grid: Grid) -> Self {
        Self { grid, ..Self::default() }
    }

    /// From the snapshot of tick 0.
    pub fn first(grid: Grid, reply: Reply) -> Result<Self> {
        let mut moment = Self::unloaded(grid);
        let entities = reply.entities.as_ref().ok_or_else(|| misfit("entities"))?;
        moment.layout = moment.read_layout(entities)?;
        moment.residents = vec![None; moment.layout.rooms.len()];
        for (number, man) in (0..).zip(moment.read_men(entities)?) {
            let can_split = moment.layout.rooms[man.room as usize].can_split;
            moment.residents[man.room as usize] = (!can_split).then_some(number);
        }
        moment.update(reply)?;
        Ok(moment)
    }

    /// Moves to another snapshot, and returns the state before. An error changes nothing.
    pub fn update(&mut self, reply: Reply) -> Result<State> {
        if let Some(message) = reply.message {
            return Err(Error::invalid(message));
        }
        let entities = reply.entities.ok_or_else(|| misfit("entities"))?;
        let men = self.read_men(&entities)?;

        let held = |pipe: PipeEntity| {
            pipe.values.into_iter().flatten().map(|held| (held.index, held.value.0)).collect()
        };
        let pipes: Vec<_> = entities.pipes.into_iter().flatten().map(held).collect();
        let screen = |DisplayEntity { front, back, cursor, frames, .. }| Screen {
            front,
            back,
            cursor,
            frames,
        };
        let screens: Vec<_> = entities.displays.into_iter().flatten().map(screen).collect();
        let fits = |(screen, rect): (&Screen, &Rect)| {
            let (width, height) = rect.interior_size();
            [screen.front.len(), screen.back.len()] == [width * height; 2]
        };
        if pipes.len() != self.layout.pipes.len() {
            return Err(misfit("pipes"));
        }
        let displays = &self.layout.displays;
        if screens.len() != displays.len() || !screens.iter().zip(displays).all(fits) {
            return Err(misfit("displays"));
        }

        let fault = match reply.fatal {
            Some(Fatal { reason, pos, value }) => {
                Some(Fault { reason, pos: self.place(pos), value: value.map(|value| value.0) })
            }
            None if reply.halted && reply.reason != "done" => {
                Some(Fault { reason: reply.reason, pos: self.grid.origin(), value: None })
            }
            None => None,
        };
        let state = State {
            tick: reply.step,
            men,
            pipes,
            screens,
            inputs_read: reply.input_read,
            outputs: reply.output.into_iter().flatten().map(|value| value.0).collect(),
            is_halted: reply.halted,
            is_settled: reply.output_settled,
            fault,
            frames_matched: reply.frame_judge.matched,
            is_frame_wrong: reply.frame_judge.mismatch.is_some(),
        };
        Ok(std::mem::replace(&mut self.state, state))
    }

    /// Undoes the cropping.
    pub fn place(&self, cropped: Point) -> Point {
        let origin = self.grid.origin();
        Point { x: cropped.x.saturating_add(origin.x), y: cropped.y.saturating_add(origin.y) }
    }

    fn read_layout(&self, entities: &Entities) -> Result<Layout> {
        let width = self.grid.width() as i32;
        let height = self.grid.height() as i32;
        let rect = |min: Point, max: Point| {
            let spans =
                |low: i32, high: i32, size| 0 <= low && high < size && low < high.saturating_sub(1);
            let fits = spans(min.x, max.x, width) && spans(min.y, max.y, height);
            let rect = Rect { min: self.place(min), max: self.place(max) };
            fits.then_some(rect).ok_or_else(|| misfit("boxes"))
        };
        let mut layout =
            Layout { starters: entities.runners.iter().flatten().count(), ..Layout::default() };
        let mut ends = HashMap::new();
        for (index, room) in (0..).zip(entities.rooms.iter().flatten()) {
            layout.rooms.push(Room::new(rect(room.min, room.max)?, &self.grid));
            ends.insert(room.id, PipeEnd::Room(index));
        }
        for (index, display) in (0..).zip(entities.displays.iter().flatten()) {
            layout.displays.push(rect(display.min, display.max)?);
            ends.insert(display.id, PipeEnd::Display(index));
        }
        for pipe in entities.pipes.iter().flatten() {
            let (Some(&PipeEnd::Room(from)), Some(&to), [_, ..]) =
                (ends.get(&pipe.src), ends.get(&pipe.dst), &pipe.path[..])
            else {
                return Err(misfit("pipes"));
            };
            let cells = pipe.path.iter().map(|&cell| self.place(cell)).collect();
            layout.pipes.push(PipePath { cells, from, to });
        }
        Ok(layout)
    }

    fn read_men(&self, entities: &Entities) -> Result<Vec<ManView>> {
        let rooms = (0..self.layout.rooms.len() as u32).zip(entities.rooms.iter().flatten());
        let room_by_id: HashMap<_, _> = rooms
            .flat_map(|(index, room)| room.runners.iter().flatten().map(move |&id| (id, index)))
            .collect();
        let man = |runner: &Runner| {
            if runner.id >= ID_MAX {
                return None;
            }
            let room = *room_by_id.get(&runner.id)?;
            Some(ManView {
                number: self.residents[room as usize],
                id: runner.id,
                room,
                pos: self.place(runner.pos),
                heading: Heading::from_vector(runner.dir)?,
                a: runner.a.0,
                b: runner.b.0,
                backpack: runner.backpack.0,
                halted: runner.halted,
            })
        };
        entities
            .runners
            .iter()
            .flatten()
            .map(man)
            .collect::<Option<_>>()
            .ok_or_else(|| misfit("men"))
    }
}

impl View for Moment {
    fn grid(&self) -> &Grid {
        &self.grid
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn tick(&self) -> u64 {
        self.state.tick
    }

    fn men(&self) -> Vec<ManView> {
        self.state.men.clone()
    }

    fn pipe(&self, pipe: usize) -> Vec<(u32, i64)> {
        self.state.pipes[pipe].clone()
    }

    fn screens(&self) -> &[Screen] {
        &self.state.screens
    }

    fn counts(&self) -> Counts {
        let state = &self.state;
        Counts {
            men: state.men.iter().filter(|man| !man.halted).count() as u64,
            inputs: state.inputs_read,
            outputs: state.outputs.len() as u64,
            last_output: state.outputs.last().copied(),
        }
    }

    fn follows_man(&self, number: u64) -> bool {
        self.residents.contains(&Some(number))
    }
}
