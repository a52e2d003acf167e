//! Generated code against the evaluator, on seeded random functions.

mod case;
mod fusion;
mod integers;
mod loops;
mod maps;
mod products;
mod schedules;
mod windows;
