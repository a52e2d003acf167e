"""Image and audio files."""

import itertools
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, as_array, floats, refuses

import tfuse

raw = tf.raw_ops


def noise(*shape, below=256):
    return np.random.default_rng(shape).integers(below, size=shape)


def photo(height, width, channels):
    """Gradients with hard edges and grain."""
    y, x, channel = np.ogrid[:height, :width, :channels]
    return (y * 5 + x * (channel + 2) + noise(height, width, channels, below=40)).astype(np.uint8)


def jpeg(height=37, width=53, channels=3, **options):
    return tf.io.encode_jpeg(photo(height, width, channels), **options).numpy()


def cmyk_jpeg(adobe, blocks=1, first_sampling=0x11):
    """Four components, in a row of blocks of flat colours."""

    def segment(marker, body):
        return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body

    one_code = b"\x01" + bytes(15)
    bits = "".join(f"0{level:06b}0" for level in (40, 7, 55, 33)) * blocks
    components = b"".join(bytes([i, first_sampling if i == 1 else 0x11, 0]) for i in range(1, 5))
    return b"".join(
        [
            b"\xff\xd8",
            segment(0xEE, b"Adobe\x00\x64" + bytes(4) + bytes([adobe])) if adobe is not None else b"",
            segment(0xDB, b"\x00" + b"\x08" * 64),
            segment(0xC0, struct.pack(">BHHB", 8, 5, 8 * blocks - 2, 4) + components),
            segment(0xC4, b"\x00" + one_code + b"\x06" + b"\x10" + one_code + b"\x00"),
            segment(0xDA, b"\x04" + b"".join(bytes([i, 0]) for i in range(1, 5)) + b"\x00\x3f\x00"),
            int(bits, 2).to_bytes(4 * blocks, "big") + b"\xff\xd9",
        ]
    )


def png(colour, depth, extra=(), size=(5, 7), late=()):
    """The `late` chunks follow the palette."""

    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    pitch = (7 * {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour] * depth + 7) // 8
    rows = noise(5, 1 + pitch).astype(np.uint8)
    rows[:, 0] = rows[0] = 0
    header = struct.pack(">IIBBBBB", size[1], size[0], depth, colour, 0, 0, 0)
    palette = [(b"PLTE", noise(2**depth, 3).astype(np.uint8).tobytes())] if colour == 3 else []
    early = sum(name != b"tRNS" for name, _ in extra)
    chunks = [
        (b"IHDR", header),
        *extra[:early],
        *palette,
        *extra[early:],
        *late,
        (b"IDAT", zlib.compress(rows.tobytes())),
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*parts) for parts in chunks)


def gif(*frames):
    """Each frame is a top, a left, a height, a width, and a transparent index or None."""
    file = b"GIF89a" + struct.pack("<HHBBB", 20, 20, 0xF6, 0, 0) + noise(128, 3).astype(np.uint8).tobytes()
    for top, left, height, width, transparent in frames:
        file += b"\x21\xf9\x04" + struct.pack("<BHBB", transparent is not None, 0, transparent or 0, 0)
        # With 7-bit colours, each code is one byte until the table grows.
        codes = bytes([128, *noise(height * width, below=5), 129])
        file += b"," + struct.pack("<HHHHBBB", left, top, width, height, 0, 7, len(codes)) + codes + b"\x00"
    return file + b";"


def bmp(bits, height=3):
    rows = noise(abs(height), (5 * bits + 31) // 32 * 4).astype(np.uint8).tobytes()
    return b"BM" + struct.pack("<IIIIiiHH24x", 54 + len(rows), 0, 54, 40, 5, height, 1, bits) + rows


def wav(samples=9, channels=2):
    return tf.audio.encode_wav(floats(samples, channels), 8000).numpy()


def each_agrees(function, files):
    """One graph for many files."""
    agrees(lambda *inputs: [function(file) for file in inputs], *files)


@pytest.mark.parametrize("ratio", [1, 2, 4, 8])
@pytest.mark.parametrize("fancy", [True, False])
@pytest.mark.parametrize("method", ["", "INTEGER_ACCURATE"])
def test_jpeg_is_exact(ratio, fancy, method):
    files = [jpeg(), jpeg(chroma_downsampling=False), jpeg(progressive=True), jpeg(channels=1), jpeg(3, 2)]
    files += [jpeg(64, 48, quality=100), jpeg(quality=20)]
    options = {"ratio": ratio, "fancy_upscaling": fancy, "dct_method": method}
    each_agrees(lambda file: [raw.DecodeJpeg(contents=file, channels=n, **options) for n in (0, 1, 3)], files)


def test_cmyk_jpeg():
    each_agrees(lambda file: [tf.io.decode_jpeg(file), tf.io.extract_jpeg_shape(file)], map(cmyk_jpeg, [None, 0, 2]))


def test_cropped_cmyk_jpeg():
    agrees(lambda file: tf.io.decode_and_crop_jpeg(file, [1, 11, 3, 9]), cmyk_jpeg(0, blocks=3))


def test_cmyk_jpeg_with_coarse_black():
    with pytest.raises(tfuse.Error, match="sampled"):
        Graph(tf.io.decode_jpeg, [as_array(cmyk_jpeg(0, 2, 0x21))], "static").run_tfuse()


@pytest.mark.parametrize("window", [[0, 0, 37, 53], [3, 5, 20, 11], [16, 16, 16, 16], [17, 35, 20, 18], [9, 33, 1, 5]])
def test_cropped_jpeg(window):
    files = [jpeg(), jpeg(chroma_downsampling=False), jpeg(progressive=True), jpeg(channels=1)]
    each_agrees(lambda file: tf.io.decode_and_crop_jpeg(file, window), files)


@pytest.mark.parametrize("window", [[0, 0, 38, 53], [-1, 0, 3, 3], [0, 0, 0, 3], [1, 2, 3]])
def test_bad_crop_windows(window):
    refuses(tf.io.decode_and_crop_jpeg, jpeg(), window, match="crop window")


def test_jpeg_without_its_end():
    refuses(tf.io.decode_jpeg, jpeg()[:-2], match="cut short")
    each_agrees(lambda file: tf.io.decode_jpeg(file, try_recover_truncated=True), [jpeg(), jpeg()[:-2]])


def test_jpeg_shape():
    each_agrees(lambda file: tf.io.extract_jpeg_shape(file, tf.int64), [jpeg(), jpeg(channels=1), jpeg()[:800]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"quality": 0},
        {"quality": 100, "chroma_downsampling": False},
        {"progressive": True},
        {"optimize_size": True},
        {"density_unit": "cm", "x_density": 7, "xmp_metadata": "<x/>"},
    ],
    ids=str,
)
def test_encoded_jpeg_is_exact(options):
    images = [photo(37, 53, 3), photo(20, 9, 1), photo(1, 1, 3), photo(24, 40, 3)]
    each_agrees(lambda image: tf.io.encode_jpeg(image, **options), images)


def test_jpeg_quality():
    agrees(lambda x, quality: raw.EncodeJpegVariableQuality(images=x, quality=quality), photo(20, 30, 3), 60)
    refuses(lambda x, quality: raw.EncodeJpegVariableQuality(images=x, quality=quality), photo(2, 3, 3), 101)


@pytest.mark.parametrize("dtype", [tf.uint8, tf.uint16])
@pytest.mark.parametrize("channels", [0, 1, 3, 4])
def test_png(channels, dtype):
    files = [png(*kind) for kind in [*itertools.product([0, 3], [1, 4, 8]), *itertools.product([2, 4, 6], [8, 16])]]
    files += [png(0, 16), png(3, 2, [(b"tRNS", b"\x10\x80")])]
    files += [png(0, 8, [(b"tRNS", bytes(2))]), png(2, 8, [(b"tRNS", bytes(6))])]
    files += [png(2, 8, [(b"sRGB", b"\x00")]), png(6, 8, [(b"gAMA", struct.pack(">I", 60000))])]
    files += [png(3, 8, [(b"sRGB", b"\x00")])]
    each_agrees(lambda file: tf.io.decode_png(file, channels, dtype), files)


@pytest.mark.parametrize("channels", [0, 1, 4])
def test_png_chunks_that_count_for_nothing(channels):
    frame = struct.pack(">5I2H2B", 0, 3, 2, 0, 0, 1, 1, 0, 0)
    files = [png(colour, 8, [(b"tRNS", bytes(8))]) for colour in (0, 2)]
    files += [png(3, 2, [(b"tRNS", bytes(5))]), png(3, 8, late=[(b"gAMA", struct.pack(">I", 45455))])]
    files += [png(2, 8, [(b"acTL", struct.pack(">II", 1, 0)), (b"fcTL", frame)])]
    each_agrees(lambda file: tf.io.decode_png(file, channels), files)


def test_png_with_a_gamma_near_one():
    gammas = [94999, 95000, 95237, 95238, 105000, 105001, 105263, 105264]
    files = [png(2, 8, [(b"gAMA", struct.pack(">I", gamma))]) for gamma in gammas]
    each_agrees(lambda file: tf.io.decode_png(file, 1), files)


def test_png_with_part_of_a_colour():
    refuses(tf.io.decode_png, png(3, 8, [(b"PLTE", bytes(31))]), match="palette has 31 bytes")


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_png_round_trip(dtype):
    images = [noise(4, 5, channels, below=1 << 16).astype(dtype) for channels in (1, 2, 3, 4)]
    each_agrees(lambda x: tf.io.decode_png(tf.io.encode_png(x), dtype=dtype), images)
    agrees(lambda x: tf.io.decode_png(tf.io.encode_png(x, 0)[1], dtype=dtype), noise(2, 3, 4, 3).astype(dtype))


def test_gif():
    animation = gif((1, 0, 4, 6, 2), (2, 3, 5, 4, None), (0, 0, 3, 3, 1))
    each_agrees(tf.io.decode_gif, [animation, gif((0, 0, 2, 3, None)), jpeg(), png(6, 8)])
    each_agrees(lambda file: tf.io.decode_image(file, expand_animations=False), [animation])
    refuses(tf.io.decode_png, animation, match="3 frames")


@pytest.mark.parametrize("channels", [0, 3, 4])
def test_bmp(channels):
    each_agrees(lambda file: tf.io.decode_bmp(file, channels), [bmp(8), bmp(24), bmp(32), bmp(24, -4)])


@pytest.mark.parametrize("dtype", [tf.uint8, tf.uint16, tf.float32])
def test_any_format(dtype):
    files = [jpeg(), png(2, 8), png(0, 16), gif((0, 0, 2, 3, None)), bmp(24)]
    each_agrees(lambda file: raw.DecodeImage(contents=file, dtype=dtype), files)


def test_formats_stand_in_for_each_other():
    each_agrees(
        lambda file: [tf.io.decode_jpeg(file), tf.io.decode_png(file)], [jpeg(), png(2, 8), gif((0, 0, 2, 3, 0))]
    )
    refuses(tf.io.decode_jpeg, bmp(24), match="BMP")
    refuses(tf.io.decode_bmp, jpeg(), match="JPEG")


def test_broken_images():
    cut = [jpeg()[:1200], jpeg(progressive=True)[:900], png(2, 8)[:-30], bmp(24)[:-1], gif((0, 0, 9, 9, None))[:-40]]
    for file in [b"", b"not an image", *cut]:
        refuses(lambda file: raw.DecodeImage(contents=file), file)


def test_claimed_sizes_are_checked_before_decoding():
    file = png(6, 16, size=(1 << 30, 1 << 20))
    with pytest.raises(tfuse.Error, match="memory limit"):
        Graph(tf.io.decode_png, [as_array(file)], "static").run_tfuse()


@pytest.mark.parametrize(("channels", "samples"), [(-1, -1), (1, 4), (3, 20)])
def test_decode_wav(channels, samples):
    tagged = wav()[:12] + b"JUNK\x02\0\0\0ab" + wav()[12:] + b"LIST\x02\0\0\0ab"
    each_agrees(lambda file: tf.audio.decode_wav(file, channels, samples), [wav(), wav(0, 1), tagged])


def test_broken_wav():
    for file in [b"", wav()[:-2], wav()[:30], wav()[:20] + b"\x03" + wav()[21:], wav() + wav()[36:]]:
        refuses(tf.audio.decode_wav, file, match="WAV")


def test_encode_wav():
    agrees(tf.audio.encode_wav, floats(9, 3), 44100)
    refuses(tf.audio.encode_wav, floats(9, 3), 0, match="rate")
