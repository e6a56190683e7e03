//! Arguments that are written one way as flags and another way as JSON.

use std::ffi::OsString;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// Reads a flag's `NAME=VALUE`.
pub fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("write it as NAME=VALUE"),
    }
}

/// For `#[serde(with)]`: the `NAME=VALUE` pairs of a repeated flag are an object. A number or a
/// boolean there is taken as its text.
pub mod pairs {
    use serde::{Deserialize, Deserializer, Serializer};
    use serde_json::Value as Json;

    use crate::JsonMap;

    pub fn serialize<S: Serializer>(pairs: &[(String, String)], out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(pairs.iter().map(|(name, value)| (name, value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        input: D,
    ) -> Result<Vec<(String, String)>, D::Error> {
        let pair = |(name, value): (String, Json)| match value {
            Json::String(text) => Ok((name, text)),
            Json::Number(_) | Json::Bool(_) => Ok((name, value.to_string())),
            _ => Err(serde::de::Error::custom(format!("`{name}` needs a text or a number"))),
        };
        JsonMap::deserialize(input)?.into_iter().map(pair).collect()
    }
}

/// For `#[serde(deserialize_with)]`: the values of a repeated flag are a list, or just one text.
pub fn one_or_more<'de, D, T>(input: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a text, or a list of texts")]
    enum Given<T> {
        More(Vec<T>),
        One(T),
    }

    Ok(match Given::deserialize(input)? {
        Given::More(all) => all,
        Given::One(only) => vec![only],
    })
}

/// A path among a machine's settings. Unlike a `PathBuf`, it has a JSON form even if it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "PathForm", into = "PathForm")]
#[schemars(with = "String", inline, description = "")]
pub struct SettingPath(PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a path")]
enum PathForm {
    Text(String),
    Raw(OsString),
}

impl From<OsString> for SettingPath {
    fn from(path: OsString) -> Self {
        Self(path.into())
    }
}

impl From<PathForm> for SettingPath {
    fn from(form: PathForm) -> Self {
        match form {
            PathForm::Text(text) => Self(text.into()),
            PathForm::Raw(raw) => Self(raw.into()),
        }
    }
}

impl From<SettingPath> for PathForm {
    fn from(path: SettingPath) -> Self {
        path.0.into_os_string().into_string().map_or_else(Self::Raw, Self::Text)
    }
}

impl Deref for SettingPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}
