"""The posterior probability that each trial followed the rule, broke it, or was a lapse."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesrace.design.binding import Binding
from bayesrace.errors import InputError
from bayesrace.numerics.packing import Floats, Indices
from bayesrace.results.tables import clear_of

# A cause is what happens when some of the mixture's probabilities are 0 or 1.
type Cause = dict[str, int]


def classify_trials(binding: Binding, coefficients: Floats) -> pd.DataFrame:
    """The trials' frame with a column per cause. One draw is in memory at a time."""
    causes, frame = _causes(binding), binding.conditions.trials.frame
    names = [parameter.name for parameter in binding.conditions.wiring.trial_parameters]
    slots = dict(zip(names, binding.slots[:, -len(names) :].T, strict=True))
    total = np.zeros((len(causes), len(frame)))
    for draw in coefficients:
        values = binding.value_map(draw[None])[0]
        joint = [_log_joint(binding, slots, values, cause) for cause in causes.values()]
        total += softmax(joint, axis=0)
    table = frame.set_axis(clear_of(list(causes), list(frame)), axis=1)
    return table.assign(**dict(zip(causes, total / len(coefficients), strict=True)))


def _causes(binding: Binding) -> dict[str, Cause]:
    wiring = binding.conditions.wiring
    if not wiring.rule_breaking and not wiring.lapse:
        raise InputError(
            "In this model every trial arises in the same way. Classifying trials needs "
            "rule_breaking=True or lapse=True."
        )
    causes: dict[str, Cause] = {"p_followed": {}}
    if wiring.rule_breaking:
        first, second = binding.conditions.trials.channels
        causes = {
            "p_followed": {"p": 1},
            f"p_only_{first}": {"p": 0, "q": 1},
            f"p_only_{second}": {"p": 0, "q": 0},
        }
    if not wiring.lapse:
        return causes
    attentive = {name: cause | {"lapse": 0} for name, cause in causes.items()}
    return attentive | {"p_lapse": {"lapse": 1}}


def _log_joint(binding: Binding, slots: dict[str, Indices], values: Floats, cause: Cause) -> Floats:
    """For each trial, the log of the cause's probability times the trial's density under it."""
    certain, chance = values.copy(), np.ones(len(binding.slots))
    for name, outcome in cause.items():
        chance *= values[slots[name]] if outcome else 1 - values[slots[name]]
        certain[slots[name]] = outcome
    with np.errstate(divide="ignore"):
        log_chance = np.log(chance)
    return log_chance[binding.conditions.of_trial] + binding.likelihood.pointwise(certain)
