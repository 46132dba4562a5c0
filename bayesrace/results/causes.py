"""The posterior probability that each trial followed the rule, broke it, or was not attended."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesrace.design.binding import Binding
from bayesrace.errors import InputError
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.packing import Floats
from bayesrace.results.tables import clear_of

# A cause is what happens when some of the mixture's probabilities are 0 or 1, or, for the
# channels' weights, when one channel has them all.
type Cause = dict[str, int]


def classify_trials(binding: Binding, coefficients: Floats) -> pd.DataFrame:
    """The trials' frame with a column per cause. One draw is in memory at a time."""
    causes, frame = _causes(binding), binding.conditions.trials.frame
    # A window scales every cause alike.
    whole = replace(binding.likelihood, wiring=replace(binding.conditions.wiring, window=None))
    total = np.zeros((len(causes), len(frame)))
    for draw in coefficients:
        values = binding.value_map(draw[None])[0]
        joint = [_log_joint(whole, values, cause) for cause in causes.values()]
        total += softmax(joint, axis=0)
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


def _log_joint(likelihood: Likelihood, values: Floats, cause: Cause) -> Floats:
    """For each trial, the log of the cause's probability times the trial's density under it."""
    certain, chance = values.copy(), np.ones(len(likelihood.slots))
    for name, outcome in cause.items():
        slots = likelihood.slots[:, likelihood.wiring.slots_of(name)]
        if slots.shape[1] > 1:
            chance *= values[slots[:, outcome]] / values[slots].sum(axis=1)
            certain[slots] = np.arange(slots.shape[1]) == outcome
        else:
            chance *= values[slots[:, 0]] if outcome else 1 - values[slots[:, 0]]
            certain[slots] = outcome
    with np.errstate(divide="ignore"):
        log_chance = np.log(chance)
    return log_chance[likelihood.condition] + likelihood.pointwise(certain)
