//! Gives a live machine lines, and runs it until something holds.

use std::collections::BTreeMap;

use tracedb_model::{Error, Input, InputStyle, Result, SignalId, Step, Stop, Trace, Value, Watch};
use tracedb_query::diff::Condition;
use tracedb_recorder::Monitor;

use super::Live;

/// A machine runs for this many of its snapshot intervals between two looks at the monitor.
const SLICE_INTERVALS: u64 = 4;

/// What to run until. It is first tested after one step.
#[derive(Clone, Debug)]
pub enum Until {
    Holds(Condition),
    /// A symbol or an expression has another value than at the start.
    Changes(String),
    /// An event of this kind happens.
    Event(String),
}

/// One request to run.
#[derive(Clone, Debug)]
pub struct Drive {
    /// Each is given when the machine asks. They take the place of any input that it still holds.
    pub lines: Vec<Vec<u8>>,
    pub until: Option<Until>,
    /// Whether a machine that runs only under its lines is to go on after the last.
    pub idles: bool,
    /// The most steps to take.
    pub budget: u64,
}

/// Why a live machine stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// It is at the first step at which [`Drive::until`] holds.
    Reached,
    NeedsInput,
    Budget,
    Interrupted,
    Ended,
}

/// What came of a [`Drive`].
#[derive(Clone, Debug)]
pub struct Driven {
    pub halt: Halt,
    pub steps: u64,
    /// The lines that the machine had not asked for yet.
    pub unsent: Vec<Vec<u8>>,
    /// The end of what it wrote, which was `output_bytes` in all.
    pub output: Vec<u8>,
    pub output_bytes: u64,
    /// How many events of each kind happened.
    pub events: BTreeMap<String, u64>,
}

/// Looks for the first step after `start` at which an [`Until`] holds.
struct Lookout<'a> {
    until: &'a Until,
    start: u64,
    ids: Vec<Option<SignalId>>,
    values: Vec<Value>,
    at_start: Vec<Value>,
    /// The step since which `values` hold.
    since: u64,
}

impl Lookout<'_> {
    /// `reached` is the machine's step.
    fn find(&mut self, trace: &Trace, reached: u64) -> Option<u64> {
        if let Until::Event(kind) = self.until {
            let mut events = trace.events.iter().filter(|event| event.step > self.start);
            return events.find(|event| trace.kind_of(event) == kind.as_bytes()).map(|it| it.step);
        }
        for change in &trace.changes {
            if !self.ids.contains(&Some(change.signal)) {
                continue;
            }
            if change.step > self.since {
                if let Some(step) = self.holds_before(change.step) {
                    return Some(step);
                }
                self.since = change.step;
            }
            for (value, _) in (self.values.iter_mut().zip(&self.ids))
                .filter(|(_, id)| **id == Some(change.signal))
            {
                *value = trace.value_of(change);
            }
        }
        self.holds_before(reached + 1)
    }

    fn holds_before(&self, end: u64) -> Option<u64> {
        let holds = match self.until {
            Until::Holds(condition) => condition.holds(&self.values),
            Until::Changes(_) | Until::Event(_) => self.values != self.at_start,
        };
        Some(self.since.max(self.start + 1)).filter(|&step| holds && step < end)
    }
}

impl Live {
    /// Runs the machine. After an error it stands as it did before.
    pub fn drive(&mut self, drive: &Drive, monitor: Monitor) -> Result<Driven> {
        self.require_running()?;
        let drive = &Drive { lines: self.prepare(drive.lines.clone())?, ..drive.clone() };
        let (mark, start) = (self.mark(), self.machine.step());
        let limit = start + drive.budget;
        let failed_wait = match self.kind.input {
            InputStyle::Script { failed_wait, .. } => Some(failed_wait),
            _ => None,
        };
        let driven = self.lookout(drive).and_then(|lookout| {
            match self.pass(drive, limit, lookout, monitor)? {
                // The step is known only once the machine is past it, so it runs there again.
                (_, Some(step)) if step < self.machine.step().0 => {
                    self.go_back(mark.clone())?;
                    let (driven, _) = self.pass(drive, Step(step), None, Monitor::default())?;
                    Ok(Driven { halt: Halt::Reached, ..driven })
                }
                (driven, Some(_)) => Ok(Driven { halt: Halt::Reached, ..driven }),
                (driven, None) => match self.ending() {
                    Some(ending) if Some(&*ending.status) == failed_wait => {
                        Err(Error::invalid(&ending.message))
                    }
                    _ => Ok(driven),
                },
            }
        });
        match driven {
            Ok(_) if drive.until.is_none() => driven,
            Ok(_) => self.observe(&[]).and(driven),
            Err(_) => self.go_back(mark).and(driven),
        }
    }

    /// Learns whether the machine asks for input or has ended, without taking a step.
    pub(super) fn note_standing(&mut self) -> Result<()> {
        let stop = self.machine.run(self.machine.step(), &mut self.trace)?;
        self.past.take_in(&mut self.trace, &mut Vec::new());
        self.note(&stop);
        Ok(())
    }

    fn note(&mut self, stop: &Stop) {
        self.past.is_asking = *stop == Stop::NeedsInput;
        if let Stop::Ended(outcome) = stop {
            self.past.ending = Some(outcome.clone());
        }
    }

    fn lookout<'a>(&mut self, drive: &'a Drive) -> Result<Option<Lookout<'a>>> {
        let Some(until) = &drive.until else { return Ok(None) };
        let names: Vec<&str> = match until {
            Until::Holds(condition) => condition.signals().collect(),
            Until::Changes(name) => vec![name],
            Until::Event(_) => Vec::new(),
        };
        let values: Vec<Value> =
            names.iter().map(|name| self.value(name)).collect::<Result<_>>()?;
        // No machine has a signal of such a name.
        let watch = |(index, name): (usize, &&str)| Watch {
            name: format!("(until {index})"),
            expression: self.expression(name),
        };
        let watches: Vec<Watch> = names.iter().enumerate().map(watch).collect();
        self.observe(&watches)?;
        let id = |watch: &Watch| {
            let at = self.trace.signals.iter().position(|signal| signal.name == watch.name)?;
            Some(SignalId(at as u32))
        };
        let (start, ids) = (self.machine.step(), watches.iter().map(id).collect());
        Ok(Some(Lookout {
            until,
            start: start.0,
            ids,
            at_start: values.clone(),
            values,
            since: start.0,
        }))
    }

    /// Runs up to step `limit`, or past the step that the lookout finds.
    fn pass(
        &mut self,
        drive: &Drive,
        limit: Step,
        mut lookout: Option<Lookout>,
        monitor: Monitor,
    ) -> Result<(Driven, Option<u64>)> {
        let (start, output_before) = (self.machine.step(), self.past.output_bytes);
        let counts = |live: &Self| -> BTreeMap<String, u64> {
            live.event_counts().into_iter().map(|(kind, count)| (kind.to_owned(), count)).collect()
        };
        let counts_before = counts(self);
        let slice = self.machine.profile().snapshot_steps.saturating_mul(SLICE_INTERVALS).max(1);
        if !drive.lines.is_empty() && !self.past.is_asking && self.machine.holds_unused_input() {
            self.give(Input::Reopen)?;
        }
        let (mut lines_given, mut output, mut found) = (0, Vec::new(), None);
        let needs_whole_input = matches!(self.kind.input, InputStyle::Values);
        let halt = loop {
            let until = limit.min(self.machine.step() + slice);
            let stop = self.machine.run(until, &mut self.trace)?;
            let step = self.machine.step();
            found = found.or_else(|| lookout.as_mut()?.find(&self.trace, step.0));
            self.past.take_in(&mut self.trace, &mut output);
            self.note(&stop);
            let next = match (drive.lines.get(lines_given), self.kind.input) {
                _ if stop != Stop::NeedsInput => None,
                (Some(line), _) => Some(Input::Line(line.clone())),
                _ if needs_whole_input => Some(Input::End),
                (_, InputStyle::Script { idle_line: idle, .. }) if drive.idles => {
                    Some(Input::Line(idle(limit - step).into()))
                }
                _ => None,
            };
            match (stop, next) {
                (Stop::Ended(_), _) => break Halt::Ended,
                _ if found.is_some() => break Halt::Reached,
                (Stop::NeedsInput, None) => break Halt::NeedsInput,
                _ if monitor.check().is_err() => break Halt::Interrupted,
                (_, Some(input)) if step < limit || needs_whole_input => {
                    self.give(input).map_err(|error| match drive.lines.get(lines_given) {
                        Some(_) => error.at(format_args!("line {}", lines_given + 1)),
                        None => error,
                    })?;
                    lines_given = drive.lines.len().min(lines_given + 1);
                }
                _ if step >= limit => break Halt::Budget,
                _ => {}
            }
        };
        let mut events = counts(self);
        events.retain(|kind, count| {
            *count -= counts_before.get(kind).unwrap_or(&0);
            *count > 0
        });
        let (steps, output_bytes) =
            (self.machine.step() - start, self.past.output_bytes - output_before);
        let unsent = drive.lines[lines_given..].to_vec();
        Ok((Driven { halt, steps, unsent, output, output_bytes, events }, found))
    }
}
