//! The memory that all requests in flight may hold, so that many large ones are refused before they exhaust it.

use crate::refusal::{Result, refuse};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A request of up to this size is never refused for the sake of others, and is decoded on the thread that read it.
const SMALL_BYTES: usize = 64 << 10;

/// Decoded tensors and replies come on top of what is counted.
const SHARE_OF_MEMORY: usize = 8;

pub struct Pool {
    used: AtomicUsize,
    limit: usize,
}

impl Pool {
    pub fn new(max_request_bytes: usize) -> Self {
        let share = tfuse_runtime::default_memory_limit() / SHARE_OF_MEMORY;
        Self { used: 0.into(), limit: share.max(max_request_bytes.saturating_mul(2)) }
    }

    pub fn allowance(&'static self) -> Allowance {
        Allowance { pool: self, bytes: 0.into() }
    }
}

/// One request's part of the pool, which it gives back when dropped.
pub struct Allowance {
    pool: &'static Pool,
    bytes: AtomicUsize,
}

impl Allowance {
    pub fn grow(&self, bytes: usize) -> Result<()> {
        let before = self.bytes.fetch_add(bytes, Relaxed);
        let more = charged(before + bytes) - charged(before);
        if more > 0 && self.pool.used.fetch_add(more, Relaxed) + more > self.pool.limit {
            refuse!(ResourceExhausted, "requests in flight already hold {} bytes; try again later", self.pool.limit);
        }
        Ok(())
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        let bytes = charged(*self.bytes.get_mut());
        if bytes > 0 {
            self.pool.used.fetch_sub(bytes, Relaxed);
        }
    }
}

fn charged(bytes: usize) -> usize {
    bytes.saturating_sub(SMALL_BYTES)
}

/// Decodes or encodes about this many bytes. If they are many, another thread takes over this one's connections.
pub fn transcode<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes <= SMALL_BYTES { work() } else { tokio::task::block_in_place(work) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_pool_refuses_only_large_requests_until_one_ends() {
        static POOL: Pool = Pool { used: AtomicUsize::new(0), limit: 4 * SMALL_BYTES };
        let first = POOL.allowance();
        first.grow(5 * SMALL_BYTES).unwrap();
        assert!(POOL.allowance().grow(SMALL_BYTES).is_ok() && POOL.allowance().grow(SMALL_BYTES + 1).is_err());
        drop(first);
        assert!(POOL.allowance().grow(5 * SMALL_BYTES).is_ok());
    }
}
