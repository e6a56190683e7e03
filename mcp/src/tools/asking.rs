//! Tools that ask about the past of one stored run.

use std::ops::ControlFlow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracedb_model::{Error, ErrorKind, Position, Result, Symbols, Value};
use tracedb_query::Subject;
use tracedb_query::sql::{self, Limits};
use tracedb_replayer::Clue;
use tracedb_store::Run;

use super::{At, Reads, or_end};
use crate::answer::{Answer, Page, terse};
use crate::server::{Call, advise};

const PLACES_LISTED: usize = 20;
const PLACES_LISTED_MAX: usize = 200;

/// Adds the name of a value, such as an object's, where it has one.
fn labelled(mut answer: Json, run: &Run, subject: &Subject, value: &Value) -> Result<Json> {
    let catalog = run.catalog()?;
    answer["value"] = json!(value);
    let label = subject.stored.and_then(|id| catalog.label(id, value));
    if let Some(label) = label.filter(|label| !label.is_empty()) {
        answer["label"] = label.into();
    }
    Ok(answer)
}

/// The value of a signal at one position of a run. null means not known yet, which is not zero.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    /// A run's name.
    run: String,
    /// A stored signal, a symbol, or an expression of the run's machine, such as u8[0x23AE].
    signal: String,
    /// A step, "turn:K", "frame:K" or any "EVENT:K", or "end" (the default).
    at: Option<At>,
}

impl Reads for Get {
    fn answer(self, call: &Call) -> Result<Answer> {
        let (run, at) = (call.run(&self.run)?, or_end(self.at));
        let (value, step) = (call.host.query.value(&run, &self.signal, &at)?, run.step_of(&at)?);
        let head = json!({ "step": Value::from(step), "turn": run.turn_at(step)? });
        labelled(head, &run, &Subject::find(&run, &self.signal)?, &value).map(Answer::from)
    }
}

/// List each change of a signal, with its step and turn. A value known at step 0 counts as one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct History {
    /// A run's name.
    run: String,
    /// A stored signal, a symbol, or an expression of the run's machine.
    signal: String,
    /// The first position: a step, "turn:K" or "EVENT:K". Default 0.
    from: Option<At>,
    /// The last position. Default "end".
    to: Option<At>,
    /// The most changes to list. Default 50.
    limit: Option<usize>,
}

impl Reads for History {
    fn answer(self, call: &Call) -> Result<Answer> {
        let run = call.run(&self.run)?;
        let first = run.step_of(&self.from.map_or(Position::Step(0), |at| at.0))?;
        let last = run.step_of(&or_end(self.to))?;
        if first > last {
            return Err(Error::invalid(format!("`from` is step {first}, after `to`, step {last}")));
        }
        let (subject, mut turn_ends) = (Subject::find(&run, &self.signal)?, run.turn_ends());
        let (mut page, mut next) = (Page::new(None, self.limit), first);
        call.host.query.history(&run, &self.signal, first..=last, &mut |step, value| {
            next = step;
            let head = json!({ "step": Value::from(step), "turn": turn_ends.count_before(step)? });
            let goes_on = page.push(|| labelled(head, &run, &subject, &value))?;
            Ok(if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(page.by(json!({}), "changes", "from", json!(Value::from(next))).into())
    }
}

/// Name the write that gave a signal its value: the step, the turn and its input, the old and the
/// new value, the instruction and its routine.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Why {
    /// A run's name.
    run: String,
    /// A stored signal, a symbol, or an expression of the run's machine.
    signal: String,
    /// The last change at or before this position is explained. Default "end".
    at: Option<At>,
}

impl Reads for Why {
    fn answer(self, call: &Call) -> Result<Answer> {
        let (run, host) = (call.run(&self.run)?, &call.host);
        let cause = host.replayer.why(&host.query, &run, &self.signal, &or_end(self.at))?;
        let mut answer = json!(cause);
        answer["summary"] = cause.to_string().trim_end().into();
        Ok(terse(answer).into())
    }
}

/// The screen at one position of a run, as an image. Any text on it comes as text too.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Frame {
    /// A run's name.
    run: String,
    /// A step, "turn:K", "frame:K" or any "EVENT:K", or "end" (the default).
    at: Option<At>,
}

impl Reads for Frame {
    fn answer(self, call: &Call) -> Result<Answer> {
        let (run, at) = (call.run(&self.run)?, or_end(self.at));
        let step = Value::from(run.step_of(&at)?);
        let frame = (call.host.query.frame(&run, &at))
            .map_err(advise(ErrorKind::NotFound, "`transcript` has what it printed."))?;
        let kind = call.host.machines.iter().find(|kind| kind.name == run.info().machine);
        let text = kind.and_then(|kind| call.host.query.value(&run, kind.screen_text?, &at).ok());
        Answer::from(json!({ "step": step })).with_screen(&frame, text)
    }
}

/// Find where a recorded program keeps a variable, from what it was at some positions. Each place
/// found is an expression for `get`, `history` and `why`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A run's name.
    run: String,
    /// POSITION=VALUE each, such as ["turn:3=25000", "turn:7=22800"]. In place of a value: any, or
    /// against the clue before, changed, same, rose or fell.
    clues: Vec<String>,
    /// The types to try, such as u8, i16, u32, f32 or mbf32. Default: those that suit the values.
    types: Option<Vec<String>>,
    /// The most places to list. Default 20.
    limit: Option<usize>,
}

impl Reads for Search {
    fn answer(self, call: &Call) -> Result<Answer> {
        /// Each holds a copy of the memory.
        const CLUES_MAX: usize = 32;
        if !(1..=CLUES_MAX).contains(&self.clues.len()) || !call.host.query.replays() {
            let cause = format!("a search needs replay, and from 1 to {CLUES_MAX} clues");
            return Err(Error::invalid(cause));
        }
        let clues = self.clues.iter().map(|clue| clue.parse()).collect::<Result<Vec<Clue>>>()?;
        let run = call.run(&self.run)?;
        let search = call.host.replayer.search(&run, &clues, &self.types.unwrap_or_default())?;
        Ok(places(&search, run.symbols()?, self.limit).into())
    }
}

/// What a search has found so far, with each place's value at each clue.
pub fn places(search: &tracedb_replayer::Search, symbols: &Symbols, limit: Option<usize>) -> Json {
    let found = search.found(limit.unwrap_or(PLACES_LISTED).min(PLACES_LISTED_MAX));
    let more = search.count() - found.len();
    let describe = |place: &tracedb_replayer::Found| {
        let symbol = symbols.name_at(place.address);
        terse(json!({ "expression": place.expression, "values": place.values, "symbol": symbol }))
    };
    let mut answer =
        json!({ "count": search.count(), "places": found.iter().map(describe).collect::<Json>() });
    if more > 0 {
        answer["left_out"] =
            format!("{more} more places: add a clue from a moment with another value.").into();
    } else if found.is_empty() {
        answer["hint"] = "The program may keep another number than it shows, or only its digits. \
            Search anew with other types, or with any and then rose, fell or same."
            .into();
    }
    answer
}

/// Run one read-only SQLite SELECT over all stored runs. The tables:
///
/// runs(name, machine, status, steps, turns, digest, depth, outcome, message, tags)
///
/// signals(run, signal, type, symbol, note, changes, last)
///
/// changes(run, signal, step, value)
///
/// events(run, step, turn, kind, data): data is JSON. The kind 'random' has value, caller and a story's range;
///
/// 'call' has name, caller, arguments and result; 'input' and 'output' have text.
///
/// turns(run, turn, step, input, output)
///
/// writes(run, step, address, old, new, pc): only for runs of depth full.
///
/// Also the function value_at(run, signal, position), and the table functions history(run, signal)
/// and diff(left, right). Conditions on run, signal, kind and step make a query fast.
///
/// Example: SELECT turn, data->>'value' FROM events WHERE run = 'a' AND kind = 'random'
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sql {
    /// One SELECT statement.
    query: String,
    /// How many rows to pass over.
    offset: Option<u64>,
    /// The most rows to give. Default 50.
    limit: Option<usize>,
}

impl Reads for Sql {
    fn answer(self, call: &Call) -> Result<Answer> {
        let limits = Limits { time: None, interrupt: Some(Arc::clone(&call.interrupt)) };
        let sql = sql::Sql::new(call.store_to_read()?, &call.host.query, limits)?;
        let (columns, mut page) = (sql.columns(&self.query)?, Page::new(self.offset, self.limit));
        let narrow = "Narrow the query with conditions on run, signal, kind and step.";
        sql.for_each_row(&self.query, &mut |row| page.push(|| Ok(json!(row))))
            .map_err(advise(ErrorKind::Interrupted, narrow))?;
        Ok(page.by_offset(terse(json!({ "columns": columns, "hint": sql.hint() })), "rows").into())
    }
}
