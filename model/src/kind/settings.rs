//! A machine's settings: one struct, from which its flags, its keys and its schema follow.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::{Launch, Launched};
use crate::{Error, Result};

/// A JSON object.
pub type JsonMap = serde_json::Map<String, Json>;

/// What a user may choose when starting a machine.
///
/// Each field is a flag of `tracedb record`, a key of a suite and an argument of the MCP tools. Its
/// doc comment is the help for all three, and the default of its flag is the default of all three.
/// Give every flag a default: if one is required, suites and tools must give all of them.
pub trait MachineSettings: clap::Args + Serialize + DeserializeOwned + JsonSchema {
    /// The machine at step 0. Unless this is overridden, its recipe holds these settings and the
    /// program. Override it where a setting names a file: a recipe holds contents, never paths.
    fn launch(&self, launch: &Launch) -> Result<Launched> {
        let recipe = launch.recipe(self)?;
        launch.load(&recipe).map(Launched::new)
    }
}

/// The type of a kind's settings, for code that does not know it. Values pass as JSON.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct SettingsType {
    pub add_flags: fn(clap::Command) -> clap::Command,
    pub from_flags: fn(&clap::ArgMatches) -> Result<JsonMap>,
    pub schema: fn() -> Schema,
    /// Refuses a setting that is unknown or has a wrong value.
    pub check: fn(&JsonMap) -> Result<()>,
    pub launch: fn(&JsonMap, &Launch) -> Result<Launched>,
}

impl SettingsType {
    pub fn of<S: MachineSettings>() -> Self {
        Self {
            add_flags: S::augment_args,
            from_flags: from_flags::<S>,
            schema: schema::<S>,
            check: |given| typed::<S>(given).map(drop),
            launch: |given, launch| typed::<S>(given)?.launch(launch),
        }
    }
}

fn from_flags<S: MachineSettings>(flags: &clap::ArgMatches) -> Result<JsonMap> {
    as_map(&S::from_arg_matches(flags).map_err(Error::invalid)?)
}

fn as_map(settings: &impl Serialize) -> Result<JsonMap> {
    match serde_json::to_value(settings).map_err(Error::invalid)? {
        Json::Object(map) => Ok(map),
        _ => Err(Error::invalid("a machine's settings must be a struct with braces")),
    }
}

/// What the flags give when there are none. It is empty if one of them is required.
fn defaults<S: MachineSettings>() -> JsonMap {
    let command = S::augment_args(clap::Command::new("defaults"));
    let Ok(no_flags) = command.try_get_matches_from(["defaults"]) else { return JsonMap::new() };
    from_flags::<S>(&no_flags).unwrap_or_default()
}

fn schema<S: MachineSettings>() -> Schema {
    let generator = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = generator.into_generator().into_root_schema_for::<S>();
    let defaults = defaults::<S>();
    if !defaults.is_empty() {
        schema.remove("required");
    }
    for (name, default) in defaults {
        if let Some(Json::Object(property)) = schema.pointer_mut(&format!("/properties/{name}")) {
            property.insert("default".to_owned(), default);
        }
    }
    schema
}

/// The defaults, with what was given in their place.
fn typed<S: MachineSettings>(given: &JsonMap) -> Result<S> {
    let mut all = defaults::<S>();
    all.extend(given.clone());
    let settings: S = serde_path_to_error::deserialize(Json::Object(all)).map_err(|error| {
        Error::invalid(format!("the setting `{}`: {}", error.path(), error.inner()))
    })?;
    // Whatever does not come back was passed over, though the struct may not refuse it.
    let understood = as_map(&settings)?;
    let is_unknown = |(name, value): &(&String, &Json)| {
        !value.is_null() && !understood.contains_key(name.as_str())
    };
    match given.iter().find(is_unknown) {
        Some((name, _)) => Err(unknown_setting::<S>(name)),
        None => Ok(settings),
    }
}

fn unknown_setting<S: MachineSettings>(name: &str) -> Error {
    let schema = schema::<S>();
    let properties = schema.get("properties").and_then(Json::as_object);
    let known: Vec<&str> = properties.into_iter().flat_map(JsonMap::keys).map(|it| &**it).collect();
    if known.is_empty() {
        return Error::invalid(format!("`{name}` is no setting: this machine has none"));
    }
    Error::invalid(format!("`{name}` is no setting: use {}", known.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, clap::Args, Serialize, Deserialize, JsonSchema)]
    struct Example {
        /// Seeds the dice
        #[arg(long, default_value_t = 7)]
        seed: u8,
        #[arg(long)]
        strict: bool,
    }

    impl MachineSettings for Example {}

    fn read(given: Json) -> Result<Example> {
        typed(given.as_object().unwrap())
    }

    #[test]
    fn keys_and_the_schema_take_their_defaults_from_the_flags() {
        assert_eq!(read(json!({ "strict": true })).unwrap(), Example { seed: 7, strict: true });
        let schema = schema::<Example>().to_value();
        assert_eq!(schema["properties"]["seed"]["default"], 7);
        assert_eq!(schema["properties"]["seed"]["description"], "Seeds the dice");
        assert_eq!(schema.get("required"), None);
    }

    #[test]
    fn a_wrong_setting_is_named() {
        let unknown = read(json!({ "sead": 1 })).unwrap_err().to_string();
        assert_eq!(unknown, "`sead` is no setting: use seed, strict");
        let too_large = read(json!({ "seed": 256 })).unwrap_err().to_string();
        assert!(too_large.starts_with("the setting `seed`: "), "{too_large}");
    }
}
