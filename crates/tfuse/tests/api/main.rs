//! Tests of the public API, on the example model and on small graphs in the text format.

mod bad_input;
mod calls;
mod endpoints;
mod graphs;
mod scale;
mod shapes;
