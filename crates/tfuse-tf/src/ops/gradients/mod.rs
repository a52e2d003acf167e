//! Gradients, which a served model holds when it differentiates itself.

mod elementwise;
mod normalise;
mod resample;
mod windows;
