//! What every command works with: the store, the replayer, and the user's wishes.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};
use tracedb_evidence::{is_bundle, open_bundle};
use tracedb_model::ErrorKind;
use tracedb_query::Query;
use tracedb_replayer::Replayer;
use tracedb_store::{Run, Store};

use super::output::{self, Progress};

pub struct Context {
    pub json: bool,
    pub replayer: Arc<Replayer>,
    pub query: Query,
    /// One of many recordings, as in a suite: no progress, no advice, and no standard input.
    pub is_batch: bool,
    /// The working folder of an outside program, where that is not ours.
    pub process_folder: Option<PathBuf>,
    db: PathBuf,
    store: OnceLock<Store>,
}

impl Context {
    pub fn new(db: PathBuf, json: bool, replays: bool) -> Self {
        let replayer = Arc::new(Replayer::new(tracedb::load_machine));
        let query = Query::new(replays.then(|| Arc::clone(&replayer) as _));
        Self {
            json,
            replayer,
            query,
            is_batch: false,
            process_folder: None,
            db,
            store: OnceLock::new(),
        }
    }

    /// A context for one of many recordings into `store`.
    pub fn batch(store: &Store, process_folder: Option<PathBuf>) -> Self {
        let store = OnceLock::from(store.clone());
        Self { is_batch: true, process_folder, store, ..Self::new(PathBuf::new(), false, true) }
    }

    pub fn db(&self) -> &Path {
        self.store.get().map_or(&self.db, Store::path)
    }

    /// The store, which must exist. It may be a bundle's.
    pub fn store(&self) -> Result<&Store> {
        self.open_with(Store::open)
    }

    /// The store, which is made if there is none. Ask only once the input is known to be good.
    pub fn store_to_write(&self) -> Result<&Store> {
        let store = self.open_with(Store::create)?;
        Ok(store.require_unsealed().map(|()| store)?)
    }

    fn open_with(&self, open: fn(PathBuf) -> tracedb_model::Result<Store>) -> Result<&Store> {
        let store = match self.store.get() {
            Some(store) => return Ok(store),
            None if is_bundle(&self.db) => open_bundle(&self.db)?,
            None => open(self.db.clone())?,
        };
        Ok(self.store.get_or_init(|| store))
    }

    pub fn run(&self, name: &str) -> Result<Run> {
        self.store()?.run(name).map_err(|error| match error.kind() {
            ErrorKind::NotFound if Path::new(name).is_file() => {
                anyhow::anyhow!(
                    "{error}\n{name} is a file: `tracedb import` or `record` makes a run of it"
                )
            }
            _ => error.into(),
        })
    }

    /// From now on Ctrl-C sets this flag, and a second one ends the process.
    pub fn interrupt(&self) -> &'static Arc<AtomicBool> {
        static FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();
        FLAG.get_or_init(|| {
            let flag = Arc::default();
            for signal in [SIGINT, SIGTERM] {
                signal_hook::flag::register_conditional_default(signal, Arc::clone(&flag))
                    .and_then(|_| signal_hook::flag::register(signal, Arc::clone(&flag)))
                    .expect("these signals can be caught");
            }
            flag
        })
    }

    /// A bar that counts steps, shown only on a terminal. `total` is None where it is not known.
    pub fn progress(&self, doing: &'static str, total: Option<u64>) -> Progress {
        Progress::new(doing, total, self.is_batch, self.interrupt())
    }

    /// Prints a result: as JSON, or else as `text`, whose control characters are spelled out.
    pub fn print(&self, result: &impl Serialize, text: impl std::fmt::Display) -> Result<()> {
        if self.json { output::print_json(result) } else { output::print_text(text) }
    }
}
