//! What a source reported, and its run does not hold. It is kept in a note, outside the digest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LossCause {
    /// A step holds one value for each signal, and the source gave several.
    Overwritten,
    /// A line came without this key, or this object without some of its own. It may have told only
    /// what had changed.
    Omitted,
    /// An object came without this key, and seemed to be whole.
    Vanished,
    /// A line was cut short, or was passed over as not of the format.
    Unread,
    /// The source has it, and a run has no place for it, such as a VCD's trigger.
    Dropped,
}

/// Values of one signal, or whole lines or rows, that a run does not hold.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loss {
    pub what: String,
    pub cause: LossCause,
    pub count: u64,
    pub first_step: u64,
}

impl Loss {
    /// The key in a run's notes of its losses, as a JSON list.
    pub const NOTE: &str = "not_stored";
    /// The `what` of lines that were not read.
    pub const LINES: &str = "lines";
    /// What follows the name of a variable in the `what` of the further bytes that it may have.
    pub const PAST_GUESSED_WIDTH: &str = " past its guessed width";

    /// The note for some losses, if there are any.
    pub fn to_note(losses: &[Self]) -> Option<(String, String)> {
        let json = serde_json::to_string(losses).expect("a loss has a JSON form");
        (!losses.is_empty()).then(|| (Self::NOTE.to_owned(), json))
    }

    pub fn from_notes(notes: &BTreeMap<String, String>) -> Vec<Self> {
        notes.get(Self::NOTE).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}
