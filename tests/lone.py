"""Compare one accumulator's compiled code with arbitrary precision, outside any race."""

import mpmath as mp
import numpy as np
from conformance.exact import assert_close

from bayesrace.custom.tabulating import tabulate


def assert_matches_exact(accumulator, exact, points):
    """`exact(*parameters, t)` gives f, F and S. Each point is the parameters and then t.

    Derivatives are compared as those of one logarithm by another.
    """
    points = np.array(points, dtype=float)
    table = tabulate(accumulator, points[:, -1], points.T[:-1])
    plain = tabulate(accumulator, points[:, -1], points.T[:-1], rescale=False)
    assert not plain.log_scale.any()
    for name in ("f", "tail", "by_f", "by_F"):
        expected = getattr(table, name) * np.exp(table.log_scale)
        np.testing.assert_allclose(getattr(plain, name), expected, rtol=1e-11, atol=1e-200)
    for i, point in enumerate(points):
        logs, slopes = _logs_and_slopes(exact, point)
        side, sign = (1, 1) if table.early[i] else (2, -1)
        assert logs[side] < np.log(0.9999)
        for which, value, by in ((0, table.f, table.by_f), (side, table.tail, sign * table.by_F)):
            assert_close(np.log(value[i]) + table.log_scale[i], logs[which], 1e-10)
            assert_close(point * by[:, i] / value[i], slopes[:, which], 1e-7)


def _logs_and_slopes(exact, point):
    with mp.workdps(80):
        point, step = [mp.mpf(x) for x in point], mp.mpf(10) ** -20
        logs = np.array([mp.log(x) for x in exact(*point)])
        moved = ([*point[:i], x * (1 + step), *point[i + 1 :]] for i, x in enumerate(point))
        slopes = [([mp.log(x) for x in exact(*near)] - logs) / step for near in moved]
        return logs.astype(float), np.array(slopes, dtype=float)


def assert_never_nan(accumulator, points):
    times = np.geomspace(1e-60, 1e60, 241)[:, None]
    for rescale in (False, True):
        table = tabulate(accumulator, times, np.transpose(points)[:-1], rescale)
        assert all(np.isfinite(part).all() for part in table)


def spread(ranges, count=60):
    """Points whose positive ranges are sampled on a log scale."""
    rng = np.random.default_rng(1)
    columns = [
        np.exp(rng.uniform(*np.log(ends), count)) if ends[0] > 0 else rng.uniform(*ends, count)
        for ends in ranges
    ]
    return np.transpose(columns)


def lognormal(m, s, t):
    z = (mp.log(t) - m) / s
    return mp.npdf(z) / (s * t), mp.ncdf(z), mp.ncdf(-z)


def wald(v, s, B, t):
    z = (B - v * t) / (s * mp.sqrt(t))
    reflected = mp.exp(2 * v * B / s**2) * mp.ncdf(-B, v * t, s * mp.sqrt(t))
    return B / (s * t**1.5) * mp.npdf(z), mp.ncdf(-z) + reflected, mp.ncdf(z) - reflected
