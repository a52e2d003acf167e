//! Products of 8-bit codes: when they pay, and how their operands are laid out.

use super::winograd::Estimate;
use super::{Lowering, View, usual};
use crate::kernels::program::is_byte;
use itertools::izip;
use tfuse_codegen::{Isa, Lane};
use tfuse_ir::{Op, Strided, Value};
use tfuse_opt::integers::{QUAD, is_depthwise};
use tfuse_tensor::{DType, Dim, Result, Tensor};

/// With fewer channels, padding them to whole lanes takes longer than multiplying floats.
const LEAST_CHANNELS: usize = 8;

/// As floats, this many weights fill a second-level cache.
const LEAST_NARROW_WEIGHTS: usize = 1 << 18;
const MAX_NARROW_ROWS: i64 = 8;

/// This many products of bytes always add up to an integer that float32 holds.
const MAX_FLOAT_TAPS: usize = (1 << f32::MANTISSA_DIGITS) / (255 * 128);

/// As [`tfuse_opt::cluster::Policy::codes_for`].
pub fn codes_for(isa: Isa, product: &Op, weights: &Tensor) -> Option<DType> {
    let (dtype, &[.., channels, _]) = (codes_of(isa)?, weights.shape()) else { return None };
    let loses_to_winograd = matches!(product, Op::Conv(conv) if Estimate::of(isa, weights.shape(), conv)
        .is_some_and(|estimate| estimate.fastest().0 < estimate.direct(QUAD, byte_step_cost(isa))));
    let gains = !loses_to_winograd && (channels >= LEAST_CHANNELS || is_depthwise(product, weights.shape()));
    (gains && is_exact(isa, product, weights)).then_some(dtype)
}

/// As [`tfuse_opt::cluster::Policy::keeps_narrow`]. Converting them in each step costs a tile of many rows a quarter
/// more time, while a few rows only wait for memory.
pub fn keeps_narrow(left: &[Dim], weights: &Tensor) -> bool {
    let rows = left.iter().rev().skip(1).product();
    weights.len() >= LEAST_NARROW_WEIGHTS && usual(&rows) <= MAX_NARROW_ROWS
}

/// Whether a kernel computes a product of this dtype with these int8 weights.
pub fn takes_weights(isa: Isa, product: &Op, dtype: DType, weights: &Tensor) -> bool {
    if dtype == DType::F32 {
        return true;
    }
    let fills_lanes = matches!(weights.shape(), [.., channels, _] if channels.is_multiple_of(QUAD));
    codes_of(isa) == Some(dtype)
        && (fills_lanes || is_depthwise(product, weights.shape()))
        && is_exact(isa, product, weights)
}

fn codes_of(isa: Isa) -> Option<DType> {
    isa.byte_dot().map(|dot| if dot.has_signed_left { DType::I8 } else { DType::U8 })
}

fn is_native(isa: Isa) -> bool {
    isa.byte_dot().is_some_and(|dot| dot.is_native)
}

fn is_exact(isa: Isa, product: &Op, weights: &Tensor) -> bool {
    let (Ok(codes), &[.., channels, columns]) = (weights.as_slice::<i8>(), weights.shape()) else { return false };
    if codes.is_empty() || is_native(isa) {
        return true;
    }
    if is_depthwise(product, weights.shape()) {
        return codes.len() / columns <= MAX_FLOAT_TAPS;
    }
    // With no early exit, so that it is vectorised.
    let largest_sum = |rows: &[i8]| {
        let (first, second) = rows.split_at(columns);
        izip!(first, second).map(|(&a, &b)| (i16::from(a) + i16::from(b)).abs()).fold(0, i16::max)
    };
    codes.chunks(channels * columns).flat_map(|matrix| matrix.chunks(2 * columns)).all(|rows| largest_sum(rows) <= 128)
}

/// The time that four terms in each lane take, in multiply-adds of floats.
pub fn byte_step_cost(isa: Isa) -> usize {
    match isa {
        _ if is_native(isa) => 1,
        // The addition goes to a port that cannot multiply.
        Isa::Avx2 => 2,
        _ => 3,
    }
}

/// `[.., depth, columns]` as `[.., depth / 4, columns, 4]`.
pub fn in_quads(weights: &Tensor) -> Vec<u8> {
    let (bytes, columns) = (weights.bytes().unwrap_or_default(), weights.shape()[weights.rank() - 1]);
    let mut quads = Vec::with_capacity(bytes.len() / QUAD);
    for rows in bytes.chunks_exact(QUAD * columns) {
        let [a, b, c, d] = std::array::from_fn(|row| &rows[row * columns..][..columns]);
        quads.extend(izip!(a, b, c, d).map(|(&a, &b, &c, &d)| [a, b, c, d]));
    }
    quads.into_flattened()
}

impl View {
    /// A product reads codes four at a time.
    pub(super) fn suits_a_product(&self) -> bool {
        !is_byte(self.dtype) || self.last_axis_is_packed()
    }

    /// The first of the elements that a product takes in each step.
    pub(super) fn in_lanes(&self) -> Self {
        let mut axes = self.axes();
        if let Some((size, stride)) = axes.last_mut().filter(|_| is_byte(self.dtype)) {
            (*size, *stride) = (size.floor_div(QUAD), Dim::from(QUAD));
        }
        self.with_axes(axes)
    }
}

impl Lowering<'_, '_, '_> {
    /// What a depthwise convolution sums its codes in. Floats are exact too, and take fewer instructions than integers
    /// do without a dot product.
    pub(super) fn depthwise_lane(&self) -> Lane {
        if is_native(self.segment.isa()) { Lane::I32 } else { Lane::F32 }
    }

    /// A depthwise filter with each weight in a lane of its own.
    pub(super) fn widened_filter(&mut self, value: Value, codes: &Tensor) -> Result<View> {
        let dtype = if self.depthwise_lane() == Lane::I32 { DType::I32 } else { DType::F32 };
        let widen = |&code: &i8| match dtype {
            DType::I32 => i32::from(code).to_ne_bytes(),
            _ => f32::from(code).to_ne_bytes(),
        };
        let bytes: Vec<u8> = codes.as_slice::<i8>()?.iter().flat_map(widen).collect();
        let buffer = self.segment.packed(value, dtype, bytes.len(), move |packed| packed.copy_from_slice(&bytes));
        Ok(View::new(buffer, dtype, Strided::dense(self.function.ty(value).dims()?)))
    }
}
