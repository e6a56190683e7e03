//! What each side reports in any case of a suite. Where one of its runs lacks some of that, the side
//! could have reported it and did not, which is a difference.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use tracedb_model::Result;
use tracedb_query::diff::Reportable;
use tracedb_store::Run;

use crate::parallel::{locked, unlocked};
use crate::side::{Role, Side};
use crate::suite::Suite;

/// The tag of a run that lists, as JSON, the symbols which `verify` had it watch.
pub const WATCHED_TAG: &str = "watched";

pub type Names = BTreeSet<String>;

/// By [`Side::id`]. Joining gives the same in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey(BTreeMap<String, Reports>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Reports {
    reportable: Reportable,
    /// The symbols that the side must store, since the other reports them in some case.
    watched: Names,
}

impl Survey {
    pub fn join(&mut self, other: Self) {
        for (id, theirs) in other.0 {
            let ours = self.0.entry(id).or_default();
            ours.reportable.join(theirs.reportable);
            ours.watched.extend(theirs.watched);
        }
    }

    pub fn reportable(&self, side: &Side) -> Reportable {
        self.0.get(&side.id).map(|reports| reports.reportable.clone()).unwrap_or_default()
    }

    pub fn watched(&self, side: &Side) -> Names {
        self.0.get(&side.id).map(|reports| reports.watched.clone()).unwrap_or_default()
    }

    /// How many different signals the originals have, and how many the remakes.
    pub fn signal_counts(&self, suite: &Suite) -> [u64; 2] {
        Role::BOTH.map(|role| {
            let sides = suite.sides().into_iter().filter(|side| side.role == role);
            let reports = sides.filter_map(|side| self.0.get(&side.id));
            let names: BTreeSet<&String> = reports.flat_map(|it| &it.reportable.signals).collect();
            names.len() as u64
        })
    }
}

/// Makes a survey, from any thread.
#[derive(Default)]
pub struct Surveyor {
    survey: Mutex<Survey>,
    /// Each side's latest run. The next mostly shares its catalog, of a thousand signals or more.
    latest: Mutex<BTreeMap<String, Run>>,
}

impl Surveyor {
    pub fn add(&self, side: &Side, run: &Run) -> Result<()> {
        let mut reportable = Reportable::default();
        reportable.add_events(run)?;
        let catalog = run.catalog()?;
        let before = locked(&self.latest).insert(side.id.clone(), run.clone());
        let is_known = |before: Run| before.catalog().is_ok_and(|it| std::ptr::eq(it, catalog));
        if !before.is_some_and(is_known) {
            reportable.add_signals(run)?;
        }
        let reports = Reports { reportable, watched: watched_by(run) };
        locked(&self.survey).join(Survey([(side.id.clone(), reports)].into()));
        Ok(())
    }

    /// As [`Survey::watched`], of the runs so far.
    pub fn watched(&self, side: &Side) -> Names {
        locked(&self.survey).watched(side)
    }

    pub fn finish(self) -> Survey {
        unlocked(self.survey)
    }
}

/// The symbols that `verify` had a run watch, beyond those that its side asks for.
pub fn watched_by(run: &Run) -> Names {
    let tag = run.info().tags.get(WATCHED_TAG);
    tag.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}
