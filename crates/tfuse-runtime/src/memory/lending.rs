//! The process's free list, which lends arenas and large outputs, since fresh pages are slow to touch.

use super::{Pages, no_memory};
use crate::process::PerProcess;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tfuse_tensor::Result;

/// Idle memory up to this much is kept for good.
const KEPT_BYTES: usize = 64 << 20;
/// Beyond that, a block goes back to the system once no loan has needed its size for this long.
const GRACE: Duration = Duration::from_secs(5);
const MAX_IDLE_BLOCKS: usize = 512;

fn free_list() -> MutexGuard<'static, FreeList> {
    static FREE_LIST: PerProcess<Mutex<FreeList>> = PerProcess::new(Mutex::default);
    FREE_LIST.get().lock().unwrap_or_else(PoisonError::into_inner)
}

/// Page-aligned bytes with arbitrary contents, which go back to the free list when dropped.
pub(crate) struct Loan {
    /// `None` only while it is dropped.
    block: Option<Block>,
    bytes: usize,
}

struct Block {
    pages: Pages,
    last_needed: Instant,
}

impl Loan {
    /// For a short while: the latest block that is large enough, as the likeliest to be in the cache.
    pub(crate) fn brief(bytes: usize) -> Result<Self> {
        Self::new(bytes, usize::MAX)
    }

    /// For as long as a caller likes: a block with little to spare.
    pub(crate) fn lasting(bytes: usize) -> Result<Self> {
        Self::new(bytes, size_class(bytes)?)
    }

    fn new(bytes: usize, at_most: usize) -> Result<Self> {
        let now = Instant::now();
        let idle = free_list().take(bytes, at_most, now);
        let block = match idle {
            Some(block) => block,
            None => {
                // Sizes that keep growing would otherwise leave a trail of blocks.
                trim(|block| block.pages.len() < bytes);
                Block { pages: Pages::new(size_class(bytes)?)?, last_needed: now }
            }
        };
        Ok(Self { block: Some(block), bytes })
    }
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        self.block.as_ref().map_or(&[], |block| &block.pages.as_ref()[..self.bytes])
    }
}

impl AsMut<[u8]> for Loan {
    fn as_mut(&mut self) -> &mut [u8] {
        self.block.as_mut().map_or(&mut [], |block| &mut block.pages.as_mut()[..self.bytes])
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(block) = self.block.take() else { return };
        let mut list = free_list();
        list.put(block);
        if list.is_over() {
            // A process that falls idle returns no more loans, so a thread watches until the excess is gone.
            list.is_watched =
                list.is_watched || std::thread::Builder::new().name("tfuse-trim".into()).spawn(watch).is_ok();
            drop(list);
            trim(is_stale);
        }
    }
}

fn watch() {
    loop {
        std::thread::sleep(GRACE);
        trim(is_stale);
        let mut list = free_list();
        list.is_watched = list.is_over();
        if !list.is_watched {
            return;
        }
    }
}

fn is_stale(block: &Block) -> bool {
    block.last_needed.elapsed() >= GRACE
}

fn trim(may_go: impl Fn(&Block) -> bool) {
    // Unmapping is slow, so the blocks outlive the lock.
    let removed = free_list().trim(may_go);
    drop(removed);
}

/// Rounds up by at most a quarter, so that near sizes share blocks.
fn size_class(bytes: usize) -> Result<usize> {
    bytes.checked_next_multiple_of(1 << (bytes.max(4).ilog2() - 2)).ok_or_else(|| no_memory(bytes))
}

#[derive(Default)]
struct FreeList {
    /// The latest is last.
    blocks: Vec<Block>,
    bytes: usize,
    is_watched: bool,
}

impl FreeList {
    fn is_over(&self) -> bool {
        self.bytes > KEPT_BYTES
    }

    fn take(&mut self, bytes: usize, at_most: usize, now: Instant) -> Option<Block> {
        let position = self.blocks.iter().rposition(|block| (bytes..=at_most).contains(&block.pages.len()))?;
        let mut block = self.remove(position);
        if bytes >= block.pages.len() / 2 {
            block.last_needed = now;
        }
        Some(block)
    }

    fn put(&mut self, block: Block) {
        if self.blocks.len() == MAX_IDLE_BLOCKS {
            self.remove(0);
        }
        self.bytes += block.pages.len();
        self.blocks.push(block);
    }

    /// Removes blocks that may go, largest first, until the rest can be kept.
    fn trim(&mut self, may_go: impl Fn(&Block) -> bool) -> Vec<Block> {
        let next = || {
            let candidates =
                self.is_over().then(|| self.blocks.iter().enumerate().filter(|(_, block)| may_go(block)))?;
            let (position, _) = candidates.max_by_key(|(_, block)| block.pages.len())?;
            Some(self.remove(position))
        };
        std::iter::from_fn(next).collect()
    }

    fn remove(&mut self, position: usize) -> Block {
        let block = self.blocks.remove(position);
        self.bytes -= block.pages.len();
        block
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_loans_do_not_keep_a_huge_block_alive() {
        let (start, huge) = (Instant::now(), 2 * KEPT_BYTES);
        let later = start + GRACE;
        for (borrowed, kept) in [(1 << 20, 4096), (huge, huge + 4096)] {
            let mut list = FreeList::default();
            for bytes in [4096, huge] {
                list.put(Block { pages: Pages::new(bytes).unwrap(), last_needed: start });
            }
            assert!(list.take(8192, 8192, later).is_none());
            let block = list.take(borrowed, usize::MAX, later).unwrap();
            list.put(block);
            list.trim(|block| block.pages.len() > 4096 && block.last_needed < later);
            assert_eq!(list.bytes, kept);
        }
    }

    #[test]
    fn size_classes_waste_at_most_a_quarter() {
        assert!((1..5000).all(|bytes| (bytes..=bytes + bytes / 4).contains(&size_class(bytes).unwrap())));
        assert!(Loan::brief(usize::MAX).is_err() && Loan::lasting(1 << 60).is_err());
    }
}
