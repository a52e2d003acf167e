//! LiteRT's builtin ops, and what their kernels take.

use tfuse_tensor::DType::{self, Bool, C64, F16, F32, F64, I8, I16, I32, I64, String as Str, U8, U16, U32};

pub struct Kernel {
    pub name: &'static str,
    pub code: i32,
    /// The position of the op's options in the schema's union of them, or 0.
    pub options: u8,
    /// Those on which it does plain arithmetic. Most kernels read 8-bit and 16-bit integers as quantised.
    pub dtypes: &'static [DType],
    pub max_rank: usize,
    /// The op's first version, and the first that takes int8.
    pub versions: [i32; 2],
}

const FLOAT: &[DType] = &[F32];
const NARROW: &[DType] = &[F32, I32];
const WIDE: &[DType] = &[F32, I32, I64];
const MOVED: &[DType] = &[F32, I32, I64, Bool];
const SLICED: &[DType] = &[F32, I32, I64, Bool, Str];
const LOGICAL: &[DType] = &[Bool];
const COMPLEX: &[DType] = &[C64];
const CAST: &[DType] = &[F32, F16, F64, I8, I16, I32, I64, U8, U16, U32, Bool, C64, DType::BF16];
const ANY: &[DType] = DType::ALL;

macro_rules! builtins {
    ($($op:ident $name:ident $code:literal $options:literal $dtypes:ident $rank:literal $versions:expr;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Builtin { $($op,)+ }

        impl Builtin {
            pub fn kernel(self) -> &'static Kernel {
                match self {$(
                    Self::$op => &Kernel {
                        name: stringify!($name),
                        code: $code,
                        options: $options,
                        dtypes: $dtypes,
                        max_rank: $rank,
                        versions: $versions,
                    },
                )+}
            }
        }
    };
}

// The op, its name, its code, its options, its dtypes, its highest rank, its versions.
builtins! {
    Abs ABS 101 0 FLOAT 8 [1, 2];
    Add ADD 0 11 WIDE 8 [1, 2];
    All REDUCE_ALL 140 27 LOGICAL 8 [1, 1];
    And LOGICAL_AND 86 0 LOGICAL 8 [1, 1];
    Any REDUCE_ANY 91 27 LOGICAL 8 [1, 1];
    ArgMax ARG_MAX 56 40 NARROW 8 [1, 2];
    ArgMin ARG_MIN 79 57 NARROW 8 [1, 2];
    AssignVariable ASSIGN_VARIABLE 144 0 ANY 8 [1, 1];
    Atan2 ATAN2 156 0 FLOAT 8 [1, 1];
    AveragePool AVERAGE_POOL_2D 1 5 FLOAT 4 [1, 2];
    BatchMatMul BATCH_MATMUL 126 101 FLOAT 5 [1, 2];
    BatchToSpace BATCH_TO_SPACE_ND 37 0 WIDE 4 [3, 3];
    BroadcastTo BROADCAST_TO 130 0 MOVED 8 [2, 3];
    Bucketize BUCKETIZE 147 115 WIDE 8 [1, 1];
    CallOnce CALL_ONCE 129 103 ANY 8 [1, 1];
    Cast CAST 53 0 CAST 8 [1, 3];
    Ceil CEIL 104 0 FLOAT 8 [1, 1];
    Concat CONCATENATION 2 10 MOVED 8 [1, 2];
    Conv CONV_2D 3 1 FLOAT 4 [1, 3];
    Conv3d CONV_3D 132 106 FLOAT 5 [1, 1];
    Cos COS 108 0 FLOAT 8 [1, 1];
    Cumsum CUMSUM 128 102 WIDE 8 [1, 1];
    DepthToSpace DEPTH_TO_SPACE 5 94 WIDE 4 [1, 2];
    Depthwise DEPTHWISE_CONV_2D 4 2 FLOAT 4 [1, 3];
    Dequantize DEQUANTIZE 6 0 ANY 8 [3, 2];
    Div DIV 42 29 NARROW 8 [1, 2];
    Elu ELU 111 0 FLOAT 8 [1, 1];
    Equal EQUAL 71 0 SLICED 8 [1, 2];
    Exp EXP 47 0 FLOAT 8 [1, 2];
    ExpandDims EXPAND_DIMS 70 0 ANY 8 [1, 1];
    FakeQuant FAKE_QUANT 80 58 FLOAT 8 [1, 1];
    Fill FILL 94 0 SLICED 8 [1, 3];
    Floor FLOOR 8 0 FLOAT 8 [1, 1];
    FloorDiv FLOOR_DIV 90 0 NARROW 8 [2, 3];
    FloorMod FLOOR_MOD 95 0 WIDE 8 [1, 2];
    FullyConnected FULLY_CONNECTED 9 8 FLOAT 8 [1, 4];
    Gather GATHER 36 23 SLICED 8 [1, 2];
    Gelu GELU 150 116 FLOAT 8 [1, 2];
    HardSwish HARD_SWISH 117 0 FLOAT 8 [1, 1];
    If IF 118 92 ANY 8 [1, 1];
    Imaginary IMAG 133 0 COMPLEX 8 [1, 1];
    LeakyRelu LEAKY_RELU 98 75 FLOAT 8 [1, 1];
    Less LESS 58 0 WIDE 8 [1, 2];
    LessEqual LESS_EQUAL 63 0 WIDE 8 [1, 2];
    LocalResponseNorm LOCAL_RESPONSE_NORMALIZATION 13 13 FLOAT 4 [1, 1];
    Log LOG 73 0 FLOAT 8 [1, 2];
    LogSoftmax LOG_SOFTMAX 50 0 FLOAT 8 [1, 2];
    Logistic LOGISTIC 14 0 FLOAT 8 [1, 2];
    Max MAXIMUM 55 0 WIDE 8 [1, 2];
    MaxPool MAX_POOL_2D 17 5 FLOAT 4 [1, 2];
    Mean MEAN 40 27 FLOAT 8 [1, 2];
    Min MINIMUM 57 0 WIDE 8 [1, 2];
    MirrorPad MIRROR_PAD 100 77 WIDE 5 [1, 2];
    Mul MUL 18 21 WIDE 8 [1, 2];
    Neg NEG 59 0 WIDE 8 [1, 1];
    Not LOGICAL_NOT 87 0 LOGICAL 8 [1, 1];
    NotEqual NOT_EQUAL 72 0 SLICED 8 [1, 2];
    Or LOGICAL_OR 84 0 LOGICAL 8 [1, 1];
    Pad PAD 34 0 WIDE 5 [1, 2];
    PadWith PADV2 60 0 WIDE 5 [1, 2];
    Pow POW 78 0 NARROW 8 [1, 1];
    Prelu PRELU 54 0 FLOAT 4 [1, 1];
    Product REDUCE_PROD 81 27 WIDE 8 [1, 2];
    Quantize QUANTIZE 114 0 ANY 8 [1, 1];
    RandomNormal RANDOM_STANDARD_NORMAL 146 114 ANY 8 [1, 1];
    RandomUniform RANDOM_UNIFORM 148 114 ANY 8 [1, 1];
    Range RANGE 96 0 NARROW 1 [1, 1];
    ReadVariable READ_VARIABLE 143 0 ANY 8 [1, 1];
    Real REAL 134 0 COMPLEX 8 [1, 1];
    ReduceMax REDUCE_MAX 82 27 WIDE 8 [1, 2];
    ReduceMin REDUCE_MIN 89 27 WIDE 8 [1, 2];
    Relu RELU 19 0 FLOAT 8 [1, 2];
    Relu6 RELU6 21 0 FLOAT 8 [1, 2];
    Reshape RESHAPE 22 0 ANY 8 [1, 1];
    ResizeBilinear RESIZE_BILINEAR 23 15 FLOAT 4 [3, 3];
    ResizeNearest RESIZE_NEAREST_NEIGHBOR 97 74 FLOAT 4 [3, 3];
    ReverseSequence REVERSE_SEQUENCE 112 87 WIDE 8 [1, 1];
    Rfft RFFT2D 131 0 FLOAT 8 [1, 1];
    Round ROUND 116 0 FLOAT 8 [1, 1];
    Rsqrt RSQRT 76 0 FLOAT 8 [1, 2];
    SegmentMax UNSORTED_SEGMENT_MAX 154 0 NARROW 8 [1, 1];
    SegmentMin UNSORTED_SEGMENT_MIN 157 0 NARROW 8 [1, 1];
    SegmentProduct UNSORTED_SEGMENT_PROD 153 0 NARROW 8 [1, 1];
    SegmentSum UNSORTED_SEGMENT_SUM 155 0 NARROW 8 [1, 1];
    Select SELECT_V2 123 0 MOVED 8 [1, 1];
    Shape SHAPE 77 55 ANY 254 [1, 1];
    Sign SIGN 158 0 FLOAT 8 [1, 1];
    Sin SIN 66 0 FLOAT 8 [1, 1];
    Slice STRIDED_SLICE 45 32 SLICED 8 [1, 2];
    Softmax SOFTMAX 25 9 FLOAT 8 [1, 2];
    SpaceToBatch SPACE_TO_BATCH_ND 38 0 WIDE 4 [3, 3];
    SpaceToDepth SPACE_TO_DEPTH 26 19 WIDE 4 [1, 2];
    SparseToDense SPARSE_TO_DENSE 68 50 WIDE 4 [2, 3];
    Sqrt SQRT 75 0 FLOAT 8 [1, 2];
    Square SQUARE 92 0 FLOAT 8 [1, 1];
    SquaredDifference SQUARED_DIFFERENCE 99 0 FLOAT 8 [1, 2];
    Sub SUB 41 28 WIDE 8 [1, 2];
    Sum SUM 74 27 WIDE 8 [1, 2];
    Table HASHTABLE 136 107 ANY 8 [1, 1];
    TableFind HASHTABLE_FIND 137 0 ANY 8 [1, 1];
    TableImport HASHTABLE_IMPORT 138 0 ANY 8 [1, 1];
    Tanh TANH 28 0 FLOAT 8 [1, 2];
    TopK TOPK_V2 48 0 WIDE 8 [1, 2];
    Transpose TRANSPOSE 39 0 MOVED 8 [1, 2];
    TransposeConv TRANSPOSE_CONV 67 49 FLOAT 4 [3, 3];
    TransposeConv3d CONV_3D_TRANSPOSE 141 106 FLOAT 5 [1, 1];
    Unique UNIQUE 103 80 WIDE 1 [1, 1];
    UpdateSlice DYNAMIC_UPDATE_SLICE 151 0 MOVED 8 [1, 1];
    Variable VAR_HANDLE 142 111 ANY 8 [1, 1];
    Where WHERE 109 0 LOGICAL 8 [1, 1];
    While WHILE 119 93 ANY 8 [1, 1];
}

impl Builtin {
    /// The input whose dtype chooses the kernel.
    pub fn subject(self) -> usize {
        match self {
            Self::Fill | Self::Select => 1,
            Self::SparseToDense | Self::TransposeConv | Self::TransposeConv3d => 2,
            _ => 0,
        }
    }

    /// The field of the op's options that holds a fused activation.
    pub fn activation_field(self) -> Option<u16> {
        match self {
            Self::Add | Self::FullyConnected | Self::Mul | Self::Sub => Some(0),
            Self::Conv | Self::TransposeConv => Some(3),
            Self::Conv3d | Self::Depthwise => Some(4),
            _ => None,
        }
    }

    /// For an op with weights as its second input and a bias as its last, the weights' axis of output channels.
    pub fn channel_axis(self) -> Option<usize> {
        match self {
            Self::Conv | Self::FullyConnected | Self::TransposeConv => Some(0),
            Self::Depthwise => Some(3),
            Self::Conv3d => Some(4),
            _ => None,
        }
    }
}

/// A dtype's number in the schema.
pub fn type_code(dtype: DType) -> i8 {
    use DType::{BF16, C128, Resource, U64, Variant};
    const ORDER: [DType; 17] =
        [F32, F16, I32, U8, I64, Str, Bool, I16, C64, I8, F64, C128, U64, Resource, Variant, U32, U16];
    if dtype == BF16 { 18 } else { ORDER.iter().position(|&other| other == dtype).unwrap_or_default() as i8 }
}
