//! Decoded blobs, kept by hash, so that runs which share a blob share its decoding too.

use std::any::{Any, TypeId};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard};

use clru::{CLruCache, WeightScale};
use tracedb_model::Result;

use crate::Hash;

/// In bytes of blob content. What is decoded from them takes a few times as much.
const BYTES_MAX: NonZeroUsize = NonZeroUsize::new(6 << 20).unwrap();
/// What keeping an item costs beside its content.
const ITEM_BYTES: usize = 256;
/// A larger item counts as this much. So one can be kept, and the next such item evicts it.
const ITEM_BYTES_MAX: usize = BYTES_MAX.get() / 4 * 3;

type Key = (Hash, TypeId);
type Items = CLruCache<Key, Item, std::hash::RandomState, ByBytes>;

struct Item {
    decoded: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

struct ByBytes;

impl WeightScale<Key, Item> for ByBytes {
    fn weight(&self, _: &Key, item: &Item) -> usize {
        ITEM_BYTES_MAX.min(item.bytes + ITEM_BYTES)
    }
}

/// Once it is full, it evicts the items that were used least recently.
pub(crate) struct Cache(Mutex<Items>);

impl Default for Cache {
    fn default() -> Self {
        Self(Mutex::new(CLruCache::with_scale(BYTES_MAX, ByBytes)))
    }
}

impl Cache {
    /// `decode` gives the item and its size in bytes. It runs outside the lock.
    pub fn get<T: Any + Send + Sync>(
        &self,
        hash: Hash,
        decode: impl FnOnce() -> Result<(T, usize)>,
    ) -> Result<Arc<T>> {
        let key = (hash, TypeId::of::<T>());
        let kept = self.items().get(&key).map(|item| Arc::clone(&item.decoded));
        if let Some(kept) = kept {
            return Ok(kept.downcast().expect("the key has the type"));
        }
        let (decoded, bytes) = decode()?;
        let decoded = Arc::new(decoded);
        let item = Item { decoded: decoded.clone(), bytes };
        let is_kept = self.items().put_with_weight(key, item).is_ok();
        debug_assert!(is_kept, "no item outweighs the cache");
        Ok(decoded)
    }

    fn items(&self) -> MutexGuard<'_, Items> {
        self.0.lock().expect("no panic holds the cache")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks for an item, and says whether it had to be decoded.
    fn misses(cache: &Cache, item: u8, bytes: usize) -> bool {
        let mut has_missed = false;
        let decode = || {
            has_missed = true;
            Ok((item, bytes))
        };
        assert_eq!(*cache.get(Hash([item; 32]), decode).unwrap(), item);
        has_missed
    }

    #[test]
    fn an_item_in_use_outlasts_a_scan_and_the_oldest_go() {
        let cache = Cache::default();
        assert!(misses(&cache, 0, 100));
        for item in 1..=50 {
            assert!(misses(&cache, item, 1 << 20));
            assert!(!misses(&cache, 0, 100));
        }
        assert!((46..=50).all(|item| !misses(&cache, item, 1 << 20)));
        assert!(misses(&cache, 45, 1 << 20));
    }

    #[test]
    fn one_item_that_is_larger_than_the_cache_is_kept() {
        let cache = Cache::default();
        let misses = [1, 1, 2, 2, 1].map(|item| misses(&cache, item, 100 << 20));
        assert_eq!(misses, [true, false, true, false, true]);
    }
}
