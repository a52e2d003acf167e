//! Reading, working and writing at once, in order and in bounded memory.

use anyhow::{Result, bail};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

/// As a main thread has, since a call may compile.
const STACK_BYTES: usize = 8 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What the workers share.
#[derive(Default)]
pub struct Shift {
    is_over: AtomicBool,
    busy: AtomicUsize,
}

impl Shift {
    pub(crate) fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    /// A model's own threads help only a worker that has the machine to itself.
    pub(crate) fn share<T>(&self, call: impl FnOnce() -> T) -> T {
        if self.busy.load(Relaxed) > 1 { tfuse_runtime::without_workers(call) } else { call() }
    }
}

/// Gives `sink` the result of each item's work, until the first error. Only this thread calls `sink` and `is_interrupted`.
pub fn in_order<T, U: Send>(
    items: impl Iterator<Item = Result<T>> + Send,
    workers: usize,
    work: impl Fn(T, &Shift) -> Result<U> + Sync,
    mut sink: impl FnMut(U) -> Result<()>,
    is_interrupted: impl Fn() -> bool,
) -> Result<()> {
    let (items, shift) = (Mutex::new(items.fuse()), Shift::default());
    let labour = |queue: SyncSender<Receiver<Result<U>>>| loop {
        let (reply, replied) = sync_channel(1);
        let item = {
            let mut items = items.lock();
            let Some(item) = items.next().filter(|_| queue.send(replied).is_ok()) else { return };
            item
        };
        shift.busy.fetch_add(1, Relaxed);
        // After an error nobody listens.
        _ = reply.send(item.and_then(|item| work(item, &shift)));
        shift.busy.fetch_sub(1, Relaxed);
    };
    thread::scope(|scope| {
        let (queue, queued) = sync_channel(2 * workers);
        for queue in vec![queue; workers] {
            thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || labour(queue))?;
        }
        let result = queued.into_iter().try_for_each(|replied| {
            while !is_interrupted() {
                match replied.recv_timeout(POLL_INTERVAL) {
                    Ok(result) => return sink(result?),
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
            bail!("scoring was interrupted")
        });
        shift.is_over.store(true, Relaxed);
        result
    })
}
