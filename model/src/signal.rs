//! The declaration of a signal.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A signal's place among those that one source has declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SignalId(pub u32);

impl SignalId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The type of a signal's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SignalType {
    Signed,
    Unsigned,
    Float,
    Bool,
    Text,
    /// Values of several types, as JSON allows. The store sets this when it sees them.
    Mixed,
}

impl SignalType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Signed => "signed",
            Self::Unsigned => "unsigned",
            Self::Float => "float",
            Self::Bool => "bool",
            Self::Text => "text",
            Self::Mixed => "mixed",
        }
    }
}

/// Names for values, in named sets: the set `object` may call 180 "West of House".
pub type Labels = BTreeMap<String, BTreeMap<i64, String>>;

/// A named value over steps. All but the name is for people, and is no part of a digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signal {
    pub name: String,
    pub ty: SignalType,
    /// Show values in hexadecimal too, with this many digits; 0 for decimal alone.
    pub hex_digits: u8,
    /// What the signal belongs to, such as the name of the object.
    pub note: Option<String>,
    /// The set of [`Labels`] that names its values.
    pub labels: Option<String>,
}

impl Signal {
    pub fn new(name: impl Into<String>, ty: SignalType) -> Self {
        Self { name: name.into(), ty, hex_digits: 0, note: None, labels: None }
    }

    #[must_use]
    pub fn hex(self, hex_digits: u8) -> Self {
        Self { hex_digits, ..self }
    }

    #[must_use]
    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    #[must_use]
    pub fn labels(self, set: impl Into<String>) -> Self {
        Self { labels: Some(set.into()), ..self }
    }
}
