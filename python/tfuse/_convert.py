"""`tfuse.convert`."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tfuse import _native


def convert(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    signature: str | Sequence[str] | None = None,
    tags: str | Sequence[str] | None = None,
    feed: str | Sequence[str] | None = None,
    fetch: str | Sequence[str] | None = None,
    quantize: str | None = None,
    calibrate: Any = None,
    ranges: str = "least-error",
    select_tf_ops: bool = False,
    allow_custom_ops: bool = False,
) -> None:
    """Writes a model as a .tflite file, with all its signatures unless `signature` names some.

    `quantize` is "float16", "weights" or "int8". `calibrate` implies "int8", and takes what `tfuse.quantize` does.
    """
    choices = {
        "signature": signature,
        "tags": tags,
        "feed": feed,
        "fetch": fetch,
        "quantize": quantize,
        "ranges": ranges,
        "select_tf_ops": select_tf_ops,
        "allow_custom_ops": allow_custom_ops,
    }
    content, notes = _native.convert(path, output, calibrate, choices)
    write_whole(os.fspath(output), content)
    for note in notes:
        warnings.warn(note, stacklevel=2)


def write_whole(path: str, content: bytes) -> None:
    """The file appears whole or not at all."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise _native.Error(f"cannot write {path}: it is not a regular file")
    draft = os.path.join(os.path.dirname(path), f".tfuse-{os.urandom(8).hex()}")
    try:
        with open(draft, "xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        raise _native.Error(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            os.remove(draft)
