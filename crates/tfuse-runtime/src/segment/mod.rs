//! Running a segment: its binding to a call's sizes, its memory and its launches.

mod binding;
mod cache;
#[allow(unsafe_code)]
mod code;
#[cfg(feature = "guard-pages")]
#[allow(unsafe_code)]
pub mod guard;
#[allow(unsafe_code)]
mod launch;
mod output;
mod trial;

pub(crate) use cache::Bindings;
pub(crate) use code::Code;

use crate::Slot;
use crate::executable::Call;
use binding::Inputs;
use smallvec::SmallVec;
use tfuse_tensor::{Result, Tensor};

type Outputs = SmallVec<[(Slot, Tensor); 2]>;

/// Runs the plan's segment of this index on the bytes of its [`Bindings::input_slots`].
pub(crate) fn run(call: &Call, index: usize, label: &str, bytes: &[&[u8]], symbols: &[i64]) -> Result<Outputs> {
    let plan = &call.executable.plan;
    let inputs = Inputs { segment: &plan.segments[index], constants: &plan.constants, label, bytes, symbols };
    call.executable.bindings[index].with(&inputs, |binding| launch::run(call, index, &inputs, binding))
}
