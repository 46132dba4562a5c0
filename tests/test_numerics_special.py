"""The polynomial special functions against mpmath."""

import mpmath as mp
import numba
import numpy as np
import pytest

from bayesrace.numerics import special
from bayesrace.numerics.lanes import WIDTH, load, store

EPSILON = np.finfo(float).eps
NAMES = ("exp", "log", "log_add", "mills", "loss")


@numba.njit(error_model="numpy")
def evaluate_rows(x, y, results):
    for row in range(len(x)):
        first, second = load(x, row), load(y, row)
        mills, loss = special.tail_ratios(first)
        outputs = (
            special.exp(first),
            special.log(first),
            special.log_add(first, second),
            mills,
            loss,
        )
        store(results, row * len(NAMES), outputs)


def evaluate(name, x, y=0.0):
    x, y = np.broadcast_arrays(np.asarray(x, float), y)
    shape = -(-len(x) // WIDTH), WIDTH
    results = np.empty((shape[0], len(NAMES), WIDTH))
    evaluate_rows(np.resize(x, shape), np.resize(y, shape), results)
    return results[:, NAMES.index(name)].ravel()[: len(x)]


def precisely(function, *arrays):
    with mp.workdps(80):
        return [float(function(*map(mp.mpf, xs))) for xs in zip(*arrays, strict=True)]


def mills(z):
    return mp.ncdf(-z) / mp.npdf(z)


def loss(z):
    return 1 - z * mills(z)


TAIL = np.r_[np.linspace(0, 12, 400), np.geomspace(1e-12, 1e12, 200)]


@pytest.mark.parametrize(
    ("name", "function", "x", "ulps"),
    [
        ("exp", mp.exp, np.r_[np.linspace(-708, 709, 1001), np.linspace(-1, 1, 401)], 4),
        ("log", mp.log, np.r_[np.geomspace(1e-307, 1e300, 1000), np.linspace(0.5, 2, 401)], 4),
        ("log", mp.log, 1 + np.outer([-1, 1], np.geomspace(1e-15, 0.1, 50)).ravel(), 4),
        ("mills", mills, TAIL, 8),
        ("loss", loss, TAIL, 32),
    ],
    ids=["exp", "log", "log near 1", "Mills ratio", "loss ratio"],
)
def test_relative_error_is_a_few_units_in_the_last_place(name, function, x, ulps):
    np.testing.assert_allclose(evaluate(name, x), precisely(function, x), rtol=ulps * EPSILON)


def test_the_loss_ratio_keeps_thirteen_digits():
    np.testing.assert_allclose(evaluate("loss", TAIL), precisely(loss, TAIL), rtol=1e-13)


def test_log_add():
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, 500) * 10 ** rng.uniform(-1, 5, 500)
    y = x + rng.normal(0, 15, 500)
    expected = precisely(lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), x, y)
    tolerance = 4 * EPSILON
    np.testing.assert_allclose(evaluate("log_add", x, y), expected, rtol=tolerance, atol=tolerance)


def test_limits():
    assert evaluate("exp", [-np.inf, -1e300, -750, 0]).tolist() == [0, 0, 0, 1]
    assert evaluate("log", [0, -1e-20, 1]).tolist() == [-np.inf, -np.inf, 0]
    sums = evaluate("log_add", [-np.inf, -np.inf, 3], [-np.inf, -2, -np.inf])
    assert sums.tolist() == [-np.inf, -2, 3]
    assert evaluate("mills", [np.inf])[0] == evaluate("loss", [np.inf])[0] == 0


@pytest.mark.parametrize("name", NAMES)
def test_nan_is_not_turned_into_a_number(name):
    assert np.isnan(evaluate(name, [np.nan])).all()
