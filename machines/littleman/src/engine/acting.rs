//! One man's turn in a tick.

use super::crowd::Move;
use super::paths::{Exit, LEAP_TICKS_MAX, NOBODY, Op};
use super::schedule::Schedule;
use super::{Happening, World};

/// A man who is this far ahead takes no further leap, so he stays within the schedule's sight.
const LEAD_TICKS_MAX: u64 = Schedule::TICKS - 1 - LEAP_TICKS_MAX as u64;

impl World {
    /// Runs the man's instruction and moves him. With `may_lead` he also runs the private
    /// instructions that follow. Returns true if the caller must wake him in the next tick.
    #[inline(always)]
    pub(super) fn act<const TRACED: bool>(&mut self, index: usize, may_lead: bool) -> bool {
        let tick = self.tick;
        let man = &self.men[index];
        // A pipe may wake a man who has stopped waiting for it.
        if man.due > tick {
            return false;
        }
        let mut body = man.body;
        let from = body.node;
        let node = &self.paths.nodes[from as usize];
        let pipe = node.argument as u32;
        let spot = node.spot;
        let mut exit = node.exit();
        match node.op {
            Op::Receive => {
                let Some(value) = self.receive::<TRACED>(index, pipe) else { return false };
                body.a = value;
            }
            Op::Send if self.pipes[pipe as usize].can_send(tick) => {
                self.send::<TRACED>(index, pipe)
            }
            _ => match body.compute(node) {
                Some(private) => exit = private,
                None => {
                    let Some(rare) = self.act_rarely::<TRACED>(index) else { return false };
                    body = self.men[index].body;
                    exit = rare;
                }
            },
        }

        body.node = exit.next;
        let man = &mut self.men[index];
        let nodes = &self.paths.nodes;
        man.from = from;
        let mut due = tick + 1;
        let mut next = &nodes[exit.next as usize];
        if man.is_in_crowd {
            if self.rooms[man.room as usize].live_men > 1 {
                self.moves.push(Move { man: index as u32, from: spot, to: next.spot });
            } else {
                man.is_in_crowd = false;
                self.paths.occupants[spot as usize] = NOBODY;
            }
        } else if may_lead && (exit.far_ticks > 1 || next.op.is_private()) {
            man.lead.body = body;
            man.lead.start = tick;
            body.node = exit.far;
            due = tick + exit.far_ticks;
            next = &nodes[exit.far as usize];
            while due - tick <= LEAD_TICKS_MAX
                && next.op.is_private()
                && let Some(exit) = body.compute(next)
            {
                body.node = exit.far;
                due += exit.far_ticks;
                next = &nodes[exit.far as usize];
            }
            man.lead.due = due;
            self.schedule.wake(index, due);
        }
        man.body = body;
        man.due = due;
        if next.op == Op::Wall {
            self.expect_wall(due);
        }
        if TRACED {
            self.touched.push(index as u32);
        }
        due == tick + 1
    }

    /// The usual turns in a crowd, by a shorter way: private instructions.
    /// `due_men` has a bit for each man from `first` on. Stops at the first who has any other turn,
    /// and gives him and those after him. The caller wakes the others in the next tick.
    #[inline(always)]
    pub(super) fn act_in_company<const TRACED: bool>(
        &mut self,
        first: usize,
        mut due_men: u64,
    ) -> u64 {
        let tick = self.tick;
        let men = &mut self.men[..];
        let nodes = &self.paths.nodes[..];
        while due_men != 0 {
            let index = first + due_men.trailing_zeros() as usize;
            let man = &mut men[index];
            if !man.is_in_crowd || man.due > tick {
                break;
            }
            let from = man.body.node;
            let node = &nodes[from as usize];
            let mut next_node = node.exit().next;
            // A man who is left alone gains nothing by leaving the crowd while he only walks.
            if node.op != Op::Walk {
                let has_company = || self.rooms[man.room as usize].live_men > 1;
                if !node.op.is_private() || !has_company() {
                    break;
                }
                let Some(exit) = man.body.compute(node) else { break };
                next_node = exit.next;
            }
            let next = &nodes[next_node as usize];
            man.body.node = next_node;
            man.from = from;
            man.due = tick + 1;
            self.moves.push(Move { man: index as u32, from: node.spot, to: next.spot });
            if next.op == Op::Wall {
                std::hint::cold_path();
                self.wall_due = self.wall_due.min(tick + 1);
                self.chores_due = self.chores_due.min(tick + 1);
            }
            if TRACED {
                self.touched.push(index as u32);
            }
            due_men &= due_men - 1;
        }
        due_men
    }

    /// A man will be found on a wall in that tick.
    #[cold]
    fn expect_wall(&mut self, tick: u64) {
        self.wall_due = self.wall_due.min(tick);
        self.chores_due = self.chores_due.min(tick);
    }

    /// Runs any instruction, without moving. `None` means that the man stays where he is.
    #[inline(never)]
    fn act_rarely<const TRACED: bool>(&mut self, index: usize) -> Option<Exit> {
        let at = self.men[index].body.node;
        let room = self.men[index].room;
        if self.paths.nodes[at as usize].op == Op::Unbuilt {
            self.paths.build(&self.program, room, at, !TRACED);
        }
        let node = self.paths.nodes[at as usize];
        let pipe = node.argument as u32;
        match node.op {
            Op::Receive => self.men[index].body.a = self.receive::<TRACED>(index, pipe)?,
            Op::Send if self.pipes[pipe as usize].can_send(self.tick) => {
                self.send::<TRACED>(index, pipe);
            }
            Op::Send => {
                self.wait_to_send(index, pipe);
                return None;
            }
            Op::SendAll => self.send_all::<TRACED>(index, room)?,
            Op::ReceiveAny => {
                self.receive_any::<TRACED>(index, room)?;
            }
            Op::ReceiveAndTurn => {
                let pipe = self.receive_any::<TRACED>(index, room)?;
                let heading = self.program.last_headings[pipe as usize];
                return Some(Exit::to(self.paths.neighbour(&self.program, room, at, heading)));
            }
            Op::Count => self.men[index].body.backpack = self.pipes[pipe as usize].len() as i64,
            Op::Split => self.split(index, TRACED)?,
            Op::Halt => {
                self.halt(index);
                return None;
            }
            Op::NoPipe | Op::Unknown => {
                let reason = if node.op == Op::NoPipe { "no-pipe" } else { "bad-op" };
                self.crash(index, reason, self.paths.cell_of(at), None);
                return None;
            }
            _ => return self.men[index].body.compute(&node),
        }
        Some(node.exit())
    }

    /// Takes a value, or arranges for the man to be woken when he can.
    #[inline(always)]
    fn receive<const TRACED: bool>(&mut self, index: usize, pipe_index: u32) -> Option<i64> {
        let tick = self.tick;
        let pipe = &mut self.pipes[pipe_index as usize];
        let Some(parcel) = pipe.take(tick) else {
            match pipe.ready_at() {
                Some(ready) => self.schedule.wake_by(index, tick, ready),
                None => pipe.readers.push(index as u32),
            }
            return None;
        };
        while let Some(writer) = pipe.writers.pop() {
            self.schedule.wake(writer as usize, tick + 1);
        }
        if pipe.is_input {
            self.chores_due = tick + 1;
        }
        if TRACED {
            let man = self.men[index].number;
            self.log.push(Happening::Receive { man, pipe: pipe_index, parcel });
        }
        Some(parcel.value)
    }

    /// Takes a value into A from the first pipe that has one ready, and returns that pipe.
    fn receive_any<const TRACED: bool>(&mut self, index: usize, room: u32) -> Option<u32> {
        let mut soonest = None;
        for &pipe in &self.program.doors[room as usize].incoming {
            match self.pipes[pipe as usize].ready_at() {
                Some(ready) if ready <= self.tick => {
                    self.men[index].body.a = self.receive::<TRACED>(index, pipe)?;
                    return Some(pipe);
                }
                Some(ready) => soonest = Some(soonest.map_or(ready, |other| ready.min(other))),
                None => {}
            }
        }
        if let Some(ready) = soonest {
            self.schedule.wake_by(index, self.tick, ready);
        }
        if !std::mem::replace(&mut self.men[index].is_listening, true) {
            self.rooms[room as usize].listeners.push(index as u32);
        }
        None
    }

    #[inline(always)]
    fn send<const TRACED: bool>(&mut self, index: usize, pipe: u32) {
        let man = &self.men[index];
        let value = man.body.a;
        let number = man.number;
        self.post(pipe, value, Some((number, man.body.node)));
        if TRACED {
            self.log.push(Happening::Send { man: number, pipe, value });
        }
    }

    fn send_all<const TRACED: bool>(&mut self, index: usize, room: u32) -> Option<()> {
        let outgoing = &self.program.doors[room as usize].outgoing;
        let is_taken = |&&pipe: &&u32| !self.pipes[pipe as usize].can_send(self.tick);
        if let Some(&pipe) = outgoing.iter().find(is_taken) {
            self.wait_to_send(index, pipe);
            return None;
        }
        for place in 0..outgoing.len() {
            self.send::<TRACED>(index, self.program.doors[room as usize].outgoing[place]);
        }
        Some(())
    }

    /// Puts a value into a free first slot, and wakes whoever waits for it.
    #[inline(always)]
    pub(super) fn post(&mut self, pipe: u32, value: i64, sender: Option<(u64, u32)>) {
        let tick = self.tick;
        let pipe = &mut self.pipes[pipe as usize];
        let arrival = pipe.send(tick, value, sender);
        if pipe.len() > 1 {
            return;
        }
        let Some(room) = pipe.reading_room else {
            self.chores_due = self.chores_due.min(arrival);
            return;
        };
        while let Some(reader) = pipe.readers.pop() {
            self.schedule.wake_by(reader as usize, tick, arrival);
        }
        // A shorter pipe may yet deliver first, so a listener looks at all of them again.
        while let Some(listener) = self.rooms[room as usize].listeners.pop() {
            self.men[listener as usize].is_listening = false;
            self.schedule.wake(listener as usize, tick + 1);
        }
    }

    #[inline]
    fn wait_to_send(&mut self, index: usize, pipe: u32) {
        let pipe = &mut self.pipes[pipe as usize];
        if pipe.is_full() {
            pipe.writers.push(index as u32);
        } else {
            self.schedule.wake(index, self.tick + 1);
        }
    }
}
