//! `tfuse show`.

use crate::{DIGITS, Folder, assert_mentions, negated_sum, node, placeholder};
use serde_json::json;

#[test]
fn a_saved_model_shows_its_tags_and_signatures() {
    let text = Folder::new().tfuse(&["show", DIGITS]);
    let parts =
        ["tags: serve", "signature serving_default:", "image: float32[?, 8, 8, 1]", "probabilities: float32[?, 10]"];
    assert_mentions(text.text(), &parts);

    let graph = Folder::new().tfuse(&["show", DIGITS, "--json"]).json()["graphs"][0].take();
    assert_eq!(graph["tags"], json!(["serve"]));
    let signature = graph["signatures"].as_array().unwrap().iter().find(|it| it["key"] == "serving_default").unwrap();
    assert_eq!(signature["inputs"][0]["shape"], json!([null, 8, 8, 1]));
    assert_eq!(signature["outputs"][0]["dtype"], "float32");
    assert_eq!((&signature["unsupported"], &signature["error"]), (&json!([]), &json!(null)));
}

#[test]
fn a_graph_def_shows_its_likely_ends() {
    let outcome = negated_sum().tfuse(&["show", "graph.pbtxt"]);
    let (inputs, outputs) = outcome.text().split_once("likely outputs:").unwrap();
    assert_mentions(inputs, &["GraphDef", "likely inputs:", "a:0: float32[?]", "b:0: float32[?]"]);
    assert_mentions(outputs, &["math/out", "float32[?]"]);
}

#[test]
fn every_unsupported_op_is_listed_at_once() {
    let folder = Folder::with_graph(&[
        placeholder("x", "FLOAT", Some(&[2])),
        node("first", "Frobnicate", "FLOAT", &["x"]),
        node("second", "Transmogrify", "FLOAT", &["first"]),
        node("y", "Neg", "FLOAT", &["second"]),
    ]);
    let parts = ["Frobnicate", "'first'", "Transmogrify", "'second'"];
    assert_mentions(folder.tfuse(&["show", "graph.pbtxt"]).text(), &parts);
    folder.run(&["--input", "x=[1, 2]"]).fails_with(&parts);
}

#[test]
fn a_model_cannot_command_the_terminal() {
    let name = r"x\033[2J\302\233";
    let folder = Folder::with_graph(&[placeholder(name, "FLOAT", Some(&[])), node("y", "Neg", "FLOAT", &[name])]);
    for command in [&["show"][..], &["show", "--json"], &["run"], &["bench", "--seconds", "0"]] {
        let outcome = folder.tfuse(&[command, &["graph.pbtxt"]].concat());
        let printed = outcome.stdout + &outcome.stderr;
        assert_mentions(&printed, &[r"x\u001b[2J\u009b"]);
        assert!(!printed.contains(['\u{1b}', '\u{9b}']), "{printed:?}");
    }
}
