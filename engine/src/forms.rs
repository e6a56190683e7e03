//! The JSON forms of requests' fields, where they differ from the fields' own.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

/// A value as a person would type it, so that `"0x10"` is 16.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Json")]
pub struct TypedValue(pub String);

impl From<Json> for TypedValue {
    fn from(json: Json) -> Self {
        match json {
            Json::String(text) => Self(text),
            other => Self(other.to_string()),
        }
    }
}

impl From<&str> for TypedValue {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl JsonSchema for TypedValue {
    fn schema_name() -> Cow<'static, str> {
        "TypedValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({ "type": ["string", "number", "boolean"] })
    }
}

/// Text that is read as its flag would be.
pub(crate) fn parsed<'de, D, T>(input: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: Display>,
{
    String::deserialize(input)?.parse().map(Some).map_err(D::Error::custom)
}

/// Lines of input as a list of texts. A text that has line ends in it is several lines.
pub(crate) fn lines<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Vec<u8>>, D::Error> {
    let mut lines = Vec::new();
    for text in Vec::<String>::deserialize(input)? {
        if text.is_empty() {
            lines.push(Vec::new());
        }
        lines.extend(text.lines().map(Vec::from));
    }
    Ok(lines)
}

/// A command as a list of texts.
pub(crate) fn words<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<OsString>, D::Error> {
    Ok(Vec::<String>::deserialize(input)?.into_iter().map(OsString::from).collect())
}

/// Seconds, or a number with `ms`, `s` or `m`.
pub(crate) fn parse_time(text: &str) -> Result<Duration, &'static str> {
    const YEAR_SECONDS: f64 = 365.0 * 24.0 * 3600.0;
    let seconds = scaled(text, &[("ms", 0.001), ("s", 1.0), ("m", 60.0)]);
    let seconds = seconds.ok_or("write a time above zero, such as 2.5, 200ms, 30s or 5m")?;
    Ok(Duration::from_secs_f64(seconds.min(YEAR_SECONDS)))
}

pub(crate) fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    parse_time(&TypedValue::deserialize(input)?.0).map(Some).map_err(D::Error::custom)
}

/// A number above zero, times the scale of the unit that it ends in.
pub(crate) fn scaled(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let with_unit = units.iter().find_map(|&(unit, scale)| Some((text.strip_suffix(unit)?, scale)));
    let (digits, scale) = with_unit.unwrap_or((&text, 1.0));
    let number: f64 = digits.trim().parse().ok()?;
    (number > 0.0).then_some(number * scale)
}
