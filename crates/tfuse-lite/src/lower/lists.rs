//! Lists, as tensors with a row for each element.
//!
//! Until the shape of its elements is known, a list is a vector of zeros, which tells only its length and dtype.

use super::Lowering;
use crate::graph::{Id, Slot};
use itertools::chain;
use tfuse_eval::lists::{
    EmptyList, GatherItems, GetItem, ListFromTensor, ListLength, PushBack, Reserve, ScatterItems, SetItem, Stack,
};
use tfuse_ir::{Contents, HostOp, Node, Op, Shared, Value};
use tfuse_tensor::{DType, Dim, Result, unsupported};

impl Lowering<'_> {
    fn is_unshaped(&self, list: Value) -> bool {
        self.function.ty(list).contents == Contents::Nothing
    }

    fn element_dims(&self, list: Value) -> Result<Vec<Dim>> {
        let dims = self.function.ty(list).contents.shape().and_then(|dims| dims.iter().cloned().collect());
        dims.map_or_else(|| unsupported!("the elements of a list may differ in shape"), Ok)
    }

    fn zero_rows(&self, dtype: DType, length: Id, dims: &[Dim]) -> Id {
        let shape = if dims.is_empty() { length } else { self.concat(&[length, self.size_vector(dims)], 0) };
        let rows = self.broadcast(self.zero(dtype), shape);
        let sizes = chain([self.sizes(rows)[0]], dims.iter().map(Dim::as_size)).collect();
        self.edit(rows, |slot| slot.shape = Some(sizes));
        rows
    }

    /// A list's tensor, with rows of the given shape.
    fn rows(&self, list: Value, dims: &[Dim]) -> Result<Id> {
        let id = self.id(list);
        if self.sizes(id).len() != 1 + if self.is_unshaped(list) { 0 } else { dims.len() } {
            unsupported!("builtin ops cannot make the list that it takes");
        }
        Ok(if self.is_unshaped(list) { self.zero_rows(self.dtype(id), self.axis_size(id, 0), dims) } else { id })
    }

    /// A value's tensor, in the form that another value of a wider type has.
    pub(super) fn as_type_of(&self, value: Value, target: Value) -> Result<Id> {
        if self.function.ty(target).dtype != DType::Variant || self.is_unshaped(target) {
            return Ok(self.id(value));
        }
        let id = self.id(value);
        // The list may be one that nothing reads.
        let rows = self.element_dims(target).and_then(|dims| self.rows(value, &dims));
        Ok(rows.unwrap_or_else(|cause| self.fault(cause, &[id], self.like(id))))
    }

    pub(super) fn list_slot(&self, list: Value, example: Id) -> Slot {
        let inner = self.element_dims(list).unwrap_or_default();
        self.resized(example, chain([None], inner.iter().map(Dim::as_size)).collect())
    }

    pub(super) fn list_op(&self, node: &Node, host: &Shared<dyn HostOp>) -> Result<Option<Id>> {
        let (Some(&output), inputs) = (node.outputs.first(), self.ids(&node.inputs)) else { return Ok(None) };
        let new_list = |dtype, length| {
            let dims = if self.is_unshaped(output) { Vec::new() } else { self.element_dims(output)? };
            Ok(self.zero_rows(dtype, length, &dims))
        };
        let changed = || self.rows(node.inputs[0], &self.element_dims(output)?);
        let read = |outer: usize| {
            let list = node.inputs[0];
            let dims =
                if self.is_unshaped(list) { self.dims(output)?[outer..].to_vec() } else { self.element_dims(list)? };
            self.rows(list, &dims)
        };
        let result = if let Some(Reserve { dtype }) = host.downcast() {
            new_list(*dtype, self.as_size(inputs[1]))?
        } else if let Some(EmptyList { dtype }) = host.downcast() {
            new_list(*dtype, self.ints([0]))?
        } else if let Some(ListFromTensor) = host.downcast() {
            inputs[0]
        } else if let Some(SetItem { grows }) = host.downcast() {
            let (rows, index) = (changed()?, self.as_size(inputs[1]));
            let rows = if *grows { self.lengthened(rows, self.add(index, 1.0)) } else { rows };
            self.with_rows(rows, index, self.with_leading_axis(inputs[2]))
        } else if let Some(PushBack) = host.downcast() {
            self.concat(&[changed()?, self.with_leading_axis(inputs[1])], 0)
        } else if let Some(ScatterItems) = host.downcast() {
            if !self.counts_up(node.inputs[2]) {
                unsupported!("builtin ops fill a list only from its start, in order");
            }
            self.with_rows(self.lengthened(changed()?, self.axis_size(inputs[1], 0)), self.ints([0]), inputs[1])
        } else if let Some(GetItem { .. }) = host.downcast() {
            self.gather(read(0)?, inputs[1], 0)
        } else if let Some(GatherItems { .. }) = host.downcast() {
            self.gather(read(1)?, self.flatten(inputs[1]), 0)
        } else if let Some(Stack { .. }) = host.downcast() {
            read(1)?
        } else if let Some(ListLength) = host.downcast() {
            let rows = self.rows(node.inputs[0], &self.element_dims(node.inputs[0]).unwrap_or_default())?;
            self.reshape(self.axis_size(rows, 0), &[])
        } else {
            return Ok(None);
        };
        Ok(Some(result))
    }

    fn counts_up(&self, indices: Value) -> bool {
        let is_iota = matches!(self.producer(indices), Some((Op::Iota(..), _)));
        is_iota
            || self.function.known_dims(indices).is_some_and(|dims| dims.iter().zip(0..).all(|(dim, at)| dim.is(at)))
    }

    /// With rows of zeros after its own, up to a length.
    fn lengthened(&self, rows: Id, length: Id) -> Id {
        let mut amounts = vec![self.ints([0]); 2 * self.sizes(rows).len()];
        amounts[1] = self.max(self.sub(length, self.axis_size(rows, 0)), 0.0);
        self.pad(rows, &amounts, self.zero(self.dtype(rows)))
    }
}
