//! The result type of each core op.

use crate::{Binary, Compare, Conv, Op, Pooling, Reduction, Type, Unary, Window};
use itertools::{Itertools, izip};
use tfuse_tensor::{DType, Dim, MAX_RANK, Result, bail, ensure};

/// The shape that elementwise ops give to operands of these shapes.
pub fn broadcast_shape(shapes: &[&[Dim]]) -> Result<Vec<Dim>> {
    let mut result = vec![Dim::ONE; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (whole, dim) in result.iter_mut().rev().zip(shape.iter().rev()).filter(|(_, dim)| !dim.is(1)) {
            ensure!(whole.is(1) || whole == dim, "the shapes {:?} do not broadcast", shapes.iter().format(" and "));
            whole.clone_from(dim);
        }
    }
    Ok(result)
}

impl Op {
    /// The type of the one result, or `None` for an op whose results' types are declared when it is built.
    pub fn infer(&self, inputs: &[&Type]) -> Result<Option<Type>> {
        if self.is_declared() {
            return Ok(None);
        }
        let shapes: Vec<&[Dim]> = inputs.iter().map(|ty| Ok(&ty.dims()?[..])).collect::<Result<_>>()?;
        let dtype = self.result_dtype(&inputs.iter().map(|ty| ty.dtype).collect_vec())?;
        let shape = self.result_shape(&shapes)?;
        ensure!(shape.len() <= MAX_RANK, "a tensor has at most {MAX_RANK} dimensions, not {}", shape.len());
        ensure!(shape.iter().all(|dim| dim.as_constant().is_none_or(|size| size >= 0)), "{shape:?} is not a shape");
        Ok(Some(Type::new(dtype, shape)))
    }

    fn result_dtype(&self, inputs: &[DType]) -> Result<DType> {
        let (dtype, alike) = match (self, inputs) {
            (Op::Const(literal), []) => return Ok(literal.0.dtype()),
            (Op::Dims(dims), []) if dims.dtype.is_integer() => return Ok(dims.dtype),
            (Op::Iota(dtype, _), []) if dtype.is_number() => return Ok(*dtype),
            (Op::Cast(to), [from]) if to.is_plain() && from.is_plain() => return Ok(*to),
            (Op::Encode(codes), [DType::F32]) => return Ok(codes.dtype()),
            (Op::MatMul | Op::Conv(_), [DType::U8 | DType::I8, DType::I8]) => return Ok(DType::F32),
            (Op::MatMul, [DType::F32, DType::I8]) => return Ok(DType::F32),
            (Op::Gather(_), [x, indices]) if indices.is_integer() => return Ok(*x),
            (Op::Select, [DType::Bool, a, b]) => (*a, a == b),
            (Op::Concat(_), [first, rest @ ..]) => (*first, rest.iter().all(|dtype| dtype == first)),
            (Op::Binary(_) | Op::Compare(_) | Op::Pad(_) | Op::MatMul | Op::Conv(_) | Op::ConvTranspose(_), [a, b]) => {
                (*a, a == b)
            }
            (Op::Unary(_) | Op::Reduce(..) | Op::Pool(..) | Op::Softmax | Op::LogSoftmax, [x]) => (*x, true),
            (_, [x]) if self.is_view() => (*x, true),
            _ => bail!("the op cannot take operands of dtypes [{}]", inputs.iter().format(", ")),
        };
        ensure!(alike, "the operands have different dtypes: {}", inputs.iter().format(", "));
        ensure!(self.takes(dtype), "the op is not defined on {dtype} tensors");
        Ok(if matches!(self, Op::Compare(_)) { DType::Bool } else { dtype })
    }

    fn takes(&self, dtype: DType) -> bool {
        let real = dtype.is_float() || dtype.is_integer();
        match self {
            Op::Unary(Unary::Not) | Op::Binary(Binary::And | Binary::Or | Binary::Xor) => {
                dtype.is_integer() || dtype == DType::Bool
            }
            Op::Unary(Unary::Neg | Unary::Sign | Unary::Conj) => dtype.is_number(),
            Op::Unary(Unary::Abs | Unary::Floor | Unary::Ceil | Unary::Round) => real,
            Op::Unary(Unary::Erf | Unary::Erfc) | Op::Binary(Binary::Atan2) => dtype.is_float(),
            Op::Unary(_) => dtype.is_float() || dtype.is_complex(),
            Op::Binary(Binary::ShiftLeft | Binary::ShiftRight) => dtype.is_integer(),
            Op::Binary(Binary::FloorDiv | Binary::Rem | Binary::FloorMod | Binary::Min | Binary::Max) => real,
            Op::Compare(Compare::Equal | Compare::NotEqual) => dtype.is_plain() || dtype == DType::String,
            Op::Compare(_) | Op::Pool(Pooling::Max, _) => real,
            Op::Reduce(Reduction::Min | Reduction::Max, _) => real || dtype == DType::Bool,
            Op::Binary(_) | Op::Reduce(..) | Op::MatMul | Op::Conv(_) | Op::ConvTranspose(_) => dtype.is_number(),
            Op::Pool(..) | Op::Softmax | Op::LogSoftmax => dtype.is_float(),
            _ => true,
        }
    }

    fn result_shape(&self, inputs: &[&[Dim]]) -> Result<Vec<Dim>> {
        let sizes = |shape: &[usize]| shape.iter().map(|&size| Dim::from(size)).collect();
        Ok(match (self, inputs) {
            (Op::Const(literal), _) => sizes(literal.0.shape()),
            (Op::Dims(dims), _) if tfuse_tensor::element_count(&dims.shape)? == dims.elements.len() => {
                sizes(&dims.shape)
            }
            (Op::Iota(_, size), _) => vec![size.clone()],
            _ if self.is_elementwise() => broadcast_shape(inputs)?,
            (Op::Reshape(shape), _) => shape.clone(),
            (Op::Broadcast(shape), [x]) if x.len() <= shape.len() => shape.clone(),
            (Op::Transpose(order), [x]) if order.iter().copied().sorted().eq(0..x.len()) => {
                order.iter().map(|&axis| x[axis].clone()).collect()
            }
            (Op::Slice(ranges), [x]) if ranges.len() == x.len() => {
                ranges.iter().map(|range| range.size.clone()).collect()
            }
            (Op::Pad(amounts), [x, []]) if amounts.len() == x.len() => {
                izip!(*x, amounts).map(|(dim, [before, after])| dim + before + after).collect()
            }
            (&Op::Concat(axis), [first, ..]) if axis < first.len() && inputs.iter().all(|x| agree(first, x, axis)) => {
                [&first[..axis], &[inputs.iter().map(|x| &x[axis]).sum()], &first[axis + 1..]].concat()
            }
            (&Op::Gather(axis), [x, indices]) if axis < x.len() => [&x[..axis], indices, &x[axis + 1..]].concat(),
            (Op::Reduce(_, axes), [x]) if axes.iter().chain([&x.len()]).is_sorted_by(|a, b| a < b) => x
                .iter()
                .enumerate()
                .map(|(axis, dim)| if axes.contains(&axis) { Dim::ONE } else { dim.clone() })
                .collect(),
            (Op::MatMul, [[left @ .., m, k], [right @ .., depth, n]]) if k == depth => {
                [broadcast_shape(&[left, right])?, vec![m.clone(), n.clone()]].concat()
            }
            (Op::Conv(conv), [x @ [.., channels], filter @ [.., per_group, out]])
                if conv.fits(filter) && *channels == per_group * conv.groups =>
            {
                windowed(x, &conv.windows, out.clone())?
            }
            (Op::ConvTranspose(conv), [x @ [.., channels], filter @ [.., per_group, out]])
                if conv.fits(filter) && channels == out =>
            {
                windowed(x, &conv.windows, per_group * conv.groups)?
            }
            (Op::Pool(_, windows), [x @ [.., channels]]) => windowed(x, windows, channels.clone())?,
            (Op::Softmax | Op::LogSoftmax, [x @ [_, ..]]) => x.to_vec(),
            _ => bail!("the op cannot take operands of shape {:?}", inputs.iter().format(" and ")),
        })
    }
}

fn agree(a: &[Dim], b: &[Dim], except: usize) -> bool {
    a.len() == b.len() && izip!(0.., a, b).all(|(axis, a, b)| axis == except || a == b)
}

impl Conv {
    fn fits(&self, filter: &[Dim]) -> bool {
        let [window @ .., _, out] = filter else { return false };
        window.iter().map(Dim::as_size).eq(self.windows.iter().map(|window| Some(window.size)))
            && self.groups > 0
            && out.exact_div(&self.groups.into()).is_some()
    }
}

fn windowed(input: &[Dim], windows: &[Window], channels: Dim) -> Result<Vec<Dim>> {
    /// Keeps all arithmetic on windows far from overflow.
    const MAX_STEP: usize = 1 << 24;
    ensure!(input.len() == windows.len() + 2, "expected {} dimensions, not the shape {input:?}", windows.len() + 2);
    let steps = windows.iter().flat_map(|window| [window.size, window.stride, window.dilation]);
    ensure!(steps.clone().all(|step| (1..=MAX_STEP).contains(&step)), "window sizes and steps lie in 1..={MAX_STEP}");
    Ok([input[0].clone()].into_iter().chain(windows.iter().map(|w| w.output.clone())).chain([channels]).collect())
}
