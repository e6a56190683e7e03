//! What is explored, and until when.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use tracedb_model::{Machine, Result, Watch};

/// Loads a machine at step 0.
pub type Load<'a> = Arc<dyn Fn() -> Result<Box<dyn Machine>> + Send + Sync + 'a>;

/// What a beat is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A line that the program asks for.
    Lines,
    /// A tick, with the keys that are held during it.
    Movie,
}

impl Form {
    /// That of a file of such input.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Lines => "txt",
            Self::Movie => "movie",
        }
    }
}

/// A program, and what guides the search through it.
#[derive(Clone)]
pub struct Course<'a> {
    pub load: Load<'a>,
    pub form: Form,
    /// Lines that come before the first beat.
    pub preamble: Vec<Vec<u8>>,
    pub watches: Vec<Watch>,
    /// The only keys to hold, or lines to give. With none, the search finds its own.
    pub keys: Vec<String>,
    /// Otherwise only a new machine that plays an input from its start shows what that reaches.
    pub restores_exactly: bool,
    /// A beat of more steps is a hang, even where a user has played it.
    pub patience: u64,
    pub seed: u64,
    /// How many machines run at once. It changes nothing but the speed.
    pub jobs: NonZero<usize>,
}

/// When work ends early.
#[derive(Clone, Copy)]
pub struct Halt<'a> {
    pub interrupt: &'a AtomicBool,
    pub deadline: Option<Instant>,
}

impl Halt<'_> {
    pub fn is_due(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// The same, but no later than `deadline`.
    #[must_use]
    pub fn by(self, deadline: Instant) -> Self {
        Self { deadline: Some(self.deadline.map_or(deadline, |own| own.min(deadline))), ..self }
    }
}
