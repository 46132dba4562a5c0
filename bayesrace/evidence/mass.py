"""How much of the stated prior its taper leaves, by which it must be divided."""

import numpy as np

from bayesrace.errors import InputError
from bayesrace.evidence.bridge import Estimate
from bayesrace.evidence.group import Groups
from bayesrace.inference.target import Target
from bayesrace.numerics.arrays import Floats

_BATCH, _FEWEST_DRAWS, _MOST_DRAWS = 200, 2000, 200_000
# Draws go on until each log's error is this small; it must end up below the second.
_ERROR, _MOST_ERROR = 0.02, 0.1


def prior_mass(target: Target, rng: np.random.Generator) -> Estimate:
    """By simulation, in the same parts as the bridge."""
    parts = 1 if target.pooled else target.shape[0]
    if not target.hierarchy.taper:
        return Estimate(np.zeros(parts), np.zeros(parts), 0.0)
    summed, squares = np.zeros((2, parts))
    for count in range(_BATCH, _MOST_DRAWS + 1, _BATCH):
        weights = _draw_weights(target, rng)
        summed, squares = summed + weights.sum(axis=0), squares + (weights**2).sum(axis=0)
        with np.errstate(all="ignore"):
            errors = np.sqrt(np.abs(squares / summed**2 - 1 / count))
        if count >= _FEWEST_DRAWS and errors.max() <= _ERROR:
            break
    if not errors.max() <= _MOST_ERROR:
        raise InputError(
            f"Of {count} draws from the priors, too few keep sigma + eta clear of 0 to normalise "
            "them. Narrow eta's prior, or raise its centre."
        )
    return Estimate(np.log(summed / count), errors, float(np.linalg.norm(errors)))


def _draw_weights(target: Target, rng: np.random.Generator) -> Floats:
    """By draw and part."""
    units = Groups.from_prior(target, _BATCH, rng).draw_units(rng)
    logs = target.hierarchy.taper.log_weights(target.value_map(units))
    return np.exp(logs.sum(axis=1, keepdims=True) if target.pooled else logs)
