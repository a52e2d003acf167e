"""The package's build backend: maturin's, with the `tfuse` command added, which maturin cannot build beside a module.

As an entry point into the module, the command would start slowly, and every import would pay memory for the server.
`--config-settings command=PATH` takes a command that is already built.
"""

import argparse
import json
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist, prepare_metadata_for_build_editable, prepare_metadata_for_build_wheel

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, Any] | None

# Where maturin looks for a wheel's other files.
DATA = Path("tfuse._native.data")


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    with command_as_data(config_settings) as settings:
        return str(maturin.build_wheel(wheel_directory, settings, metadata_directory))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with command_as_data(config_settings) as settings:
        return str(maturin.build_editable(wheel_directory, settings, metadata_directory))


@contextmanager
def command_as_data(settings: Settings) -> Iterator[Settings]:
    """Puts the command where maturin finds it, and gives maturin's settings."""
    arguments, command = maturin.get_maturin_pep517_args(settings), (settings or {}).get("command")
    if command is None:
        arguments, command = ["--features=beside-command", *arguments], build_command(arguments)
    (DATA / "scripts").mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(command, DATA / "scripts/tfuse")
        yield {"build-args": shlex.join(arguments)}
    finally:
        shutil.rmtree(DATA)


def build_command(arguments: list[str]) -> str:
    """Builds with the profile and for the target that maturin is given, and returns the program's path."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--profile", default="release")
    parser.add_argument("--target")
    given = vars(parser.parse_known_args(arguments)[0])
    command = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics", "--bin=tfuse"]
    command += ["--package=tfuse-cli", "--package=tfuse-python", *(f"--{k}={v}" for k, v in given.items() if v)]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    return next(str(path) for line in lines if (path := json.loads(line).get("executable")))
