//! Lists the instructions that ran, and what each changed.

use std::fmt;
use std::ops::{ControlFlow, Range, RangeInclusive};

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::ticks::observe_each_step;
use tracedb_model::{
    Address, Depth, Machine, MemoryWrite, Result, Sink, Step, Symbols, Trace, Value, printable,
};
use tracedb_store::Run;

use crate::activity::require_step;
use crate::{Instruction, Replayer};

/// One instruction may fill a screen.
const CHANGES_MAX: usize = 32;
/// The next line says where these have gone.
const PROGRAM_COUNTERS: [&str; 3] = ["pc", "IP", "EIP"];
/// Names are worked out again after so many steps, since code and pages may have moved.
const NAMES_LAST_STEPS: u64 = 1 << 14;

/// A step, with the instruction that it ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TracedStep {
    pub step: Step,
    #[serde(flatten)]
    pub instruction: Instruction,
    pub changes: Vec<Effect>,
    /// How many more there are.
    pub changes_left_out: usize,
}

/// A register or a place in memory takes a new value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Effect {
    /// A symbol, or else an expression of the machine.
    pub signal: String,
    pub old: Value,
    pub new: Value,
    #[serde(skip)]
    hex_digits: u8,
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = usize::from(self.hex_digits);
        let text = match self.new.as_int() {
            Some(int) if digits > 0 => format!("{}=0x{int:0digits$X}", self.signal),
            _ => format!("{}={}", self.signal, self.new),
        };
        f.write_str(&printable(&text))
    }
}

/// One of the machine's signals.
struct Followed {
    name: String,
    hex_digits: u8,
    /// As the last step left it, and as the present one has so far.
    old: Value,
    new: Value,
}

/// What one step has done.
#[derive(Default)]
struct Seen {
    signals: Vec<Followed>,
    touched: Vec<usize>,
    writes: Vec<MemoryWrite>,
}

impl Sink for Seen {
    fn write(&mut self, trace: &mut Trace) -> Result<()> {
        self.signals.extend(trace.signals.iter().map(|signal| Followed {
            name: signal.name.clone(),
            hex_digits: signal.hex_digits,
            old: Value::Unknown,
            new: Value::Unknown,
        }));
        for change in &trace.changes {
            self.signals[change.signal.index()].new = trace.value_of(change);
            self.touched.push(change.signal.index());
        }
        self.writes.extend(trace.writes.iter().filter(|write| write.old != write.new));
        trace.clear();
        Ok(())
    }
}

/// What is slow to work out, and seldom changes.
struct Names<'a> {
    symbols: &'a Symbols,
    /// By `pc` and text.
    instructions: FxHashMap<(Option<i128>, String), Instruction>,
    signals: FxHashMap<usize, (String, Option<Range<Address>>)>,
    /// By address and size.
    places: FxHashMap<(u64, u8), String>,
}

impl<'a> Names<'a> {
    fn new(symbols: &'a Symbols) -> Self {
        let instructions = FxHashMap::default();
        Self { symbols, instructions, signals: FxHashMap::default(), places: FxHashMap::default() }
    }

    fn instruction(&mut self, machine: &mut dyn Machine) -> Instruction {
        let symbols = self.symbols;
        let Some(text) = machine.inspector().map(|it| it.instruction(symbols)) else {
            return machine.explain("", symbols).into();
        };
        let pc = machine.value("pc").ok().and_then(|pc| pc.as_int());
        let known = self.instructions.entry((pc, text.clone()));
        known
            .or_insert_with(|| Instruction {
                instruction: text,
                ..machine.explain("", symbols).into()
            })
            .clone()
    }

    fn place(&mut self, machine: &dyn Machine, write: &MemoryWrite) -> String {
        let symbols = self.symbols;
        let name = || {
            let own = machine.own_address(Address(write.address));
            let (address, spelled) =
                own.unwrap_or((Address(write.address), format!("{:#06x}", write.address)));
            let size = u64::from(write.bytes);
            // A part of a variable, or more than one, would not have the value that was written.
            let fits = |name: &String| {
                let extent = symbols.expression(name).and_then(|it| machine.extent(&it));
                extent == Some(address..address + size)
            };
            symbols
                .name_at(address.0)
                .filter(fits)
                .unwrap_or_else(|| format!("u{}[{spelled}]", 8 * size))
        };
        self.places.entry((write.address, write.bytes)).or_insert_with(name).clone()
    }

    /// Takes what has been seen. Bytes that have several names are listed under the first.
    fn effects(&mut self, machine: &dyn Machine, seen: &mut Seen) -> (Vec<Effect>, usize) {
        let mut effects = Vec::new();
        let mut named: Vec<Range<Address>> = Vec::new();
        let mut left_out = 0;
        seen.touched.sort_unstable();
        for index in seen.touched.drain(..) {
            let Followed { name, hex_digits, old, new } = &mut seen.signals[index];
            let old = std::mem::replace(old, new.clone());
            if old == *new || PROGRAM_COUNTERS.contains(&name.as_str()) {
                continue;
            }
            let (signal, extent) = self.signals.entry(index).or_insert_with(|| {
                (self.symbols.name_of(name).unwrap_or_else(|| name.clone()), machine.extent(name))
            });
            if extent.as_ref().is_some_and(|extent| named.contains(extent)) {
                continue;
            }
            named.extend(extent.clone());
            effects.push(Effect {
                signal: signal.clone(),
                old,
                new: new.clone(),
                hex_digits: *hex_digits,
            });
        }
        for write in seen.writes.drain(..) {
            if named.iter().any(|extent| extent.contains(&Address(write.address))) {
                continue;
            }
            if effects.len() >= CHANGES_MAX {
                left_out += 1;
                continue;
            }
            let signal = self.place(machine, &write);
            effects.push(Effect {
                signal,
                old: write.old.into(),
                new: write.new.into(),
                hex_digits: 0,
            });
        }
        left_out += effects.len().saturating_sub(CHANGES_MAX);
        effects.truncate(CHANGES_MAX);
        (effects, left_out)
    }
}

impl Replayer {
    /// Visits each of these steps. Of those in which a processor only stays halted, it visits the first.
    /// `pulse` is called now and then, and stops the work with an error.
    pub fn trace(
        &self,
        run: &Run,
        steps: RangeInclusive<Step>,
        pulse: &dyn Fn() -> Result<()>,
        visit: &mut dyn FnMut(TracedStep) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let before = steps.start().previous().unwrap_or_default();
        let mut playback = self.seek(run, before)?;
        playback.trace = Trace::default();
        observe_each_step(&mut *playback.machine, Depth::Full, &[], &mut playback.trace)?;
        let mut seen = Seen::default();
        seen.write(&mut playback.trace)?;
        seen.signals.iter_mut().for_each(|signal| signal.old = signal.new.clone());

        let mut names = Names::new(run.symbols()?);
        let mut idled_at = None;
        for step in (before.0 + 1..=steps.end().0).map(Step) {
            pulse()?;
            if step.0.is_multiple_of(NAMES_LAST_STEPS) {
                names = Names::new(names.symbols);
            }
            let mut instruction = names.instruction(&mut *playback.machine);
            playback.run_to(step, &mut seen)?;
            require_step(run, &playback, step)?;
            if let Some(text) = playback.machine.inspector().and_then(|it| it.taken_interrupt()) {
                instruction.instruction = text;
            }
            let (changes, changes_left_out) = names.effects(&*playback.machine, &mut seen);
            let is_idle = changes.is_empty() && !playback.machine.ran_instruction();
            let has_idled_before =
                std::mem::replace(&mut idled_at, is_idle.then_some(instruction.pc));
            if is_idle && has_idled_before == idled_at {
                continue;
            }
            if visit(TracedStep { step, instruction, changes, changes_left_out })?.is_break() {
                break;
            }
        }
        self.park(run, playback);
        Ok(())
    }
}
