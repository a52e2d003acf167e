//! Letting Ctrl-C stop a call that has released the GIL.

use parking_lot::Mutex;
use pyo3::prelude::*;
use std::sync::OnceLock;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// Taking the GIL may mean waiting for another thread, so it is done seldom.
const INTERVAL: Duration = Duration::from_millis(50);

pub struct Interrupt {
    caller: ThreadId,
    next_poll: Mutex<Instant>,
    raised: OnceLock<PyErr>,
}

impl Interrupt {
    pub fn new(start: Instant) -> Self {
        Self { caller: thread::current().id(), next_poll: Mutex::new(start + INTERVAL), raised: OnceLock::new() }
    }

    /// Whether a signal's handler has raised. Only the calling thread can run handlers.
    pub fn poll(&self) -> bool {
        if self.raised.get().is_none() && thread::current().id() == self.caller {
            let mut next_poll = self.next_poll.lock();
            if Instant::now() >= *next_poll {
                if let Err(error) = Python::attach(|py| py.check_signals()) {
                    self.raised.get_or_init(|| error);
                }
                *next_poll = Instant::now() + INTERVAL;
            }
        }
        self.raised.get().is_some()
    }

    /// Passes on what a handler raised, even if the call finished all the same.
    pub fn finish(self) -> PyResult<()> {
        self.raised.into_inner().map_or(Ok(()), Err)
    }
}
