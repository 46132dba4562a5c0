"""The models that the suite runs over, and ways to evaluate them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pytest

from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.architectures import NO_RESPONSE, RULES, Wiring
from bayesrace.numerics.circuits import FIRST_PROBABILITY, Term, record
from bayesrace.numerics.likelihood import Likelihood
from conformance.examples import EXAMPLES

# Architecture, channels, responses, rule breaking.
STRUCTURES = [
    ("race", 1, 2, False),
    ("race", 1, 3, False),
    *(
        (architecture, n_channels, 2, breaking)
        for architecture in ("logical", "coactive")
        for n_channels, breaking in ((2, False), (2, True), (3, False))
    ),
]
WIRINGS = [
    Wiring(architecture, n_channels, n_responses, accumulator, truncated, breaking, lapse)
    for accumulator in ACCUMULATORS
    for architecture, n_channels, n_responses, breaking in STRUCTURES
    for truncated, lapse in product((True, False), repeat=2)
]
SHARED_RANGES = {"t0": (0.2, 0.202), "p": (0.5, 0.8), "q": (0.15, 0.35), "lapse": (0.2, 0.2)}


def describe(wiring):
    words = [wiring.accumulator, f"{wiring.architecture}{wiring.n_channels}x{wiring.n_responses}"]
    words += ["breaking"] * wiring.rule_breaking + ["lapse"] * wiring.lapse
    return "-".join([*words, "truncated" if wiring.truncated else "untruncated"])


def rules_of(wiring):
    return RULES if wiring.architecture == "logical" else RULES[:1]


every_wiring = pytest.mark.parametrize("wiring", WIRINGS, ids=describe)
every_model = pytest.mark.parametrize(
    ("wiring", "rule"),
    [pytest.param(w, rule, id=f"{describe(w)}-{rule}") for w in WIRINGS for rule in rules_of(w)],
)
every_model_and_regime = pytest.mark.parametrize(
    ("wiring", "rule", "regime"),
    [
        pytest.param(w, rule, regime, id=f"{describe(w)}-{rule}-{name}")
        for w in WIRINGS
        for rule in rules_of(w)
        for name, regime in EXAMPLES[w.accumulator].regimes.items()
    ],
)


def draw_parameters(wiring, rng, ranges=None):
    """Values by name, `(channel, response)` for a unit's, and all different where they may be."""
    ranges = {**SHARED_RANGES, **EXAMPLES[wiring.accumulator].typical, **(ranges or {})}
    drawn = {}
    for parameter in wiring.unit_parameters:
        n_channels = 1 if wiring.shares_across_channels(parameter) else wiring.n_channels
        drawn[parameter.name] = rng.uniform(
            *ranges[parameter.name], size=(n_channels, wiring.n_responses)
        )
    return drawn | {x.name: rng.uniform(*ranges[x.name]) for x in wiring.trial_parameters}


def by_slot(wiring, parameters):
    shape = wiring.n_channels, wiring.n_responses
    units = [np.broadcast_to(parameters[x.name], shape).ravel() for x in wiring.unit_parameters]
    return np.concatenate([*units, [parameters[x.name] for x in wiring.trial_parameters]])


def slot_names(wiring):
    units = np.repeat([x.name for x in wiring.unit_parameters], wiring.n_units)
    return np.array([*units, *(x.name for x in wiring.trial_parameters)])


def bind(wiring, rt, response, rule="AND", condition=0, weight=1.0):
    """A likelihood whose values are each condition's slots in turn."""
    rule = np.vectorize(RULES.index)(rule)
    rt, response, rule, condition, weight = (
        np.array(x).ravel() for x in np.broadcast_arrays(rt, response, rule, condition, weight)
    )
    n_slots = len(slot_names(wiring))
    slots = np.arange((condition.max() + 1) * n_slots).reshape(-1, n_slots)
    case = wiring.case(rule, response)
    return Likelihood(wiring, slots, condition, case, rt.astype(float), weight.astype(float))


def regime_trials(wiring, regime):
    """Each response at each of the regime's times, and no response where that can happen."""
    start = SHARED_RANGES["t0"][0]
    trials = [(start + t, i) for t in regime.times for i in range(wiring.n_responses)]
    return trials + [(np.inf, NO_RESPONSE)] * (not wiring.truncated)


@dataclass(frozen=True)
class LoneAccumulator(Wiring):
    """One accumulator, whose "responses" 0, 1 and 2 read its f, F and S."""

    @cached_property
    def circuits(self):
        terms = [Term(FIRST_PROBABILITY + i) for i in (2, 0, 1, 2) for _ in ("unlike", "alike")]
        return record(terms, FIRST_PROBABILITY + 3)


def lone_accumulator(accumulator, truncated):
    return LoneAccumulator("race", 1, 1, accumulator, truncated)
