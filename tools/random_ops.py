"""The steps that random graphs are made of. Each takes a value from a scope, and makes a new one.

Rounding must not grow into a disagreement. So only exact values meet a discontinuity, only bounded ones are multiplied,
and no value is infinite or NaN.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf
from random_scope import DTYPES, STATIC_SIZES, Scope, Size, Sizes, Value, is_small, random_array, static_shape

Step = Callable[[Scope, Value], Value | None]
"""Gives `None` for a value that it cannot take."""
STEPS: list[Step] = []


def step(weight: int) -> Callable[[Step], Step]:
    def register(function: Step) -> Step:
        STEPS.extend([function] * weight)
        return function

    return register


def add_step(s: Scope) -> Value:
    """Recent values are used most, which makes chains that can be fused."""
    while True:
        x = s.values[-1] if s.chance(0.6) else s.pick(s.values)
        result = s.pick(STEPS)(s, x)
        if result and is_small(result.sizes):
            result.tensor.set_shape(static_shape(result.sizes))
            s.values.append(result)
            return result


def tamed(x: Value) -> Value:
    return x if x.bounded or not x.dtype.is_floating else Value(tf.tanh(x.tensor), x.sizes, exact=False)


def converted(x: Value, dtype: Any) -> Value | None:
    if x.dtype.is_floating and not x.exact and not (dtype.is_floating and dtype.size <= x.dtype.size):
        return None
    tensor = x.tensor
    if x.dtype.is_integer and dtype.is_floating:
        tensor = tensor % 3
    elif x.dtype.is_floating and dtype.is_integer:
        tensor = tf.clip_by_value(tensor * 3, 0 if dtype.is_unsigned else -99, 99)
    return replace(x, tensor=tf.cast(tensor, dtype))


def with_size(sizes: Sizes, axis: int, size: Size) -> Sizes:
    return (*sizes[:axis], size, *sizes[axis + 1 :])


def derived(size: Size, rule: Callable[[int], int], name: object) -> Size:
    return rule(size) if isinstance(size, int) else f"{size}{name}"


SMOOTH = (tf.tanh, tf.sigmoid, tf.math.erf, tf.nn.softsign, tf.nn.relu6, lambda x: tf.math.rsqrt(1 + x * x))
GROWING = (tf.nn.elu, tf.nn.selu, tf.nn.softplus, tf.nn.leaky_relu, tf.nn.gelu, lambda x: tf.math.log1p(tf.abs(x)))
ON_BOUNDED = (tf.exp, tf.math.expm1, tf.sin, tf.cos, tf.square, tf.atan, lambda x: x * tf.sigmoid(x))
ON_EXACT = (tf.floor, tf.math.ceil, tf.round, tf.sign)


@step(8)
def unary(s: Scope, x: Value) -> Value | None:
    if not x.dtype.is_floating:
        signed = (tf.abs, tf.negative, tf.sign, tf.square) if x.dtype in (tf.int32, tf.int64) else ()
        ops = (tf.logical_not,) if x.dtype.is_bool else (tf.bitwise.invert, *signed)
        return replace(x, tensor=s.pick(ops)(x.tensor))
    ops = s.pick([SMOOTH, GROWING, ON_BOUNDED, (tf.abs, tf.negative, tf.nn.relu, *(ON_EXACT if x.exact else ()))])
    if ops not in (SMOOTH, GROWING, ON_BOUNDED):
        return replace(x, tensor=s.pick(ops)(x.tensor))
    return Value(s.pick(ops)((tamed(x) if ops is ON_BOUNDED else x).tensor), x.sizes, False, ops is SMOOTH)


@step(10)
def binary(s: Scope, x: Value) -> Value | None:
    y, sizes = s.partner(x), x.sizes
    if s.chance(0.5):
        x, y = y, x
    if x.dtype.is_bool:
        return Value(s.pick([tf.logical_and, tf.logical_or, tf.not_equal])(x.tensor, y.tensor), sizes)
    if s.chance(0.2):
        tensor = s.pick([tf.maximum, tf.minimum])(x.tensor, y.tensor)
        return Value(tensor, sizes, x.exact and y.exact, x.bounded and y.bounded)
    if x.dtype.is_integer:
        if s.chance(0.3):
            divide = s.pick([tf.math.floordiv, tf.math.floormod, tf.truncatediv])
            return Value(divide(x.tensor, y.tensor % 5 + 1), sizes)
        ops = [tf.add, tf.subtract, tf.multiply, tf.bitwise.bitwise_and, tf.bitwise.bitwise_xor]
        return Value(s.pick(ops)(x.tensor, y.tensor), sizes)
    if s.chance(0.5):
        return Value(s.pick([tf.add, tf.subtract])(x.tensor, y.tensor), sizes, False, False)
    ops = [tf.multiply, tf.multiply, tf.math.squared_difference, lambda a, b: a / (1 + b * b)]
    return Value(s.pick(ops)(tamed(x).tensor, tamed(y).tensor), sizes, False, False)


@step(2)
def compare(s: Scope, x: Value) -> Value | None:
    y = s.partner(x)
    if x.dtype.is_bool or not (x.exact and y.exact):
        return None
    return Value(s.pick([tf.less, tf.greater_equal, tf.equal, tf.not_equal])(x.tensor, y.tensor), x.sizes)


@step(2)
def select(s: Scope, x: Value) -> Value | None:
    y = s.partner(x)
    tensor = tf.where(s.partner(x, tf.bool).tensor, x.tensor, y.tensor)
    return Value(tensor, x.sizes, x.exact and y.exact, x.bounded and y.bounded)


@step(3)
def cast(s: Scope, x: Value) -> Value | None:
    return converted(x, s.pick(DTYPES))


@step(3)
def transpose(s: Scope, x: Value) -> Value | None:
    order = [int(axis) for axis in s.rng.permutation(x.rank)]
    return x.moved(tf.transpose(x.tensor, order), [x.sizes[axis] for axis in order]) if x.rank > 1 else None


@step(4)
def reshape(s: Scope, x: Value) -> Value | None:
    axis = s.between(0, x.rank)
    before, after = x.sizes[:axis], x.sizes[axis:]
    shape = [x.size(axis) for axis in range(x.rank)]
    if after and isinstance(after[0], int) and after[0] % (factor := s.between(2, 4)) == 0:
        shape[axis : axis + 1] = parts = s.pick([[factor, after[0] // factor], [after[0] // factor, factor]])
        return x.moved(tf.reshape(x.tensor, shape), (*before, *parts, *after[1:]))
    if len(after) < 2 or s.chance(0.3):
        return x.moved(tf.expand_dims(x.tensor, axis), (*before, 1, *after))
    a, b, *rest = after
    merged = a * b if isinstance(a, int) and isinstance(b, int) else f"({a}*{b})"
    can_infer = all(isinstance(size, int) and size > 0 for size in (*before, *rest))
    shape[axis : axis + 2] = [-1 if can_infer else shape[axis] * shape[axis + 1]]
    return x.moved(tf.reshape(x.tensor, shape), (*before, merged, *rest))


@step(4)
def strided_slice(s: Scope, x: Value) -> Value | None:
    index: list[int | slice] = []
    sizes: list[Size] = []
    for size in x.sizes:
        start, stop = s.pick([None, s.between(-3, 3)]), s.pick([None, None, s.between(-3, 9)])
        part = slice(start, stop, s.pick([1, 1, 1, 2, 3, -1, -2]))
        length = len(range(size)[part]) if isinstance(size, int) else f"{size}{start, stop, part.step}"
        if isinstance(size, int) and size > 0 and s.chance(0.15):
            index.append(s.between(-size, size - 1))
        elif s.chance(0.5) or (length == 0 and s.chance(0.9)):
            index.append(slice(None))
            sizes.append(size)
        else:
            index.append(part)
            sizes.append(length)
    return x.moved(x.tensor[tuple(index)], sizes) if index else None


@step(3)
def join(s: Scope, x: Value) -> Value | None:
    axis = s.between(0, x.rank)
    parts = [x] + [s.pick([y for y in s.values if (y.dtype, y.sizes) == (x.dtype, x.sizes)]) for _ in range(2)]
    parts = parts[: s.between(2, 3)]
    x = replace(x, exact=all(y.exact for y in parts), bounded=all(y.bounded for y in parts))
    tensors, count = [y.tensor for y in parts], len(parts)
    if axis == x.rank or s.chance(0.2):
        return x.moved(tf.stack(tensors, axis), (*x.sizes[:axis], count, *x.sizes[axis:]))
    sizes = with_size(x.sizes, axis, derived(x.sizes[axis], lambda size: size * count, f"x{count}"))
    repeats = [count if other == axis else 1 for other in range(x.rank)]
    return x.moved(tf.tile(x.tensor, repeats) if s.chance(0.25) else tf.concat(tensors, axis), sizes)


@step(2)
def pad(s: Scope, x: Value) -> Value | None:
    amounts = [[s.between(0, 2), s.between(0, 2)] if s.chance(0.5) else [0, 0] for _ in x.sizes]
    grown = [
        derived(size, sum(pair).__add__, f"+{sum(pair)}" * any(pair))
        for size, pair in zip(x.sizes, amounts, strict=True)
    ]
    filler = random_array(s.rng, [], x.dtype) if s.chance(0.3) else x.dtype.as_numpy_dtype(0)
    return x.moved(tf.pad(x.tensor, amounts, constant_values=filler), grown) if amounts else None


@step(1)
def broadcast(s: Scope, x: Value) -> Value | None:
    y = s.pick(s.values)
    shape = tf.concat([tf.shape(y.tensor)[:1], tf.shape(x.tensor)], 0)
    return x.moved(tf.broadcast_to(x.tensor, shape), y.sizes[:1] + x.sizes)


@step(5)
def reduce(s: Scope, x: Value) -> Value | None:
    axes, keep = [axis for axis in range(x.rank) if s.chance(0.4)] or list(range(x.rank))[-1:], s.chance(0.5)
    sizes = tuple(1 if axis in axes else size for axis, size in enumerate(x.sizes) if keep or axis not in axes)
    can_be_empty = any(isinstance(x.sizes[axis], str) or x.sizes[axis] == 0 for axis in axes)
    if x.dtype.is_bool:
        return Value(s.pick([tf.reduce_any, tf.reduce_all])(x.tensor, axes, keep), sizes)
    if x.dtype.is_integer:
        return Value(s.pick([tf.reduce_sum, tf.reduce_prod, tf.reduce_max, tf.reduce_min])(x.tensor, axes, keep), sizes)
    if s.chance(0.4):
        extreme = s.pick([tf.reduce_max, tf.reduce_min])(x.tensor, axes, keep)
        return x.moved(tf.clip_by_value(extreme, -3, 3) if can_be_empty else extreme, sizes)
    if can_be_empty or s.chance(0.5):
        return Value(tf.reduce_sum(tamed(x).tensor, axes, keep) / 8, sizes, False, False)
    return Value(tf.reduce_mean(x.tensor, axes, keep), sizes, False, x.bounded)


@step(3)
def along_axis(s: Scope, x: Value) -> Value | None:
    if x.rank == 0 or not x.dtype.is_floating:
        return None
    axis, kind = s.pick([x.rank - 1, s.axis(x)]), s.between(0, 4)
    if kind == 0 and x.exact and isinstance(x.sizes[axis], int) and x.sizes[axis] != 0:
        return Value(s.pick([tf.argmax, tf.argmin])(x.tensor, axis), x.sizes[:axis] + x.sizes[axis + 1 :])
    if kind == 1:
        return x.moved(tf.reverse(x.tensor, [axis]), x.sizes)
    if kind == 2:
        return Value(tf.cumsum(tamed(x).tensor, axis, s.chance(0.5), s.chance(0.5)), x.sizes, False, False)
    if kind == 3:
        mean, variance = tf.nn.moments(tamed(x).tensor, [axis], keepdims=True)
        return Value((tamed(x).tensor - mean) * tf.math.rsqrt(variance + 0.5), x.sizes, False)
    return Value(s.pick([tf.nn.softmax, tf.nn.log_softmax])(tamed(x).tensor, axis), x.sizes, False, False)


@step(10)
def product(s: Scope, x: Value) -> Value | None:
    if x.rank < 2 or not x.dtype.is_floating:
        return None
    a, (*batch, rows, depth) = tamed(x).tensor, x.sizes
    if isinstance(depth, int) and s.chance(0.6):
        columns, flip = s.pick(STATIC_SIZES), s.chance(0.3)
        weights = s.weights([columns, depth] if flip else [depth, columns], depth, x.dtype)
        return Value(tf.matmul(a, weights, transpose_b=flip), (*batch, rows, columns), False, False)
    y = s.pick([y for y in s.values if y.dtype == x.dtype])
    letters = dict.fromkeys("abcdefghij"[: x.rank], None)
    size_of, left, right = dict(zip(letters, x.sizes, strict=True)), "".join(letters), ""
    for size, fresh in zip(y.sizes, "vwxyz", strict=False):
        shared = [letter for letter in left if size_of[letter] == size and letter not in right]
        right += s.pick(shared) if shared and s.chance(0.8) else fresh
        size_of[right[-1]] = size
    kept = [letter for letter in size_of if s.chance(0.4 if letter in left and letter in right else 0.9)]
    result = "".join(s.rng.permutation(kept)) if kept and s.chance(0.4) else "".join(kept)
    if not is_small(tuple(size_of.values())):
        return None
    tensor = tf.einsum(f"{left},{right}->{result}", a, tamed(y).tensor) / 8
    return Value(tensor, tuple(size_of[letter] for letter in result), False, False)


@step(16)
def window(s: Scope, x: Value) -> Value | None:
    if x.rank not in (3, 4) or x.dtype != tf.float32 or not isinstance(channels := x.sizes[-1], int) or 0 in x.sizes:
        return None
    if x.rank == 3:
        axis = s.between(0, 2)
        x = x.moved(tf.expand_dims(x.tensor, axis), (*x.sizes[:axis], 1, *x.sizes[axis:]))
    taps, stride = [s.between(1, 3), s.between(1, 4)], s.pick([1, 1, 2, 3])
    kind = s.pick(["conv", "conv", "depthwise", "max", "average"])
    dilation = s.pick([1, 1, 2]) if stride == 1 and kind == "conv" else 1
    spans = [(count - 1) * dilation + 1 for count in taps]
    fits = all(isinstance(size, int) and size >= span for size, span in zip(x.sizes[1:3], spans, strict=True))
    padding = "VALID" if fits and s.chance(0.5) else "SAME"
    sides = x.sizes[1:3]
    if padding == "VALID":
        sides = tuple(int(size) - span + 1 for size, span in zip(sides, spans, strict=True))
    sides = tuple(derived(side, lambda size: -(-size // stride), f"/{stride}" * (stride > 1)) for side in sides)
    if kind == "conv":
        weights = s.weights([*taps, channels, s.pick(STATIC_SIZES)], taps[0] * taps[1] * channels, x.dtype)
        tensor = tf.nn.conv2d(tamed(x).tensor, weights, stride, padding, dilations=dilation)
    elif kind == "depthwise":
        weights = s.weights([*taps, channels, s.pick([1, 1, 2])], taps[0] * taps[1], x.dtype)
        tensor = tf.nn.depthwise_conv2d(tamed(x).tensor, weights, [1, stride, stride, 1], padding)
    else:
        tensor = (tf.nn.max_pool2d if kind == "max" else tf.nn.avg_pool2d)(x.tensor, taps, stride, padding)
    return Value(tensor, (x.sizes[0], *sides, tensor.shape[3]), kind == "max" and x.exact, False)


@step(3)
def gather(s: Scope, x: Value) -> Value | None:
    if x.rank == 0 or (size := x.sizes[axis := s.axis(x)]) == 0:
        return None
    if isinstance(size, str):
        indices = Value(tf.range(x.size(axis)) * 2 % tf.maximum(x.size(axis), 1), (size,))
    else:
        known = [y for y in s.values if y.dtype in (tf.int32, tf.int64)]
        sizes = tuple(s.size() for _ in range(s.between(0, 2)))
        indices = s.pick(known) if known and s.chance(0.5) else s.new_value(sizes, tf.int32)
        indices = replace(indices, tensor=indices.tensor % size)
    return x.moved(tf.gather(x.tensor, indices.tensor, axis=axis), x.sizes[:axis] + indices.sizes + x.sizes[axis + 1 :])


@step(2)
def sized_by_data(s: Scope, x: Value) -> Value | None:
    if x.rank == 0 or not x.exact:
        return None
    count = f"#{s.between(0, 10**9)}"
    if x.dtype in (tf.int32, tf.int64) and s.chance(0.6):
        return Value(tf.unique(tf.reshape(x.tensor, [-1]))[0], (count,))
    places = tf.where(x.tensor if x.dtype.is_bool else x.tensor > 0)
    return Value(places, (count, x.rank)) if s.chance(0.5) else x.moved(tf.gather_nd(x.tensor, places), (count,))


def region(s: Scope, x: Value) -> Callable[[Any], Any]:
    """A function that keeps the type of `x`, and may use all that the scope holds."""
    seed = s.between(0, 2**31)

    def build(tensor: Any) -> Any:
        own = replace(x, tensor=tensor, exact=not x.dtype.is_floating, bounded=False)
        inner = Scope(np.random.default_rng(seed), None, [*s.values, own], s.depth + 1)
        last = [add_step(inner) for _ in range(inner.between(1, 4))][-1]
        if (last.sizes, last.dtype) != (x.sizes, x.dtype):
            other = tamed(converted(last, x.dtype) or inner.partner(own)).tensor
            last = replace(
                own, tensor=tensor + tf.reduce_sum(other) // 2 if x.dtype.is_integer else tensor + mean(other)
            )
        return tf.ensure_shape(tamed(last).tensor, static_shape(x.sizes))

    return build


def mean(tensor: Any) -> Any:
    return tf.reduce_sum(tensor) / tf.cast(tf.maximum(tf.size(tensor), 1), tensor.dtype)


def small_integer(s: Scope) -> Any:
    """From 0 to 3: a constant, a size, or data."""
    x = s.pick([x for x in s.values if x.exact] or s.values)
    data = converted(x, tf.int32)
    return s.pick(
        [tf.constant(s.between(0, 3)), tf.size(x.tensor), tf.reduce_sum(data.tensor) if data else 1]
    ) % tf.constant(4)


@step(3)
def control_flow(s: Scope, x: Value) -> Value | None:
    if s.depth >= 2 or x.dtype not in (tf.float32, tf.float64, tf.int32, tf.int64):
        return None
    number, first, second, kind = small_integer(s), region(s, x), region(s, x), s.between(0, 3)
    if kind == 0:
        tensor = tf.cond(number < 2, lambda: first(x.tensor), lambda: second(x.tensor))
    elif kind == 1:
        tensor = tf.switch_case(number, [lambda: first(x.tensor), lambda: x.tensor, lambda: second(x.tensor)])
    elif kind == 2 and x.rank > 0 and x.sizes[0] != 0 and None not in static_shape(x.sizes[1:]):
        row = region(s, replace(x, sizes=x.sizes[1:]))
        tensor = tf.map_fn(tf.autograph.experimental.do_not_convert(row), x.tensor)
    else:
        shapes = (tf.TensorShape([]), tf.TensorShape(static_shape(x.sizes)))
        tensor = tf.while_loop(lambda i, _: i < number, lambda i, y: (i + 1, first(y)), (0, x.tensor), shapes)[1]
    return Value(tensor, x.sizes, not x.dtype.is_floating, not x.dtype.is_floating)
