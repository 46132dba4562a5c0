"""The posterior probability that each trial followed the rule, broke it, or was not attended."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesrace.design.binding import Binding
from bayesrace.errors import InputError
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.results.tables import clear_of
from bayesrace.results.threads import in_threads

# A cause is what happens when some of the mixture's probabilities are 0 or 1, or, for the
# channels' weights, when one channel has them all.
type Cause = dict[str, int]

_BATCH_DRAWS = 25


def classify_trials(binding: Binding, coefficients: Floats) -> pd.DataFrame:
    """The trials' frame with a column per cause. Each thread holds one draw at a time."""
    causes, frame = _causes(binding), binding.conditions.trials.frame
    # A window scales every cause alike.
    whole = replace(binding.likelihood, wiring=replace(binding.conditions.wiring, window=None))
    # A guess or an omission has the same density at every draw.
    first = binding.value_map(coefficients[:1])[0]
    constant = {
        label: _log_density(whole, first, cause)
        for label, cause in causes.items()
        if cause.get("lapse") or cause.get("omission")
    }

    def log_joint(values: Floats, label: str) -> Floats:
        cause = causes[label]
        density = constant[label] if label in constant else _log_density(whole, values, cause)
        return _log_chance(whole, values, cause) + density

    def add_up(draws: Floats) -> Floats:
        total = np.zeros((len(causes), len(frame)))
        for draw in draws:
            values = binding.value_map(draw[None])[0]
            total += softmax([log_joint(values, label) for label in causes], axis=0)
        return total

    batches = np.array_split(coefficients, -(-len(coefficients) // _BATCH_DRAWS))
    total = np.zeros((len(causes), len(frame)))
    for part in in_threads(add_up, batches, len(frame)):
        total += part
    table = frame.set_axis(clear_of(list(causes), list(frame)), axis=1)
    return table.assign(**dict(zip(causes, total / len(coefficients), strict=True)))


def _causes(binding: Binding) -> dict[str, Cause]:
    wiring = binding.conditions.wiring
    if not wiring.probabilities:
        raise InputError(
            "In this model every trial arises in the same way. Classifying trials needs "
            "rule_breaking=True, lapse=True or omission=True."
        )
    causes: dict[str, Cause] = {"p_followed": {"p": 1} if wiring.rule_breaking else {}}
    for i, channel in enumerate(binding.conditions.trials.channels * wiring.rule_breaking):
        causes[f"p_only_{channel}"] = {"p": 0, "q": i if wiring.n_channels > 2 else 1 - i}
    for name in ["omission"] * wiring.omission + ["lapse"] * wiring.lapse:
        causes = {label: cause | {name: 0} for label, cause in causes.items()}
        causes[f"p_{name}"] = {name: 1}
    return causes


def _log_chance(likelihood: Likelihood, values: Floats, cause: Cause) -> Floats:
    """For each trial, the cause's probability before the outcome is seen."""
    chance = np.ones(len(likelihood.slots))
    for name, outcome in cause.items():
        given = values[likelihood.slots[:, likelihood.wiring.slots_of(name)]]
        if given.shape[1] > 1:
            chance *= given[:, outcome] / given.sum(axis=1)
        else:
            chance *= given[:, 0] if outcome else 1 - given[:, 0]
    with np.errstate(divide="ignore"):
        return np.log(chance)[likelihood.condition]


def _log_density(likelihood: Likelihood, values: Floats, cause: Cause) -> Floats:
    """For each trial, its density if the cause were certain."""
    certain = values.copy()
    for name, outcome in cause.items():
        slots = likelihood.slots[:, likelihood.wiring.slots_of(name)]
        certain[slots] = np.arange(slots.shape[1]) == outcome if slots.shape[1] > 1 else outcome
    return likelihood.pointwise(certain)
