//! What is read once of a run: an overview for plots, and its signals in the order of interest.

use std::cmp::Reverse;
use std::sync::Arc;

use tracedb_model::{Result, SignalId, SignalType};
use tracedb_query::Overview;
use tracedb_store::Run;

use super::cache::Weighed;
use crate::Engine;

const SUGGESTED_MAX: usize = 4;
/// A text that changes more often plots as a solid bar.
const LEGIBLE_TEXTS_MAX: u64 = 500;

pub struct Survey {
    pub overview: Overview,
    /// Those that people most likely look for come first.
    pub signals: Vec<Listed>,
    /// What to plot until the user chooses.
    pub suggested: Vec<String>,
}

pub struct Listed {
    pub id: SignalId,
    pub symbol: Option<String>,
    pub changes: u64,
}

/// Why a signal may be of interest, the best reason first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Interest {
    Watched,
    PlainName,
    HasSymbol { changes: Reverse<u64> },
    Other { changes: Reverse<u64> },
}

impl Survey {
    pub fn of(engine: &Engine, run: &Run) -> Result<Arc<Self>> {
        engine.caches().surveys.get(run.name(), std::slice::from_ref(run), || Self::read(run))
    }

    fn read(run: &Run) -> Result<Self> {
        let overview = Overview::read(run)?;
        let catalog = run.catalog()?;
        let symbols = run.symbols()?;
        let name_of = |id| &catalog.signal(id).name;
        let is_watched = |name: &String| run.watches().iter().any(|watch| watch.name == *name);

        let listed = |id| Listed {
            id,
            symbol: symbols.name_of(name_of(id)),
            changes: overview.change_count(id),
        };
        let mut signals: Vec<Listed> = catalog.ids().map(listed).collect();
        signals.sort_by_cached_key(|signal| {
            let name = name_of(signal.id);
            let changes = Reverse(signal.changes);
            let interest = if is_watched(name) {
                Interest::Watched
            } else if !name.contains('[') {
                Interest::PlainName
            } else if signal.symbol.is_some() {
                Interest::HasSymbol { changes }
            } else {
                Interest::Other { changes }
            };
            let is_constant = signal.changes < 2;
            (is_constant, interest)
        });

        let is_worth_a_plot = |signal: &&Listed| {
            let repeats_a_watch = signal.symbol.as_ref().is_some_and(is_watched);
            let is_text = catalog.signal(signal.id).ty == SignalType::Text;
            let is_blur = is_text && signal.changes > LEGIBLE_TEXTS_MAX;
            !repeats_a_watch && !is_blur
        };
        let suggested = signals.iter().filter(is_worth_a_plot).take(SUGGESTED_MAX);
        let suggested = suggested.map(|signal| name_of(signal.id).clone()).collect();
        Ok(Self { overview, signals, suggested })
    }
}

impl Weighed for Survey {
    fn bytes(&self) -> usize {
        self.overview.bytes() + size_of_val(self.signals.as_slice())
    }
}
