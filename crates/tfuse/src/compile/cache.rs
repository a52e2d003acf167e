//! A small cache that many threads search at once.

use parking_lot::RwLock;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tfuse_tensor::Result;

/// Keeps at most `CAPACITY` entries, and drops the one that has gone unused the longest.
pub struct Cache<T, const CAPACITY: usize> {
    /// From oldest to newest, each with the time of its last use.
    entries: RwLock<Vec<(Arc<T>, AtomicU64)>>,
    clock: AtomicU64,
}

impl<T, const CAPACITY: usize> Default for Cache<T, CAPACITY> {
    fn default() -> Self {
        Self { entries: RwLock::default(), clock: AtomicU64::new(0) }
    }
}

impl<T, const CAPACITY: usize> Cache<T, CAPACITY> {
    /// The oldest entry that fits, or else a new one. No lock is held while that is made.
    pub fn get_or_insert(&self, fits: impl Fn(&T) -> bool, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let now = self.clock.fetch_add(1, Relaxed);
        let find = |entries: &[(Arc<T>, AtomicU64)]| {
            let (entry, last_use) = entries.iter().find(|(entry, _)| fits(entry))?;
            last_use.store(now, Relaxed);
            Some(Arc::clone(entry))
        };
        if let Some(entry) = find(&self.entries.read()) {
            return Ok(entry);
        }
        let made = Arc::new(make()?);
        let mut entries = self.entries.write();
        if let Some(entry) = find(&entries) {
            return Ok(entry);
        }
        let stalest = (0..entries.len()).min_by_key(|&position| entries[position].1.load(Relaxed));
        if let Some(position) = stalest.filter(|_| entries.len() == CAPACITY) {
            entries.remove(position);
        }
        entries.push((Arc::clone(&made), AtomicU64::new(now)));
        Ok(made)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_entry_makes_room() {
        let (cache, mut made) = (Cache::<char, 2>::default(), String::new());
        for key in "abacab".chars() {
            let make = || {
                made.push(key);
                Ok(key)
            };
            assert_eq!(*cache.get_or_insert(|&entry| entry == key, make).unwrap(), key);
        }
        assert_eq!(made, "abcb");
    }
}
