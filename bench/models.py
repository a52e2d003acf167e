"""The benchmark's models: what people serve with TensorFlow on CPUs. Run it to build them."""

from typing import ClassVar

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from cache import Arrays
from spec import Rng, Spec, Tensors, images, normal, skewed_ids

SET = "public-1"  # names the cache folder: change it whenever a model changes


def dense_stack(x: tf.Tensor, *widths: int, activation: str = "relu") -> tf.Tensor:
    for width in widths:
        x = layers.Dense(width, activation)(x)
    return x


def bn_relu(x: tf.Tensor) -> tf.Tensor:
    return layers.ReLU()(layers.BatchNormalization()(x))


def mlp() -> Spec:
    """Tabular classifier: 54 raw features, 7 classes."""
    mean, deviation = np.linspace(-20, 50, 54, dtype="f4"), np.linspace(0.5, 30, 54, dtype="f4")
    features = keras.Input((54,))
    x = layers.Normalization(mean=mean, variance=deviation**2)(features)
    model = keras.Model(features, layers.Dense(7)(dense_stack(x, 256, 128, 64)))
    return Spec(model, 1, lambda rng, n: {"features": mean + deviation * normal(rng, n, 54)})


def dcn() -> Spec:
    """Deep & Cross v2 on Criteo-shaped features."""
    vocabularies = [int(size) for size in np.geomspace(10, 100_000, 26)]
    dense, ids = keras.Input((13,)), keras.Input((26,), dtype="int64")
    embedded = [layers.Embedding(size, 16)(ids[:, i]) for i, size in enumerate(vocabularies)]
    x = x0 = layers.Concatenate()([*embedded, tf.math.log1p(dense)])
    for _ in range(3):
        x = x0 * layers.Dense(x0.shape[-1])(x) + x
    model = keras.Model([dense, ids], layers.Dense(1)(dense_stack(x, 512, 256, 128)))

    def sample(rng: Rng, n: int) -> Arrays:
        columns = [skewed_ids(rng, size, n) for size in vocabularies]
        return {"dense": np.exp(normal(rng, n, 13)), "ids": np.stack(columns, axis=1)}

    return Spec(model, 64, sample)


class Ranker(keras.Model):
    FEATURES: ClassVar = {
        **{name: tf.io.FixedLenFeature([], tf.string, "") for name in ("user", "item", "country", "device")},
        **{name: tf.io.VarLenFeature(tf.string) for name in ("query", "history")},
        **{name: tf.io.FixedLenFeature([], tf.float32, 0.0) for name in ("age", "price")},
        "signals": tf.io.FixedLenFeature([16], tf.float32),
    }
    COMBINERS: ClassVar = {"query": "mean", "history": "sqrtn"}

    def __init__(self) -> None:
        super().__init__()

        def lookup(name: str, size: int) -> layers.Layer:
            return layers.StringLookup(vocabulary=[f"{name}_{i}" for i in range(size - 1)])

        columns = {  # feature: (encoder, ids, embedding width)
            "user": (layers.Hashing(100_000), 100_000, 32),
            "item": (layers.Hashing(50_000), 50_000, 32),
            "history": (layers.Hashing(50_000), 50_000, 32),
            "query": (lookup("query", 10_000), 10_000, 32),
            "country": (lookup("country", 200), 200, 8),
            "device": (lookup("device", 8), 8, 4),
            "age": (layers.Discretization([18.0, 25.0, 35.0, 45.0, 55.0, 65.0]), 7, 4),
            "price": (layers.Discretization(np.geomspace(1, 500, 31).tolist()), 32, 8),
        }
        self.encoders = {name: column[0] for name, column in columns.items()}
        self.tables = {name: layers.Embedding(*column[1:]) for name, column in columns.items()}
        for table in self.tables.values():
            table.build(None)
        self.tower = keras.Sequential([*(layers.Dense(n, "relu") for n in (256, 128, 64)), layers.Dense(1)])

    def call(self, examples: tf.Tensor) -> tf.Tensor:
        features = tf.io.parse_example(examples, self.FEATURES)
        parts = [features["signals"]]
        for name, table in sorted(self.tables.items()):
            ids = self.encoders[name](features[name])
            if combiner := self.COMBINERS.get(name):
                parts.append(tf.nn.safe_embedding_lookup_sparse(table.embeddings, ids, combiner=combiner))
            else:
                parts.append(table(ids))
        return self.tower(tf.concat(parts, axis=1))


def ranker() -> Spec:
    """Serialized tf.Example in: parsing, hashing, vocabularies, buckets, combiners, MLP."""

    def example(rng: Rng) -> bytes:
        message = tf.train.Example()
        feature = message.features.feature
        for name, vocabulary, count in (
            ("user", 10**7, 1),
            ("item", 10**6, 1),
            ("country", 250, 1),
            ("device", 9, 1),
            ("query", 12_000, int(rng.integers(1, 9))),
            ("history", 10**6, int(rng.integers(0, 31))),
        ):
            ids = skewed_ids(rng, vocabulary, count)
            feature[name].bytes_list.value.extend(f"{name}_{i}".encode() for i in ids)
        feature["age"].float_list.value.append(rng.uniform(14, 80))
        feature["price"].float_list.value.append(rng.lognormal(3, 1.2))
        feature["signals"].float_list.value.extend(normal(rng, 16))
        return message.SerializeToString(deterministic=True)

    def sample(rng: Rng, n: int) -> Arrays:
        return {"examples": np.array([example(rng) for _ in range(n)], dtype=object)}

    model = Ranker()
    return Spec(model, 32, sample, lambda inputs: {"logits": model(inputs["examples"])})


def lstm() -> Spec:
    """Text classifier: a bidirectional LSTM over 100 tokens, exported as while loops."""
    tokens = keras.Input((100,), dtype="int32")
    x = layers.Bidirectional(layers.LSTM(128))(layers.Embedding(20_000, 128)(tokens))
    model = keras.Model(tokens, layers.Dense(8)(x))
    return Spec(model, 1, lambda rng, n: {"tokens": skewed_ids(rng, 20_000, n, 100).astype("i4")})


def kws() -> Spec:
    """The DS-CNN keyword spotter of MLPerf Tiny."""
    mfcc = keras.Input((49, 10, 1))
    x = bn_relu(layers.Conv2D(64, (10, 4), 2, "same")(mfcc))
    for _ in range(4):
        x = bn_relu(layers.DepthwiseConv2D(3, padding="same")(x))
        x = bn_relu(layers.Conv2D(64, 1)(x))
    x = layers.Flatten()(layers.AveragePooling2D((25, 5))(x))
    return Spec(keras.Model(mfcc, layers.Dense(12)(x)), 1, images(49, 10, 1))


def pinn() -> Spec:
    """Physics-informed network: u(x, t), its gradient, and a conservation law's residual."""
    points = keras.Input((2,))
    model = keras.Model(points, layers.Dense(1)(dense_stack(points, 20, 20, 20, 20, activation="tanh")))

    def serve(inputs: Tensors) -> Tensors:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(inputs["points"])
            u = model(inputs["points"])
        gradient = tape.gradient(u, inputs["points"])
        residual = gradient[:, 1:] + u * gradient[:, :1]
        slope = tf.sqrt(tf.reduce_sum(tf.square(gradient), axis=1))
        return {"u": u, "slope": slope, "residual": residual / tf.sqrt(tf.reduce_mean(tf.square(residual)))}

    return Spec(model, 4096, lambda rng, n: {"points": rng.uniform(-1, 1, (n, 2)).astype("f4")}, serve)


def mobilenet_v2() -> Spec:
    return Spec(keras.applications.MobileNetV2(weights=None, classifier_activation=None), 1, images(224, 224))


def efficientnet_b0() -> Spec:
    model = keras.applications.EfficientNetB0(weights=None, classifier_activation=None)
    return Spec(model, 1, images(224, 224, pixels=True))


def resnet50() -> Spec:
    return Spec(keras.applications.ResNet50(weights=None, classifier_activation=None), 1, images(224, 224))


def unet() -> Spec:
    """Segmentation: three levels down, transposed convolutions up."""

    def block(x: tf.Tensor, width: int) -> tf.Tensor:
        for _ in range(2):
            x = bn_relu(layers.Conv2D(width, 3, padding="same", use_bias=False)(x))
        return x

    x = image = keras.Input((128, 128, 3))
    skips = []
    for width in (32, 64, 128):
        skips.append(block(x, width))
        x = layers.MaxPooling2D()(skips[-1])
    x = block(x, 256)
    for skip in reversed(skips):
        up = layers.Conv2DTranspose(skip.shape[-1], 2, 2)(x)
        x = block(layers.Concatenate()([up, skip]), skip.shape[-1])
    return Spec(keras.Model(image, layers.Conv2D(3, 1)(x)), 1, images(128, 128))


def bert() -> Spec:
    """MiniLM-L6 sized encoder, laid out as Hugging Face's TFBertModel is, with mean pooling."""
    length, hidden, heads, vocabulary = 128, 384, 12, 30_522

    def norm(x: tf.Tensor) -> tf.Tensor:
        return layers.LayerNormalization(epsilon=1e-12)(x)

    def project(x: tf.Tensor) -> tf.Tensor:
        split = tf.reshape(layers.Dense(hidden)(x), (-1, length, heads, hidden // heads))
        return tf.transpose(split, (0, 2, 1, 3))

    mask, ids, types = (keras.Input((length,), dtype="int32") for _ in range(3))
    positions = tf.zeros_like(ids) + tf.range(length)
    embedded = zip((vocabulary, 512, 2), (ids, positions, types), strict=True)
    x = norm(layers.Add()([layers.Embedding(size, hidden)(index) for size, index in embedded]))
    keep = tf.cast(mask, tf.float32)
    penalty = (1.0 - tf.reshape(keep, (-1, 1, 1, length))) * -10_000.0
    for _ in range(6):
        scores = tf.matmul(project(x), project(x), transpose_b=True) / (hidden // heads) ** 0.5
        context = tf.matmul(tf.nn.softmax(scores + penalty), project(x))
        context = tf.reshape(tf.transpose(context, (0, 2, 1, 3)), (-1, length, hidden))
        x = norm(x + layers.Dense(hidden)(context))
        x = norm(x + layers.Dense(hidden)(layers.Dense(4 * hidden, "gelu")(x)))
    pooled = tf.reduce_sum(x * tf.expand_dims(keep, 2), axis=1) / tf.reduce_sum(keep, axis=1, keepdims=True)
    model = keras.Model([mask, ids, types], layers.Dense(16)(layers.Dense(hidden, "tanh")(pooled)))

    def sample(rng: Rng, n: int) -> Arrays:
        used = np.arange(length) < rng.integers(96, length + 1, (n, 1))
        second_sentence = np.arange(length) >= rng.integers(8, 96, (n, 1))
        return {
            "attention_mask": used.astype("i4"),
            "input_ids": (used * skewed_ids(rng, vocabulary, n, length)).astype("i4"),
            "token_type_ids": (used & second_sentence).astype("i4"),
        }

    return Spec(model, 1, sample)


MODELS = [mlp, dcn, ranker, lstm, kws, pinn, mobilenet_v2, efficientnet_b0, resnet50, unet, bert]

if __name__ == "__main__":
    import build

    build.main()
