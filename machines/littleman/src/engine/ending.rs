//! How a run ends, and how men who ran ahead of the clock come back to it.

use super::{Fault, Happening, Lead, Life, World};
use crate::Point;

impl World {
    /// A fatal error, after the men before `first_idle` have acted in this tick. Nobody moves.
    #[cold]
    pub(super) fn crash(
        &mut self,
        first_idle: usize,
        reason: &str,
        pos: Point,
        value: Option<i64>,
    ) {
        if self.fault.is_some() {
            return;
        }
        self.fault = Some(Fault { reason: reason.to_owned(), pos, value });
        self.stop_at = 0;
        self.moves.clear();
        for index in 0..self.men.len() {
            if self.men[index].life != Life::Alive {
                continue;
            }
            if self.men[index].due > self.tick && index < first_idle {
                self.bring_back(index, self.tick);
                self.take_back_move(index);
            } else if self.men[index].due > self.tick {
                self.bring_back(index, self.tick - 1);
            }
            self.halt(index);
        }
        self.log.push(Happening::Departure);
    }

    pub(super) fn bring_back_leaders(&mut self) {
        for index in 0..self.men.len() {
            if self.men[index].life == Life::Alive {
                self.bring_back(index, self.tick);
            }
        }
    }

    /// Gives a man who is ahead the state that he has at the end of `tick`, by running him again.
    fn bring_back(&mut self, index: usize, tick: u64) {
        let man = &mut self.men[index];
        let Lead { mut body, start, due } = man.lead;
        let mut from = man.from;
        if due != man.due || due <= tick {
            return;
        }
        for _ in start..tick {
            from = body.node;
            if !self.paths.nodes[from as usize].op.is_private() {
                // He leapt over it.
                self.paths.build(&self.program, man.room, from, false);
            }
            let exit = body.compute(&self.paths.nodes[from as usize]);
            body.node = exit.expect("a man runs ahead only over private instructions").next;
        }
        man.body = body;
        man.from = from;
        man.due = tick + 1;
        man.lead.due = 0;
    }

    /// With every man halted, the run is done once the output and the displays have had their
    /// values. A program with a display also waits for every pipe to be still.
    #[cold]
    pub(super) fn check_done(&mut self) {
        let tick = self.tick;
        let has_display = !self.screens.is_empty();
        let is_busy = |pipe: &super::Pipe| {
            pipe.reading_room.is_none() && pipe.len() > 0
                || has_display
                    && (pipe.advanced_in(tick) || pipe.is_input && pipe.was_sent_to(tick))
        };
        if self.fault.is_none() && !self.pipes.iter().any(is_busy) {
            self.is_done = true;
            self.stop_at = 0;
        }
    }
}
