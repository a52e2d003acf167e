use crate::{DIGITS, Folder, SEVEN, assert_mentions};
use serde_json::Value;

/// Each operation's path from the outermost, with its fields when it ended.
fn operations(folder: &Folder) -> Vec<(String, Value)> {
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(folder.path("trace.json")).unwrap()).unwrap();
    let (mut open, mut ended) = (Vec::new(), Vec::new());
    for event in &events {
        match event["ph"].as_str().unwrap() {
            "B" => open.push(event["name"].as_str().unwrap()),
            "E" => {
                ended.push((open.join(" > "), event["args"].clone()));
                assert_eq!(open.pop(), event["name"].as_str());
            }
            _ => {}
        }
    }
    assert!(open.is_empty());
    ended
}

#[test]
fn operations_nest_and_each_has_its_result() {
    let folder = Folder::new();
    folder.tfuse(&["run", DIGITS, "--input", SEVEN, "--trace", "trace.json"]).text();
    let operations = operations(&folder);
    assert!(operations.iter().all(|(_, fields)| fields["result"] == "ok"), "{operations:?}");
    let paths: Vec<_> = operations.iter().map(|(path, _)| path.as_str()).collect();
    let compiling = ["load > compile > optimize > pass simplify", "load > compile > plan > kernel gemm"];
    assert_mentions(&paths.join("\n"), &[&compiling[..], &["tfuse > load > restore", "tfuse > run"]].concat());
}

#[test]
fn a_failure_is_recorded_at_each_level_with_its_causes() {
    let folder = Folder::new();
    folder.tfuse(&["--trace", "trace.json", "bench", DIGITS, "--input", "image=[1]"]).fails_with(&["image"]);
    let failed: Vec<_> = operations(&folder).into_iter().filter(|(_, fields)| fields["error"].is_string()).collect();
    assert!(failed.iter().any(|(path, _)| path == "tfuse > run"), "{failed:?}");
    assert_mentions(failed.last().unwrap().1["causes"].as_str().unwrap(), &["image"]);
}
