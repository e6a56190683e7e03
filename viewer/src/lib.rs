//! Shows runs to people: a page that a local server feeds, and a report that stands alone.
//!
//! It has no logic of its own, and names no machine. Every answer comes from `query` or `replayer`.
//!
//! Reading order: `server` (who may ask), `api` (what they may ask), then `page/main.js`, which
//! draws the answers, and last `report`. `docs/viewer.md` lists the routes.

mod api;
mod assets;
mod comparison;
mod picture;
mod recent;
mod report;
mod server;
mod wording;

use std::sync::Arc;
use std::time::Duration;

use tracedb_engine::Engine;
use tracedb_engine::request::Comparing;
use tracedb_model::Result;
use tracedb_query::diff::Options;
use tracedb_query::{Overview, Query};
use tracedb_replayer::Replayer;
use tracedb_store::{Run, Store};

use self::recent::Recent;
pub use self::report::{Report, Reported};
pub use self::server::Server;

/// The runs of one store, ready to be shown. It never writes to the store.
pub struct Viewer {
    store: Store,
    query: Query,
    replayer: Arc<Replayer>,
    options: Options,
    sql_time: Duration,
    overviews: Recent<Overview>,
    listings: Recent<api::Listing>,
    pairs: Recent<api::Pair>,
}

impl Viewer {
    /// How long a query may run, unless [`Viewer::sql_time`] says otherwise.
    pub const SQL_SECONDS: u64 = 10;

    /// `comparing` says how runs are compared, unless a request says otherwise.
    pub fn new(engine: Engine, comparing: Comparing) -> Result<Self> {
        let (store, query, replayer, options) = engine.viewer_parts(comparing)?;
        let (overviews, listings, pairs) = Default::default();
        let sql_time = Duration::from_secs(Self::SQL_SECONDS);
        Ok(Self { store, query, replayer, options, sql_time, overviews, listings, pairs })
    }

    /// Stops each SQL query after this long.
    #[must_use]
    pub fn sql_time(self, sql_time: Duration) -> Self {
        Self { sql_time, ..self }
    }

    fn overview(&self, run: &Run) -> Result<Arc<Overview>> {
        self.overviews.get(std::slice::from_ref(run), "", || Overview::read(run))
    }
}
