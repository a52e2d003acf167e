"""Ops between encoded strings and code points agree with TensorFlow."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, refuses

OPS = tf.raw_ops
OUTPUTS = ["UTF-8", "UTF-16-BE", "UTF-32-BE"]
CODECS = {
    "utf8": "utf-8",
    "UTF-16": "utf-16",
    "UTF-16-BE": "utf-16-be",
    "UTF-16LE": "utf-16-le",
    "UTF-32": "utf-32",
    "UTF-32-BE": "utf-32-be",
    "utf_32_le": "utf-32-le",
    "US ASCII": "ascii",
    "ISO-8859-1": "latin-1",
}
MALFORMED = [b"a\xffb", b"\xed\xa0\x80\xf0\x9f", b"\xe2\x82a\xc0\x80", b"\xd8\0\0a\xdc\0", b"\0a\xd8\0\xdc", b"\0"]


def decodings(x, encoding, errors):
    results = []
    for controls in (False, True):
        shared = dict(input=x, input_encoding=encoding, errors=errors, replacement_char=0x263A)
        results.append(OPS.UnicodeDecodeWithOffsets(**shared, replace_control_characters=controls))
        results.append(OPS.UnicodeDecode(**shared, Tsplits=tf.int32))
        controls = controls and errors != "strict"
        results += [
            OPS.UnicodeTranscode(**shared, output_encoding=o, replace_control_characters=controls) for o in OUTPUTS
        ]
    return results


@pytest.mark.parametrize("encoding", CODECS)
def test_decoding(encoding):
    valid = [line.encode(CODECS[encoding], "ignore") for line in ("aé\n中😊", "", "\ufffd")]
    agrees(lambda x: decodings(x, encoding, "strict"), np.array(valid, dtype=object))
    for errors in ("replace", "ignore"):
        agrees(lambda x, errors=errors: decodings(x, encoding, errors), np.array([MALFORMED + valid], dtype=object))


def test_encoding():
    def encodings(codes, splits, modes=("replace", "ignore")):
        choices = itertools.product(OUTPUTS, modes)
        return [
            OPS.UnicodeEncode(input_values=codes, input_splits=splits, output_encoding=o, errors=e) for o, e in choices
        ]

    agrees(encodings, [97, 0xE9, 0x1F60A, -1, 0xD800, 0xFFFE, 0x110000, 0], [0, 3, 3, 8])
    refuses(lambda *inputs: encodings(*inputs, ["strict"]), [97, 0xD800], [0, 2], match="not valid Unicode")
    refuses(encodings, [97], [0, 2], match="row splits")


def test_strict_decoding():
    refuses(lambda x: decodings(x, "UTF-8", "strict"), [b"a", b"\xff"], match="element 1")


def test_the_script_of_every_code_point():
    agrees(tf.strings.unicode_script, np.arange(-1, 0x110001, dtype=np.int32))
