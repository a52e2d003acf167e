//! Fourier transforms, and the features of speech that are built on them.

mod fourier;
mod mfcc;
mod spectrogram;

pub use fourier::{Fourier, Transform};
pub use mfcc::{MelBands, Mfcc};
pub use spectrogram::Spectrogram;

use parking_lot::Mutex;
use std::any::Any;
use std::fmt;
use std::sync::Arc;
use tfuse_tensor::{Result, Shape};

/// The tables that an op made for the sizes that it saw last. Keeping no others bounds its memory.
#[derive(Default)]
pub struct LastPlan(Mutex<Option<(Shape, Arc<dyn Any + Send + Sync>)>>);

impl LastPlan {
    fn get<P: Any + Send + Sync>(&self, sizes: &[usize], make: impl FnOnce() -> Result<P>) -> Result<Arc<P>> {
        let last = self.0.lock().clone().filter(|(key, _)| key[..] == *sizes);
        if let Some(plan) = last.and_then(|(_, plan)| plan.downcast().ok()) {
            return Ok(plan);
        }
        let plan = Arc::new(make()?);
        *self.0.lock() = Some((sizes.into(), plan.clone()));
        Ok(plan)
    }
}

impl fmt::Debug for LastPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// A generous bound on the bytes of tables and scratch space for each point of a transform.
const PLAN_BYTES: usize = 256;
