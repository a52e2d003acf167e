//! Internal to tfuse: the graph IR.
//!
//! A [`Function`] is typed SSA over tensors with symbolic dimensions. Its [`Op`]s are a few core ops that
//! targets compile, control flow with regions, and [`HostOp`]s that run as plain Rust.

mod builder;
mod check;
mod function;
mod host;
mod infer;
mod literal;
mod op;
mod origin;
mod prune;
mod strided;
mod text;
mod types;
mod verify;

pub use builder::{Builder, Folder, Need, Operand};
pub use check::Check;
pub use function::{Block, Function, Node, NodeId, Value, Values};
pub use host::{Deferred, Effect, HostOp, Shared, Specialised, arguments, tagged};
pub use infer::broadcast_shape;
pub use literal::Literal;
pub use op::{Binary, Codes, Compare, Conv, Dims, Failure, Op, Pooling, Range, Reduction, Scan, Unary, Window};
pub use origin::Origin;
pub use strided::{Strided, runs};
pub use text::{parse, parse_with_offset};
pub use types::{Contents, PartialShape, Shape, Type};
pub use verify::verify;
