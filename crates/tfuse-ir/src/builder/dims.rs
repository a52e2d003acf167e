//! Going between integer tensors and dimensions.

use super::Builder;
use crate::{Dims, Node, Op, Range, Value};
use tfuse_tensor::{DType, Dim, Result, Tensor, ensure};

impl Builder {
    /// An integer tensor of the given dimensions.
    pub fn dims_tensor(&self, dtype: DType, shape: &[usize], elements: Vec<Dim>) -> Result<Value> {
        match elements.iter().map(Dim::as_constant).collect::<Option<Vec<_>>>() {
            Some(integers) => self.literal(Tensor::from_integers(dtype, shape, integers)?),
            None => self.op(Op::Dims(Dims { dtype, shape: shape.to_vec(), elements }), &[]),
        }
    }

    pub fn dims_vector(&self, dtype: DType, elements: &[Dim]) -> Result<Value> {
        self.dims_tensor(dtype, &[elements.len()], elements.to_vec())
    }

    /// A dimension as a scalar of any numeric dtype.
    pub fn dim_scalar(&self, dtype: DType, dim: impl Into<Dim>) -> Result<Value> {
        self.cast(self.dims_tensor(DType::I64, &[], vec![dim.into()])?, dtype)
    }

    /// The elements of an integer tensor, in order. Each that only a run can tell gets a signed symbol.
    pub fn dims(&self, value: Value) -> Result<Vec<Dim>> {
        /// One element for each side of each axis, at the largest rank.
        const MAX_ELEMENTS: usize = 2 * tfuse_tensor::MAX_RANK;
        /// How far to look behind a tensor for the parts of it that are known.
        const MAX_DEPTH: usize = 8;
        ensure!(self.dtype(value).is_integer(), "expected integers, not {}", self.dtype(value));
        if let Some(tensor) = self.as_constant(value) {
            return Ok(tensor.to_integers()?.into_iter().map(Dim::from).collect());
        }
        let count = self.size(&self.shape(value)?.iter().product())?;
        if count > MAX_ELEMENTS {
            return Err(self.needs(super::Need::Value(value)));
        }
        (0..count).map(|position| self.element(value, position, MAX_DEPTH)).collect()
    }

    /// The one element of an integer tensor.
    pub fn dim(&self, value: Value) -> Result<Dim> {
        Ok(self.dims(self.reshape(value, [0; 0])?)?.remove(0))
    }

    fn element(&self, value: Value, position: usize, depth: usize) -> Result<Dim> {
        if let Some(known) = self.function().known_dims(value) {
            return Ok(known[position].clone());
        }
        if let Some((source, position)) = self.source_of_element(value, position).filter(|_| depth > 0) {
            return self.element(source, position, depth - 1);
        }
        let flat = self.reshape(value, [self.shape(value)?.iter().product::<Dim>()])?;
        Ok(self.measure(self.reshape(self.slice(flat, vec![Range::new(position, 1)])?, [0; 0])?, true))
    }

    /// The tensor from which an element was copied, and its position there.
    fn source_of_element(&self, value: Value, mut position: usize) -> Option<(Value, usize)> {
        let function = self.function();
        let node = function.producer(value)?;
        let first = *node.inputs.first()?;
        function.ty(first).static_len()?;
        match &node.op {
            Op::Reshape(_) => Some((first, position)),
            Op::Cast(DType::I64) if function.ty(first).dtype == DType::I32 => Some((first, position)),
            Op::Slice(ranges) if ranges.len() == 1 => {
                Some((first, (&ranges[0].start + Dim::from(position) * ranges[0].step).as_size()?))
            }
            Op::Concat(0) => {
                for &part in &node.inputs {
                    match position.checked_sub(function.ty(part).static_len()?) {
                        Some(rest) => position = rest,
                        None => return Some((part, position)),
                    }
                }
                None
            }
            _ => None,
        }
    }

    fn measure(&self, scalar: Value, signed: bool) -> Dim {
        if let Some(dim) = self.find(|scope| scope.measured.get(&scalar).cloned()) {
            return dim;
        }
        let symbol = self.function.borrow_mut().new_symbol(signed);
        self.append(Node { defines: vec![symbol], ..Node::new(Op::Measure, &[scalar], self.origin()) }, []);
        self.scope(|scope| scope.measured.insert(scalar, symbol.into()));
        symbol.into()
    }

    /// Gives a symbol of its own to a size that is long or comes from data.
    /// Otherwise a chain of ops could double an expression's length at every step.
    pub fn named_if_long(&self, size: &Dim) -> Result<Dim> {
        const MAX_COMPLEXITY: usize = 12;
        let is_long = size.is_from_data() || size.complexity() > MAX_COMPLEXITY;
        Ok(if is_long { self.measure(self.dim_scalar(DType::I64, size)?, false) } else { size.clone() })
    }

    /// As [`Self::named_if_long`], for each dimension of a tensor.
    pub fn name_long_dims(&self, value: Value) -> Result<Value> {
        let Some(shape) = self.ty(value).shape else { return Ok(value) };
        let named = shape.iter().map(|size| self.named_if_long(size)).collect::<Result<Vec<_>>>()?;
        if named[..] == shape[..] { Ok(value) } else { self.reshape(value, named) }
    }

    /// The elements of an integer tensor that must be known now.
    pub fn integers(&self, value: Value) -> Result<Vec<i64>> {
        self.constant(value)?.to_integers()
    }

    pub fn integer(&self, value: Value) -> Result<i64> {
        self.constant(value)?.to_integer()
    }
}
