//! What one call may spend.

use crate::{DType, Error, ErrorKind, Result, element_count};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

/// A call's deadline, its memory limit, and a way to cancel it.
pub struct Budget<'a> {
    deadline: Option<Instant>,
    memory_limit: usize,
    memory_held: AtomicUsize,
    is_cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
}

impl<'a> Budget<'a> {
    pub fn new(
        deadline: Option<Instant>,
        memory_limit: usize,
        is_cancelled: Option<&'a (dyn Fn() -> bool + Sync)>,
    ) -> Self {
        Self { deadline, memory_limit, memory_held: AtomicUsize::new(0), is_cancelled }
    }

    /// A budget that only bounds memory.
    pub fn with_memory(memory_limit: usize) -> Self {
        Self::new(None, memory_limit, None)
    }

    /// Fails once the call is to stop. Long loops ask between steps.
    pub fn check_time(&self) -> Result<()> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Error::new(ErrorKind::Limit, "the call passed its deadline"));
        }
        if self.is_cancelled.is_some_and(|is_cancelled| is_cancelled()) {
            return Err(Error::new(ErrorKind::Limit, "the call was cancelled"));
        }
        Ok(())
    }

    /// Fails if this many more bytes would pass the limit. Ask before allocating a size that data decides.
    pub fn admit(&self, bytes: usize) -> Result<()> {
        let needed = self.memory_held.load(Relaxed).saturating_add(bytes);
        if needed > self.memory_limit {
            let message = format!("the call needs {needed} bytes, over its memory limit of {}", self.memory_limit);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }

    /// As [`Self::admit`], for a tensor. Returns its number of elements.
    pub fn admit_tensor(&self, dtype: DType, shape: &[usize]) -> Result<usize> {
        let count = element_count(shape)?;
        self.admit(count * if dtype.is_plain() { dtype.size() } else { size_of::<crate::Bytes>() })?;
        Ok(count)
    }

    /// Counts memory that the call keeps, until [`Self::release`].
    pub fn hold(&self, bytes: usize) -> Result<()> {
        self.admit(bytes)?;
        // Only the calling thread holds and releases, so this need not be one atomic step.
        self.memory_held.store(self.memory_held.load(Relaxed) + bytes, Relaxed);
        Ok(())
    }

    pub fn release(&self, bytes: usize) {
        self.memory_held.store(self.memory_held.load(Relaxed).saturating_sub(bytes), Relaxed);
    }
}
