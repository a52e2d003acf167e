//! Look-ups in tables that never change. Each finds its key's position, and gathers the value there.

use super::Lowering;
use crate::graph::{Builtin, Id, Slot};
use itertools::{Itertools, izip};
use tfuse_host::tables::{ExportTable, Table};
use tfuse_ir::{HostOp, Node, arguments};
use tfuse_tensor::{Budget, DType, Result, Tensor, unsupported};

impl Lowering<'_> {
    pub(super) fn find_in_table(&self, node: &Node) -> Result<Id> {
        let (handle, table, address) = self.resource::<Table>(node.inputs[0])?;
        let (wanted, default) = (self.id(node.inputs[1]), self.id(node.inputs[2]));
        if !table.ty().value_shape.is_empty() || self.function.ty(node.inputs[2]).static_len() != Some(1) {
            unsupported!("builtin ops look up only scalars, with one default for all keys");
        }
        let [keys, values] = arguments(ExportTable.run(vec![handle.clone()], &Budget::with_memory(usize::MAX))?)?;
        let count = keys.len();
        let positions = if count == 0 {
            self.broadcast(self.zero(DType::I32), self.shape_of(wanted))
        } else if keys.dtype() == DType::String {
            let numbered = || Ok(vec![keys, Tensor::vector((0..count as i64).collect())]);
            let operands = [self.state.handle(self, address, numbered)?, wanted, self.scalar(DType::I64, count as f64)];
            self.op(Builtin::TableFind, &operands, Vec::new(), Slot::new(DType::I64, self.shape(wanted)))
        } else {
            self.search(&keys, wanted)?
        };
        Ok(self.gather(self.concat(&[self.constant(values), self.flatten(default)], 0), positions, 0))
    }

    /// A binary search with all its steps written out. A key that is missing gets the position after the last.
    fn search(&self, keys: &Tensor, wanted: Id) -> Result<Id> {
        let (sorted, order): (Vec<i64>, Vec<i64>) = izip!(keys.to_integers()?, 0..).sorted().unzip();
        let (count, sorted) = (keys.len(), self.constant(Tensor::from_integers(keys.dtype(), keys.shape(), sorted)?));
        let mut place = self.broadcast(self.zero(DType::I32), self.shape_of(wanted));
        for step in (0..=count.ilog2()).rev().map(|bit| 1usize << bit) {
            let further = self.min(self.add(place, step as f64), (count - 1) as f64);
            place = self.select(self.less(wanted, self.gather(sorted, further, 0)), place, further);
        }
        let is_found = self.equal(self.gather(sorted, place, 0), wanted);
        Ok(self.select(is_found, self.gather(self.ints(order), place, 0), count as f64))
    }
}
