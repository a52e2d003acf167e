"""Watches a model run op by op, to count its multiply-adds and prove it numerically healthy."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_callbacks

from cache import Example
from check import rms
from spec import Spec

RMS_RANGE = (0.02, 30.0)  # for the result of every matrix product and convolution
TINY = 1e-30  # TensorFlow flushes denormals itself, so look for values that come near them
LEAST_DEPENDENCE = 0.05


def audit(spec: Spec, examples: list[Example]) -> dict[str, Any]:
    """Returns the measurements, or raises if the model would make a misleading benchmark."""
    macs, tiny, scales = 0, 0, []

    def watch(op: str | bytes, inputs: Any, attrs: Any, outputs: Any, *_: Any, **__: Any) -> None:
        nonlocal macs, tiny
        if not outputs or outputs[0].dtype != tf.float32:
            return
        result = np.abs(outputs[0].numpy())
        tiny += int(np.count_nonzero((result > 0) & (result < TINY)))
        named = dict(zip(attrs[::2], attrs[1::2], strict=True)) if attrs else {}
        if count := _macs(tf.compat.as_str(op), inputs, named, result.size):
            macs += count
            if result.size >= 32 and result.any():  # a recurrent layer's first state is zero
                scales.append(rms(result))

    op_callbacks.add_op_callback(watch)
    try:
        for inputs, _ in examples:
            spec(tf.nest.map_structure(tf.constant, inputs))
    finally:
        op_callbacks.remove_op_callback(watch)

    dependence = min(_dependence([out[name] for _, out in examples]) for name in examples[0][1])
    found = {
        "macs": macs // len(examples),
        "activation_rms": [min(scales), max(scales)],
        "tiny_values": tiny,
        "input_dependence": dependence,
    }
    in_range = all(RMS_RANGE[0] <= scale <= RMS_RANGE[1] for scale in scales)
    if tiny or not in_range or not dependence >= LEAST_DEPENDENCE:
        raise ValueError(f"unhealthy model: {found}")
    return found


def _dependence(outputs: list[np.ndarray]) -> float:
    """The share of an output's magnitude that changes from one input to the next."""
    stacked = np.stack(outputs)
    return rms(stacked - stacked.mean(axis=0)) / rms(stacked)


def _macs(op: str, inputs: Any, attrs: dict[str, Any], result_size: int) -> int:
    """Multiply-adds of one op, with convolutions computed directly (padding included)."""
    if op in ("MatMul", "BatchMatMulV2", "BatchMatMulV3"):
        transposed = attrs.get("transpose_a") or attrs.get("adj_x")
        return result_size * inputs[0].shape[-2 if transposed else -1]
    if op == "Conv2D":
        return result_size * math.prod(inputs[1].shape[:3])
    if op == "DepthwiseConv2dNative":
        return result_size * math.prod(inputs[1].shape[:2])
    if op == "Conv2DBackpropInput":
        return math.prod(inputs[2].shape) * math.prod(inputs[1].shape[:3])
    if op == "Einsum":
        terms = tf.compat.as_str(attrs["equation"]).split("->")[0].split(",")
        sizes = {axis: n for term, x in zip(terms, inputs, strict=True) for axis, n in zip(term, x.shape, strict=True)}
        return math.prod(sizes.values())
    return 0
