//! `tfuse profile`.

use crate::{assert_mentions, negated_sum};

const ARGUMENTS: &[&str] = &["profile", "graph.pbtxt", "--seconds", "0", "--threads", "1", "--batch-size", "64"];

#[test]
fn steps_are_listed_with_their_nodes() {
    let folder = negated_sum();
    assert_mentions(folder.tfuse(ARGUMENTS).text(), &["GFLOP/s", "nodes", " in all"]);

    let report = folder.tfuse(&[ARGUMENTS, &["--json", "--sort"]].concat()).json();
    let steps = report["steps"].as_array().unwrap();
    assert!(steps.iter().all(|step| step["runs"] == 1), "{report}");
    assert!(steps.iter().any(|step| step["nodes"].to_string().contains("math/out")), "{report}");
}
