"""Scores a CSV file with tf.data, all inside the graph: `plain_scorer.py MODEL INPUT OUTPUT BATCH_SIZE`.

Prints the seconds that it took once the model was loaded.
"""

import sys
import time
from pathlib import Path

import tensorflow as tf


def main(model_path: str, source: str, output: str, batch_size: str) -> None:
    model = tf.saved_model.load(model_path)
    signature = model.signatures["serving_default"]
    with Path(source).open() as file:
        specs = {name: signature.structured_input_signature[1][name] for name in file.readline().strip().split(",")}

    def score(lines: tf.Tensor) -> tf.Tensor:
        columns = tf.io.decode_csv(lines, [tf.zeros([], spec.dtype) for spec in specs.values()])
        shapes = [[-1, *spec.shape[1:]] for spec in specs.values()]
        outputs = signature(**dict(zip(specs, map(tf.reshape, columns, shapes), strict=True)))
        cells = [tf.reshape(tf.strings.as_string(values), [tf.size(lines), -1]) for values in outputs.values()]
        return tf.strings.reduce_join(tf.strings.reduce_join(tf.concat(cells, 1), 1, separator=","), separator="\n")

    start = time.perf_counter()
    batches = tf.data.TextLineDataset(source).skip(1).batch(int(batch_size))
    with Path(output).open("wb") as result:
        for text in batches.map(score, tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE).as_numpy_iterator():
            result.write(text + b"\n")
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
