//! Works through a list on several threads.
//!
//! These are no threads of rayon's. A machine may use rayon while it holds a lock, as wasmtime does
//! to compile, and a rayon thread that waits there takes up the next case, which wants that lock.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::thread;

use tracedb_model::Result;

/// The results, in the order of `items`. An error stops the work, and that of the earliest item is
/// given. With no `jobs` there is a thread for each core.
pub fn map<T: Sync, U: Send>(
    items: &[T],
    jobs: Option<NonZero<usize>>,
    work: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let jobs = job_count(jobs);
    let next = AtomicUsize::new(0);
    let results = Mutex::new(Vec::new());
    let worker = || {
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(result) = items.get(index).map(&work) else { break };
            if result.is_err() {
                next.fetch_max(items.len(), Relaxed);
            }
            locked(&results).push((index, result));
        }
    };
    thread::scope(|scope| {
        for _ in 0..jobs.min(items.len()) {
            scope.spawn(worker);
        }
    });
    let mut results = unlocked(results);
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

pub fn job_count(jobs: Option<NonZero<usize>>) -> usize {
    jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZero::get)
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic holds it")
}

pub fn unlocked<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().expect("no panic holds it")
}
