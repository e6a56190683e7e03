//! The last few results of costly work on runs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tracedb_model::Result;
use tracedb_store::Run;

const KEPT_MAX: usize = 4;

struct Entry<T> {
    runs: Vec<Run>,
    question: String,
    /// Is filled by the first request that needs it, while the others wait.
    answer: Arc<Mutex<Option<Arc<T>>>>,
}

pub struct Recent<T>(Mutex<Vec<Entry<T>>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recent<T> {
    /// What `make` gave for these runs and this question, unless a run has changed since.
    pub fn get(
        &self,
        runs: &[Run],
        question: &str,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let answer = {
            let mut kept = lock(&self.0);
            let fits = |entry: &Entry<T>| {
                entry.question == question && entry.runs.iter().zip(runs).all(is_unchanged)
            };
            let entry = match kept.iter().position(fits) {
                Some(at) => kept.remove(at),
                None => {
                    Entry { runs: runs.to_vec(), question: question.into(), answer: Arc::default() }
                }
            };
            kept.truncate(KEPT_MAX - 1);
            kept.insert(0, entry);
            Arc::clone(&kept[0].answer)
        };
        let mut answer = lock(&answer);
        match &*answer {
            Some(made) => Ok(Arc::clone(made)),
            None => Ok(Arc::clone(answer.insert(Arc::new(make()?)))),
        }
    }

    pub fn forget(&self, question: &str) {
        lock(&self.0).retain(|entry| entry.question != question);
    }
}

/// A panic leaves an answer empty, which the next request mends.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While the server runs, a run may grow, be replaced or get other symbols.
fn is_unchanged((then, now): (&Run, &Run)) -> bool {
    then.info() == now.info()
        && then.chunk_count() == now.chunk_count()
        && then.symbols().ok() == now.symbols().ok()
}
