//! Tools that look into a live machine, or change it, without running it.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracedb_model::{Error, Event, Result, Symbols, Value, kinds};
use tracedb_replayer::{Instruction, Live, Relation};

use super::asking::places;
use super::sessions::{Session, Sessions};
use super::{Drives, Effect, Typed};
use crate::answer::{Answer, Page, terse};
use crate::server::Call;

const READ_MAX: usize = 500;

pub fn values(live: &Live, names: &[String]) -> Result<Json> {
    if names.len() > READ_MAX {
        return Err(Error::limit(format!("read at most {READ_MAX} values in one call")));
    }
    names.iter().map(|name| Ok((name.as_str(), json!(live.value(name)?)))).collect()
}

/// The names of those values that have one, such as an object's.
pub fn labels(live: &Live, names: &[String]) -> Json {
    let named = names.iter().filter_map(|name| Some((name.as_str(), live.label(name)?)));
    named.filter(|(_, label)| !label.is_empty()).collect()
}

pub fn screen(session: &Session, answer: Json) -> Result<Answer> {
    let none = || Error::not_found("this machine shows no screen: `live_events` has its output");
    let machine = session.live.machine();
    let text = session.kind.screen_text.and_then(|text| machine.value(text).ok());
    Answer::from(answer).with_screen(&machine.frame().ok_or_else(none)?, text)
}

/// Read values from a live machine as it stands. With no `signals`, describe it: its next
/// instruction, watches, hooks, saves, and the forms of expression that it knows.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// Symbols, watches or expressions, such as ["pc", "u8[0x23AE]"]. In DOS, "bytes64[0x23AE]" is
    /// a range of memory, and "code[01DD:0345]" the instructions there.
    signals: Option<Vec<String>>,
    /// Add the machine's own picture of its state: a story's objects, a PC's registers and next
    /// instructions, a grid's men and pipes. It can be long.
    scene: Option<bool>,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Read {
    const EFFECT: Effect = Effect::None;

    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let session = sessions.get(self.live)?;
        let (live, mut answer) = (&session.live, session.standing());
        let (machine, symbols) = (live.machine(), live.symbols());
        match self.signals.filter(|names| !names.is_empty()) {
            Some(names) => {
                (answer["values"], answer["labels"]) =
                    (values(live, &names)?, labels(live, &names));
            }
            None => {
                let watched: Vec<_> = live.watches().iter().map(|it| it.name.clone()).collect();
                let next = Instruction::from(machine.explain("", symbols));
                answer["next_instruction"] = next.to_string().into();
                answer["values"] = values(live, &watched[..watched.len().min(READ_MAX)])?;
                answer["events"] = json!(live.event_counts());
                answer["hooks"] = symbols.hooks().map(|hook| hook.name.as_str()).collect();
                answer["saves"] = live.saves().collect();
                answer["symbols"] = symbols.data().map(|symbol| symbol.name.as_str()).collect();
                answer["expressions"] = machine.expression_forms().into();
            }
        }
        if self.scene == Some(true) {
            answer["scene"] = machine.scene();
        }
        Ok(terse(answer).into())
    }
}

/// The screen of a live machine, as an image. Any text on it comes as text too.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Screen {
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Screen {
    const EFFECT: Effect = Effect::None;

    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let session = sessions.get(self.live)?;
        screen(session, session.standing())
    }
}

/// Set a variable, a register or a place in memory of a live machine. A kept run replays the poke.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Poke {
    /// A symbol, a watch or an expression, such as u8[0x23AE].
    signal: String,
    /// The new value, such as 100, "0x64" or 2.5.
    value: Typed,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Poke {
    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let session = sessions.get(self.live)?;
        let (mut answer, old) = (session.standing(), session.live.value(&self.signal)?);
        let value = match old {
            Value::Text(_) => Value::Text(self.value.0),
            _ => Value::parse(&self.value.0),
        };
        session.live.poke(&self.signal, value)?;
        (answer["old"], answer["new"]) = (json!(old), json!(session.live.value(&self.signal)?));
        Ok(answer.into())
    }
}

/// Find where a live program keeps a variable. Give its value now; make it change with `live_send`;
/// call again with the new value, until few places are left. Each is an expression for `live_read`,
/// `live_poke` and `live_watch`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The value now: a number or a text. If you do not know it, begin with "any", and go on with
    /// "changed", "same", "rose" or "fell" since the last call.
    value: Typed,
    /// Begin a new search. Otherwise the last one is narrowed, if there is one.
    new: Option<bool>,
    /// The types to try, such as u8, i16, u32, f32 or mbf32. It begins a new search. Default: those
    /// that suit the value.
    types: Option<Vec<String>>,
    /// The most places to list. Default 20.
    limit: Option<usize>,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Search {
    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let (live, types) = (&mut sessions.get(self.live)?.live, self.types.unwrap_or_default());
        let is_new = self.new.unwrap_or(!types.is_empty());
        let (search, symbols) = live.search(&Relation::parse(&self.value.0), &types, is_new)?;
        Ok(places(search, symbols, self.limit).into())
    }
}

/// Name a variable of a live machine. Runs that are kept from now on store it as a signal, so that
/// `diff` compares it, and the live tools know it by its name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    /// A symbol or an expression, such as one that `live_search` found.
    signal: String,
    /// What to call it, such as "gold". Default: as it is written.
    name: Option<String>,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Watch {
    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let live = &mut sessions.get(self.live)?.live;
        live.watch(&self.signal, self.name.as_deref())?;
        let name = self.name.unwrap_or(self.signal);
        let (value, watches) = (live.value(&name).ok(), live.watches().len());
        Ok(terse(json!({ "name": name, "value": value, "watches": watches })).into())
    }
}

/// Hook a routine of a live machine. From now on each call of it is a `call` event with its caller,
/// arguments and result, made when it returns. Then run the machine, perhaps until "event call", and
/// read them with `live_events`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hook {
    /// The routine's first instruction: an address such as "01DD:0345" or "0x2115", or its name in
    /// the symbols. The target of a near call is an offset, so put the caller's segment before it.
    address: Typed,
    /// What to call it. Default: its address.
    name: Option<String>,
    /// The type of each argument on the stack (i16, u32, f32; *i16 or far *text20 to read through a
    /// pointer), or a register (AX, BL).
    arguments: Option<Vec<String>>,
    /// The result's type or register. Default u16. With "none" the event is made at the entry.
    result: Option<String>,
    /// The first argument is pushed first, as in Pascal and BASIC. Default: last, as in C.
    pascal: Option<bool>,
    /// It is called far. Default: told from the caller's code.
    far: Option<bool>,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Hook {
    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let (session, Typed(place)) = (sessions.get(self.live)?, self.address);
        let live = &mut session.live;
        let named = live.symbols().routines().find(|(_, name)| name.eq_ignore_ascii_case(&place));
        let address = named.map_or_else(
            || live.machine().address(&place),
            |(at, _)| Ok(tracedb_model::Address(at)),
        )?;
        let name = self.name.unwrap_or(place);
        let (arguments, pascal) = (self.arguments.unwrap_or_default(), self.pascal == Some(true));
        let Self { far, result, .. } = self;
        let options = [("far".into(), far.into()), ("pascal".into(), pascal.into())];
        let options = options.into_iter().collect();
        live.hook(tracedb_model::Hook { name: name.clone(), address, arguments, result, options })?;
        let mut answer = session.standing();
        (answer["hooked"], answer["address"]) = (name.into(), address.to_string().into());
        Ok(answer.into())
    }
}

/// List what has happened in a live machine since it was opened: random draws (value and
/// caller), calls of hooked routines (caller, arguments and result), output, and other events.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Events {
    /// "random", "call", "output", "input", "file", or another kind that `new_events` named.
    kind: String,
    /// How many of the first to pass over. Default: list the latest.
    offset: Option<u64>,
    /// The most to list. Default 50.
    limit: Option<usize>,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

fn describe(event: &Event, symbols: &Symbols) -> Result<Json> {
    let mut described = json!({ "step": Value::from(event.step), "turn": event.turn });
    for (name, value) in event.fields()? {
        described[name] = value;
    }
    if let Some(caller) = described["caller"].as_u64() {
        described["caller"] = format!("{caller:#x}").into();
        described["caller_name"] = json!(symbols.routine_at(caller));
    }
    if !event.payload.is_empty() {
        described["text"] = String::from_utf8_lossy(&event.payload).into();
    }
    Ok(terse(described))
}

impl Drives for Events {
    const EFFECT: Effect = Effect::None;

    fn answer(self, _: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let (live, kind) = (&sessions.get(self.live)?.live, self.kind.as_str());
        let counts = live.event_counts();
        let total = counts.get(kind).copied().unwrap_or(0);
        let held = total - live.events(kind).count() as u64;
        let latest = total.saturating_sub(Page::size(self.limit) as u64);
        let first = self.offset.unwrap_or(latest).max(held);
        let mut head = json!({ "total": total, "offset": first });
        if total == 0 {
            let hooks =
                if kind == kinds::CALL { " Only routines of `live_hook` make calls." } else { "" };
            head["hint"] = format!("The kinds so far are {}.{hooks}", json!(counts)).into();
        } else if first > self.offset.unwrap_or(0) {
            head["left_out"] = match held {
                0 => format!("The first {first} are left out: call again with offset=0."),
                _ => format!("Offsets from {held} are held. For all, `live_keep` and use `sql`."),
            }
            .into();
        }
        if kind == kinds::CALL && held == 0 {
            let calls = live.events(kind).filter_map(|call| call.fields().ok()?.remove("name"));
            let fired: Vec<Json> = calls.collect();
            let hooks = live.symbols().hooks().map(|hook| json!(hook.name));
            head["hooks_not_fired"] = hooks.filter(|name| !fired.contains(name)).collect();
        }
        let events = live.events(kind).skip((first - held) as usize);
        let page = Page::new(None, self.limit).fill(events, |it| describe(it, live.symbols()))?;
        let next = first + page.len() as u64;
        Ok(page.by(terse(head), "events", "offset", next.into()).into())
    }
}
