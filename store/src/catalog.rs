//! The signals of a run.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use tracedb_model::{Labels, Signal, SignalId, Value};

/// The signals of a run, and the names of their values. A [`SignalId`] is a place in `signals`.
#[derive(Debug, Default)]
pub struct Catalog {
    pub(crate) signals: Vec<Signal>,
    pub(crate) labels: Labels,
    /// By the hash of the name. It holds no copy of the names, of which there may be a million.
    by_name: OnceLock<HashTable<SignalId>>,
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
        let by_name = self.by_name.get_or_init(|| self.index_names());
        by_name.find(FxBuildHasher.hash_one(name), |&id| self.signal(id).name == name).copied()
    }

    fn index_names(&self) -> HashTable<SignalId> {
        let name = |id: &SignalId| self.signal(*id).name.as_str();
        let hash = |id: &SignalId| FxBuildHasher.hash_one(name(id));
        let mut by_name = HashTable::with_capacity(self.signals.len());
        for id in self.ids() {
            by_name.entry(hash(&id), |other| name(other) == name(&id), hash).insert(id);
        }
        by_name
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
