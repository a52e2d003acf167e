//! Internal to tfuse: plans, their memory and the threads that run them.

mod memory;
#[allow(unsafe_code)]
mod os;
mod plan;
#[allow(unsafe_code)]
mod process;

pub use memory::WeightBuffers;
pub use plan::{
    ALIGNMENT, Action, Argument, Block, Buffer, Definition, Extent, Kernel, KernelId, Launch, Operand, Plan, Segment,
    Slot, Source, Step, Storage,
};
pub use process::{default_memory_limit, default_threads};
