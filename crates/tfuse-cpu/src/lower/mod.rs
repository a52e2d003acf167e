//! From a cluster to kernel launches. Schedules are chosen here, in plain Rust.

mod arguments;
mod join;
mod map;
mod panels;
mod product;
mod program;
mod window;
mod winograd;

use crate::plan::SegmentBuilder;
use program::Epilogue;
use rustc_hash::FxHashMap;
use tfuse_ir::{Function, Node, Op, Strided, Value};
use tfuse_runtime::Buffer;
use tfuse_tensor::{DType, Dim, Error, Result};

/// A constant up to this size is copied to where it is aligned, and near the weights that are read with it.
const SMALL_CONSTANT_BYTES: usize = 64 << 10;

/// Elements in memory.
#[derive(Clone)]
struct View {
    buffer: Buffer,
    dtype: DType,
    layout: Strided,
}

impl View {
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
    /// The results of the view ops inside the cluster.
    views: FxHashMap<Value, View>,
}

pub(crate) fn cluster(function: &Function, node: &Node, segment: &mut SegmentBuilder) -> Result<()> {
    let mut lowering = Lowering { function, segment, views: FxHashMap::default() };
    let outputs = node.outputs.iter().map(|&output| lowering.view(output)).collect::<Result<Vec<_>>>()?;
    lowering.cluster(node, &outputs)
}

/// All of a value, or one position of its first axis.
pub(crate) type Part<'a> = (Value, Option<&'a Dim>);

pub(crate) fn copy(function: &Function, from: Part, to: Part, segment: &mut SegmentBuilder) -> Result<()> {
    let mut lowering = Lowering { function, segment, views: FxHashMap::default() };
    let mut part = |(value, row): Part| {
        let whole = lowering.view(value)?;
        let Some(row) = row else { return Ok(whole) };
        let row = whole.with(whole.layout.sliced_axis(0, tfuse_ir::Range::new(row, 1)));
        Ok::<_, Error>(row.with_axes(row.axes().into_iter().skip(1)))
    };
    let (from, to) = (part(from)?, part(to)?);
    lowering.copy(&from, &to)
}

impl Lowering<'_, '_, '_> {
    fn cluster(&mut self, cluster: &Node, outputs: &[View]) -> Result<()> {
        let region = &cluster.regions[0];
        let mut nodes = Vec::new();
        for node in region.nodes.iter().map(|&id| &self.function[id]) {
            if node.op.is_view() {
                let input = self.view(node.inputs[0])?;
                let layout =
                    input.layout.viewed(&node.op).ok_or_else(|| Error::invalid("a cluster's view needs a copy"))?;
                self.views.insert(node.outputs[0], input.with(layout));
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
        let Some(anchor) = nodes.iter().find(|node| !node.op.is_elementwise()) else {
            return self.map(epilogue, &[], None);
        };
        match &anchor.op {
            Op::Reduce(_, axes) => self.map(epilogue, axes, None),
            Op::Gather(axis) => self.gather(anchor, *axis, epilogue),
            Op::MatMul => self.matmul(anchor, epilogue),
            Op::Conv(conv) => self.convolution(anchor, conv, epilogue),
            Op::Pool(pooling, windows) => self.pool(anchor, *pooling, windows, epilogue),
            other => Err(Error::invalid(format_args!("no kernel computes {other:?}"))),
        }
    }

    fn view(&mut self, value: Value) -> Result<View> {
        if let Some(view) = self.views.get(&value) {
            return Ok(view.clone());
        }
        let buffer = match self.function.constant(value).filter(|tensor| tensor.byte_size() <= SMALL_CONSTANT_BYTES) {
            Some(tensor) => {
                let bytes = tensor.bytes()?.to_vec();
                self.segment.packed(value, (), bytes.len(), move |packed| packed.copy_from_slice(&bytes))
            }
            None => self.segment.buffer(value),
        };
        let ty = self.function.ty(value);
        Ok(View { buffer, dtype: ty.dtype, layout: Strided::dense(ty.dims()?) })
    }

    fn temporary(&mut self, dtype: DType, shape: &[Dim]) -> View {
        let layout = Strided::dense(shape);
        View { buffer: self.segment.temporary(layout.count() * dtype.size()), dtype, layout }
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
