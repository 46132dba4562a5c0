"""The likelihood is a probability distribution, and the one that the simulator draws from."""

import numpy as np
import pytest
from scipy import stats

from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.architectures import ARCHITECTURES, NO_RESPONSE, RULES
from bayesrace.numerics.simulator import simulate
from conformance.examples import EXAMPLES
from conformance.quadrature import EDGES, panel_probabilities
from conformance.setups import WIRINGS, accuracy, by_slot, draw_parameters, every_model, rules_of

N_DRAWS = 200_000
PANELS_PER_BIN = 5
# The chance that a correct simulator fails any of the comparisons is 1 in 1000.
FALSE_ALARM = 1e-3 / sum(len(rules_of(wiring)) for wiring in WIRINGS)


def spread_out(wiring, rng):
    return by_slot(wiring, draw_parameters(wiring, rng, {"t0": (0.1, 0.3)}))


def agreement(wiring, rule, simulated_slots, slots, rng):
    """The p-value of a chi-square test over RT bins, responses and no response."""
    tiled = np.tile(simulated_slots[:, None], N_DRAWS)
    rt, response = simulate(wiring, tiled, np.full(N_DRAWS, RULES.index(rule)), rng)
    bins = EDGES[::PANELS_PER_BIN]
    counts = [np.histogram(rt[response == i], bins)[0] for i in range(wiring.n_responses)]
    observed = np.append(counts, np.sum((response == NO_RESPONSE) & (rt == np.inf)))
    panels, unanswered = panel_probabilities(wiring, rule, slots)
    expected = N_DRAWS * np.append(panels.reshape(-1, PANELS_PER_BIN).sum(axis=1), unanswered)
    # Thin bins are too thin for the chi-square approximation, so they count as one.
    thick = expected > 20
    observed = np.append(observed[thick], N_DRAWS - observed[thick].sum())
    expected = np.append(expected[thick], expected[~thick].sum())
    return stats.chisquare(observed, expected).pvalue


def test_the_suite_covers_every_accumulator_and_architecture():
    assert set(EXAMPLES) == set(ACCUMULATORS)
    assert {wiring.architecture for wiring in WIRINGS} == set(ARCHITECTURES)


@every_model
def test_probabilities_sum_to_one(wiring, rule):
    panels, unanswered = panel_probabilities(
        wiring, rule, spread_out(wiring, np.random.default_rng(1))
    )
    assert panels.sum() + unanswered == pytest.approx(1, abs=accuracy(wiring, 1e-10))


@every_model
def test_simulator_matches_density(wiring, rule):
    rng = np.random.default_rng(2)
    slots = spread_out(wiring, rng)
    assert agreement(wiring, rule, slots, slots, rng) > FALSE_ALARM


@pytest.mark.parametrize("accumulator", ACCUMULATORS)
def test_the_comparison_notices_a_small_error(accumulator):
    wiring = next(wiring for wiring in WIRINGS if wiring.accumulator == accumulator)
    rng = np.random.default_rng(3)
    slots = spread_out(wiring, rng)
    assert agreement(wiring, "AND", 1.03 * slots, slots, rng) < FALSE_ALARM
