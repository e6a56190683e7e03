//! What a side can report, beyond what one run of it did.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tracedb_model::{Result, kinds};
use tracedb_store::Run;

use super::fields::{PAYLOAD, count_fields, has_payload};

/// The names that a side has reported in some run. Where the other side has one of them and the
/// run at hand does not, that is a difference.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reportable {
    pub signals: BTreeSet<String>,
    /// Each kind of event, and its fields. `payload` stands for its bytes, such as a picture.
    pub events: BTreeMap<String, BTreeSet<String>>,
}

impl Reportable {
    /// Adds all that a run reports. This reads its events.
    pub fn add(&mut self, run: &Run) -> Result<()> {
        self.add_signals(run)?;
        self.add_events(run)
    }

    pub fn add_signals(&mut self, run: &Run) -> Result<()> {
        for signal in run.catalog()?.signals() {
            if !self.signals.contains(&signal.name) {
                self.signals.insert(signal.name.clone());
            }
        }
        Ok(())
    }

    pub fn add_events(&mut self, run: &Run) -> Result<()> {
        for kind in run.event_counts().into_keys() {
            // Whether a run has input is up to its case.
            if kind == kinds::INPUT {
                continue;
            }
            let fields = self.events.entry(kind.to_owned()).or_default();
            fields.extend(count_fields(run, kind)?.into_keys());
            if !fields.contains(PAYLOAD) && has_payload(run, kind)? {
                fields.insert(PAYLOAD.to_owned());
            }
        }
        Ok(())
    }

    /// Adds all that another holds.
    pub fn join(&mut self, other: Self) {
        self.signals.extend(other.signals);
        for (kind, fields) in other.events {
            self.events.entry(kind).or_default().extend(fields);
        }
    }
}
