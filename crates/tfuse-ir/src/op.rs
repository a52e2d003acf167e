//! The ops.

use crate::{Check, Deferred, HostOp, Literal, Shared};
use serde::{Deserialize, Serialize};
use tfuse_tensor::{DType, Dim, Error, Result};

/// Elementwise ops (`Unary`, `Binary`, `Compare`, `Select`, `Cast`, `Encode`) align their operands' last axes, and
/// repeat an operand along each axis that it lacks or where its size is the constant 1. Images are channels-last.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    Const(Literal),
    /// A small integer tensor made of dimensions.
    Dims(Dims),
    /// 0, 1, 2… of the given length.
    Iota(DType, Dim),
    /// Defines a symbol as the value of an integer scalar. Fails if that is negative and the symbol is a size.
    Measure,
    Check(Check),
    /// Stands for a node that could not be lowered, and fails if it is reached.
    Fail(Failure),

    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    /// `(condition, if_true, if_false)`.
    Select,
    /// As in C: integers wrap, floats truncate, anything but zero is true, and an imaginary part is dropped.
    Cast(DType),
    /// From float32 to 8-bit codes: clamps, and rounds down. The arithmetic before it may round in any way.
    Encode(Codes),

    Reshape(Vec<Dim>),
    /// Axis `i` of the result is axis `order[i]` of the input.
    Transpose(Vec<usize>),
    Slice(Vec<Range>),
    /// As elementwise ops repeat their operands, but also along an axis whose size is 1 only at run time.
    Broadcast(Vec<Dim>),
    /// `(x, scalar)`, with the amounts before and after each axis.
    Pad(Vec<[Dim; 2]>),
    Concat(usize),
    /// `(x, indices)`: the indices' shape takes the axis's place. Fails on an index that is out of range.
    Gather(usize),

    /// Over the given axes, in ascending order, which stay with size 1.
    Reduce(Reduction, Vec<usize>),
    /// `([.., m, k], [.., k, n])`. The leading axes combine as in elementwise ops.
    ///
    /// This and `Conv` also take codes on the left and int8 on the right. They then sum in int32, and give float32.
    /// This alone takes float32 with int8.
    MatMul,
    /// `([batch, spatial.., in], [window.., in / groups, out])`.
    Conv(Conv),
    /// Over `[batch, spatial.., channels]`. Padding takes no part, nor counts towards an average.
    Pool(Pooling, Vec<Window>),

    /// Composite: over the last axis.
    Softmax,
    /// Composite: over the last axis.
    LogSoftmax,
    /// Composite: the gradient of `Conv` with respect to its input, `([batch, spatial.., out], filter)`.
    /// The windows are the convolution's, except that `output` is the size of this op's result.
    ConvTranspose(Conv),

    /// Runs the region that a scalar selects: `true` the first, `false` the second, an integer out of range the last.
    Case,
    /// Its regions are the condition and the body. Both take the loop's variables.
    While,
    /// Runs its one region a number of times that is known beforehand.
    Scan(Scan),
    /// Runs its one region, which a target compiles as a whole.
    Cluster,

    Host(Shared<dyn HostOp>),
    Late(Shared<dyn Deferred>),
}

/// The bounds of a clamp. NaN gives 0 whatever they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Codes {
    pub lowest: u8,
    pub highest: u8,
    /// Whether the result is 128 less, as int8, rather than uint8.
    pub signed: bool,
}

impl Codes {
    pub fn dtype(self) -> DType {
        if self.signed { DType::I8 } else { DType::U8 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dims {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub elements: Vec<Dim>,
}

/// The first `carried` inputs, parameters, results and outputs are variables, as in a `While`. Each other input gives
/// each trip one of its rows, and each other output has a row from each trip.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scan {
    pub trips: Dim,
    pub carried: usize,
}

impl Scan {
    /// The variables among some values, and the rest.
    pub fn split<'a, T>(&self, values: &'a [T]) -> Result<(&'a [T], &'a [T])> {
        values.split_at_checked(self.carried).ok_or_else(|| Error::invalid("a scan lacks some of its variables"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Failure {
    /// Whether the fault is ours rather than the model's.
    pub unsupported: bool,
    pub message: String,
}

impl Failure {
    pub fn error(&self) -> Error {
        if self.unsupported { Error::unsupported(&self.message) } else { Error::invalid(&self.message) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    Neg,
    /// Of reals only.
    Abs,
    /// NaN stays NaN.
    Sign,
    Floor,
    Ceil,
    /// Halves go to the even neighbour.
    Round,
    Sqrt,
    Rsqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sigmoid,
    Erf,
    Erfc,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    /// Logical on booleans, bitwise on integers.
    Not,
    Conj,
}

/// Integers wrap. Integer division by zero fails, and so does a negative integer exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Integers round towards zero.
    Div,
    FloorDiv,
    /// Has the sign of the dividend.
    Rem,
    /// Has the sign of the divisor.
    FloorMod,
    Pow,
    Atan2,
    /// NaN on either side gives NaN.
    Min,
    Max,
    /// Logical on booleans, bitwise on integers.
    And,
    Or,
    Xor,
    /// The count is clamped to the width.
    ShiftLeft,
    ShiftRight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compare {
    Less,
    LessEqual,
    Equal,
    NotEqual,
}

/// `Min` and `Max` pass NaN on, give an infinity for no floats, and mean "all" and "any" on booleans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reduction {
    Sum,
    Product,
    Min,
    Max,
}

impl Reduction {
    pub fn combiner(self) -> Binary {
        match self {
            Self::Sum => Binary::Add,
            Self::Product => Binary::Mul,
            Self::Min => Binary::Min,
            Self::Max => Binary::Max,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pooling {
    /// Passes over NaN, and starts from the lowest finite number.
    Max,
    Average,
}

/// The positions `start`, `start + step`… along one axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Range {
    pub start: Dim,
    pub step: i64,
    pub size: Dim,
}

impl Range {
    pub fn new(start: impl Into<Dim>, size: impl Into<Dim>) -> Self {
        Self { start: start.into(), step: 1, size: size.into() }
    }

    pub fn whole(size: &Dim) -> Self {
        Self::new(0, size)
    }
}

/// Along one spatial axis, output `o` sees the inputs `o * stride + t * dilation - before` for each `t` below `size`.
/// Those outside the input are padding.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    pub before: Dim,
    pub output: Dim,
}

impl Window {
    /// The distance from the first input that one output sees to just past the last.
    pub fn span(&self) -> Dim {
        (Dim::from(self.size) - 1) * self.dilation + 1
    }

    /// Whether the outputs are known to start at the first of this many inputs, and to see no padding.
    pub fn is_inside(&self, inputs: &Dim) -> bool {
        self.before.is(0) && inputs.is_at_least(self.reach())
    }

    /// The length of the input with all the padding that the outputs see.
    pub fn reach(&self) -> Dim {
        (&self.output - 1) * self.stride + self.span()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Conv {
    pub windows: Vec<Window>,
    pub groups: usize,
}

impl Op {
    /// Whether the types of its results are given when it is built, rather than inferred.
    pub fn is_declared(&self) -> bool {
        let has_regions = matches!(self, Self::Case | Self::While | Self::Scan(_) | Self::Cluster);
        has_regions || matches!(self, Self::Measure | Self::Check(_) | Self::Fail(_) | Self::Host(_) | Self::Late(_))
    }

    pub fn is_elementwise(&self) -> bool {
        matches!(
            self,
            Self::Unary(_) | Self::Binary(_) | Self::Compare(_) | Self::Select | Self::Cast(_) | Self::Encode(_)
        )
    }

    /// Whether the result is its one input's elements, seen through other strides.
    pub fn is_view(&self) -> bool {
        matches!(self, Self::Reshape(_) | Self::Transpose(_) | Self::Slice(_) | Self::Broadcast(_))
    }

    /// Whether some elements make this core op fail, given its result's dtype.
    pub fn can_fail(&self, dtype: DType) -> bool {
        use Binary::{Div, FloorDiv, FloorMod, Pow, Rem};
        matches!(self, Self::Gather(_))
            || dtype.is_integer() && matches!(self, Self::Binary(Div | FloorDiv | FloorMod | Pow | Rem))
    }

    /// Whether the two operands can change places.
    pub fn is_commutative(&self) -> bool {
        use Binary::{Add, And, Max, Min, Mul, Or, Xor};
        matches!(self, Self::Binary(Add | Mul | Min | Max | And | Or | Xor))
            || matches!(self, Self::Compare(Compare::Equal | Compare::NotEqual))
    }

    /// The dimensions among the op's attributes.
    pub fn dims(&self) -> Vec<&Dim> {
        match self {
            Self::Dims(Dims { elements: dims, .. }) | Self::Reshape(dims) | Self::Broadcast(dims) => {
                dims.iter().collect()
            }
            Self::Iota(_, size) | Self::Scan(Scan { trips: size, .. }) => vec![size],
            Self::Check(check) => check.shown.iter().flatten().chain([&check.margin]).collect(),
            Self::Slice(ranges) => ranges.iter().flat_map(|range| [&range.start, &range.size]).collect(),
            Self::Pad(amounts) => amounts.iter().flatten().collect(),
            Self::Conv(Conv { windows, .. }) | Self::ConvTranspose(Conv { windows, .. }) | Self::Pool(_, windows) => {
                windows.iter().flat_map(|window| [&window.before, &window.output]).collect()
            }
            _ => Vec::new(),
        }
    }
}
