//! Ops on images.

mod colour;
mod geometry;
mod windows;
