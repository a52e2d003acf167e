//! Winograd's convolution: when it pays, its schedule, and its filter.

use super::arguments::{Arguments, Work};
use super::panels::Weights;
use super::product::Product;
use super::program::Epilogue;
use super::{Lowering, View};
use crate::kernels::program::Action;
use crate::kernels::winograd::{InputTiles, OutputTiles, Tiles, Transform};
use itertools::izip;
use tfuse_codegen::{Isa, Lane};
use tfuse_ir::{Conv, Function, Node, Range, Value, Window};
use tfuse_tensor::{DType, Dim, Result, Tensor};

/// What is assumed of a side of an image whose size is open.
const USUAL_SIDE: usize = 56;

/// What one core reads from main memory in a cycle. A model's filters seldom all fit in cache.
const STREAMED_BYTES_PER_CYCLE: usize = 5;

/// A transformed filter is larger, which costs memory and start-up time. It must save a cycle for this many more bytes.
const BYTES_WORTH_A_CYCLE: usize = 3;

/// For one vector at one position of a tile, in either transform.
const TRANSFORM_CYCLES: usize = 3;

/// A block's transformed tiles, in and out, should stay in the second-level cache. But each block reads the whole
/// filter, so it also has a least number of tiles. Both are multiples of the rows of every tile of a product.
const BLOCK_BYTES: usize = 224 << 10;
const BLOCK_TILES: std::ops::RangeInclusive<usize> = 24..=96;
const BLOCK_MULTIPLE: usize = 12;

/// A product reads nothing below this many tiles often enough to hide the streaming of a filter.
const WHOLE_IMAGE_TILES: usize = 64;

/// Keeps the planes of a block in different sets of the cache.
const PLANE_GAP: usize = 16;

/// The transform that is estimated to be fastest for one image, if that beats the direct product.
pub fn choose_winograd(function: &Function, isa: Isa, filter: Value, conv: &Conv) -> Option<Transform> {
    let filter = function.constant(filter).filter(|filter| filter.dtype() == DType::F32)?;
    Estimate::of(isa, filter.shape(), conv)?.fastest().1
}

/// The cycles that a plain 3×3 convolution takes for one image.
pub struct Estimate {
    sides: [usize; 2],
    inputs: usize,
    outputs: usize,
    lanes: usize,
}

impl Estimate {
    pub fn of(isa: Isa, filter: &[usize], conv: &Conv) -> Option<Self> {
        let is_plain = |window: &Window| (window.size, window.stride, window.dilation) == (3, 1, 1);
        let ([down, across], &[.., inputs, outputs]) = (&conv.windows[..], filter) else { return None };
        if conv.groups > 1 || !is_plain(down) || !is_plain(across) {
            return None;
        }
        let sides = [down, across].map(|window| window.output.as_size().unwrap_or(USUAL_SIDE).min(1 << 12));
        Some(Self { sides, inputs, outputs, lanes: isa.lanes(Lane::F32) })
    }

    /// In floats.
    pub fn fastest(&self) -> (usize, Option<Transform>) {
        let transformed = [Transform::Two, Transform::Four].map(|it| (self.transformed(it), Some(it)));
        transformed.into_iter().fold((self.direct(1, 1), None), |best, next| if next.0 < best.0 { next } else { best })
    }

    /// With this many terms in a lane, and instructions to add them.
    pub fn direct(&self, terms: usize, step_cost: usize) -> usize {
        self.product(self.sides[0] * self.sides[1], 1, 9 * self.inputs.div_ceil(terms), step_cost)
    }

    fn product(&self, rows: usize, matrices: usize, depth: usize, step_cost: usize) -> usize {
        let multiplying = matrices * rows * self.outputs.div_ceil(self.lanes) * (depth * step_cost + 4) / 2;
        let streaming = matrices * depth * self.outputs * size_of::<f32>() / STREAMED_BYTES_PER_CYCLE;
        multiplying.max(streaming) + multiplying.min(streaming) / 2
    }

    fn transformed(&self, transform: Transform) -> usize {
        let Self { sides, inputs, outputs, lanes } = *self;
        let tiles: usize = sides.iter().map(|side| side.div_ceil(transform.outputs())).product();
        let positions = transform.inputs().pow(2);
        let vectors = inputs.div_ceil(lanes) + outputs.div_ceil(lanes);
        let added_bytes = (positions - 9) * inputs * outputs * size_of::<f32>();
        self.product(tiles, positions, inputs, 1)
            + tiles * positions * vectors * TRANSFORM_CYCLES
            + added_bytes / BYTES_WORTH_A_CYCLE
    }
}

impl Lowering<'_, '_, '_> {
    pub(super) fn winograd(
        &mut self,
        node: &Node,
        conv: &Conv,
        transform: Transform,
        epilogue: Epilogue,
    ) -> Result<()> {
        let image = self.view(node.inputs[0])?;
        let image = self.dense_unless(image, View::last_axis_is_packed)?;
        let filter = self.function.constant(node.inputs[1]).expect("only constant filters are transformed").clone();
        let (inputs, outputs, positions) = (filter.shape()[2], filter.shape()[3], transform.inputs().pow(2));
        let counts = [0, 1].map(|axis| conv.windows[axis].output.ceil_div(transform.outputs()));
        let total = &image.shape()[0] * &counts[0] * &counts[1];
        let step = block_tiles((&counts[0] * &counts[1]).as_size(), positions * (inputs + outputs) * size_of::<f32>());

        let blocks = self.segment.open_blocks();
        let capacity = if blocks.is_some() { step.into() } else { total.clone() };
        let block = blocks.clone().unwrap_or_else(|| Range::whole(&total));
        let mut planes = |channels: usize| {
            let plane = &capacity * channels + PLANE_GAP;
            let memory = View { is_streamed: false, ..self.temporary(DType::F32, &[positions.into(), plane.clone()]) };
            memory.with_axes([
                (positions.into(), plane),
                (block.size.clone(), channels.into()),
                (channels.into(), Dim::ONE),
            ])
        };
        let (left, sums) = (planes(inputs), planes(outputs));
        let lanes = self.segment.isa().lanes(Lane::F32);
        let tiles = |planes: &View, channels: usize, arguments: &mut Arguments| {
            let counts = counts.each_ref().map(|count| arguments.size(count));
            let tiles = Tiles {
                transform,
                counts,
                first: arguments.size(&block.start),
                channels,
                planes: arguments.access(planes),
            };
            let work = Work {
                tasks: block.size.clone(),
                cycles: &block.size * (positions * channels.div_ceil(lanes) * TRANSFORM_CYCLES),
                bytes: planes.bytes() + &block.size * (transform.outputs().pow(2) * channels * size_of::<f32>()),
                ..Work::default()
            };
            (tiles, work)
        };

        let mut arguments = Arguments::default();
        let (input_tiles, work) = tiles(&left, inputs, &mut arguments);
        let zeros = self.segment.packed(node.inputs[1], "zeros", inputs * size_of::<f32>(), |_| {});
        let kernel = InputTiles {
            tiles: input_tiles,
            image: arguments.access(&image),
            sizes: [1, 2].map(|axis| arguments.size(&image.shape()[axis])),
            before: [0, 1].map(|axis| arguments.size(&conv.windows[axis].before)),
            zeros: arguments.address(&View { buffer: zeros, ..left.with_axes([(inputs.into(), Dim::ONE)]) }),
        };
        self.launch(kernel, arguments, work);

        let weights = Weights { value: node.inputs[1], tensor: filter, transform: Some(transform) };
        let right = self.weights(weights, &[positions, inputs, outputs].map(Dim::from));
        let store = Epilogue::single(&sums, |epilogue| epilogue.push(Action::Anchor, Vec::new(), DType::F32));
        self.product(Product { left, right, batch_axes: 1, row_axes: 1, has_many_zeros: false }, store)?;

        let mut arguments = Arguments::default();
        let (output_tiles, work) = tiles(&sums, outputs, &mut arguments);
        let kernel = OutputTiles {
            tiles: output_tiles,
            sizes: [0, 1].map(|axis| arguments.size(&conv.windows[axis].output)),
            operands: epilogue.operands.iter().map(|view| arguments.access(view)).collect(),
            program: epilogue.program,
        };
        self.launch(kernel, arguments, work);
        if blocks.is_some() {
            self.segment.close_blocks(&total, step);
        }
        Ok(())
    }
}

/// How many tiles to transform, multiply and transform back at a time.
fn block_tiles(per_image: Option<usize>, bytes_per_tile: usize) -> usize {
    let fitting = (BLOCK_BYTES / bytes_per_tile / BLOCK_MULTIPLE * BLOCK_MULTIPLE)
        .clamp(*BLOCK_TILES.start(), *BLOCK_TILES.end());
    match per_image {
        Some(tiles) if tiles <= WHOLE_IMAGE_TILES => tiles * (WHOLE_IMAGE_TILES / tiles),
        // Blocks of equal size, so that the last does not read the filter for a few tiles.
        Some(tiles) => tiles.div_ceil((tiles + fitting / 2) / fitting),
        None => fitting,
    }
}

/// Writes a `[3, 3, in, out]` filter as `[position, panel, in, width]`.
pub(super) fn transform_filter(transform: Transform, filter: &Tensor, width: usize, packed: &mut [u8]) {
    /// Input channels at a time, so that each position is written in runs.
    const BAND: usize = 16;
    let (taps, rows) = (filter.as_slice::<f32>().unwrap_or_default(), transform.filter_rows());
    let (inputs, outputs) = (filter.shape()[2], filter.shape()[3]);
    let combine = |[a, b, c]: &[f32; 3], lines: &[Vec<f32>], into: &mut Vec<f32>| {
        into.clear();
        into.extend(izip!(&lines[0], &lines[1], &lines[2]).map(|(x, y, z)| a * x + b * y + c * z));
    };
    let mut planes: Vec<_> = packed.chunks_mut(packed.len() / rows.len().pow(2)).collect();
    let (mut columns, mut row, mut result) = (vec![Vec::new(); 9], vec![Vec::new(); 3], Vec::new());
    for (band, (panel, first)) in
        itertools::iproduct!((0..inputs).step_by(BAND), (0..outputs).step_by(width).enumerate())
    {
        for (tap, line) in columns.iter_mut().enumerate() {
            line.clear();
            for input in band..inputs.min(band + BAND) {
                let start = ((tap % 3 * 3 + tap / 3) * inputs + input) * outputs + first;
                line.extend_from_slice(&taps[start..start + width.min(outputs - first)]);
                line.resize(line.len().next_multiple_of(width), 0.0);
            }
        }
        for (down, planes) in izip!(&rows, planes.chunks_mut(rows.len())) {
            izip!(columns.chunks(3), &mut row).for_each(|(column, line)| combine(down, column, line));
            for (across, plane) in izip!(&rows, planes) {
                combine(across, &row, &mut result);
                let bytes = tfuse_tensor::bytes_of(&result);
                plane[(panel * inputs + band) * width * size_of::<f32>()..][..bytes.len()].copy_from_slice(bytes);
            }
        }
    }
}
