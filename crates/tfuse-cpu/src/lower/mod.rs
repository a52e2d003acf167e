//! From a cluster to kernel launches. Schedules are chosen here, in plain Rust.

mod arguments;
mod integers;
mod join;
mod map;
mod panels;
mod product;
mod program;
mod schedule;
mod sparse;
mod window;
mod winograd;

pub(crate) use integers::{codes_for, keeps_narrow, takes_weights};
pub(crate) use schedule::{Band, Schedule};
pub(crate) use winograd::choose_winograd;

use crate::plan::{Place, SegmentBuilder};
use program::Epilogue;
use rustc_hash::FxHashMap;
use tfuse_ir::{Function, Node, Op, Strided, Value};
use tfuse_runtime::Buffer;
use tfuse_tensor::{DType, Dim, Error, Result};

/// A constant up to this size is copied to where it is aligned, and near the weights that are read with it.
const SMALL_CONSTANT_BYTES: usize = 64 << 10;

/// A tensor of this size does not stay in the second-level cache from one kernel to the next.
const STREAMED_BYTES: i64 = 256 << 10;

/// A size for a batch of one, for choices that must be made before any call.
fn usual(size: &Dim) -> i64 {
    size.substitute(&|_| Dim::ONE).as_constant().unwrap_or(0)
}

/// Elements in memory.
#[derive(Clone)]
struct View {
    buffer: Buffer,
    dtype: DType,
    layout: Strided,
    /// Whether they are unlikely to be in cache.
    is_streamed: bool,
}

impl View {
    fn new(buffer: Buffer, dtype: DType, layout: Strided) -> Self {
        Self { buffer, dtype, is_streamed: usual(&(layout.count() * dtype.size())) > STREAMED_BYTES, layout }
    }

    fn shape(&self) -> &[Dim] {
        &self.layout.shape
    }

    fn with(&self, layout: Strided) -> Self {
        Self { layout, ..*self }
    }

    /// The same first element, under other axes: pairs of a size and a stride.
    fn with_axes(&self, axes: impl IntoIterator<Item = (Dim, Dim)>) -> Self {
        let (shape, strides) = axes.into_iter().unzip();
        self.with(Strided { shape, strides, offset: self.layout.offset.clone() })
    }

    fn transposed(&self) -> Self {
        self.with_axes(self.axes().into_iter().rev())
    }

    fn axes(&self) -> Vec<(Dim, Dim)> {
        self.layout.shape.iter().cloned().zip(self.layout.strides.iter().cloned()).collect()
    }

    /// The bytes of the elements, each counted once however often it is repeated.
    fn bytes(&self) -> Dim {
        let axes = self.layout.shape.iter().zip(&self.layout.strides);
        axes.filter(|(_, stride)| !stride.is(0)).map(|(size, _)| size).product::<Dim>() * self.dtype.size()
    }

    fn last_axis_is_packed(&self) -> bool {
        self.axes().last().is_none_or(|(size, stride)| size.is(1) || stride.is(1))
    }
}

struct Lowering<'a, 's, 'f> {
    function: &'a Function,
    segment: &'a mut SegmentBuilder<'s, 'f>,
    schedule: Schedule,
    /// The results of the view ops inside the cluster.
    views: FxHashMap<Value, View>,
}

pub(crate) fn cluster(
    function: &Function,
    node: &Node,
    schedule: Schedule,
    segment: &mut SegmentBuilder,
) -> Result<()> {
    let mut lowering = Lowering { function, segment, schedule, views: FxHashMap::default() };
    let outputs = node.outputs.iter().map(|&output| lowering.view(output)).collect::<Result<Vec<_>>>()?;
    lowering.cluster(node, &outputs)
}

/// Copies a value over another, or over one position of its first axis.
pub(crate) fn copy(
    function: &Function,
    from: Value,
    to: Value,
    row: Option<&Dim>,
    segment: &mut SegmentBuilder,
) -> Result<()> {
    let mut lowering = Lowering { function, segment, schedule: Schedule::Whole, views: FxHashMap::default() };
    let (from, mut to) = (lowering.view(from)?, lowering.view(to)?);
    if let Some(row) = row {
        to = to.with(to.layout.sliced_axis(0, tfuse_ir::Range::new(row, 1)));
        to = to.with_axes(to.axes().into_iter().skip(1));
    }
    lowering.copy(&from, &to)
}

impl Lowering<'_, '_, '_> {
    fn cluster(&mut self, cluster: &Node, outputs: &[View]) -> Result<()> {
        let region = &cluster.regions[0];
        let mut nodes = Vec::new();
        for node in region.nodes.iter().map(|&id| &self.function[id]) {
            if node.op.is_view() {
                let input = self.view(node.inputs[0])?;
                let view = self.viewed(input, &node.op)?;
                self.views.insert(node.outputs[0], view);
            } else {
                nodes.push(node);
            }
        }
        let Some(&last) = nodes.last() else {
            let source = self.view(region.results[0])?;
            return self.copy(&source, &outputs[0]);
        };
        if matches!(last.op, Op::Concat(_) | Op::Pad(_)) {
            return self.join(last, &nodes, &outputs[0]);
        }
        let epilogue = Epilogue::build(self, &nodes, &region.results, outputs)?;
        let epilogue = self.scheduled(epilogue);
        let Some(anchor) = nodes.iter().find(|node| !node.op.is_elementwise()) else {
            return self.scheduled_map(epilogue, &[]);
        };
        match &anchor.op {
            Op::Reduce(_, axes) => self.scheduled_map(epilogue, axes),
            Op::Gather(axis) => self.gather(anchor, *axis, epilogue),
            Op::MatMul => self.matmul(anchor, epilogue),
            Op::Conv(conv) => self.convolution(anchor, conv, epilogue),
            Op::Pool(pooling, windows) => self.pool(anchor, *pooling, windows, epilogue),
            other => Err(Error::invalid(format_args!("no kernel computes {other:?}"))),
        }
    }

    fn scheduled_map(&mut self, epilogue: Epilogue, reduced_axes: &[usize]) -> Result<()> {
        if !self.runs_down_columns(&epilogue) {
            return self.map(epilogue, reduced_axes, None);
        }
        self.map(epilogue.transposed(), &reduced_axes.iter().rev().map(|axis| 1 - axis).collect::<Vec<_>>(), None)
    }

    /// The result of a view op, which takes a copy where the strides cannot express it.
    fn viewed(&mut self, view: View, op: &Op) -> Result<View> {
        let view = self.dense_unless(view, |view| view.layout.viewed(op).is_some())?;
        Ok(view.with(view.layout.viewed(op).expect("a dense tensor has every view")))
    }

    fn view(&mut self, value: Value) -> Result<View> {
        if let Some(view) = self.views.get(&value) {
            return Ok(view.clone());
        }
        let ty = self.function.ty(value);
        if let Some(Place { buffer, layout, is_cached }) = self.segment.place(value) {
            let mut view = View::new(buffer, ty.dtype, layout);
            view.is_streamed &= !is_cached;
            let shape = &ty.dims()?[..];
            return if view.shape() == shape { Ok(view) } else { self.viewed(view, &Op::Reshape(shape.to_vec())) };
        }
        let buffer = match self.function.constant(value).filter(|tensor| tensor.byte_size() <= SMALL_CONSTANT_BYTES) {
            Some(tensor) => {
                let bytes = tensor.bytes()?.to_vec();
                self.segment.packed(value, (), bytes.len(), move |packed| packed.copy_from_slice(&bytes))
            }
            None => self.segment.buffer(value),
        };
        Ok(View::new(buffer, ty.dtype, Strided::dense(ty.dims()?)))
    }

    fn temporary(&mut self, dtype: DType, shape: &[Dim]) -> View {
        let layout = Strided::dense(shape);
        View::new(self.segment.temporary(layout.count() * dtype.size()), dtype, layout)
    }

    /// The view itself if it suits, or else a dense copy.
    fn dense_unless(&mut self, view: View, suits: impl FnOnce(&View) -> bool) -> Result<View> {
        if suits(&view) {
            return Ok(view);
        }
        let dense = self.temporary(view.dtype, view.shape());
        self.copy(&view, &dense)?;
        Ok(dense)
    }
}
