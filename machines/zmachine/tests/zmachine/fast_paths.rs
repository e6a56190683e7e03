//! Bursts of steps, results that skip the stack, and cached strings must not show.
//!
//! The depth `full` has none of them: it stops after each step, and decodes each string anew.

use fastrand::Rng;
use tracedb_model::testing::{Collected, check_machine};
use tracedb_model::{Depth, Playback, Step, kinds};
use tracedb_zmachine::Settings;

use crate::support::{CODE, Played, Story};

/// These lie in dynamic memory, and the programs change them.
const CHANGING_ROUTINE: u16 = 0x300;
const ABBREVIATIONS: u16 = 0x3A0;
const ABBREVIATED: u16 = 0x3B0;
const STRING: u16 = 0x3C0;
const FIXED_ROUTINE: u16 = 0x800;

const STACK: u8 = 0;
const NEW_LINE: u8 = 0xBB;
const RETURN_POPPED: u8 = 0xB8;

#[derive(Clone, Copy)]
pub enum Operand {
    Constant(u16),
    Variable(u8),
}
use Operand::{Constant, Variable};

pub fn variable_form(opcode: u8, operands: &[Operand]) -> Vec<u8> {
    let mut bytes = vec![opcode, 0xFF];
    for (index, operand) in operands.iter().enumerate() {
        let shift = 6 - 2 * index;
        bytes[1] &= !(3 << shift);
        match *operand {
            Constant(constant) => bytes.extend(constant.to_be_bytes()),
            Variable(variable) => {
                bytes[1] |= 2 << shift;
                bytes.push(variable);
            }
        }
    }
    bytes
}

/// Writes random code for version 5 that works on the stack, and seldom empties it.
struct Assembler<'a> {
    random: &'a mut Rng,
    code: Vec<u8>,
    pushed: usize,
}

impl Assembler<'_> {
    fn put(&mut self, opcode: u8, operands: &[Operand]) {
        self.code.extend(variable_form(opcode, operands));
    }

    fn named_variable(&mut self) -> u8 {
        [1, 2, 16, 17][self.random.usize(..4)]
    }

    fn operands(&mut self, count: usize) -> Vec<Operand> {
        let operand = |_| match self.random.u16(..1000) {
            chance if chance == 0 || chance < 500 && self.pushed > 0 => {
                self.pushed = self.pushed.saturating_sub(1);
                Variable(STACK)
            }
            ..750 => Variable(self.named_variable()),
            _ => Constant(self.random.u16(..4)),
        };
        (0..count).map(operand).collect()
    }

    fn store(&mut self) {
        let variable = if self.random.bool() { STACK } else { self.named_variable() };
        self.pushed += usize::from(variable == STACK);
        self.code.push(variable);
    }

    /// Over a `new_line`, or seldom out of the routine.
    fn branch(&mut self) {
        let offset = if self.random.u8(..40) == 0 { self.random.u8(..2) } else { 3 };
        self.code.extend([u8::from(self.random.bool()) << 7 | 0x40 | offset, NEW_LINE]);
    }

    fn instruction(&mut self, routines: &[u16]) {
        let count = self.random.usize(1..=3);
        let choice = self.random.u8(..12);
        match choice {
            0..4 => {
                // `or`, `and`, `add`, `sub` and `mul`, which leave a third operand where it is.
                let opcode = [0xC8, 0xC9, 0xD4, 0xD5, 0xD6][self.random.usize(..5)];
                let operands = self.operands(count);
                self.put(opcode, &operands);
                self.store();
            }
            4..7 => {
                // `je`, `jl` and `jg`.
                let operands = self.operands(count + usize::from(choice == 4));
                self.put(0xC1 + choice.saturating_sub(5) * count.min(2) as u8, &operands);
                self.branch();
            }
            7 => {
                // `dec_chk` and `inc_chk`.
                let mut operands = self.operands(1);
                operands.insert(0, Constant(self.named_variable().into()));
                self.put(0xC4 + count as u8 % 2, &operands);
                self.branch();
            }
            8 | 9 => {
                // `call_vs`.
                let mut operands = self.operands(count);
                operands.insert(0, Constant(routines[self.random.usize(..routines.len())] / 4));
                self.put(0xE0, &operands);
                self.store();
            }
            10 => {
                // `storeb`, to a constant in the changing routine, or to what the string is made of.
                let places = [CHANGING_ROUTINE + 4, ABBREVIATED + 1, STRING + 3];
                let place = places[self.random.usize(..places.len())];
                let value = self.operands(1).remove(0);
                self.put(0xE2, &[Constant(place), Constant(0), value]);
            }
            _ => {
                // `print_addr`.
                self.code.push(0x87);
                self.code.extend(STRING.to_be_bytes());
            }
        }
    }
}

/// Starts with `push 1`, and calls only the given routines.
fn random_code(random: &mut Rng, instructions: usize, routines: &[u16]) -> Vec<u8> {
    let mut assembler = Assembler { random, code: Vec::new(), pushed: 1 };
    assembler.put(0xE8, &[Constant(1)]);
    (0..instructions).for_each(|_| assembler.instruction(routines));
    let last = assembler.operands(1);
    assembler.put(0xE8, &last);
    assembler.code.push(RETURN_POPPED);
    assembler.code
}

/// Its main routine calls the fixed one for ever, and leaves each result on the stack.
fn random_story(seed: u64) -> Story {
    let random = &mut Rng::with_seed(seed);
    let [high, low] = (FIXED_ROUTINE / 4).to_be_bytes();
    let mut story = Story::assembled(5, &[0x88, high, low, STACK, 0x8C, 0xFF, 0xFB]);
    story.bytes.resize(usize::from(CODE) * 4, 0);
    let mut place = |address: u16, bytes: &[u8]| {
        story.bytes[address.into()..][..bytes.len()].copy_from_slice(bytes);
    };
    place(0x18, &ABBREVIATIONS.to_be_bytes());
    place(ABBREVIATIONS, &(ABBREVIATED / 2).to_be_bytes());
    place(ABBREVIATED, &[0x98, 0xE8]);
    // The first abbreviation, and four letters.
    place(STRING, &[0x04, 0x06, 0x98, 0xE8]);
    place(CHANGING_ROUTINE, &[2]);
    place(CHANGING_ROUTINE + 1, &random_code(random, 8, &[0]));
    place(FIXED_ROUTINE, &[2]);
    place(FIXED_ROUTINE + 1, &random_code(random, 30, &[0, CHANGING_ROUTINE, CHANGING_ROUTINE]));
    story.with(Settings { turn_limit: 1500, ..Settings::default() })
}

#[test]
fn random_code_that_changes_itself_is_the_same_at_any_stop() {
    let mut steps = 0;
    let mut texts = std::collections::BTreeSet::new();
    for seed in 0..150 {
        let story = random_story(seed);
        let random = &mut Rng::with_seed(seed);
        let [mut fast, mut plain] = [Depth::Signals, Depth::Full].map(|depth| {
            let mut playback = Playback::new(story.load(), std::iter::empty()).unwrap();
            playback.machine.observe(depth, &[], &mut playback.trace).unwrap();
            playback.machine.start_coverage().unwrap();
            (playback, Collected::default())
        });
        let mut until = Step::ZERO;
        loop {
            until += 1 + (random.u64(..600) >> random.u32(..10));
            let [one, other] = [&mut fast, &mut plain].map(|(playback, collected)| {
                let ending = playback.run_to(until, collected).unwrap();
                (ending, playback.machine.snapshot(), playback.machine.coverage())
            });
            assert!(one == other, "seed {seed}, step {until}");
            if one.0.is_some() {
                break;
            }
        }
        let (_, recorded) = fast;
        let (_, expected) = plain;
        assert!(recorded.events_of(kinds::OUTPUT).eq(expected.events_of(kinds::OUTPUT)), "{seed}");
        assert!(recorded.changes.iter().all(|(name, changes)| *changes == expected.changes[name]));
        let uncovered = story.play(&[""; 0]);
        assert!(uncovered.recorded.changes == recorded.changes, "seed {seed}");
        assert_eq!(uncovered.recorded.output(), recorded.output(), "seed {seed}");
        steps += recorded.step;
        texts.insert(recorded.output());
    }
    assert!(steps > 50_000 && texts.len() > 75, "{steps} steps, {} texts", texts.len());
}

#[test]
fn random_code_that_changes_itself_keeps_the_rules() {
    for seed in 0..10 {
        let story = random_story(seed);
        check_machine(&|| story.load(), &[], 7 + seed);
    }
}

#[test]
fn a_restore_brings_back_the_text_of_a_changed_abbreviation() {
    let mut assembler = Assembler { random: &mut Rng::new(), code: Vec::new(), pushed: 0 };
    let print = [0x87, STRING.to_be_bytes()[0], STRING.to_be_bytes()[1]];
    assembler.code.extend(print);
    assembler.put(0xE2, &[Constant(ABBREVIATED), Constant(1), Constant(0xE9)]);
    assembler.code.extend(print);
    assembler.code.push(0xBA);
    let mut story = random_story(0);
    story.bytes[CODE.into()..][..assembler.code.len()].copy_from_slice(&assembler.code);
    let mut machine = story.load();
    let start = machine.snapshot();
    for _ in 0..2 {
        machine.restore(&start).unwrap();
        let played = Played::on(machine, Depth::Signals, &[""; 0]);
        assert_eq!(played.text(), "abcaabcabdaabc");
        machine = played.machine;
    }
}

#[test]
fn an_undo_brings_back_the_text_of_a_changed_abbreviation() {
    const RESULT: u8 = 16;
    let mut assembler = Assembler { random: &mut Rng::new(), code: Vec::new(), pushed: 0 };
    let print = [0x87, STRING.to_be_bytes()[0], STRING.to_be_bytes()[1]];
    // save_undo; print; quit if it was restored; change a letter; print; restore_undo.
    assembler.code.extend([0xBE, 0x09, 0xFF, RESULT]);
    assembler.code.extend(print);
    assembler.code.extend([0x41, RESULT, 2, 0x43, 0xBA]);
    assembler.put(0xE2, &[Constant(ABBREVIATED), Constant(1), Constant(0xE9)]);
    assembler.code.extend(print);
    assembler.code.extend([0xBE, 0x0A, 0xFF, RESULT]);
    let mut story = random_story(0).with(Settings::default());
    story.bytes[CODE.into()..][..assembler.code.len()].copy_from_slice(&assembler.code);
    assert_eq!(story.play(&[""; 0]).text(), "abcaabcabdaabcabcaabc");
}

#[test]
fn a_result_that_is_popped_at_once_still_overflows_a_full_stack() {
    // push 1; add 1 1 -> sp; jz sp, to the next; and again.
    let code = [0xE8, 0x7F, 1, 0x14, 1, 1, STACK, 0xA0, STACK, 0x42, 0x8C, 0xFF, 0xF5];
    let played = Story::assembled(5, &code).play(&[""; 0]);
    assert_eq!(played.outcome.message, format!("stack overflow at {:#06x}", CODE + 3));
    assert_eq!(played.recorded.step, 32_767 * 4 + 2);
}
