//! The state of the machine apart from its memory, as plain data.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tracedb_model::Outcome;

use crate::files::Files;
use crate::instruction::{LOCALS_MAX, Locals};
use crate::keyboard::Keyboard;
use crate::random::Generator;
use crate::screen::Screen;
use crate::slot::SlotId;
use crate::windows::Windows;

pub const STACK_WORDS_MAX: usize = 1 << 15;
pub const FRAMES_MAX: usize = 1 << 13;

/// One running routine. The first frame is the main routine's, which nothing called.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
// This makes it as long as a line of the host's cache.
#[repr(align(16))]
pub struct Frame {
    /// The caller's locals. Those of the innermost routine are kept with the globals.
    pub caller_locals: Locals,
    pub routine: u32,
    pub return_pc: u32,
    /// Where `return_pc` is cached, if that is known.
    #[serde(skip)]
    pub return_slot: SlotId,
    /// The height of the stack when the routine was called.
    pub stack_base: u16,
    pub local_count: u8,
    pub argument_count: u8,
    /// The caller's variable that takes the result.
    pub result: Option<u8>,
}

/// The running routines and their values, as a save, an undo or a snapshot holds them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Calls {
    pub frames: Vec<Frame>,
    pub locals: Locals,
    pub stack: Vec<u16>,
}

impl Calls {
    /// Whether the machine can run on them.
    pub fn are_sound(&self) -> bool {
        let bases = self.frames.iter().map(|frame| usize::from(frame.stack_base));
        let is_sound = |frame: &Frame| {
            usize::from(frame.local_count) <= LOCALS_MAX && frame.caller_locals[0] == 0
        };
        (1..=FRAMES_MAX).contains(&self.frames.len())
            && self.frames.iter().all(is_sound)
            && self.locals[0] == 0
            && bases.chain([self.stack.len(), STACK_WORDS_MAX]).is_sorted()
    }
}

/// What the driver has given, and the story has not yet taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Given {
    Line { text: Vec<u8>, is_preamble: bool },
    End,
}

/// What the inner loop seldom touches.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub generator: Generator,
    pub screen: Screen,
    pub files: Files,
    /// The tables that take the output in place of the screen, innermost last.
    pub redirects: Vec<u16>,
    pub given: Option<Given>,
    /// The rest of a line that `read_char` has begun on.
    pub keys: VecDeque<u8>,
    /// Whether the reply has been sent, and the next step takes a line.
    pub is_waiting: bool,
    /// The step at which this turn has run too long.
    pub turn_deadline: u64,
    pub turn_output_bytes: u64,
    pub outcome: Option<Outcome>,
    /// A snapshot keeps these two after the rest, and only where they hold something.
    #[serde(skip)]
    pub keyboard: Keyboard,
    /// Only version 6 has them.
    #[serde(skip)]
    pub windows: Option<Windows>,
}
