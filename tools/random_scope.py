"""The typed values of a random graph, and the scope from which its steps draw them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

T = TypeVar("T")

Size = int | str
"""A string stands for a size that only a run knows. Equal strings are equal sizes."""
Sizes = tuple[Size, ...]

SYMBOLS = ("n", "m", "k")
STATIC_SIZES = (1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33)
DTYPES = (tf.float32,) * 10 + (tf.float64, tf.int32, tf.int32, tf.int64, tf.uint8, tf.bool)
TYPICAL_SYMBOL = 8
MAX_ELEMENTS = 20_000
MAX_RANK = 5


@dataclass(frozen=True)
class Value:
    tensor: Any
    sizes: Sizes
    exact: bool = True
    """Whether every implementation gives the same bits."""
    bounded: bool = True
    """Whether it is known to be of the order of 1."""

    @property
    def dtype(self) -> Any:
        return self.tensor.dtype

    @property
    def rank(self) -> int:
        return len(self.sizes)

    def size(self, axis: int) -> Any:
        return tf.shape(self.tensor)[axis] if isinstance(self.sizes[axis], str) else self.sizes[axis]

    def moved(self, tensor: Any, sizes: Sequence[Size]) -> "Value":
        """The same elements, or some of them, in other places."""
        return replace(self, tensor=tensor, sizes=tuple(sizes))


def static_shape(sizes: Sizes) -> list[int | None]:
    return [size if isinstance(size, int) else None for size in sizes]


def is_small(sizes: Sizes) -> bool:
    count = np.prod([max(size, 1) if isinstance(size, int) else TYPICAL_SYMBOL + len(size) for size in sizes])
    return len(sizes) <= MAX_RANK and bool(count <= MAX_ELEMENTS)


def random_array(rng: np.random.Generator, shape: Sequence[int], dtype: Any) -> Any:
    """Floats are multiples of 1/16, so that ties occur."""
    if dtype.is_bool:
        return np.asarray(rng.random(shape) < 0.5)
    numbers = rng.integers(-32, 33, shape) / 16 if dtype.is_floating else rng.integers(-9, 10, shape)
    return np.asarray(numbers).astype(dtype.as_numpy_dtype)


@dataclass
class Scope:
    rng: np.random.Generator
    new_input: Callable[[Sizes, Any], Value] | None
    """Branches and loop bodies cannot add inputs."""
    values: list[Value] = field(default_factory=list)
    depth: int = 0

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def size(self) -> Size:
        return self.pick(SYMBOLS) if self.chance(0.3) else 0 if self.chance(0.02) else self.pick(STATIC_SIZES)

    def axis(self, x: Value) -> int:
        return self.between(0, x.rank - 1)

    def new_value(self, sizes: Sizes, dtype: Any) -> Value:
        """An input or a constant. Sizes that neither can have become 1."""
        if self.new_input and self.chance(0.5):
            return self.new_input(
                tuple(size if isinstance(size, int) or size in SYMBOLS else 1 for size in sizes), dtype
            )
        shape = [size if isinstance(size, int) else 1 for size in sizes]
        return Value(tf.constant(random_array(self.rng, shape, dtype)), tuple(shape))

    def weights(self, shape: Sequence[int], fan_in: int, dtype: Any) -> Any:
        return tf.constant(self.rng.standard_normal(shape) / np.sqrt(max(fan_in, 1)), dtype)

    def partner(self, x: Value, dtype: Any = None) -> Value:
        """A value that broadcasts to the sizes of `x`."""
        dtype = dtype or x.dtype
        pairs = [(y, zip(y.sizes[::-1], x.sizes[::-1], strict=False)) for y in self.values if y.rank <= x.rank]
        fitting = [y for y, sizes in pairs if y.dtype == dtype and all(own in (1, size) for own, size in sizes)]
        if fitting and self.chance(0.6):
            return self.pick(fitting)
        first = self.pick([0, 0, self.between(0, x.rank)])
        return self.new_value(tuple(1 if self.chance(0.25) else size for size in x.sizes[first:]), dtype)
