"""The prior probability of the values that a model admits, to which its prior is restricted."""

from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr

from bayesrace.errors import InputError
from bayesrace.evidence.bridge import Estimate
from bayesrace.evidence.group import Groups
from bayesrace.inference.target import Target
from bayesrace.numerics.packing import Floats
from bayesrace.results.draws import recover_coefficients

_BATCH, _MOST_BATCHES = 200, 1000
# Draws go on until the log probability's error is this small; it must end up below the second.
_ERROR, _MOST_ERROR = 0.02, 0.1
# If none of this many draws is refused, the log probability is taken to be 0.
_FIRST_DRAWS = 2000


def prior_mass(target: Target, posterior: xr.Dataset, rng: np.random.Generator) -> Estimate:
    """By simulation, in the same parts as the bridge."""
    design, pooling = target.hierarchy.design, target.hierarchy.pooling

    def draw() -> Floats:
        units = Groups.from_prior(target, _BATCH, rng).draw_units(rng)
        if pooling == "complete":
            return np.tensordot(units[:, 0], design.group_map, (1, 2))
        return units

    admits = design.binding.admits
    count = target.shape[0] if pooling == "none" else 1
    if all(admits(draw()).all() for _ in range(_FIRST_DRAWS // _BATCH)):
        return Estimate(np.zeros(count), np.zeros(count), 0.0)
    # Unpooled participants are seldom all admitted at once, so each is tried among others who are.
    admitted = recover_coefficients(design, posterior, np.zeros(1, dtype=np.int64))

    def admits_part(part: np.ndarray) -> np.ndarray:
        return admits(np.where(part[:, None], draw(), admitted))

    parts = np.eye(count, dtype=bool)
    logs, errors = np.transpose([_log_share(partial(admits_part, part)) for part in parts])
    return Estimate(logs, errors, float(np.linalg.norm(errors)))


def _log_share(trials: Callable[[], np.ndarray]) -> tuple[float, float]:
    """The log of the chance of success, and its error."""
    successes = 0
    for count in range(_BATCH, _BATCH * _MOST_BATCHES + 1, _BATCH):
        successes += int(trials().sum())
        error = np.sqrt(1 / successes - 1 / count) if successes else np.inf
        if error <= _ERROR and count >= _FIRST_DRAWS:
            break
    if error > _MOST_ERROR:
        raise InputError(
            f"The model admits only {successes} of {count} draws from its priors, too few to "
            "normalise them. Move the priors towards values that the model allows."
        )
    return float(np.log(successes / count)), float(error)
