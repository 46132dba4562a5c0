"""Invariances that hold for any trials and parameters."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesrace.numerics.architectures import RULES
from conformance.exact import assert_close
from conformance.examples import EXAMPLES
from conformance.setups import (
    SETTLED_ACCURACY,
    WIRINGS,
    accuracy,
    bind,
    by_slot,
    draw_parameters,
)

seeds = st.integers(0, 2**32 - 1)
cell_sizes = st.lists(st.integers(1, 40) | st.integers(1, 1200), min_size=1, max_size=20)


def wirings(condition):
    return st.sampled_from([wiring for wiring in WIRINGS if condition(wiring)])


def draw_trials(wiring, rng, n=30):
    """RTs from just after the non-decision time to far beyond the usual, with any response."""
    rt = 0.203 + np.exp(rng.uniform(np.log(0.005), np.log(50), n))
    return rt, rng.integers(wiring.n_responses, size=n), rng.choice(RULES[:2], n)


def pointwise(wiring, parameters, rt, response, rule):
    return bind(wiring, rt, response, rule).pointwise(by_slot(wiring, parameters))


def reordered(wiring, parameters, axis):
    return parameters | {x.name: np.flip(parameters[x.name], axis) for x in wiring.unit_parameters}


@settings(max_examples=200)
@given(wiring=st.sampled_from(WIRINGS), seed=seeds, sizes=cell_sizes)
def test_packing_changes_no_trial(wiring, seed, sizes):
    rng = np.random.default_rng(seed)
    values = np.array([by_slot(wiring, draw_parameters(wiring, rng)) for _ in sizes])
    condition = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    trials = draw_trials(wiring, rng, len(condition))
    in_cells = bind(wiring, *trials, condition)
    singly = bind(wiring, *trials, np.arange(len(condition)))

    expected = singly.pointwise(values[condition].ravel())
    assert_close(in_cells.pointwise(values.ravel()), expected, accuracy(wiring, 1e-11))
    for i in rng.integers(len(condition), size=3):
        by_itself = bind(wiring, *(x[i] for x in trials)).pointwise(values[condition[i]])
        assert_close(by_itself[0], expected[i], accuracy(wiring, 1e-11))

    by_trial = singly.total_and_gradient(values[condition].ravel())[1].reshape(len(condition), -1)
    by_cell = np.zeros_like(values)
    np.add.at(by_cell, condition, by_trial)
    total, gradient = in_cells.total_and_gradient(values.ravel())
    assert_close(
        total, expected.sum(), accuracy(wiring, 1e-11) * (1 + len(expected) * wiring.settled)
    )
    assert_close(
        gradient, by_cell.ravel(), 1e-7 + SETTLED_ACCURACY * len(expected) * wiring.settled
    )


@settings(max_examples=200)
@given(
    wiring=wirings(lambda x: not x.settled),
    seed=seeds,
    counts=st.lists(st.integers(0, 4), min_size=1, max_size=50).filter(any),
)
def test_a_weight_counts_a_trial_that_many_times(wiring, seed, counts):
    rng = np.random.default_rng(seed)
    values = by_slot(wiring, draw_parameters(wiring, rng))
    rt, response, rule = draw_trials(wiring, rng, len(counts))
    # Even an impossible trial has no effect at weight 0.
    rt[np.equal(counts, 0)] = -1
    repeated = bind(wiring, *(np.repeat(x, counts) for x in (rt, response, rule)))
    total, gradient = repeated.total_and_gradient(values)
    for factor in (1, -0.25):
        weighted = bind(wiring, rt, response, rule, weight=factor * np.array(counts))
        weighted_total, weighted_gradient = weighted.total_and_gradient(values)
        assert_close(weighted_total, factor * total, 1e-11)
        assert_close(weighted_gradient, factor * gradient, 1e-8)


# A guess's RT has a scale of its own.
@given(wiring=wirings(lambda x: not x.lapse), seed=seeds, scale=st.floats(1e-3, 1e3))
def test_a_change_of_time_unit_only_rescales_the_density(wiring, seed, scale):
    rng = np.random.default_rng(seed)
    parameters = draw_parameters(wiring, rng)
    powers = {"t0": 1, **EXAMPLES[wiring.accumulator].time_powers}
    scaled = {name: x * scale ** powers.get(name, 0) for name, x in parameters.items()}
    scaled |= {x: parameters[x] + np.log(scale) for x in EXAMPLES[wiring.accumulator].log_times}
    rt, *rest = draw_trials(wiring, rng)
    expected = pointwise(wiring, parameters, rt, *rest) - np.log(scale)
    assert_close(pointwise(wiring, scaled, rt * scale, *rest), expected, accuracy(wiring, 1e-10))


@given(wiring=wirings(lambda x: x.n_channels > 1), seed=seeds)
def test_the_order_of_channels_matters_only_to_q(wiring, seed):
    rng = np.random.default_rng(seed)
    parameters, trials = draw_parameters(wiring, rng), draw_trials(wiring, rng)
    q = parameters.get("q", 0)
    swapped = reordered(wiring, parameters, axis=0) | {"q": np.flip(q) if np.ndim(q) else 1 - q}
    assert_close(pointwise(wiring, swapped, *trials), pointwise(wiring, parameters, *trials), 1e-11)


@given(wiring=wirings(lambda x: x.architecture != "redundant"), seed=seeds)
def test_reversing_the_responses_exchanges_and_with_or(wiring, seed):
    rng = np.random.default_rng(seed)
    parameters = draw_parameters(wiring, rng)
    rt, response, rule = draw_trials(wiring, rng)
    mirrored = rt, wiring.n_responses - 1 - response, np.where(rule == "OR", "AND", "OR")
    expected = pointwise(wiring, parameters, rt, response, rule)
    assert_close(pointwise(wiring, reordered(wiring, parameters, 1), *mirrored), expected, 1e-11)


@given(wiring=wirings(lambda x: x.probabilities), seed=seeds)
def test_never_breaking_and_never_guessing_is_the_plain_model(wiring, seed):
    rng = np.random.default_rng(seed)
    parameters = draw_parameters(wiring, rng) | {"p": 1.0, "lapse": 0.0, "omission": 0.0}
    trials = draw_trials(wiring, rng)
    plain = replace(wiring, rule_breaking=False, lapse=False, omission=False)
    expected = pointwise(plain, parameters, *trials)
    assert_close(pointwise(wiring, parameters, *trials), expected, 1e-11)
