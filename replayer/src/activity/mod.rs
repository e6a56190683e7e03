//! Gives the query layer each write, step and call of a run, by replay.
//!
//! `follower` is one machine, and `reader` turns what it does into rows. `stream` has several of
//! those work side by side, and `returns` pairs calls with their returns. `places` finds routines
//! and variables.

mod follower;
mod places;
mod reader;
mod returns;
mod stream;

use std::sync::Arc;

use tracedb_model::Result;
use tracedb_query::activity::{Activity, Batch, Need, Pulse, Scanner, Wanted};
use tracedb_store::Run;

pub(crate) use self::follower::{Follower, require_step};
pub(crate) use self::places::{Places, code_place};
use self::reader::{Reader, Rows};
use self::returns::Returns;
use self::stream::Stream;
use crate::Replayer;

pub(crate) struct Replayed {
    stream: Stream,
    returns: Returns,
}

impl Replayed {
    /// It loads a machine at once, so that one which this build lacks is an error here.
    pub(crate) fn new(replayer: &Arc<Replayer>, run: &Run) -> Result<Self> {
        let playback = match replayer.unpark(run, run.last_step()..=run.last_step()) {
            Some(parked) => parked,
            None => replayer.restore(run, None, None)?,
        };
        let stream =
            |follower| Stream::new(Reader::new(Arc::clone(replayer), run.clone(), follower));
        Ok(Self {
            stream: stream(Follower::of(playback)),
            returns: Returns::new(stream(Follower::default())),
        })
    }
}

impl Scanner for Replayed {
    fn start(&mut self, wanted: Wanted) {
        self.stream.start(wanted);
        self.returns.start();
    }

    fn next(&mut self, pulse: Pulse) -> Result<Option<Batch>> {
        let Wanted { activity, need, .. } = *self.stream.wanted;
        if activity == Activity::Calls && need == Need::All {
            return Ok(self.returns.next(&mut self.stream, pulse)?.map(Batch::Calls));
        }
        Ok(self.stream.next(pulse)?.and_then(|piece| match piece.rows {
            Rows::Batch(batch) => Some(batch),
            Rows::Transfers(_) => None,
        }))
    }
}
