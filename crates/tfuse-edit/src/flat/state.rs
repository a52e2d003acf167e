//! Moving a model's state from its checkpoint and its assets into its graph.

use super::freeze::Carried;
use crate::body::Names;
use crate::document::Document;
use crate::nodes::{self, RESOURCE, attribute, data_inputs, is_table, is_variable};
use anyhow::{Context, Result, bail};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_format::dtype_to_proto;
use tfuse_format::proto::attr_value::Value;
use tfuse_format::proto::tensor_info::Encoding;
use tfuse_format::proto::{SignatureDef, TensorInfo};
use tfuse_tf::{Graph, INIT_SIGNATURE, Saved};

impl Document {
    /// Makes constants of the variables that nothing here writes, and returns the state that is left.
    pub(super) fn freeze(&mut self, graph: &Graph) -> Result<FxHashMap<String, Saved>> {
        let (ops, mut state, mut constant) = (self.ops(), FxHashMap::default(), FxHashMap::default());
        for node in &self.nodes {
            let slot = ops.outputs(node).and_then(|slots| slots.first().copied());
            let at_node = || format!("node '{}' ({})", node.name, node.op);
            if is_variable(node) || is_table(node) {
                let saved = graph.saved_state(node).with_context(at_node)?;
                if let (true, Some(slot), Some(&Value::Type(dtype))) =
                    (is_variable(node), slot, attribute(node, "dtype"))
                {
                    constant.insert(node.name.clone(), Carried { id: saved.id, dtype, is_ref: slot.is_ref });
                }
                state.insert(node.name.clone(), saved);
            } else if slot.is_some_and(|slot| slot.dtype == RESOURCE)
                && data_inputs(node).next().is_none()
                && node.op != "MutexV2"
            {
                bail!("{} holds state that cannot be frozen; cut it off with --feed", at_node());
            }
        }
        // A caller may feed a variable, or fetch its handle.
        let named: FxHashSet<_> = self.signature_tensors().into_iter().collect();
        constant.retain(|name, it| it.is_ref || !named.contains(&format!("{name}:0")));

        loop {
            let mut attempt = self.clone();
            let needed = attempt.read_as_constants(&constant)?;
            if needed.is_empty() {
                *self = attempt;
                break;
            }
            for (name, it) in constant.extract_if(|_, it| needed.contains_key(&it.id)).sorted() {
                self.notes.push(format!("'{name}' stays a variable, since node {} needs one", needed[&it.id]));
            }
        }
        for node in &mut self.nodes {
            if let Some((it, saved)) = constant.get(&node.name).and_then(|it| Some((it, state.remove(&node.name)?))) {
                let mut frozen = nodes::constant_as(&node.name, &saved.contents[0], it.dtype)?;
                (frozen.device, frozen.input) = (node.device.clone(), node.input.clone());
                *node = frozen;
            }
        }
        Ok(state)
    }

    /// Gives each variable and table in the graph its contents, when a SavedModel is loaded.
    pub(super) fn add_init_op(&mut self, state: &FxHashMap<String, Saved>) -> Result<()> {
        let (ops, mut names, mut added, mut fills) = (self.ops(), Names::of(&self.nodes), Vec::new(), Vec::new());
        let handles = self.nodes.iter().filter_map(|node| Some((node, state.get(&node.name)?)));
        for (handle, saved) in handles.unique_by(|(_, saved)| saved.id) {
            let (mut inputs, mut dtypes) = (vec![handle.name.clone()], Vec::new());
            for tensor in &saved.contents {
                let declared =
                    attribute(handle, "dtype").and_then(|it| if let Value::Type(it) = it { Some(*it) } else { None });
                let (name, dtype) = (names.fresh(&format!("{}/contents", handle.name)), dtype_to_proto(tensor.dtype()));
                added.push(nodes::constant_as(&name, tensor, declared.unwrap_or(dtype))?);
                dtypes.push(Value::Type(declared.unwrap_or(dtype)));
                inputs.push(name);
            }
            let name = names.fresh(&format!("{}/fill", handle.name));
            let is_ref = ops.outputs(handle).is_some_and(|slots| slots.iter().any(|slot| slot.is_ref));
            added.push(match (&dtypes[..], is_ref) {
                ([dtype], false) => nodes::new(&name, "AssignVariableOp", inputs, [("dtype", dtype.clone())]),
                ([dtype], true) => {
                    nodes::new(&name, "Assign", inputs, [("T", dtype.clone()), ("validate_shape", Value::B(false))])
                }
                _ => {
                    let op = if is_ref { "LookupTableImport" } else { "LookupTableImportV2" };
                    nodes::new(&name, op, inputs, [("Tin", dtypes[0].clone()), ("Tout", dtypes[1].clone())])
                }
            });
            fills.push(format!("^{name}"));
        }
        if fills.is_empty() {
            return Ok(());
        }
        let init = names.fresh("init");
        self.nodes.extend(added.into_iter().chain([nodes::new(&init, "NoOp", fills, [])]));
        let info = TensorInfo { encoding: Some(Encoding::Name(init)), ..TensorInfo::default() };
        let signature = SignatureDef { outputs: [(INIT_SIGNATURE.into(), info)].into(), ..SignatureDef::default() };
        self.meta.signature_def.insert(INIT_SIGNATURE.into(), signature);
        Ok(())
    }
}
