"""The models that the suite runs over, and ways to evaluate them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pytest

from bayesrace.numerics.accumulators import ACCUMULATORS
from bayesrace.numerics.architectures import NO_RESPONSE, RULES
from bayesrace.numerics.circuits import FIRST_PROBABILITY, Circuit, Term, record
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.wiring import Wiring
from conformance.examples import EXAMPLES

# Architecture, channels, responses, rule breaking, settled.
STRUCTURES = [
    ("race", 1, 2, False, False),
    ("race", 1, 3, False, False),
    *(
        (architecture, n_channels, 1 if architecture == "redundant" else 2, breaking, False)
        for architecture in ("logical", "coactive", "redundant")
        for n_channels, breaking in product((2, 3), (False, True))
    ),
    ("logical", 2, 2, False, True),
    ("logical", 2, 2, True, True),
    ("logical", 3, 2, False, True),
]
SHARED_RANGES = {
    "t0": (0.2, 0.202),
    "p": (0.5, 0.8),
    "q": (0.15, 0.35),
    "lapse": (0.2, 0.2),
    "omission": (0.1, 0.15),
    "rho": (-0.9, 0.9),
    "eta": (-0.1, 0.2),
}
# Settled channels are integrated numerically, to this relative error.
SETTLED_ACCURACY = 1e-6


def wirings_of(accumulator):
    """A structure's usual accumulator meets every option. Others take the options in turn."""
    kind = ACCUMULATORS[accumulator]
    can_pool = any(parameter.coactivation for parameter in kind.parameters)
    for i, (architecture, channels, responses, breaking, settled) in enumerate(STRUCTURES):
        usual = accumulator == ("later" if architecture == "redundant" else "lba")
        every = usual and not (breaking and channels > 2)
        for drift, lapse in product(kind.drifts, (True, False) if every else (i % 3 == 0,)):
            omission = lapse and architecture in ("race", "redundant")
            options = drift == "truncated", breaking, lapse, omission, settled
            if can_pool or architecture != "coactive":
                yield Wiring(architecture, channels, responses, accumulator, *options)


WIRINGS = [wiring for accumulator in ACCUMULATORS for wiring in wirings_of(accumulator)]
EVERY_DRIFT = [(name, x == "truncated") for name, kind in ACCUMULATORS.items() for x in kind.drifts]


def describe(wiring):
    words = [wiring.accumulator, f"{wiring.architecture}{wiring.n_channels}x{wiring.n_responses}"]
    options = ("rule_breaking", "lapse", "omission", "settled")
    words += [option for option in options if getattr(wiring, option)]
    return "-".join([*words, "truncated" if wiring.truncated else "untruncated"])


def rules_of(wiring):
    return wiring.rules if wiring.follows_rules else RULES[:1]


def accuracy(wiring, closed_form):
    return SETTLED_ACCURACY if wiring.settled else closed_form


every_model = pytest.mark.parametrize(
    ("wiring", "rule"),
    [pytest.param(w, rule, id=f"{describe(w)}-{rule}") for w in WIRINGS for rule in rules_of(w)],
)
every_model_and_regime = pytest.mark.parametrize(
    ("wiring", "rule", "regime"),
    [
        pytest.param(w, rule, regime, id=f"{describe(w)}-{rule}-{name}")
        for w in WIRINGS
        if not w.settled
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
    for parameter in wiring.trial_parameters:
        width = wiring.width(parameter)
        drawn[parameter.name] = rng.uniform(*ranges[parameter.name], width if width > 1 else None)
    return drawn | ({"rho": 0.0} if wiring.interacts and not wiring.correlated else {})


def by_slot(wiring, parameters):
    shape = wiring.n_channels, wiring.n_responses
    units = [np.broadcast_to(parameters[x.name], shape).ravel() for x in wiring.unit_parameters]
    shared = [np.ravel(parameters[x.name]) for x in wiring.trial_parameters]
    return np.concatenate([*units, *shared], dtype=float)


def slot_names(wiring):
    return np.array([x.name for x in wiring.slot_parameters])


def bind(wiring, rt, response, rule="AND", condition=0, weight=1.0, deadline=np.inf):
    """A likelihood whose values are each condition's slots in turn."""
    rule = np.vectorize(RULES.index)(rule)
    rt, response, rule, condition, weight = (
        np.array(x).ravel() for x in np.broadcast_arrays(rt, response, rule, condition, weight)
    )
    n_slots = len(slot_names(wiring))
    slots = np.arange((condition.max() + 1) * n_slots).reshape(-1, n_slots)
    case = wiring.case(rule, response, deadline)
    return Likelihood(wiring, slots, condition, case, rt.astype(float), weight.astype(float))


def regime_trials(wiring, regime):
    """Each response at each of the regime's times, and no response where that can happen."""
    start = SHARED_RANGES["t0"][0]
    trials = [(start + t, i) for t in regime.times for i in range(wiring.n_responses)]
    return trials + [(np.inf, NO_RESPONSE)] * (wiring.omission or not wiring.truncated)


@dataclass(frozen=True)
class LoneAccumulator(Wiring):
    """One accumulator, whose "responses" 0, 1 and 2 read its f, F and S."""

    @cached_property
    def circuits(self):
        terms = [
            Term(FIRST_PROBABILITY + i) for i in (2, 0, 1, 2, 2, 2) for _ in ("unlike", "alike")
        ]
        return record(list(map(Circuit, terms)), FIRST_PROBABILITY, 1)


def lone_accumulator(accumulator, truncated):
    return LoneAccumulator("race", 1, 1, accumulator, truncated)
