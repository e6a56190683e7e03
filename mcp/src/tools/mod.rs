//! The tools. Each is a struct of arguments, whose doc comments are what an agent reads.
//!
//! `listing` and `asking` are about one stored run and `comparing` about two. `starting` opens and
//! records programs; `driving` and `probing` work on the live machines of `sessions`.

mod asking;
mod comparing;
mod driving;
mod listing;
mod probing;
mod sessions;
mod starting;

use std::sync::Arc;

use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tracedb_model::{Error, Position, Result};

pub use self::sessions::Sessions;
use crate::Host;
use crate::answer::Answer;
use crate::server::Call;

trait Arguments: DeserializeOwned + JsonSchema {}
impl<T: DeserializeOwned + JsonSchema> Arguments for T {}

/// A tool that only reads the store or the folders.
trait Reads: Arguments {
    fn answer(self, call: &Call) -> Result<Answer>;
}

/// A tool that works on live machines or stores a run. One of these runs at a time.
trait Drives: Arguments {
    const EFFECT: Effect = Effect::Adds;

    fn answer(self, call: &Call, sessions: &mut Sessions) -> Result<Answer>;
}

#[derive(PartialEq)]
enum Effect {
    None,
    Adds,
    MayReplaceRun,
}

#[derive(Clone, Copy)]
pub enum Action {
    Reads(fn(JsonObject, &Call) -> Result<Answer>),
    Drives(fn(JsonObject, &Call, &mut Sessions) -> Result<Answer>),
}

pub struct Tool {
    pub listing: rmcp::model::Tool,
    pub action: Action,
}

pub fn all(host: &Host) -> Vec<Tool> {
    let each_machine = |about: fn(&crate::MachineKind) -> &str| -> String {
        host.machines.iter().map(|kind| format!("\n- {}: {}", kind.name, about(kind))).collect()
    };
    let (programs, lines) =
        (each_machine(|kind| kind.about), each_machine(|kind| kind.about_lines));
    vec![
        reads::<listing::Runs>("runs"),
        reads::<listing::Show>("show"),
        reads::<listing::Signals>("signals"),
        reads::<listing::Transcript>("transcript"),
        reads::<listing::Files>("files"),
        reads::<asking::Get>("get"),
        reads::<asking::History>("history"),
        reads::<asking::Why>("why"),
        reads::<asking::Frame>("frame"),
        reads::<asking::Search>("search"),
        reads::<asking::Sql>("sql"),
        reads::<comparing::Diff>("diff"),
        reads::<comparing::Bisect>("bisect"),
        drives::<starting::Record>("record").saying(&programs).among(host),
        drives::<starting::Open>("live_open").saying(&programs).among(host),
        drives::<driving::Send>("live_send").saying(&lines),
        drives::<driving::Run>("live_run"),
        drives::<driving::Click>("live_click"),
        drives::<probing::Read>("live_read"),
        drives::<probing::Screen>("live_screen"),
        drives::<probing::Poke>("live_poke"),
        drives::<probing::Search>("live_search"),
        drives::<probing::Watch>("live_watch"),
        drives::<probing::Hook>("live_hook"),
        drives::<probing::Events>("live_events"),
        drives::<sessions::Save>("live_save"),
        drives::<sessions::Restore>("live_restore"),
        drives::<sessions::Keep>("live_keep"),
        drives::<sessions::Close>("live_close"),
    ]
}

fn reads<T: Reads>(name: &'static str) -> Tool {
    let action = Action::Reads(|arguments, call| parse::<T>(arguments)?.answer(call));
    Tool::new(name, schema::<T>(), &Effect::None, action)
}

fn drives<T: Drives>(name: &'static str) -> Tool {
    let action = Action::Drives(|arguments, call, all| parse::<T>(arguments)?.answer(call, all));
    Tool::new(name, schema::<T>(), &T::EFFECT, action)
}

fn schema<T: JsonSchema>() -> Json {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Leaves out what only Rust cares about, and the line breaks of doc comments.
fn plain(schema: &mut JsonObject) {
    schema.retain(|key, _| !matches!(key.as_str(), "format" | "title"));
    if let Some(Json::String(text)) = schema.get_mut("description") {
        *text =
            text.split("\n\n").map(|part| part.replace('\n', " ")).collect::<Vec<_>>().join("\n");
    }
    if let Some(Json::Array(types)) = schema.get_mut("type") {
        types.retain(|ty| ty != "null");
        if let [only] = &types[..] {
            schema["type"] = only.clone();
        }
    }
    if let Some(Json::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Json::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().filter_map(Json::as_object_mut).for_each(plain);
    }
}

impl Tool {
    fn new(name: &'static str, schema: Json, effect: &Effect, action: Action) -> Self {
        let Json::Object(mut schema) = schema else { unreachable!("a struct's schema") };
        plain(&mut schema);
        let description = schema.shift_remove("description").unwrap_or_default();
        let annotations = ToolAnnotations::new()
            .read_only(*effect == Effect::None)
            .destructive(*effect == Effect::MayReplaceRun)
            .open_world(false);
        let description = description.as_str().unwrap_or_default().to_owned();
        let listing = rmcp::model::Tool::new(name, description, schema);
        Self { listing: listing.with_annotations(annotations), action }
    }

    fn saying(mut self, more: &str) -> Self {
        self.listing.description.get_or_insert_default().to_mut().push_str(more);
        self
    }

    /// Lists the host's machines as the choices of the argument `machine`.
    fn among(mut self, host: &Host) -> Self {
        Arc::make_mut(&mut self.listing.input_schema)["properties"]["machine"]["enum"] =
            host.machines.iter().map(|kind| kind.name).collect();
        self
    }
}

fn parse<T: Arguments>(mut arguments: JsonObject) -> Result<T> {
    arguments.retain(|_, value| !value.is_null());
    serde_json::from_value(arguments.into()).map_err(|cause| {
        let mut schema = schema::<T>();
        schema.as_object_mut().map(plain);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let describe = |(name, property): (&String, &Json)| match property["type"].as_str() {
            Some(ty) => format!("{name} ({ty})"),
            None => name.clone(),
        };
        let all: Vec<String> = properties.map(describe).collect();
        Error::invalid(format!("{cause}\nThe arguments are {}.", all.join(", ")))
    })
}

/// A position, as a number or as text.
#[derive(Deserialize)]
#[serde(try_from = "Json")]
struct At(Position);

impl TryFrom<Json> for At {
    type Error = Error;

    fn try_from(json: Json) -> Result<Self> {
        json.as_str().map_or_else(|| json.to_string().parse(), str::parse).map(Self)
    }
}

impl JsonSchema for At {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Position".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "integer"] })
    }
}

fn or_end(at: Option<At>) -> Position {
    at.map_or(Position::End, |at| at.0)
}

/// A value as a person would type it, so that `"0x10"` is 16.
#[derive(Deserialize)]
#[serde(from = "Json")]
struct Typed(String);

impl From<Json> for Typed {
    fn from(json: Json) -> Self {
        Self(json.as_str().map_or_else(|| json.to_string(), str::to_owned))
    }
}

impl JsonSchema for Typed {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["string", "number", "boolean"] })
    }
}
