//! Lists of what a run holds: its signals, its turns and its events.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::{Event, Meaning, Result, SignalType, Step, Symbols, Turn, Value, kinds};
use tracedb_store::{Events, Run};

/// One stored signal.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SignalSummary {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: SignalType,
    /// The user's name for it.
    pub symbol: Option<String>,
    pub note: Option<String>,
    /// Its first known value counts as one.
    pub changes: u64,
    pub last: Value,
    /// The name of the last value, such as an object's.
    pub last_label: Option<String>,
}

/// Every stored signal, in the order that the source declared them.
pub fn signal_summaries(run: &Run) -> Result<Vec<SignalSummary>> {
    let catalog = run.catalog()?;
    let names = SymbolNames::of(run.symbols()?);
    let mut changes = vec![0; catalog.signals().len()];
    let mut last_chunk = None;
    for index in 0..run.chunk_count() {
        let chunk = last_chunk.insert(run.chunk(index)?);
        for id in chunk.changing() {
            changes[id.index()] += chunk.change_count(id)? as u64;
        }
    }
    let summary = |id| {
        let signal = catalog.signal(id);
        let last = last_chunk
            .as_ref()
            .map(|chunk| chunk.value_at(id, u64::MAX))
            .transpose()?
            .unwrap_or_default();
        Ok(SignalSummary {
            name: signal.name.clone(),
            ty: signal.ty,
            symbol: names.for_signal(&signal.name),
            note: signal.note.clone(),
            changes: changes[id.index()],
            last_label: catalog.label(id, &last).map(str::to_owned),
            last,
        })
    };
    catalog.ids().map(summary).collect()
}

/// Answers as [`Symbols::name_of`] does, without a look at every symbol for each signal.
struct SymbolNames<'a> {
    /// The place and the name of the first symbol for each expression.
    by_expression: FxHashMap<&'a str, (usize, &'a str)>,
}

impl<'a> SymbolNames<'a> {
    fn of(symbols: &'a Symbols) -> Self {
        let mut by_expression = FxHashMap::default();
        for (place, symbol) in symbols.data().enumerate() {
            if let Meaning::Expression(expression) = &symbol.meaning {
                by_expression.entry(expression.as_str()).or_insert((place, symbol.name.as_str()));
            }
        }
        Self { by_expression }
    }

    fn for_signal(&self, signal: &str) -> Option<String> {
        let cuts = signal.match_indices('.').map(|(at, _)| at).chain([signal.len()]);
        let named = cuts.filter_map(|at| Some((self.by_expression.get(&signal[..at])?, at)));
        named.min().map(|((_, name), at)| format!("{name}{}", &signal[at..]))
    }
}

/// An input and its reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Exchange {
    pub turn: Turn,
    /// The step at which it ends.
    pub step: Step,
    /// The opening has none.
    pub input: Option<String>,
    /// Without the replies to a preamble.
    pub output: String,
}

/// The turns of a run, from the one with this number.
pub fn turns(
    run: &Run,
    first: Turn,
) -> Result<impl Iterator<Item = Result<Exchange>> + Send + use<>> {
    let mut inputs = run.events(kinds::INPUT);
    let mut outputs = run.events(kinds::OUTPUT);
    let mut ends = run.turn_ends();
    let mut next_output = outputs.count_before_turn(first)?;
    let last_step = run.last_step();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok((first.0..=run.info().turns).map(move |turn| {
        let mut output = Vec::new();
        while next_output < outputs.len() && outputs.turn(next_output)? == Turn(turn) {
            let event = outputs.get(next_output)?;
            if !event.in_preamble {
                output.extend(event.payload);
            }
            next_output += 1;
        }
        let input = turn.checked_sub(1).map(|index| inputs.get(index)).transpose()?;
        let step = if turn < ends.len() { ends.step(turn)? } else { last_step };
        Ok(Exchange {
            turn: Turn(turn),
            step,
            input: input.map(|event| text(&event.payload)),
            output: text(&output),
        })
    }))
}

/// The events of several kinds from `first_step` on, in the order that they happened. Frames come
/// without their pictures.
pub fn events_in_order<K: AsRef<str> + Clone + Send>(
    run: &Run,
    kinds: Vec<K>,
    first_step: Step,
) -> Result<impl Iterator<Item = Result<(K, Event)>> + Send + use<K>> {
    struct Cursor<K> {
        kind: K,
        events: Events,
        index: u64,
        next: Option<Event>,
    }
    impl<K: AsRef<str>> Cursor<K> {
        fn advance(&mut self) -> Result<Option<Event>> {
            let read = if self.kind.as_ref() == kinds::FRAME {
                Events::get_without_payload
            } else {
                Events::get
            };
            let next = if self.index < self.events.len() {
                Some(read(&mut self.events, self.index)?)
            } else {
                None
            };
            self.index += 1;
            Ok(std::mem::replace(&mut self.next, next))
        }
    }
    let mut cursors = Vec::new();
    for kind in kinds {
        let mut events = run.events(kind.as_ref());
        let mut cursor =
            Cursor { index: events.count_before(first_step)?, kind, events, next: None };
        cursor.advance()?;
        cursors.push(cursor);
    }
    Ok(std::iter::from_fn(move || {
        let waiting = cursors.iter_mut().filter(|cursor| cursor.next.is_some());
        let first = waiting
            .min_by_key(|cursor| cursor.next.as_ref().map(|event| (event.step, event.order)))?;
        first.advance().transpose().map(|event| Ok((first.kind.clone(), event?)))
    }))
}

/// An event's fields as a JSON object, with its payload as `text`, and its caller's name as
/// `caller_name` where a symbol gives one.
pub fn event_data(run: &Run, event: &Event) -> Result<String> {
    let symbols = run.symbols()?;
    let may_name_caller = !symbols.is_empty() && event.fields_json.contains("\"caller\"");
    if event.payload.is_empty()
        && !event.fields_json.is_empty()
        && !may_name_caller
        && !event.in_preamble
    {
        return Ok(event.fields_json.clone());
    }
    let mut fields = event.fields()?;
    if let Some(name) = fields.get("caller").and_then(|caller| symbols.routine_at(caller.as_u64()?))
    {
        fields.entry("caller_name").or_insert(name.into());
    }
    let delta = tracedb_model::image::delta_in(event);
    if delta.is_some() && crate::holds_whole_memory(run)? {
        fields.insert("bytes".to_owned(), event.payload.len().into());
    } else if !event.payload.is_empty() {
        fields.entry("text").or_insert(String::from_utf8_lossy(&event.payload).into());
    }
    if event.in_preamble {
        fields.entry("preamble").or_insert(true.into());
    }
    Ok(serde_json::Value::Object(fields).to_string())
}
