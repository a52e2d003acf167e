//! Elementwise programs: the body of a map, and the epilogue of every other kernel.

use super::Size;
use tfuse_codegen::{Int, Kernel, Lane, Mask, Vector, math};
use tfuse_ir::{Binary, Codes, Compare, Reduction, Unary};
use tfuse_tensor::DType;

/// A clamp, a conversion and the narrowing for a store.
pub const ENCODE_COST: usize = 5;

/// All of a program's numbers have one width, and its booleans are masks of that width.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// The integer lane of the program's width.
    pub width: Lane,
    /// Each uses only earlier ones.
    pub steps: Vec<Step>,
    pub stores: Vec<Store>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub action: Action,
    pub inputs: Vec<usize>,
    pub dtype: DType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Reads the operand of this index.
    Load(usize),
    /// What the kernel around the program computed.
    Anchor,
    Constant {
        bits: u64,
    },
    Unary(Unary),
    Binary(Binary),
    /// `a * b + c`.
    MulAdd,
    /// `a * b - c`.
    MulSub,
    /// `c - a * b`.
    SubMul,
    Compare(Compare),
    Select,
    Cast,
    Encode(Codes),
    /// Computed by the kernel around the program.
    Reduce(Reduction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Store {
    pub step: usize,
    pub operand: usize,
}

/// The value of a step for one vector of elements.
#[derive(Clone, Copy)]
pub enum Lanes {
    Numbers(Vector),
    Truths(Mask),
}

impl Lanes {
    pub fn numbers(self) -> Vector {
        let Self::Numbers(vector) = self else { unreachable!("the IR's types say that this is not a boolean") };
        vector
    }

    fn truths(self) -> Mask {
        let Self::Truths(mask) = self else { unreachable!("the IR's types say that this is a boolean") };
        mask
    }
}

/// The elements that one vector holds: how many, and for each operand their address and stride.
pub struct Site<'a> {
    pub count: usize,
    pub locate: &'a dyn Fn(usize) -> (Int, Size),
}

/// The steps' values at one site, as far as they have been computed.
pub type Known = Vec<Option<Lanes>>;

pub fn lane_of(dtype: DType) -> Option<Lane> {
    match dtype {
        DType::F32 => Some(Lane::F32),
        DType::I32 => Some(Lane::I32),
        DType::F64 => Some(Lane::F64),
        DType::I64 => Some(Lane::I64),
        _ => None,
    }
}

/// Likewise for a dtype that programs only move and convert. Its bytes are widened to their values.
pub fn carrier_of(dtype: DType) -> Option<Lane> {
    if is_byte(dtype) { Some(Lane::I32) } else { lane_of(dtype) }
}

pub fn is_byte(dtype: DType) -> bool {
    matches!(dtype, DType::U8 | DType::I8)
}

/// `count` numbers of this dtype that lie `stride` apart.
pub fn load_bytes(k: &Kernel, dtype: DType, address: Int, stride: Int, count: usize) -> Vector {
    let unsigned = match stride.constant() {
        Some(0) => k.load_bytes_splat(Lane::I32, address),
        Some(1) if dtype == DType::I8 => return k.load_signed_bytes(address, count),
        _ => k.load_bytes_strided(Lane::I32, address, stride, count),
    };
    if dtype == DType::U8 { unsigned } else { k.shift_right_signed(k.shift_left(unsigned, 24), 24) }
}

/// Roughly the instructions for one vector, if a program can compute the op. Likewise below.
pub fn unary_cost(unary: Unary, dtype: DType) -> Option<usize> {
    let is_float = matches!(dtype, DType::F32 | DType::F64);
    match unary {
        Unary::Not if dtype == DType::Bool => Some(1),
        Unary::Not | Unary::Neg | Unary::Abs => lane_of(dtype).map(|_| 1),
        Unary::Sign => lane_of(dtype).map(|_| 6),
        Unary::Floor | Unary::Ceil | Unary::Round if is_float => Some(1),
        Unary::Sqrt | Unary::Rsqrt if is_float => Some(12),
        Unary::Exp | Unary::Expm1 | Unary::Log | Unary::Log1p | Unary::Sigmoid | Unary::Tanh if is_float => Some(20),
        Unary::Erf | Unary::Erfc if dtype == DType::F32 => Some(30),
        _ => None,
    }
}

pub fn binary_cost(binary: Binary, dtype: DType) -> Option<usize> {
    match binary {
        Binary::And | Binary::Or | Binary::Xor if dtype == DType::Bool => Some(1),
        Binary::Add
        | Binary::Sub
        | Binary::Mul
        | Binary::Min
        | Binary::Max
        | Binary::And
        | Binary::Or
        | Binary::Xor => lane_of(dtype).map(|_| 1),
        Binary::Div if matches!(dtype, DType::F32 | DType::F64) => Some(6),
        _ => None,
    }
}

pub fn cast_cost(from: DType, to: DType) -> Option<usize> {
    let supported = match (from, to) {
        (DType::Bool, number) | (number, DType::Bool) => lane_of(number).is_some(),
        (DType::U8 | DType::I8 | DType::I32 | DType::F32, DType::I32 | DType::F32) => true,
        _ => false,
    };
    supported.then_some(1)
}

impl Step {
    pub fn cost(&self) -> usize {
        match self.action {
            Action::Unary(unary) => unary_cost(unary, self.dtype),
            Action::Binary(binary) => binary_cost(binary, self.dtype),
            Action::Encode(_) => Some(ENCODE_COST),
            _ => None,
        }
        .unwrap_or(1)
    }
}

impl Program {
    pub fn cost(&self) -> usize {
        self.steps.iter().map(Step::cost).sum::<usize>() + self.stores.len()
    }

    pub fn nothing_known(&self) -> Known {
        vec![None; self.steps.len()]
    }

    /// Runs the whole program on a vector that the kernel around it computed.
    pub fn finish(&self, k: &Kernel, anchor: Vector, site: &Site) {
        let given = |step: &Step| (step.action == Action::Anchor).then_some(Lanes::Numbers(anchor));
        let mut known = self.steps.iter().map(given).collect();
        self.stores.iter().for_each(|&store| self.store(k, store, &mut known, site));
    }

    pub fn store(&self, k: &Kernel, store: Store, known: &mut Known, site: &Site) {
        let (address, stride) = (site.locate)(store.operand);
        match self.value(k, store.step, known, site) {
            Lanes::Truths(mask) => k.store_mask(address, mask, site.count),
            Lanes::Numbers(vector) if is_byte(self.steps[store.step].dtype) => {
                k.store_bytes(address, stride.get(k), vector, site.count);
            }
            Lanes::Numbers(vector) if self.is_packed(stride, site) => k.store(address, vector, site.count),
            Lanes::Numbers(vector) => k.store_strided(address, stride.get(k), vector, site.count),
        }
    }

    fn is_packed(&self, stride: Size, site: &Site) -> bool {
        site.count == 1 || stride == Size::Fixed(self.width.bytes() as i64)
    }

    /// Computes a step, and those before it that it needs and that are not known yet.
    pub fn value(&self, k: &Kernel, index: usize, known: &mut Known, site: &Site) -> Lanes {
        if let Some(lanes) = known[index] {
            return lanes;
        }
        let step = &self.steps[index];
        let inputs: Vec<Lanes> = step.inputs.iter().map(|&input| self.value(k, input, known, site)).collect();
        let number = |position: usize| inputs[position].numbers();
        let lanes = match (step.action, carrier_of(step.dtype)) {
            (Action::Load(operand), _) => self.load(k, step.dtype, operand, site),
            (Action::Constant { bits }, Some(lane)) => Lanes::Numbers(k.constant_bits(lane, bits)),
            (Action::Constant { bits }, None) => Lanes::Truths(k.mask_constant(self.width, bits != 0)),
            (Action::Unary(unary), Some(_)) => Lanes::Numbers(apply_unary(k, unary, number(0))),
            (Action::Unary(_), None) => Lanes::Truths(k.mask_not(inputs[0].truths())),
            (Action::Binary(binary), Some(_)) => Lanes::Numbers(apply_binary(k, binary, number(0), number(1))),
            (Action::Binary(binary), None) => Lanes::Truths(logic(k, binary, inputs[0].truths(), inputs[1].truths())),
            (Action::MulAdd, _) => Lanes::Numbers(k.fma(number(0), number(1), number(2))),
            (Action::MulSub, _) => Lanes::Numbers(k.fms(number(0), number(1), number(2))),
            (Action::SubMul, _) => Lanes::Numbers(k.fnma(number(0), number(1), number(2))),
            (Action::Compare(compare), _) => Lanes::Truths(k.compare(comparison(compare), number(0), number(1))),
            (Action::Select, _) => Lanes::Numbers(k.select(inputs[0].truths(), number(1), number(2))),
            (Action::Cast, to) => cast(k, inputs[0], to),
            (Action::Encode(codes), _) => Lanes::Numbers(encode(k, number(0), codes)),
            (Action::Anchor | Action::Reduce(_), _) => unreachable!("the kernel supplies these"),
        };
        *known[index].insert(lanes)
    }

    fn load(&self, k: &Kernel, dtype: DType, operand: usize, site: &Site) -> Lanes {
        let (address, stride) = (site.locate)(operand);
        let repeats = stride == Size::Fixed(0);
        let vector = match lane_of(dtype) {
            Some(lane) if repeats => k.load_splat(lane, address),
            Some(lane) if self.is_packed(stride, site) => k.load(lane, address, site.count),
            Some(lane) => k.load_strided(lane, address, stride.get(k), site.count),
            None if is_byte(dtype) => load_bytes(k, dtype, address, stride.get(k), site.count),
            None if repeats => k.load_bytes_splat(self.width, address),
            None => k.load_bytes(self.width, address, site.count),
        };
        if dtype == DType::Bool { cast(k, Lanes::Numbers(vector), None) } else { Lanes::Numbers(vector) }
    }
}

/// `None` is boolean.
fn cast(k: &Kernel, from: Lanes, to: Option<Lane>) -> Lanes {
    match (from, to) {
        (Lanes::Truths(mask), Some(lane)) => {
            Lanes::Numbers(k.select(mask, k.constant(lane, 1.0), k.constant(lane, 0.0)))
        }
        (Lanes::Numbers(x), Some(lane)) if lane != x.lane() => Lanes::Numbers(k.convert(x, lane)),
        (Lanes::Numbers(x), None) => {
            Lanes::Truths(k.compare(tfuse_codegen::Compare::NotEqual, x, k.constant(x.lane(), 0.0)))
        }
        _ => from,
    }
}

fn encode(k: &Kernel, x: Vector, codes: Codes) -> Vector {
    let [lowest, highest] = [codes.lowest, codes.highest].map(|code| k.constant(Lane::F32, code.into()));
    // NaN gives an integer whose lowest byte is 0.
    let code = k.convert(k.vmin(k.vmax(x, lowest), highest), Lane::I32);
    if codes.signed { k.vsub(code, k.constant(Lane::I32, 128.0)) } else { code }
}

fn comparison(compare: Compare) -> tfuse_codegen::Compare {
    match compare {
        Compare::Less => tfuse_codegen::Compare::Less,
        Compare::LessEqual => tfuse_codegen::Compare::LessEqual,
        Compare::Equal => tfuse_codegen::Compare::Equal,
        Compare::NotEqual => tfuse_codegen::Compare::NotEqual,
    }
}

fn logic(k: &Kernel, binary: Binary, a: Mask, b: Mask) -> Mask {
    match binary {
        Binary::And => k.mask_and(a, b),
        Binary::Or => k.mask_or(a, b),
        _ => k.mask_xor(a, b),
    }
}

fn apply_unary(k: &Kernel, unary: Unary, x: Vector) -> Vector {
    let constant = |value| k.constant(x.lane(), value);
    let less = |a, b| k.compare(tfuse_codegen::Compare::Less, a, b);
    match unary {
        Unary::Neg => k.vneg(x),
        Unary::Abs => k.vabs(x),
        Unary::Not => k.vxor(x, k.constant_bits(x.lane(), u64::MAX)),
        Unary::Sign => {
            let zero_or_nan = k.vabs(x);
            let unless_positive = k.select(less(x, constant(0.0)), constant(-1.0), zero_or_nan);
            k.select(less(constant(0.0), x), constant(1.0), unless_positive)
        }
        Unary::Floor => k.floor(x),
        Unary::Ceil => k.ceil(x),
        Unary::Round => k.round(x),
        Unary::Sqrt => k.sqrt(x),
        Unary::Rsqrt => k.vdiv(constant(1.0), k.sqrt(x)),
        Unary::Exp => math::exp(k, x),
        Unary::Expm1 => math::expm1(k, x),
        Unary::Log => math::log(k, x),
        Unary::Log1p => math::log1p(k, x),
        Unary::Sigmoid => math::sigmoid(k, x),
        Unary::Tanh => math::tanh(k, x),
        Unary::Erf => math::erf(k, x),
        Unary::Erfc => math::erfc(k, x),
        _ => unreachable!("{unary:?} has no cost, so the policy leaves it to the evaluator"),
    }
}

pub fn apply_binary(k: &Kernel, binary: Binary, a: Vector, b: Vector) -> Vector {
    match binary {
        Binary::Add => k.vadd(a, b),
        Binary::Sub => k.vsub(a, b),
        Binary::Mul => k.vmul(a, b),
        Binary::Div => k.vdiv(a, b),
        Binary::Min => k.vmin(a, b),
        Binary::Max => k.vmax(a, b),
        Binary::And => k.vand(a, b),
        Binary::Or => k.vor(a, b),
        Binary::Xor => k.vxor(a, b),
        _ => unreachable!("{binary:?} has no cost, so the policy leaves it to the evaluator"),
    }
}

/// What a reduction gives for no elements.
pub fn identity(k: &Kernel, reduction: Reduction, lane: Lane) -> Vector {
    // A conversion to an integer lane saturates.
    let value = match reduction {
        Reduction::Sum => 0.0,
        Reduction::Product => 1.0,
        Reduction::Min => f64::INFINITY,
        Reduction::Max => f64::NEG_INFINITY,
    };
    k.constant(lane, value)
}
