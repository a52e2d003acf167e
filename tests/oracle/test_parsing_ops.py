"""Ops that decode text and bytes agree with TensorFlow."""

import gzip
import json
import zlib

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, integers, refuses, strings

OPS = tf.raw_ops
INTEGERS = [b"0", b" +17\t", b"007", b"2147483647\v"]
FLOATS = (
    b"-0 1. .5 1E-3 1e999 1e-999 -Infinity inf NaN nan(1) 0x1A -0x1.8p3 0X.8 0x1.000001000000000001 16777217".split()
)


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64, tf.uint32, tf.uint64, tf.float32, tf.float64])
def test_numbers(dtype):
    def exact(x):
        numbers = tf.strings.to_number(x, dtype)
        return tf.as_string(numbers, precision=20, scientific=True) if dtype.is_floating else numbers

    agrees(exact, INTEGERS + (FLOATS if dtype.is_floating else []))
    for bad in [b"", b"+-1", b"1 2", b"0x", b"1e"] + ([] if dtype.is_floating else [b"1.0", b"1" * 21]):
        refuses(exact, [b"1", bad], match="element 1.* is not a valid")


def csv(**options):
    defaults = [np.int32([7]), np.float32([]), ["none"], np.float64(2), np.int64([0])]
    count = len(options.get("select_cols", defaults))
    return lambda x: OPS.DecodeCSV(records=x, record_defaults=defaults[:count], **options)


def test_csv():
    agrees(csv(), [[b"1,2.5,a b,1e3,-9", b",0,,,"], [b'"3"," 4 ","x,""y""\n",5,""', b"\n1,2,\r\nc,4,5"]])
    agrees(csv(field_delim=";", use_quote_delim=False, na_value="NA"), b'NA;1;"a,;NA;3')
    agrees(csv(select_cols=[1, 2, 4]), [b'x,1,2,"y",z,"unread', b",1,2,,"])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (b"", "expected 5 fields, not 0"),
        (b"1,2,c,4,5,", "not 6"),
        (b"1,,c,4,5", "column 1: record 0: the field is required"),
        (b"1.5,2,c,4,5", "not a valid int32"),
        (b'1,2,c"d,4,5', "has a quote"),
        (b"1,2,c,4,5\n", "line end"),
        (b'1,2,"c"d,4,5', "doubled"),
        (b'1,2,c,4,"5', "closing quote"),
    ],
)
def test_bad_csv(record, message):
    refuses(csv(), [record], match=message)


@pytest.mark.parametrize("dtype", [tf.uint8, tf.int16, tf.int64, tf.float16, tf.float32, tf.complex64])
def test_raw(dtype):
    def decode(x):
        return [tf.io.decode_raw(x, dtype, is_little) for is_little in (True, False)]

    agrees(decode, [[b"0123456789:;<=>?"], [b"ABCDEFGH@@@@@@@@"]])
    agrees(decode, [b"", b""])
    agrees(decode, strings(0))
    refuses(decode, [b"01234567", b""], match="element 1")


def test_padded_raw():
    def decode(x, length):
        return [tf.io.decode_raw(x, tf.uint16, is_little, n) for is_little in (True, False) for n in (6, length)]

    agrees(decode, [b"", b"abc", b"abcdefgh"], 4)
    refuses(decode, [b"ab"], 3, match="do not divide")
    refuses(decode, [b"ab"], 0, match="positive")


@pytest.mark.parametrize(("kind", "compress"), [("ZLIB", zlib.compress), ("GZIP", gzip.compress), ("", bytes)])
def test_compressed(kind, compress):
    def decode(x):
        return tf.io.decode_compressed(x, kind)

    short, long = compress(b"hello"), compress(floats(9000).tobytes() + bytes(100_000))
    agrees(decode, np.array([short, long, b"", short * 2, short[:-3]], dtype=object))
    if kind:
        refuses(decode, b"not compressed")


def test_base64():
    agrees(lambda x: [tf.io.encode_base64(x, pad) for pad in (False, True)], [b"", b"a", b"ab", b"\xfb\xff\xbf"])
    agrees(tf.io.decode_base64, [b"", b"QQ", b"QQ==", b"QR", b"QUI=", b"-_-_"])
    for bad in (b"Q", b"QQ=", b"+/+/", b"QUJD====", b"QQ==QQ=="):
        refuses(tf.io.decode_base64, bad, match="not Base64")


@pytest.mark.parametrize(
    "x", [floats(2, 3), floats(0, 2), integers(), strings(2, 1), np.array([True]), np.complex64(1)]
)
def test_serialized_tensors(x):
    def round_trip(x):
        serialized = tf.io.serialize_tensor(x)
        return serialized, tf.io.parse_tensor(serialized, x.dtype)

    agrees(round_trip, x)


def test_bad_serialized_tensors():
    refuses(lambda x: tf.io.parse_tensor(tf.io.serialize_tensor(x), tf.int32), 1.0, match="is float32, not int32")
    refuses(lambda x: tf.io.parse_tensor(x, tf.int32), b"text")


def json_example(**features):
    return json.dumps({"features": {"feature": features}}).encode()


def test_json_examples():
    whole = json_example(
        z={},
        ids={"int64_list": {"value": ["9223372036854775807", -2, 3.0]}},
        reals={"floatList": {"value": ["NaN", "-Infinity", "1.5", 0.1]}},
        words={"bytesList": {"value": ["QQ", "+/8=", "-_8", "A" * 400]}},
        none={"floatList": {}},
    )
    agrees(tf.io.decode_json_example, [whole, b"{}", b'{"features": {}}'])
    for bad in (b"{", b'{"x": 1}', *(json_example(a={"int64List": {"value": [x]}}) for x in (1.5, 1e18))):
        refuses(tf.io.decode_json_example, bad)
