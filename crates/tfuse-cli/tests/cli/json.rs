//! Tensors as JSON, in and out.

use crate::{Folder, Outcome, node, placeholder};

fn echo(dtype: &str, json: &str) -> Outcome {
    Folder::with_identity(dtype).run(&["--input", &format!("x={json}")])
}

#[test]
fn values_come_back_exactly() {
    for (dtype, json) in [
        ("FLOAT", "[[0.1, -0.0, 7.038531e-26], [NaN, Infinity, -Infinity]]"),
        ("FLOAT", "3.4028235e38"),
        ("DOUBLE", "[0.30000000000000004, 5e-324]"),
        ("HALF", "[0.5, 65504.0]"),
        ("BFLOAT16", "[1.5]"),
        ("INT8", "[-128, 127]"),
        ("INT64", "[9007199254740993, -9223372036854775808]"),
        ("UINT64", "18446744073709551615"),
        ("BOOL", "[true, false]"),
        ("INT32", "[[], []]"),
        ("STRING", r#"["a=b", "é\"\n", {"b64": "/wA="}, ""]"#),
        ("STRING", r#""\u001b[2J\u009b""#),
        ("STRING", r#""notes.json""#),
        ("STRING", r#"{"b64": "/w=="}"#),
        ("COMPLEX64", r#"{"real": 0.1, "imag": -2.0}"#),
    ] {
        assert_eq!(echo(dtype, json).value(), json, "{dtype}");
    }
}

#[test]
fn numbers_take_the_dtype_of_the_input() {
    assert_eq!(echo("FLOAT", "[1, -2E0]").value(), "[1.0, -2.0]");
    assert_eq!(echo("INT64", "[3.0, 1.5e1, -0.0, 1200e-2]").value(), "[3, 15, 0, 12]");
    assert_eq!(echo("INT64", "9007199254740993.0").value(), "9007199254740993");
    assert_eq!(echo("BOOL", "[1, 0]").value(), "[true, false]");
}

#[test]
fn bad_values_are_refused_with_their_position() {
    for (dtype, json, message) in [
        ("INT32", "[[1, 2], [3, 4.5]]", "at [1][1]: int32 cannot hold 4.5"),
        ("INT32", "[1.00000000000000000001]", "at [0]: int32 cannot hold"),
        ("INT32", "[NaN]", "int32 cannot hold NaN"),
        ("INT64", "[9223372036854775808]", "int64 cannot hold"),
        ("INT64", "[1e9223372036854775807]", "int64 cannot hold"),
        ("UINT8", "[0, -1]", "at [1]: uint8 cannot hold -1"),
        ("BOOL", "2", "bool cannot hold 2"),
        ("FLOAT", "[1e39]", "float32 cannot hold 1e39"),
        ("HALF", "[70000]", "float16 cannot hold 70000"),
        ("FLOAT", r#"[1, "2"]"#, r#"at [1]: expected float32, found the string "2""#),
        ("FLOAT", "[true]", "expected float32, found true"),
        ("FLOAT", "[null]", "expected float32, found null"),
        ("STRING", "[7]", "expected string, found the number 7"),
        ("STRING", r#"[{"b64": "!"}]"#, "not base64"),
        ("STRING", "seven", "a string needs quotes"),
        ("FLOAT", "[[1, 2], [3]]", "at [1]: ragged lists: a list of 1 where others have 2"),
        ("FLOAT", "[[1], 2]", "at [1]: ragged"),
        ("FLOAT", "[1, [2]]", "at [1]: ragged"),
        ("FLOAT", "[[], 1]", "at [1]: ragged"),
        ("FLOAT", "[[], [[]]]", "at [1]: ragged"),
        ("FLOAT", "[1, 2", "invalid JSON"),
        ("FLOAT", "[1] // one", "line 1 column 5, near `// one`"),
    ] {
        echo(dtype, json).fails_with(&["input 'x'", message]);
    }
}

#[test]
fn an_object_of_all_inputs_is_never_taken_for_a_value() {
    let folder = Folder::with_graph(&[placeholder("b64", "STRING", None), node("y", "Identity", "STRING", &["b64"])]);
    assert_eq!(folder.run(&["--input", r#"{"b64": "YQ=="}"#]).value(), r#""YQ==""#);
    assert_eq!(folder.run(&["--input", r#"b64={"b64": "YQ=="}"#]).value(), r#""a""#);
}

#[test]
fn nesting_is_bounded() {
    let folder = Folder::with_identity("FLOAT");
    for (depth, message) in [(65, "nested more than 64 deep"), (1_000_000, "recursion limit")] {
        folder.write("deep.json", "[".repeat(depth) + &"]".repeat(depth));
        folder.run(&["--input", "x=deep.json"]).fails_with(&["deep.json", message]);
    }
}

#[test]
fn files_may_come_from_windows() {
    let folder = Folder::with_identity("STRING");
    let text = "\u{feff}{\r\n  \"x\": [\"é\"]\r\n}\r\n";
    folder.write("A.JSON", text);
    folder.write("wide.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for input in ["A.JSON", "x=A.JSON", "wide.json"] {
        assert_eq!(folder.run(&["--input", input]).value(), r#"["é"]"#);
    }
    folder.write("latin.json", b"[\"\xe9\"]");
    folder.run(&["--input", "latin.json"]).fails_with(&["latin.json", "save it as UTF-8"]);
}

#[test]
fn an_empty_list_is_an_empty_batch() {
    let folder = Folder::with_graph(&[placeholder("x", "FLOAT", Some(&[-1, 3])), node("y", "Shape", "FLOAT", &["x"])]);
    assert_eq!(folder.run(&["--input", "x=[]"]).value(), "[0, 3]");
}
