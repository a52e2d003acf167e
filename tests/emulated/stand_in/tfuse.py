"""Stands in for the `tfuse` package by running the command in TFUSE_COMMAND, which may start with an emulator.

Each call is a new process, so a model keeps no state. Tensors are numeric.
"""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

REFUSED = 1


class Error(Exception):
    """The command refused, as opposed to crashing."""


@dataclass
class Model:
    arguments: list[str]

    def run(self, inputs: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "outputs.npz")
            command = [*shlex.split(os.environ["TFUSE_COMMAND"]), "run", *self.arguments, f"--output={output}"]
            for index, (name, array) in enumerate(inputs.items()):
                file = Path(folder, f"{index}.npy")
                np.save(file, array)
                command.append(f"--input={name}={file}")
            outcome = subprocess.run(command, stderr=subprocess.PIPE, text=True)
            if outcome.returncode == REFUSED:
                raise Error(outcome.stderr)
            if outcome.returncode != 0:
                raise RuntimeError(f"exit status {outcome.returncode}: {outcome.stderr}")
            with np.load(output) as outputs:
                return dict(outputs)


def load(
    path: str,
    signature: str | None = None,
    tags: Sequence[str] = (),
    fetch: Sequence[str] = (),
    feed: Sequence[str] = (),
) -> Model:
    """`feed` goes unused, since the command feeds the tensors that a call names."""
    arguments = [path, *(f"--fetch={tensor}" for tensor in fetch)]
    if signature is not None:
        arguments.append(f"--signature={signature}")
    if tags:
        arguments.append(f"--tags={','.join(tags)}")
    return Model(arguments)
