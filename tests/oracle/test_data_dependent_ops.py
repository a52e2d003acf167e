"""Scatter, search, segment, sparse and ragged ops agree with TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, integers, op_tests, strings
from test_array_ops import int64

NAN, INF = float("nan"), float("inf")
X, TABLE = floats(4, 3), floats(6, 37)
NONE, NO_FLOATS = np.zeros(0, np.int32), floats(0)
TIES = np.random.default_rng(0).integers(0, 9, (3, 200))
SPECIAL = [1.0, NAN, -0.0, 0.0, INF, NAN, 1.0, -INF]
WITH_NAN = np.float32([[NAN, 1], [2, NAN], [1, 3], [NAN, NAN], [5, -INF]])

AT, SHAPE, VALUES = int64([[0, 1], [0, 3], [2, 0], [2, 3], [4, 2]]), int64([6, 4]), floats(5)
SHUFFLED, OUTSIDE = AT[[3, 0, 4, 2, 1]], AT + int64([0, 1])
SPARSE, EMPTY = (AT, VALUES, SHAPE), (AT[:0], NO_FLOATS, SHAPE)
OTHER = (int64([[0, 0], [0, 3], [4, 2]]), np.float32([1, -VALUES[1], -3]), SHAPE)
SETS = (AT, np.int32([7, 1, 3, 3, 9]), SHAPE), (OTHER[0], np.int32([2, 7, 5]), SHAPE)
SPLITS, INNER_SPLITS = int64([0, 2, 2, 5]), int64([0, 1, 1, 4, 6, 7])


def parts(sparse, prefix=""):
    return dict(zip((f"{prefix}indices", f"{prefix}values", f"{prefix}shape"), sparse, strict=True))


def fill(indices, values, shape, default):
    return dict(indices=indices, values=values, dense_shape=shape, default_value=default)


def to_dense(indices, shape, values, default=0.0, **attrs):
    return dict(sparse_indices=indices, output_shape=shape, sparse_values=values, default_value=default, **attrs)


def ragged_to_dense(shape, values, default, *levels):
    kinds, tensors = zip(*levels, strict=True)
    given = dict(values=values, shape=int64(shape), default_value=default)
    return given | dict(row_partition_tensors=tensors, row_partition_types=list(kinds))


def bounds(begin, end, strides, **masks):
    return dict(begin=begin, end=end, strides=strides, **masks)


SLICES = [
    (bounds([1, 0], [3, 3], [1, 2]), (2, 2)),
    (bounds([0, -1], [0, -9], [-2, -1], begin_mask=1, end_mask=1), (2, 3)),
    (bounds([0, 0, -1], [0, 0, 0], [1, 1, 1], new_axis_mask=1, ellipsis_mask=2, shrink_axis_mask=4), (1, 4)),
    (bounds([3], [1], [1]), (0, 3)),
]

# Each row is an op and its arguments. A tuple stands for a list of tensors.
SCATTERS = [
    ("ScatterNd", dict(indices=[[1], [3], [1]], updates=floats(3, 2), shape=[5, 2])),
    ("ScatterNd", dict(indices=[[[0, 1]], [[0, 1]]], updates=[[True], [False]], shape=[2, 2])),
    ("ScatterNd", dict(indices=[[1], [1]], updates=strings(2), shape=[3])),
    ("ScatterNd", dict(indices=NONE.reshape(0, 1), updates=NO_FLOATS, shape=[0])),
    ("ScatterNd", dict(indices=[[9], [1], [-1]], updates=floats(3), shape=[3], bad_indices_policy="IGNORE")),
    *[
        (f"TensorScatter{name}", dict(tensor=x, indices=int64([[2], [0], [2]]), updates=x[1:4][::-1]))
        for name in ("Update", "Add", "Sub", "Min", "Max")
        for x in (X, integers(4, 2, dtype=np.uint8), WITH_NAN)
    ],
    ("TensorScatterUpdate", dict(tensor=strings(2, 2), indices=[[1, 0]], updates=[b"new"])),
    *[("TensorStridedSliceUpdate", dict(input=X, value=floats(*shape), **at)) for at, shape in SLICES],
    ("TensorStridedSliceUpdate", dict(input=X, value=floats(2), **SLICES[0][0])),
    *[("StridedSliceGrad", dict(dy=floats(*shape), shape=[4, 3], **at)) for at, shape in SLICES],
    *[
        ("DynamicPartition", dict(data=X, partitions=at, num_partitions=3))
        for at in (2, [2, 0, 0, 2], integers(4, 3) // 5)
    ],
    ("DynamicStitch", dict(indices=(2, [0, 2], [[1], [3]]), data=(floats(3), floats(2, 3), floats(2, 1, 3)))),
    ("ParallelDynamicStitch", dict(indices=([1], NONE, [0]), data=([b"a"], strings(0), [b"b"]))),
]
SEARCHES = [
    *[("Where", dict(condition=x)) for x in ([True] * 3, SPECIAL, TIES % 2, floats(2, 3, 4) > 0, floats(0, 2))],
    ("Where", dict(condition=np.complex64([0, 1j, 1]))),
    *[("UniqueWithCounts", dict(x=x)) for x in (TIES[0], SPECIAL, NONE, [b"b", b"a", b"b"], [True, True], [3, 1])],
    ("Unique", dict(x=TIES[0].astype(np.uint8), out_idx=tf.int64)),
    *[("UniqueWithCountsV2", dict(x=TIES[:, :20] % 2, axis=[axis])) for axis in (0, -1)],
    ("UniqueV2", dict(x=[2, 2, 1], axis=NONE)),
    ("ListDiff", dict(x=[b"a", b"b", b"a", b"c"], y=[b"b", b"z"], out_idx=tf.int64)),
    ("ListDiff", dict(x=[3, 1], y=NONE)),
    *[
        ("TopKV2", dict(input=TIES.astype(dtype), k=k, sorted=is_sorted))
        for k, dtype in [
            (0, np.float32),
            (1, np.float16),
            (2, np.uint8),
            (7, np.float32),
            (64, np.int64),
            (200, np.float64),
        ]
        for is_sorted in (True, False)
    ],
    *[("TopKV2", dict(input=floats(2, 1000), k=k, sorted=False, index_type=tf.int64)) for k in (3, 4, 5, 20, 999)],
    *[("TopKV2", dict(input=x, k=k)) for x in ([1.0, NAN, 3.0, 2.0], [NAN, 1.0, 3.0, 2.0]) for k in (1, 2, 3, 4)],
    ("TopKV2", dict(input=floats(0, 3), k=2)),
    *[("InTopKV2", dict(predictions=WITH_NAN, targets=[1, 0, 0, 7, 0], k=k)) for k in (1, 2)],
    ("InTopK", dict(predictions=np.float32(TIES), targets=[0, 1, -1], k=90)),
    *[("NthElement", dict(input=np.int16(TIES), n=30, reverse=reverse)) for reverse in (False, True)],
    *[
        (op, dict(sorted_inputs=row, values=np.float32([SPECIAL])))
        for op in ("LowerBound", "UpperBound")
        for row in ([[-1.0, 0.0, 1.0, 1.0, 2.0]], [[3.0, 1.0, NAN, 0.0]], floats(1, 0))
    ],
    *[
        ("Bucketize", dict(input=x, boundaries=[0, 0.1, 1, 1, 2**24]))
        for x in (SPECIAL, np.float64(0.1), int64([1, 2**24 + 1]))
    ],
    ("Bucketize", dict(input=X, boundaries=[])),
    *[("Bincount", dict(arr=[[1, 9], [1, 0]], size=3, weights=weights)) for weights in (NONE, floats(2, 2))],
    *[
        (op, dict(**layout, weights=weights, binary_output=binary))
        for weights, binary in [(NONE, False), (VALUES, False), (NO_FLOATS, True)]
        for op, layout in [
            ("DenseBincount", dict(input=SETS[0][1], size=8)),
            ("SparseBincount", dict(indices=AT, values=SETS[0][1], dense_shape=SHAPE, size=8)),
            ("RaggedBincount", dict(splits=SPLITS, values=SETS[0][1], size=8)),
            ("DenseCountSparseOutput", dict(values=SETS[0][1], minlength=20)),
            ("SparseCountSparseOutput", dict(indices=AT, values=SETS[0][1], dense_shape=SHAPE, maxlength=8)),
            ("RaggedCountSparseOutput", dict(splits=SPLITS, values=SETS[0][1])),
        ]
    ],
    ("DenseBincount", dict(input=TIES, size=int64(5), weights=NO_FLOATS)),
    ("DenseCountSparseOutput", dict(values=TIES, weights=NO_FLOATS, binary_output=False)),
    ("HistogramFixedWidth", dict(values=np.float32(integers(50) / 10 - 1), value_range=[0.0, 3.0], nbins=10)),
    ("HistogramFixedWidth", dict(values=TIES, value_range=int64([1, 8]), nbins=7, dtype=tf.int64)),
    *[("IsotonicRegression", dict(input=x)) for x in (X, np.float32([[3, 3, 1, 2, 0, 0]]))],
]
SEGMENTS = [
    *[
        (f"Segment{name}", dict(data=x, segment_ids=[1, 1, 1, 4, 4][: len(x)] or NONE))
        for name in ("Sum", "Mean", "Prod", "Min", "Max")
        for x in (X, -integers(5), WITH_NAN[:, 0], floats(0, 2))
    ],
    *[
        (f"UnsortedSegment{name}", dict(data=x, segment_ids=ids, num_segments=4))
        for name in ("Sum", "Prod", "Min", "Max")
        for x, ids in [(X, [2, -1, 2, 0]), (integers(2, 2), [[1, 1], [3, 0]]), (X, 1), (WITH_NAN, [0, 0, 0, 1, 1])]
    ],
    *[
        row
        for name in ("Sum", "Mean", "SqrtN")
        for picks in [dict(indices=[5, 0, 5, 2], segment_ids=int64([1, 1, 1, 3])), dict(indices=NONE, segment_ids=NONE)]
        for row in [
            (f"SparseSegment{name}", dict(data=TABLE, **picks)),
            (f"SparseSegment{name}WithNumSegments", dict(data=np.float16(TABLE[:, 0]), **picks, num_segments=6)),
            (f"SparseSegment{name}GradV2", dict(grad=X, **picks, dense_output_dim0=7)),
        ]
    ],
    *[
        (f"SparseSegment{name}Grad", dict(grad=X, indices=[5, 0, 5], segment_ids=[1, 3, 3], output_dim0=7))
        for name in ("Sum", "Mean", "SqrtN")
    ],
    ("SparseSegmentSum", dict(data=integers(3, 2), indices=[2, 2], segment_ids=[0, 0])),
]
SPARSES = [
    ("SparseToDense", to_dense(AT, SHAPE, strings(5), b"?")),
    ("SparseToDense", to_dense([3, 1, 3], [5], floats(3), validate_indices=False)),
    ("SparseToDense", to_dense(2, [3], 1.0)),
    *[
        ("SparseReshape", dict(input_indices=AT, input_shape=SHAPE, new_shape=int64(to)))
        for to in ([-1, 4], [24], [2, -1, 3])
    ],
    ("SparseReshape", dict(input_indices=AT[:0], input_shape=int64([0, 4]), new_shape=int64([-1, 2]))),
    ("SparseReshape", dict(input_indices=AT, input_shape=int64([6, 2**59]), new_shape=int64([-1]))),
    *[("SparseFillEmptyRows", fill(at, strings(len(at)), SHAPE, b"")) for at in (AT, SHUFFLED, AT[:0])],
    *[("SparseFillEmptyRows", fill(at, floats(len(at)), int64([len(at), 4]), 9.0)) for at in (AT[:0], AT[:1])],
    ("SparseFillEmptyRowsGrad", dict(reverse_index_map=int64([3, 0]), grad_values=VALUES)),
    *[("SparseReorder", parts((at, strings(5), SHAPE), "input_")) for at in (AT, SHUFFLED)],
    *[
        (
            "SparseConcat",
            dict(indices=(AT, OTHER[0]), values=(VALUES, OTHER[1]), shapes=(SHAPE, SHAPE), concat_dim=axis),
        )
        for axis in (0, -1)
    ],
    *[
        ("SparseSplit", dict(**parts(SPARSE), split_dim=int64(axis), num_split=n))
        for axis, n in [(0, 4), (-1, 3), (1, 1)]
    ],
    *[("SparseSlice", dict(**parts(SPARSE), start=int64(at), size=int64([3, 9]))) for at in ([0, 1], [2, 0], [7, 0])],
    (
        "SparseSliceGrad",
        dict(backprop_val_grad=[2.0], input_indices=AT, input_start=int64([4, 1]), output_indices=AT[:1]),
    ),
    *[("SparseAdd", parts(SPARSE, "a_") | parts(b, "b_") | dict(thresh=t)) for b in (OTHER, EMPTY) for t in (0.0, 1.5)],
    ("SparseAddGrad", dict(backprop_val_grad=floats(4), a_indices=AT, b_indices=OTHER[0], sum_indices=AT[1:])),
    *[(f"SparseSparse{name}", parts(SPARSE, "a_") | parts(OTHER, "b_")) for name in ("Maximum", "Minimum")],
    *[
        (f"SparseReduce{name}", dict(**parts((SHUFFLED, VALUES, SHAPE), "input_"), reduction_axes=axes, keep_dims=keep))
        for name in ("Sum", "Max", "SumSparse", "MaxSparse")
        for axes, keep in [(0, False), ([-1], True), ([0, 1], False), (NONE, False)]
    ],
    *[("SparseSoftmax", parts((at, VALUES, SHAPE), "sp_")) for at in (AT, SHUFFLED)],
    *[
        (f"SparseDenseCwise{name}", dict(**parts(SPARSE, "sp_"), dense=floats(*shape)))
        for name, shape in [("Add", (6, 4)), ("Mul", (6, 1)), ("Div", (4,)), ("Mul", ())]
    ],
    *[("SparseTensorDenseAdd", dict(**parts(a, "a_"), b=floats(6, 4))) for a in (SPARSE, EMPTY)],
    ("SparseTensorDenseMatMul", dict(**parts(SPARSE, "a_"), b=floats(4, 40))),
    (
        "SparseTensorDenseMatMul",
        dict(**parts((AT, VALUES * 1j, SHAPE), "a_"), b=floats(2, 6) * (1 + 2j), adjoint_a=True, adjoint_b=True),
    ),
    *[
        row
        for rule in ("a-b", "b-a", "intersection", "union")
        for row in [
            ("DenseToDenseSetOperation", dict(set1=strings(2, 2, 6), set2=strings(2, 2, 4), set_operation=rule)),
            ("DenseToSparseSetOperation", dict(set1=integers(6, 2), **parts(SETS[0], "set2_"), set_operation=rule)),
            (
                "SparseToSparseSetOperation",
                parts(SETS[0], "set1_") | parts(SETS[1], "set2_") | dict(set_operation=rule),
            ),
        ]
    ],
    ("SetSize", parts(SETS[0], "set_")),
    *[
        ("EditDistance", parts(a, "hypothesis_") | parts(b, "truth_") | dict(normalize=normalize))
        for a, b in (SETS, SETS[::-1])
        for normalize in (False, True)
    ],
    *[
        (op, parts((AT, values, SHAPE), "sparse_"))
        for op in ("SerializeSparse", "SerializeManySparse")
        for values in (VALUES, strings(5))
    ],
]
RAGGEDS = [
    ("RaggedRange", dict(starts=[0, 5, 8], limits=[3, 5, 1], deltas=[2, 1, -3], Tsplits=tf.int32)),
    ("RaggedRange", dict(starts=0.1, limits=[1.0, -1.0, 0.4], deltas=0.1)),
    ("RaggedRange", dict(starts=NONE, limits=3, deltas=1)),
    *[
        ("RaggedGather", dict(params_dense_values=x, params_nested_splits=splits, indices=at, OUTPUT_RAGGED_RANK=rank))
        for x, splits, at, rank in [
            (strings(5), (SPLITS,), [2, 1, 2, 0], 1),
            (floats(7, 2), (SPLITS, INNER_SPLITS), [[2, 0], [1, 2]], 3),
            (VALUES, (SPLITS,), NONE, 1),
        ]
    ],
    ("RaggedTensorToSparse", dict(rt_dense_values=floats(7, 2), rt_nested_splits=(SPLITS, INNER_SPLITS))),
    ("RaggedTensorToSparse", dict(rt_dense_values=strings(0), rt_nested_splits=([0],))),
    *[
        ("RaggedTensorToTensor", ragged_to_dense(to, strings(5), b"?", ("ROW_SPLITS", SPLITS)))
        for to in (-1, [2, 1], [5, -1], [-1, 0])
    ],
    (
        "RaggedTensorToTensor",
        ragged_to_dense([-1, 2, 2, -1], floats(7, 2), floats(2), ("ROW_SPLITS", SPLITS), ("ROW_SPLITS", INNER_SPLITS)),
    ),
    (
        "RaggedTensorToTensor",
        ragged_to_dense(-1, VALUES, 0.0, ("FIRST_DIM_SIZE", int64(6)), ("VALUE_ROWIDS", AT[:, 0])),
    ),
    ("RaggedFillEmptyRows", dict(value_rowids=AT[:, 0], values=VALUES, nrows=int64(6), default_value=7.0)),
    ("RaggedFillEmptyRowsGrad", dict(reverse_index_map=int64([1, 2]), grad_values=VALUES)),
]

REFUSED = [
    *[("ScatterNd", dict(indices=at, updates=[1.0], shape=[3])) for at in ([[3]], [[-1]], [[0], [1]], [[0, 0]], [1])],
    ("ScatterNd", dict(indices=[[0]], updates=[1.0], shape=[0])),
    ("TensorScatterUpdate", dict(tensor=X, indices=[[0]], updates=floats(1, 2))),
    ("TensorScatterAdd", dict(tensor=VALUES, indices=[0, 1], updates=floats(2))),
    ("InplaceAdd", dict(x=X, i=[0], v=floats(2, 3))),
    ("TensorStridedSliceUpdate", dict(input=X, value=floats(3), **SLICES[0][0])),
    ("StridedSliceGrad", dict(dy=floats(2), shape=[4, 3], **SLICES[0][0])),
    *[("DynamicPartition", dict(data=X, partitions=at, num_partitions=2)) for at in ([0, 1, 2, 0], [0, 1])],
    ("DynamicStitch", dict(indices=([-1, 0],), data=(floats(2),))),
    ("Where", dict(condition=True)),
    ("Unique", dict(x=X)),
    *[("TopKV2", dict(input=x, k=k)) for x, k in [(X, 4), (X, -1), (1.0, 1)]],
    ("NthElement", dict(input=X, n=3)),
    ("LowerBound", dict(sorted_inputs=X, values=floats(3, 3))),
    ("Bucketize", dict(input=X, boundaries=[2, 1])),
    *[
        ("DenseBincount", dict(input=x, size=n, weights=w))
        for x, n, w in [([-1], 2, NONE), ([1], -1, NONE), ([1], 2, [1, 1])]
    ],
    *[
        ("HistogramFixedWidth", dict(values=x, value_range=r, nbins=2))
        for x, r in [([NAN], [0.0, 1.0]), (X, [1.0, 1.0])]
    ],
    *[("SegmentSum", dict(data=X, segment_ids=ids)) for ids in ([1, 0, 1, 1], [-1, 0, 0, 0], [0, 0])],
    *[("UnsortedSegmentSum", dict(data=X, segment_ids=ids, num_segments=2)) for ids in ([0, 2, 0, 0], [0, 0])],
    *[
        ("SparseSegmentSum", dict(data=X, indices=at, segment_ids=ids))
        for at, ids in [([4], [0]), ([0, 0], [1, 0]), ([0], [0, 0])]
    ],
    ("SparseSegmentSumWithNumSegments", dict(data=X, indices=[0], segment_ids=[2], num_segments=2)),
    *[("SparseToDense", to_dense(at, SHAPE, VALUES)) for at in (SHUFFLED, OUTSIDE, AT[[0, 0, 1, 2, 3]], AT[1:])],
    *[
        ("SparseReshape", dict(input_indices=AT, input_shape=SHAPE, new_shape=int64(to)))
        for to in ([5, -1], [-1, -1], [25], [0, -1])
    ],
    *[
        ("SparseFillEmptyRows", fill(AT, values, int64([rows, 4]), 0.0))
        for values, rows in [(VALUES, 4), (VALUES, 0), (floats(4), 6)]
    ],
    ("SparseSplit", dict(**parts(SPARSE), split_dim=int64(1), num_split=5)),
    ("SparseAdd", parts(SPARSE, "a_") | parts((AT, VALUES, SHAPE + 1), "b_") | dict(thresh=0.0)),
    ("SparseReduceSum", dict(**parts(SPARSE, "input_"), reduction_axes=2)),
    ("SparseDenseCwiseMul", dict(**parts(SPARSE, "sp_"), dense=floats(3))),
    ("SparseTensorDenseAdd", dict(**parts(SPARSE, "a_"), b=floats(6, 5))),
    *[
        ("SparseTensorDenseMatMul", dict(**parts((at, VALUES, SHAPE), "a_"), b=floats(k, 2)))
        for at, k in [(AT, 3), (OUTSIDE, 4)]
    ],
    ("SetSize", parts((SHUFFLED, *SETS[0][1:]), "set_")),
    *[("RaggedRange", dict(starts=[0, 1], limits=limits, deltas=step)) for limits, step in [(3, 0), ([1, 2, 3], 1)]],
    (
        "RaggedGather",
        dict(params_dense_values=VALUES, params_nested_splits=(SPLITS,), indices=[3], OUTPUT_RAGGED_RANK=1),
    ),
    *[("RaggedTensorToSparse", dict(rt_dense_values=VALUES, rt_nested_splits=(at,))) for at in ([0, 4], [1, 5], NONE)],
    ("RaggedTensorToTensor", ragged_to_dense([1, 1, 1], VALUES, 0.0, ("ROW_SPLITS", SPLITS))),
]


test_answers, test_refusals = op_tests(SCATTERS + SEARCHES + SEGMENTS + SPARSES + RAGGEDS, REFUSED)


@pytest.mark.parametrize("op", ["InplaceUpdate", "InplaceAdd", "InplaceSub"])
def test_rows_wrap_around(op):
    # TensorFlow writes over the op's input, which must therefore not be the array that is fed.
    agrees(lambda x, rows, new: getattr(tf.raw_ops, op)(x=-x, i=rows, v=new), X, [-1, 5, 1], floats(3, 3))


def test_one_index_may_be_a_vector():
    agrees(lambda x, at, new: tf.raw_ops.ScatterNdNonAliasingAdd(input=-x, indices=at, updates=new), X, [1], X[:1])


@pytest.mark.parametrize("combiner", ["sum", "mean", "sqrtn"])
@pytest.mark.parametrize("ids", [[5, 0, 5, 1, 2], [5, -1, -1, -1, 2]])
def test_safe_embedding_lookup(combiner, ids):
    def lookup(at, ids, shape):
        sparse = tf.SparseTensor(tf.ensure_shape(at, [None, 2]), ids, shape)
        return tf.nn.safe_embedding_lookup_sparse(tf.constant(TABLE), sparse, combiner=combiner)

    agrees(lookup, AT, int64(ids), SHAPE)


@pytest.mark.parametrize("by_row", [False, True])
@pytest.mark.parametrize("splits", [(INNER_SPLITS,), (SPLITS, INNER_SPLITS)])
def test_ragged_tensors_pass_through_variants(splits, by_row):
    def there_and_back(values, *splits):
        variants = tf.raw_ops.RaggedTensorToVariant(
            rt_nested_splits=splits, rt_dense_values=values, batched_input=by_row
        )
        stacked = tf.stack([variants, variants])
        return [
            tf.raw_ops.RaggedTensorFromVariant(
                encoded_ragged=x, input_ragged_rank=-1, output_ragged_rank=rank, Tvalues=tf.float32
            )
            for x, rank in [(variants, len(splits)), (stacked, len(splits) + 1)]
        ]

    agrees(there_and_back, floats(7, 2), *splits)


@pytest.mark.parametrize("out_type", [tf.string, tf.variant])
@pytest.mark.parametrize("op", ["SerializeSparse", "SerializeManySparse"])
def test_sparse_tensors_are_read_back(op, out_type):
    def there_and_back(*sparse):
        written = getattr(tf.raw_ops, op)(**parts(sparse, "sparse_"), out_type=out_type)
        return [
            tf.raw_ops.DeserializeSparse(serialized_sparse=x, dtype=tf.string)
            for x in (written, tf.stack([written] * 2))
        ]

    agrees(there_and_back, AT, strings(5), SHAPE)


@pytest.mark.parametrize("batch", [(), (2,)])
def test_csr_matrices(batch):
    def compute(x, y):
        ops = tf.raw_ops
        x, y = tf.ensure_shape(x, [*batch, 4, 3]), tf.ensure_shape(y, [*batch, 3, 5])
        a, b = (ops.DenseToCSRSparseMatrix(dense_input=x, indices=tf.where(x > limit)) for limit in (-0.5, 0.5))
        turned = ops.SparseMatrixTranspose(input=a, type=x.dtype)
        matrices = [
            turned,
        ]
        return [
            [ops.CSRSparseMatrixToSparseTensor(sparse_matrix=matrix, type=x.dtype) for matrix in matrices],
            ops.CSRSparseMatrixToDense(sparse_input=b, type=x.dtype),
            ops.SparseMatrixNNZ(sparse_matrix=a),
            ops.SparseMatrixMatMul(a=a, b=y),
            ops.SparseMatrixMatMul(a=turned, b=x, adjoint_a=True, transpose_b=True, transpose_output=True),
        ]

    agrees(compute, floats(*batch, 4, 3), floats(*batch, 3, 5))
