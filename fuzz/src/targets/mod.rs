//! The targets, and how they share out their bytes. `fuzz/run` lists the same names.

mod files;
mod models;
mod requests;
mod texts;

use anyhow::{Context, Result};

pub type Target = fn(&[u8]) -> Result<()>;

/// From `prepare.py`, with a signature for each thing that a target needs.
const MODEL: &str = "../../model";

pub fn named(name: &str) -> Target {
    match name {
        "graph" => models::graph,
        "model" => models::model,
        "example" => models::example,
        "decode" => models::decode,
        "checkpoint" => files::checkpoint,
        "records" => files::records,
        "data" => files::data,
        "ir" => texts::ir,
        "pattern" => texts::pattern,
        "selector" => texts::selector,
        "rules" => texts::rules,
        "request" => requests::request,
        _ => unreachable!("there is no target '{name}'"),
    }
}

/// The choice that the first byte makes, and the other bytes.
fn choose<'a, T: Copy>(choices: &[T], data: &'a [u8]) -> Result<(T, &'a [u8])> {
    let (&first, rest) = data.split_first().context("no bytes")?;
    Ok((choices[usize::from(first) % choices.len()], rest))
}

/// The bytes between marks. Parts that are missing are empty.
fn parts<const N: usize>(mut data: &[u8]) -> [&[u8]; N] {
    const MARK: &[u8] = b"~|~";
    std::array::from_fn(|_| {
        let end = data.windows(MARK.len()).position(|it| it == MARK).unwrap_or(data.len());
        let part = &data[..end];
        data = data.get(end + MARK.len()..).unwrap_or_default();
        part
    })
}
