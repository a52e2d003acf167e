//! Ops that find, rank and count elements.

mod counts;
mod places;
mod ranking;
