"""Fourier transforms and the features of speech."""

import numpy as np
import pytest
import tensorflow as tf
from harness import Graph, agrees, assert_close, floats, refuses

raw = tf.raw_ops
AXES = {"": 1, "2D": 2, "3D": 3}


def complexes(*shape, dtype=np.complex64):
    real, imaginary = floats(2, *shape, dtype=np.float64)
    return (real + 1j * imaginary).astype(dtype)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(2, 3, 8, 37), (1, 1, 1), (0, 4, 2, 2)])
def test_complex_transforms(shape, dtype):
    names = [prefix + suffix for prefix in ("FFT", "IFFT") for suffix in AXES]
    agrees(lambda x: [getattr(raw, name)(input=x) for name in names], complexes(*shape, dtype=dtype))


@pytest.mark.parametrize(("real", "complex_"), [(np.float32, np.complex64), (np.float64, np.complex128)])
@pytest.mark.parametrize("lengths", [[4, 6, 10], [3, 5, 7], [1, 2, 1], [2, 1, 2]])
@pytest.mark.parametrize("suffix", AXES)
def test_real_transforms(suffix, lengths, real, complex_):
    lengths = lengths[-AXES[suffix] :]
    forward, inverse = getattr(raw, "RFFT" + suffix), getattr(raw, "IRFFT" + suffix)
    agrees(lambda x: forward(input=x, fft_length=lengths, Tcomplex=complex_), floats(2, 4, 6, 10, dtype=real))
    agrees(lambda x, n: inverse(input=x, fft_length=n, Treal=real), complexes(2, 4, 6, 6, dtype=complex_), lengths)


def test_bad_lengths():
    for lengths in [9], [-1], [2, 2]:
        refuses(lambda x, n: raw.RFFT(input=x, fft_length=n), floats(2, 8), lengths)
    refuses(lambda x, n: raw.IRFFT(input=x, fft_length=n), complexes(2, 4), [8], match="too short")


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_any_number_of_axes(name):
    """TensorFlow has these only on GPUs, so NumPy answers."""
    x, lengths, axes = floats(2, 3, 4, 5, 6), [3, 4, 5, 6], [1, 2, 3, 4]
    x = x if name == "rfftn" else complexes(*x.shape)
    op = getattr(raw, name.upper() + "D")
    (got,) = Graph(lambda x: op(input=x, fft_length=lengths, axes=axes), [x], "unknown sizes").run_tfuse()
    assert_close(got, getattr(np.fft, name)(x, lengths, axes).astype(got.dtype))


def test_short_time_transforms():
    def there_and_back(x):
        spectra = tf.signal.stft(x, 40, 16)
        return [spectra, tf.signal.inverse_stft(spectra, 40, 16)]

    agrees(there_and_back, floats(2, 200))


@pytest.mark.parametrize(("window", "stride"), [(2, 1), (16, 16), (25, 10), (20, 33), (100, 7), (101, 7)])
def test_spectrogram(window, stride):
    options = {"window_size": window, "stride": stride}
    agrees(
        lambda x: [raw.AudioSpectrogram(input=x, magnitude_squared=s, **options) for s in (False, True)], floats(100, 2)
    )


@pytest.mark.parametrize("rate", [4000, 8000, 16000, 44100])
@pytest.mark.parametrize("options", [{}, {"filterbank_channel_count": 9, "dct_coefficient_count": 9}], ids=str)
def test_mfcc(rate, options):
    power = floats(2, 3, 129) ** 2
    power[0, 0] = 0
    agrees(lambda x, rate: raw.Mfcc(spectrogram=x, sample_rate=rate, **options), power, rate)


def test_bad_features():
    refuses(lambda x: raw.AudioSpectrogram(input=x, window_size=4, stride=1), floats(9))
    refuses(lambda x, rate: raw.Mfcc(spectrogram=x, sample_rate=rate), floats(1, 1, 9), 0, match="rate")
