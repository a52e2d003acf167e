//! A plan: what a compiled function does, as plain data.
//!
//! Object files store plans by their serde form, so the names of fields and variants are part of a stored format.

use serde::{Deserialize, Serialize};
use tfuse_tensor::{DType, Dim, Tensor};

/// The alignment of kernels, arena buffers, scratch and packed weights: a cache line.
pub const ALIGNMENT: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// Position-independent machine code.
    #[serde(skip)]
    pub code: Vec<u8>,
    pub kernels: Vec<Kernel>,
    #[serde(skip)]
    pub constants: Vec<Tensor>,
    pub segments: Vec<Segment>,
    pub slot_count: usize,
    pub symbol_count: usize,
    pub body: Block,
}

/// A `fn(args: *const i64, first_task: i64, end_task: i64, scratch: *mut u8)` in [`Plan::code`], which is
/// `extern "sysv64"` on x86-64 and `extern "C"` on AArch64.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub offset: usize,
}

/// An index into [`Plan::kernels`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelId(pub usize);

/// A place for one tensor during a call. Exactly one parameter or output defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    Slot(Slot),
    /// An index into [`Plan::constants`].
    Constant(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operand {
    pub source: Source,
    /// The shape under which the elements are read, if not their own.
    pub shape: Option<Vec<Dim>>,
    /// Whether the tensor moves out of its slot.
    #[serde(skip)]
    pub(crate) is_last_use: bool,
}

impl Operand {
    pub fn new(source: Source, shape: Option<Vec<Dim>>) -> Self {
        Self { source, shape, is_last_use: false }
    }
}

/// A parameter or an output, and the type to which the runtime holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Definition {
    pub slot: Slot,
    pub dtype: DType,
    /// `None` admits any rank.
    pub shape: Option<Vec<Extent>>,
    #[serde(skip)]
    pub(crate) is_used: bool,
}

impl Definition {
    pub fn new(slot: Slot, dtype: DType, shape: Option<Vec<Extent>>) -> Self {
        Self { slot, dtype, shape, is_used: true }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Extent {
    /// Gives the symbol of this index its value.
    Defines(usize),
    /// Checked once all the parameters or outputs have defined their symbols.
    Equals(Dim),
}

/// Steps in the order in which they run. They may read the slots and symbols of the blocks around them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    pub params: Vec<Definition>,
    pub steps: Vec<Step>,
    pub results: Vec<Operand>,
    /// For a branch, the outer slots whose last use is in it, sorted.
    #[serde(skip)]
    pub(crate) consumes: Vec<Slot>,
}

impl Block {
    pub fn new(params: Vec<Definition>, steps: Vec<Step>, results: Vec<Operand>) -> Self {
        Self { params, steps, results, consumes: Vec::new() }
    }

    /// The symbols that its parameters' shapes define.
    pub(crate) fn defined_symbols(&self) -> Vec<usize> {
        let extents = self.params.iter().flat_map(|param| param.shape.iter().flatten());
        extents.filter_map(|extent| if let Extent::Defines(symbol) = extent { Some(*symbol) } else { None }).collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Definition>,
    /// The node that the step came from, for errors and profiles.
    pub label: String,
    /// The slots that die in this step, other than by moving into its inputs.
    #[serde(skip)]
    pub(crate) frees: Vec<Slot>,
}

impl Step {
    pub fn new(action: Action, inputs: Vec<Operand>, outputs: Vec<Definition>, label: String) -> Self {
        Self { action, inputs, outputs, label, frees: Vec::new() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// The op of this index in the call's [`Host`](crate::Host).
    Host(usize),
    /// Runs the block that the one input selects: `true` the first, `false` the second, an integer out of range the last.
    Case(Vec<Block>),
    /// Both blocks take the loop's variables, which start as the inputs and end as the outputs.
    While { condition: Block, body: Block },
    /// The first `carried` inputs and outputs are the body's variables. Each other input gives each trip one of its
    /// rows, and each other output has a row from each trip.
    Scan { trips: Dim, carried: usize, body: Block },
    /// An index into [`Plan::segments`]. The segment's buffers stand for the step's inputs and outputs.
    Segment(usize),
}

/// A run of kernel launches with no host step between them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Segment {
    pub buffers: Vec<Storage>,
    pub launches: Vec<Launch>,
    /// In order, and apart.
    pub repeats: Vec<Repeat>,
}

/// Launches that run once for each block of `step` positions in `0..length`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repeat {
    pub launches: std::ops::Range<usize>,
    /// The symbols that hold the block's first position and its size. They decide no buffer's size.
    pub symbols: [usize; 2],
    pub length: Dim,
    pub step: usize,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// One block after another.
    InTurn,
    /// The same, but it may run beside the repeat just before it, which is `InTurn`. Neither has a gather.
    BesidePrevious,
    /// Blocks may run at once. Each thread then has its own copy of the buffers that only these launches name.
    Any,
}

impl Segment {
    /// The launches of the repeat around a launch, with those of a repeat that may run beside it, and its order.
    pub(crate) fn repeat_around(&self, launch: usize) -> Option<(std::ops::Range<usize>, Order)> {
        let position = self.repeats.partition_point(|repeat| repeat.launches.end <= launch);
        let own = self.repeats.get(position).filter(|repeat| repeat.launches.contains(&launch))?;
        let is_second =
            |position: &usize| self.repeats.get(*position).is_some_and(|repeat| repeat.order == Order::BesidePrevious);
        Some(match [position, position + 1].into_iter().find(is_second) {
            Some(second) => {
                (self.repeats[second - 1].launches.start..self.repeats[second].launches.end, Order::BesidePrevious)
            }
            None => (own.launches.clone(), own.order),
        })
    }

    /// The slots that kernels read, in the order of their buffers.
    pub(crate) fn input_slots(&self) -> impl Iterator<Item = Slot> {
        self.buffers.iter().filter_map(|storage| match storage {
            Storage::Input(Source::Slot(slot)) => Some(*slot),
            _ => None,
        })
    }
}

/// An index into [`Segment::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Buffer(pub usize);

/// Where a buffer lies. Outputs and inner buffers start with arbitrary bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Storage {
    /// Kernels only read it. It is aligned to its elements.
    Input(Source),
    /// A fresh tensor, all of which the launches write. It is aligned to its elements at least.
    Output { slot: Slot, dtype: DType, shape: Vec<Dim> },
    /// Lies in the arena from the first launch that names it to the last.
    Inner { bytes: Dim },
}

/// Calls of a kernel that together cover the tasks `0..tasks`, in any order and on any threads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: KernelId,
    pub arguments: Vec<Argument>,
    pub tasks: Dim,
    /// An estimate for all the tasks together.
    pub cycles: Dim,
    /// For each thread.
    pub scratch_bytes: Dim,
    /// The bound to name when the kernel reports a bad index through [`Argument::Fault`].
    pub index_limit: Option<Dim>,
    /// The node that errors name.
    pub label: String,
    /// For profiles: all the nodes behind the launch, its arithmetic, and the bytes that it must read and write.
    #[serde(skip)]
    pub nodes: Vec<String>,
    #[serde(skip)]
    pub flops: Dim,
    #[serde(skip)]
    pub bytes: Dim,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Argument {
    Value(Dim),
    /// `offset` and the range `touched` are both in bytes from the buffer's start.
    Address {
        buffer: Buffer,
        offset: Dim,
        touched: [Dim; 2],
    },
    /// The address of two zeroed `i64`s. A kernel that meets a bad index stores 1 and that index there.
    Fault,
}
