//! What is recorded: which signals there are, and which of them a changed byte affects.

use std::collections::BTreeMap;

use tracedb_model::{Depth, Result, SignalId, Step, Trace, Value, Watch};

use crate::cpu::Cpu;
use crate::expression::{Field, OBJECT_LABELS, Place, Reading, Register, STATUS_NAMES};
use crate::instruction::{FIRST_GLOBAL, LOCALS_MAX};

/// At depth `full`, the text that one instruction prints.
const PRINT_EVENT: &str = "print";
const STATUS_GLOBALS: [&str; 3] = ["global[0]", "global[1]", "global[2]"];
const OBJECT_MEMBERS: [&str; 4] = ["parent", "sibling", "child", "attributes"];

/// One of the signals that depend on a byte.
struct Dependent {
    signal: SignalId,
    /// The byte's next dependent, counted like `Observer::first_dependent`.
    next: u32,
    /// The address of the signal's first byte.
    start: u16,
    shape: Shape,
}

/// How a signal is read. The usual ways need no look at its [`Field`], which is large.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Byte,
    Word,
    DoubleWord,
    Other,
}

impl Shape {
    fn of(field: &Field) -> Self {
        let is_unsigned =
            matches!(field.reading, Reading::Unsigned | Reading::Object | Reading::Flags);
        match field.bytes {
            1 if is_unsigned => Self::Byte,
            2 if is_unsigned => Self::Word,
            4 if is_unsigned => Self::DoubleWord,
            _ => Self::Other,
        }
    }
}

/// The values of [`Register::NAMED`], and the locals.
#[derive(Default)]
struct Registers {
    named: [Option<i64>; Register::NAMED.len()],
    locals: [u16; LOCALS_MAX],
}

/// The signals that are looked at after each step, arranged like [`Registers`].
#[derive(Default)]
struct Polled {
    named: [Vec<SignalId>; Register::NAMED.len()],
    locals: [Vec<SignalId>; LOCALS_MAX],
    last: Registers,
    /// Those that are set at every step.
    others: Vec<(Register, SignalId)>,
}

pub struct Observer {
    pub depth: Depth,
    /// For each byte of dynamic memory, its first dependent's place from 1, or 0 for none.
    first_dependent: Vec<u32>,
    dependents: Vec<Dependent>,
    /// The field of each of the dependents.
    fields: Vec<Field>,
    /// For each variable that is a global, its signal, if no other depends on its bytes.
    lone_signals: [Option<SignalId>; 1 << u8::BITS],
    polled: Option<Box<Polled>>,
    /// What this step has printed, at depth `full`.
    pub printed: Option<String>,
}

impl Default for Observer {
    fn default() -> Self {
        Self {
            depth: Depth::Inputs,
            first_dependent: Vec::new(),
            dependents: Vec::new(),
            fields: Vec::new(),
            lone_signals: [None; _],
            polled: None,
            printed: None,
        }
    }
}

impl Observer {
    /// Whether the machine must stop after each step for [`Cpu::report_step`].
    pub fn polls(&self) -> bool {
        self.polled.is_some()
    }

    /// Records the signals that the byte at `address` is part of, but for those that start before
    /// `unreported_from`.
    #[inline(always)]
    pub fn report_byte(
        &self,
        address: usize,
        unreported_from: usize,
        memory: &[u8],
        step: Step,
        trace: &mut Trace,
    ) {
        for (index, dependent) in self.dependents_of(address) {
            let start = usize::from(dependent.start);
            if start < unreported_from {
                continue;
            }
            let number = match (dependent.shape, &memory[start..]) {
                (Shape::Byte, &[byte, ..]) => byte.into(),
                (Shape::Word, &[high, low, ..]) => u16::from_be_bytes([high, low]).into(),
                (Shape::DoubleWord, &[a, b, c, d, ..]) => u32::from_be_bytes([a, b, c, d]).into(),
                _ => {
                    report_field(&self.fields[index], dependent.signal, memory, step, trace);
                    continue;
                }
            };
            trace.set_int(step, dependent.signal, number);
        }
    }

    /// Each with its index.
    #[inline(always)]
    fn dependents_of(&self, address: usize) -> impl Iterator<Item = (usize, &Dependent)> {
        let mut place = self.first_dependent.get(address).copied().unwrap_or(0);
        std::iter::from_fn(move || {
            let index = (place as usize).wrapping_sub(1);
            let dependent = self.dependents.get(index)?;
            place = dependent.next;
            Some((index, dependent))
        })
    }

    #[inline(always)]
    pub fn lone_signal(&self, variable: u8) -> Option<SignalId> {
        self.lone_signals[usize::from(variable)]
    }

    /// The signal that is the word at `address`, if no other depends on either of its bytes.
    fn lone_signal_at(&self, address: usize) -> Option<SignalId> {
        let (_, first) = self.dependents_of(address).next()?;
        let is_this_word = first.shape == Shape::Word && usize::from(first.start) == address;
        let is_lone = |address| self.dependents_of(address).count() == 1;
        (is_this_word && is_lone(address) && is_lone(address + 1)).then_some(first.signal)
    }

    fn add(&mut self, place: Place, signal: SignalId) {
        match place {
            Place::Register(Register::Local(index)) => {
                self.polled.get_or_insert_default().locals[usize::from(index)].push(signal);
            }
            Place::Register(register @ (Register::LocalOf(..) | Register::Stacked(_))) => {
                self.polled.get_or_insert_default().others.push((register, signal));
            }
            Place::Register(register) => {
                let named =
                    Register::NAMED.iter().zip(&mut self.polled.get_or_insert_default().named);
                named
                    .filter(|((_, it), _)| *it == register)
                    .for_each(|(_, signals)| signals.push(signal));
            }
            Place::Field(field) => {
                let dynamic = self.first_dependent.iter_mut().skip(field.address).take(field.bytes);
                for first in dynamic {
                    let start = field.address as u16;
                    let shape = Shape::of(&field);
                    self.dependents.push(Dependent { signal, next: *first, start, shape });
                    self.fields.push(field);
                    *first = self.dependents.len() as u32;
                }
            }
        }
    }
}

#[inline(never)]
fn report_field(field: &Field, signal: SignalId, memory: &[u8], step: Step, trace: &mut Trace) {
    match field.number(memory) {
        Some(number) => trace.set_int(step, signal, number),
        None => trace.set(step, signal, field.value(memory)),
    }
}

impl Cpu {
    /// The machine's own signals at `depth`.
    fn own_signals(&self, depth: Depth) -> Vec<(String, Place)> {
        let mut signals = Vec::new();
        if depth >= Depth::Signals {
            let globals = self.story.global_count();
            let status: &[&str] = if self.story.is_early() { &STATUS_NAMES } else { &[] };
            let status = status.iter().enumerate().take(globals);
            let status = status.map(|(index, name)| ((*name).to_owned(), self.status_field(index)));
            let globals = (0..globals).map(|index| {
                (format!("global[{index}]"), self.global_field(index, Reading::Unsigned))
            });
            let objects = (1..=self.object_count()).flat_map(|object| {
                OBJECT_MEMBERS.iter().filter_map(move |member| {
                    Some((format!("object[{object}].{member}"), self.object_field(object, member)?))
                })
            });
            let fields = status.chain(globals).chain(objects);
            signals.extend(fields.map(|(name, field)| (name, Place::Field(field))));
        }
        if depth == Depth::Full {
            let named = Register::NAMED.map(|(name, register)| (name.to_owned(), register));
            let locals = (0..LOCALS_MAX as u8)
                .map(|index| (format!("local[{index}]"), Register::Local(index)));
            let registers = named.into_iter().chain(locals);
            signals.extend(registers.map(|(name, register)| (name, Place::Register(register))));
        }
        signals
    }

    pub fn object_names(&self) -> BTreeMap<i64, String> {
        let named = |object| Some((i64::from(object), self.objects.name(&self.story, object)?));
        (1..=self.object_count()).filter_map(named).collect()
    }

    pub fn observe(&mut self, depth: Depth, watches: &[Watch], trace: &mut Trace) -> Result<()> {
        let mut signals = self.own_signals(depth);
        for watch in watches {
            let place = self.place(&watch.expression)?;
            // A watch takes the place of the machine's own signal of that name.
            signals.retain(|(name, _)| *name != watch.name);
            signals.push((watch.name.clone(), place));
        }
        self.observer = Observer { depth, ..Observer::default() };
        if signals.is_empty() {
            return Ok(());
        }
        self.observer.first_dependent = vec![0; self.story.dynamic_bytes];
        let names = self.object_names();
        for (name, place) in signals {
            let mut signal = place.signal(name);
            if let Place::Field(Field { owner: Some(object), .. }) = place {
                signal.note = names.get(&object.into()).cloned();
            }
            // The status line shows the first three globals, so each of those has two names.
            if self.story.is_early()
                && let Some(index) = STATUS_GLOBALS.iter().position(|name| *name == signal.name)
            {
                signal.note = Some(STATUS_NAMES[index].to_owned());
            }
            let signal = trace.declare(signal);
            self.observer.add(place, signal);
            if let Place::Field(field) = place {
                self.notes.watch(field.range());
            }
            trace.set(Step(self.step), signal, self.value_at(place));
        }
        for (index, variable) in (FIRST_GLOBAL..=u8::MAX).enumerate() {
            let signal = self.observer.lone_signal_at(self.story.global_address(index));
            self.observer.lone_signals[usize::from(variable)] = signal;
        }
        let registers = self.registers();
        if let Some(polled) = &mut self.observer.polled {
            polled.last = registers;
        }
        trace.labels.insert(OBJECT_LABELS.to_owned(), names);
        Ok(())
    }

    /// Records what the last step printed, and the registers that it changed.
    pub fn report_step(&mut self) {
        if let Some(text) = self.observer.printed.take() {
            self.trace.event(Step(self.step), PRINT_EVENT, text.as_bytes(), |_| {});
        }
        for &(register, signal) in self.observer.polled.iter().flat_map(|polled| &polled.others) {
            let value = self.value_at(Place::Register(register));
            self.trace.set(Step(self.step), signal, value);
        }
        let now = self.registers();
        let step = self.step;
        let Some(polled) = &mut self.observer.polled else { return };
        let mut report = |signals: &[SignalId], value: Option<i64>| {
            for &signal in signals {
                match value {
                    Some(number) => self.trace.set_int(Step(step), signal, number),
                    None => self.trace.set(Step(step), signal, Value::Unknown),
                }
            }
        };
        for at in (0..now.named.len()).filter(|&at| now.named[at] != polled.last.named[at]) {
            report(&polled.named[at], now.named[at]);
        }
        if now.locals != polled.last.locals {
            for at in (0..LOCALS_MAX).filter(|&at| now.locals[at] != polled.last.locals[at]) {
                report(&polled.locals[at], Some(now.locals[at].into()));
            }
        }
        polled.last = now;
    }

    #[inline(always)]
    fn registers(&self) -> Registers {
        Registers {
            named: std::array::from_fn(|at| self.register(Register::NAMED[at].1)),
            locals: std::array::from_fn(|at| self.variables[at + 1]),
        }
    }
}
