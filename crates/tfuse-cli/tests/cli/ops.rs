use crate::Folder;
use serde_json::json;

#[test]
fn an_op_is_listed_with_its_defaults_and_properties() {
    let folder = Folder::new();
    let lines = folder.tfuse(&["ops"]);
    assert!(lines.text().lines().any(|line| line == "AddV2(T: type) [commutative]"));

    let ops = folder.tfuse(&["ops", "--json"]).json();
    let find = |name: &str| ops.as_array().unwrap().iter().find(|op| op["name"] == name).unwrap();
    assert_eq!(find("LeakyRelu")["attributes"][0], json!({"name": "alpha", "kind": "float", "default": "0.2"}));
    assert_eq!(find("LookupTableFindV2")["other_forms"], json!(["LookupTableFind"]));
    assert_eq!(find("LookupTableFindV2")["stateful"], true);
}

#[test]
fn control_flow_is_listed() {
    let lines = Folder::new().tfuse(&["ops"]);
    for op in ["Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond", "While", "Placeholder", "NoOp"] {
        assert!(lines.text().contains(&format!("\n{op}(")), "{op}");
    }
}

#[test]
fn the_page_of_ops_is_current() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ops.md")).unwrap();
    let is_current = Folder::new().tfuse(&["ops", "--markdown"]).text() == page;
    assert!(is_current, "run `cargo run -p tfuse-cli -- ops --markdown > docs/ops.md`");
}
