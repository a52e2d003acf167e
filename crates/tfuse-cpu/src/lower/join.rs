//! Concatenation and padding: each part is written to its place in the whole.

use super::program::Epilogue;
use super::{Lowering, View};
use crate::kernels::program::Action;
use itertools::izip;
use rustc_hash::FxHashMap;
use tfuse_ir::{Node, Op, Range, Value};
use tfuse_tensor::{Dim, Result};

impl Lowering<'_, '_, '_> {
    /// `nodes` holds the clusters that compute parts in place.
    pub(super) fn join(&mut self, join: &Node, nodes: &[&Node], whole: &View) -> Result<()> {
        let producers: FxHashMap<Value, &Node> = nodes.iter().map(|&node| (node.outputs[0], node)).collect();
        let write = |lowering: &mut Self, part: Value, place: View| match producers.get(&part) {
            Some(cluster) => lowering.cluster(cluster, &[place]),
            None => lowering.view(part).and_then(|part| lowering.copy(&part, &place)),
        };
        if let Op::Pad(amounts) = &join.op {
            let (inner, filler) = (self.function.ty(join.inputs[0]).dims()?, self.view(join.inputs[1])?);
            let ranges = izip!(amounts, inner.iter()).map(|([before, _], size)| Range::new(before, size));
            let place = self.fill_around(whole, ranges, Some(&filler))?;
            return write(self, join.inputs[0], place);
        }
        let Op::Concat(axis) = join.op else { unreachable!("a join is a Pad or a Concat") };
        let mut start = Dim::ZERO;
        for &part in &join.inputs {
            let size = &self.function.ty(part).dims()?[axis];
            write(self, part, whole.with(whole.layout.sliced_axis(axis, Range::new(&start, size))))?;
            start = start + size;
        }
        Ok(())
    }

    /// Fills all that lies outside the ranges with a scalar, or with zeros. Returns the inside.
    pub(super) fn fill_around(
        &mut self,
        whole: &View,
        ranges: impl Iterator<Item = Range>,
        filler: Option<&View>,
    ) -> Result<View> {
        let mut inside = whole.layout.clone();
        for (axis, range) in ranges.enumerate() {
            let end = &range.start + &range.size;
            for margin in [Range::new(0, &range.start), Range::new(&end, &inside.shape[axis] - &end)] {
                if !margin.size.is(0) {
                    let fill =
                        Epilogue::single(&whole.with(inside.sliced_axis(axis, margin)), |epilogue| match filler {
                            Some(filler) => epilogue.load(filler),
                            None => epilogue.push(Action::Constant { bits: 0 }, Vec::new(), whole.dtype),
                        });
                    self.map(fill, &[], None)?;
                }
            }
            inside = inside.sliced_axis(axis, range);
        }
        Ok(whole.with(inside))
    }
}
