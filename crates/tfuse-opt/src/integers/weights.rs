//! Finding the int8 codes behind a product's float weights.

use crate::rewrite::Context;
use itertools::izip;
use tfuse_ir::{Binary, Op, Strided, Value};
use tfuse_tensor::{DType, Dim, Result, Tensor};

/// Lowering an op puts fewer views than this in a row.
const MAX_VIEWS: usize = 8;

pub struct Weights {
    /// A constant.
    pub codes: Value,
    pub tensor: Tensor,
    /// For each position on the last axis.
    pub scales: Vec<f32>,
}

/// Constant codes, a tensor of scales, and where in it each code's scale lies.
type Scaled = (Value, Tensor, Strided);

impl Weights {
    pub fn of(cx: &Context, floats: Value) -> Option<Self> {
        let (codes, scales, layout) = scaled(cx, floats, MAX_VIEWS)?;
        let ((columns, depth), (stride, strides)) = (layout.shape.split_last()?, layout.strides.split_last()?);
        if izip!(depth, strides).any(|(size, stride)| !size.is(1) && !stride.is(0)) {
            return None;
        }
        let (all, first, stride) =
            (scales.as_slice::<f32>().ok()?, layout.offset.as_constant()?, stride.as_constant()?);
        let scale = |column: i64| all.get((first + column * stride) as usize).copied().filter(|it| it.is_finite());
        let scales = (0..columns.as_constant()?).map(scale).collect::<Option<_>>()?;
        Some(Self { codes, tensor: cx.as_constant(codes)?, scales })
    }
}

fn scaled(cx: &Context, floats: Value, views_left: usize) -> Option<Scaled> {
    let node = cx.producer_if(floats, |_| true)?;
    let shape = cx.shape(floats).ok()?;
    let repeated = |codes: Value, scales: Tensor| {
        let own: Vec<Dim> = scales.shape().iter().map(|&size| size.into()).collect();
        (cx.shape(codes).ok()? == shape).then(|| (codes, scales, Strided::dense(&own).broadcast(&shape)))
    };
    match node.op {
        Op::Cast(_) => repeated(behind_cast(cx, floats, views_left)?, Tensor::scalar(1f32)),
        Op::Binary(Binary::Mul) => node
            .orders()
            .find_map(|[codes, scales]| repeated(behind_cast(cx, codes, views_left)?, cx.as_constant(scales)?)),
        ref op if op.is_view() => {
            let (codes, scales, layout) = scaled(cx, node.inputs[0], views_left.checked_sub(1)?)?;
            Some((cx.op(op.clone(), &[codes]).ok()?, scales, layout.viewed(op)?))
        }
        _ => None,
    }
}

fn behind_cast(cx: &Context, floats: Value, views_left: usize) -> Option<Value> {
    let node = cx.producer_if(floats, |op| op.is_view() || *op == Op::Cast(DType::F32))?;
    if node.op.is_view() {
        return cx.op(node.op, &[behind_cast(cx, node.inputs[0], views_left.checked_sub(1)?)?]).ok();
    }
    Some(node.inputs[0]).filter(|&codes| cx.dtype(codes) == DType::I8 && cx.is_constant(codes))
}

pub fn column_sums(codes: &Tensor) -> Result<Vec<i64>> {
    let mut sums = vec![0i32; codes.shape()[codes.rank() - 1]];
    for row in codes.as_slice::<i8>()?.chunks(sums.len()) {
        izip!(&mut sums, row).for_each(|(sum, &code)| *sum += i32::from(code));
    }
    Ok(sums.into_iter().map(i64::from).collect())
}
