"""Trains the example model, and writes it beside this file with its held-out digits.

Usage: python examples/digits/train.py    (needs tensorflow and scikit-learn)
"""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent
SEED = 0
BRIGHTEST_PIXEL = 16


def build_model() -> keras.Model:
    image = keras.Input((8, 8, 1), name="image")
    x = keras.layers.Rescaling(1 / BRIGHTEST_PIXEL)(image)
    x = keras.layers.Conv2D(16, 3, padding="same", activation="relu")(x)
    x = keras.layers.Conv2D(32, 3, padding="same", activation="relu")(x)
    x = keras.layers.MaxPooling2D()(x)
    x = keras.layers.Flatten()(x)
    probabilities = keras.layers.Dense(10, activation="softmax")(x)
    return keras.Model(image, probabilities)


def train(images: NDArray[np.float32], labels: NDArray[np.int64]) -> keras.Model:
    model = build_model()
    model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")
    model.fit(images, labels, batch_size=32, epochs=20, verbose=0)
    return model


def export(model: keras.Model, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    # An output's key in the dictionary becomes its name in the signature.
    keras.Model(model.input, {"probabilities": model.output}).export(str(folder), verbose=False)


def main() -> None:
    keras.utils.set_random_seed(SEED)
    tf.config.experimental.enable_op_determinism()

    digits = load_digits()
    images = digits.images[..., np.newaxis].astype(np.float32)
    train_images, test_images, train_labels, test_labels = train_test_split(
        images, digits.target, test_size=0.2, stratify=digits.target, random_state=SEED
    )
    export(train(train_images, train_labels), HERE / "model")

    np.savez_compressed(HERE / "test_set.npz", image=test_images, label=test_labels)
    seven = test_images[test_labels == 7][:1]
    (HERE / "seven.json").write_text(json.dumps({"image": seven.astype(int).tolist()}) + "\n")
    header = ",".join(["label", *(f"pixel_{position}" for position in range(64))])
    sample = np.column_stack([test_labels[:5], test_images[:5].reshape(5, -1)])
    np.savetxt(HERE / "sample.csv", sample, "%d", ",", header=header, comments="")

    saved = tf.saved_model.load(str(HERE / "model"))
    answers = saved.signatures["serving_default"](image=test_images)["probabilities"]
    correct = int((np.argmax(answers, axis=1) == test_labels).sum())
    print(f"{correct} of {len(test_labels)} held-out digits ({correct / len(test_labels):.1%})")


if __name__ == "__main__":
    main()
