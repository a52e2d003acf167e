//! A value that goes into a concatenation lies in it from the start, and its other readers find it there.

use super::{Home, Place, Planner};
use rustc_hash::{FxHashMap, FxHashSet};
use tfuse_ir::{Node, NodeId, Op, Range, Strided, Value};
use tfuse_runtime::Storage;
use tfuse_tensor::{Dim, Result};

/// Where a value goes.
pub(super) struct Destination {
    whole: Value,
    axis: usize,
    start: Dim,
}

impl Planner<'_> {
    /// Finds the parts that only these nodes use, which will share a segment.
    pub(super) fn find_destinations(&mut self, nodes: &[NodeId]) -> Result<()> {
        let function = self.function;
        let clusters = || nodes.iter().map(|&id| &function[id]).filter(|node| node.op == Op::Cluster);
        let made: FxHashSet<Value> = clusters().flat_map(|node| &node.outputs).copied().collect();
        let mut uses = FxHashMap::<Value, u32>::default();
        clusters().for_each(|node| function.for_each_use(node, &mut |value| *uses.entry(value).or_default() += 1));
        for cluster in clusters() {
            let last = cluster.regions[0].nodes.last().map(|&id| &function[id]);
            let Some(&Node { op: Op::Concat(axis), ref inputs, .. }) = last else { continue };
            // Blocks of rows need each row to lie at a multiple of a constant.
            let shape = function.ty(cluster.outputs[0]).dims()?;
            if axis == 0 || shape[axis].as_constant().is_none() {
                continue;
            }
            let mut start = Dim::ZERO;
            for &part in inputs {
                if made.contains(&part) && uses[&part] == self.uses[part.index()] {
                    let destination = Destination { whole: cluster.outputs[0], axis, start: start.clone() };
                    self.parts.destinations.entry(part).or_insert(destination);
                }
                start = start + &function.ty(part).dims()?[axis];
            }
        }
        Ok(())
    }

    /// Places a value in its concatenation if it has one, and that in its own, and so on.
    pub(super) fn place_in_whole(&mut self, mut value: Value) -> Result<()> {
        let (function, mut parts) = (self.function, Vec::new());
        while let Some(destination) = self.parts.destinations.remove(&value) {
            parts.push((std::mem::replace(&mut value, destination.whole), destination));
        }
        if parts.is_empty() {
            return Ok(());
        }
        let mut place = match self.parts.places.get(&value) {
            Some(place) => place.clone(),
            None => {
                let (ty, segment) = (function.ty(value), self.parts.segments.len() - 1);
                let layout = Strided::dense(ty.dims()?);
                let buffer = self.add_buffer(Storage::Inner { bytes: layout.count() * ty.dtype.size() });
                self.parts.homes.insert(value, Home::Inside { segment, buffer });
                let place = Place { buffer, layout, is_cached: false };
                self.parts.places.insert(value, place.clone());
                place
            }
        };
        for (part, Destination { axis, start, .. }) in parts.into_iter().rev() {
            place.layout = place.layout.sliced_axis(axis, Range::new(start, &function.ty(part).dims()?[axis]));
            self.parts.places.insert(part, place.clone());
        }
        Ok(())
    }
}
