//! Drives a machine from a test or another program, and logs all that it does as inputs.

mod inspect;
mod log;
mod routines;

use std::any::Any;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tracedb_model::{
    Depth, Error, Input, LoggedInput, Machine, Outcome, Recipe, Result, Snapshot, Stop, Symbols,
    Trace, Value, kinds,
};

use crate::cpu::{SP, SS};
use crate::machine::DosMachine;
use crate::memory::Far;
use crate::script::{self, BUDGET_STEPS, Line, symbol_meaning};
use crate::setup::Setup;
pub use inspect::Access;
use log::Log;
pub use routines::{Call, Reach};

/// The most events, and the most accesses, that wait to be taken. Later ones are dropped.
const KEPT_MAX: usize = 1_000_000;

/// Something that happened in a session.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveEvent {
    pub step: u64,
    /// Such as `call`, `random`, `file` or `speaker`.
    pub kind: String,
    /// An object.
    pub fields: serde_json::Value,
}

/// A moment of a session, with the inputs that led to it.
#[derive(Clone, Debug)]
pub struct Saved {
    snapshot: Snapshot,
    log: Log,
    announced: Vec<(u32, Far)>,
}

/// A DOS machine that is driven live.
///
/// Wherever a method takes a name or an address, a symbol will do. A wait that uses up its budget
/// is an error, after which the session goes on.
///
/// ```
/// use tracedb_dos::{Session, Setup};
///
/// // MOV AH,0; INT 16h; MOV [200h],AL; RET
/// let program = [0xB4, 0x00, 0xCD, 0x16, 0xA2, 0x00, 0x02, 0xC3];
/// let mut session = Session::start(&Setup::from_bytes("KEY.COM", program)?)?;
/// let start = session.save();
/// for key in ["a", "b"] {
///     session.restore(&start)?;
///     session.tap(key)?;
///     assert_eq!(session.value("text1[psp:0200]")?, key.into());
/// }
/// # Ok::<(), tracedb_model::Error>(())
/// ```
pub struct Session {
    machine: DosMachine,
    symbols: Symbols,
    log: Log,
    trace: Trace,
    output: Vec<u8>,
    events: Vec<LiveEvent>,
    handlers: FxHashMap<u32, routines::Handler>,
    /// Calls that a handler has seen and whose first instruction has yet to run, with their stacks.
    announced: Vec<(u32, Far)>,
    written: Vec<Range<u32>>,
    read: Vec<Range<u32>>,
    accesses: Vec<Access>,
}

impl Session {
    pub fn start(setup: &Setup) -> Result<Self> {
        Self::resume(Box::new(setup.start()?), Vec::new())
    }

    /// Takes over a DOS machine at any step of a run. `inputs` are those that it has been given.
    pub fn resume(machine: Box<dyn Machine>, inputs: Vec<LoggedInput>) -> Result<Self> {
        let machine = (machine as Box<dyn Any>)
            .downcast()
            .map_err(|_| Error::invalid("it is no DOS machine"))?;
        let mut session = Self {
            machine: *machine,
            symbols: Symbols::default(),
            log: Log::default(),
            trace: Trace::default(),
            output: Vec::new(),
            events: Vec::new(),
            handlers: FxHashMap::default(),
            announced: Vec::new(),
            written: Vec::new(),
            read: Vec::new(),
            accesses: Vec::new(),
        };
        inputs.into_iter().for_each(|input| session.log.push(input));
        session.machine.observe(Depth::Signals, &[], &mut session.trace)?;
        session.abandon_line()?;
        Ok(session)
    }

    pub fn machine(&self) -> &DosMachine {
        &self.machine
    }

    pub fn step(&self) -> u64 {
        self.machine.step().0
    }

    /// How the program ended, once it has.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.machine.outcome()
    }

    /// Adds names. Hooks among them are not set: see [`Setup::add_hooks`] and [`Session::on_call`].
    pub fn add_symbols(&mut self, symbols: Symbols) {
        self.symbols.extend(symbols);
    }

    pub fn symbols(&self) -> &Symbols {
        &self.symbols
    }

    /// What the program has written to standard output since the last call.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }

    /// The events since the last call, up to a million, without inputs, outputs and frames.
    pub fn take_events(&mut self) -> Vec<LiveEvent> {
        std::mem::take(&mut self.events)
    }

    /// Carries out lines of a script. If the program ends, only a wait for something is an error.
    pub fn play(&mut self, script: &str) -> Result<()> {
        let mut lines = Vec::new();
        for text in script::lines(script) {
            let mut meaning = |name: &str| symbol_meaning(&self.symbols, name);
            let line = Line::parse(text, &self.machine.layout, &mut meaning);
            lines.extend(line.map_err(|error| error.at(format!("`{}`", text.trim())))?);
        }
        for line in lines {
            let was_met = self.drive(&line.without_symbols, &mut |_| false)?.is_some();
            if let (Some(outcome), false, true) = (self.outcome(), was_met, line.is_conditional()) {
                return Err(Error::invalid(format!(
                    "`{}` waited in vain: the program ended with {outcome}",
                    line.text
                )));
            }
        }
        Ok(())
    }

    /// Runs for so many steps, or to the program's end.
    pub fn run(&mut self, steps: u64) -> Result<()> {
        if steps == 0 { Ok(()) } else { self.play(&format!("wait {steps} steps")) }
    }

    /// Runs until the next instruction is the one at `address`.
    pub fn run_to(&mut self, address: &str) -> Result<()> {
        self.play(&format!("wait address {address}"))
    }

    /// Runs a step at a time until `is_done`, for up to `budget` steps. A script's `wait until` is
    /// many times as fast.
    pub fn run_until(&mut self, budget: u64, mut is_done: impl FnMut(&Self) -> bool) -> Result<()> {
        self.arm(true);
        let result = self.drive_until("the condition", budget, &mut is_done);
        self.arm(false);
        result
    }

    /// Presses and releases keys, as `tap` in a script: `Enter`, `up up left`, `ctrl+c`.
    pub fn tap(&mut self, keys: &str) -> Result<()> {
        self.play(&format!("tap {keys}"))
    }

    /// Holds keys down until [`Session::release`].
    pub fn press(&mut self, keys: &str) -> Result<()> {
        self.play(&format!("press {keys}"))
    }

    pub fn release(&mut self, keys: &str) -> Result<()> {
        self.play(&format!("release {keys}"))
    }

    pub fn type_text(&mut self, text: &str) -> Result<()> {
        self.play(&format!("type {}", serde_json::Value::from(text)))
    }

    /// Clicks the left button on a pixel of the frame.
    pub fn click(&mut self, x: i16, y: i16) -> Result<()> {
        self.play(&format!("click {x} {y}"))
    }

    /// Sets a symbol, memory such as `u8[dgroup:0042]`, a register, a flag, or `basic.seed`.
    pub fn poke(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.poke_expression(self.meaning(name), value.into())
    }

    fn poke_expression(&mut self, signal: String, value: Value) -> Result<()> {
        self.require_running()?;
        self.give(Input::Poke { signal, value })
    }

    pub fn save(&mut self) -> Saved {
        Saved {
            snapshot: self.machine.snapshot(),
            log: self.log.share(),
            announced: self.announced.clone(),
        }
    }

    /// Goes to a moment that this session saved. Handlers, watches and symbols stay as they are.
    pub fn restore(&mut self, saved: &Saved) -> Result<()> {
        self.machine.rewind(&saved.snapshot)?;
        (self.log, self.announced) = (saved.log.clone(), saved.announced.clone());
        Ok(())
    }

    /// What records or replays the way to the present moment.
    pub fn recording(&self) -> (Recipe, Vec<LoggedInput>) {
        let mut inputs = self.log.to_vec();
        if self.outcome().is_none() {
            inputs.push(LoggedInput { step: self.step(), input: Input::Stop });
        }
        (self.machine.recipe(), inputs)
    }

    fn require_running(&self) -> Result<()> {
        self.outcome().map_or(Ok(()), |outcome| {
            Err(Error::invalid(format!("the program has ended with {outcome}")))
        })
    }

    fn give(&mut self, input: Input) -> Result<()> {
        self.machine.give(&input, &mut self.trace)?;
        self.log.push(LoggedInput { step: self.step(), input });
        Ok(())
    }

    fn abandon_line(&mut self) -> Result<()> {
        let has_line = self.machine.holds_unused_input() && self.outcome().is_none();
        if has_line { self.give(Input::Reopen) } else { Ok(()) }
    }

    fn drive_until(
        &mut self,
        what: &str,
        budget: u64,
        is_done: &mut dyn FnMut(&Self) -> bool,
    ) -> Result<()> {
        match (self.drive(&format!("wait {budget} steps"), is_done)?, self.outcome()) {
            (Some(true), _) => Ok(()),
            (_, Some(outcome)) => {
                Err(Error::invalid(format!("the program ended before {what}, with {outcome}")))
            }
            _ => Err(Error::limit(format!("waited {budget} steps in vain for {what}"))),
        }
    }

    /// Runs a line to its end, or until `is_done`, and says whether it was the latter. None if the
    /// program ended first.
    fn drive(
        &mut self,
        line: &str,
        is_done: &mut dyn FnMut(&Self) -> bool,
    ) -> Result<Option<bool>> {
        self.require_running()?;
        // At its limit the machine ends, and asks for no line.
        if self.machine.reason_to_stop(u64::MAX, &mut self.trace) != Some(Stop::NeedsInput) {
            self.collect();
            return self.require_running().map(|()| None);
        }
        self.give(Input::Line(line.as_bytes().to_vec()))?;
        let result = self.follow_line(is_done);
        self.collect();
        self.abandon_line().and(result)
    }

    fn follow_line(&mut self, is_done: &mut dyn FnMut(&Self) -> bool) -> Result<Option<bool>> {
        while self.machine.runner().has_line() {
            if self.outcome().is_none()
                && let Some(complaint) = self.machine.runner().overdue(&self.machine.pc)
            {
                return Err(Error::limit(complaint));
            }
            if self.trace.is_full() {
                self.collect();
            }
            if self.machine.reason_to_stop(u64::MAX, &mut self.trace).is_some() {
                return Ok(None);
            }
            if !self.handlers.is_empty() {
                self.run_handlers()?;
            }
            let cpu = &self.machine.pc.cpu;
            let start = (cpu.place().linear(), cpu.far(SS, SP));
            let slice = self.machine.advance(u64::MAX, &mut self.trace);
            self.announced.retain(|&call| !slice.has_executed || call != start);
            self.note_accesses(slice.last);
            if is_done(self) {
                return Ok(Some(true));
            }
        }
        Ok(Some(false))
    }

    fn collect(&mut self) {
        let trace = &mut self.trace;
        for event in &trace.events {
            match &*String::from_utf8_lossy(trace.kind_of(event)) {
                kinds::OUTPUT => self.output.extend_from_slice(trace.payload_of(event)),
                kinds::INPUT | kinds::FRAME | kinds::STDERR => {}
                _ if self.events.len() >= KEPT_MAX => {}
                kind => {
                    let fields = serde_json::from_slice(trace.fields_of(event)).unwrap_or_default();
                    self.events.push(LiveEvent { step: event.step, kind: kind.to_owned(), fields });
                }
            }
        }
        trace.clear();
    }
}
