//! Changing nodes' attributes and devices in place.

use crate::attributes::{kind_of, parse};
use crate::body::Links;
use crate::check::Faults;
use crate::document::{Document, Ops};
use crate::nodes::{self, INFERRED_SHAPES, Node, attribute};
use crate::pattern::Pattern;
use crate::signatures::tensors_of;
use anyhow::{Context, Result, bail, ensure};
use itertools::{Itertools, izip};
use rustc_hash::FxHashSet;
use tfuse_format::proto::tensor_info::Encoding;
use tfuse_tf::functions_named_by;

impl Document {
    /// Sets each attribute, or with no value clears it, on the nodes that its pattern matches by then.
    /// `device` stands for a node's device.
    pub fn set_all(&mut self, changes: &[(Pattern, String, Option<String>)], known: &Faults) -> Result<()> {
        let ops = self.ops();
        let mut changed = self.bodies().map(|(_, nodes)| vec![false; nodes.len()]).collect_vec();
        for (pattern, name, value) in changes {
            let marks = self.bodies().flat_map(|(_, nodes)| pattern.marks(nodes, &ops)).collect_vec();
            let count = marks.iter().filter(|&&is_match| is_match).count();
            ensure!(count > 0, "no node matches '{pattern}'");
            let nodes = izip!(self.bodies_mut().flatten(), changed.iter_mut().flatten(), marks);
            for (node, is_changed, _) in nodes.filter(|(.., is_match)| *is_match) {
                change(node, &ops, name, value.as_deref())
                    .with_context(|| format!("node '{}' ({})", node.name, node.op))?;
                *is_changed |= !name.starts_with('_') && name != "device";
            }
            self.notes
                .push(format!("'{name}' is {} on {count} node(s)", if value.is_some() { "set" } else { "cleared" }));
        }
        if changed.iter().flatten().any(|&is_changed| is_changed) {
            self.check(known)?;
            self.refresh_shapes(changed)?;
        }
        Ok(())
    }

    /// The shapes that were recorded after some changed nodes may no longer hold.
    fn refresh_shapes(&mut self, mut changed: Vec<Vec<bool>>) -> Result<()> {
        let ops = self.ops();
        loop {
            let bodies = || izip!(self.bodies(), &changed);
            let functions: FxHashSet<_> = bodies().filter(|(_, it)| it.contains(&true)).flat_map(|it| it.0.0).collect();
            let calls_one = |node: &Node| functions_named_by(node).any(|name| functions.contains(name));
            let spread = |((_, nodes), marks): ((_, &[Node]), &Vec<bool>)| {
                Links::new(nodes, &ops).downstream((0..nodes.len()).filter(|&it| marks[it] || calls_one(&nodes[it])))
            };
            let more = bodies().map(spread).collect_vec();
            if more == std::mem::replace(&mut changed, more.clone()) {
                break;
            }
        }
        for (node, _) in izip!(self.bodies_mut().flatten(), changed.iter().flatten()).filter(|(_, changed)| **changed) {
            node.attr.remove(INFERRED_SHAPES);
        }

        let links = Links::new(&self.nodes, &ops);
        let is_stale = |tensor: &String| {
            let has_outputs = |node: usize| ops.outputs(&self.nodes[node]).is_some_and(|slots| !slots.is_empty());
            links.find(tensor).is_ok_and(|(node, _)| changed[0][node] && has_outputs(node))
        };
        let stale = self.signature_tensors().into_iter().filter(is_stale).unique().collect_vec();
        let fresh = self.describe(&stale)?;
        for signature in self.meta.signature_def.values_mut() {
            let infos = signature.inputs.values_mut().chain(signature.outputs.values_mut());
            for info in infos.filter(|info| matches!(info.encoding, Some(Encoding::Name(_)))) {
                if let Some(position) = stale.iter().position(|tensor| tensors_of(info).contains(tensor)) {
                    (info.dtype, info.tensor_shape) = (fresh[position].dtype, fresh[position].tensor_shape.clone());
                }
            }
        }
        Ok(())
    }
}

fn change(node: &mut Node, ops: &Ops, name: &str, text: Option<&str>) -> Result<()> {
    if name == "device" {
        let is_part =
            |part: &str| part.split_once(':').is_some_and(|(key, value)| !key.is_empty() && !value.is_empty());
        let is_device = text.is_none_or(|text| text.split('/').filter(|part| !part.is_empty()).all(is_part));
        ensure!(is_device, "a device has the form /job:NAME/task:0/device:CPU:0, or some of those parts");
        node.device = text.unwrap_or_default().to_owned();
        return Ok(());
    }
    let (declared, old) = (ops.get(&node.op).map(|signature| &signature.attr), attribute(node, name));
    let kind = declared.and_then(|declared| declared.iter().find(|it| it.name == name)).map(|it| it.r#type.clone());
    if let (Some(declared), None, None, false) = (declared, &kind, old, name.starts_with('_')) {
        bail!("the op has no attribute '{name}'; it has [{}]", declared.iter().map(|it| &it.name).format(", "));
    }
    let Some(text) = text else {
        node.attr.remove(name);
        return Ok(());
    };
    let value = match kind.or_else(|| old.map(kind_of)) {
        Some(kind) => parse(&kind, text, old).with_context(|| format!("attribute '{name}'"))?,
        None => ["bool", "int", "float"]
            .iter()
            .find_map(|it| parse(it, text, None).ok())
            .map_or_else(|| parse("string", text, None), Ok)?,
    };
    nodes::set(node, name, value);
    Ok(())
}
