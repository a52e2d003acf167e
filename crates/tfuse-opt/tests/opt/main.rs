//! The passes against the evaluator.

mod compare;
mod engine;
mod files;
mod random;
mod rows;
