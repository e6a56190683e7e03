//! A run's signals, and the names of their values.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};
use tracedb_model::{Result, Signal, SignalType, state_bytes};

use crate::Catalog;

/// It borrows, since a recording stores its catalog again at each commit.
#[derive(Serialize, Deserialize)]
struct CatalogV1<'a, Signals> {
    /// A list of [`SignalV1`].
    signals: Signals,
    labels: Cow<'a, BTreeMap<String, BTreeMap<i64, String>>>,
}

/// Converts one signal at a time, since there may be a million.
struct Converted<'a>(&'a [Signal]);

impl Serialize for Converted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(SignalV1::from))
    }
}

#[derive(Serialize, Deserialize)]
struct SignalV1<'a> {
    name: Cow<'a, str>,
    ty: SignalTypeV1,
    hex_digits: u8,
    note: Option<Cow<'a, str>>,
    labels: Option<Cow<'a, str>>,
}

#[derive(Serialize, Deserialize)]
enum SignalTypeV1 {
    Signed,
    Unsigned,
    Float,
    Bool,
    Text,
    Mixed,
}

impl<'a> From<&'a Signal> for SignalV1<'a> {
    fn from(Signal { name, ty, hex_digits, note, labels }: &'a Signal) -> Self {
        let ty = match ty {
            SignalType::Signed => SignalTypeV1::Signed,
            SignalType::Unsigned => SignalTypeV1::Unsigned,
            SignalType::Float => SignalTypeV1::Float,
            SignalType::Bool => SignalTypeV1::Bool,
            SignalType::Text => SignalTypeV1::Text,
            SignalType::Mixed => SignalTypeV1::Mixed,
        };
        Self {
            name: name.into(),
            ty,
            hex_digits: *hex_digits,
            note: note.as_ref().map(Cow::from),
            labels: labels.as_ref().map(Cow::from),
        }
    }
}

impl From<SignalV1<'_>> for Signal {
    fn from(SignalV1 { name, ty, hex_digits, note, labels }: SignalV1) -> Self {
        let ty = match ty {
            SignalTypeV1::Signed => SignalType::Signed,
            SignalTypeV1::Unsigned => SignalType::Unsigned,
            SignalTypeV1::Float => SignalType::Float,
            SignalTypeV1::Bool => SignalType::Bool,
            SignalTypeV1::Text => SignalType::Text,
            SignalTypeV1::Mixed => SignalType::Mixed,
        };
        Self {
            name: name.into(),
            ty,
            hex_digits,
            note: note.map(String::from),
            labels: labels.map(String::from),
        }
    }
}

pub(crate) fn encode(catalog: &Catalog) -> Vec<u8> {
    let signals = Converted(&catalog.signals);
    state_bytes::encode(&CatalogV1 { signals, labels: Cow::Borrowed(&catalog.labels) })
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Catalog> {
    let CatalogV1::<Vec<SignalV1>> { signals, labels } = state_bytes::decode(bytes)?;
    Ok(Catalog::new(signals.into_iter().map(Signal::from).collect(), labels.into_owned()))
}
