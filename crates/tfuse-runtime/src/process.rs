//! State of which each process has its own, and the defaults that come from the machine.

use crate::os;
use std::marker::PhantomData;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// A lazy static that a forked child makes anew, since it inherits neither threads nor usable locks.
pub(crate) struct PerProcess<T> {
    /// The fork count at which the value was made, and the value. Never freed once published.
    current: AtomicPtr<(usize, T)>,
    make: fn() -> T,
    shares: PhantomData<T>,
}

impl<T: Send + Sync> PerProcess<T> {
    pub(crate) const fn new(make: fn() -> T) -> Self {
        Self { current: AtomicPtr::new(std::ptr::null_mut()), make, shares: PhantomData }
    }

    pub(crate) fn get(&'static self) -> &'static T {
        loop {
            let seen = self.current.load(Acquire);
            // SAFETY: the pointer is null or a published box, which is never freed or changed.
            match unsafe { seen.as_ref() } {
                Some((forks, value)) if *forks == os::fork_count() => return value,
                _ => self.replace(seen),
            }
        }
    }

    #[cold]
    fn replace(&self, stale: *mut (usize, T)) {
        os::watch_forks();
        let fresh = Box::into_raw(Box::new((os::fork_count(), (self.make)())));
        if self.current.compare_exchange(stale, fresh, AcqRel, Acquire).is_err() {
            // SAFETY: another thread was first, so this box was never published.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

/// The number of processors that the process's affinity and quota let it use.
pub fn default_threads() -> usize {
    static THREADS: PerProcess<usize> = PerProcess::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *THREADS.get()
}

/// The physical memory, or the limit of the process's container.
pub fn default_memory_limit() -> usize {
    static LIMIT: PerProcess<usize> = PerProcess::new(os::memory_bytes);
    if cfg!(fuzzing) { 16 << 20 } else { *LIMIT.get() }
}
