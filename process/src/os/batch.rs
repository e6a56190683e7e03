//! Starts many programs at less cost than one at a time.

use std::io;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracedb_model::Result;

use super::{Watchdog, system};

/// How many batches there are. While there is one, whoever starts a program holds this.
static BATCHES: Mutex<usize> = Mutex::new(0);

fn batches() -> MutexGuard<'static, usize> {
    BATCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While one is alive, recordings share a watchdog and start their programs without a `fork`, which
/// in a large process with busy threads costs more than a short recording.
///
/// Nothing else in this process may start a program meanwhile: it could inherit the mark of a
/// recorded one, and be killed with it.
pub struct Batch {
    _watchdog: Arc<Watchdog>,
}

impl Batch {
    pub fn begin() -> Result<Self> {
        let batch = Self { _watchdog: Watchdog::shared()? };
        *batches() += 1;
        Ok(batch)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        *batches() -= 1;
    }
}

/// Starts a program with its mark. `mark_after_fork` arranges that where there is no batch.
pub(super) fn spawn(
    mut command: Command,
    mark: u64,
    mark_after_fork: impl FnOnce(&mut Command),
) -> io::Result<Child> {
    let batches = batches();
    if *batches > 0 {
        return system::with_mark(mark, || command.spawn());
    }
    mark_after_fork(&mut command);
    command.spawn()
}
