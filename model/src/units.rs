//! Steps, turns and addresses: three kinds of number that must not be taken for one another.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Position, Value, parse_number};

/// A moment of a run. Step N is the state after N instructions or ticks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step(pub u64);

/// An input and its reply. Turn 0 is the opening, before any input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Turn(pub u64);

/// A place in a machine's memory. It prints in hexadecimal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

/// A whole number as JSON may hold it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a whole number from 0, or its digits in a string")]
enum JsonNumber {
    Number(u64),
    Digits(String),
}

fn deserialize_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match JsonNumber::deserialize(deserializer)? {
        JsonNumber::Number(number) => Ok(number),
        JsonNumber::Digits(text) => parse_number(&text)
            .ok_or_else(|| serde::de::Error::custom(format!("`{text}` is no whole number"))),
    }
}

/// What the three have in common.
macro_rules! unit {
    ($name:ident, $format:literal) => {
        impl $name {
            pub const ZERO: Self = Self(0);
            pub const MAX: Self = Self(u64::MAX);

            /// The one before. Zero has none.
            pub fn previous(self) -> Option<Self> {
                self.0.checked_sub(1).map(Self)
            }

            /// The one after. The greatest stays as it is.
            #[must_use]
            pub fn next(self) -> Self {
                self + 1
            }
        }

        /// A sum that is too great stops at `MAX`.
        impl Add<u64> for $name {
            type Output = Self;

            #[inline]
            fn add(self, count: u64) -> Self {
                Self(self.0.saturating_add(count))
            }
        }

        impl AddAssign<u64> for $name {
            #[inline]
            fn add_assign(&mut self, count: u64) {
                *self = *self + count;
            }
        }

        /// The distance from an earlier one.
        impl Sub for $name {
            type Output = u64;

            #[inline]
            fn sub(self, earlier: Self) -> u64 {
                self.0 - earlier.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad_integral(true, "", &format!($format, self.0))
            }
        }

        impl From<$name> for Value {
            fn from(unit: $name) -> Self {
                unit.0.into()
            }
        }

        /// As [`Value`] does it: a number, or above 2^53 a string.
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Value::from(*self).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserialize_number(deserializer).map(Self)
            }
        }

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": ["integer", "string"] })
            }
        }
    };
}

unit!(Step, "{}");
unit!(Turn, "{}");
unit!(Address, "{:#x}");

impl From<Step> for Position {
    fn from(step: Step) -> Self {
        Self::Step(step.0)
    }
}

impl From<Turn> for Position {
    fn from(turn: Turn) -> Self {
        Self::Turn(turn.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_a_double_would_round_goes_through_json_as_a_string() {
        let steps = [Step(1 << 53), Step((1 << 53) + 1)];
        let json = serde_json::to_string(&steps).unwrap();
        assert_eq!(json, r#"[9007199254740992,"9007199254740993"]"#);
        assert_eq!(serde_json::from_str::<[Step; 2]>(&json).unwrap(), steps);
        for wrong in ["-1", "1.5", "\"soon\"", "null"] {
            assert!(serde_json::from_str::<Step>(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn units_print_in_columns_and_sums_do_not_wrap() {
        assert_eq!(format!("{:4}|{:<3}|{}", Step(12), Turn(3), Address(255)), "  12|3  |0xff");
        assert_eq!(Step::MAX.next(), Step::MAX);
        assert_eq!(Step::ZERO.previous(), None);
    }
}
