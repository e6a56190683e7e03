//! All of a tick that comes before the men act: removals, output, input, walls and displays.

use super::paths::Op;
use super::schedule::Schedule;
use super::{Happening, LOG_FULL, Life, NEVER, Parcel, World};
use crate::load::Port;

impl World {
    #[inline(never)]
    pub(super) fn do_chores(&mut self, is_traced: bool) {
        self.chores_due = NEVER;
        if !self.just_halted.is_empty() {
            self.remove_halted_men(is_traced);
        }
        if !self.schedule.has_room_for(self.men.len()) {
            self.reschedule(self.tick);
        }
        self.emit_output();
        self.admit_input();
        if self.wall_due <= self.tick {
            self.check_walls();
        }
        for display in 0..self.screens.len() {
            self.feed_display(display, is_traced);
        }

        let input = self.program.input_pipe.map(|pipe| &self.pipes[pipe as usize]);
        if self.inputs_read < self.inputs_released && input.is_some_and(|pipe| !pipe.is_full()) {
            self.chores_due = self.tick + 1;
        }
        self.chores_due = self.chores_due.min(self.wall_due);
        if self.log.len() >= LOG_FULL {
            // By then the men who are ahead of the clock have been caught up with.
            self.stop_at = self.stop_at.min(self.tick + Schedule::TICKS);
        }
    }

    fn remove_halted_men(&mut self, is_traced: bool) {
        self.just_halted.sort_unstable();
        for index in self.just_halted.drain(..) {
            let man = &mut self.men[index as usize];
            man.life = Life::Gone;
            self.gone_men += 1;
            if man.id != 0 {
                self.free_ids.push(man.id);
            }
        }
        // Compaction takes time in proportion to all men and pipes, so it waits for as many gaps.
        if self.gone_men > 32 + self.live_men as usize + self.pipes.len() / 4 {
            self.men.retain(|man| man.life != Life::Gone);
            self.gone_men = 0;
            self.reschedule(self.tick);
        }
        if is_traced {
            self.log.push(Happening::Departure);
        }
    }

    /// Takes a value for the output or a display, and notes when the next is ready.
    fn take_for_device(&mut self, pipe: u32) -> Option<Parcel> {
        let pipe = &mut self.pipes[pipe as usize];
        let parcel = pipe.take(self.tick);
        if parcel.is_some() {
            for writer in pipe.writers.drain(..) {
                self.schedule.wake(writer as usize, self.tick + 1);
            }
        }
        self.chores_due = self.chores_due.min(pipe.ready_at().unwrap_or(NEVER));
        parcel
    }

    fn emit_output(&mut self) {
        let Some(pipe) = self.program.output_pipe else { return };
        let Some(parcel) = self.take_for_device(pipe) else { return };
        self.last_output = Some(parcel.value);
        self.tally.count_output(parcel.value, &self.script.outputs);
        self.log.push(Happening::Output { tick: self.tick, pipe, parcel });
        self.consult_judge();
    }

    fn admit_input(&mut self) {
        let Some(pipe) = self.program.input_pipe else { return };
        if self.inputs_read < self.inputs_released && self.pipes[pipe as usize].can_send(self.tick)
        {
            let value = self.script.inputs[self.inputs_read];
            self.inputs_read += 1;
            self.post(pipe, value, None);
            self.log.push(Happening::Input { tick: self.tick, value });
        }
    }

    fn consult_judge(&mut self) {
        self.inputs_released = self.script.released(&self.tally);
        if self.script.is_settled(&self.tally) {
            self.stop_at = 0;
        }
    }

    fn check_walls(&mut self) {
        let on_walls = self.men.iter().filter(|man| {
            man.life == Life::Alive && self.paths.nodes[man.body.node as usize].op == Op::Wall
        });
        // The man who set `wall_due` may have halted since, in a collision.
        match on_walls.min_by_key(|man| man.due).map(|man| (man.due, man.body.node)) {
            Some((due, node)) if due <= self.tick => {
                self.crash(0, "wall", self.paths.cell_of(node), None);
            }
            later => self.wall_due = later.map_or(NEVER, |(due, _)| due),
        }
    }

    fn feed_display(&mut self, index: usize, is_traced: bool) {
        let display = index as u32;
        for port in Port::ALL {
            let Some(pipe) = self.program.ports[index][port as usize] else { continue };
            let Some(parcel) = self.take_for_device(pipe) else { continue };
            if is_traced {
                self.log.push(Happening::Draw { display, port, pipe, parcel });
            }
            let screen = &mut self.screens[index];
            let area = screen.back.len() as u32;
            match (port, parcel.value) {
                (Port::Address, address) if (0..area.into()).contains(&address) => {
                    screen.cursor = address as u32;
                }
                (Port::Data, colour @ 0..=15) => {
                    screen.back[screen.cursor as usize] = colour as u8;
                    screen.cursor = if screen.cursor + 1 == area { 0 } else { screen.cursor + 1 };
                }
                (Port::Swap, keeps @ 0..=1) => {
                    screen.front.copy_from_slice(&screen.back);
                    screen.frames += 1;
                    if keeps == 0 {
                        screen.back.fill(0);
                        screen.cursor = 0;
                    }
                    self.tally.count_frame(&screen.front, &self.script.frames);
                    self.consult_judge();
                    if is_traced {
                        self.log.push(Happening::Frame { display });
                    }
                }
                (_, value) => {
                    let reason = ["display-addr", "display-value", "display-swap"][port as usize];
                    return self.crash(
                        0,
                        reason,
                        self.program.layout.displays[index].min,
                        Some(value),
                    );
                }
            }
        }
    }
}
