"""Special functions, over their domains and at their poles."""

import numpy as np
import pytest
import tensorflow as tf
from harness import agrees, floats, integers, refuses

raw = tf.raw_ops
NAN, INF = np.nan, np.inf
BESSEL = ["Bessel" + name for name in ["I0", "I0e", "I1", "I1e", "J0", "J1", "K0", "K0e", "K1", "K1e", "Y0", "Y1"]]
UNARY = ["Lgamma", "Digamma", "Ndtri", "Erfinv", "Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence", *BESSEL]
POINTS = [0, 1e-3, 0.2, 0.7, 1, 1.5, 2, 3.3, 7.9, 12.5, 45, -0.3, -1, -2.5, -9.1, INF, -INF, NAN]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", UNARY)
def test_unary(name, dtype):
    agrees(lambda x: getattr(raw, name)(x=x), dtype(POINTS))


@pytest.mark.parametrize("op", [raw.Igamma, raw.Igammac])
def test_incomplete_gamma(op):
    points = np.float64([0, 0.01, 0.5, 1, 4.5, 30, 250, -1, NAN])
    agrees(lambda a, x: op(a=a, x=x), points[:, None], np.append(points, INF))


def test_zeta_and_polygamma():
    orders = np.float64([0, 1, 2, 3, 2.5, 6, -1, NAN])[:, None]
    points = np.float64([0, 0.3, 1, 20, 1e9, -2, -3.25, INF, NAN])
    agrees(lambda x, q: raw.Zeta(x=x, q=q), orders, points)
    agrees(lambda a, x: raw.Polygamma(a=a, x=x), orders, points)


def test_incomplete_beta():
    def beta(a, b, x):
        return raw.Betainc(a=a, b=b, x=x)

    shapes = np.float64([0.1, 1, 3.5, 200, 0, -1])
    agrees(beta, *np.meshgrid(shapes, shapes, [0, 0.02, 0.5, 0.97, 1, 1.5]))
    agrees(beta, 2.0, [0.5, 3.0], 0.25)
    refuses(beta, abs(floats(2, 3)), abs(floats(3)), 0.5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_next_after(dtype):
    bits = {np.float32: tf.int32, np.float64: tf.int64}[dtype]
    agrees(lambda x, y: tf.bitcast(raw.NextAfter(x1=x, x2=y), bits), dtype([[1], [-3], [INF]]), dtype([1, 5, -INF]))


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64])
def test_population_count(dtype):
    agrees(lambda x: raw.PopulationCount(x=x), (37 * integers(2, 5) - 150).astype(dtype))
