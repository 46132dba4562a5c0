"""The lognormal and Wald accumulators, beyond what the conformance suite asks of all."""

import lone
import numpy as np
import pytest
from scipy import stats

from bayesrace.custom.tabulating import tabulate
from bayesrace.numerics.accumulators import ACCUMULATORS

RANGES = {
    "lognormal": [(-5, 5), (0.01, 10), (1e-8, 1e8)],
    "wald": [(1e-6, 50), (0.05, 5), (1e-7, 20), (1e-6, 1e8)],
}


@pytest.mark.parametrize("name", RANGES)
def test_both_far_tails_match_arbitrary_precision(name):
    points = lone.spread(RANGES[name], 300)
    lone.assert_matches_exact(ACCUMULATORS[name], getattr(lone, name), points)
    lone.assert_never_nan(ACCUMULATORS[name], points)


def test_parameters_mean_what_they_do_in_scipy():
    t = np.geomspace(0.05, 5, 30)
    for name, values, reference in (
        ("lognormal", (-0.7, 0.4), stats.lognorm(0.4, scale=np.exp(-0.7))),
        ("wald", (3, 0.5, 2), stats.invgauss((2 / 3) / 16, scale=16)),
    ):
        table = tabulate(ACCUMULATORS[name], t, values, rescale=False)
        np.testing.assert_allclose([table.f, table.F], [reference.pdf(t), reference.cdf(t)], 1e-10)


@pytest.mark.parametrize("v", [0, 1e-12])
def test_wald_without_drift_is_levy(v):
    values = np.tile([[v], [0.5], [2.0]], 50_000)
    times = ACCUMULATORS["wald"].simulate(np.random.default_rng(1), True, *values)
    assert stats.kstest(times, stats.levy(scale=16).cdf).pvalue > 1e-4
    table = tabulate(ACCUMULATORS["wald"], times, values)
    np.testing.assert_allclose(table.F, stats.levy(scale=16).cdf(times), 1e-9)
