//! Models for the tests.

use std::fmt::Debug;
use std::path::PathBuf;
use tempfile::TempDir;
use tfuse::{ErrorKind, LoadOptions, Model, Result, Tensor};

pub const DIGITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits/model");

pub fn node(name: &str, op: &str, inputs: &[&str], attrs: &[(&str, &str)]) -> String {
    let attrs = attrs.iter().map(|(key, value)| format!("attr {{ key: '{key}' value {{ {value} }} }}"));
    format!("node {{ name: '{name}' op: '{op}' input: {inputs:?} {} }}\n", attrs.collect::<String>())
}

/// An op on float32.
pub fn op(name: &str, op: &str, inputs: &[&str]) -> String {
    node(name, op, inputs, &[("T", "type: DT_FLOAT")])
}

pub fn shape(sizes: Option<&[i64]>) -> String {
    let dims = |sizes: &[i64]| sizes.iter().map(|size| format!("dim {{ size: {size} }}")).collect();
    sizes.map_or("unknown_rank: true".to_owned(), dims)
}

pub fn placeholder(name: &str, dtype: &str, sizes: Option<&[i64]>) -> String {
    let attrs = [("dtype", &*format!("type: {dtype}")), ("shape", &*format!("shape {{ {} }}", shape(sizes)))];
    node(name, "Placeholder", &[], &attrs)
}

pub fn input(name: &str, sizes: &[i64]) -> String {
    placeholder(name, "DT_FLOAT", Some(sizes))
}

pub fn constant(name: &str, dtype: &str, content: &str) -> String {
    let value = format!("tensor {{ dtype: {dtype} {content} }}");
    node(name, "Const", &[], &[("dtype", &format!("type: {dtype}")), ("value", &value)])
}

/// A model's file in a folder of its own.
pub struct Written {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Written {
    pub fn new(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        Self { path, _folder: folder }
    }

    pub fn graph(nodes: &[String]) -> Self {
        Self::new("graph.pbtxt", nodes.concat() + "versions { producer: 1000 }")
    }

    /// Each signature is a key and the text of a `SignatureDef`.
    pub fn saved_model(nodes: &[String], signatures: &[(&str, String)]) -> Self {
        let signature = |(key, text): &(&str, String)| format!("signature_def {{ key: '{key}' value {{ {text} }} }}");
        let signatures: String = signatures.iter().map(signature).collect();
        let graph = format!("graph_def {{ {} versions {{ producer: 1000 }} }}", nodes.concat());
        Self::new(
            "saved_model.pbtxt",
            format!("meta_graphs {{ meta_info_def {{ tags: 'serve' }} {graph} {signatures} }}"),
        )
    }

    pub fn load_with(&self, options: LoadOptions) -> Result<Model> {
        options.copy_weights(true).load(&self.path)
    }

    pub fn load(&self) -> Model {
        self.load_with(LoadOptions::new()).unwrap()
    }
}

pub fn floats(shape: &[usize], elements: &[f32]) -> Tensor {
    Tensor::new(shape, elements.to_vec()).unwrap()
}

/// 0, 1, 2… and round again, as pixels go.
pub fn ramp(shape: &[usize]) -> Tensor {
    Tensor::new(shape, (0..shape.iter().product()).map(|index: usize| (index % 17) as f32).collect()).unwrap()
}

/// The first output.
#[track_caller]
pub fn answer(model: &Model, inputs: &[(&str, &Tensor)]) -> Tensor {
    model.run(inputs.iter().copied()).unwrap().drain().next().unwrap().1
}

#[track_caller]
pub fn assert_fails(result: Result<impl Debug>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}
