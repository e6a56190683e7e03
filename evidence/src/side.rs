//! One side of a suite, as it is written. Only a [`Recorder`](crate::Recorder) knows what it means.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tracedb_model::{Error, JsonMap};

use crate::suite::{Globs, Place};

/// What a side's `record` holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Written {
    /// The words that follow `tracedb record`.
    Words(Vec<String>),
    /// The keys of the request.
    Table(JsonMap),
}

/// Which of the two sides of a case.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Original,
    Remake,
}

impl Role {
    pub(crate) const BOTH: [Self; 2] = [Self::Original, Self::Remake];

    pub fn name(self) -> &'static str {
        match self {
            Self::Original => "original",
            Self::Remake => "remake",
        }
    }
}

/// An original or a remake.
pub struct Side {
    /// The same for two sides of one role that are written alike.
    pub(crate) id: String,
    pub(crate) written: Written,
    pub(crate) role: Role,
    /// All that its program reads, if the suite says so.
    pub(crate) files: Option<Globs>,
    pub(crate) place: Place,
    /// The line of each key of a table, such as `settings.limit`.
    pub(crate) key_lines: BTreeMap<String, usize>,
}

impl Side {
    pub fn written(&self) -> &Written {
        &self.written
    }

    /// An error with the line of `record`.
    pub fn error(&self, cause: impl Display) -> Error {
        self.place.error(cause)
    }

    /// An error with the line of one key of its table, such as `settings.limit`.
    pub fn error_in(&self, key: &str, cause: impl Display) -> Error {
        let line = self.key_lines.get(key).copied().unwrap_or(self.place.line);
        Place { line, key: format!("{}.{key}", self.place.key) }.error(cause)
    }

    /// Its words, or `KEY=VALUE` for each key of its table.
    pub(crate) fn shown(&self) -> Vec<String> {
        let pair = |(key, value): (&String, &Json)| match value {
            Json::String(text) => format!("{key}={text}"),
            other => format!("{key}={other}"),
        };
        match &self.written {
            Written::Words(words) => words.clone(),
            Written::Table(table) => table.iter().map(pair).collect(),
        }
    }

    /// Whether it has this path where a machine's program could be named. An audit has no machine
    /// to read the words with, and any of them will do for it.
    pub(crate) fn may_name_program(&self, path: &str) -> bool {
        match &self.written {
            Written::Words(words) => words.iter().any(|word| word == path),
            Written::Table(table) => table.get("program").is_some_and(|program| program == path),
        }
    }
}

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyForm;

        impl<'de> Visitor<'de> for AnyForm {
            type Value = Written;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of the words after `tracedb record`, or a table")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Written, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(Written::Words)
            }

            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Written, A::Error> {
                let table = toml::Table::deserialize(MapAccessDeserializer::new(table))?;
                Ok(Written::Table(json_map(table)))
            }
        }

        deserializer.deserialize_any(AnyForm)
    }
}

fn json_map(table: toml::Table) -> JsonMap {
    table.into_iter().map(|(key, value)| (key, json(value))).collect()
}

/// A date or a time that has no quotes is taken as its text.
fn json(value: toml::Value) -> Json {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => number.to_string().into(),
        toml::Value::Boolean(is_true) => is_true.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(values) => values.into_iter().map(json).collect(),
        toml::Value::Table(table) => json_map(table).into(),
    }
}
