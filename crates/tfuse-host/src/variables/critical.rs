//! Critical sections, which make several ops atomic together.

use crate::{arguments, resource};
use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::Duration;
use tfuse_ir::{Effect, HostOp};
use tfuse_tensor::{Budget, Object, Result, Tensor, ensure};

/// How long a call waits before it looks at its deadline again.
const PATIENCE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct CriticalSection {
    owner: Mutex<Option<ThreadId>>,
    left: Condvar,
}

fn section(handle: &Tensor) -> Result<&CriticalSection> {
    resource(handle, "a mutex")
}

/// Holds the handle of the section until that is left, which a call that fails does by dropping it.
struct Ticket(Mutex<Option<Tensor>>);

impl Ticket {
    fn leave(&self) {
        if let Some(Ok(section)) = self.0.lock().take().as_ref().map(section) {
            *section.owner.lock() = None;
            section.left.notify_one();
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.leave();
    }
}

/// `(handle) -> ticket`.
#[derive(Debug, Serialize, Deserialize)]
pub struct EnterSection;

#[tfuse_ir::tagged]
impl HostOp for EnterSection {
    fn run(&self, inputs: Vec<Tensor>, budget: &Budget) -> Result<Vec<Tensor>> {
        let [handle] = arguments(inputs)?;
        let (section, caller) = (section(&handle)?, thread::current().id());
        loop {
            let mut owner = section.owner.lock();
            ensure!(*owner != Some(caller), "the call already holds this mutex");
            if owner.is_none() {
                *owner = Some(caller);
                return Ok(vec![Tensor::scalar(Object::new(Arc::new(Ticket(Some(handle.clone()).into()))))]);
            }
            section.left.wait_for(&mut owner, PATIENCE);
            drop(owner);
            budget.check_time()?;
        }
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}

/// `(ticket)`.
#[derive(Debug, Serialize, Deserialize)]
pub struct LeaveSection;

#[tfuse_ir::tagged]
impl HostOp for LeaveSection {
    fn run(&self, inputs: Vec<Tensor>, _: &Budget) -> Result<Vec<Tensor>> {
        let [ticket] = arguments(inputs)?;
        resource::<Ticket>(&ticket, "a mutex's lock")?.leave();
        Ok(Vec::new())
    }

    fn effect(&self) -> Effect {
        Effect::Writes
    }
}
