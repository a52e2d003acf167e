//! A version's turns at the processors, and its bounded queue. Each has its own, so none waits behind another model.

use super::{options_until, past_deadline, until};
use crate::refusal::{Result, refuse};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;
use tfuse::RunOptions;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Gate {
    turns: Arc<Semaphore>,
    waiting: AtomicUsize,
    max_waiting: usize,
}

impl Gate {
    pub fn new(turns: usize, max_waiting: usize) -> Self {
        Self { turns: Arc::new(Semaphore::new(turns)), waiting: 0.into(), max_waiting }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.load(Relaxed)
    }

    pub(super) async fn turn(&self) -> OwnedSemaphorePermit {
        Arc::clone(&self.turns).acquire_owned().await.expect("the semaphore is never closed")
    }

    /// Does the work on another thread. Its options stop it at the deadline, or when the future is dropped.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        deadline: Option<Instant>,
        work: impl FnOnce(RunOptions<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let in_turn = async {
            let turn = {
                let _place = Place(&self.waiting);
                if self.waiting.fetch_add(1, Relaxed) >= self.max_waiting && self.turns.available_permits() == 0 {
                    refuse!(Unavailable, "the queue is full, with {} requests; try again later", self.max_waiting);
                }
                self.turn().await
            };
            let interest = Interest::default();
            let is_lost = Arc::clone(&interest.is_lost);
            let task = tokio::task::spawn_blocking(move || {
                let _turn = turn;
                work(options_until(deadline).cancel_when(&|| is_lost.load(Relaxed)))
            });
            task.await?
        };
        until(deadline, in_turn).await.ok_or_else(past_deadline)?
    }
}

/// Leaves the queue when dropped.
struct Place<'a>(&'a AtomicUsize);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

#[derive(Default)]
struct Interest {
    is_lost: Arc<AtomicBool>,
}

impl Drop for Interest {
    fn drop(&mut self) {
        self.is_lost.store(true, Relaxed);
    }
}
