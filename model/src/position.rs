//! A moment of a run, as people name it.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result, Step};

/// `1200`, `turn:12`, `frame:3` or any `EVENT:K`, or `end`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Position {
    Step(u64),
    /// The end of this turn, where the program next asks for input.
    Turn(u64),
    /// The step of the `number`th event of a kind, from 1.
    Event {
        kind: String,
        number: u64,
    },
    #[default]
    End,
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |digits: &str| {
            digits.trim().replace(['_', ','], "").parse::<u64>().map_err(|_| {
                Error::invalid(format!(
                    "`{text}` is no position: use a step such as 1200, turn:12, frame:3 or end"
                ))
            })
        };
        match text.trim().rsplit_once(':') {
            None if text.trim().eq_ignore_ascii_case("end") => Ok(Self::End),
            None => number(text).map(Self::Step),
            Some((kind, digits)) if kind.eq_ignore_ascii_case("step") => {
                number(digits).map(Self::Step)
            }
            Some((kind, digits)) if kind.eq_ignore_ascii_case("turn") => {
                number(digits).map(Self::Turn)
            }
            Some((kind, digits)) => match number(digits)? {
                0 => Err(Error::invalid(format!("`{text}` is no position: events count from 1"))),
                number => Ok(Self::Event { kind: kind.to_owned(), number }),
            },
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(step) => write!(f, "{step}"),
            Self::Turn(turn) => write!(f, "turn:{turn}"),
            Self::Event { kind, number } => write!(f, "{kind}:{number}"),
            Self::End => f.write_str("end"),
        }
    }
}

impl From<u64> for Position {
    fn from(step: u64) -> Self {
        Self::Step(step)
    }
}

/// A step is written as [`Step`] writes it, and any other position as its text.
impl Serialize for Position {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Step(step) => Step(*step).serialize(serializer),
            _ => serializer.collect_str(self),
        }
    }
}

/// Takes a number or a string.
impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => text,
            other => other.to_string(),
        };
        text.parse().map_err(D::Error::custom)
    }
}

impl JsonSchema for Position {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Position".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "integer"] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_holds_a_position_as_a_number_or_a_string() {
        let positions: Vec<Position> = serde_json::from_str(r#"[7,"8","turn:2","end"]"#).unwrap();
        assert_eq!(serde_json::to_string(&positions).unwrap(), r#"[7,8,"turn:2","end"]"#);
        for wrong in ["-1", "1.5", "null", "[]", r#"{"turn":2}"#] {
            assert!(serde_json::from_str::<Position>(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn positions_read_back_as_they_print() {
        for text in ["1200", "turn:0", "frame:3", "end"] {
            assert_eq!(text.parse::<Position>().unwrap().to_string(), text);
        }
        assert_eq!("Turn: 1,200".parse::<Position>().unwrap(), Position::Turn(1200));
        for text in ["", "-1", "frame:0", "turn:", "later"] {
            assert!(text.parse::<Position>().is_err(), "{text}");
        }
    }
}
