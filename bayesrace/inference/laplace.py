"""A first approximation: each unit's mode and curvature, alternating with the group's values."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesrace.errors import InputError, listing
from bayesrace.inference.approximation import Approximation, positive_part
from bayesrace.inference.target import Target
from bayesrace.model.priors import SD_SHAPE
from bayesrace.numerics.links import LINKS
from bayesrace.numerics.packing import Floats

_DIFFERENCE_STEP = 1e-5
_STARTS = 3


def approximate(target: Target, rng: np.random.Generator) -> Approximation:
    sd = target.hierarchy.unpooled[1] if target.pooled else target.own_sd
    guess = _first_guess(target)
    mean = guess if target.pooled else np.broadcast_to(target.own_mean, target.shape)
    precision = np.diag(sd**-2)
    # Some participants' likelihoods have several modes, so each keeps the best of a few starts.
    starts = [
        guess,
        *(guess + 0.3 * sd * rng.normal(size=target.shape) for _ in range(_STARTS - 1)),
    ]
    theta = _best(
        target, [_climb(target, start, mean, precision, 30) for start in starts], mean, precision
    )
    group_sd = target.group_priors[2]
    for iteration in range(12 if target.pooled else 1):
        gradient, curvature = _derivatives(target, theta, sd)
        found = Approximation.at(target, theta, gradient, curvature, group_sd)
        if target.pooled:
            for _ in range(3):
                found = replace(found, group_sd=_update_sd(found))
            group_sd, mean, precision = found.group_sd, found.prior_mean, found.precision
            theta = _climb(target, theta, mean, precision, 1)
            if iteration == 3:
                theta = _best(
                    target, [theta, _climb(target, mean, mean, precision, 15)], mean, precision
                )
    return found


def _first_guess(target: Target) -> Floats:
    """The prior's centre, moved to each participant's time scale."""
    design = target.hierarchy.design
    guess = np.tile(target.hierarchy.unpooled[0], (len(design.trials.participants), 1))
    rt = design.trials.frame.groupby("participant", observed=True)["rt"]
    latest = pd.Series(design.binding.latest_t0).groupby(
        design.trials.frame["participant"], observed=True
    )
    fastest = (rt.quantile(0.1) if design.wiring.lapse else latest.min()).fillna(1.0).to_numpy()
    typical = rt.median().fillna(1.0).to_numpy()
    for name, free in design.free.items():
        if free.parameter.follows_time and () in free.within.terms:
            value = np.minimum(
                free.parameter.typical(typical), 0.7 * fastest if name == "t0" else np.inf
            )
            guess[:, design.spans[name].start] = LINKS[free.parameter.link].forward(value)
    if target.hierarchy.pooling == "complete":
        shared = design.group_map.reshape(guess.size, -1)
        return np.linalg.lstsq(shared, np.broadcast_to(guess.min(axis=0), guess.shape).ravel())[0][
            None
        ]
    return guess


def _height(target: Target, theta: Floats, mean: Floats, precision: Floats) -> Floats:
    height = target.by_unit(theta) - 0.5 * np.vecdot((theta - mean) @ precision, theta - mean)
    return np.nan_to_num(height, nan=-np.inf, neginf=-np.inf)


def _best(target: Target, candidates: list[Floats], mean: Floats, precision: Floats) -> Floats:
    heights = np.array([_height(target, theta, mean, precision) for theta in candidates])
    if (hopeless := np.isinf(heights).all(axis=0)).any():
        people = np.array(target.hierarchy.design.trials.participants)
        names = people[hopeless] if len(hopeless) == len(people) else ["the participants"]
        raise InputError(
            f"The model cannot produce some trials of {listing(names)}, whatever its free "
            "parameters. Check the fixed values, or use lapse=True."
        )
    return np.array(candidates)[heights.argmax(axis=0), np.arange(target.shape[0])]


def _derivatives(target: Target, theta: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """Units are independent, so one shifted evaluation gives a column of every unit's Hessian."""
    gradient = target.gradient(theta)
    shifts = _DIFFERENCE_STEP * np.eye(target.shape[1])
    hessian = np.stack([target.gradient(theta + shift) - gradient for shift in shifts], axis=1)
    finite = np.nan_to_num([*hessian.transpose(1, 0, 2), gradient], posinf=0, neginf=0)
    units = np.outer(sd, sd)
    return finite[-1], positive_part(
        -finite[:-1].transpose(1, 0, 2) / _DIFFERENCE_STEP * units
    ) / units


def _climb(target: Target, theta: Floats, mean: Floats, precision: Floats, steps: int) -> Floats:
    """Newton's method with a line search, for all units at once."""
    theta, sd = theta.copy(), np.diag(precision) ** -0.5
    height = _height(target, theta, mean, precision)
    for _ in range(steps):
        gradient, curvature = _derivatives(target, theta, sd)
        gradient = gradient - (theta - mean) @ precision
        step = np.linalg.solve(curvature + precision, gradient[..., None])[..., 0]
        searching = np.vecdot(step, gradient) > 0.05
        if not searching.any():
            break
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        for _ in range(8):
            trial = _height(target, theta + step, mean, precision)
            better = searching & (trial > height)
            theta[better], height[better] = (theta + step)[better], trial[better]
            searching &= ~better
            if not searching.any():
                break
            step /= 2.5
    return theta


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
