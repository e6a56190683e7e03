//! A signal's value at a position, and its history.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use tracedb_model::{
    Dimension, Error, ErrorKind, Frame, Meaning, Position, Result, SignalId, Step, Value, kinds,
    near_names,
};
use tracedb_store::Run;

use crate::activity::{Locator, Scanner};
use crate::memory::{HeldMemory, Probe};

/// Is given the step and the new value of each change, and says whether to go on.
pub type VisitChange<'a> = &'a mut dyn FnMut(Step, Value) -> Result<ControlFlow<()>>;

/// Works out what a run did not store. `expression` is the machine's, not a symbol.
pub trait Replay: Send + Sync {
    /// Why this run cannot be replayed, if it cannot.
    fn obstacle(&self, run: &Run) -> Option<String>;

    fn value(&self, run: &Run, expression: &str, step: Step) -> Result<Value>;

    fn changes(
        &self,
        run: &Run,
        expression: &str,
        steps: RangeInclusive<Step>,
        visit: VisitChange,
    ) -> Result<()>;

    fn frame(&self, run: &Run, step: Step) -> Result<Option<Frame>>;

    fn scanner(self: Arc<Self>, run: &Run) -> Result<Box<dyn Scanner>>;

    fn locator(self: Arc<Self>, run: &Run) -> Result<Box<dyn Locator>>;
}

/// What a name that the user gave means in one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// The signal, if the run stored it.
    pub stored: Option<SignalId>,
    /// What the run's machine calls it.
    pub expression: String,
}

impl Subject {
    /// Looks among the stored signals, then the symbols, then the stored signals in any case.
    pub fn find(run: &Run, name: &str) -> Result<Self> {
        let catalog = run.catalog()?;
        let stored = |id: SignalId| {
            let name = &catalog.signal(id).name;
            let watch = run.watches().iter().find(|watch| watch.name == *name);
            Self {
                stored: Some(id),
                expression: watch.map_or(name, |watch| &watch.expression).clone(),
            }
        };
        if let Some(id) = catalog.find(name).or_else(|| catalog.find(&name.replace("->", "."))) {
            return Ok(stored(id));
        }
        let expression = run.symbols()?.expression(name).unwrap_or_else(|| name.to_owned());
        let watch = run.watches().iter().find(|watch| watch.expression == expression);
        let mut any_case =
            catalog.ids().filter(|&id| catalog.signal(id).name.eq_ignore_ascii_case(&expression));
        let id = catalog.find(watch.map_or(&expression, |watch| &watch.name));
        let id = id.or_else(|| match (any_case.next(), any_case.next()) {
            (Some(only), None) => Some(only),
            _ => None,
        });
        Ok(id.map_or(Self { stored: None, expression }, stored))
    }

    /// What reads it from the memory that the run holds. None if only a replay could tell.
    pub fn in_memory(&self, run: &Run, name: &str) -> Result<Option<(HeldMemory, Probe)>> {
        let Some(mut memory) = HeldMemory::of(run)? else { return Ok(None) };
        match memory.probe(&self.expression)? {
            Some(probe) => Ok(Some((memory, probe))),
            None if self.stored.is_some() => Ok(None),
            None => {
                let forms = tracedb_model::image::PLACE_FORMS.join(", ");
                Err(unknown_signal(run, name, &format!("Its memory is read as {forms}.")))
            }
        }
    }

    /// A value as people read it, with an object's name or in hexadecimal too.
    pub fn describe(&self, run: &Run, value: &Value) -> Result<String> {
        let catalog = run.catalog()?;
        Ok(self.stored.map_or_else(|| value.to_string(), |id| catalog.describe(id, value)))
    }
}

/// The error for a signal that the run does not have. `detail` may be empty.
pub fn unknown_signal(run: &Run, name: &str, detail: &str) -> Error {
    if let Some(cause) = run.symbols().ok().and_then(|symbols| symbols.why_no_value(name)) {
        return cause;
    }
    let symbol = run
        .symbols()
        .ok()
        .and_then(|symbols| symbols.data().find(|symbol| symbol.name.eq_ignore_ascii_case(name)));
    match symbol.map(|symbol| &symbol.meaning) {
        Some(Meaning::Memory { dimensions, .. }) if !dimensions.is_empty() => {
            let ranges = dimensions.iter().map(|Dimension { first, count, .. }| {
                format!("[{first} to {}]", i128::from(*first) + i128::from(*count) - 1)
            });
            return Error::not_found(format!(
                "`{name}` is an array: ask for one element of {name}{}",
                ranges.collect::<String>()
            ));
        }
        Some(Meaning::Expression(start)) => {
            return Error::not_found(
                format!(
                    "`{name}` means `{start}`, which `{}` has no value for\n{detail}",
                    run.name()
                )
                .trim_end(),
            );
        }
        _ => {}
    }
    let signals = run.catalog().map_or(&[][..], |catalog| catalog.signals());
    let symbols = run.symbols().into_iter().flat_map(|symbols| symbols.data());
    let names = signals.iter().map(|signal| &signal.name).chain(symbols.map(|symbol| &symbol.name));
    let near = near_names(name, names.map(String::as_str));
    let detail = if detail.is_empty() { String::new() } else { format!("\n{detail}") };
    Error::not_found(format!("`{}` has no signal `{name}`{near}{detail}", run.name()))
}

/// Answers from the store, and by replay where it is given one.
#[derive(Clone, Default)]
pub struct Query {
    replay: Option<Arc<dyn Replay>>,
}

impl Query {
    /// With no replay, what is not stored is an error.
    pub fn new(replay: Option<Arc<dyn Replay>>) -> Self {
        Self { replay }
    }

    pub fn replays(&self) -> bool {
        self.replay.is_some()
    }

    /// What replays this run. The error says why nothing does.
    pub(crate) fn replay_of(&self, run: &Run) -> Result<Arc<dyn Replay>> {
        let forbidden = || Error::invalid("that needs a replay, and --no-replay forbids it");
        let replay = self.replay.clone().ok_or_else(forbidden)?;
        replay.obstacle(run).map_or(Ok(replay), |obstacle| Err(Error::invalid(obstacle)))
    }

    pub fn value(&self, run: &Run, name: &str, at: &Position) -> Result<Value> {
        let subject = Subject::find(run, name)?;
        let step = run.step_of(at)?;
        if subject.stored.is_none()
            && let Some((mut memory, probe)) = subject.in_memory(run, name)?
        {
            memory.go_to(step)?;
            return Ok(memory.value(&probe));
        }
        match subject.stored {
            Some(id) if run.is_sampled_at(step)? => run.value_at(id, step),
            _ => self.replayed(run, name, &subject, |replay| {
                replay.value(run, &subject.expression, step)
            }),
        }
    }

    /// Visits each change in these steps, in order. A value that is known at step 0 is one.
    pub fn history(
        &self,
        run: &Run,
        name: &str,
        steps: RangeInclusive<Step>,
        visit: VisitChange,
    ) -> Result<()> {
        let subject = Subject::find(run, name)?;
        let Some(id) = subject.stored else {
            if let Some((mut memory, probe)) = subject.in_memory(run, name)? {
                return memory.changes(&[probe], steps, |_, change| visit(change.step, change.new));
            }
            return self.replayed(run, name, &subject, |replay| {
                replay.changes(run, &subject.expression, steps, visit)
            });
        };
        for index in run.chunk_at(*steps.start())?..run.chunk_count() {
            if run.chunk_span(index)?.first_step > steps.end().0 {
                break;
            }
            let column = run.chunk(index)?.changes(id)?;
            for at in (0..column.len()).filter(|&at| steps.contains(&Step(column.steps[at]))) {
                if visit(Step(column.steps[at]), column.value(at))?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// The screen at a position: a stored frame of that step, else the machine's own, else the last
    /// that an outside program reported.
    pub fn frame(&self, run: &Run, at: &Position) -> Result<Frame> {
        let step = run.step_of(at)?;
        let mut frames = run.events(kinds::FRAME);
        let last = match at {
            Position::Event { kind, number } if kind == kinds::FRAME => Some(number - 1),
            _ => frames.count_before(step + 1)?.checked_sub(1),
        };
        let last = last
            .map(|index| frames.get(index))
            .transpose()?
            .filter(|event| !event.payload.is_empty());
        let none = |why: &str| {
            Error::not_found(format!("`{}` has no frame at step {step}{why}", run.name()))
        };
        match (last, &self.replay) {
            (Some(event), _) if event.step == step || run.files().is_empty() => {
                Frame::from_bytes(&event.payload)
            }
            (_, Some(replay)) if replay.obstacle(run).is_none() => replay
                .frame(run, step)?
                .ok_or_else(|| none(": its program has no screen or display")),
            _ if run.files().is_empty() => Err(none("")),
            _ => Err(none(" that is stored, and it is not replayed")),
        }
    }

    fn replayed<T>(
        &self,
        run: &Run,
        name: &str,
        subject: &Subject,
        ask: impl FnOnce(&dyn Replay) -> Result<T>,
    ) -> Result<T> {
        let missing = |why: &str| match subject.stored {
            Some(_) => Error::not_found(format!(
                "`{}` stored no sample at that step, and {why}",
                run.name()
            )),
            None if run.files().is_empty() => unknown_signal(run, name, ""),
            None => unknown_signal(run, name, &format!("It is not stored, and {why}.")),
        };
        let replay = self.replay.as_deref().ok_or_else(|| missing("replay is turned off"))?;
        if let Some(obstacle) = replay.obstacle(run) {
            return Err(missing(&obstacle));
        }
        ask(replay).map_err(|error| match error.kind() {
            ErrorKind::NotFound => unknown_signal(run, name, &error.to_string()),
            _ => error,
        })
    }
}

/// The last stored change of a signal at or before `step`.
pub fn last_change(run: &Run, signal: SignalId, step: Step) -> Result<Option<Step>> {
    for index in (0..run.chunk_count().min(run.chunk_at(step)? + 1)).rev() {
        let column = run.chunk(index)?.changes(signal)?;
        if let Some(last) = column.count_through(step.0).checked_sub(1) {
            return Ok(Some(Step(column.steps[last])));
        }
    }
    Ok(None)
}
