//! What a program was told, and what it printed.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Deserialize;
use tracedb_model::{Event, Position, Result, Step, Turn, kinds};
use tracedb_query::{Exchange, events_in_order, turns};
use tracedb_store::Run;

use crate::operation::collect;
use crate::{Control, Engine, Listing, Operation, Visit};

const LAST_LINES: usize = 20;
const LAST_LINE_CHARACTERS: usize = 200;

/// Give a run's inputs and replies, turn by turn.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Transcript {
    /// A run's name.
    pub run: String,
    /// Start with the turn that holds this position.
    #[arg(long, value_name = "POS")]
    pub from: Option<Position>,
    /// End with the turn that holds this position.
    #[arg(long, value_name = "POS")]
    pub to: Option<Position>,
    /// Only turns whose input or reply contains this text, in any letter case.
    #[arg(skip)]
    pub containing: Option<String>,
}

impl Transcript {
    pub fn new(run: impl Into<String>) -> Self {
        Self { run: run.into(), from: None, to: None, containing: None }
    }
}

/// The turns that hold these two positions, and those between.
fn turns_between(
    run: &Run,
    from: Option<&Position>,
    to: Option<&Position>,
) -> Result<RangeInclusive<Turn>> {
    let turn_of = |position: &Position| match *position {
        // Several turns may end at one step, and then the position knows better.
        Position::Turn(turn) => run.turn_end(Turn(turn)).map(|_| Turn(turn)),
        Position::End => Ok(Turn(run.info().turns)),
        _ => run.turn_at(run.step_of(position)?),
    };
    Ok(turn_of(from.unwrap_or(&Position::Turn(0)))?..=turn_of(to.unwrap_or(&Position::End))?)
}

impl Listing for Transcript {
    type Item = Exchange;

    fn each(self, engine: &Engine, control: &Control, visit: Visit<Exchange>) -> Result<()> {
        let run = engine.run(&self.run)?;
        let wanted_turns = turns_between(&run, self.from.as_ref(), self.to.as_ref())?;
        let wanted_text = self.containing.map(|text| text.to_lowercase());
        for exchange in turns(&run, *wanted_turns.start())? {
            control.check()?;
            let exchange = exchange?;
            if exchange.turn > *wanted_turns.end() {
                break;
            }
            let is_wanted = wanted_text.as_ref().is_none_or(|wanted| {
                let mut texts = exchange.input.iter().chain([&exchange.output]);
                texts.any(|text| text.to_lowercase().contains(wanted))
            });
            if is_wanted && visit(exchange)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl Operation for Transcript {
    type Answer = Vec<Exchange>;

    fn run(self, engine: &Engine, control: &Control) -> Result<Self::Answer> {
        collect(self, engine, control)
    }
}

/// Which bytes of a run are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stream {
    /// Exactly what the program wrote to standard output.
    #[default]
    Output,
    /// Exactly what it wrote to standard error.
    Errors,
    /// Its output with each input in its place, as a terminal would have shown them.
    Dialogue,
}

/// Give the bytes that a program printed.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Printed {
    /// A run's name.
    pub run: String,
    #[serde(default)]
    pub stream: Stream,
    /// Start with the turn that holds this position.
    pub from: Option<Position>,
    /// End with the turn that holds this position.
    pub to: Option<Position>,
}

impl Printed {
    pub fn new(run: impl Into<String>, stream: Stream) -> Self {
        Self { run: run.into(), stream, from: None, to: None }
    }
}

impl Listing for Printed {
    type Item = Vec<u8>;

    fn each(self, engine: &Engine, control: &Control, visit: Visit<Vec<u8>>) -> Result<()> {
        let run = engine.run(&self.run)?;
        let wanted = turns_between(&run, self.from.as_ref(), self.to.as_ref())?;
        let kinds = match self.stream {
            Stream::Output => vec![kinds::OUTPUT],
            Stream::Errors => vec![kinds::STDERR],
            Stream::Dialogue => vec![kinds::OUTPUT, kinds::INPUT, kinds::PREAMBLE],
        };
        let first_step = match wanted.start().previous() {
            Some(turn_before) => run.turn_end(turn_before)?,
            None => Step(0),
        };
        for event in events_in_order(&run, kinds, first_step)? {
            control.check()?;
            let (kind, event) = event?;
            if event.turn > *wanted.end() {
                break;
            }
            if event.turn < *wanted.start() {
                continue;
            }
            let is_input = [kinds::INPUT, kinds::PREAMBLE].contains(&kind);
            let piece = if is_input { as_typed(&run, &event) } else { event.payload };
            if !piece.is_empty() && visit(piece)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn as_typed(run: &Run, input: &Event) -> Vec<u8> {
    // A machine that puts out values reads them too, and the reader would mix the two up.
    let mark = if run.info().profile.outputs_values { "< " } else { "" };
    [mark.as_bytes(), &input.payload, b"\n"].concat()
}

impl Operation for Printed {
    type Answer = Vec<u8>;

    fn run(self, engine: &Engine, control: &Control) -> Result<Vec<u8>> {
        Ok(collect(self, engine, control)?.concat())
    }
}

/// Give what a program that broke off last wrote to standard error, which mostly names the cause.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LastWords {
    /// A run's name.
    pub run: String,
}

impl LastWords {
    pub fn new(run: impl Into<String>) -> Self {
        Self { run: run.into() }
    }
}

impl Operation for LastWords {
    /// Its last few lines. There are none if the program ended well.
    type Answer = Vec<String>;

    fn run(self, engine: &Engine, _: &Control) -> Result<Vec<String>> {
        let run = engine.run(&self.run)?;
        let outcome = run.info().outcome.as_ref();
        let broke_off = outcome.is_some_and(|end| end.failed || end.status == "early-exit");
        let mut errors = run.events(kinds::STDERR);
        if !broke_off || errors.is_empty() {
            return Ok(Vec::new());
        }
        let last = errors.get(errors.len() - 1)?.payload;
        let text = String::from_utf8_lossy(&last);
        let latest_first = text.lines().rev().filter(|line| !line.trim().is_empty());
        let cut = |line: &str| line.chars().take(LAST_LINE_CHARACTERS).collect();
        let mut lines: Vec<String> = latest_first.take(LAST_LINES).map(cut).collect();
        lines.reverse();
        Ok(lines)
    }
}
