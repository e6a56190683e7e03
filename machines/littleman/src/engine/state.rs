//! A world as plain data, which does not depend on how the world got there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Result};

use super::paths::{Body, NOBODY};
use super::{Fault, Life, ManView, Program, Screen, Tally, View, World};
use crate::{Heading, Point};

/// Far more than any run reaches, and far enough from overflow.
const COUNT_MAX: u64 = 1 << 62;
/// Ids are reused, so there are never many more than the men who are present at once.
const SPARE_IDS_MAX: u32 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct SavedParcel {
    value: i64,
    sent_at: u64,
    sender: Option<(u64, Point)>,
}

#[derive(Serialize, Deserialize)]
struct SavedPipe {
    parcels: Vec<SavedParcel>,
    was_just_taken_from: bool,
}

/// Stored runs restore from these fields in their order, and their hashes cover them.
/// `state.shape` pins them all.
#[derive(Serialize, Deserialize)]
pub(crate) struct State {
    tick: u64,
    men: Vec<ManView>,
    men_created: u64,
    next_id: u32,
    free_ids: Vec<u32>,
    pipes: Vec<SavedPipe>,
    screens: Vec<Screen>,
    inputs_read: usize,
    last_output: Option<i64>,
    tally: Tally,
    fault: Option<Fault>,
    is_done: bool,
}

impl World {
    pub fn save(&self) -> State {
        let pipes = (0..).zip(&self.pipes).map(|(index, pipe)| {
            let parcels = pipe.slots(self.tick).map(|(_, parcel)| {
                let (sent_at, sender) = self.postmark(index, parcel);
                SavedParcel { value: parcel.value, sent_at, sender }
            });
            let was_just_taken_from = pipe.was_taken_from(self.tick);
            SavedPipe { parcels: parcels.collect(), was_just_taken_from }
        });
        State {
            tick: self.tick,
            men: self.men(),
            men_created: self.men_created,
            next_id: self.next_id,
            free_ids: self.free_ids.clone(),
            pipes: pipes.collect(),
            screens: self.screens.clone(),
            inputs_read: self.inputs_read,
            last_output: self.last_output,
            tally: self.tally,
            fault: self.fault.clone(),
            is_done: self.is_done,
        }
    }

    /// A world with no script yet.
    pub fn restore(program: Arc<Program>, state: State) -> Result<Self> {
        let mut world = Self::empty(program);
        let ids = world.next_id..world.next_id + SPARE_IDS_MAX;
        let counts =
            [state.tick, state.men_created, state.tally.outputs, state.tally.frames_matched];
        let mut used_ids = state.men.iter().map(|man| &man.id).chain(&state.free_ids);
        require(
            counts.iter().all(|&count| count < COUNT_MAX)
                && state.tally.wrong_output.is_none_or(|(index, _)| index < state.tally.outputs),
            "counts",
        )?;
        require(ids.contains(&state.next_id) && used_ids.all(|&id| id < state.next_id), "ids")?;
        world.tick = state.tick;
        world.men_created = state.men_created;
        world.next_id = state.next_id;
        world.free_ids = state.free_ids;
        world.inputs_read = state.inputs_read;
        world.last_output = state.last_output;
        world.tally = state.tally;
        world.fault = state.fault;
        world.is_done = state.is_done;
        world.restore_men(&state.men)?;
        world.restore_pipes(state.pipes)?;
        world.restore_screens(state.screens)?;
        world.wall_due = world.tick + 1;
        world.reschedule(world.tick + 1);
        Ok(world)
    }

    fn restore_men(&mut self, men: &[ManView]) -> Result<()> {
        require(men.is_sorted_by(|older, younger| older.number < younger.number), "men")?;
        for man in men {
            let room = self.program.layout.rooms.get(man.room as usize);
            let number = man.number.unwrap_or(u64::MAX);
            let is_in_room = room.is_some_and(|room| room.rect.holds(man.pos));
            require(is_in_room && number < self.men_created, "men")?;
            let node = self.paths.node_at(&self.program, man.room, man.pos, man.heading);
            let body = Body { node, a: man.a, b: man.b, backpack: man.backpack };
            let index = self.add_man(body, man.room, number, man.id);
            if man.halted {
                self.halt(index);
            }
        }
        for (index, man) in self.men.iter_mut().enumerate() {
            if man.life == Life::Alive && self.rooms[man.room as usize].live_men > 1 {
                man.is_in_crowd = true;
                let occupant = self.paths.occupant_of(man.body.node);
                require(std::mem::replace(occupant, index as u32) == NOBODY, "men")?;
            }
        }
        Ok(())
    }

    fn restore_pipes(&mut self, pipes: Vec<SavedPipe>) -> Result<()> {
        require(pipes.len() == self.pipes.len(), "pipes")?;
        for ((pipe, path), saved) in
            self.pipes.iter_mut().zip(&self.program.layout.pipes).zip(pipes)
        {
            let SavedPipe { parcels, was_just_taken_from } = saved;
            let fits = parcels.len() + usize::from(was_just_taken_from) <= path.cells.len();
            require(
                fits && parcels.is_sorted_by(|older, newer| older.sent_at < newer.sent_at),
                "pipes",
            )?;
            let room = self.program.layout.rooms[path.from as usize].rect;
            for SavedParcel { value, sent_at, sender } in parcels {
                let is_past = (1..=self.tick).contains(&sent_at);
                require(is_past && sender.is_none_or(|(_, at)| room.holds(at)), "pipes")?;
                let sender = sender.map(|(number, cell)| {
                    (number, self.paths.node_at(&self.program, path.from, cell, Heading::East))
                });
                pipe.send(sent_at, value, sender);
            }
            if was_just_taken_from {
                pipe.set_taken_from(self.tick);
            }
        }
        Ok(())
    }

    fn restore_screens(&mut self, screens: Vec<Screen>) -> Result<()> {
        let fits = |(saved, blank): (&Screen, &Screen)| {
            let area = blank.back.len();
            [saved.front.len(), saved.back.len()] == [area; 2]
                && (saved.cursor as usize) < area
                && saved.frames < COUNT_MAX
        };
        let count_fits = screens.len() == self.screens.len();
        require(count_fits && screens.iter().zip(&self.screens).all(fits), "displays")?;
        self.screens = screens;
        Ok(())
    }
}

fn require(holds: bool, what: &str) -> Result<()> {
    let damaged = || Error::damaged(format!("a snapshot's {what} do not fit the program"));
    holds.then_some(()).ok_or_else(damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shape_of_the_state_is_pinned() {
        tracedb_fuzzing::assert_shape::<State>(include_str!("state.shape"));
    }
}
