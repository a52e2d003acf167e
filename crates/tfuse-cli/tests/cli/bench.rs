//! `tfuse bench`. With no time to fill, it measures exactly one call.

use crate::{DIGITS, Folder, Outcome, assert_mentions, negated_sum};

fn bench(folder: &Folder, arguments: &[&str]) -> Outcome {
    folder.tfuse(&[&["bench", "--seconds", "0"], arguments].concat())
}

#[test]
fn inputs_are_generated_at_the_batch_size() {
    let outcome = bench(&Folder::new(), &[DIGITS, "--batch-size", "3", "--threads", "1"]);
    let rows = ["image: float32[3, 8, 8, 1], generated", "load ", "calls        1\n", "latency p50", "latency p99"];
    assert_mentions(outcome.text(), &rows);
    assert_eq!(outcome.text().contains("peak memory"), cfg!(target_os = "linux"));
}

#[test]
fn generated_inputs_match_the_given_ones() {
    let outcome = bench(&negated_sum(), &["graph.pbtxt", "--input", "a=[1, 2]"]);
    assert_mentions(outcome.text(), &["float32[2], given", "float32[2], generated"]);
}

#[test]
fn inputs_that_cannot_be_generated_are_asked_for() {
    bench(&Folder::with_identity("FLOAT"), &["graph.pbtxt"]).fails_with(&["rank is unknown", "--input x"]);
    bench(&Folder::new(), &[DIGITS, "--batch-size", "99999999999"]).fails_with(&["cannot generate input 'image'"]);
}
