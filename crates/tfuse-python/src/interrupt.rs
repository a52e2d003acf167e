//! Letting Ctrl-C stop a call that has released the GIL.

use parking_lot::Mutex;
use pyo3::prelude::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// Taking the GIL may mean waiting for another thread, so it is done seldom.
const INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    static CURRENT: ThreadId = thread::current().id();
}

pub struct Interrupt {
    caller: ThreadId,
    /// Most calls ask only once, at their start, and need no clock for that.
    was_asked: AtomicBool,
    next_poll: Mutex<Option<Instant>>,
    raised: OnceLock<PyErr>,
}

impl Interrupt {
    pub fn new() -> Self {
        Self {
            caller: CURRENT.with(|id| *id),
            was_asked: false.into(),
            next_poll: Mutex::new(None),
            raised: OnceLock::new(),
        }
    }

    /// Whether a signal's handler has raised. Only the calling thread can run handlers.
    pub fn poll(&self) -> bool {
        if !self.was_asked.load(Relaxed) {
            self.was_asked.store(true, Relaxed);
        } else if self.raised.get().is_none() && CURRENT.with(|id| *id) == self.caller {
            let (mut next_poll, now) = (self.next_poll.lock(), Instant::now());
            if now >= *next_poll.get_or_insert(now + INTERVAL) {
                if let Err(error) = Python::attach(|py| py.check_signals()) {
                    self.raised.get_or_init(|| error);
                }
                *next_poll = Some(Instant::now() + INTERVAL);
            }
        }
        self.raised.get().is_some()
    }

    /// Passes on what a handler raised, even if the call finished all the same.
    pub fn finish(self) -> PyResult<()> {
        self.raised.into_inner().map_or(Ok(()), Err)
    }
}
