"""Settled channels against their definition, integrated on a grid far finer than the kernel's."""

from itertools import product

import numpy as np
import pytest

from bayesrace.numerics.architectures import NO_RESPONSE
from bayesrace.numerics.wiring import Wiring
from conformance.exact import assert_close
from conformance.examples import EXAMPLES
from conformance.quadrature import panel_probabilities
from conformance.setups import (
    EVERY_DRIFT,
    SETTLED_ACCURACY,
    bind,
    by_slot,
    draw_parameters,
    lone_accumulator,
)

NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)
# Fine at both ends, since an early density rises steeply.
SHARES = np.union1d(np.geomspace(1e-9, 1, 200), 1 - np.geomspace(1e-4, 0.9, 60))
SAYS_YES = {"AND": all, "OR": any, "XOR": lambda said: sum(said) == 1}


def channel(wiring, units, rt):
    """For yes and for no: the density of settling so, and its integral. Then the rest."""
    lone = lone_accumulator(wiring.accumulator, wiring.truncated)

    def density(times, own, other):
        f, S = bind(lone, times, 0).pointwise(own), bind(lone, times, 2).pointwise(other)
        return np.exp(f + S)

    found = []
    for own, other in (units, units[::-1]):
        starts = np.clip([own[-1], other[-1]], own[-1], rt)
        edges = np.unique([start + (rt - start) * SHARES for start in starts])
        half = np.diff(edges)[:, None] / 2
        heights = density(edges[:-1, None] + half * (1 + NODES), own, other)
        found.append((density(rt, own, other)[0], heights @ (half * WEIGHTS).ravel()))
    return *found, np.exp(sum(bind(lone, rt, 2).pointwise(unit)[0] for unit in units))


def by_definition(wiring, rule, rt, channels):
    """Log-likelihoods of no response, yes and no, over every state of the two channels."""
    total = {NO_RESPONSE: 0.0, 0: 0.0, 1: 0.0}

    def decided(states):
        possible = product(*([True, False] if x == 2 else [x == 0] for x in states))
        answers = {SAYS_YES[rule](said) for said in possible}
        return int(not answers.pop()) if len(answers) == 1 else NO_RESPONSE

    def chance(i, state):
        return channels[i][2] if state == 2 else channels[i][state][1]

    for states in product(range(3), repeat=2):
        if decided(states) == NO_RESPONSE:
            total[NO_RESPONSE] += chance(0, states[0]) * chance(1, states[1])
            continue
        for last in (i for i in (0, 1) if states[i] != 2):
            if decided([2 if i == last else x for i, x in enumerate(states)]) == NO_RESPONSE:
                rate = channels[last][states[last]][0]
                total[decided(states)] += rate * chance(1 - last, states[1 - last])
    return np.log(list(total.values()))


@pytest.mark.parametrize(("accumulator", "truncated"), EVERY_DRIFT)
def test_values_and_gradients_match_the_definition(accumulator, truncated):
    wiring = Wiring("logical", 2, 2, accumulator, truncated, settled=True)
    rng, step = np.random.default_rng(9), 1e-5
    regimes = [x for name, x in EXAMPLES[accumulator].regimes.items() if name != "underflow"]
    for regime, t0 in product(regimes, ((0.2, 0.2), (0.1, 0.2))):
        values = by_slot(wiring, draw_parameters(wiring, rng, regime.ranges | {"t0": t0}))
        direction = values * rng.uniform(-1, 1, len(values))
        times = 0.2 + np.array(regime.times)
        for i, rt in enumerate(times):
            points = (values + k * step * direction for k in (0, 1, -1, 2, -2))
            units = (np.moveaxis(x.reshape(-1, 2, 2), 0, -1) for x in points)
            channels = [[channel(wiring, pair, rt) for pair in each] for each in units]
            for rule in wiring.rules:
                with np.errstate(divide="ignore"):
                    exact = np.array([by_definition(wiring, rule, rt, each) for each in channels])
                # Beyond the smallest double, the definition underflows.
                for response in np.flatnonzero(exact[0] > -600) - 1:
                    at, weight = exact[:, response + 1], np.arange(len(times)) == i
                    likelihood = bind(wiring, times, response, rule, weight=weight)
                    total, gradient = likelihood.total_and_gradient(values)
                    slope = at @ [0, 8, -8, -1, 1] / (12 * step)
                    assert total == pytest.approx(at[0], abs=SETTLED_ACCURACY)
                    size = max(1, np.abs(gradient * direction).sum())
                    assert_close(gradient @ direction / size, slope / size, SETTLED_ACCURACY)


@pytest.mark.parametrize("rule", SAYS_YES)
def test_responses_that_share_a_strip_each_get_their_own_density(rule):
    wiring, rng = Wiring("logical", 2, 2, settled=True), np.random.default_rng(11)
    values = by_slot(wiring, draw_parameters(wiring, rng, {"t0": (0.1, 0.2)}))
    times, responses = rng.uniform(0.3, 2, 200), rng.integers(2, size=200)
    together = bind(wiring, times, responses, rule)
    apart = [bind(wiring, *trial, rule) for trial in zip(times, responses, strict=True)]
    totals, gradients = zip(*(each.total_and_gradient(values) for each in apart), strict=True)
    assert together.pointwise(values) == pytest.approx(totals, abs=SETTLED_ACCURACY)
    allowed = SETTLED_ACCURACY * np.abs(gradients).sum(axis=0)
    assert (abs(together.total_and_gradient(values)[1] - np.sum(gradients, axis=0)) < allowed).all()


@pytest.mark.parametrize(
    ("settled", "expected"),
    [(False, [0.00627, 0.07581, 0.69048]), (True, [0.01366, 0.10321, 0.77992])],
)
def test_the_two_readings_differ_in_how_often_they_say_no(settled, expected):
    wiring, target, blank = Wiring("logical", 2, 2, settled=settled), [2.5, 0.5], [0.5, 2.5]
    for v, chance in zip(([target] * 2, [target, blank], [blank] * 2), expected, strict=True):
        slots = by_slot(wiring, {"v": v, "sv": 1, "B": 0.7, "A": 0.5, "t0": 0})
        assert panel_probabilities(wiring, "OR", slots)[0][1].sum() == pytest.approx(
            chance, abs=5e-6
        )
