//! Signatures, fed and fetched tensors, and their descriptions.

use crate::graphs::*;
use tfuse::internal::compilations;
use tfuse::{ErrorKind, LoadOptions, TensorInfo};

fn described(infos: &[TensorInfo]) -> Vec<String> {
    infos.iter().map(ToString::to_string).collect()
}

/// `y = -(x * scale)`, where `scale` defaults to 2.
fn nodes() -> Vec<String> {
    let attrs = [("dtype", "type: DT_FLOAT"), ("shape", "shape {}")];
    vec![
        input("x", &[-1, 2]),
        input("unused", &[]),
        constant("two", "DT_FLOAT", "float_val: 2"),
        node("scale", "PlaceholderWithDefault", &["two"], &attrs),
        op("scaled", "Mul", &["x", "scale"]),
        op("y", "Neg", &["scaled"]),
    ]
}

fn signature(inputs: &[(&str, &str)], outputs: &[(&str, &str)]) -> String {
    let entry = |side, (key, tensor): &(&str, &str)| format!("{side} {{ key: '{key}' value {{ name: '{tensor}' }} }}");
    inputs.iter().map(|port| entry("inputs", port)).chain(outputs.iter().map(|port| entry("outputs", port))).collect()
}

#[test]
fn a_graph_def_offers_its_likely_inputs_and_outputs() {
    let model = Written::graph(&nodes()).load();
    assert_eq!(described(model.inputs()), ["scale:0: float32[]", "x:0: float32[?, 2]"]);
    assert_eq!(described(model.outputs()), ["y:0: float32[?, 2]"]);
    assert_eq!(model.inputs().iter().map(TensorInfo::is_optional).collect::<Vec<_>>(), [true, false]);

    let x = floats(&[1, 2], &[1.0, 2.0]);
    assert_eq!(answer(&model, &[("x", &x)]), floats(&[1, 2], &[-2.0, -4.0]));
    assert_eq!(answer(&model, &[("x:0", &x), ("scale", &floats(&[], &[3.0]))]), floats(&[1, 2], &[-3.0, -6.0]));
}

#[test]
fn an_inner_tensor_can_be_fed() {
    let model =
        Written::graph(&nodes()).load_with(LoadOptions::new().feed(["scaled"]).fetch(["y", "scaled:0"])).unwrap();
    assert_eq!(described(model.inputs()), ["scaled: float32[...]"]);
    let outputs = model.run([("scaled", floats(&[], &[4.0]))]).unwrap();
    assert_eq!(Vec::from_iter(outputs.iter()), [("y", &floats(&[], &[-4.0])), ("scaled:0", &floats(&[], &[4.0]))]);
}

#[test]
fn feeding_a_custom_op_cuts_it_off() {
    let file = Written::graph(&[node("custom", "MyOp", &[], &[]), op("y", "Neg", &["custom"])]);
    let model = file.load_with(LoadOptions::new().feed(["custom"])).unwrap();
    assert_eq!(answer(&model, &[("custom", &floats(&[], &[1.0]))]), floats(&[], &[-1.0]));
}

#[test]
fn an_old_placeholder_with_no_dimensions_has_any_shape() {
    let model =
        Written::new("old.pbtxt", input("x", &[]) + &op("y", "Neg", &["x"]) + "versions { producer: 21 }").load();
    assert_eq!(model.inputs()[0].shape(), None);
}

#[test]
fn other_signatures_compile_on_first_use() {
    let other = signature(&[("in", "x:0")], &[("b", "scaled:0"), ("a", "scaled:0")]);
    let signatures = [("serving_default", signature(&[("in", "x:0")], &[("out", "y:0")])), ("other", other)];
    let model = Written::saved_model(&nodes(), &signatures).load();
    assert_eq!(Vec::from_iter(model.signature_keys()), ["other", "serving_default"]);
    assert!(std::ptr::eq(model.signature("serving_default").unwrap(), model.default_signature()));

    let (before, doubled) = (compilations(&model), floats(&[1, 2], &[0.0, 2.0]));
    for _ in 0..2 {
        let outputs = model.signature("other").unwrap().run([("in", ramp(&[1, 2]))]).unwrap();
        assert_eq!(Vec::from_iter(outputs.iter()), [("a", &doubled), ("b", &doubled)]);
    }
    assert_eq!(compilations(&model), before + 1);
}

#[test]
fn the_default_signature_is_the_only_one_or_must_be_chosen() {
    let named = |key| (key, signature(&[("in", "x:0")], &[("out", "y:0")]));
    let model = Written::saved_model(&nodes(), &[named("predict"), named("__saved_model_train_op")]).load();
    assert_eq!(Vec::from_iter(model.signature_keys()), ["predict"]);
    let ambiguous = Written::saved_model(&nodes(), &[named("a"), named("b")]).load_with(LoadOptions::new());
    assert_fails(ambiguous, ErrorKind::UnknownSignature, &["'a', 'b'"]);
}

#[test]
fn a_signature_supplies_its_defaults() {
    let text = signature(&[("in", "x:0"), ("by", "scale:0")], &[("out", "scaled:0")])
        + "defaults { key: 'by' value { dtype: DT_FLOAT float_val: 5 } }";
    let model = Written::saved_model(&nodes(), &[("serving_default", text)]).load();
    assert_eq!(answer(&model, &[("in", &ramp(&[1, 2]))]), floats(&[1, 2], &[0.0, 5.0]));
}

#[test]
fn two_keys_may_feed_one_tensor() {
    let text = signature(&[("a", "x:0"), ("b", "x")], &[("out", "scaled:0")]);
    let (model, x) = (Written::saved_model(&nodes(), &[("serving_default", text)]).load(), ramp(&[1, 2]));
    for inputs in [&[("a", &x)][..], &[("b", &x)], &[("a", &x), ("b", &x)]] {
        assert_eq!(answer(&model, inputs), floats(&[1, 2], &[0.0, 2.0]));
    }
    assert_fails(model.run([("a", x), ("b", ramp(&[2, 2]))]), ErrorKind::InvalidInput, &["'a' and 'b'"]);
}

#[test]
fn sparse_and_composite_tensors_go_by_their_components() {
    let nodes = [placeholder("i", "DT_INT64", None), input("v", &[-1]), placeholder("s", "DT_INT64", None)];
    let text = "inputs { key: 'x' value { dtype: DT_FLOAT tensor_shape { dim { size: -1 } dim { size: 9 } }
            coo_sparse { indices_tensor_name: 'i:0' values_tensor_name: 'v:0' dense_shape_tensor_name: 's:0' } } }
        outputs { key: 'y' value { composite_tensor { components { name: 'v:0' } components { name: 's:0' } } } }";
    let model = Written::saved_model(&nodes, &[("serving_default", text.to_owned())]).load();
    let inputs = ["x_dense_shape: int64[2]", "x_indices: int64[?, 2]", "x_values: float32[?]"];
    assert_eq!(described(model.inputs()), inputs);
    assert_eq!(described(model.outputs()), ["y_component_0: float32[?]", "y_component_1: int64[2]"]);
}

#[test]
fn the_newest_numbered_version_is_taken() {
    let model = Written::saved_model(&nodes(), &[("serving_default", signature(&[("in", "x:0")], &[("out", "y:0")]))]);
    let newest = Written::new("10/saved_model.pbtxt", std::fs::read(&model.path).unwrap());
    let folder = newest.path.ancestors().nth(2).unwrap();
    std::fs::create_dir(folder.join("9")).unwrap();
    assert_eq!(LoadOptions::new().load(folder).unwrap().version(), Some(10));
    assert_eq!(tfuse::inspect(folder).unwrap().version, Some(10));
}

#[test]
fn inspection_describes_a_saved_model() {
    let file = tfuse::inspect(DIGITS).unwrap();
    let [graph] = &file.graphs[..] else { panic!("{file:?}") };
    assert_eq!(graph.tags, ["serve"]);
    let signature =
        graph.signatures.iter().find(|signature| signature.key.as_deref() == Some("serving_default")).unwrap();
    assert_eq!(described(&signature.inputs), ["image: float32[?, 8, 8, 1]"]);
    assert_eq!(described(&signature.outputs), ["probabilities: float32[?, 10]"]);
    assert_eq!(signature.unsupported, []);
}

#[test]
fn every_unsupported_op_is_named_at_once() {
    for shape in [None, Some(&[2][..])] {
        let x = placeholder("x", "DT_FLOAT", shape);
        let file = Written::graph(&[x, node("a", "FirstOp", &["x"], &[]), node("b", "SecondOp", &["a"], &[])]);
        let signature = &tfuse::inspect(&file.path).unwrap().graphs[0].signatures[0];
        let found = signature.unsupported.iter().map(|item| (&*item.op, &*item.node));
        assert_eq!(Vec::from_iter(found), [("FirstOp", "a"), ("SecondOp", "b")]);
        assert_fails(file.load_with(LoadOptions::new()), ErrorKind::Unsupported, &["FirstOp", "SecondOp"]);
    }
}
