//! Internal to tfuse: plans, their memory and the threads that run them.
//!
//! An [`Executable`] walks a [`Plan`]'s steps over a call's slots and symbols (`frame`). A segment is bound to the
//! call's sizes (`segment`), borrows an arena (`memory`), and shares its larger launches among threads (`pool`).

#[allow(unsafe_code)]
mod denormals;
mod executable;
mod features;
mod frame;
mod liveness;
mod memory;
#[allow(unsafe_code)]
mod os;
mod plan;
#[allow(unsafe_code)]
mod pool;
#[allow(unsafe_code)]
mod process;
mod profile;
mod segment;
mod typing;

pub use denormals::FlushDenormals;
pub use executable::{Executable, Host};
pub use features::has_feature;
pub use memory::{CallerMemory, Region, WeightBuffers};
pub use os::{Caches, peak_memory, release_free_memory, take_idle_priority};
pub use plan::{
    ALIGNMENT, Action, Argument, Block, Buffer, Definition, Extent, Kernel, KernelId, Launch, Operand, Order, Plan,
    Repeat, Segment, Slot, Source, Step, Storage,
};
pub use pool::without_workers;
pub use process::{default_memory_limit, default_threads};
pub use profile::{Held, Site, Timing};
#[cfg(feature = "guard-pages")]
pub use segment::guard::{Edge, Guarded, with_guard_pages};
