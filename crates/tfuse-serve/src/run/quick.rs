//! Calls so short that handing them to another thread would cost about as much as making them.

use super::{Inputs, Runner, options_until};
use crate::refusal::{Code, Result};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use tfuse::{Bytes, Tensor};

/// The longest that is worth holding up a thread's other connections for.
const QUICK: Duration = Duration::from_micros(250);
/// A call's time can depend on its values too. One that runs this long is stopped, and takes its turn like any other.
const PATIENCE: Duration = Duration::from_millis(2);

/// Hashes of the input sizes whose latest call was quick. Their programs are compiled, too.
#[derive(Default)]
pub struct QuickCalls([AtomicU64; 32]);

impl QuickCalls {
    /// Makes the call on this thread, if it is likely to be quick and turns out so.
    pub fn attempt(&self, runner: &Runner, inputs: &Inputs, deadline: Option<Instant>) -> Option<Result<Vec<Tensor>>> {
        let (slot, sizes) = self.slot(inputs);
        if slot.load(Relaxed) != sizes {
            return None;
        }
        let started = Instant::now();
        let options = options_until(deadline.into_iter().chain([started + PATIENCE]).min());
        let result = tfuse_runtime::without_workers(|| runner.call(inputs, options));
        if started.elapsed() > QUICK {
            slot.store(0, Relaxed);
        }
        Some(result).filter(|result| !matches!(result, Err(refusal) if refusal.code == Code::DeadlineExceeded))
    }

    /// Makes a call, and notes it if it was quick.
    pub fn timed<T>(&self, inputs: &Inputs, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let started = Instant::now();
        let outputs = call()?;
        if started.elapsed() <= QUICK {
            let (slot, sizes) = self.slot(inputs);
            slot.store(sizes, Relaxed);
        }
        Ok(outputs)
    }

    fn slot(&self, inputs: &Inputs) -> (&AtomicU64, u64) {
        let mut hasher = FxHasher::with_seed(1);
        for input in inputs {
            input.as_ref().map(Tensor::shape).hash(&mut hasher);
            if let Some(strings) = input.as_ref().filter(|input| !input.dtype().is_plain()) {
                let bytes: usize = strings.as_slice().into_iter().flatten().map(Bytes::len).sum();
                bytes.checked_ilog2().hash(&mut hasher);
            }
        }
        let hash = hasher.finish();
        (&self.0[hash as usize % self.0.len()], hash | 1)
    }
}
