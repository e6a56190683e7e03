//! The processor: memory, variables and the stack. Other modules add its operations.

use std::collections::VecDeque;
use std::sync::OnceLock;

use tracedb_model::{Depth, MemoryWrite, Step, Trace, kinds};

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
use crate::random::Generator;
use crate::routines::RoutineMap;
use crate::screen::Screen;
use crate::state::{Calls, Frame, STACK_WORDS_MAX, State};
use crate::story::{GLOBALS_MAX, Story, header, word_at};
use crate::strings::Strings;
use crate::windows::Windows;

/// The innermost routine's locals and a copy of the globals, by the variable's number.
pub type Variables = [u16; 1 << u8::BITS];

pub struct Cpu {
    pub variables: Variables,
    pub stack: Vec<u16>,
    /// The innermost frame's `stack_base`.
    pub stack_base: usize,
    pub frames: Vec<Frame>,
    pub memory: Vec<u8>,
    pub notes: Notes,
    /// The next instruction, or the one that is running. A chain leaves it behind.
    pub pc: usize,
    pub step: u64,
    /// The inner loop stops at this step. An operation lowers it to be heard at once.
    pub pause_at: u64,
    pub state: State,
    pub story: Story,
    pub objects: ObjectTable,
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
    pub follower: Follower,
    /// Set by what depends on the interpreter or its host: a warning, a file, a fresh seed, or text
    /// that the Standard does not define.
    pub is_unportable: bool,
    pub strings: Strings,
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
            strings: Strings::new(story.dynamic_bytes),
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
    pub fn write_byte(&mut self, address: usize, new: u8) -> Faulty {
        self.write(address, [new])
    }

    #[inline(always)]
    pub fn write_word(&mut self, address: usize, new: u16) -> Faulty {
        self.write(address, new.to_be_bytes())
    }

    pub fn write_bytes(&mut self, address: usize, new: &[u8]) -> Faulty {
        (address..).zip(new).try_for_each(|(address, &byte)| self.write_byte(address, byte))
    }

    #[inline(always)]
    fn write<const BYTES: usize>(&mut self, address: usize, new: [u8; BYTES]) -> Faulty {
        if address + BYTES > self.story.dynamic_bytes {
            return Err(Fault::WriteOutsideDynamicMemory);
        }
        if self.memory[address..address + BYTES] != new {
            self.write_and_report(address, new);
        } else {
            self.notes.note_rewrite(address as u16);
            if self.logs_writes() {
                self.write_and_report(address, new);
            }
        }
        Ok(())
    }

    /// Does a write that no one need be told of, and says whether it was one.
    #[inline(always)]
    pub fn write_quietly<const BYTES: usize>(&mut self, address: u16, new: [u8; BYTES]) -> bool {
        let start = usize::from(address);
        if start + BYTES > self.story.dynamic_bytes || self.follower.wants_writes {
            return false;
        }
        let bytes = self.memory.get_mut(start..start + BYTES);
        let Some(old) = bytes.and_then(|bytes| bytes.first_chunk_mut()) else { return false };
        if *old == new {
            self.notes.note_rewrite(address);
        } else if self.notes.is_watched(address, BYTES) {
            return false;
        } else {
            (0..BYTES).for_each(|at| self.notes.note_change(start + at, old[at] != new[at]));
            *old = new;
        }
        true
    }

    /// The same for a global in dynamic memory, which is always watched.
    #[inline(always)]
    pub fn rewrite_global(&mut self, variable: u8, value: u16) -> bool {
        let is_idle = self.variables[usize::from(variable)] == value && !self.follower.wants_writes;
        if is_idle {
            self.notes.note_rewrite(self.address_of(variable) as u16);
        }
        is_idle
    }

    /// For a global in dynamic memory.
    #[inline(always)]
    pub fn write_global(&mut self, variable: u8, value: u16) {
        self.write_word(self.address_of(variable), value).expect("it is in dynamic memory");
    }

    #[inline(always)]
    fn address_of(&self, global: u8) -> usize {
        self.story.global_address((global - FIRST_GLOBAL).into())
    }

    #[inline(always)]
    fn logs_writes(&self) -> bool {
        self.observer.depth == Depth::Full || self.follower.wants_writes
    }

    #[inline(never)]
    fn write_and_report<const BYTES: usize>(&mut self, address: usize, new: [u8; BYTES]) {
        let mut old = new;
        self.memory[address..address + BYTES].swap_with_slice(&mut old);
        self.log_write(address, &old, &new);
        for at in 0..BYTES {
            if old[at] != new[at] {
                self.report_change(address + at, old[at]);
            }
        }
    }

    #[inline(always)]
    fn log_write(&mut self, address: usize, old: &[u8], new: &[u8]) {
        if self.logs_writes() {
            let join = |bytes: &[u8]| bytes.iter().fold(0, |all, &byte| all << 8 | u64::from(byte));
            self.trace.writes.push(MemoryWrite {
                step: self.step,
                address: address as u64,
                old: join(old),
                new: join(new),
                pc: self.pc as u64,
                bytes: old.len() as u8,
            });
        }
    }

    /// Tells all that depends on the byte at `address` that it is no longer `old`. Whatever depends
    /// on a byte must [watch](Notes::watch) it, or a quick form writes it without coming here.
    #[inline(always)]
    fn report_change(&mut self, address: usize, old: u8) {
        self.notes.note_change(address, true);
        self.strings.note_change(address);
        if self.story.global_range().contains(&address) {
            self.copy_global((address - self.story.globals) / 2);
        }
        if address == header::FLAGS_2_LOW
            && self.memory[address] & !old & header::TRANSCRIPT_BIT != 0
        {
            self.start_transcript();
        }
        self.observer.report_byte(address, &self.memory, self.step, &mut self.trace);
    }

    /// Puts `image` in place of dynamic memory, as a restart, a restore or an undo does.
    pub fn replace_memory(&mut self, mut image: Vec<u8>) {
        self.story.stamp_header(&mut image, self.memory[header::FLAGS_2_LOW]);
        self.memory[..image.len()].swap_with_slice(&mut image);
        // Most of it is as it was, and lines compare faster than bytes.
        const LINE_BYTES: usize = 64;
        for (start, line) in (0..).step_by(LINE_BYTES).zip(image.chunks(LINE_BYTES)) {
            if self.memory[start..].starts_with(line) {
                continue;
            }
            for (address, &old) in (start..).zip(line) {
                let new = self.memory[address];
                if new != old {
                    self.log_write(address, &[old], &[new]);
                    self.report_change(address, old);
                }
            }
        }
        self.charge(image.len());
    }

    #[inline(always)]
    fn copy_global(&mut self, index: usize) {
        let value = word_at(&self.memory, self.story.global_address(index));
        self.variables[usize::from(FIRST_GLOBAL) + index] = value.unwrap_or(0);
    }

    pub fn copy_globals(&mut self) {
        (0..GLOBALS_MAX).for_each(|index| self.copy_global(index));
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
