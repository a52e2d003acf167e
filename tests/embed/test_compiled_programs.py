"""Linking, the examples, and calls that are wrong."""

import os
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from compiled import ROOT, Failed, Program, compile_model, link

HERE = Path(__file__).parent
DIGITS = ROOT / "examples/digits/model"
SEVEN = "7, with probability 1.00\n"
needs_programs = pytest.mark.skipif(not os.environ.get("TFUSE_TEST_FULL"), reason="needs other programs")


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("digits")
    compile_model(DIGITS, folder, "--name", "digits")
    return folder


@pytest.mark.parametrize("flags", [["-std=c99"], ["-no-pie", "-Wl,--gc-sections"]])
def test_the_c_example(digits, tmp_path, flags):
    sources = [ROOT / "examples/digits/compiled.c", digits / "digits.o"]
    assert output_of(link(tmp_path / "digits", *flags, f"-I{digits}", *sources)) == SEVEN


def test_the_rust_example(digits):
    choice = ["-p", "tfuse-embed", "--example", "compiled_digits", "--features", "example"]
    build = ["cargo", "rustc", "--quiet", "--locked", *choice, "--", f"-Clink-arg={digits / 'digits.o'}"]
    subprocess.run(build, check=True, cwd=ROOT)
    assert output_of(ROOT / "target/debug/examples/compiled_digits") == SEVEN


def test_an_object_goes_into_a_shared_library(digits, tmp_path):
    library = link(tmp_path / "libdigits.so", "-shared", "-Wl,-z,text", digits / "digits.o")
    subprocess.run(
        ["cc", f"-I{digits}", ROOT / "examples/digits/compiled.c", library, "-o", tmp_path / "digits"], check=True
    )
    assert output_of(tmp_path / "digits") == SEVEN


@needs_programs
def test_the_header_serves_cpp(digits, tmp_path):
    source = tmp_path / "main.cpp"
    source.write_text('#include "digits.h"\nint main() { return digits_run(nullptr, nullptr, nullptr); }\n')
    program = link(tmp_path / "main", f"-I{digits}", source, digits / "digits.o", compiler="c++")
    assert subprocess.run([program]).returncode == 1


def test_two_models_share_a_program_that_has_no_executable_memory(save, tmp_path):
    compile_model(save(lambda x: {"y": x * 2}, x=[None]), tmp_path, "--name", "first")
    compile_model(save(lambda x: {"y": tf.reduce_sum(tf.cumsum(x)[:3])}, x=[None]), tmp_path, "--name", "second")
    objects = [tmp_path / "first.o", tmp_path / "second.o"]
    assert output_of(link(tmp_path / "both", f"-I{tmp_path}", HERE / "two_models.c", *objects)) == "20\n" * 4


def test_wrong_calls_give_a_status_and_a_message(tmp_path):
    compile_model(DIGITS, tmp_path)
    printed = output_of(link(tmp_path / "bad", f"-I{tmp_path}", HERE / "bad_calls.c", tmp_path / "model.o"))
    needed = int(re.search(r"needs (\d+)", printed)[1])
    assert dict(line.split(": ", 1) for line in printed.splitlines()) == {
        "no inputs": "1 the inputs are a null pointer",
        "no outputs": "1 the outputs are a null pointer",
        "nothing to measure": "1 the inputs are a null pointer",
        "null input": "1 input 'image' is a null pointer",
        "null output": "1 output 'probabilities' is a null pointer",
        "misaligned": "1 input 'image' is not aligned to 4 bytes",
        "negative batch": f"1 the size 'batch' cannot be {2**64 - 2}",
        "huge batch": f"1 input 'image': the shape [{2**60}, 8, 8, 1] has too many elements",
        "short output": "3 output 'probabilities' has 20 elements, but room for 19",
        "in place": "1 'image' and 'probabilities' overlap",
        "output in workspace": "1 'workspace' and 'probabilities' overlap",
        "null workspace": "1 the workspace has a size, but is a null pointer",
        "short workspace": f"2 the workspace has {needed - 1} bytes, but this call needs {needed}",
        "empty workspace": f"2 the workspace has 0 bytes, but this call needs {needed}",
        "odd workspace": "0 ",
        "empty batch": "0 ",
        "as measured": "0 ",
        "shape": "20 2 10",
    }


@needs_programs
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the object is for x86-64")
def test_an_older_processor_is_refused_before_any_kernel_runs(tmp_path):
    program = Program.of(DIGITS, tmp_path, "--cpu", "avx2")
    with pytest.raises(Failed, match=r"UNSUPPORTED_CPU.*compiled for avx2, but this processor lacks avx2, fma, bmi1"):
        program({"image": np.zeros((1, 8, 8, 1), np.float32)}, runner=["qemu-x86_64", "-cpu", "Nehalem"])
