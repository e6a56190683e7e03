//! What a driver gives a machine: with the recipe, all that decides a run.

use crate::Value;

/// One entry of an input log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// A line of the input file without its line end: a command, a line of a script, some values.
    Line(Vec<u8>),
    /// A line that only this side needs. It starts no turn.
    Preamble(Vec<u8>),
    /// There are no more lines.
    End,
    /// Sets a signal from outside.
    Poke { signal: String, value: Value },
    /// Drops what was given and is not yet used, so that the machine asks again.
    Reopen,
    /// Ends the run where it stands. `Playback` takes it, so a machine has nothing to do for it.
    Stop,
}

impl Input {
    /// Whether the machine asks for it. The other inputs are given at their step, unasked.
    pub fn is_asked_for(&self) -> bool {
        matches!(self, Self::Line(_) | Self::Preamble(_) | Self::End)
    }
}

/// An input, and the step at which the machine stood when it was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedInput {
    pub step: u64,
    pub input: Input,
}
