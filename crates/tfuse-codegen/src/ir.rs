//! The kernel IR: SSA values, defined by instructions inside nested loops and branches.

use smallvec::SmallVec;

use crate::Lane;

/// Wide vectors are made of blocks of this size, and moving data between blocks takes ops of its own.
pub const BLOCK_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(crate) u32);

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The kind of register that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Scalar,
    Vector,
}

pub type VectorBytes = SmallVec<[u8; 32]>;
pub type Operands = SmallVec<[Value; 4]>;
/// An instruction's operands and the parts of its address.
pub type Inputs = SmallVec<[Value; 6]>;

/// Where a value comes from. Only the first two kinds ever need a spill slot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// An op that depends on its operands alone.
    Pure(Op, Operands),
    /// A load, a parameter, or a value that control flow merges.
    Opaque,
    Argument(usize),
    Integer(i64),
    Vector(VectorBytes),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Less,
    LessEqual,
    Equal,
    /// True when either side is NaN; the others are then false.
    NotEqual,
}

impl Compare {
    pub(crate) fn holds(self, a: i64, b: i64) -> bool {
        match self {
            Compare::Less => a < b,
            Compare::LessEqual => a <= b,
            Compare::Equal => a == b,
            Compare::NotEqual => a != b,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Scalar(ScalarOp),
    Vector(VectorOp, Lane),
    Load(Load),
    Store(Store),
}

impl Op {
    pub fn result_class(self) -> Option<Class> {
        match self {
            Op::Scalar(_) | Op::Vector(VectorOp::SignBits, _) | Op::Load(Load::I32 | Load::I64) => Some(Class::Scalar),
            Op::Vector(..) | Op::Load(_) => Some(Class::Vector),
            Op::Store(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarOp {
    Add,
    Sub,
    Mul,
    /// The upper half of the unsigned 128-bit product.
    MulHigh,
    Div,
    Rem,
    And,
    ShiftLeft,
    ShiftRight,
    ShiftRightBy(u8),
    CountOnes,
    /// 64 for zero.
    TrailingZeros,
    /// Compares the first two operands, and gives the third or the fourth.
    Choose(Compare),
    /// The address at this offset in the kernel's own part of the frame.
    StackArea(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    Add,
    Sub,
    Mul,
    /// The unsigned product of the lower halves of the lanes.
    MulHalves,
    Div,
    Fma,
    /// As `Fma`, with the first lane of `a` standing for all.
    FmaByFirst,
    Fnma,
    /// `a * b - c`
    Fms,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Round,
    Trunc,
    /// `if a > b { a } else { b }`
    Larger,
    /// `if a < b { a } else { b }`
    Smaller,
    /// NaN if either side is. Either of two zeros may win.
    Maximum,
    Minimum,
    And,
    /// `!a & b`
    AndNot,
    Or,
    Xor,
    ShiftLeft(u8),
    ShiftRight(u8),
    ShiftRightSigned(u8),
    /// To this op's lane, from the other lane of the same width.
    Convert,
    Compare(Compare),
    /// Operands: the mask, the value where it is set, the value elsewhere.
    Select,
    /// Puts a scalar in the first lane.
    FromScalar,
    /// Copies the first lane to all.
    Broadcast,
    /// The first operand, with this lane taken from the second.
    CopyLane(u8),
    /// Exchanges neighbouring groups of this many bytes.
    Swap(u8),
    /// Alternates groups of this many bytes from the lower halves of each block of two vectors.
    ZipLow(u8),
    /// Likewise from the upper halves.
    ZipHigh(u8),
    /// Blocks 0, 2 and so on of the first operand, and then those of the second.
    EvenBlocks,
    OddBlocks,
    /// Moves this block to the front.
    Block(u8),
    /// Zero-extends the first bytes to lanes.
    WidenBytes,
    WidenSignedBytes,
    /// The lowest byte of each lane, at the front.
    NarrowToBytes,
    /// Within each block, the bytes of the first operand that the second one's number.
    ShuffleBytes,
    /// `c` plus the four products of each lane's bytes in `a` and `b`. Signs are as in [`crate::ByteDot`].
    DotBytes,
    /// As `DotBytes`, with the first lane of `a` standing for all.
    DotBytesByFirst,
    /// The sums of neighbouring products of unsigned and signed bytes, which saturate at 16 bits.
    DotBytePairs,
    /// The sums of neighbouring products of signed 16-bit halves.
    DotHalves,
    /// Halves the width of the lanes in the first blocks of two masks, and joins them in one block.
    NarrowMasks,
    /// A scalar with the top bit of each lane.
    SignBits,
}

/// A run of bytes in the first block of a vector, aligned to its own size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub offset: u8,
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Load {
    I32,
    I64,
    Whole,
    /// This many bytes (4, 8 or 16), then zeros.
    Front(u8),
    /// The lanes that the operand selects, and zeros.
    Masked,
    /// Any number of bytes short of a vector, then zeros.
    First(u8),
    /// This many bytes, repeated.
    Splat(u8),
    /// The operand's first block, with a part replaced.
    Into(Part),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Store {
    I64,
    Whole,
    /// Any number of bytes short of a vector.
    First(u8),
    Part(Part),
    /// Stores nothing, but is kept and ordered as a store is.
    Prefetch,
}

/// `base + index * scale + displacement`, over values or over registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<T> {
    pub base: T,
    pub index: Option<(T, u8)>,
    pub displacement: i32,
}

impl<T: Copy> Address<T> {
    pub fn parts(self) -> impl Iterator<Item = T> {
        std::iter::once(self.base).chain(self.index.map(|(index, _)| index))
    }

    pub fn map<U>(self, mut f: impl FnMut(T) -> U) -> Address<U> {
        let base = f(self.base);
        Address { base, index: self.index.map(|(index, scale)| (f(index), scale)), displacement: self.displacement }
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub result: Option<Value>,
    pub operands: Operands,
    pub address: Option<Address<Value>>,
    /// The operand that is read straight from `address`, and the load that defined it.
    pub folded: Option<(usize, Load)>,
}

impl Instruction {
    pub fn unfolded_operands(&self) -> impl Iterator<Item = (usize, Value)> {
        self.operands.iter().copied().enumerate().filter(|&(i, _)| self.folded.is_none_or(|(folded, _)| i != folded))
    }

    pub fn inputs(&self) -> Inputs {
        let mut inputs = Inputs::new();
        self.unfolded_operands().for_each(|(_, value)| inputs.push(value));
        self.address.inspect(|address| address.parts().for_each(|part| inputs.push(part)));
        inputs
    }
}

/// Runs its body once, and again for as long as the stepped counter is less than `end`.
#[derive(Debug)]
pub struct Loop {
    pub counter: Value,
    pub start: Value,
    pub end: Value,
    pub step: i32,
    pub carries: Vec<Carry>,
    pub body: Block,
}

/// `current` is `initial` on the first trip and the previous `next` on the others; `result` is the last `next`.
#[derive(Clone, Copy, Debug)]
pub struct Carry {
    pub initial: Value,
    pub current: Value,
    pub next: Value,
    pub result: Value,
}

/// Runs the first arm if the comparison of the operands holds, and the second if not.
#[derive(Debug)]
pub struct Branch {
    pub compare: Compare,
    pub operands: [Value; 2],
    pub arms: [Block; 2],
    pub merges: Vec<Merge>,
}

/// `result` is the source of the arm that ran.
#[derive(Clone, Copy, Debug)]
pub struct Merge {
    pub sources: [Value; 2],
    pub result: Value,
}

#[derive(Debug)]
pub enum Statement {
    Instruction(Instruction),
    Loop(Box<Loop>),
    Branch(Box<Branch>),
}

pub type Block = Vec<Statement>;

#[derive(Debug)]
pub struct Definition {
    pub class: Class,
    pub origin: Origin,
}

pub const FIRST_TASK: Value = Value(0);
pub const END_TASK: Value = Value(1);
pub const SCRATCH: Value = Value(2);
/// The values that arrive in registers.
pub const PARAMETERS: [Value; 3] = [FIRST_TASK, END_TASK, SCRATCH];

#[derive(Debug)]
pub struct Function {
    /// Indexed by value.
    pub definitions: Vec<Definition>,
    pub body: Block,
    pub stack_bytes: usize,
}
