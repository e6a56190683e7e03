//! Follows a value back, copy by copy, to what made it.
//!
//! Each link is the last write to a holder, whether or not it changed anything, since the value
//! that an earlier write left there came from somewhere else.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::{
    Address, Error, Following, Holder, Machine, Position, Provenance, Result, Step, Symbols, Value,
};
use tracedb_query::activity::{Activity, Need, WRITE_REACH, Wanted};
use tracedb_query::{Query, Subject};
use tracedb_recorder::Monitor;
use tracedb_store::Run;

use crate::activity::{Follower, require_step};
use crate::seek::{interval, interval_of};
use crate::why::Change;
use crate::{Cause, Replayer};

/// Readers of JSON refuse what is nested much deeper.
const LINKS_MAX: usize = 64;
/// How far back a register's writes are looked for, in one try after another. Further back, the
/// last change stands for the last write.
const WINDOW_STEPS: [u64; 3] = [1 << 6, 1 << 11, 1 << 16];

/// What made the value at the end of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Maker {
    /// It came from outside the program: from the player, a file, a device or a poke.
    Input,
    /// It was part of an instruction, or was loaded with the program.
    Constant,
    Calculation,
}

/// An expression under its symbol's name, if it has one.
fn name_of(machine: &dyn Machine, symbols: &Symbols, expression: &str) -> String {
    let by_address = || {
        let extent = machine.extent(expression)?;
        let name = symbols.name_at(extent.start.0)?;
        let is_same = machine.extent(&symbols.expression(&name)?)? == extent;
        is_same.then_some(name)
    };
    symbols.name_of(expression).or_else(by_address).unwrap_or_else(|| expression.to_owned())
}

/// Where a chain goes on.
struct Lead {
    name: String,
    expression: String,
    at: Step,
}

impl Replayer {
    /// As [`Replayer::why`], through registers, the stack and memory.
    pub fn chain(
        &self,
        query: &Query,
        run: &Run,
        name: &str,
        at: &Position,
        monitor: Monitor,
    ) -> Result<Cause> {
        // This refuses a name that nothing knows.
        query.value(run, name, at)?;
        let expression = Subject::find(run, name)?.expression;
        let at = run.step_of(at)?;
        if !self.inspect(run, at, |machine| machine.value(&expression))?.is_known() {
            return Err(Error::invalid(format!(
                "`{name}` has no value to follow at step {at}: ask at a position where it has one"
            )));
        }
        let mut next = Some(Lead { name: name.to_owned(), expression, at });
        let mut links = Vec::new();
        while let Some(lead) = next.take().filter(|_| links.len() < LINKS_MAX) {
            let link;
            (link, next) = self.link(run, &lead, monitor)?;
            links.push(link);
        }
        let nest = |from: Cause, cause: Cause| Cause { from: Some(from.into()), ..cause };
        Ok(links.into_iter().rev().reduce(nest).expect("a chain has a link"))
    }

    fn link(&self, run: &Run, lead: &Lead, monitor: Monitor) -> Result<(Cause, Option<Lead>)> {
        let holder = self.inspect(run, lead.at, |machine| Ok(machine.holder(&lead.expression)))?;
        let pinned = Subject { stored: None, expression: holder.expression.clone() };
        let step = match &holder.addresses {
            Some(addresses) => self.last_write(run, addresses, lead.at, monitor)?,
            None => self.last_assignment(run, &pinned, lead.at, monitor)?,
        };
        let value_at = |step| self.inspect(run, step, |machine| machine.value(&holder.expression));
        let old = step.previous().map_or(Ok(Value::Unknown), value_at)?;
        let change = Change { step, old, new: value_at(step)? };
        let mut cause = Cause::of(run, &lead.name, &Subject::find(run, &lead.name)?, change)?;
        cause.poked = self.was_poked(run, &pinned, &cause)?;
        let Some(before) = step.previous().filter(|_| !cause.poked) else {
            cause.maker = Some(if cause.poked { Maker::Input } else { Maker::Constant });
            cause.how = (!cause.poked).then(|| "it was loaded with the program".to_owned());
            return Ok((cause, None));
        };
        let mut playback = self.seek(run, before)?;
        let next = trace_back(&mut *playback.machine, run.symbols()?, &holder, &mut cause);
        self.park(run, playback);
        Ok((cause, next))
    }

    /// The last step up to `at` that wrote to these addresses, or else step 0.
    fn last_write(
        &self,
        run: &Run,
        addresses: &Range<Address>,
        at: Step,
        monitor: Monitor,
    ) -> Result<Step> {
        let starts =
            addresses.start.0.saturating_sub(WRITE_REACH)..=addresses.end.0.saturating_sub(1);
        let following = Following { writes: vec![starts.clone()], ..Following::default() };
        let wanted =
            Wanted { addresses: starts.into(), ..Wanted::all(Activity::Writes, Need::Numbers) };
        let mut follower = Follower::default();
        let mut last = None;
        for number in (0..=interval_of(run, at)?).rev() {
            monitor.check()?;
            if !wanted.may_be_in(run, number)? {
                continue;
            }
            let (after, through) = interval(run, number)?;
            follower.stand_before(self, run, after.0 + 1, &following)?;
            follower.run_to(run, through.min(at), &mut |trace| {
                let found = trace.writes.iter().rfind(|write| {
                    write.address < addresses.end.0
                        && addresses.start.0 < write.address + u64::from(write.bytes)
                });
                last = found.map(|write| Step(write.step)).or(last);
                true
            })?;
            if last.is_some() {
                break;
            }
        }
        follower.park(self, run);
        Ok(last.unwrap_or_default())
    }

    /// As [`Replayer::last_write`], for what is not in memory.
    fn last_assignment(
        &self,
        run: &Run,
        holder: &Subject,
        at: Step,
        monitor: Monitor,
    ) -> Result<Step> {
        let mut through = at;
        for window in WINDOW_STEPS {
            monitor.check()?;
            let after = Step(through.0.saturating_sub(window));
            let mut playback = self.seek(run, after)?;
            let mut value = playback.machine.value(&holder.expression)?;
            let mut last = None;
            for step in (after.0 + 1..=through.0).map(Step) {
                let inspector = playback.machine.inspector();
                let is_certain =
                    inspector.is_some_and(|it| it.assignment(&holder.expression).is_certain);
                playback.run_to(step, &mut ())?;
                require_step(run, &playback, step)?;
                let old =
                    std::mem::replace(&mut value, playback.machine.value(&holder.expression)?);
                if is_certain && playback.machine.ran_instruction() || old != value {
                    last = Some(step);
                }
            }
            self.park(run, playback);
            if let Some(step) = last {
                return Ok(step);
            }
            through = after;
        }
        let change = self.last_replayed_change(run, holder, through, monitor)?;
        Ok(change.map_or(Step::ZERO, |change| change.step))
    }
}

/// Fills in what the machine's next step does, which is the cause's.
fn trace_back(
    machine: &mut dyn Machine,
    symbols: &Symbols,
    holder: &Holder,
    cause: &mut Cause,
) -> Option<Lead> {
    let mut explanation = machine.explain(&holder.expression, symbols);
    let origin = explanation.origin.take();
    cause.instruction = Some(explanation.into());
    let Some(inspector) = machine.inspector() else {
        let origin = origin?;
        cause.how = Some(origin.how);
        return Some(Lead {
            name: origin.signal.clone(),
            expression: origin.signal,
            at: origin.step,
        });
    };
    let (maker, how) = match inspector.assignment(&holder.expression).provenance {
        Provenance::Copy(expression) => {
            let name = name_of(machine, symbols, &expression);
            cause.how = Some(format!("copied from {name}"));
            return Some(Lead { name, expression, at: machine.step() });
        }
        Provenance::Constant => (Maker::Constant, "a constant".to_owned()),
        Provenance::Input(source) => (Maker::Input, format!("input from {source}")),
        Provenance::Calculation(operands) => {
            let with_value = |operand: &String| {
                let value = machine.value(operand).ok()?;
                Some(format!("{} = {value}", name_of(machine, symbols, operand)))
            };
            let operands: Vec<String> = operands.iter().filter_map(with_value).collect();
            let from = if operands.is_empty() { "" } else { " from " };
            (Maker::Calculation, format!("a calculation{from}{}", operands.join(" and ")))
        }
    };
    cause.maker = Some(maker);
    cause.how = Some(how);
    None
}
