//! When and how a run in the making reaches the file.

use std::time::{Duration, Instant};

use rusqlite::Connection;
use tracedb_model::{Error, Outcome, Result};

use super::encoder::Encoder;
use super::signals::CHANGES_MAX;
use crate::database::Trouble;
use crate::rows::{self, PackedRun};
use crate::{RunInfo, RunStatus, Store};

/// A short recording ends before this, and costs one transaction.
const FIRST_COMMIT: Duration = Duration::from_millis(50);
/// About what a crash loses.
const COMMIT_EVERY: Duration = Duration::from_millis(500);
/// A slow commit is followed by this many times its length without one.
const WORK_PER_COMMIT: u32 = 10;
/// A commit encodes the open chunk, and that work is lost when the chunk goes on. So it waits this
/// long for each change there, in which a fast source ends the chunk: a fifth of a second at most.
const DELAY_PER_OPEN_CHANGE: Duration = Duration::from_nanos(200);
const PENDING_BYTES_MAX: usize = 4 << 20;

pub fn name_taken(name: &str) -> Error {
    Error::invalid(format!(
        "there is already a run `{name}`: choose another name, or pass --replace"
    ))
}

pub struct Committer {
    store: Store,
    replace: bool,
    /// The run whose blobs a fork links to. It keeps them from `gc` until the first commit.
    parent_id: Option<i64>,
    /// The row so far, and its name, which is a stand-in while another run has the real one.
    row: Option<(i64, String)>,
    due: Instant,
    is_resting: bool,
}

impl Committer {
    pub fn new(store: Store, replace: bool, parent_id: Option<i64>) -> Self {
        Self {
            store,
            replace,
            parent_id,
            row: None,
            due: Instant::now() + FIRST_COMMIT,
            is_resting: false,
        }
    }

    pub fn time_left(&self, encoder: &Encoder) -> Duration {
        if self.is_resting {
            return Duration::MAX;
        }
        let open_changes = encoder.signals.open_changes().min(CHANGES_MAX);
        let delay = DELAY_PER_OPEN_CHANGE * open_changes as u32;
        (self.due + delay).saturating_duration_since(Instant::now())
    }

    /// There is nothing to commit until the source writes again.
    pub fn rest(&mut self) {
        self.is_resting = true;
    }

    pub fn is_due(&mut self, encoder: &Encoder) -> bool {
        self.is_resting = false;
        encoder.pending.bytes >= PENDING_BYTES_MAX || self.time_left(encoder).is_zero()
    }

    /// With an outcome, this is the last commit.
    pub fn commit(&mut self, encoder: &mut Encoder, outcome: Option<Outcome>) -> Result<RunInfo> {
        let start = Instant::now();
        let (mut info, manifest) = match outcome {
            Some(outcome) => encoder.finish(outcome),
            None => encoder.so_far(),
        };
        encoder.pending.pack(&self.store)?;
        self.store.clone().transact_run(|connection| {
            encoder.pending.insert(connection)?;
            self.claim_name(connection, &mut info)?;
            let packed = PackedRun::new(&info, &manifest);
            match self.row {
                None => self.row = Some((packed.insert(connection)?, info.name.clone())),
                Some((id, _)) => {
                    packed.update(connection, id)?;
                }
            }
            Ok(())
        })?;
        self.due = Instant::now() + COMMIT_EVERY.max(start.elapsed() * WORK_PER_COMMIT);
        Ok(info)
    }

    /// The last commit of a run that has broken off.
    pub fn keep_incomplete(&mut self, encoder: &mut Encoder) -> Result<RunInfo> {
        let info = self.commit(encoder, None)?;
        self.store.sync_log()?;
        Ok(info)
    }

    /// Sets the name that the run has after this commit, and clears the way for it.
    fn claim_name(&mut self, connection: &Connection, info: &mut RunInfo) -> Result<(), Trouble> {
        let keeper = self.row.as_ref().map(|(id, _)| *id).or(self.parent_id);
        if let Some(id) = keeper
            && !rows::has_run_id(connection, id)?
        {
            let cause = format!("`{}` or its parent was removed during the recording", info.name);
            return Err(Error::not_found(cause).into());
        }
        let is_complete = info.status == RunStatus::Complete;
        match &self.row {
            Some((_, name)) if *name == info.name || !is_complete => info.name = name.clone(),
            Some((_, stand_in)) => {
                rows::delete_run(connection, stand_in)?;
                rows::delete_run(connection, &info.name)?;
                self.row = None;
            }
            None if !rows::has_run(connection, &info.name)? => {}
            None if !self.replace => return Err(name_taken(&info.name).into()),
            None if is_complete => drop(rows::delete_run(connection, &info.name)?),
            None => info.name = free_stand_in(connection, &info.name)?,
        }
        Ok(())
    }
}

fn free_stand_in(connection: &Connection, name: &str) -> rusqlite::Result<String> {
    let mut number = 1;
    while rows::has_run(connection, &format!("{name}~{number}"))? {
        number += 1;
    }
    Ok(format!("{name}~{number}"))
}
