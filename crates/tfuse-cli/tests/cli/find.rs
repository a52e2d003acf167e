use crate::{DIGITS, Folder, node, placeholder};

fn graph() -> Folder {
    let leaky = "node { name: 'top/leaky' op: 'LeakyRelu' input: 'top/sum' input: '^wait' device: '/job:ps/task:1' \
                 attr { key: 'alpha' value { f: 0.1 } } }";
    Folder::with_graph(&[
        placeholder("x", "FLOAT", Some(&[-1, 4])),
        node("pair", "TopKV2", "FLOAT", &["x", "x"]),
        node("top/sum", "AddV2", "FLOAT", &["pair:1", "x"]),
        node("wait", "NoOp", "FLOAT", &["^x"]),
        leaky.to_owned(),
        node("plain", "LeakyRelu", "DOUBLE", &["x"]),
    ])
}

#[test]
fn patterns_match_names_ops_attributes_and_inputs() {
    let folder = graph();
    for (pattern, expected) in [
        ("LeakyRelu", "top/leaky plain"),
        ("top/*", "top/sum top/leaky"),
        ("'p???'", "pair"),
        ("'AddV2'", ""),
        ("Add* | NoOp", "top/sum wait"),
        ("!(LeakyRelu | top/* | x)", "pair wait"),
        ("[alpha=0.1]", "top/leaky"),
        ("[alpha = 0.2]", "plain"),
        ("LeakyRelu[T!=float32]", "plain"),
        ("[T=DT_DOUBLE]", "plain"),
        ("[shape=[-1, 4], dtype=float]", "x"),
        ("[device=/job:ps/*]", "top/leaky"),
        ("LeakyRelu[!device]", "plain"),
        ("[name~'^p.*(r|n)$']", "pair plain"),
        ("*(x, x)", "pair"),
        ("*(..., x)", "pair top/sum plain"),
        ("*(pair:1, ...)", "top/sum"),
        ("*(pair:0, ...)", ""),
        ("*()", "x wait"),
        ("*(^NoOp(^Placeholder))", "top/leaky"),
        ("LeakyRelu(AddV2(TopKV2(*, *), !Const))", "top/leaky"),
    ] {
        let outcome = folder.tfuse(&["find", "graph.pbtxt", pattern]);
        let names: Vec<_> = outcome.text().lines().filter_map(|line| line.split('\t').next()).collect();
        assert_eq!(names.join(" "), expected, "{pattern}");
    }
}

#[test]
fn a_fault_in_a_pattern_is_pointed_at() {
    let folder = graph();
    for (pattern, place, cause) in [
        ("Add(x,", "column 7", "expected an op"),
        ("Add[T=é] Mul", "column 10", "or the end of the pattern"),
        ("[name~'(']", "column 7", "not a regular expression"),
        ("*(x:first)", "column 5", "the number of an output"),
        ("'open", "column 1", "never closed"),
        (&"!".repeat(50_000), "column 66", "at most 64 deep"),
    ] {
        folder.tfuse(&["find", "graph.pbtxt", pattern]).fails_with(&[place, cause, "^"]);
    }
}

#[test]
fn inlining_lets_a_pattern_cross_calls() {
    let (folder, pattern) = (Folder::new(), "Conv2D(*, ReadVariableOp(VarHandleOp))");
    assert_eq!(folder.tfuse(&["find", DIGITS, pattern]).text(), "");
    let found = folder.tfuse(&["find", DIGITS, pattern, "--inline", "--json"]).json();
    assert_eq!((&found[0]["op"], &found[0]["attributes"]["T"]), (&"Conv2D".into(), &"float32".into()));
    assert!(folder.tfuse(&["find", DIGITS, "Conv2D", "--json"]).json()[0]["function"].is_string());
}
