//! The options that `saved_model_cli` has.

use crate::numpy::{compressed_npz, npy};
use crate::{DIGITS, Folder, SEVEN, assert_mentions, negated_sum, node, placeholder};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use std::fs;

const SELECTION: &[&str] = &["--dir", DIGITS, "--tag_set", "serve", "--signature_def=serving_default"];

fn vector(value: f32) -> Vec<u8> {
    npy("<f4", "(1,)", &value.to_le_bytes())
}

fn files_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn show_narrows_to_tags_and_a_signature() {
    let show = |arguments: &[&str]| Folder::new().tfuse(&[&["show"], arguments].concat());
    let shown = show(&[SELECTION, &["--json"]].concat()).json();
    assert_eq!(shown["graphs"][0]["signatures"].as_array().unwrap().len(), 1);
    assert_eq!(show(&["--dir", DIGITS, "--all", "--tag_set", "train"]).text(), show(&[DIGITS]).text());
    show(&[DIGITS, "--tag_set", "serve,gpu"]).fails_with(&["'serve,gpu'", "are 'serve'"]);
    show(&[DIGITS, "--signature_def", "predict"]).fails_with(&["'predict'", "'serving_default'"]);
    assert_eq!(show(&["--all"]).status, Some(2));
    assert_eq!(show(&[DIGITS, "--dir", DIGITS]).status, Some(2));
}

#[test]
fn outputs_are_saved_and_replaced_only_on_request() {
    let folder = Folder::new();
    let run = |more: &[&str]| folder.tfuse(&[&["run", "--input", SEVEN, "--outdir", "a/b"], SELECTION, more].concat());
    assert_mentions(run(&[]).text(), &["probabilities"]);
    let saved = fs::read(folder.path("a/b/probabilities.npy")).unwrap();
    assert_mentions(&String::from_utf8_lossy(&saved), &["NUMPY", "<f4", "(1, 10"]);

    folder.write("a/b/probabilities.npy", "older");
    run(&[]).fails_with(&["already exists", "--overwrite"]);
    assert_eq!(fs::read(folder.path("a/b/probabilities.npy")).unwrap(), b"older");
    run(&["--overwrite"]).text();
    assert_eq!(fs::read(folder.path("a/b/probabilities.npy")).unwrap(), saved);
    assert!(files_in(&folder, "a/b").iter().all(|name| name.ends_with(".npy")));
}

#[test]
fn no_name_leads_out_of_the_folder() {
    let negated = |name| node(name, "Neg", "FLOAT", &["x"]);
    let folder = Folder::with_graph(&[placeholder("x", "FLOAT", Some(&[])), negated("../y"), negated("..%2Fy")]);
    folder.run(&["--input_exprs", "x=1", "--outdir", "out"]).text();
    assert_eq!(files_in(&folder, "out"), ["..%252Fy:0.npy", "..%2Fy:0.npy"]);
    assert_eq!(files_in(&folder, "."), ["graph.pbtxt", "out"]);
}

#[test]
fn files_are_read_by_key_and_pickles_are_refused() {
    let folder = negated_sum();
    folder.write("one", vector(1.0));
    folder.write("single.npz", compressed_npz(&[("any", vector(8.0))]));
    folder.write("pair.npz", compressed_npz(&[("p", vector(2.0)), ("q", vector(4.0))]));
    folder.write("dict.pkl", b"\x80\x04}\x94.");
    folder.write("objects.npy", npy("|O", "(1,)", b"\x80\x04}\x94."));
    let run = |list| folder.run(&["--inputs", list]);
    assert_eq!(run("a=one;b=pair.npz[q];").value(), "[-5.0]");
    assert_eq!(run("a=one[unused];b=single.npz").value(), "[-9.0]");
    run("a=one;b=pair.npz").fails_with(&["input 'b'", "'p', 'q'", "FILE[KEY]"]);
    run("a=one;b=pair.npz[r]").fails_with(&["pair.npz", "named 'r'"]);
    run("a=one;b=dict.pkl[q]").fails_with(&["dict.pkl", "never loaded"]);
    run("a=one;b=objects.npy").fails_with(&["objects.npy", "never loaded"]);
    run("one").fails_with(&["NAME=FILE"]);

    let replaced = folder.run(&["--input_exprs", "b=[16]", "--inputs", "a=one;b=one"]);
    assert_eq!(replaced.value(), "[-17.0]");
    assert_mentions(&replaced.stderr, &["all but one value for 'b'"]);
}

#[test]
fn literals_are_read_and_nothing_is_evaluated() {
    let echo = |dtype, text: &str| Folder::with_identity(dtype).run(&["--input_exprs", text]);
    assert_eq!(echo("FLOAT", "x=[(1, -.5),\n (1e999, 0x10,)]").value(), "[[1.0, -0.5], [Infinity, 16.0]]");
    assert_eq!(echo("INT64", "x=9007199254740993").value(), "9007199254740993");
    assert_eq!(echo("BOOL", "x=[True, False]").value(), "[true, false]");
    assert_eq!(echo("COMPLEX64", "x=1-2j").value(), r#"{"real": 1.0, "imag": -2.0}"#);
    assert_eq!(echo("STRING", r"x=['a;b=\'', b'\xff']").value(), r#"["a;b='", {"b64": "/w=="}]"#);
    echo("FLOAT", "x=np.ones((2, 2))").fails_with(&["`np.ones((2, 2))`", "Nothing is evaluated"]);
    echo("INT32", "x=[1, 2.5]").fails_with(&["at [1]: int32 cannot hold 2.5"]);
    echo("FLOAT", "x=[None]").fails_with(&["found None"]);
    echo("FLOAT", &format!("x={}", "[".repeat(5000))).fails_with(&["nested more than"]);
}

#[test]
fn examples_are_serialized() {
    let folder = Folder::with_identity("STRING");
    let run = |text| folder.run(&["--input_examples", text]);
    let examples = run(r#"x=[{"a": [22, 200]}, {'b': [1.0, 2]}, {"c": ["x"]}, {}]"#);
    let integers = STANDARD.encode(b"\n\x0e\n\x0c\n\x01a\x12\x07\x1a\x05\n\x03\x16\xc8\x01");
    let floats = STANDARD.encode(b"\n\x13\n\x11\n\x01b\x12\x0c\x12\x0a\n\x08\0\0\x80\x3f\0\0\0\x40");
    let expected =
        serde_json::json!([{"b64": integers}, {"b64": floats}, "\n\x0c\n\n\n\x01c\x12\x05\n\x03\n\x01x", ""]);
    assert_eq!(examples.json()["y:0"], expected);

    run("x={'a': [1]}").fails_with(&["a list of dictionaries"]);
    run("x=[{}, {'a': 1}]").fails_with(&["example 1: feature 'a': expected a list, found 1"]);
    run("x=[{'a': [1, 2.5]}]").fails_with(&["expected an int64"]);
    run("x=[{'a': [9223372036854775808]}]").fails_with(&["expected an int64"]);
    run("x=[{'a': []}]").fails_with(&["empty list"]);
}
