"""Exports a set of models into the cache, and prints each one's folder."""

import argparse
import importlib.util
import io
import json
import pickle
import shutil
import sys
import zlib
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType

import numpy as np
import tensorflow as tf
import tf_keras as keras

import cache
from audit import audit
from spec import Spec
from weights import calibrate

EXAMPLES = 4


def build(builder: Callable[[], Spec], entry: cache.Entry) -> None:
    shutil.rmtree(entry.folder, ignore_errors=True)
    seed = zlib.crc32(entry.name.encode()) % 2**31
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    spec = builder()
    calibrate(spec, rng)
    inputs = [spec.sample(rng, spec.batch) for _ in range(EXAMPLES)]
    export(spec, inputs[0], entry.saved_model)

    loaded = tf.saved_model.load(str(entry.saved_model))
    serve = loaded.signatures["serving_default"]
    examples = [
        (x, {name: y.numpy() for name, y in serve(**tf.nest.map_structure(tf.constant, x)).items()}) for x in inputs
    ]
    info = {"batch": spec.batch, "parameters": spec.model.count_params(), **audit(spec, examples)}
    entry.examples_file.write_bytes(pickle.dumps(examples))
    entry.info_file.write_text(json.dumps(info, indent=1))


def export(spec: Spec, example: cache.Arrays, path: Path) -> None:
    """Writes the SavedModel as `keras.Model.export` does: variables unfrozen, batch size open."""
    signature = {name: tf.TensorSpec((None, *x.shape[1:]), tf.as_dtype(x.dtype), name) for name, x in example.items()}
    archive = keras.export.ExportArchive()
    archive.track(spec.model)
    archive.add_endpoint("serving_default", lambda inputs: spec(inputs), input_signature=[signature])
    with redirect_stdout(io.StringIO()):  # Keras lists every variable
        archive.write_out(str(path))


def load_set(path: Path) -> ModuleType:
    """Imports a module that defines `SET` and `MODELS`, as models.py does."""
    found = importlib.util.spec_from_file_location("model_set", path)
    if not (found and found.loader and path.is_file()):
        sys.exit(f"{path} is not a Python file")
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="default: all")
    parser.add_argument("--model-file", type=Path, default=Path(__file__).with_name("models.py"))
    parser.add_argument("--rebuild", action="store_true", help="also drops the models' conversions")
    args = parser.parse_args()

    module = load_set(args.model_file)
    builders = {builder.__name__: builder for builder in module.MODELS}
    if unknown := set(args.models) - set(builders):
        parser.error(f"no model {', '.join(sorted(unknown))}; choose from {', '.join(builders)}")
    for name in args.models or builders:
        entry = cache.Entry(cache.root() / module.SET / name)
        if args.rebuild or not entry.info_file.exists():
            print(f"building {name}", file=sys.stderr)
            with redirect_stdout(sys.stderr):
                build(builders[name], entry)
        print(entry.folder, flush=True)


if __name__ == "__main__":
    main()
