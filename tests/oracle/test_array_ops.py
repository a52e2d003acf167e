"""Ops that make, measure and rearrange tensors agree with TensorFlow."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, graphs, integers, op_tests, refuses, strings

X = floats(2, 3, 4)
IMAGE = floats(2, 4, 6, 4)
EMPTY = floats(0, 3)
NONE = np.zeros(0, np.int32)
BIGGEST, SMALLEST = np.iinfo(np.int64).max, np.iinfo(np.int64).min


def int64(value):
    return np.array(value, np.int64)


def blocks(*values):
    return [1, *values, 1]


# Each row is an op and its arguments. A tuple stands for a list of tensors.
ANSWERED = [
    ("Shape", dict(input=X, out_type=tf.int64)),
    ("Shape", dict(input=1.0)),
    ("ShapeN", dict(input=(X, EMPTY))),
    ("Size", dict(input=strings(2, 3))),
    ("Rank", dict(input=X)),
    ("EnsureShape", dict(input=X, shape=[2, None, 4])),
    *[("Reshape", dict(tensor=X, shape=shape)) for shape in ([-1], [4, -1, 2], [6, 4], int64([-1, 1]))],
    *[("Reshape", dict(tensor=EMPTY, shape=shape)) for shape in ([-1, 5], [0, -1], [7, 0], [0, -1, 2])],
    ("Reshape", dict(tensor=strings(1, 1), shape=NONE)),
    *[("ExpandDims", dict(input=X, axis=axis)) for axis in (0, 3, -1, -4, [1])],
    *[("Squeeze", dict(input=floats(1, 2, 1), axis=axis)) for axis in ([], [-1], [0, 0])],
    *[("Transpose", dict(x=strings(2, 3, 4), perm=order)) for order in ([2, 0, 1], [-1, 0, 1], [0, 1, 2])],
    ("ConjugateTranspose", dict(x=X + 1j * X[::-1], perm=[1, 0, 2])),
    ("InvertPermutation", dict(x=[2, 0, 3, 1])),
    *[("Pack", dict(values=(X, -X), axis=axis)) for axis in (0, -1, 2)],
    ("Unpack", dict(value=X, num=3, axis=-2)),
    ("Concat", dict(concat_dim=1, values=(X, X[:, :1]))),
    ("ConcatV2", dict(values=(strings(2, 3), strings(0, 3), strings(1, 3)), axis=-2)),
    ("ConcatOffset", dict(concat_dim=1, shape=([2, 2, 7], [2, 3, 7], [2, 5, 7]))),
    ("Split", dict(axis=-1, value=X, num_split=2)),
    ("Split", dict(axis=0, value=EMPTY, num_split=3)),
    *[("SplitV", dict(value=X, size_splits=sizes, axis=2, num_split=3)) for sizes in ([1, -1, 2], [4, 0, -1])],
    ("Slice", dict(input=X, begin=[1, 0, 1], size=[1, -1, 2])),
    ("Slice", dict(input=X, begin=[2, 3, 0], size=[0, -1, -1])),
    ("StridedSlice", dict(input=X, begin=int64([SMALLEST]), end=int64([BIGGEST]), strides=int64([1]))),
    ("StridedSlice", dict(input=X, begin=int64([BIGGEST]), end=int64([SMALLEST]), strides=int64([-1]))),
    ("StridedSlice", dict(input=X, begin=[1], end=[0], strides=[1], begin_mask=1, shrink_axis_mask=1)),
    ("StridedSlice", dict(input=X, begin=[1], end=[0], strides=[1], new_axis_mask=1, shrink_axis_mask=1)),
    ("Reverse", dict(tensor=X, dims=[True, False, True])),
    *[("ReverseV2", dict(tensor=x, axis=axes)) for x in (X, EMPTY) for axes in ([0, -1], NONE)],
    ("ReverseSequence", dict(input=X, seq_lengths=[0, 3], seq_dim=1)),
    ("ReverseSequence", dict(input=X, seq_lengths=int64([2, 1, 3, 0]), seq_dim=1, batch_dim=2)),
    ("ReverseSequence", dict(input=EMPTY, seq_lengths=NONE, seq_dim=1)),
    ("Roll", dict(input=X, shift=[1, -7, 2], axis=[1, -1, 2])),
    ("Roll", dict(input=EMPTY, shift=2, axis=0)),
    *[("Tile", dict(input=strings(2, 1, 3), multiples=counts)) for counts in ([2, 3, 1], [1, 0, 2])],
    *[("BroadcastTo", dict(input=floats(3, 1), shape=shape)) for shape in ([2, 3, 4], [3, 0])],
    ("BroadcastArgs", dict(s0=[2, 1, 0], s1=[5, 1])),
    *[("BroadcastGradientArgs", dict(s0=[2, 1, 3], s1=other)) for other in ([2, 1, 3], [1, 1], [4, 3], NONE)],
    ("BroadcastGradientArgs", dict(s0=[1, 1], s1=[1])),
    ("Fill", dict(dims=[2, 3], value=b"a")),
    ("Fill", dict(dims=NONE, value=True)),
    ("ZerosLike", dict(x=strings(2))),
    *[("OnesLike", dict(x=X.astype(dtype))) for dtype in (bool, np.float16, np.complex64)],
    ("Empty", dict(shape=[2, 3], dtype=tf.int32, init=True)),
    *[
        ("Range", dict(start=start, limit=limit, delta=step))
        for start, limit, step in [(2, 11, 3), (5, -5, -4), (3, 3, 1), (0.0, 1.0, 0.1), (1.0, -0.2, -0.3)]
    ],
    ("Range", dict(start=0.1, limit=3000.0, delta=0.1)),
    *[("LinSpace", dict(start=1.0, stop=-2.5, num=count)) for count in (1, 2, 7)],
    *[("Pad", dict(input=x, paddings=[[1, 0], [2, 3]])) for x in (X[0], EMPTY)],
    ("PadV2", dict(input=strings(2), paddings=[[1, 2]], constant_values=b"-")),
    ("MirrorPad", dict(input=X, paddings=[[0, 1], [2, 2], [1, 0]], mode="REFLECT")),
    ("MirrorPad", dict(input=X, paddings=[[2, 1], [0, 0], [4, 4]], mode="SYMMETRIC")),
    ("Gather", dict(params=strings(3, 2), indices=[[2, 0], [1, 1]])),
    *[("GatherV2", dict(params=X, indices=indices, axis=-2)) for indices in (1, NONE, [[2], [0]])],
    *[("GatherV2", dict(params=X, indices=[[2, 0], [1, 1]], axis=a, batch_dims=b)) for a in (1, 2) for b in (1, -1)],
    ("GatherV2", dict(params=X, indices=[[2, 0, 3], [1, 1, 0]], axis=2, batch_dims=2)),
    ("GatherV2", dict(params=floats(2, 0), indices=[5], axis=0)),
    *[("GatherNd", dict(params=X, indices=at)) for at in ([[1], [0]], [[[1, 2]]], [1, 2, 3], integers(2, 0))],
    ("GatherNd", dict(params=EMPTY, indices=integers(0, 2))),
    ("GatherNd", dict(params=X, indices=[[1, 2], [0, 3], [-1, 0]], bad_indices_policy="IGNORE")),
    *[("OneHot", dict(indices=[[0, -1], [3, 2]], depth=3, on_value=b"y", off_value=b"n", axis=a)) for a in (-1, 0, 1)],
    ("OneHot", dict(indices=np.uint8([1, 255]), depth=300, on_value=1.0, off_value=0.0)),
    *[("Bitcast", dict(input=integers(3, 2), type=dtype)) for dtype in (tf.uint32, tf.uint8, tf.int64)],
    ("SpaceToDepth", dict(input=IMAGE, block_size=2)),
    ("DepthToSpace", dict(input=IMAGE, block_size=2)),
    ("SpaceToBatch", dict(input=IMAGE, paddings=[[1, 1], [0, 0]], block_size=3)),
    ("BatchToSpace", dict(input=floats(8, 2, 3, 1), crops=[[1, 0], [0, 2]], block_size=2)),
    ("SpaceToBatchND", dict(input=IMAGE, block_shape=[2, 3], paddings=[[0, 2], [1, 2]])),
    ("SpaceToBatchND", dict(input=X, block_shape=[2], paddings=[[0, 1]])),
    ("BatchToSpaceND", dict(input=floats(12, 2, 3), block_shape=[2, 3], crops=[[0, 1], [4, 5]])),
    *[
        ("ExtractImagePatches", dict(images=IMAGE, ksizes=blocks(*k), strides=blocks(*s), rates=blocks(*r), padding=p))
        for k, s, r in [((2, 4), (2, 4), (1, 1)), ((2, 3), (1, 2), (2, 1)), ((1, 2), (3, 1), (1, 3))]
        for p in ("SAME", "VALID")
    ],
    *[
        ("ExtractVolumePatches", dict(input=IMAGE[None], ksizes=blocks(2, 3, 2), strides=blocks(1, 2, 2), padding=p))
        for p in ("SAME", "VALID")
    ],
    *[("MatrixBandPart", dict(input=X, num_lower=a, num_upper=b)) for a, b in [(-1, 0), (1, 2), (0, -5), (3, 4)]],
    ("Diag", dict(diagonal=X[0])),
    ("DiagPart", dict(input=floats(2, 3, 2, 3))),
    ("MatrixDiag", dict(diagonal=X)),
    ("MatrixDiagV2", dict(diagonal=X, k=[0, 2], num_rows=-1, num_cols=4, padding_value=9.0)),
    ("MatrixDiagV2", dict(diagonal=floats(2, 0), k=1, num_rows=-1, num_cols=-1, padding_value=9.0)),
    *[("MatrixDiagPart", dict(input=x)) for x in (X, EMPTY)],
    ("MatrixDiagPartV2", dict(input=X, k=[-2, 3], padding_value=9.0)),
    *[("MatrixSetDiag", dict(input=x, diagonal=floats(2, 3))) for x in (X, floats(2, 4, 3))],
    ("MatrixSetDiagV2", dict(input=X, diagonal=floats(2, 2), k=2)),
    ("MatrixSetDiagV2", dict(input=X, diagonal=floats(2, 5, 3), k=[-1, 3])),
    *[
        row
        for align in ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")
        for row in [
            ("MatrixDiagV3", dict(diagonal=X, k=[-1, 1], num_rows=-1, num_cols=-1, padding_value=9.0, align=align)),
            ("MatrixDiagPartV3", dict(input=X, k=[-2, 3], padding_value=9.0, align=align)),
            ("MatrixSetDiagV3", dict(input=X, diagonal=floats(2, 5, 3), k=[-2, 2], align=align)),
        ]
    ],
    *[("MatrixDiagV3", dict(diagonal=X, k=k, num_rows=6, num_cols=-1, padding_value=0.0)) for k in (-2, [1, 1])],
    *[("MatrixDiagPartV3", dict(input=X, k=k, padding_value=0.0)) for k in (-1, [2])],
    ("DataFormatDimMap", dict(x=[[0, 1, 2], [3, -1, -4]])),
    ("DataFormatDimMap", dict(x=[4, 9, -5], src_format="NDHWC", dst_format="NCDHW")),
    *[("DataFormatVecPermute", dict(x=x, dst_format="WNCH")) for x in (integers(4), integers(2), integers(4, 2))],
    *[("UnravelIndex", dict(indices=indices, dims=[2, 3, 4])) for indices in (23, [0, 7, 13], [-1, -7])],
]

REFUSED = [
    ("EnsureShape", dict(input=X, shape=[2, 4, None])),
    ("EnsureShape", dict(input=X, shape=[2, 3])),
    *[("Reshape", dict(tensor=X, shape=shape)) for shape in ([5, -1], [-1, -1], [-2, -12], [25], [0, -1], [[24]])],
    ("ExpandDims", dict(input=X, axis=4)),
    ("Squeeze", dict(input=X, axis=[0])),
    *[("Transpose", dict(x=X, perm=order)) for order in ([0, 1], [0, 1, 1], [0, 1, 3])],
    *[("InvertPermutation", dict(x=order)) for order in ([0, 0], [1, 2], [-1, 0])],
    ("Pack", dict(values=(X, X[:1]))),
    ("Unpack", dict(value=X, num=3)),
    ("ConcatV2", dict(values=(X, X[:1]), axis=1)),
    ("ConcatV2", dict(values=(1, 2), axis=0)),
    ("Split", dict(axis=1, value=X, num_split=2)),
    *[("SplitV", dict(value=X, size_splits=sizes, axis=2, num_split=2)) for sizes in ([1, 2], [5, -1], [-1, -1])],
    *[("Slice", dict(input=X[0, 0], begin=[at], size=[size])) for at, size in [(5, 0), (-1, 1), (2, 3), (0, -2)]],
    ("StridedSlice", dict(input=X, begin=[0], end=[1], strides=[0])),
    ("StridedSlice", dict(input=X, begin=[0] * 4, end=[1] * 4, strides=[1] * 4)),
    *[("StridedSlice", dict(input=X, begin=[at], end=[0], strides=[1], shrink_axis_mask=1)) for at in (2, -3)],
    ("ReverseV2", dict(tensor=X, axis=[0, -3])),
    *[("ReverseSequence", dict(input=X, seq_lengths=lengths, seq_dim=1)) for lengths in ([1, 4], [-1, 1], [1])],
    ("Roll", dict(input=X, shift=[1, 2], axis=[0])),
    ("Tile", dict(input=EMPTY, multiples=[-1, 1])),
    *[("BroadcastTo", dict(input=X, shape=shape)) for shape in ([3, 4], [2, 3, 1], [0, 3, 4])],
    ("BroadcastArgs", dict(s0=[2], s1=[3])),
    ("BroadcastGradientArgs", dict(s0=[2], s1=[3])),
    ("Fill", dict(dims=[2, -1], value=1)),
    *[("Range", dict(start=a, limit=b, delta=c)) for a, b, c in [(0, 1, 0), (1, 0, 5), (0, 1, -2), (1.0, 0.0, 1.0)]],
    ("LinSpace", dict(start=0.0, stop=1.0, num=0)),
    ("Pad", dict(input=X[0, 0], paddings=[[-1, 1]])),
    ("MirrorPad", dict(input=X[0, 0], paddings=[[4, 0]], mode="REFLECT")),
    ("MirrorPad", dict(input=X[0, 0], paddings=[[0, 5]], mode="SYMMETRIC")),
    ("MirrorPad", dict(input=EMPTY, paddings=[[0, 0], [1, 1]], mode="REFLECT")),
    *[("GatherV2", dict(params=X, indices=[index], axis=1)) for index in (3, -1)],
    ("GatherV2", dict(params=X, indices=[[3], [0]], axis=1, batch_dims=1)),
    *[("GatherNd", dict(params=X, indices=at)) for at in ([[0, 3]], [[1, -1]], [0, 0, 0, 0])],
    ("GatherNd", dict(params=floats(2, 0), indices=[[1]])),
    ("OneHot", dict(indices=[0], depth=-1, on_value=1, off_value=0)),
    ("Bitcast", dict(input=integers(3), type=tf.int64)),
    ("SpaceToDepth", dict(input=IMAGE, block_size=3)),
    ("DepthToSpace", dict(input=IMAGE, block_size=3)),
    ("SpaceToBatchND", dict(input=X, block_shape=[2], paddings=[[0, 0]])),
    ("BatchToSpaceND", dict(input=X, block_shape=[2], crops=[[3, 4]])),
    ("MatrixBandPart", dict(input=X, num_lower=4, num_upper=0)),
    ("DiagPart", dict(input=X[0])),
    ("MatrixDiagV3", dict(diagonal=X, k=0, num_rows=5, num_cols=5, padding_value=0.0)),
    ("MatrixDiagV3", dict(diagonal=X, k=[0, 1], num_rows=-1, num_cols=-1, padding_value=0.0)),
    *[("MatrixDiagPartV3", dict(input=X, k=k, padding_value=0.0)) for k in (4, -3, [1, 0])],
    ("MatrixSetDiag", dict(input=X, diagonal=floats(2, 4))),
    ("DataFormatVecPermute", dict(x=integers(3))),
    *[("UnravelIndex", dict(indices=[6], dims=sizes)) for sizes in ([2, 3], [7, 0])],
]


test_answers, test_refusals = op_tests(ANSWERED, REFUSED)


@pytest.mark.parametrize("size", [0, 1, 5])
@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_spans(size, step):
    bounds = [None, -7, -5, -2, -1, 0, 1, 4, 5, 7]
    agrees(lambda x: [x[begin:end:step] for begin in bounds for end in bounds], integers(size))
    pairs = list(itertools.product(range(1, len(bounds), 2), repeat=2))
    agrees(lambda x, at: [x[at[i] : at[j] : step] for i, j in pairs], integers(size), [0, *bounds[1:]])


PATTERNS = {
    "subscripts": lambda x, i: [x[i], x[:, -i], x[..., None, i], x[None, i:, ..., ::-1], x[i, i, i], x[...]],
    "flatten": lambda x, i: tf.reshape(x, [tf.shape(x)[0], -1]),
    "heads": lambda x, i: tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[1], -1, 2]),
    "fed size": lambda x, i: [tf.reshape(x, [-i, 4]), tf.reshape(x, [i, -1]), tf.fill([i, 2], 1.0)],
    "tensordot": lambda x, i: tf.tensordot(tf.ensure_shape(x, [None] * 3), floats(4, 5), [[2], [0]]),
    "positions": lambda x, i: [tf.range(tf.shape(x)[1]), tf.range(tf.cast(tf.shape(x)[1], tf.float32))],
    "repeat": lambda x, i: tf.tile(x[:1], [tf.shape(x)[1], i, 1]),
    "identity matrix": lambda x, i: tf.eye(tf.shape(x)[1], i + 1),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_patterns(name):
    agrees(PATTERNS[name], X, 1)


def assert_sizes_are_known(function, *inputs):
    """Each rank and size that TensorFlow infers is known before the run."""
    for declaration, graph in graphs(function, inputs).items():
        for name, output in graph.load_tfuse().outputs.items():
            known = graph.graph.get_tensor_by_name(name).shape
            assert tf.TensorShape(output.shape).is_subtype_of(known), f"{name}, {declaration}"


@pytest.mark.parametrize("name", PATTERNS)
def test_patterns_keep_known_sizes(name):
    assert_sizes_are_known(lambda x, i: PATTERNS[name](*map(tf.ensure_shape, (x, i), ([None, 3, 4], []))), X, 1)


def test_resource_gathers():
    def gathers(indices):
        table = tf.Variable(X)
        with tf.control_dependencies([table.initializer]):
            return table.sparse_read(indices), table.gather_nd(indices)

    agrees(gathers, [[1, 0], [0, 1]])


def test_parallel_concat():
    agrees(lambda x: tf.parallel_stack([tf.ensure_shape(x, X.shape)] * 2), X)


def test_messages_show_the_values():
    refuses(lambda x: tf.reshape(x, [5, -1]), floats(24), match=r"cannot reshape \[24\] to \[5, -1\]")
    refuses(lambda x, i: x[:, i], X, 3, match=r"index 3 is out of range for axis 1 of the shape \[2, 3, 4\]")
