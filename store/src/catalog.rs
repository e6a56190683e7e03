//! The signals of a run.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use tracedb_model::{Labels, Signal, SignalId, Value};

/// The signals of a run, and the names of their values. A [`SignalId`] is a place in `signals`.
#[derive(Debug, Default)]
pub struct Catalog {
    pub(crate) signals: Vec<Signal>,
    pub(crate) labels: Labels,
    by_name: OnceLock<FxHashMap<String, SignalId>>,
}

impl Catalog {
    pub(crate) fn new(signals: Vec<Signal>, labels: Labels) -> Self {
        Self { signals, labels, by_name: OnceLock::new() }
    }

    pub fn signals(&self) -> &[Signal] {
        &self.signals
    }

    pub fn ids(&self) -> impl Iterator<Item = SignalId> + use<> {
        (0..self.signals.len() as u32).map(SignalId)
    }

    pub fn signal(&self, id: SignalId) -> &Signal {
        &self.signals[id.index()]
    }

    pub fn find(&self, name: &str) -> Option<SignalId> {
        let names = || self.signals.iter().map(|signal| signal.name.clone());
        self.by_name.get_or_init(|| names().zip(self.ids()).collect()).get(name).copied()
    }

    pub fn labels(&self) -> &Labels {
        &self.labels
    }

    /// The name of a signal's value, such as an object's.
    pub fn label(&self, id: SignalId, value: &Value) -> Option<&str> {
        let set = self.labels.get(self.signal(id).labels.as_ref()?)?;
        set.get(&i64::try_from(value.as_int()?).ok()?).map(String::as_str)
    }

    /// A value as people read it: `180 (West of House)`, or `31 (0x1F)`.
    pub fn describe(&self, id: SignalId, value: &Value) -> String {
        match (self.label(id, value), value, usize::from(self.signal(id).hex_digits)) {
            (Some(label), ..) if !label.is_empty() => format!("{value} ({label})"),
            (_, Value::Int(int @ 0..), digits @ 1..) => format!("{value} (0x{int:0digits$X})"),
            _ => value.to_string(),
        }
    }
}
