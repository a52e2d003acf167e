//! Whether a change leaves a graph that TensorFlow loads and runs.

use crate::attributes::{kind_of, text};
use crate::body::Links;
use crate::document::{Document, Ops};
use crate::nodes::{Node, attribute};
use anyhow::{Result, bail, ensure};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;
use tfuse_format::proto::attr_value::Value;
use tfuse_format::proto::op_def::AttrDef;

/// What is wrong with a document: a node for each op and cause. Many files come with faults in parts that never run.
pub struct Faults(FxHashMap<(String, String), String>);

impl Document {
    pub fn faults(&self) -> Faults {
        let (ops, mut faults) = (self.ops(), FxHashMap::default());
        let mut add = |node: &str, op: &str, cause: String| {
            let place = || if node.is_empty() { String::new() } else { format!("node '{node}' ({op}): ") };
            faults.entry((op.to_owned(), cause)).or_insert_with(place);
        };
        for (function, nodes) in self.bodies() {
            let links = Links::new(nodes, &ops);
            for (position, node) in nodes.iter().enumerate() {
                let checked = check_attributes(node, &ops);
                if let Err(cause) =
                    checked.and_then(|()| check_inputs(position, nodes, &links, &ops, function.is_some()))
                {
                    add(&node.name, &node.op, cause.to_string());
                }
            }
        }
        let lower = || {
            let graph = self.load()?;
            let keys = graph.signature_keys().into_iter().map(Some).pad_using(1, |_| None);
            let failures = keys.map(|key| graph.failures(&graph.endpoint(key, None, None)?));
            anyhow::Ok(failures.collect_vec())
        };
        for outcome in lower().unwrap_or_else(|error| vec![Err(tfuse_tensor::Error::invalid(error))]) {
            match outcome {
                Ok(failures) => failures.into_iter().for_each(|it| add(&it.node, &it.op, it.reason)),
                Err(error) => add("", "", error.to_string()),
            }
        }
        Faults(faults)
    }

    /// Fails if it has a fault that it did not come with.
    pub fn check(&self, known: &Faults) -> Result<()> {
        let new = self.faults().0.into_iter().filter(|(fault, _)| !known.0.contains_key(fault));
        let new = new.map(|((_, cause), place)| format!("{place}{cause}")).sorted().collect_vec();
        ensure!(new.is_empty(), "the result would be an invalid graph: {}", new.iter().take(5).format("\n"));
        Ok(())
    }
}

fn check_attributes(node: &Node, ops: &Ops) -> Result<()> {
    for declared in ops.get(&node.op).iter().flat_map(|signature| &signature.attr) {
        match attribute(node, &declared.name) {
            Some(Value::Placeholder(_)) => {}
            Some(value) => check_value(value, declared)?,
            None => ensure!(declared.default_value.is_some(), "attribute '{}' is required", declared.name),
        }
    }
    Ok(())
}

fn check_value(value: &Value, declared: &AttrDef) -> Result<()> {
    let (name, items) = (&declared.name, crate::attributes::items(value));
    let is_empty_list = items.is_empty() && declared.r#type.starts_with("list(");
    ensure!(
        is_empty_list || kind_of(value) == declared.r#type,
        "attribute '{name}' must be of type {}",
        declared.r#type
    );
    if let Some(allowed) = declared.allowed_values.as_ref().and_then(|allowed| allowed.value.as_ref())
        && let Some(stray) = items.iter().find(|item| !crate::attributes::items(allowed).contains(item))
    {
        bail!("attribute '{name}' is {}, which is not one of {}", text(stray), text(allowed));
    }
    let (size, what) = if let Value::I(number) = value { (*number, "") } else { (items.len() as i64, " items") };
    ensure!(
        !declared.has_minimum || size >= declared.minimum,
        "attribute '{name}' needs at least {}{what}",
        declared.minimum
    );
    Ok(())
}

fn check_inputs(position: usize, nodes: &[Node], links: &Links, ops: &Ops, has_arguments: bool) -> Result<()> {
    let edges = &links.inputs[position];
    if let Some((input, _)) = izip!(&nodes[position].input, edges).find(|(_, it)| it.source.is_none() && !has_arguments)
    {
        bail!("there is no input '{input}'");
    }
    let Some(slots) = ops.inputs(&nodes[position]) else { return Ok(()) };
    let data = edges.iter().filter_map(|edge| Some((edge.source, edge.output?))).collect_vec();
    ensure!(data.len() == slots.len(), "it has {} inputs, and its attributes ask for {}", data.len(), slots.len());
    for (index, (source, output), wanted) in izip!(0.., data, slots) {
        let Some(given) = source.and_then(|source| ops.outputs(&nodes[source])) else { continue };
        let Some(given) = given.get(output) else {
            bail!("input {index} is output {output} of a node with {}", given.len())
        };
        let [given_dtype, wanted_dtype] = [given, &wanted].map(|slot| text(&Value::Type(slot.dtype)));
        ensure!(given_dtype == wanted_dtype, "input {index} is {given_dtype}, where the node declares {wanted_dtype}");
        ensure!(given.is_ref || !wanted.is_ref, "input {index} must be a variable");
    }
    Ok(())
}
