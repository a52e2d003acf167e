//! Loading and running whole models, and the ops that parse their inputs.

use super::{MODEL, choose, parts};
use crate::case::Case;
use anyhow::{Result, ensure};
use prost::Message;
use std::fs;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use tfuse::internal::{generate, wrap};
use tfuse::{LoadOptions, Model, RunOptions, Signature, Tensor};
use tfuse_format::proto::SavedModel;
use tfuse_format::{model_path, tensor_from_proto};
use tfuse_runtime::{Edge, with_guard_pages};

/// The second call also meets the state that the first has left.
fn call(signature: &Signature, inputs: &[(String, Tensor)]) -> Result<()> {
    for edge in [Edge::Last, Edge::First] {
        let options = RunOptions::new().deadline(Instant::now() + Duration::from_millis(100));
        with_guard_pages(edge, || signature.run_with(inputs.iter().map(|(name, it)| (name, it)), options))?;
    }
    Ok(())
}

/// A GraphDef's or a SavedModel's file, binary or text.
pub fn graph(data: &[u8]) -> Result<()> {
    fs::write("graph.pb", data)?;
    tfuse::inspect("graph.pb")?;
    _ = tfuse_edit::Document::open("graph.pb".as_ref(), None).and_then(|document| document.inlined());
    let model = LoadOptions::new().threads(1).load("graph.pb")?;
    let mut sizes = model.inputs().iter().map(|input| input.shape().unwrap_or_default().iter());
    ensure!(sizes.all(|sizes| sizes.map(|size| size.unwrap_or(32) as f64).product::<f64>() < 1e5));
    let inputs = model.inputs().iter().map(|input| Ok((input.name().to_owned(), generate(input, 2)?)));
    call(model.default_signature(), &inputs.collect::<Result<Vec<_>>>()?)
}

/// A [`Case`].
pub fn model(data: &[u8]) -> Result<()> {
    let Case { graph, files, inputs, fetch, signature } = Case::decode(data)?;
    _ = fs::remove_dir_all("case");
    ["case/variables", "case/assets"].iter().try_for_each(fs::create_dir_all)?;
    for (name, content) in files {
        fs::write(model_path("case", name)?, content)?;
    }
    let content = match graph.meta_info_def {
        Some(_) => SavedModel { meta_graphs: vec![graph], ..SavedModel::default() }.encode_to_vec(),
        None => graph.graph_def.unwrap_or_default().encode_to_vec(),
    };
    fs::write("case/saved_model.pb", content)?;

    let mut options = signature.into_iter().fold(LoadOptions::new().threads(1), LoadOptions::signature);
    if !fetch.is_empty() {
        options = options.feed(inputs.keys()).fetch(fetch);
    }
    let inputs = inputs.into_iter().map(|(name, proto)| Ok((name, wrap(tensor_from_proto(&proto)?))));
    call(options.load("case")?.default_signature(), &inputs.collect::<Result<Vec<_>>>()?)
}

/// Two serialized messages.
pub fn example(data: &[u8]) -> Result<()> {
    call_with_strings(&["example", "sequence", "json_example", "tensor"], data)
}

/// Two strings, for the other ops that parse.
pub fn decode(data: &[u8]) -> Result<()> {
    call_with_strings(&["csv", "number", "regex", "unicode", "image", "wav"], data)
}

fn call_with_strings(keys: &[&str], data: &[u8]) -> Result<()> {
    static LOADED: LazyLock<Model> = LazyLock::new(|| LoadOptions::new().threads(1).load(MODEL).unwrap());
    let (key, data) = choose(keys, data)?;
    let strings = Tensor::from_strings(&[2], parts::<2>(data))?;
    call(LOADED.signature(key).unwrap(), &[("strings".to_owned(), strings)])
}
