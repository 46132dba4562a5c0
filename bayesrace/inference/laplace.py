"""A first approximation: each unit's mode and curvature, alternating with the group's values."""

from dataclasses import replace

import numpy as np

from bayesrace.inference.approximation import Approximation
from bayesrace.inference.climbing import climb, derivatives, highest
from bayesrace.inference.modes import first_guess, search
from bayesrace.inference.target import Target
from bayesrace.model.priors import SD_SHAPE
from bayesrace.numerics.arrays import Floats


def approximate(target: Target, rng: np.random.Generator) -> Approximation:
    sd = target.hierarchy.unpooled[1] if target.pooled else target.own_sd
    guess = first_guess(target)
    mean = guess if target.pooled else np.broadcast_to(target.own_mean, target.shape)
    theta = search(target, guess, mean, sd, rng)
    group_sd = target.group_priors[2]
    for iteration in range(12 if target.pooled else 1):
        gradient, curvature = derivatives(target, theta, sd)
        found = Approximation.at(target, theta, gradient, curvature, group_sd)
        if target.pooled:
            for _ in range(3):
                found = replace(found, group_sd=_update_sd(found))
            group_sd, mean, precision = found.group_sd, found.prior_mean, found.precision
            theta = climb(target, theta, mean, precision, 1)
            if iteration == 3:
                theta = highest(
                    target, [theta, climb(target, mean, mean, precision, 15)], mean, precision
                )
    return found


def _update_sd(found: Approximation) -> Floats:
    """An EM step towards the mode of the log group SDs."""
    target, pull = found.target, found.unit_covariance @ found.precision
    deviation = (
        np.matvec(found.unit_covariance, found.slope)
        + np.matvec(pull, found.prior_mean)
        - found.prior_mean
    )
    lag = (np.eye(target.shape[1]) - pull) @ target.group_map
    variance = np.diagonal(found.unit_covariance, axis1=1, axis2=2) + np.vecdot(
        lag @ found.group[1], lag
    )
    squares = np.bincount(target.term, (deviation**2 + variance).sum(axis=0))
    count = np.bincount(target.term) * target.shape[0]
    sd, rate = found.group_sd, SD_SHAPE / target.group_priors[2]
    return np.sqrt((squares + SD_SHAPE * sd**2) / (count + rate * sd))
