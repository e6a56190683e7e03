//! A hook as this machine keeps it, and the options that it gives a meaning to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracedb_model::{Error, Result, kinds};

/// How a hooked routine is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HookOptions {
    /// It is called far. Default: told from the caller's code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub far: Option<bool>,
    /// The first argument is pushed first, as in Pascal and BASIC. Default: last, as in C.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pascal: Option<bool>,
    /// The kind of event that a call gives. Default: call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<HookEvent>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum HookEvent {
    Call,
    Random,
}

impl HookOptions {
    /// The options of a [`tracedb_model::Hook`].
    pub fn to_map(self) -> Map<String, Value> {
        let mut map = Map::from_iter([
            ("far".to_owned(), self.far.into()),
            ("pascal".to_owned(), self.pascal.unwrap_or(false).into()),
        ]);
        if self.event == Some(HookEvent::Random) {
            map.insert("event".to_owned(), kinds::RANDOM.into());
        }
        map
    }
}

/// The same options as a symbol file spells them.
#[derive(Deserialize)]
pub(crate) struct FileOptions {
    far: Option<bool>,
    convention: Option<Convention>,
    event: Option<HookEvent>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Convention {
    C,
    #[serde(alias = "basic")]
    Pascal,
}

impl FileOptions {
    pub(crate) const KEYS: [&str; 3] = ["far", "convention", "event"];

    pub(crate) fn read(hook: &tracedb_model::Hook) -> Result<HookOptions> {
        let Self { far, convention, event } = options_of(hook)?;
        let pascal = convention.map(|convention| matches!(convention, Convention::Pascal));
        Ok(HookOptions { far, pascal, event })
    }
}

fn options_of<'a, T: Deserialize<'a>>(hook: &'a tracedb_model::Hook) -> Result<T> {
    T::deserialize(&hook.options)
        .map_err(|cause| Error::invalid(format!("the hook `{}`: {cause}", hook.name)))
}

/// A routine whose calls are recorded. Its JSON is part of the settings, and so of the digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hook {
    pub name: String,
    pub address: u64,
    /// Whether it is called from another segment. If none, the machine finds out.
    pub far: Option<bool>,
    pub arguments: Vec<String>,
    /// Whether the first argument is pushed first, as in Pascal and BASIC, and not last, as in C.
    pub pascal: bool,
    /// How the result is read. After the word `random`, as in `random u8`, it is recorded as a draw.
    pub result: Option<String>,
}

const DRAW: &str = "random ";
const USUAL_RESULT: &str = "u16";

impl Hook {
    /// Whether the result is a draw, and its type.
    pub(crate) fn result_type(&self) -> (bool, &str) {
        let text = self.result.as_deref().unwrap_or(USUAL_RESULT);
        text.strip_prefix(DRAW).map_or((false, text), |ty| (true, ty))
    }
}

impl TryFrom<&tracedb_model::Hook> for Hook {
    type Error = Error;

    fn try_from(hook: &tracedb_model::Hook) -> Result<Self> {
        let HookOptions { far, pascal, event } = options_of(hook)?;
        let mut result = hook.result.clone();
        if event == Some(HookEvent::Random) {
            result = Some(format!("{DRAW}{}", result.as_deref().unwrap_or(USUAL_RESULT)));
        }
        Ok(Self {
            name: hook.name.clone(),
            address: hook.address.0,
            far,
            arguments: hook.arguments.clone(),
            pascal: pascal.unwrap_or(false),
            result,
        })
    }
}
