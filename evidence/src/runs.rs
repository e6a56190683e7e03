//! The runs of one verification. Each is recorded at most once, and not at all if the store has it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tracedb_model::{Error, ErrorKind, GuestFolder, InputStyle, Result};
use tracedb_store::{Run, Store};

use crate::basis::Plan;
use crate::judge::Wanted;
use crate::ledger::SUITE_TAG;
use crate::parallel::locked;
use crate::rejudge::stored_run;
use crate::reuse::{KEY_TAG, Needs, Reads, SideKey};
use crate::side::Side;
use crate::survey::{Names, WATCHED_TAG, watched_by};

/// One side of one case, to be recorded in place of any run of its name.
#[non_exhaustive]
pub struct Job<'a> {
    pub store: &'a Store,
    pub name: &'a str,
    pub tags: &'a [(&'a str, &'a str)],
    /// From the suite's folder. Its name may say how it is to be read.
    pub case_file: &'a Path,
    pub case_text: &'a [u8],
    /// Symbols that a machine must store, beyond those that the side asks for.
    pub watches: &'a BTreeSet<String>,
}

/// Knows what the sides of a suite mean. A relative path in one starts at [`Plan::folder`].
pub trait Recorder: Sync {
    /// A wrong word, key or value is an error. This stores nothing, and starts no outside program.
    fn read(&self, side: &Side) -> Result<Box<dyn Source + '_>>;
}

/// A side that has been read, and can be recorded on any case.
pub trait Source: Sync {
    fn needs(&self) -> &Needs;

    /// Its errors hold no path of the host, since a verdict keeps them.
    fn record(&self, job: &Job) -> Result<()>;

    /// Whether a run that was recorded from the same files is as it would be recorded today.
    fn is_current(&self, run: &Run) -> bool;

    /// If it is a machine: how it takes input, and the folder that it sees.
    fn machine(&self) -> Option<(InputStyle, Option<GuestFolder>)> {
        None
    }
}

/// A side, ready for any case.
pub struct Prepared<'a> {
    pub side: Arc<Side>,
    pub source: Box<dyn Source + 'a>,
    pub key: SideKey,
}

impl Prepared<'_> {
    pub fn among<'s>(sides: &'s [Self], side: &Side) -> &'s Self {
        let prepared = sides.iter().find(|prepared| std::ptr::eq(&*prepared.side, side));
        prepared.expect("every side is prepared")
    }
}

#[derive(Clone)]
enum Origin {
    Reused,
    Recorded,
    Failed(Error),
}

pub struct Runs<'a> {
    plan: &'a Plan,
    sides: &'a [Prepared<'a>],
    store: &'a Store,
    /// Nothing from before is used again.
    is_fresh: bool,
    interrupt: &'a AtomicBool,
    /// What became of each run that was asked for, by its name.
    origins: Mutex<BTreeMap<String, Origin>>,
    has_reused_a_program: AtomicBool,
}

impl<'a> Runs<'a> {
    pub fn new(
        plan: &'a Plan,
        sides: &'a [Prepared<'a>],
        store: &'a Store,
        is_fresh: bool,
        interrupt: &'a AtomicBool,
    ) -> Self {
        Self {
            plan,
            sides,
            store,
            is_fresh,
            interrupt,
            origins: Mutex::default(),
            has_reused_a_program: AtomicBool::new(false),
        }
    }

    pub fn recorded(&self) -> Vec<String> {
        let origins = locked(&self.origins);
        let recorded = origins.iter().filter(|(_, origin)| matches!(origin, Origin::Recorded));
        recorded.map(|(name, _)| name.clone()).collect()
    }

    pub fn reused_count(&self) -> usize {
        locked(&self.origins).values().filter(|origin| matches!(origin, Origin::Reused)).count()
    }

    /// Whether an outside program's run was used again, though what it read is only guessed.
    pub fn has_reused_a_program(&self) -> bool {
        self.has_reused_a_program.load(Ordering::Relaxed)
    }

    pub fn check_interrupt(&self) -> Result<()> {
        if self.interrupt.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }

    /// A run is recorded once more only if it lacks a watch that has since been asked for.
    pub fn provide(&self, wanted: &Wanted) -> Result<Run> {
        self.check_interrupt()?;
        let origin = locked(&self.origins).get(&wanted.name).cloned();
        let at_hand = match origin {
            Some(Origin::Failed(error)) => return Err(error),
            Some(Origin::Reused | Origin::Recorded) => Some(stored_run(self.store, wanted)?),
            None => self.reuse(wanted),
        };
        let mut watches = wanted.watches.clone();
        if let Some(run) = &at_hand {
            let watched = watched_by(run);
            if watches.is_subset(&watched) {
                return Ok(run.clone());
            }
            watches.extend(watched);
        }
        let mut recorded = self.record(wanted, &watches);
        // What a side cannot watch is for the comparison to point out.
        let has_failed =
            recorded.as_ref().is_err_and(|error| error.kind() != ErrorKind::Interrupted);
        if has_failed && !watches.is_empty() {
            if let Some(run) = at_hand {
                return Ok(run);
            }
            recorded = self.record(wanted, &Names::new());
        }
        let origin = match &recorded {
            Ok(_) => Origin::Recorded,
            Err(error) => Origin::Failed(error.clone()),
        };
        locked(&self.origins).insert(wanted.name.clone(), origin);
        recorded
    }

    /// The stored run, if it was recorded from today's files. A damaged one does not count.
    pub fn unchanged(&self, wanted: &Wanted) -> Result<Run> {
        let run = stored_run(self.store, wanted)?;
        run.require_complete()?;
        let key = self.prepared(wanted).key.for_case(wanted.case);
        if run.info().tags.get(KEY_TAG) != Some(&key) {
            return Err(Error::not_found(format!("`{}` is of other files", wanted.name)));
        }
        Ok(run)
    }

    fn prepared(&self, wanted: &Wanted) -> &Prepared<'a> {
        Prepared::among(self.sides, wanted.side)
    }

    fn reuse(&self, wanted: &Wanted) -> Option<Run> {
        let side = self.prepared(wanted);
        if self.is_fresh || !side.key.is_complete {
            return None;
        }
        let run = self.unchanged(wanted).ok()?;
        // A bundle's copy of a run has lost its program.
        if run.info().withheld || !side.source.is_current(&run) {
            return None;
        }
        if matches!(side.source.needs().reads, Reads::Anything(_)) {
            self.has_reused_a_program.store(true, Ordering::Relaxed);
        }
        locked(&self.origins).insert(wanted.name.clone(), Origin::Reused);
        Some(run)
    }

    fn record(&self, wanted: &Wanted, watches: &Names) -> Result<Run> {
        let Wanted { case, label, name, .. } = wanted;
        let side = self.prepared(wanted);
        let key = side.key.for_case(case);
        let watched = serde_json::json!(watches).to_string();
        let mut tags = vec![
            (SUITE_TAG, self.plan.sources.basis.name.as_str()),
            ("set", &case.set),
            ("case", &case.name),
            ("side", label),
            (KEY_TAG, &key),
        ];
        if !watches.is_empty() {
            tags.push((WATCHED_TAG, &watched));
        }
        self.remove_unfinished(name)?;
        side.source.record(&Job {
            store: self.store,
            name,
            tags: &tags,
            case_file: Path::new(&case.file),
            case_text: self.plan.sources.text(&case.sha256)?,
            watches,
        })?;
        self.store.run(name)
    }

    /// Removes what an interrupted recording left, under the run's name or the store's stand-in.
    fn remove_unfinished(&self, name: &str) -> Result<()> {
        for name in [name.to_owned(), format!("{name}~1")] {
            match self.store.find_run(&name) {
                Ok(Some(run)) if run.require_complete().is_err() => self.store.remove(&[name])?,
                // There is no stand-in without a run of the name.
                Ok(None) => break,
                _ => {}
            }
        }
        Ok(())
    }
}
