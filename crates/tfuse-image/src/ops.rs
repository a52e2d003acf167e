//! The ops that an object can run beside its kernels. It refers to a symbol for each, so that the linker can leave out the others.

use ciborium::Value;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tfuse_ir::{HostOp, Node, Op};
use tfuse_tensor::{Budget, Bytes, Dim, Error, Result, Tensor, unsupported};

/// Takes an op's inputs and a call's symbols.
pub type Step = Box<dyn Fn(Vec<Tensor>, &mut [i64], &Budget) -> Result<Vec<Tensor>> + Send + Sync>;

/// Makes a step of an op's encoded attributes.
pub type Builder = fn(&[u8]) -> Result<Step>;

pub fn build<T: HostOp + DeserializeOwned>(attributes: &[u8]) -> Result<Step> {
    let op: T = crate::decode(attributes)?;
    Ok(Box::new(move |inputs, _, budget| op.run(inputs, budget)))
}

#[derive(Serialize, Deserialize)]
pub struct LinkedOp {
    /// An index into [`crate::Descriptor::builders`].
    pub builder: usize,
    pub attributes: Bytes,
}

impl LinkedOp {
    /// This and [`Self::host`] add the symbol of the op's builder to `symbols`, unless it is there.
    pub fn of(node: &Node, symbols: &mut Vec<String>) -> Result<Self> {
        match &node.op {
            Op::Late(_) => {
                unsupported!("it needs a rank, a size or a value that only a call gives; --shape may fix it")
            }
            Op::Host(op) => Self::host(&**op, symbols),
            // Many models have no other step, and so can do without the evaluator.
            Op::Check(check) => Self::new("Check", check, symbols),
            op => Self::new("Core", &(op, node.defines.first().copied().map(Dim::from)), symbols),
        }
    }

    pub fn host(op: &dyn HostOp, symbols: &mut Vec<String>) -> Result<Self> {
        macro_rules! names {
            ($($root:ident :: $module:ident { $($op:ident),+ })+) => { [$($(stringify!($op),)+)+] };
        }
        let tagged = Value::serialized(op).map_err(Error::unsupported)?;
        let (name, attributes) = tagged.as_map().and_then(|map| map.first()).expect("an op is tagged with its name");
        match name.as_text().filter(|name| crate::linked_ops!(names).contains(name)) {
            Some(name) => Self::new(name, attributes, symbols),
            None => unsupported!("the static runtime does not have this op"),
        }
    }

    fn new(name: &str, attributes: &impl Serialize, symbols: &mut Vec<String>) -> Result<Self> {
        let symbol = format!("tfuse_op_{name}");
        let builder = symbols.iter().position(|known| *known == symbol).unwrap_or(symbols.len());
        symbols.extend((builder == symbols.len()).then_some(symbol));
        Ok(Self { builder, attributes: crate::encode(attributes)?.into() })
    }
}

/// Calls a macro with the host ops, as `crate::module { Op, .. }`.
#[macro_export]
macro_rules! linked_ops {
    ($with:ident) => {
        $with! {
            tfuse_eval::lists {
                AddLists, ConcatItems, ConcatLists, EmptyList, GatherItems, GetItem, ListElementShape, ListFromTensor,
                ListLength, PopBack, PushBack, PushBackBatch, Reserve, ResizeList, ScatterItems, ScatterToList,
                SetItem, SplitToList, Stack, ZerosLikeList
            }
            tfuse_host::array { Bitcast, BroadcastAxes, EnsureRank, Flatten, InvertPermutation, RangeLength, ShapeOf }
            tfuse_host::boxes { CombinedSuppression, Suppression }
            tfuse_host::codecs { DecodeImage, DecodeWav, EncodeJpeg, EncodePng, EncodeWav, JpegShape }
            tfuse_host::control { Filler, Forget }
            tfuse_host::ctc { CtcBeamSearch, CtcGreedy, CtcLoss }
            tfuse_host::hashing { Cross, Fingerprint, HashBucket }
            tfuse_host::image {
                CropAndResize, Dilate, DrawBoxes, Glimpse, MaxPoolWithPositions, Project, Resize, ScaleAndTranslate
            }
            tfuse_host::linalg { MatrixOp }
            tfuse_host::math {
                AppendStrings, ArgExtreme, Assert, CheckFinite, ComplexPart, MakeComplex, Scan, TruncateMantissa
            }
            tfuse_host::parsing {
                DecodeBase64, DecodeCsv, DecodeJsonExample, DecodeRaw, EncodeBase64, Inflate, ParseExamples,
                StringToNumber
            }
            tfuse_host::predicates { ToBool }
            tfuse_host::quantized { RangeMath }
            tfuse_host::ragged {
                RaggedFromVariant, RaggedGather, RaggedRange, RaggedToDense, RaggedToSparse, RaggedToVariant
            }
            tfuse_host::random { KeyAndCounter, Multinomial, Sample, Shuffle }
            tfuse_host::scatter { PartitionOrder, ScatterNd, ScatterRows, SliceUpdate, StitchOrder }
            tfuse_host::search {
                Bincount, Bucketize, Histogram, InTopK, IsotonicRegression, ListDiff, NthElement, SearchSorted,
                SparseCounts, TopK, Unique, Where
            }
            tfuse_host::segments { GatheredSegments, GatheredSegmentsGradient, SortedSegments, UnsortedSegments }
            tfuse_host::signal { Fourier, Mfcc, Spectrogram }
            tfuse_host::sparse {
                EditDistance, FillEmptyRows, MakeMatrix, OpenMatrix, PackSparse, PickFromDense, SetOperation, SetSize,
                SparseConcat, SparseDenseProduct, SparseLookup, SparseMerge, SparseReduce, SparseReorder,
                SparseReshape, SparseSlice, SparseSoftmax, SparseSplit, SparseToDense, UnpackSparse
            }
            tfuse_host::special { NextAfter, PopulationCount, Special }
            tfuse_host::strings {
                AsString, ChangeCase, DecodeUnicode, EncodeUnicode, FormatTensors, FullMatch, JoinStrings, NGrams,
                ReduceJoin, ReplaceMatches, SegmentJoin, SplitStrings, StringLength, Strip, Substring, Transcode,
                UnicodeScript
            }
            tfuse_host::tables { ExportTable, FindInTable, ImportTable, NewTable, TableSize }
            tfuse_host::tensor_arrays { ArrayOp, NewArray, StackOp }
        }
    };
}
