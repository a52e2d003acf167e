//! The tensors that leave one step of a split and enter another.

use super::Keyed;
use super::steps::{Step, Task};
use crate::body::{Links, Names};
use crate::document::Document;
use crate::nodes::{self, tensor_name};
use crate::signatures::{key_for, tensors_of};
use anyhow::{Context, Result};
use itertools::{Itertools, izip};
use std::collections::BTreeMap;
use tfuse_format::proto::tensor_info::Encoding;
use tfuse_format::proto::{SignatureDef, TensorInfo};
use tfuse_format::shape_from_proto;
use tfuse_tensor::Tensor;

pub struct Rewired {
    /// The placeholders, old and new.
    pub inputs: Vec<Keyed>,
    pub outputs: BTreeMap<Step, Vec<Keyed>>,
    pub result_keys: Vec<String>,
}

/// An output, or with none the fact that the node has run, and the inputs of other steps that take it.
type Crossings = BTreeMap<(usize, Option<usize>), Vec<(usize, usize)>>;

impl Document {
    /// Ends each edge between two steps in a placeholder.
    pub(super) fn rewire(
        &mut self,
        declared: &SignatureDef,
        results: &[String],
        wanted: &[Option<usize>],
        names: &[String],
    ) -> Result<Rewired> {
        let ops = self.ops();
        let links = Links::new(&self.nodes, &ops);
        let marks = |tensors: &[String]| {
            let mut marks = vec![false; self.nodes.len()];
            tensors.iter().flat_map(|tensor| links.find(tensor)).for_each(|(node, _)| marks[node] = true);
            marks
        };
        let (is_input, is_output) =
            (&marks(&declared.inputs.values().flat_map(tensors_of).collect_vec()), &marks(results));
        let placement =
            Task { nodes: &self.nodes, links: &links, ops: &ops, is_input, is_output, wanted, names }.place()?;
        let step = |node: usize| placement.steps[node].context("a tensor that crosses has no step");
        let mut crossings = Crossings::new();
        for (source, readers) in links.readers().into_iter().enumerate() {
            for (reader, input) in readers.into_iter().filter(|&(reader, _)| placement.crosses(source, reader)) {
                crossings.entry((source, links.inputs[reader][input].output)).or_default().push((reader, input));
            }
        }

        let mut node_names = Names::of(&self.nodes);
        let tensors: Vec<_> =
            crossings.keys().map(|&(node, output)| self.leaving(node, output, &mut node_names)).try_collect()?;
        let mut infos = self.describe(&[results, &tensors].concat())?.into_iter();
        let mut keys = Names::default();
        let mut inputs = declared.inputs.iter().map(|(key, info)| (keys.fresh(key), info.clone())).collect_vec();
        let result_keys = declared.outputs.keys().map(|key| keys.fresh(key)).collect_vec();
        let mut outputs = BTreeMap::<_, Vec<_>>::new();
        for (result, key, info) in izip!(results, &result_keys, &mut infos) {
            outputs.entry(step(links.find(result)?.0)?).or_default().push((key.clone(), info));
        }
        for (((source, output), readers), tensor, info) in izip!(crossings, tensors, infos) {
            let key = keys.fresh(&key_for(&tensor));
            let name = node_names.fresh(&format!("inputs/{key}"));
            let sizes = shape_from_proto(&info.tensor_shape.clone().unwrap_or_default())?;
            self.nodes.push(nodes::placeholder(&name, info.dtype, sizes.as_deref()));
            for (reader, input) in readers {
                self.nodes[reader].input[input] = if output.is_some() { name.clone() } else { format!("^{name}") };
            }
            inputs.push((
                key.clone(),
                TensorInfo { encoding: Some(Encoding::Name(format!("{name}:0"))), ..info.clone() },
            ));
            outputs.entry(step(source)?).or_default().push((key, info));
        }
        Ok(Rewired { inputs, outputs, result_keys })
    }

    /// The tensor that stands for an output. For a control edge that is a new one, which waits for the node.
    fn leaving(&mut self, node: usize, output: Option<usize>, names: &mut Names) -> Result<String> {
        let own = &self.nodes[node].name;
        if let Some(output) = output {
            return Ok(tensor_name(own, output));
        }
        let name = names.fresh(&format!("{own}/done"));
        let mut token = nodes::constant(&name, &Tensor::scalar(true))?;
        token.input.push(format!("^{own}"));
        self.nodes.push(token);
        Ok(name)
    }
}
