"""Deadlines, windows and withheld responses, against the plain density's integral."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayesrace.numerics.architectures import NO_RESPONSE, RULES
from bayesrace.numerics.simulator import simulate
from bayesrace.numerics.wiring import Wiring
from conformance.setups import WIRINGS, accuracy, bind, by_slot, describe, draw_parameters, rules_of

NODES, WEIGHTS = np.polynomial.legendre.leggauss(10)
N_DRAWS = 40_000
# Window, deadline, and whether the last response is withheld.
DESIGNS = [
    (None, 0.9, False),
    (None, 0.9, True),
    (None, np.inf, True),
    ((0.45, 1.2), np.inf, False),
    ((0.45, 1.2), 1.0, False),
    ((0.45, np.inf), np.inf, False),
    ((0.45, 1.2), np.inf, True),
    ((0.45, 1.2), 1.2, True),
]
CASES = [
    pytest.param(
        replace(wiring, window=window, withheld=wiring.n_responses - 1 if withheld else None),
        deadline,
        id=f"{describe(wiring)}-{window}-{deadline}-{withheld}",
    )
    for i, wiring in enumerate(WIRINGS)
    for window, deadline, withheld in (DESIGNS[(3 * i + k) % len(DESIGNS)] for k in range(2))
    if wiring.n_responses > withheld
]


def integrals(wiring, rule, slots, edges):
    """Of each overt response's density between the edges, with the last of them left out."""
    fine = np.unique(np.clip(np.geomspace(1e-10, 1e13, 2500), edges[0], edges[-1]))
    fine = np.union1d(fine, np.minimum(edges, 1e13))
    half = np.diff(fine)[:, None] / 2
    times = fine[:-1, None] + half * (1 + NODES)
    found = []
    for response in wiring.overt:
        density = np.exp(bind(wiring, times, response, rule).pointwise(slots))
        panels = (density.reshape(times.shape) * WEIGHTS * half).sum(axis=1)
        found.append(np.histogram(times[:, 0], np.minimum(edges, 1e14), weights=panels)[0])
    return np.array(found)


def outcome_probabilities(wiring, rule, slots, deadline):
    """By bin and response, then of no response, and the chance of being inside the window."""
    low, high = wiring.window or (0, np.inf)
    edges = np.unique(np.clip([0, 0.5, 0.6, 0.75, np.inf], low, min(high, deadline)))
    plain = replace(wiring, window=None)
    bins = integrals(plain, rule, slots, edges)
    too_fast = integrals(plain, rule, slots, [0, low]).sum() if low else 0
    unanswered = 1 - too_fast - bins.sum() if deadline <= high else 0
    inside = bins.sum() + unanswered
    return edges, np.append(bins, unanswered) / inside, inside


@pytest.mark.parametrize(("wiring", "deadline"), CASES)
def test_likelihood_and_simulator_match_the_integral(wiring, deadline):
    rng, rule = np.random.default_rng(10), rules_of(wiring)[-1]
    slots = by_slot(wiring, draw_parameters(wiring, rng, {"t0": (0.1, 0.3)}))
    edges, chances, inside = outcome_probabilities(wiring, rule, slots, deadline)
    rt, response = [0.7, deadline], [0, NO_RESPONSE]
    likelihood = bind(wiring, rt, response, rule, deadline=deadline, weight=[1, chances[-1] > 1e-6])
    plain = np.exp(bind(replace(wiring, window=None), 0.7, 0, rule).pointwise(slots)[0])
    found = np.exp(likelihood.pointwise(slots))
    assert found[0] == pytest.approx(plain / inside, rel=2 * accuracy(wiring, 1e-8))
    if chances[-1] > 1e-6:
        assert found[1] == pytest.approx(chances[-1], abs=2 * accuracy(wiring, 1e-8))

    direction, step = slots * rng.uniform(-1, 1, len(slots)), 1e-3
    totals = [likelihood.total(slots + k * step * direction) for k in (1, -1, 2, -2)]
    slope = np.dot(totals, [8, -8, -1, 1]) / (12 * step)
    allowed = 1e-6 + accuracy(wiring, 1e-9) / step
    assert likelihood.total_and_gradient(slots)[1] @ direction == pytest.approx(slope, abs=allowed)

    tiled, codes = np.tile(slots[:, None], N_DRAWS), np.full(N_DRAWS, RULES.index(rule))
    rt, response = simulate(wiring, tiled, codes, rng, deadline)
    counts = [np.histogram(rt[response == i], np.minimum(edges, 1e300))[0] for i in wiring.overt]
    counts = np.append(counts, np.sum(response == NO_RESPONSE))
    assert counts.sum() == N_DRAWS
    # The chance that a correct simulator fails anywhere is 1 in 1000.
    limits = stats.binom.interval(1 - 1e-3 / len(CASES) / len(counts), N_DRAWS, chances.clip(0, 1))
    assert ((limits[0] <= counts) & (counts <= limits[1])).all()


@pytest.mark.parametrize("B", [8.0, 14.0, 60.0])
def test_a_window_that_the_model_hardly_reaches_still_holds_all_the_probability(B):
    wiring = Wiring("race", 1, 2, window=(0.3, 1.2))
    slots = by_slot(wiring, {"v": [2, 1], "sv": 1, "B": B, "A": 0.5, "t0": 0.2})
    edges = np.linspace(0.3, 1.2, 4000)
    half = np.diff(edges)[:, None] / 2
    times, responses = edges[:-1, None] + half * (1 + NODES), np.arange(2)[:, None, None]
    density = np.exp(bind(wiring, times, responses).pointwise(slots)).reshape(2, *times.shape)
    assert (density * WEIGHTS * half).sum() == pytest.approx(1, abs=1e-8)

    likelihood, step = bind(wiring, 1.1, 0), 1e-5 * slots * np.linspace(-1, 1, len(slots))
    rise = (likelihood.total(slots + step) - likelihood.total(slots - step)) / 2
    assert likelihood.total_and_gradient(slots)[1] @ step == pytest.approx(rise, rel=1e-5)


def test_a_window_that_nothing_reaches_is_impossible():
    wiring = Wiring("race", 1, 2, window=(0.3, 1.2))
    slots = by_slot(wiring, {"v": 1, "sv": 1, "B": 1, "A": 0.5, "t0": 2})
    likelihood = bind(wiring, 0.5, 0)
    assert likelihood.total(slots) == likelihood.pointwise(slots)[0] == -np.inf
