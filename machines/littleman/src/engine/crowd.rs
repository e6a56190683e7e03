//! Rooms with several men: births, halts and collisions.

use rustc_hash::FxHashMap;

use super::paths::{Body, NOBODY, Op};
use super::{Happening, Life, NEVER, World};

const LIVE_MEN_MAX: u64 = 65_536;

/// A man's wish to go from one spot to another. His body is already at the second.
#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    pub man: u32,
    pub from: u32,
    pub to: u32,
}

impl World {
    /// Runs `Y`. `None` means that it was fatal.
    pub(super) fn split(&mut self, index: usize, is_traced: bool) -> Option<()> {
        let parent = &mut self.men[index];
        let body = parent.body;
        let room = parent.room;
        let parent_number = parent.number;
        parent.is_in_crowd = true;
        *self.paths.occupant_of(body.node) = index as u32;

        let heading = self.paths.nodes[body.node as usize].heading;
        let node = self.paths.neighbour(&self.program, room, body.node, heading.left());
        if self.live_men >= LIVE_MEN_MAX {
            self.crash(index, "split-limit", self.paths.cell_of(body.node), None);
            return None;
        }

        let id = self.free_ids.pop().unwrap_or(self.next_id);
        self.next_id += u32::from(id == self.next_id);
        let child = self.add_man(Body { node, ..body }, room, self.men_created, id);
        self.men_created += 1;
        if is_traced {
            self.log.push(Happening::Birth { parent: parent_number, index: child as u32 });
            self.touched.push(child as u32);
        }
        if self.paths.nodes[node as usize].op == Op::Wall {
            let cell = self.paths.cell_of(body.node);
            self.men[index].body.node =
                self.paths.node_at(&self.program, room, cell, heading.right());
            self.crash(index, "wall", self.paths.cell_of(node), None);
            return None;
        }
        match *self.paths.occupant_of(node) {
            NOBODY => {
                *self.paths.occupant_of(node) = child as u32;
                self.men[child].is_in_crowd = true;
                if self.schedule.has_room_for(self.men.len()) {
                    self.schedule.wake(child, self.tick + 1);
                } else {
                    // The chores grow the schedule, and put him in it.
                    self.chores_due = self.tick + 1;
                }
            }
            other => {
                if self.find_move(other).is_some() {
                    self.take_back_move(other as usize);
                }
                self.halt(other as usize);
                self.halt(child);
            }
        }
        Some(())
    }

    pub(super) fn halt(&mut self, index: usize) {
        let man = &mut self.men[index];
        let occupant = self.paths.occupant_of(man.body.node);
        if *occupant == index as u32 {
            *occupant = NOBODY;
        }
        man.life = Life::Halted;
        man.due = NEVER;
        self.live_men -= 1;
        self.rooms[man.room as usize].live_men -= 1;
        self.just_halted.push(index as u32);
        self.chores_due = self.tick + 1;
    }

    /// Puts a man back on the cell of his last instruction. He keeps the heading that it gave him.
    pub(super) fn take_back_move(&mut self, index: usize) {
        let man = &mut self.men[index];
        let heading = self.paths.nodes[man.body.node as usize].heading;
        let cell = self.paths.cell_of(man.from);
        man.body.node = self.paths.node_at(&self.program, man.room, cell, heading);
    }

    fn find_move(&self, man: u32) -> Option<Move> {
        let place = self.moves.binary_search_by_key(&man, |wish| wish.man).ok()?;
        Some(self.moves[place])
    }

    /// Makes all moves at once. As long as nobody meets anybody, one pass does it.
    #[inline]
    pub(super) fn move_crowds(&mut self) {
        if !self.just_halted.is_empty() {
            self.moves.retain(|wish| self.men[wish.man as usize].life == Life::Alive);
        }
        for (done, &Move { man, from, to }) in self.moves.iter().enumerate() {
            let occupants = &mut self.paths.occupants;
            let other = occupants[to as usize];
            if other != NOBODY {
                let goal = self.paths.nodes[self.men[other as usize].body.node as usize].spot;
                if goal == to || goal == from {
                    return self.collide(done);
                }
            }
            occupants[to as usize] = man;
            if occupants[from as usize] == man {
                occupants[from as usize] = NOBODY;
            }
        }
        self.moves.clear();
    }

    /// Undoes the first `done` moves, halts all who meet or would swap, and moves the others.
    #[cold]
    fn collide(&mut self, done: usize) {
        for wish in &self.moves[..done] {
            self.paths.occupants[wish.to as usize] = NOBODY;
        }
        for wish in &self.moves {
            self.paths.occupants[wish.from as usize] = wish.man;
        }

        let mut claims = FxHashMap::default();
        let mut doomed = Vec::new();
        for wish in &self.moves {
            if let Some(rival) = claims.insert(wish.to, wish.man) {
                doomed.extend([wish.man, rival]);
            }
            let other = self.paths.occupants[wish.to as usize];
            if other != NOBODY && self.find_move(other).is_none_or(|his| his.to == wish.from) {
                doomed.extend([wish.man, other]);
            }
        }
        doomed.sort_unstable();
        doomed.dedup();
        for man in doomed {
            if self.find_move(man).is_some() {
                self.take_back_move(man as usize);
            }
            self.halt(man as usize);
        }

        self.moves.retain(|wish| self.men[wish.man as usize].life == Life::Alive);
        for wish in &self.moves {
            self.paths.occupants[wish.from as usize] = NOBODY;
        }
        for wish in self.moves.drain(..) {
            self.paths.occupants[wish.to as usize] = wish.man;
        }
    }
}
