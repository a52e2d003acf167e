//! The loops of maps, reductions, gathers and copies.

use super::arguments::{Arguments, Work};
use super::program::Epilogue;
use super::{Lowering, View};
use crate::kernels::map::{Lookup, Map, UNROLL, Vectors};
use crate::kernels::program::Action;
use itertools::{Itertools, izip};
use tfuse_ir::{Node, runs};
use tfuse_runtime::Argument;
use tfuse_tensor::{DType, Dim, Result};

/// The elements of one long row that make a task.
const CHUNK: usize = 2048;

/// In a row this short each pass waits for the last one's total, so several rows go together. On Zen 5 that made a
/// softmax of 8 vectors 1.6 times as fast, and left rows of 16 and 24 level.
const MAX_WAITING_VECTORS: usize = 12;

/// The operand that a gather reads, and its indices repeated to the cluster's shape.
pub struct Gathered {
    operand: usize,
    indices: View,
    /// The size and stride of the axis that the indices select from.
    axis: (Dim, Dim),
}

/// One loop: its length, and each view's stride along it.
struct Axis {
    size: Dim,
    strides: Vec<Dim>,
}

/// The fewest loops that run through the given axes of all the views.
fn merged_axes(shape: &[Dim], views: &[&View], axes: impl Iterator<Item = usize>) -> Vec<Axis> {
    let axis = |axis: usize| Axis {
        size: shape[axis].clone(),
        strides: views.iter().map(|view| view.layout.strides[axis].clone()).collect(),
    };
    let merge = |outer: Axis, inner: Axis| {
        if izip!(&outer.strides, &inner.strides).all(|(outer, stride)| *outer == stride * &inner.size) {
            Ok(Axis { size: outer.size * inner.size, strides: inner.strides })
        } else {
            Err((outer, inner))
        }
    };
    axes.map(axis).filter(|axis| !axis.size.is(1)).coalesce(merge).collect()
}

impl Lowering<'_, '_, '_> {
    pub(super) fn copy(&mut self, from: &View, to: &View) -> Result<()> {
        let walk = |view: &View| (view.buffer, view.layout.offset.clone(), runs(view.shape(), &view.layout.strides));
        let is_in_place = from.shape() == to.shape() && walk(from) == walk(to);
        if is_in_place { Ok(()) } else { self.map(Epilogue::single(to, |epilogue| epilogue.load(from)), &[], None) }
    }

    pub(super) fn gather(&mut self, node: &Node, axis: usize, mut epilogue: Epilogue) -> Result<()> {
        let (table, indices) = (self.view(node.inputs[0])?, self.view(node.inputs[1])?);
        let repeated = |axes: &[(Dim, Dim)]| axes.iter().map(|(size, _)| (size.clone(), Dim::ZERO)).collect_vec();
        let (table_axes, index_axes) = (table.axes(), indices.axes());
        let (before, after) = (&table_axes[..axis], &table_axes[axis + 1..]);
        let operand = epilogue.operand(&table.with_axes([before, &repeated(&index_axes), after].concat()));
        let anchors = epilogue.program.steps.iter_mut().filter(|step| step.action == Action::Anchor);
        anchors.for_each(|step| step.action = Action::Load(operand));
        let indices = indices.with_axes([repeated(before), index_axes, repeated(after)].concat());
        self.map(epilogue, &[], Some(Gathered { operand, indices, axis: table_axes[axis].clone() }))
    }

    pub(super) fn map(&mut self, epilogue: Epilogue, reduced_axes: &[usize], gathered: Option<Gathered>) -> Result<()> {
        let Epilogue { program, operands, shape } = epilogue;
        let views = operands.iter().chain(gathered.iter().map(|gathered| &gathered.indices)).collect_vec();
        let mut kept = merged_axes(&shape, &views, (0..shape.len()).filter(|axis| !reduced_axes.contains(axis)));
        let reduced = merged_axes(&shape, &views, reduced_axes.iter().copied());

        let lanes = self.segment.isa().lanes(program.width);
        let last_is_reduced =
            shape.iter().rposition(|size| !size.is(1)).is_some_and(|axis| reduced_axes.contains(&axis));
        // Short rows would leave most lanes empty. Bytes can only be read along the last axis.
        let row: Dim = reduced.iter().map(|axis| &axis.size).product();
        let is_short = row.as_size().is_some_and(|size| size <= lanes / 2);
        let can_cross_rows = !kept.is_empty() && views.iter().all(|view| view.dtype.size() > 1);
        let vectors = if last_is_reduced && !(is_short && can_cross_rows) {
            let waits = row.as_size().is_some_and(|size| size <= MAX_WAITING_VECTORS * lanes);
            let divides = |&rows: &usize| kept.last().is_some_and(|axis| axis.size.exact_div(&rows.into()).is_some());
            Vectors::Reduced { rows: [UNROLL, 2].into_iter().find(divides).filter(|_| waits).unwrap_or(1) }
        } else {
            if kept.last().is_none_or(|axis| gathered.is_some() && !axis.strides[operands.len()].is(0)) {
                kept.push(Axis { size: Dim::ONE, strides: vec![Dim::ZERO; views.len()] });
            }
            let chunk = if reduced.is_empty() || is_short { CHUNK } else { lanes * UNROLL };
            let is_long = kept[kept.len() - 1].size.as_size().is_none_or(|length| length > chunk);
            Vectors::Kept { chunk: is_long.then_some(chunk) }
        };

        let mut arguments = Arguments::default();
        let looped = |index: usize| {
            let own = |axis: &Axis| (axis.size.clone(), axis.strides[index].clone());
            // A reduction of nothing still writes its result, and may read what it repeats.
            let reduced = reduced.iter().map(own).map(|(size, by)| (if by.is(0) { Dim::ONE } else { size }, by));
            views[index].with_axes(kept.iter().map(own).chain(reduced))
        };
        let mut accesses = Vec::new();
        for index in 0..operands.len() {
            let mut view = looped(index);
            // The axis that indices select from is no loop, but is part of what the kernel may touch.
            if let Some(gathered) = gathered.as_ref().filter(|gathered| gathered.operand == index) {
                view = view.with_axes(view.axes().into_iter().chain([gathered.axis.clone()]));
            }
            accesses.push(arguments.access(&view));
        }
        let lookup = gathered.as_ref().map(|gathered| Lookup {
            operand: gathered.operand,
            indices: arguments.access(&looped(operands.len())),
            are_wide: gathered.indices.dtype == DType::I64,
            stride: accesses[gathered.operand].strides.pop().expect("the selected axis was added above"),
            limit: arguments.size(&gathered.axis.0),
            fault: arguments.add(Argument::Fault),
        });
        let mut sizes = |axes: &[Axis]| axes.iter().map(|axis| arguments.size(&axis.size)).collect_vec();
        let map = Map { program, operands: accesses, kept: sizes(&kept), reduced: sizes(&reduced), vectors, lookup };

        let mut tasks = kept.iter().map(|axis| axis.size.clone()).collect_vec();
        let (in_task, rows) = match vectors {
            Vectors::Kept { chunk } => (chunk, 0),
            Vectors::Reduced { rows } => (Some(rows), rows),
        };
        if let Some(length) = tasks.last_mut() {
            *length = in_task.map_or(Dim::ONE, |count| length.ceil_div(count));
        }
        let work = Work {
            tasks: tasks.iter().product(),
            // Two instructions a cycle, and two cycles to move a vector of each operand.
            cycles: (shape.iter().product::<Dim>() * (map.program.cost() + 4 * operands.len())).floor_div(2 * lanes),
            scratch_bytes: row * rows * map.kept_steps().len() * map.program.width.bytes(),
            index_limit: gathered.as_ref().map(|gathered| gathered.axis.0.clone()),
            flops: shape.iter().product::<Dim>()
                * map.program.steps.iter().filter(|step| !step.inputs.is_empty()).count(),
            bytes: operands.iter().map(View::bytes).sum(),
        };
        self.launch(map, arguments, work);
        Ok(())
    }
}
