//! Internal to tfuse: what an object file's entry points call.
//!
//! An object's entry point passes its descriptor on (`entry`). The first call reads the image (`model`). Each call
//! checks the caller's structs (`ports`), and runs the plan in the caller's memory (`call`).

#[allow(unsafe_code)]
mod call;
#[allow(unsafe_code)]
mod entry;
mod failure;
mod model;
#[allow(unsafe_code)]
mod ports;
