//! Ops that make, measure and rearrange tensors.

mod blocks;
mod diagonals;
mod fills;
mod gathers;
mod joins;
pub mod operands;
mod padding;
mod reorder;
mod reshape;
mod shapes;
mod slices;

pub(super) use operands::with_rank;
pub(super) use slices::slice_masks;
