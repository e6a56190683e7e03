//! A hook as this machine keeps it, and the options that it gives a meaning to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tracedb_model::{Error, Result};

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
}

impl HookOptions {
    /// The options of a [`tracedb_model::Hook`].
    pub fn to_map(self) -> Map<String, Value> {
        Map::from_iter([
            ("far".to_owned(), self.far.into()),
            ("pascal".to_owned(), self.pascal.unwrap_or(false).into()),
        ])
    }
}

/// The same options as a symbol file spells them.
#[derive(Deserialize)]
pub(crate) struct FileOptions {
    far: Option<bool>,
    convention: Option<Convention>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Convention {
    C,
    #[serde(alias = "basic")]
    Pascal,
}

impl FileOptions {
    pub(crate) const KEYS: [&str; 2] = ["far", "convention"];

    pub(crate) fn read(hook: &tracedb_model::Hook) -> Result<HookOptions> {
        let Self { far, convention } = options_of(hook)?;
        let pascal = convention.map(|convention| matches!(convention, Convention::Pascal));
        Ok(HookOptions { far, pascal })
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
    pub result: Option<String>,
}

impl TryFrom<&tracedb_model::Hook> for Hook {
    type Error = Error;

    fn try_from(hook: &tracedb_model::Hook) -> Result<Self> {
        let HookOptions { far, pascal } = options_of(hook)?;
        Ok(Self {
            name: hook.name.clone(),
            address: hook.address.0,
            far,
            arguments: hook.arguments.clone(),
            pascal: pascal.unwrap_or(false),
            result: hook.result.clone(),
        })
    }
}
