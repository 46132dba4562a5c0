"""R-hat and ESS against ArviZ, the verdict, and what the sampler does about it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from bayesrace.inference.diagnostics import Diagnostics
from bayesrace.inference.mixing import mixing
from bayesrace.inference.policy import MOST_RUNS, Remedy, choose_remedy, draws_wanted, early_remedy


@settings(max_examples=40)
@given(
    chains=st.integers(2, 6),
    half=st.integers(20, 300),
    memory=st.floats(-0.6, 0.995),
    repeats=st.floats(0, 0.5),
    seed=st.integers(0, 2**32),
)
def test_r_hat_and_ess_are_arvizs(chains, half, memory, repeats, seed):
    rng = np.random.default_rng(seed)
    draws = lfilter([1], [1, -memory], rng.standard_t(5, size=(18, chains, 2 * half)))
    # A rejected move repeats a draw, which ties their ranks.
    moved = np.maximum.accumulate(np.arange(2 * half) * (rng.random(2 * half) >= repeats))
    draws = draws[..., moved]
    found = mixing(np.moveaxis(draws, 0, -1))
    assert_allclose(found[:, 0], array_stats.rhat(draws), rtol=1e-9)
    assert_allclose(found[:, 1], array_stats.ess(draws), rtol=1e-9)


@pytest.mark.parametrize("memory", [-0.5, 0, 0.9])
def test_tail_ess_is_arvizs(memory):
    draws = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(20, 4, 500)))
    expected = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    assert_allclose(mixing(np.moveaxis(draws, 0, -1))[:, 2], expected, rtol=1e-9)


def diagnose(change=lambda draws: None, divergences=0, likelihood_error=0.0):
    draws = np.random.default_rng(1).normal(size=(4, 1000, 2))
    change(draws)
    posterior = xr.Dataset({"B": (("chain", "draw", "B_cell"), draws)}, {"B_cell": ["AND", "OR"]})
    diverging = ("chain", "draw"), np.arange(4000).reshape(4, 1000) < divergences
    sample_stats = xr.Dataset(
        {"diverging": diverging}, attrs={"likelihood_error": likelihood_error}
    )
    return Diagnostics.of(posterior, sample_stats)


def test_a_cell_that_its_formula_holds_constant_is_no_failure():
    assert diagnose(lambda draws: draws[:, :, 0].fill(0.0)).converged


def test_independent_draws_converge():
    found = diagnose(divergences=4)
    assert found.converged
    assert found.advice.startswith("Converged")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"change": lambda draws: draws[2].fill(0.1)}, "Chain 2 never moved"),
        ({"change": lambda draws: draws.fill(0.1)}, "never moved"),
        ({"change": lambda draws: draws[0, :5, 0].fill(np.nan)}, "B[AND]"),
        (
            {"change": lambda draws: np.add(draws[0, :, 1], 0.5, out=draws[0, :, 1])},
            "1.01) on B[OR].",
        ),
        ({"change": lambda draws: np.cumsum(draws, axis=1, out=draws)}, "move too slowly in B["),
        ({"change": lambda draws: np.copyto(draws, lfilter([1], [1, -0.9], draws, 1))}, "than 400"),
        ({"divergences": 5}, "Raise target_accept"),
        ({"likelihood_error": 0.03}, "compress=False"),
        ({"likelihood_error": np.nan}, "compress=False"),
    ],
)
def test_a_failure_is_named(settings, words):
    found = diagnose(**settings)
    assert not found.converged
    assert found.advice.startswith("NOT CONVERGED")
    assert words in found.advice


def verdict(r_hat=1.0, ess=1000.0, divergences=0, error=0.0, count=1000):
    table = pd.DataFrame([("B", "all", r_hat, ess, ess)], columns=diagnose().table.columns)
    return Diagnostics(table, divergences, 4 * count, (), error)


@pytest.mark.parametrize(
    ("found", "most", "run", "remedy"),
    [
        (verdict(), 10_000, 1, Remedy.NONE),
        (verdict(ess=200), 10_000, 1, Remedy.MORE_DRAWS),
        (verdict(ess=200), None, 1, Remedy.NONE),
        (verdict(ess=200, divergences=5), 10_000, 1, Remedy.MORE_DRAWS),
        (verdict(divergences=5), 10_000, 1, Remedy.SHORTER_STEPS),
        (verdict(divergences=50), 10_000, MOST_RUNS, Remedy.NONE),
        (verdict(r_hat=1.5), 10_000, 1, Remedy.NEW_COORDINATES),
        (verdict(r_hat=1.5), 10_000, 2, Remedy.MORE_DRAWS),
        (verdict(error=1), None, 1, Remedy.MORE_NODES),
    ],
)
def test_the_remedy_fits_the_fault(found, most, run, remedy):
    assert choose_remedy(found, 1000, most, run) is remedy


@pytest.mark.parametrize(
    ("ess", "divergences", "count", "run", "remedy"),
    [
        (70, 0, 3000, 2, Remedy.NONE),
        (70, 0, 3000, 1, Remedy.NEW_COORDINATES),
        (10, 0, 1000, 2, Remedy.MORE_DRAWS),
        (100, 0, 3000, 2, Remedy.MORE_DRAWS),
        (300, 0, 10_000, 2, Remedy.NEW_COORDINATES),
        (70, 50, 3000, 2, Remedy.SHORTER_STEPS),
        (200, 40, 1000, MOST_RUNS, Remedy.MORE_DRAWS),
        (200, 41, 1000, MOST_RUNS, Remedy.NONE),
    ],
)
def test_a_fit_stops_early_only_if_it_is_hopeless(ess, divergences, count, run, remedy):
    found = verdict(ess=ess, divergences=divergences, count=count)
    assert choose_remedy(found, count, 10_000, run) is remedy


@given(
    r_hat=st.floats(0.99, 5) | st.just(np.nan),
    ess=st.floats(1, 5000) | st.just(np.nan),
    divergences=st.integers(0, 100),
    error=st.floats(0, 1),
)
def test_the_budget_always_ends(r_hat, ess, divergences, error):
    found = verdict(r_hat, ess, divergences, error)
    assert choose_remedy(found, 2000, 2000, MOST_RUNS) is Remedy.NONE
    if choose_remedy(found, 1000, 2000, 1) is Remedy.MORE_DRAWS:
        assert draws_wanted(found, 1000) > 1000


@pytest.mark.parametrize(
    ("error", "divergences", "remedy"),
    [
        (0.03, 4, Remedy.MORE_DRAWS),
        (0.03, 5, Remedy.SHORTER_STEPS),
        (0.05, 5, Remedy.MORE_NODES),
        (np.nan, 0, Remedy.MORE_NODES),
    ],
)
def test_a_run_is_given_up_early_only_if_it_is_bound_to_fail(error, divergences, remedy):
    assert early_remedy(error, divergences, 4000) is remedy
