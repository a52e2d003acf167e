//! Cutting a model into SavedModels that run one after another.

mod crossings;
mod steps;

use crate::attributes::text;
use crate::body::{Links, Names};
use crate::check::Faults;
use crate::document::Document;
use crate::flat::Flat;
use crate::nodes::{self, control_inputs, tensor_name};
use crate::output::{Destination, write_graph};
use crate::pattern::Pattern;
use crate::signatures::{DEFAULT_KEY, key_for, signature, tensors_of};
use anyhow::{Context, Result, ensure};
use crossings::Rewired;
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::collections::BTreeMap;
use tfuse_format::proto::attr_value::Value;
use tfuse_format::proto::{SignatureDef, TensorInfo};
use tfuse_format::shape_from_proto;

const FORMAT_VERSION: u32 = 1;
const MANIFEST_FILE: &str = "manifest.json";

/// The part for the nodes that were given none.
const REST: &str = "rest";

pub enum Partition {
    /// By the job and the task in each node's device.
    ByHost,
    /// A node goes to the first part whose pattern it matches.
    ByPattern(Vec<(String, Pattern)>),
}

#[derive(Serialize)]
pub struct Manifest {
    format_version: u32,
    inputs: Vec<String>,
    /// The tensor for each of the model's outputs.
    outputs: BTreeMap<String, String>,
    pub steps: Vec<Call>,
    tensors: BTreeMap<String, Crossing>,
}

#[derive(Serialize)]
pub struct Call {
    pub part: String,
    pub signature: String,
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

#[derive(Serialize)]
struct Crossing {
    dtype: String,
    shape: Option<Vec<Option<usize>>>,
    /// Its name in the graph.
    source: String,
}

/// A tensor under its key.
type Keyed = (String, TensorInfo);

impl Flat {
    /// Splits its one signature.
    pub fn split(mut self, partition: &Partition, destination: &Destination, known: &Faults) -> Result<Manifest> {
        let document = &mut self.document;
        let declared = document.meta.signature_def.remove(DEFAULT_KEY).context("the model has no signature")?;
        let results = document.add_results(&declared)?;
        let (names, wanted) = document.assign(partition)?;
        let Rewired { inputs, outputs, result_keys } = document.rewire(&declared, &results, &wanted, &names)?;
        ensure!(outputs.keys().map(|step| step.part).unique().count() > 1, "all the work would go to one part");
        for node in document.bodies_mut().flatten() {
            node.device.clear();
            node.attr.remove("_class");
        }

        let links = Links::new(&document.nodes, &document.ops());
        let node_of = |info: &TensorInfo| tensors_of(info).first().and_then(|it| Some(links.find(it).ok()?.0));
        let (mut calls, mut parts) = (Vec::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
        for (number, (step, gives)) in izip!(1.., &outputs) {
            let needed = links.upstream(gives.iter().filter_map(|(_, info)| node_of(info)));
            let takes =
                inputs.iter().filter(|(_, info)| node_of(info).is_some_and(|it| needed[it])).cloned().collect_vec();
            let is_only = outputs.keys().filter(|other| other.part == step.part).count() == 1;
            let key = if is_only { DEFAULT_KEY.to_owned() } else { format!("step_{number}") };
            let keys = |side: &[Keyed]| side.iter().map(|(key, _)| key.clone()).sorted().collect();
            let part = names[step.part].clone();
            calls.push(Call { part: part.clone(), signature: key.clone(), inputs: keys(&takes), outputs: keys(gives) });
            parts.entry(part).or_default().insert(key, signature(takes, gives.clone()));
        }

        let tensors = declared.inputs.iter().chain(outputs.values().flatten().map(|(key, info)| (key, info)));
        let manifest = Manifest {
            format_version: FORMAT_VERSION,
            inputs: declared.inputs.keys().cloned().collect(),
            outputs: izip!(declared.outputs.keys().cloned(), result_keys).collect(),
            steps: calls,
            tensors: tensors.map(|(key, info)| Ok((key.clone(), Crossing::of(info)?))).collect::<Result<_>>()?,
        };
        destination.with_draft(|draft| {
            for (name, signatures) in parts {
                let mut part = self.clone();
                part.document.meta.signature_def = signatures;
                let write =
                    |mut part: Document| part.check(known).and_then(|()| part.write_saved_model(&draft.join(&name)));
                part.finish().and_then(write).with_context(|| format!("part '{name}'"))?;
            }
            write_graph(&draft.join(MANIFEST_FILE), (serde_json::to_string_pretty(&manifest)? + "\n").as_bytes())
        })?;
        Ok(manifest)
    }
}

impl Crossing {
    fn of(info: &TensorInfo) -> Result<Self> {
        let shape = shape_from_proto(&info.tensor_shape.clone().unwrap_or_default())?;
        Ok(Self { dtype: text(&Value::Type(info.dtype)), shape, source: tensors_of(info).concat() })
    }
}

impl Document {
    /// Gives each output a node of its own, past the one that gathers a call's results, and drops all else.
    fn add_results(&mut self, declared: &SignatureDef) -> Result<Vec<String>> {
        let (links, mut names) = (Links::new(&self.nodes, &self.ops()), Names::of(&self.nodes));
        let mut results = Vec::new();
        for (key, info) in &declared.outputs {
            let (node, index) =
                links.find(&tensors_of(info).concat()).map(|(node, index)| (&self.nodes[node], index))?;
            let inputs = match node.input.get(index).filter(|_| node.op == "IdentityN") {
                Some(input) => [input].into_iter().chain(control_inputs(node)).cloned().collect(),
                None => vec![tensor_name(&node.name, index)],
            };
            results.push(names.fresh(&format!("outputs/{}", key_for(key))));
            self.nodes.push(nodes::new(
                &results[results.len() - 1],
                "Identity",
                inputs,
                [("T", Value::Type(info.dtype))],
            ));
        }
        self.prune(&results.iter().cloned().chain(declared.inputs.values().flat_map(tensors_of)).collect_vec())?;
        Ok(results)
    }

    /// The names of the parts, and the one that is asked for each node.
    fn assign(&self, partition: &Partition) -> Result<(Vec<String>, Vec<Option<usize>>)> {
        let mut wanted = vec![None; self.nodes.len()];
        match partition {
            Partition::ByHost => {
                wanted = self.nodes.iter().map(|node| host(&node.device)).collect();
                ensure!(
                    wanted.iter().any(Option::is_some),
                    "no node's device names a job, so give the parts with --part"
                );
            }
            Partition::ByPattern(parts) => {
                for (name, pattern) in parts {
                    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
                    ensure!(
                        !name.is_empty() && name.chars().all(is_plain),
                        "a part's name has letters, digits, _ and -, unlike '{name}'"
                    );
                    let marks = pattern.marks(&self.nodes, &self.ops());
                    ensure!(
                        marks.contains(&true),
                        "no node matches '{pattern}'; `tfuse find --inline` shows their names"
                    );
                    izip!(&mut wanted, marks)
                        .filter(|(_, it)| *it)
                        .for_each(|(part, _)| _ = part.get_or_insert(name.clone()));
                }
            }
        }
        let names =
            wanted.iter().flatten().unique().filter(|name| *name != REST).cloned().chain([REST.into()]).collect_vec();
        let positions: FxHashMap<_, _> = names.iter().zip(0..).collect();
        let wanted = wanted.iter().map(|name| Some(positions[name.as_ref()?])).collect();
        Ok((names, wanted))
    }
}

/// `/job:ps/task:1/device:CPU:0` gives `ps_1`.
fn host(device: &str) -> Option<String> {
    let field = |name| device.split('/').find_map(|part| part.strip_prefix(name)).filter(|value: &&str| *value != "*");
    Some(key_for(&format!("{}_{}", field("job:")?, field("task:").unwrap_or("0"))))
}
