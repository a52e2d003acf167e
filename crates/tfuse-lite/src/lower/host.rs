//! The host ops that builtin ops can compute.

use super::Lowering;
use crate::graph::{Builtin, Field, Id, Slot, type_code};
use itertools::izip;
use tfuse_host::array::{EnsureRank, Flatten, RangeLength, ShapeOf};
use tfuse_host::boxes::{Overlap, Suppression};
use tfuse_host::control::{Filler, Forget};
use tfuse_host::math::{Accumulate, ArgExtreme, Assert, CheckFinite, Scan};
use tfuse_host::random::{Distribution, Sample, Source};
use tfuse_host::scatter::PartitionOrder;
use tfuse_host::search::{Bucketize, TopK, Unique, Where};
use tfuse_ir::{HostOp, Node, Shared};
use tfuse_tensor::{DType, Result, unsupported};

type Host = Shared<dyn HostOp>;

impl Lowering<'_> {
    pub(super) fn host(&self, node: &Node, host: &Host) -> Result<Vec<Id>> {
        if let Some(kept) = host.downcast() {
            return self.kept(node, kept);
        }
        // A converted model takes its inputs to be valid.
        if host.downcast::<Assert>().is_some() || host.downcast::<CheckFinite>().is_some() {
            return Ok(Vec::new());
        }
        let single = [Self::list_op, Self::shape_op, Self::complex_op];
        if let Some(result) = single.iter().find_map(|lower| lower(self, node, host).transpose()) {
            return Ok(vec![result?]);
        }
        if let Some(results) = self.state_op(node, host)? {
            return Ok(results);
        }
        if node.inputs.iter().any(|&input| self.function.ty(input).shape.is_none()) {
            unsupported!("the rank of an input is not known before the run");
        }
        if let Some(&Suppression { overlap: Overlap::Iou, pad }) = host.downcast() {
            return self.suppress(&self.ids(&node.inputs), pad);
        }
        let found = self.search_op(node, host).or_else(|| Some(vec![self.scatter_op(node, host)?]));
        let Some(results) = found else { unsupported!("no builtin op computes it") };
        // Kernels give positions in a dtype of their own choice.
        Ok(izip!(results, &node.outputs).map(|(id, &value)| self.cast(id, self.function.ty(value).dtype)).collect())
    }

    fn shape_op(&self, node: &Node, host: &Host) -> Result<Option<Id>> {
        let inputs = self.ids(&node.inputs);
        Ok(Some(if let Some(ShapeOf { dtype }) = host.downcast() {
            self.cast(self.shape_of(inputs[0]), *dtype)
        } else if let Some(Flatten) = host.downcast() {
            self.flatten(inputs[0])
        } else if host.downcast::<EnsureRank>().is_some() || host.downcast::<Forget>().is_some() {
            inputs[0]
        } else if let Some(Filler { dtype, sizes }) = host.downcast() {
            self.broadcast(self.zero(*dtype), self.ints(sizes.iter().map(|&size| size as i64)))
        } else if let Some(Sample { distribution, dtype: DType::F32, source: Source::Fresh }) = host.downcast() {
            let builtin = match distribution {
                Distribution::Uniform => Builtin::RandomUniform,
                Distribution::Normal => Builtin::RandomNormal,
                _ => return Ok(None),
            };
            self.op(builtin, &[self.cast(inputs[0], DType::I32)], Vec::new(), self.slot(node.outputs[0]))
        } else if let Some(RangeLength) = host.downcast() {
            let steps = self.unary(Builtin::Abs, self.div(self.sub(inputs[1], inputs[0]), inputs[2]));
            self.cast(self.unary(Builtin::Ceil, steps), DType::I64)
        } else {
            return Ok(None);
        }))
    }

    fn search_op(&self, node: &Node, host: &Host) -> Option<Vec<Id>> {
        let (inputs, outputs) = (self.ids(&node.inputs), self.slots(&node.outputs));
        let positions = |output: usize| Slot::new(DType::I32, outputs[output].shape.clone());
        let (int32, &x) = (vec![(0, Field::Byte(type_code(DType::I32)))], inputs.first()?);
        Some(if let Some(&ArgExtreme { largest, axis, .. }) = host.downcast() {
            let builtin = if largest { Builtin::ArgMax } else { Builtin::ArgMin };
            vec![self.op(builtin, &[x, self.ints([axis as i64])], int32, positions(0))]
        } else if let Some(&Scan { accumulate: Accumulate::Sum, axis, exclusive, reverse }) = host.downcast() {
            let fields = vec![(0, Field::flag(exclusive)), (1, Field::flag(reverse))];
            self.op_multi(Builtin::Cumsum, &[x, self.scalar(DType::I32, axis as f64)], fields, outputs)
        } else if let Some(TopK { .. }) = host.downcast() {
            let count = self.reshape(self.as_size(inputs[1]), &[]);
            self.op_multi(Builtin::TopK, &[x, count], Vec::new(), vec![outputs[0].clone(), positions(1)])
        } else if let Some(Unique { with_counts: false, .. }) = host.downcast() {
            self.op_multi(Builtin::Unique, &[x], int32, vec![outputs[0].clone(), positions(1)])
        } else if let Some(Bucketize { boundaries }) = host.downcast() {
            self.op_multi(Builtin::Bucketize, &[x], vec![(0, Field::Floats(boundaries.clone()))], outputs)
        } else if let Some(Where) = host.downcast() {
            self.op_multi(Builtin::Where, &[self.cast(x, DType::Bool)], Vec::new(), outputs)
        } else if let Some(&PartitionOrder { count }) = host.downcast() {
            let (partitions, column) = (self.flatten(x), Slot::new(DType::I64, Some(vec![None, Some(1)])));
            let places = |part| self.op(Builtin::Where, &[self.equal(partitions, part as f64)], vec![], column.clone());
            (0..count).map(|part| self.flatten(places(part))).collect()
        } else {
            return None;
        })
    }
}
