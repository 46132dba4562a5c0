"""Climb to a mode of every unit's posterior at once, under a normal prior."""

import numpy as np

from bayesrace.errors import InputError, listing
from bayesrace.inference.approximation import positive_part
from bayesrace.inference.target import Target
from bayesrace.numerics.arrays import Floats

_DIFFERENCE_STEP = 1e-5


def _height_at(target: Target, theta: Floats, mean: Floats, precision: Floats) -> Floats:
    height = target.by_unit(theta) - 0.5 * np.vecdot((theta - mean) @ precision, theta - mean)
    return np.nan_to_num(height, nan=-np.inf, neginf=-np.inf)


def highest(target: Target, candidates: list[Floats], mean: Floats, precision: Floats) -> Floats:
    heights = np.array([_height_at(target, theta, mean, precision) for theta in candidates])
    if (hopeless := np.isinf(heights).all(axis=0)).any():
        people = np.array(target.hierarchy.design.trials.participants)
        names = people[hopeless] if len(hopeless) == len(people) else ["the participants"]
        raise InputError(
            f"The model cannot produce some trials of {listing(names)}, whatever its free "
            "parameters. Check the fixed values, or use lapse=True."
        )
    return np.array(candidates)[heights.argmax(axis=0), np.arange(target.shape[0])]


def derivatives(target: Target, theta: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """Units are independent, so one shifted evaluation gives a column of every unit's Hessian."""
    gradient = target.gradient(theta)
    shifts = _DIFFERENCE_STEP * np.eye(target.shape[1])
    hessian = np.stack([target.gradient(theta + shift) - gradient for shift in shifts], axis=1)
    finite = np.nan_to_num([*hessian.transpose(1, 0, 2), gradient], posinf=0, neginf=0)
    units = np.outer(sd, sd)
    return finite[-1], positive_part(
        -finite[:-1].transpose(1, 0, 2) / _DIFFERENCE_STEP * units
    ) / units


def climb(target: Target, theta: Floats, mean: Floats, precision: Floats, steps: int) -> Floats:
    """Newton's method with a line search, for all units at once."""
    theta, sd = theta.copy(), np.diag(precision) ** -0.5
    height = _height_at(target, theta, mean, precision)
    for _ in range(steps):
        gradient, curvature = derivatives(target, theta, sd)
        gradient = gradient - (theta - mean) @ precision
        step = np.linalg.solve(curvature + precision, gradient[..., None])[..., 0]
        searching = np.vecdot(step, gradient) > 0.05
        if not searching.any():
            break
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        for _ in range(8):
            trial = _height_at(target, theta + step, mean, precision)
            better = searching & (trial > height)
            theta[better], height[better] = (theta + step)[better], trial[better]
            searching &= ~better
            if not searching.any():
                break
            step /= 2.5
    return theta
