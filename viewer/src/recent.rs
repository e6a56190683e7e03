//! The last few results of costly work.

use std::sync::{Arc, Mutex};

use tracedb_model::Result;
use tracedb_store::Run;

const KEPT_MAX: usize = 4;

/// Is filled by the first request that needs it, while the others wait.
type Slot<T> = Arc<Mutex<Option<Arc<T>>>>;

pub struct Recent<T>(Mutex<Vec<(String, Slot<T>)>>);

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Recent<T> {
    pub fn get(&self, key: String, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let slot = {
            let mut kept = self.0.lock().expect("no panic holds the list");
            let known = kept.iter().position(|(other, _)| *other == key);
            let entry = known.map_or_else(|| (key, Slot::default()), |at| kept.remove(at));
            kept.truncate(KEPT_MAX - 1);
            kept.insert(0, entry);
            Arc::clone(&kept[0].1)
        };
        let mut slot = slot.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        match &*slot {
            Some(made) => Ok(Arc::clone(made)),
            None => Ok(Arc::clone(slot.insert(Arc::new(make()?)))),
        }
    }
}

/// Changes when the run grows, is replaced or gets more symbols.
pub fn key_of(run: &Run) -> Result<String> {
    let info = run.info();
    Ok(format!("{:?} {:?} {} {}", info.name, info.digest, info.steps, run.symbols()?.len()))
}
