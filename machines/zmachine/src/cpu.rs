//! The processor: memory, variables and the stack. Other modules add its operations.

use std::collections::VecDeque;
use std::sync::OnceLock;

use tracedb_model::{Depth, Step, Trace, kinds};

use crate::Settings;
use crate::coverage::Marks;
use crate::editions::Slips;
use crate::fault::{Fault, Faulty};
use crate::files::Files;
use crate::following::Follower;
use crate::instruction::{FIRST_GLOBAL, Locals, Operand, STACK};
use crate::keyboard::Keyboard;
use crate::notes::Notes;
use crate::objects::ObjectTable;
use crate::observer::Observer;
use crate::properties::Properties;
use crate::random::Generator;
use crate::read::KnownWords;
use crate::routines::RoutineMap;
use crate::screen::Screen;
use crate::state::{Calls, Frame, STACK_WORDS_MAX, State};
use crate::story::{Story, header, word_at};
use crate::strings::Strings;
use crate::windows::Windows;

/// The innermost routine's locals and a copy of the globals, by the variable's number.
pub type Variables = [u16; 1 << u8::BITS];

// What most steps use comes first, so that it takes few lines of the host's cache.
#[repr(C, align(64))]
pub struct Cpu {
    pub variables: Variables,
    pub stack: Vec<u16>,
    /// The innermost frame's `stack_base`.
    pub stack_base: usize,
    pub frames: Vec<Frame>,
    pub memory: Vec<u8>,
    pub notes: Notes,
    pub follower: Follower,
    pub properties: Properties,
    pub objects: ObjectTable,
    /// The next instruction, or the one that is running. A chain leaves it behind.
    pub pc: usize,
    pub step: u64,
    /// The inner loop stops at this step. An operation lowers it to be heard at once.
    pub pause_at: u64,
    pub state: State,
    pub story: Story,
    pub settings: Settings,
    /// False for a run of version 1 of the machine, which took a backslash for a character, and
    /// forgave no story its slips.
    pub is_corrected: bool,
    pub slips: Slips,
    /// The story's file name without its extension, from which default file names are made.
    pub stem: String,
    pub observer: Observer,
    /// The driver's trace, for the time of a call.
    pub trace: Trace,
    pub marks: Marks,
    /// Set by what depends on the interpreter or its host: a warning, a file, a fresh seed, or text
    /// that the Standard does not define.
    pub is_unportable: bool,
    pub strings: Strings,
    pub known_words: KnownWords,
    /// Spare room for text on its way out.
    pub zscii: Vec<u8>,
    routines: OnceLock<RoutineMap>,
    object_count: OnceLock<u16>,
}

impl Cpu {
    pub fn new(story: Story, settings: Settings, stem: &str, is_corrected: bool) -> Self {
        let mut memory = story.bytes.to_vec();
        story.stamp_header(&mut memory, story.bytes[header::FLAGS_2_LOW]);
        let state = State {
            generator: Generator::new(settings.seed),
            screen: Screen::default(),
            files: Files::default(),
            redirects: Vec::new(),
            given: None,
            keys: VecDeque::new(),
            is_waiting: false,
            turn_deadline: settings.turn_limit,
            turn_output_bytes: 0,
            outcome: None,
            keyboard: Keyboard::default(),
            windows: None,
        };
        let mut notes = Notes::new(story.dynamic_bytes);
        notes.watch(story.global_range());
        notes.watch(header::FLAGS_2_LOW..header::FLAGS_2_LOW + 1);
        let mut cpu = Self {
            variables: [0; _],
            stack: Vec::new(),
            stack_base: 0,
            frames: Vec::new(),
            memory,
            notes,
            strings: Strings::default(),
            properties: Properties::new(),
            known_words: KnownWords::default(),
            pc: 0,
            step: 0,
            pause_at: 0,
            state,
            objects: ObjectTable::new(&story),
            slips: if is_corrected { Slips::of(&story.edition()) } else { Slips::NONE },
            story,
            settings,
            is_corrected,
            stem: stem.to_owned(),
            observer: Observer::default(),
            trace: Trace::default(),
            marks: Marks::default(),
            follower: Follower::default(),
            is_unportable: false,
            zscii: Vec::new(),
            routines: OnceLock::new(),
            object_count: OnceLock::new(),
        };
        cpu.copy_globals();
        cpu.enter_main();
        cpu
    }

    pub fn enter_main(&mut self) {
        let routine = self.story.main_routine();
        let mut main = Frame { routine: routine as u32, ..Frame::default() };
        if self.story.version == 6 {
            main.local_count = self.story.bytes[routine];
            self.state.windows = Some(Windows::new());
        }
        self.set_calls(Calls { frames: vec![main], locals: Locals::default(), stack: Vec::new() });
        self.pc = routine + 1;
    }

    /// Where dfrotz would seed from `-s`, or else from the clock.
    pub fn reseed(&mut self) {
        self.state.generator = Generator::new(self.settings.seed);
        self.is_unportable = true;
    }

    pub fn routines(&self) -> &RoutineMap {
        self.routines.get_or_init(|| RoutineMap::of_story(&self.story))
    }

    pub fn object_count(&self) -> u16 {
        *self.object_count.get_or_init(|| self.objects.count(&self.story))
    }

    pub fn warn(&mut self, pc: usize, message: &str) {
        self.is_unportable = true;
        if self.observer.depth >= Depth::Signals {
            let caller = self.frame().routine;
            self.trace.event(Step(self.step), kinds::WARNING, &[], |fields| {
                fields.put("message", message).put("pc", pc).put("caller", caller);
            });
        }
    }

    /// A machine that is looked at after each step does all in the plain way. Tests rely on that.
    #[inline(always)]
    pub fn takes_short_cuts(&self) -> bool {
        !self.observer.polls() && self.observer.depth != Depth::Full
    }

    /// Counts work that is out of proportion to one step against the limit of the turn.
    pub fn charge(&mut self, work: usize) {
        self.state.turn_deadline = self.state.turn_deadline.saturating_sub(work as u64);
        self.pause_at = self.pause_at.min(self.state.turn_deadline);
    }

    #[inline(always)]
    pub fn byte(&self, address: usize) -> Faulty<u8> {
        self.memory.get(address).copied().ok_or(Fault::ReadBeyondStory)
    }

    #[inline(always)]
    pub fn word(&self, address: usize) -> Faulty<u16> {
        word_at(&self.memory, address).ok_or(Fault::ReadBeyondStory)
    }

    pub fn dynamic_memory(&self) -> &[u8] {
        &self.memory[..self.story.dynamic_bytes]
    }

    #[inline(always)]
    pub fn push(&mut self, value: u16) -> Faulty {
        if self.stack.len() >= STACK_WORDS_MAX {
            return Err(Fault::StackOverflow);
        }
        self.stack.push(value);
        Ok(())
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Faulty<u16> {
        if self.stack.len() <= self.stack_base {
            return Err(Fault::StackUnderflow);
        }
        self.stack.pop().ok_or(Fault::StackUnderflow)
    }

    pub fn fetch(&mut self, operand: Operand) -> Faulty<u16> {
        match operand {
            Operand::Constant(constant) => Ok(constant),
            Operand::Variable(STACK) => self.pop(),
            Operand::Variable(variable) => Ok(self.variables[usize::from(variable)]),
        }
    }

    /// The values that the innermost routine has pushed.
    pub fn own_stack(&self) -> &[u16] {
        &self.stack[self.stack_base..]
    }

    #[inline(always)]
    pub fn store(&mut self, variable: u8, value: u16) -> Faulty {
        match variable {
            STACK => self.push(value),
            1..FIRST_GLOBAL => {
                self.variables[usize::from(variable)] = value;
                Ok(())
            }
            _ => self.write_word(self.address_of(variable), value),
        }
    }

    /// Reads a variable that an operand names. The stack's top stays where it is.
    #[inline(always)]
    pub fn peek(&self, variable: u8) -> Faulty<u16> {
        match variable {
            STACK => self.own_stack().last().copied().ok_or(Fault::StackUnderflow),
            _ => Ok(self.variables[usize::from(variable)]),
        }
    }

    /// Writes a variable that an operand names. The stack's top is replaced.
    #[inline(always)]
    pub fn overwrite(&mut self, variable: u8, value: u16) -> Faulty {
        if variable == STACK {
            self.pop()?;
        }
        self.store(variable, value)
    }
}
