//! Ops that make, measure and rearrange tensors.

mod blocks;
mod diagonals;
mod fills;
mod gathers;
mod joins;
mod operands;
mod padding;
mod reorder;
mod reshape;
mod shapes;
mod slices;
