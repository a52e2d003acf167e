//! Ops that read tensors out of strings.

mod examples;
mod features;
