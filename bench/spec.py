"""What a model builder returns, and input generators that builders share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tensorflow as tf
import tf_keras as keras

from cache import Arrays

Rng = np.random.Generator
Tensors = dict[str, tf.Tensor]
Sampler = Callable[[Rng, int], Arrays]


@dataclass(frozen=True)
class Spec:
    model: keras.Model  # owns every weight and table
    batch: int  # the batch size that is timed; the export leaves it open
    sample: Sampler  # draws the named inputs for a batch of the given size
    serve: Callable[[Tensors], Tensors] | None = None  # when it is more than `model` -> logits

    def __call__(self, inputs: Tensors) -> Tensors:
        if self.serve:
            return self.serve(inputs)
        return {"logits": self.model([inputs[name] for name in sorted(inputs)], training=False)}


def normal(rng: Rng, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, dtype=np.float32)


def skewed_ids(rng: Rng, vocabulary: int, *shape: int) -> np.ndarray:
    """Ids below `vocabulary`; low ones are the most common, as in real traffic."""
    return (vocabulary ** rng.random(shape) - 1).astype(np.int64)


def images(height: int, width: int, channels: int = 3, pixels: bool = False) -> Sampler:
    """Noise with structure at every scale: white noise would all look alike after pooling.

    Values are about standard normal, or span 0..255 when `pixels` is set.
    """

    def sample(rng: Rng, n: int) -> Arrays:
        octaves = [normal(rng, n, side, side, channels) for side in (1, 2, 4, 8, 16, 32, 64, 128)]
        image = np.sum([tf.image.resize(octave, (height, width)).numpy() for octave in octaves], axis=0)
        image /= image.std(axis=(1, 2, 3), keepdims=True)
        return {"image": np.clip(128 + 50 * image, 0, 255) if pixels else image}

    return sample
