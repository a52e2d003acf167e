//! Ops that read tensors out of strings.

mod decode;
mod examples;
mod features;
mod tensors;
