//! TensorFlow 1's TensorArrays and Stacks.

mod arrays;
mod as_lists;
mod stacks;
