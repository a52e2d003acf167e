//! Convolution and pooling.

use super::arguments::{Arguments, Work};
use super::panels::Right;
use super::product::Product;
use super::program::Epilogue;
use super::sparse::has_many_zeros;
use super::{Lowering, View, choose_winograd};
use crate::kernels::program::{is_byte, lane_of};
use crate::kernels::window::{self, Axis, Combine};
use itertools::{Itertools, izip};
use std::iter::{once, repeat_n};
use tfuse_codegen::Lane;
use tfuse_ir::{Conv, Node, Pooling, Range, Window};
use tfuse_tensor::{DType, Dim, Result};

/// On Zen 5, slices of channels made 3×3 depthwise convolutions of 14×14 images 1.6 times as fast. Those of 5×5 lost.
const MAX_SLICED_TAPS: usize = 3;
const LEAST_SLICE_BYTES: usize = 128;

impl Lowering<'_, '_, '_> {
    pub(super) fn pool(&mut self, node: &Node, pooling: Pooling, windows: &[Window], epilogue: Epilogue) -> Result<()> {
        let combine = if pooling == Pooling::Max { Combine::Max } else { Combine::Average };
        self.slide(node, windows, epilogue, |_| combine)
    }

    pub(super) fn convolution(&mut self, node: &Node, conv: &Conv, epilogue: Epilogue) -> Result<()> {
        let spatial = conv.windows.len();
        let filter_shape = self.function.ty(node.inputs[1]).dims()?;
        let (group_inputs, outputs) = (&filter_shape[spatial], &filter_shape[spatial + 1]);
        if spatial <= 2 && conv.groups > 1 && group_inputs.is(1) && outputs.is(conv.groups as i64) {
            let filter = match self.function.constant(node.inputs[1]).filter(|it| it.dtype() == DType::I8) {
                Some(codes) => self.widened_filter(node.inputs[1], codes)?,
                None => self.view(node.inputs[1])?,
            };
            let filter = self.dense_unless(filter, View::last_axis_is_packed)?;
            let mut axes = filter.axes();
            axes.splice(0..0, repeat_n((Dim::ONE, Dim::ZERO), 2 - spatial));
            return self.slide(node, &conv.windows, epilogue, |arguments| {
                Combine::Weighted(arguments.access(&filter.with_axes(axes)))
            });
        }

        if let Some(transform) = choose_winograd(self.function, self.segment.isa(), node.inputs[1], conv) {
            return self.winograd(node, conv, transform, epilogue);
        }

        // Each group is one product, whose rows are the output's pixels and whose depth runs through a window.
        let (input, windows) = self.windowed(node.inputs[0], &conv.windows)?;
        let input = self.padded(input, &windows)?;
        let input = self.dense_unless(input, View::suits_a_product)?;
        let axes = input.axes();
        let channel_stride = &axes[spatial + 1].1;
        let steps = || izip!(&windows, &axes[1..]).map(|(window, (_, stride))| (window, stride));
        let left = once((conv.groups.into(), channel_stride * group_inputs))
            .chain([axes[0].clone()])
            .chain(steps().map(|(window, stride)| (window.output.clone(), stride * window.stride)))
            .chain(steps().map(|(window, stride)| (window.size.into(), stride * window.dilation)))
            .chain([(group_inputs.clone(), channel_stride.clone())]);
        let columns = outputs.floor_div(conv.groups);
        let by_group = |view: &View| {
            let mut axes = view.axes();
            let (_, stride) = axes.pop().expect("the last axis holds the channels");
            view.with_axes(
                once((conv.groups.into(), &stride * &columns)).chain(axes).chain([(columns.clone(), stride)]),
            )
        };
        let filter = self.right_operand(node)?;
        let right = Right { view: by_group(&filter.view), ..filter };
        let epilogue = Epilogue { operands: epilogue.operands.iter().map(by_group).collect(), ..epilogue };
        let (left, has_many_zeros) = (input.with_axes(left), has_many_zeros(self.function, node.inputs[0]));
        self.product(Product { left, right, batch_axes: 1, row_axes: spatial + 1, has_many_zeros }, epilogue)
    }

    /// The input with the zeros that the windows see around it, so that the first tap is its first element.
    fn padded(&mut self, input: View, windows: &[Window]) -> Result<View> {
        let sizes = &input.shape()[1..];
        if izip!(windows, sizes).all(|(window, size)| window.is_inside(size)) {
            return Ok(input);
        }
        let (mut shape, mut taken) = (input.shape().to_vec(), input.shape().iter().map(Range::whole).collect_vec());
        let mut placed = taken.clone();
        for (axis, window, size) in izip!(1.., windows, sizes) {
            shape[axis] = window.reach().at_least(0);
            let (first, skipped) = (window.before.at_least(0).at_most(&shape[axis]), (-&window.before).at_least(0));
            let count = (size - &skipped).at_most(&shape[axis] - &first).at_least(0);
            (taken[axis], placed[axis]) = (Range::new(skipped, &count), Range::new(first, count));
        }
        let whole = self.temporary(input.dtype, &shape);
        let inside = self.fill_around(&whole, placed.into_iter(), None)?;
        self.copy(&input.with(input.layout.sliced(&taken)), &inside)?;
        Ok(whole)
    }

    /// The most channels whose rows stay in half of the first-level cache, for all the windows that see them.
    fn slice_of_channels(&self, input: &View, vertical: &Window, lane: Lane) -> Option<usize> {
        if vertical.size <= vertical.stride || vertical.size > MAX_SLICED_TAPS {
            return None;
        }
        let (width, channels, bytes) = (input.shape()[2].as_size()?, input.shape()[3].as_size()?, input.dtype.size());
        // The rows that a window reads, and the one that it writes.
        let most = (self.segment.caches().first / 2 / (vertical.size + 1) / bytes).checked_div(width)?;
        let lanes = self.segment.isa().lanes(lane);
        (LEAST_SLICE_BYTES / bytes..=most).rfind(|&slice| slice.is_multiple_of(lanes) && channels.is_multiple_of(slice))
    }

    fn slide(
        &mut self,
        node: &Node,
        windows: &[Window],
        epilogue: Epilogue,
        combine: impl FnOnce(&mut Arguments) -> Combine,
    ) -> Result<()> {
        let missing = 2 - windows.len();
        let as_image = |view: &View| {
            let mut axes = view.axes();
            axes.splice(1..1, repeat_n((Dim::ONE, Dim::ZERO), missing));
            view.with_axes(axes)
        };
        let unit = Window { size: 1, stride: 1, dilation: 1, before: Dim::ZERO, output: Dim::ONE };
        let (input, windows) = self.windowed(node.inputs[0], windows)?;
        let windows = repeat_n(&unit, missing).chain(&windows).collect_vec();
        let input = as_image(&self.dense_unless(input, View::last_axis_is_packed)?);

        let mut arguments = Arguments::default();
        let axes = [0, 1].map(|axis| Axis {
            taps: windows[axis].size,
            stride: windows[axis].stride,
            dilation: windows[axis].dilation,
            before: arguments.size(&windows[axis].before),
            input: arguments.size(&input.shape()[axis + 1]),
            output: arguments.size(&windows[axis].output),
        });
        let lane = lane_of(input.dtype).unwrap_or_else(|| self.depthwise_lane());
        let instructions = windows[0].size * windows[1].size + epilogue.program.cost() + 4;
        let work = Work {
            tasks: &input.shape()[0] * &windows[0].output,
            cycles: (epilogue.shape.iter().product::<Dim>() * instructions)
                .floor_div(2 * self.segment.isa().lanes(lane)),
            flops: epilogue.shape.iter().product::<Dim>() * (2 * windows[0].size * windows[1].size),
            bytes: epilogue.operands.iter().chain([&input]).map(View::bytes).sum(),
            ..Work::default()
        };
        let window = window::Window {
            lane,
            codes: Some(input.dtype).filter(|&dtype| is_byte(dtype)),
            combine: combine(&mut arguments),
            batches: arguments.size(&input.shape()[0]),
            channels: arguments.size(&input.shape()[3]),
            slice: self.slice_of_channels(&input, windows[0], lane),
            axes,
            input: arguments.access(&input),
            operands: epilogue.operands.iter().map(|view| arguments.access(&as_image(view))).collect(),
            program: epilogue.program,
        };
        self.launch(window, arguments, work);
        Ok(())
    }
}
