//! What a line of input means: text, special keys, or time that passes. The notation is dfrotz's.
//!
//! A read that times out calls the story's timer, and a line may also leave the read waiting. The
//! program counter then stays at the read, whose operands are kept here until it is done.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::cpu::Cpu;
use crate::fault::Faulty;
use crate::instruction::{Instruction, STACK, Tail};
use crate::state::{Frame, Given};
use crate::story::header;
use crate::text::NEWLINE;

const BACKSPACE: u8 = 8;
const ESCAPE: u8 = 27;
const UP: u8 = 129;
const F1: u8 = 133;
/// What a read gives when its timer ends it.
const TIMED_OUT: u8 = 0;

/// Which of the two instructions reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Line,
    Key,
}

/// A read that has taken its operands, and is not done.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct OpenRead {
    pc: u32,
    /// How many routines were running.
    depth: u32,
    operands: [u16; 4],
    /// Its timer has been called, and leaves a result on the stack.
    awaits_timer: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keyboard {
    /// Innermost last, since a timer may read too.
    open_reads: Vec<OpenRead>,
    /// Time that has passed, and that no timer has used up.
    tenths: u32,
    /// What followed the key that ended the last command.
    rest_of_line: VecDeque<u8>,
    /// The row that asks for a line. dfrotz shows it again if the line does not end with Return.
    pub prompt_row: String,
}

impl Keyboard {
    pub fn holds_input(&self) -> bool {
        !self.rest_of_line.is_empty()
    }

    pub fn drop_input(&mut self) {
        self.rest_of_line.clear();
        self.tenths = 0;
    }

    /// Forgets the reads of all but the outermost `depth` routines.
    pub fn abandon_reads_beyond(&mut self, depth: usize) {
        self.open_reads.retain(|read| read.depth as usize <= depth);
    }
}

/// What the next step of a read goes on with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    TimerResult,
    TimePassed,
    KeysLeft,
    Line,
}

/// The key that a backslash and this character stand for.
fn special_key(character: char) -> Option<u8> {
    Some(match character {
        '\\' => b'\\',
        '?' => BACKSPACE,
        '[' => ESCAPE,
        '_' => NEWLINE,
        '^' => UP,
        '.' => UP + 1,
        '<' => UP + 2,
        '>' => UP + 3,
        '1'..='9' => F1 + (character as u8 - b'1'),
        '0' => F1 + 9,
        _ => return None,
    })
}

/// A read's period in tenths of a second, where 0 is none, and its timer's packed address.
fn timer_of(wanted: Wanted, operands: &[u16]) -> (u32, u16) {
    let first = if wanted == Wanted::Line { 2 } else { 1 };
    let operand = |index: usize| operands.get(index).copied().unwrap_or(0);
    (operand(first).into(), operand(first + 1))
}

impl Cpu {
    fn open_read(&self) -> Option<OpenRead> {
        let is_here = |read: &OpenRead| {
            read.pc as usize == self.pc && read.depth as usize == self.frames.len()
        };
        self.state.keyboard.open_reads.last().copied().filter(is_here)
    }

    fn cause(&self, wanted: Wanted, instruction: &Instruction) -> Cause {
        let keyboard = &self.state.keyboard;
        let open = self.open_read();
        if open.is_some_and(|read| read.awaits_timer) {
            return Cause::TimerResult;
        }
        if keyboard.tenths > 0 {
            let (period, _) = match open {
                Some(read) => timer_of(wanted, &read.operands),
                None => timer_of(wanted, &self.operand_values(instruction)),
            };
            if (1..=keyboard.tenths).contains(&period) {
                return Cause::TimePassed;
            }
        }
        let left = if wanted == Wanted::Line { &keyboard.rest_of_line } else { &self.state.keys };
        if left.is_empty() { Cause::Line } else { Cause::KeysLeft }
    }

    /// Whether the next step of this read takes a line of input.
    pub fn needs_line(&self, wanted: Wanted, instruction: &Instruction) -> bool {
        self.cause(wanted, instruction) == Cause::Line
    }

    /// Takes one step of a `read` or a `read_char`.
    pub fn execute_read(&mut self, wanted: Wanted, instruction: &Instruction) -> Faulty {
        let cause = self.cause(wanted, instruction);
        let mut read = self.take_up_read(instruction)?;
        let (period, _) = timer_of(wanted, &read.operands);
        let tail = &instruction.tail;
        read.awaits_timer = false;
        match cause {
            Cause::TimerResult if self.pop()? != 0 => {
                return self.end_read(wanted, read, Vec::new(), TIMED_OUT, tail);
            }
            Cause::TimerResult => {}
            Cause::TimePassed => {
                self.state.keyboard.tenths -= period;
                return self.call_timer(wanted, read);
            }
            Cause::KeysLeft => {
                if wanted == Wanted::Line {
                    self.echo_next_command();
                }
                return self.take_keys(wanted, read, tail);
            }
            Cause::Line if self.is_order_given() => {
                if self.take_order(period) {
                    return self.call_timer(wanted, read);
                }
            }
            Cause::Line => return self.take_typed_line(wanted, read, tail),
        }
        self.state.keyboard.open_reads.push(read);
        Ok(())
    }

    fn take_up_read(&mut self, instruction: &Instruction) -> Faulty<OpenRead> {
        if let Some(read) = self.open_read() {
            self.state.keyboard.open_reads.pop();
            return Ok(read);
        }
        let mut operands = [0; 4];
        for (value, &operand) in operands.iter_mut().zip(instruction.operands()) {
            *value = self.fetch(operand)?;
        }
        let depth = self.frames.len() as u32;
        Ok(OpenRead { pc: self.pc as u32, depth, operands, awaits_timer: false })
    }

    /// Whether the given line is for the interpreter, and not for the story.
    fn is_order_given(&self) -> bool {
        let Some(Given::Line { text, .. }) = &self.state.given else { return false };
        self.is_corrected && matches!(text[..], [b'\\', b'a'..=b'z', ..])
    }

    /// Takes such a line, and says whether the read times out.
    fn take_order(&mut self, period: u32) -> bool {
        let line = self.take_line();
        self.keep_prompt_row(&[]);
        let wait = match line[1..].strip_prefix('w').map(str::trim) {
            Some("") => Some(0),
            Some(number) => number.parse::<u32>().ok(),
            None => None,
        };
        let tenths = &mut self.state.keyboard.tenths;
        match wait {
            Some(_) if period == 0 => *tenths = 0,
            Some(wait) => *tenths = tenths.saturating_add(wait),
            None if line == "\\t" => *tenths = period,
            None => self.warn(self.pc, "of dfrotz's own commands, only \\t and \\wN do anything"),
        }
        let tenths = &mut self.state.keyboard.tenths;
        let is_due = (1..=*tenths).contains(&period);
        if is_due {
            *tenths -= period;
        }
        is_due
    }

    /// The timer returns to the read, with its result on the stack.
    fn call_timer(&mut self, wanted: Wanted, mut read: OpenRead) -> Faulty {
        let (_, timer) = timer_of(wanted, &read.operands);
        if timer != 0 {
            let frame = Frame { return_pc: read.pc, result: Some(STACK), ..Frame::default() };
            self.pc = self.enter_uncached(timer, frame, &[])? as usize;
            read.awaits_timer = true;
        }
        self.state.keyboard.open_reads.push(read);
        Ok(())
    }

    fn take_typed_line(&mut self, wanted: Wanted, read: OpenRead, tail: &Tail) -> Faulty {
        let line = self.take_line();
        self.state.keyboard.drop_input();
        self.state.keys.clear();
        if wanted == Wanted::Key {
            self.state.keys = self.keys_of(&line).into();
        } else if self.is_corrected && line.bytes().any(|byte| byte == b'\\') {
            self.state.keyboard.rest_of_line = self.keys_of(&line).into();
            self.state.keyboard.rest_of_line.push_back(NEWLINE);
        } else {
            return self.end_read(wanted, read, self.as_command(line), NEWLINE, tail);
        }
        self.take_keys(wanted, read, tail)
    }

    fn zscii_of(&self, text: &str) -> Vec<u8> {
        text.chars().map(|key| self.story.charset.to_zscii(key)).collect()
    }

    /// What the story gets of a command's text.
    fn as_command(&self, mut text: String) -> Vec<u8> {
        let is_own_code = |byte: u8| matches!(byte, b' '..=b'~') && byte != b'?';
        if self.takes_short_cuts() && text.bytes().all(is_own_code) {
            text.make_ascii_lowercase();
            return text.into_bytes();
        }
        text = text.to_lowercase();
        if text.contains('?') && self.story.ignores_question_marks(self.is_corrected) {
            text = text.replace('?', " ");
        }
        self.zscii_of(&text)
    }

    fn keys_of(&mut self, mut line: &str) -> Vec<u8> {
        let mut keys = Vec::new();
        while let Some((plain, escaped)) = line.split_once('\\').filter(|_| self.is_corrected) {
            keys.extend(self.zscii_of(plain));
            let mut rest = escaped.chars();
            if let Some(character) = rest.next() {
                match special_key(character) {
                    Some(key) => keys.push(key),
                    None => {
                        self.warn(self.pc, &format!("\\{character} is no key, and is left out"))
                    }
                }
            }
            line = rest.as_str();
        }
        keys.extend(self.zscii_of(line));
        keys
    }

    /// The keys of the next command in the rest of the line, and the key that ends it.
    fn next_command(&self) -> (Vec<u8>, u8) {
        let rest = &self.state.keyboard.rest_of_line;
        let typed: Vec<u8> =
            rest.iter().copied().take_while(|&key| !self.ends_a_line(key)).collect();
        let last_key = rest.get(typed.len()).copied().unwrap_or(NEWLINE);
        (typed, last_key)
    }

    /// dfrotz shows a command that it did not have to ask for.
    fn echo_next_command(&mut self) {
        let (typed, last_key) = self.next_command();
        for key in typed.into_iter().chain([last_key]) {
            if let Some(character) = self.story.charset.to_char(key) {
                self.state.screen.put(character);
            }
        }
    }

    /// Ends the read with keys that are waiting. Where a key is wanted, an empty line is Return.
    fn take_keys(&mut self, wanted: Wanted, read: OpenRead, tail: &Tail) -> Faulty {
        if wanted == Wanted::Key {
            let key = self.state.keys.pop_front().unwrap_or(NEWLINE);
            return self.end_read(wanted, read, Vec::new(), key, tail);
        }
        let (typed, last_key) = self.next_command();
        let rest = &mut self.state.keyboard.rest_of_line;
        rest.drain(..rest.len().min(typed.len() + 1));
        if *rest == [NEWLINE] {
            rest.clear();
        }
        if last_key != NEWLINE {
            self.keep_prompt_row(&typed);
        }
        let command = typed.iter().flat_map(|&key| match self.story.charset.to_char(key) {
            Some(character) => self.as_command(character.to_string()),
            None => vec![key],
        });
        self.end_read(wanted, read, command.collect(), last_key, tail)
    }

    /// Return does, and the function keys that the story lists (section 10.5.2.1).
    fn ends_a_line(&self, key: u8) -> bool {
        const ANY_KEY: u8 = 255;
        let table = self.story.field(header::TERMINATING_KEYS);
        if self.story.version < 5 || table == 0 || !(UP..=F1 + 9).contains(&key) {
            return key == NEWLINE;
        }
        let listed = self.memory.iter().skip(table).take(usize::from(u8::MAX));
        listed.take_while(|&&code| code != 0).any(|&code| code == key || code == ANY_KEY)
    }

    /// The cursor stays after the prompt and `typed`, since no Return was typed.
    fn keep_prompt_row(&mut self, typed: &[u8]) {
        let mut row = std::mem::take(&mut self.state.keyboard.prompt_row);
        if !row.is_empty() {
            row.extend(typed.iter().filter_map(|&code| self.story.charset.to_char(code)));
            self.state.screen.interrupt_line(row);
        }
    }

    fn end_read(
        &mut self,
        wanted: Wanted,
        read: OpenRead,
        typed: Vec<u8>,
        last_key: u8,
        tail: &Tail,
    ) -> Faulty {
        let [text, parse, ..] = read.operands.map(usize::from);
        self.state.keyboard.prompt_row.clear();
        if let Some(windows) = self.state.windows.as_mut().filter(|_| last_key != TIMED_OUT) {
            windows.note_input(wanted == Wanted::Line && last_key == NEWLINE);
            windows.aim(&mut self.state.screen);
        }
        if wanted == Wanted::Key {
            self.state.keyboard.rest_of_line.clear();
        } else {
            self.store_typed(text, typed)?;
            if parse != 0 && last_key == NEWLINE {
                self.tokenise(text, parse, 0, false)?;
            }
        }
        self.finish(tail, last_key.into(), true)
    }
}
