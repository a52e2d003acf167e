"""Compiling and running C programs."""

import os
import subprocess
from pathlib import Path

import pytest
import tensorflow as tf

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
WHEEL = Path(tf.__file__).parent

THEIR_HEADERS = ["-isystem", WHEEL / "include"]
THEIR_LIBRARY = [f"-L{WHEEL}", "-l:libtensorflow_cc.so.2", "-l:libtensorflow_framework.so.2"]
VALGRIND = ["valgrind", "--quiet", "--leak-check=full", "--error-exitcode=99"]

needs_other_programs = pytest.mark.skipif(not os.environ.get("TFUSE_TEST_FULL"), reason="needs ./test --full")


def run(*command, cwd=None, **environment):
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run([*map(str, command)], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-8000:]
    return done


def cc(*arguments, cwd=None):
    run("cc", "-std=c11", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", *arguments, cwd=cwd)


def ours(prefix, name="tfuse_c"):
    return [f"-L{prefix}/lib", f"-l{name}", f"-Wl,-rpath,{prefix}/lib"]
