"""What goes in, and what comes out."""

import numpy as np
import pytest

import tfuse

DTYPES = {"HALF": "float16", "FLOAT": "float32", "DOUBLE": "float64"} | {
    name.upper(): name
    for name in ["bool", "complex64", "complex128", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]
}


def assert_same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("name", DTYPES)
@pytest.mark.parametrize("shape", [(), (2, 0), (2, 3), (70, 70)])
def test_every_dtype_comes_back_as_an_array_of_its_own(echo, name, shape):
    x = np.random.default_rng(0).integers(0, 100, shape).astype(DTYPES[name])
    y = echo(name)(x)
    assert_same(y, x)
    assert isinstance(y, np.ndarray) and y.flags.writeable and not np.shares_memory(x, y)


def test_any_layout_is_read(echo):
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    for view in [x.T, x[::-1, ::2], x.astype(">f4"), unaligned, np.broadcast_to(x[0], x.shape)]:
        assert_same(echo("FLOAT")(view), np.array(view, np.float32))


def test_any_nonzero_byte_is_true(echo):
    assert_same(echo("BOOL")(np.array([0, 7], np.uint8).view(bool)).view(np.uint8), np.array([0, 1], np.uint8))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FLOAT", np.array([0.1, np.nan, -np.inf])),
        ("FLOAT", [[1, 2], [3, 4]]),
        ("FLOAT", 2.5),
        ("FLOAT", np.array([1, 2.5], object)),
        ("HALF", [0.1]),
        ("INT32", np.array([-(2**31), 2**31 - 1])),
        ("INT32", [2.0, -3.0]),
        ("INT32", [[], []]),
        ("INT64", [2**60 + 1, 2.0]),
        ("UINT64", [2**63 + 1, 1]),
        ("UINT8", np.int64(255)),
        ("BOOL", [0, 1]),
        ("COMPLEX64", [1, 2j]),
    ],
)
def test_values_that_fit_are_converted(echo, name, value):
    assert_same(echo(name)(value), np.array(value, DTYPES[name]))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FLOAT", [1e300]),
        ("FLOAT", [2**24 + 1]),
        ("FLOAT", [1j]),
        ("FLOAT", ["1.0"]),
        ("FLOAT", [[1.0], [2.0, 3.0]]),
        ("FLOAT", None),
        ("INT32", [0.5]),
        ("INT32", [np.nan]),
        ("INT32", [2**31]),
        ("INT64", [2**70]),
        ("INT64", [2**60 + 1, 0.5]),
        ("UINT8", [-1]),
        ("BOOL", [2]),
        ("STRING", [1]),
        ("STRING", np.zeros(2, np.float32)),
        ("STRING", [["a"], ["b", "c"]]),
        ("STRING", ["\ud800"]),
    ],
)
def test_values_that_do_not_fit_are_refused(echo, name, value):
    with pytest.raises(tfuse.Error, match="input 'x:0'"):
        echo(name)(value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (b"a\0", b"a\0"),
        ([["é", b"\xff\0"]], [[b"\xc3\xa9", b"\xff\0"]]),
        (np.array([b"a", b"bc"]), [b"a", b"bc"]),
        (np.array(["a", "é"]), [b"a", b"\xc3\xa9"]),
        (np.array([[b"a", b"b"], [b"c", b""]], object).T, [[b"a", b"c"], [b"b", b""]]),
        ([], []),
    ],
)
def test_strings_come_back_as_bytes(echo, value, expected):
    y = echo("STRING")(value)
    assert y.dtype == object and y.tolist() == expected


def test_bfloat16_is_rounded_and_can_be_fed_back(echo):
    y = echo("BFLOAT16")([1.0, 3.14159])
    assert y.astype(np.float32).tolist() == [1.0, 3.140625]
    assert_same(echo("BFLOAT16")(y), y)


def test_large_outputs_share_nothing(load_graph):
    model = load_graph(
        ("x", "Placeholder", [], {"dtype": "FLOAT"}),
        ("y", "Neg", ["x"], {"T": "FLOAT"}),
        fetch=["y", "y:0"],
    )
    x = np.arange(100_000, dtype=np.float32)
    first = model.run({"x": x})
    first["y"] += x
    model.run({"x": 2 * x})
    del model
    assert_same(first["y"], 0 * x)
    assert_same(first["y:0"], -x)
