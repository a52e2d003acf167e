"""Random numbers, which for a seed are TensorFlow's own."""

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, floats, integers, refuses, strings
from sessions import Pair, v1

raw = tf.raw_ops
SEEDS = {"seed": -7, "seed2": 1 << 40}


def keyed(seed, alg=1):
    key, counter = raw.StatelessRandomGetKeyCounter(seed=seed)
    return {"key": key, "counter": counter, "alg": alg}


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float32, tf.float64])
def test_floats(dtype):
    def draw(shape, seed):
        stateless = ["StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"]
        seeded = [raw.RandomUniform, raw.RandomStandardNormal, raw.TruncatedNormal]
        drawn = [op(shape=shape, dtype=dtype, **SEEDS) for op in seeded]
        drawn += [getattr(raw, name)(shape=shape, seed=seed, dtype=dtype) for name in stateless]
        drawn += [getattr(raw, name + "V2")(shape=shape, dtype=dtype, **keyed(seed, 3)) for name in stateless]
        return [tf.cast(x, tf.float32) if dtype == tf.bfloat16 else x for x in drawn]

    agrees(draw, [7, 9], [-3, 4])
    agrees(draw, [0, 2], np.array([1 << 40, -1]))
    refuses(draw, [-1], [1, 2], match="negative")
    refuses(draw, [2], [1, 2, 3], match="seed")


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers_between_bounds(dtype):
    def draw(shape, low, high):
        given = {"shape": shape, "minval": low, "maxval": high}
        stateless = raw.StatelessRandomUniformInt(seed=[1, 2], **given)
        return (
            raw.RandomUniformInt(**given, **SEEDS),
            stateless,
            raw.StatelessRandomUniformIntV2(**given, **keyed([1, 2])),
        )

    agrees(draw, [11], dtype(-5), dtype(9))
    agrees(draw, [11], dtype(np.iinfo(dtype).min), dtype(np.iinfo(dtype).max))
    refuses(draw, [1], dtype(3), dtype(3), match="below")


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64, tf.uint32, tf.uint64])
def test_integers_of_any_size(dtype):
    agrees(lambda seed: raw.StatelessRandomUniformFullInt(shape=[7], seed=seed, dtype=dtype), [1, 2])
    agrees(lambda seed: raw.StatelessRandomUniformFullIntV2(shape=[7], dtype=dtype, **keyed(seed)), [1, 2])


def test_keys_and_algorithms():
    agrees(lambda seed: [*raw.StatelessRandomGetKeyCounterAlg(seed=seed), raw.StatelessRandomGetAlg()], [5, -6])
    refuses(lambda alg: raw.StatelessRandomUniformV2(shape=[2], **keyed([1, 2], alg)), 2, match="Philox")


@pytest.mark.parametrize("x", [integers(11), floats(6, 2), strings(5), floats(1, 3), floats(3, 0), floats()])
def test_shuffles(x):
    agrees(lambda x: [raw.RandomShuffle(value=x, **SEEDS), raw.StatelessShuffle(value=x, **keyed([1, 2]))], x)


def test_multinomials():
    def draw(logits, count):
        stateless = raw.StatelessMultinomial(logits=logits, num_samples=count, seed=[1, 2], output_dtype=tf.int32)
        return raw.Multinomial(logits=logits, num_samples=count, **SEEDS), stateless

    agrees(draw, floats(3, 5), 7)
    agrees(draw, floats(3, 5), 0)
    agrees(draw, [[0.0, -np.inf, np.nan, 1.0], [-np.inf] * 4], 5)
    refuses(draw, floats(3, 0), 1, match="class")
    refuses(draw, floats(3, 2), -1, match="negative")


def test_a_seeded_node_goes_on_from_call_to_call(tmp_path):
    def build():
        n = v1.placeholder(tf.int32, [])
        uniform = raw.RandomUniform(shape=[n], dtype=tf.float32, **SEEDS)
        others = {
            "twin": raw.RandomUniform(shape=[n], dtype=tf.float32, **SEEDS),
            "truncated": raw.TruncatedNormal(shape=[n], dtype=tf.float32, **SEEDS),
            "order": raw.RandomShuffle(value=tf.range(n), **SEEDS),
            "classes": raw.Multinomial(logits=floats(2, 9), num_samples=n, **SEEDS),
        }
        return {"all": ({"n": n}, {"uniform": uniform, **others}), "one": ({"n": n}, {"uniform": uniform})}

    pair = Pair(tmp_path, build).load()
    for key, n in [("all", 6), ("one", 3), ("all", 0), ("all", 1), ("all", 9)]:
        assert pair.call(key, n=n)["uniform"].shape == (n,)


def test_a_generator_lives_in_a_variable(tmp_path):
    def build():
        state = tf.Variable(np.array([-2, 7, 9]))
        given = {"resource": state.handle, "algorithm": np.int64(1), "shape": [5]}
        drawn = {
            "skip": raw.RngReadAndSkip(resource=state.handle, alg=1, delta=np.uint64(3)),
            "uniform": raw.StatefulUniform(**given),
            "normal": raw.StatefulStandardNormalV2(**given),
            "truncated": raw.StatefulTruncatedNormal(**given),
            "bits": raw.StatefulUniformFullInt(**given),
            "between": raw.StatefulUniformInt(**given, minval=2, maxval=99),
        }
        return {key: ({}, {"y": y}) for key, y in drawn.items()}

    pair = Pair(tmp_path, build).load()
    for key in [*pair.signatures, "skip"]:
        assert pair.call(key)["y"].size >= 3


def test_unseeded_numbers_are_fresh():
    graph = Graph(lambda: tf.random.uniform([1000]), [], "static")
    first, second = graph.load_tfuse(), graph.load_tfuse()
    drawn = [model.run({})[graph.fetch[0]] for model in (first, first, second)]
    assert len({x.tobytes() for x in drawn}) == 3
    assert all(abs(x.mean() - 0.5) < 0.1 for x in drawn)
