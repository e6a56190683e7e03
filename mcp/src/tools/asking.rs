//! Tools that ask about the past of one stored run.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracedb_engine::answer::Places;
use tracedb_engine::request::{Dump, Frame, Get, History, Movie, Search, Sql, Trace, Why};
use tracedb_model::{ErrorKind, Result, Step};

use crate::answer::{Answer, Page, picked, terse};
use crate::call::{Call, advise};
use crate::tool::{Effect::ReadsStore, Tool};

pub const PLACES_LISTED_MAX: usize = 200;
const DUMPED_BYTES: usize = 256;
/// Each takes two characters of the answer.
const DUMPED_BYTES_MAX: usize = 8 << 10;
/// Rows are cut to fit an answer, so more than this would be held in vain.
const ROW_BYTES_MAX: usize = 1 << 20;

const GET: &str = "The value of a signal at one position of a run. The signal may be any \
    expression of the run's machine, such as u8[0x23AE]. null means not known yet, which is not zero.";
const HISTORY: &str =
    "List each change of a signal, with its step and turn. A value known at step 0 counts as one.";
const WHY: &str = "Name the write that gave a signal its value: the step, the turn and its input, \
    the old and the new value, the instruction, its routine and the call stack. With `chain`, it \
    follows the value back, copy by copy, to the input, constant or calculation that made it.";
const TRACE: &str = "List the instructions that ran between two positions, and what each changed.";
const FRAME: &str =
    "The screen at one position of a run, as an image. Any text on it comes as text too.";
const DUMP: &str = "Some bytes of a region of memory at one position of a run, in hexadecimal. The \
    answer names all the regions of its machine.";
const MOVIE: &str = "The keys that were held at each tick of a run, as the text of a movie. Its lines \
    are what `record`, `fork` and `live_send` take for a machine with ticks.";
const SEARCH: &str = "Find where a recorded program keeps a variable, from what it was at some \
    positions. Each place found is an expression for `get`, `history` and `why`.";
const SQL: &str = "\
Run one read-only SQLite SELECT over all stored runs. It gives 50 rows unless `limit` says otherwise. \
The tables:
runs(name, machine, status, steps, turns, digest, depth, outcome, message, tags)
signals(run, signal, type, symbol, note, changes, last)
changes(run, signal, step, value)
events(run, step, turn, kind, data): data is JSON. The kind 'random' has value, caller and a story's \
range; 'call' has name, caller, arguments and result; 'input' and 'output' have text.
turns(run, turn, step, input, output)
ticks(run, tick, step, keys): each pass of a game's main loop, for runs recorded with `tick`.
writes(run, step, address, old, new, pc), steps(run, step, pc, instruction), calls(run, step, \
return_step, routine, caller): replayed at any depth, so narrow them by step, address, pc or routine.
Also the functions value_at(run, signal, position), address_of(run, signal) and routine_of(run, pc), and the table functions history(run, signal) and \
diff(left, right). Conditions on run, signal, kind and step make a query fast.
Example: SELECT turn, data->>'value' FROM events WHERE run = 'a' AND kind = 'random'";

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("get", ReadsStore, GET, get),
        Tool::with_own("history", ReadsStore, HISTORY, history),
        Tool::new("why", ReadsStore, WHY, why),
        Tool::with_own("trace", ReadsStore, TRACE, trace),
        Tool::new("frame", ReadsStore, FRAME, frame),
        Tool::with_own("dump", ReadsStore, DUMP, dump),
        Tool::new("movie", ReadsStore, MOVIE, |request: Movie, call| {
            Ok(json!(call.ask(request)?).into())
        }),
        Tool::new("search", ReadsStore, SEARCH, search),
        Tool::new("sql", ReadsStore, SQL, sql),
    ]
}

/// A value that is null stays, since that says something.
fn with_value(answer: &impl serde::Serialize) -> Json {
    let mut brief = terse(picked(answer, &["step", "turn", "label"]));
    brief["value"] = json!(answer)["value"].take();
    brief
}

fn get(request: Get, call: &Call) -> Result<Answer> {
    Ok(with_value(&call.ask(request)?).into())
}

#[derive(Deserialize, JsonSchema)]
struct ChangeLimit {
    /// The most changes to list. Default 50.
    limit: Option<usize>,
}

fn history(request: History, own: ChangeLimit, call: &Call) -> Result<Answer> {
    let mut page = Page::new(None, own.limit);
    let mut next = Step(0);
    call.each(request, &mut |change| {
        next = change.step;
        Ok(page.push(|| with_value(&change)))
    })?;
    Ok(page.by(json!({}), "changes", "from", json!(next)).into())
}

fn why(request: Why, call: &Call) -> Result<Answer> {
    let cause = call.ask(request)?;
    let mut answer = json!(cause);
    answer["summary"] = cause.to_string().trim_end().into();
    Ok(terse(answer).into())
}

#[derive(Deserialize, JsonSchema)]
struct StepLimit {
    /// The most steps to list. Default 50.
    limit: Option<usize>,
}

fn trace(request: Trace, own: StepLimit, call: &Call) -> Result<Answer> {
    let mut page = Page::new(None, own.limit);
    let mut next = Step(0);
    call.each(request, &mut |traced| {
        next = traced.step;
        Ok(page.push(|| terse(json!(traced))))
    })?;
    Ok(page.by(json!({}), "steps", "from", json!(next)).into())
}

fn frame(mut request: Frame, call: &Call) -> Result<Answer> {
    request.with_text = true;
    let screen = call
        .ask(request)
        .map_err(advise(ErrorKind::NotFound, "`transcript` has what a program printed."))?;
    Answer::from(json!({ "step": screen.step })).with_screen(&screen)
}

#[derive(Deserialize, JsonSchema)]
struct Window {
    /// How many of the region's first bytes to pass over.
    offset: Option<usize>,
    /// The most bytes to give. Default 256.
    limit: Option<usize>,
}

fn dump(request: Dump, window: Window, call: &Call) -> Result<Answer> {
    let dumped = call.ask(request)?;
    let start = window.offset.unwrap_or(0).min(dumped.size);
    let length = window.limit.unwrap_or(DUMPED_BYTES).clamp(1, DUMPED_BYTES_MAX);
    let end = dumped.size.min(start + length);
    let mut answer = json!(dumped);
    answer["offset"] = start.into();
    answer["hex"] = hex::encode(&dumped.bytes[start..end]).into();
    if end < dumped.size {
        answer["left_out"] = format!("More bytes follow: call again with offset={end}.").into();
        answer["next_offset"] = end.into();
    }
    Ok(answer.into())
}

fn search(mut request: Search, call: &Call) -> Result<Answer> {
    request.limit = request.limit.min(PLACES_LISTED_MAX);
    Ok(places(&call.ask(request)?))
}

pub fn places(places: &Places) -> Answer {
    let brief = |place| terse(picked(place, &["expression", "values", "symbol"]));
    let listed: Json = places.found.iter().map(brief).collect();
    let mut answer = json!({ "count": places.count, "places": listed });
    if !places.registers.is_empty() {
        answer["registers"] = json!(places.registers);
    }
    let more = places.count - places.found.len();
    if more > 0 {
        answer["left_out"] =
            format!("{more} more places: add a clue from a moment with another value.").into();
    } else if places.count == 0 && places.registers.is_empty() {
        answer["hint"] = "The program may keep another number than it shows, or only its digits. \
            Search anew with other types, or with any and then rose, fell or same."
            .into();
    }
    answer.into()
}

fn sql(mut request: Sql, call: &Call) -> Result<Answer> {
    let offset = request.offset;
    request.limit = Some(Page::size(request.limit));
    request.bytes_limit = Some(ROW_BYTES_MAX);
    let narrow = "Narrow the query with conditions on run, signal, kind and step.";
    let table = call.ask(request).map_err(advise(ErrorKind::Interrupted, narrow))?;
    let head = terse(json!({ "columns": table.columns, "hint": table.hint }));
    Ok(Page::of_part(&table.rows, offset, table.has_more).by_offset(head, "rows").into())
}
