//! The loop that runs a live machine, and gives it lines as it asks for them.

use super::Driver;
use crate::{Input, Machine, Result, Sink, Step, Stop};

/// Why a live machine stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// What it was run until has come about.
    Reached,
    NeedsInput,
    Budget,
    Interrupted,
    Ended,
}

/// What a machine is given when it asks for more than an errand's lines.
#[derive(Clone, Copy, Debug)]
pub enum AfterLines {
    /// Nothing: it stands.
    Wait,
    /// The end of its input.
    End,
    /// The line that lets so many steps pass.
    Idle(fn(u64) -> String),
}

/// What came of running a machine for a while.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub stop: Stop,
    /// Whether what the machine is run until has come about.
    pub has_reached: bool,
    pub is_interrupted: bool,
}

impl From<Stop> for Stretch {
    fn from(stop: Stop) -> Self {
        Self { stop, has_reached: false, is_interrupted: false }
    }
}

/// Lines for a machine to work through, and how far it may run.
pub struct Errand<'a> {
    lines: &'a [Vec<u8>],
    lines_given: usize,
    after_lines: AfterLines,
    limit: Step,
}

impl<'a> Errand<'a> {
    /// The lines take the place of any input that the machine still holds.
    pub fn new(lines: &'a [Vec<u8>], after_lines: AfterLines, limit: Step) -> Self {
        Self { lines, lines_given: 0, after_lines, limit }
    }

    /// To work through the input that the machine holds, however long that takes.
    pub fn use_up_input() -> Self {
        Self::new(&[], AfterLines::Wait, Step::MAX)
    }

    /// The lines that the machine has not asked for yet.
    pub fn unsent(&self) -> &'a [Vec<u8>] {
        &self.lines[self.lines_given..]
    }

    /// Runs the driver that `driver_of` finds in `owner`.
    ///
    /// `advance` moves the machine on, not past the limit, and looks at it. It chooses how far, and
    /// gets the whole owner, so that it can call a user's code between two instructions.
    pub fn run<Owner, M: Machine + ?Sized, E: Sink>(
        &mut self,
        owner: &mut Owner,
        driver_of: impl Fn(&mut Owner) -> &mut Driver<M, E>,
        mut advance: impl FnMut(&mut Owner) -> Result<Stretch>,
    ) -> Result<Halt> {
        if !self.lines.is_empty() {
            driver_of(owner).drop_unused_input()?;
        }
        loop {
            let stretch = advance(owner)?;
            let driver = driver_of(owner);
            driver.note(&stretch.stop);
            if driver.trace.is_full() {
                driver.collect()?;
            }
            if let Some(halt) = self.respond(driver, &stretch)? {
                driver.collect()?;
                return Ok(halt);
            }
        }
    }

    /// Gives the machine what it asks for, or says why it is to stand.
    fn respond<M: Machine + ?Sized, E: Sink>(
        &mut self,
        driver: &mut Driver<M, E>,
        stretch: &Stretch,
    ) -> Result<Option<Halt>> {
        let step = driver.step();
        let answer = match stretch.stop {
            Stop::Ended(_) => return Ok(Some(Halt::Ended)),
            _ if stretch.has_reached => return Ok(Some(Halt::Reached)),
            Stop::Paused => None,
            Stop::NeedsInput => match self.next_input(step) {
                None => return Ok(Some(Halt::NeedsInput)),
                input => input,
            },
        };
        if stretch.is_interrupted {
            return Ok(Some(Halt::Interrupted));
        }
        // A machine that must have all of its input before a step gets it even at the limit.
        let may_give = step < self.limit || matches!(self.after_lines, AfterLines::End);
        match answer {
            Some(input) if may_give => self.give(driver, input)?,
            _ if step >= self.limit => return Ok(Some(Halt::Budget)),
            _ => {}
        }
        Ok(None)
    }

    fn next_input(&self, step: Step) -> Option<Input> {
        if let Some(line) = self.unsent().first() {
            return Some(Input::Line(line.clone()));
        }
        match self.after_lines {
            AfterLines::Wait => None,
            AfterLines::End => Some(Input::End),
            AfterLines::Idle(line_for) => Some(Input::Line(line_for(self.limit - step).into())),
        }
    }

    fn give<M: Machine + ?Sized, E: Sink>(
        &mut self,
        driver: &mut Driver<M, E>,
        input: Input,
    ) -> Result<()> {
        if self.unsent().is_empty() {
            return driver.give(input);
        }
        let number = self.lines_given + 1;
        driver.give(input).map_err(|error| error.at(format_args!("line {number}")))?;
        self.lines_given = number;
        Ok(())
    }
}
