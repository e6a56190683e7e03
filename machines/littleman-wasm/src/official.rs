//! The official engine as a machine. It has no way to save its state, so a snapshot is only a tick
//! and a hash, and a restore runs again from tick 0.

use serde::{Deserialize, Serialize};
use tracedb_littleman::shared::{self, Signals, Tally, Tape, View};
use tracedb_littleman::{Engine, Grid, Settings, Status, Verdict, input_lines};
use tracedb_model::{
    Depth, Error, Explanation, Frame, Input, Machine, NumberedLine, Profile, Recipe, Result,
    Snapshot, Step, Stop, Symbols, Trace, Value, Watch, kinds,
};

use crate::instance::{Instance, no_engine};
use crate::moment::{Moment, Reply, State};
use crate::{ENGINE_FILE, Hosting};

const VERSION: u32 = 1;
/// A snapshot saves no replay here. It only lets a replay check itself.
const SNAPSHOT_TICKS: u64 = 1 << 16;

/// Loads the official engine at tick 0. A program that does not load ends there, with that verdict.
pub fn open(recipe: &Recipe) -> Result<Box<dyn Engine>> {
    let hosting: Hosting = recipe.settings()?;
    if hosting.batch == 0 {
        return Err(Error::invalid("a batch is 1 tick or more"));
    }
    let grid = Grid::read(recipe.file(Recipe::PROGRAM)?)?;
    let mut instance = Instance::start(recipe.file(ENGINE_FILE)?, hosting)?;
    // The input comes later, and tick 0 does not depend on it.
    let (moment, instance) = match instance.load(&grid, "", &Settings::default()) {
        Ok(Reply { message: Some(_), .. }) => (Moment::unloaded(grid), Some(instance)),
        Ok(reply) => (Moment::first(grid, reply).map_err(no_engine)?, Some(instance)),
        Err(_) => (Moment::unloaded(grid), None),
    };
    let settings: Settings = recipe.settings()?;
    Ok(Box::new(Official {
        recipe: recipe.clone(),
        expected: integers(settings.expected.as_deref().unwrap_or_default()),
        settings,
        hosting,
        instance,
        moment,
        tape: Tape::default(),
        loaded_input: None,
        inputs: Vec::new(),
        failure: None,
        signals: Signals::default(),
        is_tick_by_tick: hosting.batch == 1,
        last_sample: Sample::default(),
    }))
}

/// The engine refuses to load text that has other words.
fn integers(text: &str) -> Vec<i64> {
    input_lines(text).filter_map(|word| word.parse().ok()).collect()
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Sample {
    tick: u64,
    outputs: usize,
}

/// Stored runs restore from these fields in their order. `saved.shape` pins them.
#[derive(Serialize, Deserialize)]
struct Saved {
    tick: u64,
    state_hash: [u8; 32],
    last_sample: Sample,
    /// The input that led here, while the tape is open again.
    earlier_input: Option<String>,
    failure: Option<Verdict>,
}

struct Official {
    recipe: Recipe,
    settings: Settings,
    hosting: Hosting,
    expected: Vec<i64>,
    /// `None` once the engine has died.
    instance: Option<Instance>,
    moment: Moment,
    tape: Tape,
    /// The input that the instance has.
    loaded_input: Option<String>,
    inputs: Vec<i64>,
    /// A load error, or the engine's own failure.
    failure: Option<Verdict>,
    signals: Signals,
    is_tick_by_tick: bool,
    /// Kept up whatever is observed, so that a snapshot does not depend on that.
    last_sample: Sample,
}

impl Official {
    fn tick(&self) -> u64 {
        self.moment.state.tick
    }

    /// Calls the engine, and starts it first if it has died.
    fn ask(&mut self, call: impl FnOnce(&mut Instance, &Self) -> Result<Reply>) -> Result<Reply> {
        let mut instance = match self.instance.take() {
            Some(instance) => instance,
            None => Instance::start(self.recipe.file(ENGINE_FILE)?, self.hosting)?,
        };
        let reply = call(&mut instance, self).inspect_err(|_| self.loaded_input = None)?;
        self.instance = Some(instance);
        Ok(reply)
    }

    /// Goes back to tick 0 with `input`. Returns the load error, if there is one.
    fn reload(&mut self, input: &str) -> Result<Option<Verdict>> {
        let reply =
            self.ask(|instance, it| instance.load(it.moment.grid(), input, &it.settings))?;
        if let Some(message) = reply.message {
            let pos = reply.pos.map(|pos| self.moment.place(pos));
            return Ok(Some(Verdict { pos, ..Verdict::new(Status::LoadError, message) }));
        }
        self.moment.update(reply)?;
        self.loaded_input = Some(input.to_owned());
        self.inputs = integers(input);
        Ok(None)
    }

    /// Runs to `tick` at most, and returns the state before.
    fn step_to(&mut self, tick: u64, stops_on_frame: bool) -> Result<State> {
        let now = self.tick();
        let reply = self.ask(|instance, _| instance.step(tick - now, stops_on_frame))?;
        if reply.message.is_none() && !(now + 1..=tick).contains(&reply.step) {
            return Err(Error::invalid(format!("it went from tick {now} to {}", reply.step)));
        }
        self.moment.update(reply)
    }

    /// Reaches `tick` with `input`, from tick 0 unless it is already on the way there.
    fn replay(&mut self, input: &str, tick: u64) -> Result<()> {
        let is_on_the_way = self.loaded_input.as_deref() == Some(input) && self.tick() <= tick;
        if !is_on_the_way && let Some(verdict) = self.reload(input)? {
            return Err(Error::invalid(verdict));
        }
        while self.tick() < tick && !self.moment.state.is_halted {
            self.step_to(tick, false)?;
        }
        Ok(())
    }

    fn close_tape(&mut self) -> Result<()> {
        let input = self.tape.text().to_owned();
        let tick = self.tick();
        if tick == 0 {
            self.failure = self.reload(&input).unwrap_or_else(|cause| Some(self.death(&cause)));
            return Ok(());
        }
        let state_hash = self.moment.state.hash();
        self.replay(&input, tick)?;
        if self.moment.state.hash() != state_hash {
            return Err(Error::invalid(format!(
                "the official engine takes all input at tick 0, and this input would enter before \
                 tick {tick}; fork earlier, or use the native engine"
            )));
        }
        Ok(())
    }

    fn death(&self, cause: &Error) -> Verdict {
        let mut verdict =
            Verdict::new(Status::ExecutionError, format!("the engine failed: {cause}"));
        if verdict.reason.contains("out of memory") {
            let limit = self.hosting.memory_mib;
            verdict.detail =
                format!("it keeps every tick, in {limit} MiB; the native engine does not");
        }
        verdict
    }

    fn is_over(&self) -> bool {
        let state = &self.moment.state;
        self.failure.is_some()
            || state.is_halted
            || state.is_settled
            || state.tick >= self.settings.limit
    }

    /// Takes one step or batch, and records it if it ends on a sample.
    fn advance(&mut self, until: u64, trace: &mut Trace) {
        let now = self.tick();
        let batch = self.hosting.batch;
        let goal =
            if self.is_tick_by_tick { now + 1 } else { (now - now % batch).saturating_add(batch) };
        let before = self.step_to(goal.min(until).min(self.settings.limit), true);
        let before = before.map_err(|cause| self.failure = Some(self.death(&cause))).ok();

        let screens = before.iter().flat_map(|before| &before.screens).zip(self.moment.screens());
        let framed: Vec<_> =
            (0..).zip(screens).filter(|(_, (old, new))| old.frames != new.frames).collect();
        let tick = self.tick();
        let is_due = tick.is_multiple_of(batch) || !framed.is_empty() || self.is_over();
        let is_sample = is_due && tick > self.last_sample.tick;
        let state = &self.moment.state;

        let (first_output, inputs) = match &before {
            Some(before) if self.is_tick_by_tick => {
                (before.outputs.len(), before.inputs_read..state.inputs_read)
            }
            _ if is_sample && !self.is_tick_by_tick => (self.last_sample.outputs, 0..0),
            _ => return,
        };
        for &value in state.outputs.iter().skip(first_output) {
            shared::write_output(Step(tick), value, trace);
        }
        for &value in inputs.map_while(|index| self.inputs.get(index as usize)) {
            shared::write_input(Step(tick), value, trace);
        }
        if self.signals.depth() > Depth::Inputs {
            for (display, _) in framed {
                shared::write_frame(&self.moment, display, trace);
            }
        }
        self.signals.write_all(&self.moment, trace);
        if is_sample {
            self.last_sample = Sample { tick, outputs: state.outputs.len() };
            self.mark_sample(trace);
        }
    }

    fn mark_sample(&self, trace: &mut Trace) {
        if !self.is_tick_by_tick {
            trace.event(Step(self.tick()), kinds::SAMPLE, &[], |_| {});
        }
    }
}

impl Engine for Official {
    fn view(&self) -> &dyn View {
        &self.moment
    }

    fn verdict(&self) -> Option<Verdict> {
        if !self.tape.is_closed() || !self.is_over() || self.failure.is_some() {
            return self.failure.clone();
        }
        let State { outputs, frames_matched, is_frame_wrong, is_halted, fault, .. } =
            &self.moment.state;
        let mut tally = Tally {
            frames_matched: *frames_matched,
            is_frame_wrong: *is_frame_wrong,
            ..Tally::default()
        };
        for &value in outputs {
            tally.count_output(value, &self.expected);
        }
        Some(tally.verdict(&self.settings, &self.expected, *is_halted, fault.as_ref()))
    }
}

impl Machine for Official {
    fn profile(&self) -> Profile {
        let sampled = !self.is_tick_by_tick;
        Profile { sampled, snapshot_steps: SNAPSHOT_TICKS, ..shared::profile(VERSION) }
    }

    fn recipe(&self) -> Recipe {
        self.recipe.clone()
    }

    fn step(&self) -> Step {
        Step(self.tick())
    }

    fn observe(&mut self, depth: Depth, watches: &[Watch], trace: &mut Trace) -> Result<()> {
        self.signals = Signals::observe(&self.moment, depth, watches, trace)?;
        self.is_tick_by_tick =
            self.hosting.batch == 1 || depth == Depth::Full || !watches.is_empty();
        if self.tick() == 0 {
            self.mark_sample(trace);
        }
        Ok(())
    }

    fn run(&mut self, Step(until): Step, trace: &mut Trace) -> Result<Stop> {
        if !self.tape.is_closed() {
            return Ok(Stop::NeedsInput);
        }
        while self.tick() < until && !self.is_over() {
            self.advance(until, trace);
            if trace.is_full() {
                break;
            }
        }
        Ok(self.verdict().map_or(Stop::Paused, |verdict| Stop::Ended(verdict.outcome())))
    }

    fn give(&mut self, input: &Input, _trace: &mut Trace) -> Result<()> {
        if *input == Input::Stop {
            return Ok(());
        }
        self.tape.give(input, self.moment.state.inputs_read)?;
        self.failure = None;
        if self.tape.is_closed() { self.close_tape() } else { Ok(()) }
    }

    /// The end of input counts: it is never used up.
    fn holds_unused_input(&self) -> bool {
        self.tape.is_closed() || !self.tape.text().is_empty()
    }

    fn snapshot(&mut self) -> Snapshot {
        let is_reopened = !self.tape.is_closed() && self.tick() > 0;
        let saved = Saved {
            tick: self.tick(),
            state_hash: self.moment.state.hash(),
            last_sample: self.last_sample,
            earlier_input: if is_reopened { self.loaded_input.clone() } else { None },
            failure: self.failure.clone(),
        };
        self.tape.snapshot(&saved)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (tape, saved): (Tape, Saved) = Tape::restore(snapshot)?;
        let damaged = || Error::damaged(format!("a snapshot does not match tick {}", saved.tick));
        if saved.tick > self.settings.limit || saved.last_sample.tick > saved.tick {
            return Err(damaged());
        }
        if saved.tick > 0 || tape.is_closed() && saved.failure.is_none() {
            self.replay(saved.earlier_input.as_deref().unwrap_or(tape.text()), saved.tick)?;
        } else if self.tick() > 0 {
            let reply =
                self.ask(|instance, it| instance.load(it.moment.grid(), "", &Settings::default()))?;
            self.moment.update(reply)?;
            self.loaded_input = None;
        }
        if self.moment.state.hash() != saved.state_hash {
            return Err(damaged());
        }
        self.tape = tape;
        self.last_sample = saved.last_sample;
        self.failure = saved.failure;
        self.signals = Signals::default();
        self.is_tick_by_tick = self.hosting.batch == 1;
        Ok(())
    }

    fn value(&self, expression: &str) -> Result<Value> {
        shared::value(&self.moment, expression)
    }

    fn expression_forms(&self) -> Vec<String> {
        shared::expression_forms()
    }

    fn explain(&self, expression: &str, _symbols: &Symbols) -> Explanation {
        let by_glyph = shared::explain_by_glyph(&self.moment, expression);
        let instruction =
            format!("{} (only the native engine follows a value back)", by_glyph.instruction);
        Explanation { instruction, ..by_glyph }
    }

    fn read_symbols(&self, file: &[u8]) -> Result<Symbols> {
        shared::read_symbols(self, file)
    }

    fn frame(&self) -> Option<Frame> {
        shared::frame(&self.moment, 0)
    }

    fn check_lines(&self, lines: Vec<Vec<u8>>, _: &Symbols) -> Result<Vec<NumberedLine>> {
        Ok(tracedb_littleman::one_value_a_line(&lines))
    }

    fn scene(&self) -> serde_json::Value {
        shared::scene(&self.moment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shape_of_what_is_saved_is_pinned() {
        tracedb_fuzzing::assert_shape::<(Saved, crate::moment::State)>(include_str!("saved.shape"));
    }
}
