//! Checkpoints, and files of data.

use super::{choose, parts};
use anyhow::{Result, ensure};
use std::fs;
use tfuse_format::{Checkpoint, Records, Weights};

/// Small, since each command loads it.
const ROWS_MODEL: &str = "../../rows.pb";

/// A bundle's index and its shards, or a V1 checkpoint's shards.
pub fn checkpoint(data: &[u8]) -> Result<()> {
    let layouts: [&[&str]; 3] = [
        &["c.index", "c.data-00000-of-00001"],
        &["c.index", "c.data-00000-of-00002", "c.data-00001-of-00002"],
        &["c-00000-of-00002", "c-00001-of-00002"],
    ];
    let (names, data) = choose(&layouts, data)?;
    _ = fs::remove_dir_all("checkpoint");
    fs::create_dir("checkpoint")?;
    let [slice, contents @ ..] = parts::<4>(data);
    names.iter().zip(contents).try_for_each(|(name, content)| fs::write(format!("checkpoint/{name}"), content))?;
    let checkpoint = Checkpoint::open("checkpoint/c".as_ref(), Weights::Mapped)?;
    for key in checkpoint.keys() {
        _ = (checkpoint.read(key), checkpoint.read_slice(key, &String::from_utf8_lossy(slice)));
    }
    Ok(checkpoint.object_graph().map(drop)?)
}

/// A TFRecord file, which is then scored as examples.
pub fn records(data: &[u8]) -> Result<()> {
    let bytes: usize = Records::new(data, 1 << 30).flatten().map(|record| record.len()).sum();
    assert!(bytes <= data.len());
    score("rows.tfrecord", data)
}

/// What `score` and `run` read.
pub fn data(data: &[u8]) -> Result<()> {
    let kinds = ["rows.csv", "rows.jsonl", "rows.npy", "x.npy", "x.npz", "x.json", "--input_exprs", "--input_examples"];
    let (kind, data) = choose(&kinds, data)?;
    if kind.starts_with("rows") {
        return score(kind, data);
    }
    if kind.starts_with("--") {
        return command(&["run", ROWS_MODEL, &format!("{kind}={}", str::from_utf8(data)?)]);
    }
    fs::write(kind, data)?;
    command(&["run", ROWS_MODEL, "--input", kind])
}

fn score(name: &str, data: &[u8]) -> Result<()> {
    fs::write(name, data)?;
    command(&["score", ROWS_MODEL, name, "--output", "scores.csv", "--on-error", "skip"])
}

fn command(arguments: &[&str]) -> Result<()> {
    ensure!(tfuse_cli::main(["tfuse"].iter().chain(arguments).chain(&["--threads", "1"])) == 0);
    Ok(())
}
