//! The layers of neural networks.

pub mod activation;
pub mod conv;
mod loss;
pub mod mirror;
pub mod normalise;
pub mod pool;
pub mod resize;
pub mod window;
