//! Lists that a scan fills, and reading them back as the tensors that they are.

use super::super::Round;
use super::analysis::scalar;
use itertools::izip;
use tfuse_eval::lists::{GatherItems, Reserve, ScatterItems, SetItem, Stack};
use tfuse_ir::{Function, Node, Op, Range, Value};
use tfuse_tensor::{DType, Dim, Result};

/// A new list of which each trip sets one element, and which the loop does not read.
pub struct FilledList {
    pub item: Value,
    length: Dim,
    /// Whether each trip overwrites the only element, rather than set its own.
    keeps_last: bool,
    has_known_shape: bool,
}

/// What a filled list holds.
#[derive(Clone)]
pub struct Filled {
    /// With zeros for the elements that were never set.
    rows: Value,
    /// Negative if no element tells the shape of those zeros, and the list itself does not.
    shape_margin: Dim,
}

/// Whether an `element_shape` input admits a shape, and if so whether it gives all of it.
fn admits(function: &Function, element_shape: Value, shape: &[Dim]) -> Option<bool> {
    let dims = function.known_dims(element_shape)?;
    if function.ty(element_shape).shape.as_ref()?.is_empty() {
        return dims[0].is(-1).then_some(false);
    }
    let fits = dims.len() == shape.len() && izip!(&dims, shape).all(|(dim, own)| dim.is(-1) || dim == own);
    fits.then(|| dims == shape)
}

impl FilledList {
    pub fn analyse(
        function: &Function,
        node: &Node,
        position: usize,
        uses: &[u32],
        counts_from_zero: &dyn Fn(Value) -> bool,
    ) -> Option<Self> {
        let (param, next) = (node.regions[1].params[position], node.regions[1].results[position]);
        let (SetItem { grows: false }, &[list, index, item]) = function.made_by(next)? else { return None };
        let (Reserve { dtype }, &[element_shape, length]) = function.made_by(node.inputs[position])? else {
            return None;
        };
        let (length, ty) = (scalar(function, length)?, function.ty(item));
        let keeps_last = length.is(1) && scalar(function, index) == Some(Dim::ZERO);
        let is_only_filled = list == param && uses[param.index()] == 1 && uses[next.index()] == 1;
        let has_known_shape = admits(function, element_shape, ty.shape.as_ref()?)?;
        (is_only_filled && ty.dtype == *dtype && dtype.is_plain() && (keeps_last || counts_from_zero(index)))
            .then_some(Self { item, length, keeps_last, has_known_shape })
    }
}

impl Round<'_> {
    /// Gives the loop's `output` its list, given each trip's item in `stack`.
    pub(super) fn fill(&mut self, list: &FilledList, initial: Value, stack: Value, output: Value) -> Result<()> {
        let b = self.cx.builder;
        let shape = b.shape(stack)?;
        let count = if list.keeps_last { shape[0].at_most(1) } else { shape[0].clone() };
        let set = b.slice_axis(stack, 0, Range::new(&shape[0] - &count, &count))?;
        let unset = &list.length - &count;
        b.require(
            unset.clone(),
            "cannot set {} elements of a list of {}",
            &[&count, &list.length].map(std::slice::from_ref),
        )?;
        let whole = b.host(ScatterItems, &[initial, set, b.iota(DType::I32, &count)?], self.old.ty(output).clone())?;
        let mut amounts = vec![[Dim::ZERO, Dim::ZERO]; shape.len()];
        amounts[0][1] = unset;
        let shape_margin = if list.has_known_shape { Dim::ZERO } else { count - 1 };
        self.filled.insert(output, Filled { rows: b.pad(set, amounts)?, shape_margin });
        self.rename(output, whole);
        Ok(())
    }

    /// Emits the reading of a filled list as core ops, or returns `false`.
    pub(in super::super) fn read_filled(&mut self, node: &Node) -> Result<bool> {
        let (old, b) = (self.old, self.cx.builder);
        let (Op::Host(host), [list, .., element_shape]) = (&node.op, &node.inputs[..]) else { return Ok(false) };
        let Some(Filled { rows, shape_margin }) = self.filled.get(list).cloned() else { return Ok(false) };
        let (shape, wanted) = (b.shape(rows)?, old.ty(node.outputs[0]));
        let Some(gives_shape) = admits(old, *element_shape, &shape[1..]) else { return Ok(false) };
        let indices = host.downcast::<GatherItems>().map(|_| self.new_value(node.inputs[1]));
        let count = match indices {
            Some(indices) => b.ty(indices).shape.filter(|shape| shape.len() == 1).map(|shape| shape[0].clone()),
            None => host.downcast::<Stack>().map(|_| shape[0].clone()),
        };
        let has_type = |count: Dim| {
            wanted.dtype == b.dtype(rows) && wanted.shape.as_deref() == Some(&[&[count], &shape[1..]].concat())
        };
        if !count.is_some_and(has_type) || !gives_shape && Dim::from(-1).is_at_least(&shape_margin) {
            return Ok(false);
        }
        if !gives_shape {
            b.require(shape_margin, "the list has no element to tell the shape of its elements", &[])?;
        }
        self.rename(node.outputs[0], indices.map_or(Ok(rows), |indices| b.gather(rows, indices, 0))?);
        Ok(true)
    }
}
