"""A pickled model holds its files, so that it opens on any machine, whatever has become of them."""

import tempfile
from pathlib import Path
from typing import Any

from tfuse._native import Error, Model, load_copy

FORMAT = 1


def read_files(path: Path, time: int) -> dict[str, bytes]:
    """A GraphDef or a SavedModel's files, by their paths from the folder above, unless they changed after `time`."""
    try:
        files = [path] if path.is_file() else [file for file in path.glob("*") if file.is_file()]
        files += [file for folder in path.glob("*/") for file in folder.rglob("*") if file.is_file()]
        contents = {str(file.relative_to(path.parent)): file.read_bytes() for file in files}
        if not files or any(entry.stat().st_ctime_ns > time for entry in [path, *files]):
            raise Error(f"cannot pickle the model: {path} has changed since it was loaded")
    except OSError as error:
        raise Error(f"cannot pickle the model: {error}") from None
    return contents


def reduce(options: dict[str, Any], version: int | None, path: Path, time: int, files: dict[str, bytes] | None) -> Any:
    return restore, (FORMAT, path.name, files or read_files(path, time), options, version)


def restore(format: int, *state: Any) -> Model:
    """Pickles name this function, so it must keep its name, and open every earlier format."""
    if format != FORMAT:
        raise Error(f"the model was pickled by a later tfuse, in format {format}")
    name, files, options, version = state
    with tempfile.TemporaryDirectory(prefix="tfuse-") as folder:
        for relative, contents in files.items():
            Path(folder, relative).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, relative).write_bytes(contents)
        return load_copy(Path(folder, name), files, version, options)
