//! `tfuse show`.

use crate::model::{ModelPath, SAVED_MODEL_CLI, note_version};
use crate::terminal::{self, escaped};
use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use tfuse::internal::split_tags;
use tfuse::{Error, FileInfo, GraphInfo, SignatureInfo, TensorInfo, Unsupported};

/// Describe a model: its tags, signatures, inputs, outputs and unsupported ops
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tfuse show examples/digits/model")]
pub struct Show {
    #[command(flatten)]
    path: ModelPath,

    /// Show only the graph with exactly these tags
    #[arg(long, visible_alias = "tag_set", value_name = "A,B")]
    tags: Option<String>,

    /// Show only this signature
    #[arg(long, visible_alias = "signature_def", value_name = "KEY")]
    signature: Option<String>,

    /// Show everything, whatever --tags and --signature say
    #[arg(long, help_heading = SAVED_MODEL_CLI)]
    all: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let mut file = tfuse::inspect(self.path.get())?;
        note_version(self.path.get(), file.version);
        if !self.all {
            self.narrow(&mut file.graphs)?;
        }
        if self.json {
            return terminal::print_json(&file_json(&file));
        }
        terminal::print(|out| file_lines(&file).iter().try_for_each(|line| writeln!(out, "{}", escaped(line))))
    }

    fn narrow(&self, graphs: &mut Vec<GraphInfo>) -> Result<()> {
        if let Some(tags) = &self.tags {
            let known = graphs.iter().map(|graph| format!("'{}'", graph.tags.join(","))).join(", ");
            let wanted: BTreeSet<_> = split_tags(tags).collect();
            graphs.retain(|graph| wanted == graph.tags.iter().map(String::as_str).collect());
            ensure!(!graphs.is_empty(), "no graph has exactly the tags '{tags}'; the sets of tags are {known}");
        }
        if let Some(key) = &self.signature {
            let keys = graphs.iter().flat_map(|graph| &graph.signatures).flat_map(|signature| &signature.key);
            let known = keys.unique().map(|key| format!("'{key}'")).pad_using(1, |_| "none".to_owned()).join(", ");
            graphs.retain_mut(|graph| {
                graph.signatures.retain(|signature| signature.key.as_ref() == Some(key));
                !graph.signatures.is_empty()
            });
            ensure!(!graphs.is_empty(), "there is no signature '{key}'; the model has {known}");
        }
        Ok(())
    }
}

fn format_name(file: &FileInfo) -> &'static str {
    if file.is_saved_model { "SavedModel" } else { "GraphDef" }
}

fn file_lines(file: &FileInfo) -> Vec<String> {
    let mut lines = vec![format!("{} {}", format_name(file), file.path.display())];
    for graph in &file.graphs {
        if file.is_saved_model {
            let tags = if graph.tags.is_empty() { "(none)".to_owned() } else { graph.tags.join(",") };
            lines.extend([String::new(), format!("tags: {tags}")]);
        }
        lines.extend(section("cannot be loaded", error_lines(graph.error.as_ref())));
        for signature in &graph.signatures {
            lines.push(String::new());
            lines.extend(signature_lines(signature));
        }
    }
    lines
}

fn signature_lines(signature: &SignatureInfo) -> Vec<String> {
    let likely = if signature.key.is_some() { "" } else { "likely " };
    let unsupported = |Unsupported { op, node, reason, .. }: &Unsupported| format!("{op}, at node '{node}': {reason}");
    let parts = [
        section(&format!("{likely}inputs"), signature.inputs.iter().map(tensor_line).collect()),
        section(&format!("{likely}outputs"), signature.outputs.iter().map(tensor_line).collect()),
        section("unsupported ops", signature.unsupported.iter().map(unsupported).collect()),
        section("cannot be run", error_lines(signature.error.as_ref())),
    ]
    .concat();
    match &signature.key {
        Some(key) => [vec![format!("signature {key}:")], indented(parts)].concat(),
        None if parts.is_empty() => vec!["no likely inputs or outputs".to_owned()],
        None => parts,
    }
}

fn tensor_line(tensor: &TensorInfo) -> String {
    let optional = if tensor.is_optional() { ", optional" } else { "" };
    if tensor.name() == tensor.tensor_name() {
        format!("{tensor}{optional}")
    } else {
        format!("{tensor}{optional}  (tensor {})", tensor.tensor_name())
    }
}

fn error_lines(error: Option<&Error>) -> Vec<String> {
    error.map(Error::to_string).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// Lines under a heading, or nothing if there are none.
fn section(heading: &str, lines: Vec<String>) -> Vec<String> {
    if lines.is_empty() { lines } else { [vec![format!("{heading}:")], indented(lines)].concat() }
}

fn indented(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {line}")).collect()
}

fn file_json(file: &FileInfo) -> Value {
    json!({
        "path": file.path.to_string_lossy(),
        "format": format_name(file),
        "version": file.version,
        "graphs": Value::from_iter(file.graphs.iter().map(graph_json)),
    })
}

fn graph_json(graph: &GraphInfo) -> Value {
    json!({
        "tags": graph.tags,
        "signatures": Value::from_iter(graph.signatures.iter().map(signature_json)),
        "error": graph.error.as_ref().map(Error::to_string),
    })
}

fn signature_json(signature: &SignatureInfo) -> Value {
    let unsupported = |it: &Unsupported| json!({"op": it.op, "node": it.node, "reason": it.reason});
    json!({
        "key": signature.key,
        "method": signature.method,
        "inputs": Value::from_iter(signature.inputs.iter().map(tensor_json)),
        "outputs": Value::from_iter(signature.outputs.iter().map(tensor_json)),
        "unsupported": Value::from_iter(signature.unsupported.iter().map(unsupported)),
        "error": signature.error.as_ref().map(Error::to_string),
    })
}

fn tensor_json(tensor: &TensorInfo) -> Value {
    json!({
        "name": tensor.name(),
        "tensor": tensor.tensor_name(),
        "dtype": tensor.dtype().name(),
        "shape": tensor.shape(),
        "optional": tensor.is_optional(),
    })
}
