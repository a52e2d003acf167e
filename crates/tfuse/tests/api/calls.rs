//! Answers, threads and limits.

use crate::graphs::*;
use std::time::Instant;
use tfuse::{Bytes, ErrorKind, LoadOptions, Model, RunOptions, Tensor, TensorView};

#[test]
fn the_example_reads_a_seven() {
    let text = std::fs::read_to_string(format!("{DIGITS}/../seven.json")).unwrap();
    let image = serde_json::from_str::<serde_json::Value>(&text).unwrap()["image"].take();
    let pixels = serde_json::from_value::<[[[[f32; 1]; 8]; 8]; 1]>(image).unwrap();
    let view = TensorView::new(&[1, 8, 8, 1], pixels.as_flattened().as_flattened().as_flattened()).unwrap();

    let mut outputs = Model::load(DIGITS).unwrap().run([("image", view)]).unwrap();
    assert!(outputs.take("probabilities").unwrap().into_vec::<f32>().unwrap()[7] > 0.99);
    assert_fails(outputs.get("probabilities"), ErrorKind::InvalidInput, &["no output 'probabilities'"]);
}

#[test]
fn many_threads_get_the_same_bits() {
    let images = [1, 3, 8].map(|batch| ramp(&[batch, 8, 8, 1]));
    let alone = LoadOptions::new().threads(1).load(DIGITS).unwrap();
    let expected = images.each_ref().map(|image| answer(&alone, &[("image", image)]));
    let model = LoadOptions::new().threads(2).load(DIGITS).unwrap();
    std::thread::scope(|scope| {
        for first in 0..8 {
            let calls = images.iter().zip(&expected).cycle().skip(first).take(6);
            scope.spawn(|| calls.for_each(|(image, bits)| assert_eq!(&answer(&model, &[("image", image)]), bits)));
        }
    });
}

#[test]
fn strings_go_in_and_come_out() {
    let identity = node("y", "Identity", &["x"], &[("T", "type: DT_STRING")]);
    let model = Written::graph(&[placeholder("x", "DT_STRING", Some(&[-1])), identity]).load();
    let strings: [&[u8]; 2] = [b"a\0", b"\xff"];
    let output = answer(&model, &[("x", &Tensor::from_strings(&[2], strings).unwrap())]);
    assert_eq!(output.as_slice::<Bytes>().unwrap(), strings);
}

#[test]
fn each_limit_stops_a_call_and_leaves_the_model_usable() {
    let (model, image) = (Model::load(DIGITS).unwrap(), ramp(&[4, 8, 8, 1]));
    let expected = answer(&model, &[("image", &image)]);
    for (options, kind, word) in [
        (RunOptions::new().deadline(Instant::now()), ErrorKind::DeadlineExceeded, "deadline"),
        (RunOptions::new().cancel_when(&|| true), ErrorKind::Cancelled, "cancelled"),
        (RunOptions::new().memory_limit(100), ErrorKind::ResourceExhausted, "memory limit"),
    ] {
        assert_fails(model.run_with([("image", &image)], options), kind, &[word]);
        assert_eq!(answer(&model, &[("image", &image)]), expected);
    }
}

#[test]
fn a_profile_names_the_nodes() {
    let model = Written::graph(&[input("x", &[-1]), op("bend", "Tanh", &["x"])]).load();
    let timings = tfuse::internal::profile(model.default_signature(), [("x", ramp(&[5]))]).unwrap();
    assert!(timings.iter().any(|timing| timing.label.contains("bend") && timing.runs == 1), "{timings:?}");
}
