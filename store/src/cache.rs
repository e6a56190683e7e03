//! Decoded blobs, kept by hash, so that runs which share a blob share its decoding too.

use std::any::{Any, TypeId};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use tracedb_model::Result;

use crate::Hash;

/// In bytes of blob content. What is decoded from them takes a few times as much.
const WEIGHT_MAX: usize = 6 << 20;
const WEIGHT_OF_AN_ITEM: usize = 256;

#[derive(Default)]
pub(crate) struct Cache(Mutex<Items>);

#[derive(Default)]
struct Items {
    by_hash: FxHashMap<(Hash, TypeId), Arc<dyn Any + Send + Sync>>,
    weight: usize,
}

impl Cache {
    /// `decode` gives the item and its weight.
    pub fn get<T: Any + Send + Sync>(
        &self,
        hash: Hash,
        decode: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Arc<T>> {
        let key = (hash, TypeId::of::<T>());
        let items = || self.0.lock().expect("no panic holds the cache");
        if let Some(item) = items().by_hash.get(&key).and_then(|item| item.clone().downcast().ok())
        {
            return Ok(item);
        }
        let (item, weight) = decode()?;
        let item = Arc::new(item);
        let mut items = items();
        // Scans are the common way to fill it, and no order of eviction helps a scan.
        if items.weight > WEIGHT_MAX {
            *items = Items::default();
        }
        items.weight += weight + WEIGHT_OF_AN_ITEM;
        items.by_hash.insert(key, item.clone());
        Ok(item)
    }
}
