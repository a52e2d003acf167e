//! Each mistake gets an error of the right kind that says what is wrong.

use crate::graphs::*;
use tfuse::ErrorKind::{InvalidInput, InvalidModel, UnknownSignature};
use tfuse::{LoadOptions, Model, Tensor, TensorView};

#[test]
fn bad_files() {
    assert_fails(Model::load("no/such/model"), InvalidModel, &["no/such/model"]);
    assert_fails(tfuse::inspect("no/such/model"), InvalidModel, &["no/such/model"]);
    let whole = std::fs::read(format!("{DIGITS}/saved_model.pb")).unwrap();
    for (name, content, word) in [
        ("saved_model.pb", &whole[..whole.len() / 2], "truncated"),
        ("graph.pb", &[0xff; 64], "corrupt"),
        ("model.h5", b"\x89HDF\r\n\x1a\n\0\0\0\0", "export"),
        ("model.weights.h5", b"\x89HDF\r\n\x1a\n\0\0\0\0", "only a Keras model's weights"),
        ("model.keras", &[&b"PK\x03\x04"[..], &[0; 26], b"metadata.json"].concat(), "export"),
    ] {
        assert_fails(Written::new(name, content).load_with(LoadOptions::new()), InvalidModel, &[name, word]);
    }
}

#[test]
fn bad_choices() {
    let load = |options: LoadOptions| options.load(DIGITS);
    assert_fails(load(LoadOptions::new().signature("nope")), UnknownSignature, &["'nope'", "'serving_default'"]);
    assert_fails(Model::load(DIGITS).unwrap().signature("nope"), UnknownSignature, &["'nope'", "'serving_default'"]);
    assert_fails(load(LoadOptions::new().tags(["train"])), InvalidModel, &["train", "serve"]);

    let file = Written::graph(&[input("x", &[]), op("y", "Neg", &["x"])]);
    assert_fails(file.load_with(LoadOptions::new().fetch(["z"])), InvalidModel, &["no node 'z'"]);
    assert_fails(file.load_with(LoadOptions::new().fetch(["y:1"])), InvalidModel, &["none numbered 1"]);
    assert_fails(file.load_with(LoadOptions::new().feed(["x", "x:0"])), InvalidModel, &["fed twice"]);
}

#[test]
fn an_attribute_cannot_ask_for_a_million_outputs() {
    let load = |count: usize| {
        let attrs = [("T", "type: DT_FLOAT"), ("num_split", &*format!("i: {count}"))];
        let split = node("y", "Split", &["axis", "x"], &attrs);
        let file = Written::graph(&[placeholder("axis", "DT_INT32", Some(&[])), input("x", &[-1]), split]);
        file.load_with(LoadOptions::new().fetch(["y:2"]))
    };
    assert_fails(load(1 << 20), InvalidModel, &["'y:2'", "'num_split'", "1048576 is over 65536"]);
    let (axis, x) = (Tensor::new(&[], vec![0i32]).unwrap(), Tensor::new(&[3], vec![5f32, 6.0, 7.0]).unwrap());
    let mut outputs = load(3).unwrap().run([("axis", &axis), ("x", &x)]).unwrap();
    assert_eq!(outputs.take("y:2").unwrap().into_vec::<f32>().unwrap(), [7.0]);
}

#[test]
fn bad_calls_leave_the_model_usable() {
    let (model, image) = (Model::load(DIGITS).unwrap(), ramp(&[1, 8, 8, 1]));
    let expected = answer(&model, &[("image", &image)]);
    let integers = Tensor::new(&[1, 8, 8, 1], vec![0i32; 64]).unwrap();
    for (inputs, parts) in [
        (vec![], ["missing input 'image'", "float32[?, 8, 8, 1]"]),
        (vec![("picture", &image)], ["no input 'picture'", "'image'"]),
        (vec![("image", &image), ("image", &image)], ["'image'", "twice"]),
        (vec![("image", &integers)], ["'image'", "expected float32, not int32"]),
        (vec![("image", &ramp(&[1, 8, 8, 3]))], ["[1, 8, 8, 3]", "[?, 8, 8, 1]"]),
        (vec![("image", &ramp(&[64]))], ["[64]", "[?, 8, 8, 1]"]),
    ] {
        assert_fails(model.run(inputs), InvalidInput, &parts);
        assert_eq!(answer(&model, &[("image", &image)]), expected);
    }
    assert_fails(TensorView::new(&[2, 2], &[0.0f32; 3]), InvalidInput, &["4 elements, not 3"]);
}

#[test]
fn an_index_out_of_range() {
    let gather = node("pick", "Gather", &["x", "i"], &[("Tparams", "type: DT_FLOAT"), ("Tindices", "type: DT_INT32")]);
    let model = Written::graph(&[input("x", &[3]), placeholder("i", "DT_INT32", Some(&[-1])), gather]).load();
    let (x, index) = (ramp(&[3]), |index: i32| Tensor::new(&[1], vec![index]).unwrap());
    assert_fails(model.run([("x", &x), ("i", &index(77))]), InvalidInput, &["'pick'", "77"]);
    assert_eq!(answer(&model, &[("x", &x), ("i", &index(2))]), floats(&[1], &[2.0]));
}

#[test]
fn a_node_that_is_compiled_late_is_named_once() {
    let shape = placeholder("shape", "DT_INT32", Some(&[-1]));
    let model = Written::graph(&[input("x", &[-1]), shape, op("fold", "Reshape", &["x", "shape"])]).load();
    let error = model.run([("x", ramp(&[3])), ("shape", Tensor::new(&[2], vec![2, 2]).unwrap())]).unwrap_err();
    assert_eq!(error.to_string().matches("'fold'").count(), 1, "{error}");
}

#[test]
fn batches_of_different_sizes_are_pointed_out() {
    let model = Written::graph(&[input("a", &[-1]), input("b", &[-1]), op("sum", "AddV2", &["a", "b"])]).load();
    assert_fails(model.run([("a", ramp(&[3])), ("b", ramp(&[2]))]), InvalidInput, &["'a:0' has 3 rows", "'b:0' has 2"]);
}
