//! Complex numbers and Fourier transforms.
//!
//! LiteRT has next to no complex arithmetic, so it is done on the real and imaginary parts. The whole tensor is then a
//! fault, which counts only if something needs it whole.

use super::Lowering;
use crate::graph::{Builtin, Id, Slot};
use itertools::{Itertools, iproduct};
use std::f64::consts::TAU;
use tfuse_host::math::{ComplexPart, MakeComplex};
use tfuse_host::signal::{Fourier, Transform};
use tfuse_ir::{Binary, HostOp, Node, Op, Range, Shared, Unary};
use tfuse_tensor::{Complex32, DType, Dim, Result, Tensor, unsupported};

/// A transform that RFFT2D cannot do is a product with matrices, which at this length take 16 MB each.
const MAX_MATRIX_LENGTH: usize = 2048;

impl<'a> Lowering<'a> {
    fn parts_of(&self, z: Id) -> [Id; 2] {
        if let Some(&parts) = self.parts.borrow().get(&z) {
            return parts;
        }
        let known = |part: fn(&Complex32) -> f32| {
            let data = self.data(z)?;
            Some(self.constant(Tensor::new(data.shape(), data.as_slice().ok()?.iter().map(part).collect()).ok()?))
        };
        let computed = |builtin| self.op(builtin, &[z], Vec::new(), Slot::new(DType::F32, self.shape(z)));
        [
            known(|z| z.re).unwrap_or_else(|| computed(Builtin::Real)),
            known(|z| z.im).unwrap_or_else(|| computed(Builtin::Imaginary)),
        ]
    }

    fn joined(&self, parts: [Id; 2]) -> Id {
        let slot = Slot::new(DType::C64, self.common_shape(&parts));
        let whole = self.fault("no builtin op makes a complex tensor", &parts, slot);
        self.parts.borrow_mut().insert(whole, parts);
        whole
    }

    /// A core op that takes or gives complex64, unless it is best left to the usual lowering.
    pub(super) fn complex(&self, node: &'a Node) -> Result<Option<Id>> {
        let inputs = self.ids(&node.inputs);
        let parts = |position: usize| self.parts_of(inputs[position]);
        let product = |[a, b]: [Id; 2], [c, d]: [Id; 2]| {
            [self.sub(self.mul(a, c), self.mul(b, d)), self.add(self.mul(a, d), self.mul(b, c))]
        };
        let conjugate = |[re, im]: [Id; 2]| [re, self.unary(Builtin::Neg, im)];
        let each = |lower: &dyn Fn(&[Id]) -> Result<Id>| {
            let part = |side: usize, id: Id| if self.dtype(id) == DType::C64 { self.parts_of(id)[side] } else { id };
            let [re, im] = [0, 1].map(|side| lower(&inputs.iter().map(|&id| part(side, id)).collect_vec()));
            Ok([re?, im?])
        };
        let result = match &node.op {
            Op::Const(_) => return Ok(None),
            Op::Cast(DType::C64) if !self.dtype(inputs[0]).is_complex() => {
                let re = self.cast(inputs[0], DType::F32);
                [re, self.broadcast(self.zero(DType::F32), self.size_vector(self.dims(node.outputs[0])?))]
            }
            Op::Cast(dtype) if dtype.is_float() => return Ok(Some(self.cast(parts(0)[0], *dtype))),
            Op::Unary(Unary::Conj) => conjugate(parts(0)),
            Op::Unary(Unary::Exp) => {
                let [re, im] = parts(0);
                [Builtin::Cos, Builtin::Sin].map(|wave| self.mul(self.unary(Builtin::Exp, re), self.unary(wave, im)))
            }
            Op::Binary(Binary::Mul) => product(parts(0), parts(1)),
            Op::Unary(Unary::Neg) | Op::Binary(Binary::Add | Binary::Sub) | Op::Select => {
                each(&|inputs| self.elementwise(&node.op, inputs))?
            }
            op if op.is_view() || matches!(op, Op::Pad(_) | Op::Concat(_) | Op::Gather(_)) => {
                each(&|inputs| self.structured(node, inputs))?
            }
            _ => unsupported!("no builtin op computes it for complex numbers"),
        };
        Ok(Some(self.joined(result)))
    }

    pub(super) fn complex_op(&self, node: &Node, host: &Shared<dyn HostOp>) -> Result<Option<Id>> {
        let inputs = self.ids(&node.inputs);
        if !inputs.first().is_some_and(|&x| matches!(self.dtype(x), DType::F32 | DType::C64)) {
            return Ok(None);
        }
        Ok(Some(if let Some(MakeComplex) = host.downcast() {
            let shape = self.size_vector(self.dims(node.outputs[0])?);
            let is_whole = |side: usize| self.dims(node.inputs[side]) == self.dims(node.outputs[0]);
            self.joined(
                [0, 1].map(|side| if is_whole(side) { inputs[side] } else { self.broadcast(inputs[side], shape) }),
            )
        } else if let Some(part) = host.downcast() {
            let [re, im] = self.parts_of(inputs[0]);
            match part {
                ComplexPart::Imaginary => im,
                ComplexPart::Magnitude => self.unary(Builtin::Sqrt, self.add(self.mul(re, re), self.mul(im, im))),
                ComplexPart::Angle => self.binary(Builtin::Atan2, im, re),
            }
        } else if let Some(&Fourier { transform, .. }) = host.downcast() {
            let lengths = self.data(inputs[1]).and_then(|lengths| lengths.to_integers().ok());
            let Some(&[length]) = lengths.as_deref().filter(|lengths| !lengths.contains(&0)) else {
                unsupported!("builtin ops transform only one axis, of a constant length");
            };
            self.fourier(transform, inputs[0], self.dims(node.inputs[0])?, length as usize)?
        } else {
            return Ok(None);
        }))
    }

    fn fourier(&self, transform: Transform, x: Id, dims: &[Dim], length: usize) -> Result<Id> {
        let bins = length / 2 + 1;
        let (taken, given) = match transform {
            Transform::FromReal => (length, bins),
            Transform::ToReal => (bins, length),
            Transform::Forward | Transform::Inverse => (length, length),
        };
        let mut ranges = dims.iter().map(Range::whole).collect_vec();
        let Some((last, outer)) = ranges.split_last_mut() else { unsupported!("a scalar has no transform") };
        *last = Range::new(0, taken);
        let outer = outer.iter().map(|range| range.size.clone()).collect_vec();
        let cut = |x| self.slice(x, dims, &ranges);
        if transform == Transform::FromReal && length.is_power_of_two() && length > 1 {
            let planes = self.reshape_as(cut(x), &[outer.iter().product(), Dim::ONE, length.into()]);
            let slot = Slot::new(DType::C64, Some(vec![self.sizes(planes)[0], Some(1), Some(bins)]));
            let spectrum = self.op(Builtin::Rfft, &[planes, self.ints([1, length as i64])], Vec::new(), slot);
            return Ok(self.reshape_as(spectrum, &[outer, vec![bins.into()]].concat()));
        }
        if length > MAX_MATRIX_LENGTH {
            unsupported!("no builtin op does this transform at a length over {MAX_MATRIX_LENGTH}");
        }
        // The bins between the first and the middle one also stand for their mirror images.
        let weight = |column: usize| match transform {
            Transform::Forward | Transform::FromReal => 1.0,
            Transform::ToReal if column > 0 && 2 * column != length => 2.0 / length as f64,
            Transform::Inverse | Transform::ToReal => 1.0 / length as f64,
        };
        let turn =
            if matches!(transform, Transform::Forward | Transform::FromReal) { -TAU } else { TAU } / length as f64;
        let matrix = |wave: fn(f64) -> f64| {
            let element = |(row, column)| (wave(turn * (row * column % length) as f64) * weight(column)) as f32;
            Ok(self.constant(Tensor::new(&[given, taken], iproduct!(0..given, 0..taken).map(element).collect())?))
        };
        let waves = [matrix(f64::cos)?, matrix(f64::sin)?];
        let products = |x| waves.map(|wave| self.fully_connected(cut(x), wave));
        if transform == Transform::FromReal {
            return Ok(self.joined(products(x)));
        }
        let [[re_cos, re_sin], [im_cos, im_sin]] = self.parts_of(x).map(products);
        let re = self.sub(re_cos, im_sin);
        Ok(if transform == Transform::ToReal { re } else { self.joined([re, self.add(re_sin, im_cos)]) })
    }
}
