//! A store with the built-in machines behind it.

use std::path::Path;
use std::sync::Arc;

use tracedb_model::{Position, Result, Value};
use tracedb_query::Query;
use tracedb_replayer::Replayer;
use tracedb_store::{RunInfo, Store};

/// One file of runs.
#[derive(Clone)]
pub struct Database {
    store: Store,
    query: Query,
}

impl Database {
    /// Opens a store, and makes it first if there is none.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let query = Query::new(Some(Arc::new(Replayer::new(crate::load_machine))));
        Ok(Self { store: Store::create(path)?, query })
    }

    pub fn runs(&self) -> Result<Vec<RunInfo>> {
        self.store.runs()
    }

    pub fn get(&self, run: &str, signal: &str, at: Position) -> Result<Value> {
        self.query.value(&self.store.run(run)?, signal, &at)
    }
}
