//! Folding an op as it is added: no-ops, constants, and arithmetic on dimensions.

use super::Builder;
use crate::{Binary, Compare, Effect, Op, Type, Unary, Value};
use itertools::{Itertools, izip};
use tfuse_tensor::{DType, Dim, Result, Tensor};

/// Shapes, paddings and axes are all shorter.
const MAX_SYMBOLIC_ELEMENTS: usize = 512;

impl Builder {
    pub(super) fn fold(&self, op: &Op, inputs: &[Value], ty: &Type) -> Result<Option<Value>> {
        if matches!(op, Op::Const(_)) {
            return Ok(None);
        }
        if inputs.first().is_some_and(|&first| self.changes_nothing(op, first, ty)) {
            return Ok(Some(inputs[0]));
        }
        let Some(shape) = ty.static_shape() else { return Ok(None) };
        if op.dims().iter().all(|dim| dim.as_constant().is_some())
            && let Some(tensors) = self.constants(inputs)
        {
            let folded = (self.folder)(op, tensors, Some(ty)).and_then(|mut results| results.pop());
            return folded.map(|tensor| self.literal(tensor)).transpose();
        }
        if inputs.is_empty() || ty.static_len().is_none_or(|len| len > MAX_SYMBOLIC_ELEMENTS) {
            return Ok(None);
        }
        if let Op::Compare(compare) = op {
            let verdicts = self.aligned(inputs, ty).and_then(|sides| decide_all(*compare, &sides[0], &sides[1]));
            return verdicts.map(|verdicts| self.literal(Tensor::new(&shape, verdicts)?)).transpose();
        }
        // Narrower integers could wrap where dimensions do not.
        let elements = matches!(ty.dtype, DType::I32 | DType::I64).then(|| self.symbolic(op, inputs, ty)).flatten();
        elements.map(|elements| self.dims_tensor(ty.dtype, &shape, elements)).transpose()
    }

    pub(super) fn fold_host(&self, op: &Op, inputs: &[Value], outputs: &[Type]) -> Option<Vec<Tensor>> {
        let Op::Host(host) = op else { return None };
        // As a constant, a list would lose what its type says of its contents.
        if host.effect() != Effect::Pure || outputs.iter().any(|ty| ty.dtype == DType::Variant) {
            return None;
        }
        let results = (self.folder)(op, self.constants(inputs)?, None)?;
        results.iter().map(Tensor::dtype).eq(outputs.iter().map(|ty| ty.dtype)).then_some(results)
    }

    fn constants(&self, inputs: &[Value]) -> Option<Vec<Tensor>> {
        inputs.iter().map(|&input| self.as_constant(input)).collect()
    }

    fn changes_nothing(&self, op: &Op, input: Value, ty: &Type) -> bool {
        let same_type = || {
            let own = self.ty(input);
            own.dtype == ty.dtype && own.shape == ty.shape
        };
        match op {
            Op::Transpose(order) => order.is_sorted(),
            Op::Slice(ranges) => same_type() && ranges.iter().all(|range| range.step == 1 && range.start.is(0)),
            Op::Cast(_) | Op::Reshape(_) | Op::Broadcast(_) | Op::Pad(_) | Op::Concat(_) | Op::Reduce(..) => {
                same_type()
            }
            _ => false,
        }
    }

    /// The result's elements as dimensions, where the inputs' are.
    fn symbolic(&self, op: &Op, inputs: &[Value], ty: &Type) -> Option<Vec<Dim>> {
        match op {
            Op::Cast(_) => self.function().known_dims(inputs[0]).filter(|dims| dims.iter().all(fits_any_cast)),
            Op::Unary(Unary::Neg) => Some(self.aligned(inputs, ty)?[0].iter().map(|x| -x).collect()),
            Op::Binary(binary) => {
                let sides = self.aligned(inputs, ty)?;
                izip!(&sides[0], &sides[1]).map(|(a, b)| arithmetic(*binary, a, b)).collect()
            }
            Op::Reduce(reduction, _) if ty.static_len() == Some(1) => {
                let elements = self.function().known_dims(inputs[0])?;
                let (first, rest) = elements.split_first()?;
                Some(vec![rest.iter().try_fold(first.clone(), |a, b| arithmetic(reduction.combiner(), &a, b))?])
            }
            Op::Gather(_) => self.moved(op, inputs, 0..1, ty),
            Op::Select => self.moved(op, inputs, 1..3, ty),
            Op::Concat(_) | Op::Pad(_) => self.moved(op, inputs, 0..inputs.len(), ty),
            _ if op.is_view() => self.moved(op, inputs, 0..1, ty),
            _ => None,
        }
    }

    /// Each input's elements, repeated to the result's shape.
    fn aligned(&self, inputs: &[Value], ty: &Type) -> Option<Vec<Vec<Dim>>> {
        let broadcast = Op::Broadcast(ty.shape.as_ref()?.to_vec());
        inputs.iter().map(|&input| self.moved(&broadcast, &[input], 0..1, ty)).collect()
    }

    /// Runs an op that only moves the elements of its `data` inputs, on their positions instead.
    fn moved(&self, op: &Op, inputs: &[Value], data: std::ops::Range<usize>, ty: &Type) -> Option<Vec<Dim>> {
        let mut pool = Vec::new();
        let mut stand_in = |(position, &input): (usize, &Value)| {
            if !data.contains(&position) {
                return self.as_constant(input);
            }
            let first = pool.len() as i64;
            pool.extend(self.function().known_dims(input)?);
            Tensor::new(&self.ty(input).static_shape()?, (first..pool.len() as i64).collect()).ok()
        };
        let stand_ins = inputs.iter().enumerate().map(&mut stand_in).collect::<Option<_>>()?;
        if op.dims().iter().any(|dim| dim.as_constant().is_none()) {
            return None;
        }
        let positions = (self.folder)(op, stand_ins, Some(&ty.with_dtype(DType::I64)))?.pop()?;
        Some(positions.as_slice::<i64>().ok()?.iter().map(|&position| pool[position as usize].clone()).collect_vec())
    }
}

fn fits_any_cast(dim: &Dim) -> bool {
    dim.as_constant().is_none_or(|value| i32::try_from(value).is_ok())
}

fn arithmetic(binary: Binary, a: &Dim, b: &Dim) -> Option<Dim> {
    /// Past this, a product's expansion costs more than it tells.
    const MAX_COMPLEXITY: usize = 64;
    if a.complexity() + b.complexity() > MAX_COMPLEXITY {
        return None;
    }
    let positive_divisor = b.is_at_least(1);
    match binary {
        Binary::Add => Some(a + b),
        Binary::Sub => Some(a - b),
        Binary::Mul => Some(a * b),
        Binary::Min => Some(a.at_most(b)),
        Binary::Max => Some(a.at_least(b)),
        Binary::FloorDiv if positive_divisor => Some(a.floor_div(b)),
        Binary::FloorMod if positive_divisor => Some(a.floor_mod(b)),
        Binary::Div if positive_divisor && a.is_at_least(0) => Some(a.floor_div(b)),
        Binary::Rem if positive_divisor && a.is_at_least(0) => Some(a.floor_mod(b)),
        _ => None,
    }
    .filter(fits_any_cast)
}

fn decide_all(compare: Compare, left: &[Dim], right: &[Dim]) -> Option<Vec<bool>> {
    let decide = |(a, b): (&Dim, &Dim)| {
        let (holds, fails) = match compare {
            Compare::Less => (b.is_at_least(a + 1), a.is_at_least(b)),
            Compare::LessEqual => (b.is_at_least(a), a.is_at_least(b + 1)),
            Compare::Equal => (a == b, a.differs_from(b)),
            Compare::NotEqual => (a.differs_from(b), a == b),
        };
        (holds || fails).then_some(holds)
    };
    izip!(left, right).map(decide).collect()
}
