"""Compiles a model, links it with plain `cc`, and calls the program."""

import io
import os
import re
import shlex
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
BINARY = os.environ.get("TFUSE_BINARY", ROOT / "target/debug/tfuse")
# `tests/emulated/neon python` sets these for AArch64.
RUNTIME = os.environ.get("TFUSE_RUNTIME", ROOT / "target/debug/libtfuse_static.a")
TARGET = shlex.split(os.environ.get("TFUSE_COMPILE_FLAGS", ""))
CC = os.environ.get("TFUSE_CC", "cc")
RUNNER = shlex.split(os.environ.get("TFUSE_RUNNER", ""))

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
PORT = re.compile(r'^    (const|struct) .*?(\w+); /\* "(.*)": (\w+)\[(.*)\] \*/$', re.MULTILINE)


class Refused(Exception):
    """`tfuse compile` gave an error."""


class Failed(Exception):
    """A call gave a status, which is the first argument."""


def compile_model(model, folder, *flags):
    done = subprocess.run([BINARY, "compile", model, "-o", folder, *TARGET, *flags], capture_output=True, text=True)
    if done.returncode == 1:
        raise Refused(done.stderr)
    assert done.returncode == 0, done.stderr


def link(program, *arguments, compiler=CC):
    subprocess.run([compiler, "-s", *STRICT, *arguments, RUNTIME, "-lm", "-o", program], check=True)
    return program


@dataclass
class Port:
    member: str
    dtype: np.dtype
    shape: list


def words(*numbers):
    return struct.pack(f"{len(numbers)}Q", *numbers)


def encoded(array):
    if array.dtype == object:
        return words(array.size) + b"".join(words(len(text)) + text for text in array.flat)
    return words(array.nbytes) + array.tobytes()


class Program:
    """The driver, linked with the object and the header in a folder."""

    def __init__(self, folder, workplace=None):
        workplace, self.header = workplace or folder, (folder / "model.h").read_text()
        self.inputs, self.outputs = {}, {}
        for kind, member, name, dtype, shape in PORT.findall(self.header):
            port = Port(member, np.dtype(object if dtype == "string" else dtype), shape.split(", ") if shape else [])
            (self.inputs if kind == "const" else self.outputs)[name] = port
        self.sizes = re.findall(r"^    size_t (\w+);$", self.header.split("struct model_inputs")[1], re.MULTILINE)
        inputs = [f"SIZE({name})" for name in self.sizes] + [f"ARRAY({it.member})" for it in self.inputs.values()]
        outputs = [f"{'RANKED' if it.shape else 'SCALAR'}({it.member})" for it in self.outputs.values()]
        lists = {"INPUTS(SIZE, ARRAY)": inputs, "OUTPUTS(SCALAR, RANKED)": outputs}
        (workplace / "ports.h").write_text("".join(f"#define {name} {' '.join(it)}\n" for name, it in lists.items()))
        sources = [Path(__file__).with_name("driver.c"), folder / "model.o"]
        self.path = link(workplace / "driver", "-std=c11", f"-I{folder}", f"-I{workplace}", *sources)

    @classmethod
    def of(cls, model, folder, *flags):
        compile_model(model, folder, *flags)
        return cls(folder)

    def sizes_for(self, inputs):
        """The value of each named size, or None if the header does not admit these inputs."""
        sizes = {}
        for name, port in self.inputs.items():
            if name not in inputs or inputs[name].dtype != port.dtype or inputs[name].ndim != len(port.shape):
                return None
            for extent, size in zip(port.shape, inputs[name].shape, strict=True):
                if size != (int(extent) if extent.isdigit() else sizes.setdefault(extent, size)):
                    return None
        return [sizes[name] for name in self.sizes]

    def __call__(self, inputs, threads=0, has_workspace=True, timed_calls=0, runner=RUNNER):
        request = words(threads, has_workspace, timed_calls, *self.sizes_for(inputs))
        request += b"".join(encoded(inputs[name]) for name in self.inputs)
        reply = io.BytesIO(subprocess.check_output([*runner, self.path], input=request, timeout=600))

        def piece():
            return reply.read(*struct.unpack("Q", reply.read(8)))

        def array(dtype):
            shape = np.frombuffer(piece(), np.int64)
            flat = (
                [piece() for _ in range(shape.prod())] if dtype == np.dtype(object) else np.frombuffer(piece(), dtype)
            )
            return np.array(flat, dtype).reshape(shape)

        (status,), self.nanoseconds = struct.unpack("i", piece()), np.frombuffer(piece(), np.int64)
        if status:
            raise Failed(re.search(rf"(TFUSE_\w+) = {status}\b", self.header)[1], piece().decode())
        return {name: array(port.dtype) for name, port in self.outputs.items()}
