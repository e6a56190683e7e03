//! The signals that one side can report.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tracedb_model::{Result, Signal, SignalId, Value};
use tracedb_store::{Catalog, Column, Run};

use super::held::HeldSignals;
use super::reportable::Reportable;

/// The signals that a run stores, then those that are read from its memory or that its side reports
/// only in other runs. The last sort are unknown at every step.
pub struct Roster<'a> {
    catalog: &'a Catalog,
    /// In order.
    absent: Vec<&'a str>,
    held: HeldSignals<'a>,
    /// For each set of labels, those that several numbers have.
    shared_labels: OnceCell<BTreeMap<String, BTreeSet<String>>>,
}

impl<'a> Roster<'a> {
    pub fn new(run: &'a Run, reportable: &'a Reportable, held: HeldSignals<'a>) -> Result<Self> {
        let catalog = run.catalog()?;
        let names = reportable.signals.iter().map(String::as_str);
        let mut absent: Vec<&str> = names.filter(|name| catalog.find(name).is_none()).collect();
        absent.extend(&held.names);
        absent.sort_unstable();
        absent.dedup();
        Ok(Self { catalog, absent, held, shared_labels: OnceCell::new() })
    }

    pub fn has_held(&self) -> bool {
        !self.held.names.is_empty()
    }

    /// Whether a signal is read from memory.
    pub fn is_held(&self, id: SignalId) -> bool {
        self.held.names.binary_search(&self.name(id)).is_ok()
    }

    /// All changes of a signal that is read from memory. None for any other.
    pub fn held_column(&self, run: &Run, id: SignalId) -> Result<Option<Rc<Column>>> {
        let index = self.held.names.binary_search(&self.name(id)).ok();
        index.map(|index| self.held.column(run, index)).transpose()
    }

    pub fn len(&self) -> usize {
        self.stored_len() + self.absent.len()
    }

    pub fn stored_len(&self) -> usize {
        self.catalog.signals().len()
    }

    pub fn ids(&self) -> impl Iterator<Item = SignalId> + use<> {
        (0..self.len() as u32).map(SignalId)
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.ids().map(|id| self.name(id))
    }

    /// The declaration of a signal, if the run stores it.
    pub fn stored(&self, id: SignalId) -> Option<&'a Signal> {
        self.catalog.signals().get(id.index())
    }

    pub fn name(&self, id: SignalId) -> &'a str {
        match self.stored(id) {
            Some(signal) => &signal.name,
            None => self.absent[id.index() - self.stored_len()],
        }
    }

    pub fn find(&self, name: &str) -> Option<SignalId> {
        self.catalog.find(name).or_else(|| {
            let index = self.absent.binary_search(&name).ok()?;
            Some(SignalId((self.stored_len() + index) as u32))
        })
    }

    pub fn hex_digits(&self, id: SignalId) -> u8 {
        self.stored(id).map_or(0, |signal| signal.hex_digits)
    }

    pub fn label(&self, id: SignalId, value: &Value) -> Option<&'a str> {
        self.stored(id)?;
        self.catalog.label(id, value)
    }

    /// Whether several of a signal's values have this label, as the rooms of a maze do.
    pub fn is_shared_label(&self, id: SignalId, label: &str) -> bool {
        let Some(set) = self.stored(id).and_then(|signal| signal.labels.as_ref()) else {
            return false;
        };
        let shared = self.shared_labels.get_or_init(|| {
            let mut shared = BTreeMap::new();
            for (set, labels) in self.catalog.labels() {
                let mut seen = BTreeSet::new();
                let repeated = labels.values().filter(|label| !seen.insert(*label));
                shared.insert(set.clone(), repeated.cloned().collect::<BTreeSet<String>>());
            }
            shared
        });
        shared.get(set).is_some_and(|labels| labels.contains(label))
    }

    /// A value as people read it.
    pub fn describe(&self, id: SignalId, value: &Value) -> String {
        match self.stored(id) {
            Some(_) => self.catalog.describe(id, value),
            None => value.to_string(),
        }
    }
}
