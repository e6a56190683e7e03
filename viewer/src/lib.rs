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

use tracedb_query::diff::Options;
use tracedb_query::{Overview, Query};
use tracedb_replayer::Replayer;
use tracedb_store::Store;

use self::recent::Recent;
pub use self::server::Server;

/// The runs of one store, ready to be shown. It never writes to the store.
pub struct Viewer {
    store: Store,
    query: Query,
    replayer: Arc<Replayer>,
    options: Options,
    overview: Overview,
    listings: Recent<api::Listing>,
    pairs: Recent<api::Pair>,
}

impl Viewer {
    /// `query` says whether what is not stored is replayed, and `options` how runs are compared.
    pub fn new(store: Store, query: Query, replayer: Arc<Replayer>, options: Options) -> Self {
        let (overview, listings, pairs) = Default::default();
        Self { store, query, replayer, options, overview, listings, pairs }
    }
}
