"""One C program on TensorFlow's library and on tfuse's, and another on what only tfuse promises."""

import pytest
from c_build import HERE, THEIR_HEADERS, THEIR_LIBRARY, VALGRIND, WHEEL, cc, needs_other_programs, ours, run

SOURCES = sorted(HERE.glob("program/*.c"))


@pytest.fixture(scope="module")
def built(tmp_path_factory, prefix):
    """The program, compiled once against TensorFlow's headers and linked twice, and the guards."""
    folder = tmp_path_factory.mktemp("built")
    cc("-c", *SOURCES, *THEIR_HEADERS, cwd=folder)
    objects = sorted(folder.glob("*.o"))
    cc(*objects, *THEIR_LIBRARY, "-o", folder / "theirs")
    cc(*objects, *ours(prefix), "-o", folder / "ours")
    cc(HERE / "guards.c", HERE / "program/support.c", f"-I{prefix}/include", *ours(prefix), "-o", folder / "guards")
    return folder


@pytest.fixture(scope="module")
def expected(built, files):
    lines = run(built / "theirs", cwd=files, LD_LIBRARY_PATH=WHEEL).stdout.splitlines()
    assert len(lines) > 450 and lines[-1] == "done"
    return lines


def test_relinked_it_prints_the_same(built, files, expected):
    assert run(built / "ours", cwd=files).stdout.splitlines() == expected


def test_not_even_relinked_it_prints_the_same(built, files, prefix, expected):
    done = run(built / "theirs", cwd=files, LD_LIBRARY_PATH=prefix / "lib")
    assert done.stdout.splitlines() == expected
    assert "nothing has initialized or restored it" in done.stderr


def test_compiled_against_our_headers_it_prints_the_same(files, prefix, expected, tmp_path):
    cc(*SOURCES, f"-I{prefix}/include", *ours(prefix, "tensorflow"), "-o", tmp_path / "program")
    assert run(tmp_path / "program", cwd=files).stdout.splitlines() == expected


def test_bad_calls_get_errors_and_repeats_compile_nothing(built, files):
    assert run(built / "guards", cwd=files).stdout == ""


def test_a_chain_of_100_000_nodes(built):
    assert run(built / "guards", "long").stdout == ""


@needs_other_programs
@pytest.mark.parametrize("program", ["ours", "guards"])
def test_valgrind_finds_no_fault_and_no_leak(built, files, program):
    assert "==" not in run(*VALGRIND, built / program, cwd=files).stderr
