//! Host ops that combine rows at places that are data. Nearly all come down to reducing segments.

use super::Lowering;
use crate::graph::{Builtin, Field, Id, Slot};
use itertools::Itertools;
use tfuse_host::scatter::{Combine, ScatterNd, StitchOrder};
use tfuse_host::search::{Batching, Bincount};
use tfuse_host::segments::{Divisor, GatheredSegments, SortedSegments, UnsortedSegments};
use tfuse_host::sparse::SparseToDense;
use tfuse_ir::{HostOp, Node, Shared};
use tfuse_tensor::{DType, Dim};

impl Lowering<'_> {
    pub(super) fn scatter_op(&self, node: &Node, host: &Shared<dyn HostOp>) -> Option<Id> {
        let (inputs, output) = (self.ids(&node.inputs), self.slot(*node.outputs.first()?));
        Some(if let Some(&UnsortedSegments { combine }) = host.downcast() {
            self.segments(combine, inputs[0], inputs[1], inputs[2], output)?
        } else if let Some(&SortedSegments { combine: Combine::Add, divisor }) = host.downcast() {
            self.segment_sums(divisor, inputs[0], inputs[1], self.count_of(inputs[1]), output)?
        } else if let Some(&GatheredSegments { divisor }) = host.downcast() {
            let count = inputs.get(3).copied().unwrap_or_else(|| self.count_of(inputs[2]));
            self.segment_sums(divisor, self.gather(inputs[0], inputs[1], 0), inputs[2], count, output)?
        } else if let Some(StitchOrder) = host.downcast() {
            let last = self.last_places(inputs[0], self.count_of(inputs[0]))?;
            self.select(self.less(last, 0.0), self.axis_size(inputs[0], 0), last)
        } else if let Some(&Bincount { batching: Batching::None | Batching::Dense, binary }) = host.downcast() {
            self.bincount(&inputs, binary, output)?
        } else if let Some(&ScatterNd { combine, skip_bad: false }) = host.downcast() {
            self.scatter(combine, node)?
        } else if let Some(SparseToDense { .. }) = host.downcast() {
            let operands = [self.cast(inputs[0], DType::I32), self.cast(inputs[1], DType::I32), inputs[2], inputs[3]];
            self.op(Builtin::SparseToDense, &operands, vec![(0, Field::flag(false))], output)
        } else {
            return None;
        })
    }

    /// Where in a vector each number below `count` occurs last, or a negative number.
    fn last_places(&self, ids: Id, count: Id) -> Option<Id> {
        let output = Slot::new(DType::I32, Some(vec![None]));
        self.segments(Combine::MaxOrUpdate, self.iota(self.axis_size(ids, 0)), ids, count, output)
    }

    /// Sees the tensor as rows, one for each place that an index can name.
    fn scatter(&self, combine: Combine, node: &Node) -> Option<Id> {
        let (dims, inputs) = (self.dims(node.inputs[0]).ok()?, self.ids(&node.inputs));
        let (depth, picks) = self.dims(node.inputs[1]).ok()?.split_last().filter(|(_, picks)| !picks.is_empty())?;
        let (outer, inner) = dims.split_at_checked(depth.as_size().filter(|&depth| depth > 0)?)?;
        let [places, width, picks] = [outer, inner, picks].map(|dims| dims.iter().product::<Dim>());
        let strides = (1..=outer.len()).map(|next| outer[next..].iter().product()).collect_vec();
        let indices = self.reshape_as(self.cast(inputs[1], DType::I32), &[picks.clone(), depth.clone()]);
        let ids = self.flatten(self.reduce(Builtin::Sum, self.mul(indices, self.size_vector(&strides)), &[1]));
        let (count, rows) = (self.size(&places), self.reshape_as(inputs[0], &[places, width.clone()]));
        let updates = self.reshape_as(inputs[2], &[picks, width]);
        let totals = |combine| self.segments(combine, updates, ids, count, self.like(rows));
        let changed = match combine {
            Combine::Update => {
                let last = self.last_places(ids, count)?;
                let sources = self.select(self.less(last, 0.0), self.iota(count), self.add(last, count));
                self.gather(self.concat(&[rows, updates], 0), sources, 0)
            }
            Combine::Add => self.add(rows, totals(Combine::Add)?),
            Combine::Sub => self.sub(rows, totals(Combine::Add)?),
            Combine::Min => self.min(rows, totals(Combine::MinOrUpdate)?),
            Combine::Max => self.max(rows, totals(Combine::MaxOrUpdate)?),
            _ => return None,
        };
        Some(self.reshape_as(changed, dims))
    }

    /// One more than the greatest of some numbers, or 0 for none.
    fn count_of(&self, ids: Id) -> Id {
        let ids = self.concat(&[self.cast(self.flatten(ids), DType::I32), self.ints([-1])], 0);
        self.add(self.reduce(Builtin::ReduceMax, ids, &[0]), 1.0)
    }

    fn segments(&self, combine: Combine, data: Id, ids: Id, count: Id, output: Slot) -> Option<Id> {
        let builtin = match combine {
            Combine::Add => Builtin::SegmentSum,
            Combine::Mul => Builtin::SegmentProduct,
            Combine::MinOrUpdate => Builtin::SegmentMin,
            Combine::MaxOrUpdate => Builtin::SegmentMax,
            _ => return None,
        };
        let operands = [data, self.cast(ids, DType::I32), self.as_size(count)];
        (!self.sizes(ids).is_empty()).then(|| self.op(builtin, &operands, Vec::new(), output))
    }

    fn segment_sums(&self, divisor: Divisor, data: Id, ids: Id, count: Id, output: Slot) -> Option<Id> {
        let (column, dtype) = ([None].into_iter().pad_using(output.rank(), |_| Some(1)).collect_vec(), output.dtype);
        let sums = self.segments(Combine::Add, data, ids, count, output)?;
        let ones = self.broadcast(self.scalar(dtype, 1.0), self.shape_of(ids));
        let terms = self.segments(Combine::Add, ones, ids, count, Slot::new(dtype, Some(vec![None])))?;
        let terms = self.reshape(self.max(terms, 1.0), &column);
        Some(match divisor {
            Divisor::One => sums,
            Divisor::Count => self.div(sums, terms),
            Divisor::RootOfCount => self.div(sums, self.unary(Builtin::Sqrt, terms)),
        })
    }

    /// Only without weights, and for values that are all counted together.
    fn bincount(&self, inputs: &[Id], binary: bool, output: Slot) -> Option<Id> {
        let &[values, weights, size] = inputs else { return None };
        if output.rank() != 1 || !self.sizes(weights).contains(&Some(0)) {
            return None;
        }
        let (values, size) = (self.flatten(values), self.reshape(size, &[]));
        let ids = self.select(self.less(values, size), values, -1.0);
        let ones = self.broadcast(self.scalar(DType::I32, 1.0), self.shape_of(ids));
        let counts = self.segments(Combine::Add, ones, ids, size, Slot::new(DType::I32, output.shape))?;
        Some(if binary { self.min(counts, 1.0) } else { counts })
    }
}
