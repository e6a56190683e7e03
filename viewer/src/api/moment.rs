//! A run at one position.

use serde_json::{Value as Json, json};
use tracedb_model::{Error, ErrorKind, Position, Result, Step, Value};
use tracedb_query::{Axis, Subject};
use tracedb_replayer::{Cause, Instruction};
use tracedb_store::Run;

use super::{Parameters, nearby, or_error};
use crate::Viewer;
use crate::picture::Picture;
use crate::wording::shown;

fn described(run: &Run, name: &str, value: &Value) -> Result<String> {
    Ok(shown(&Subject::find(run, name)?.describe(run, value)?))
}

impl Viewer {
    pub(super) fn moment(&self, run: &Run, asked: &Parameters) -> Result<Json> {
        let at = asked.position("at")?;
        let step = run.step_of(&at)?;
        // Several turns or events may share a step, and then the position knows better.
        let unit = |axis: Axis| match (&at, &axis) {
            (Position::Turn(turn), Axis::Turn) => Ok(*turn),
            (Position::Event { kind, number }, Axis::Event(ours)) if kind == ours => Ok(*number),
            _ => axis.unit_at(run, step.0),
        };
        let value = |name| {
            let value = self.query.value(run, name, &step.into())?;
            Ok(
                json!({ "text": described(run, name, &value)?, "symbol": run.symbols()?.name_of(name) }),
            )
        };
        let mut json = json!({
            "step": step,
            "turn": unit(Axis::Turn)?,
            "unit": unit(asked.axis())?,
            "line": run.source_line(step)?,
            "values": asked.all("signal").map(|name| or_error(value(name))).collect::<Json>(),
        });
        for part in asked.all("with") {
            json[part] = or_error(match part {
                "machine" => self.machine(run, &at, step.0),
                "signals" => self.signals(run, step.0, asked),
                "transcript" => nearby::transcript(run, step.0),
                "events" => nearby::events(run, step.0),
                _ => {
                    return Err(Error::invalid("`with` is machine, signals, transcript or events"));
                }
            });
        }
        Ok(json)
    }

    /// The machine's own scene and its next instruction, if it can be replayed, and its screen.
    fn machine(&self, run: &Run, at: &Position, step: u64) -> Result<Json> {
        let frame = match self.query.frame(run, at) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            frame => Some(Picture::of(&frame?)?),
        };
        if !self.replays(run) {
            return Ok(json!({ "scene": null, "next": null, "frame": frame }));
        }
        self.replayer.inspect(run, Step(step), |machine| {
            let explain = || Ok(Instruction::from(machine.explain("", run.symbols()?)));
            let next: Result<_> = (step < run.info().steps).then(explain).transpose();
            Ok(json!({ "scene": machine.scene(), "next": next?, "frame": frame }))
        })
    }

    /// The last write, then each earlier holder of the value.
    pub(super) fn why(&self, run: &Run, asked: &Parameters) -> Result<Json> {
        let (name, at) = (asked.require("signal")?, asked.position("at")?);
        let cause = self.replayer.why(&self.query, run, name, &at)?;
        let link = |cause: &Cause| {
            let old = cause.old.is_known().then(|| described(run, &cause.signal, &cause.old));
            Ok(json!({
                "signal": cause.signal,
                "step": cause.step,
                "turn": cause.turn,
                "input": cause.input.as_deref().map(shown),
                "old": old.transpose()?,
                "new": described(run, &cause.signal, &cause.new)?,
                "instruction": cause.instruction,
                "line": cause.line,
                "poked": cause.poked,
                "how": cause.how,
            }))
        };
        std::iter::successors(Some(&cause), |cause| cause.from.as_deref()).map(link).collect()
    }
}
