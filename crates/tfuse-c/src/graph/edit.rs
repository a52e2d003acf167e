//! Changes to nodes that are already in a graph.

use super::{Nodes, Operation, Port, Source};
use crate::error::{Result, ensure};
use crate::signature::blame;
use tfuse_format::proto::AttrValue;

impl Nodes {
    /// Makes an input read another tensor.
    pub fn rewire(&mut self, input: &Port, tensor: &Port) -> Result<()> {
        let (node, position, source) = (self.id(&input.operation)?, input.input()?, self.source(tensor)?);
        let (wanted, given) = (input.operation.types.inputs[position], self.dtype(source));
        ensure!(
            wanted.accepts(given),
            "input {position} of node '{}' must be {wanted}, not {given}",
            input.operation.name
        );
        let old = self.all[node].inputs[position];
        let shape = self.known(source).shape;
        self.known(old).merge_shape(&shape)?;
        self.connect(node, position, source);
        Ok(())
    }

    pub(super) fn connect(&mut self, node: usize, input: usize, source: Source) {
        let old = std::mem::replace(&mut self.all[node].inputs[input], source);
        self.all[old.node].consumers.entry(old.output).or_default().retain(|&reader| reader != (node, input));
        self.all[source.node].consumers.entry(source.output).or_default().push((node, input));
    }

    pub fn add_control(&mut self, operation: &Operation, before: &Operation) -> Result<()> {
        let (node, before) = (self.id(operation)?, self.id(before)?);
        if !self.all[node].controls.contains(&before) {
            self.all[node].controls.push(before);
            self.all[before].followers.push(node);
        }
        Ok(())
    }

    pub fn clear_controls(&mut self, operation: &Operation) -> Result<()> {
        let node = self.id(operation)?;
        for before in std::mem::take(&mut self.all[node].controls) {
            self.all[before].followers.retain(|&follower| follower != node);
        }
        Ok(())
    }

    /// Sets or removes an attribute. The node's inputs and outputs must stay as they are.
    pub fn set_attr(&mut self, operation: &Operation, name: &str, value: Option<AttrValue>) -> Result<()> {
        let id = self.id(operation)?;
        let mut def = self.all[id].def.clone();
        match value {
            Some(value) => def.attr.insert(name.to_owned(), value),
            None => def.attr.remove(name),
        };
        let types =
            operation.signature.complete(&mut def, self.versions.producer).map_err(|error| blame(&def, error))?;
        let is_same = types.inputs == operation.types.inputs && types.outputs == operation.types.outputs;
        ensure!(is_same, "attribute '{name}' would change the dtypes of node '{}'", operation.name);
        (self.all[id].def, self.all[id].known) = (def, None);
        Ok(())
    }
}
