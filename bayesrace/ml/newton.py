"""Damped Newton steps inside a box."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesrace.ml.parts import Part
from bayesrace.numerics.arrays import Floats

_FORWARD_STEP, _CENTRAL_STEP = 1e-6, 1e-5
_LONGEST_STEP = 1.5
_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 1e-7, 10.0, 1e12


class Summit(NamedTuple):
    """Where a climb ended, its log-likelihood, and how much more a Newton step promised."""

    x: Floats
    height: float
    promise: float


def derivatives(
    part: Part, x: Floats, precise: bool, unbounded: np.ndarray | bool = False
) -> tuple[Floats, Floats]:
    """The gradient and negative Hessian. Only `unbounded` coordinates step outside the box."""
    if precise:
        ahead = np.minimum(_CENTRAL_STEP, np.where(unbounded, np.inf, part.upper - x))
        behind = np.minimum(_CENTRAL_STEP, np.where(unbounded, np.inf, x - part.lower))
        found = part.gradients(np.vstack([x, x + np.diag(ahead), x - np.diag(behind)]))
        hessian = (found[1 : len(x) + 1] - found[len(x) + 1 :]) / (ahead + behind)[:, None]
    else:
        ahead = np.where(x + _FORWARD_STEP > part.upper, -_FORWARD_STEP, _FORWARD_STEP)
        found = part.gradients(np.vstack([x, x + np.diag(ahead)]))
        hessian = (found[1:] - found[0]) / ahead[:, None]
    return found[0], -0.5 * (hessian + hessian.T)


def absolute(curvature: Floats) -> Floats:
    """With its eigenvalues made positive, so that a step leads away from a saddle."""
    values, vectors = np.linalg.eigh(curvature)
    # Rounding in the largest must not make the sum singular.
    values = np.maximum(np.abs(values), 1e-14 * np.abs(values).max(initial=0))
    return (vectors * values) @ vectors.T


def climb(
    part: Part,
    x: Floats,
    tolerance: float,
    steps: int,
    *,
    precise: bool = False,
    held: Sequence[int] = (),
) -> Summit:
    """Go up until a full step promises less than `tolerance`, or no step gains anything."""
    height, promise = part.height(x), np.inf
    damping = _LEAST_DAMPING if precise else _FIRST_DAMPING
    for _ in range(steps if height > -np.inf else 0):
        gradient, curvature = derivatives(part, x, precise)
        if not np.isfinite(curvature).all():
            return Summit(x, height, np.inf)
        free = ~((x <= part.lower) & (gradient <= 0) | (x >= part.upper) & (gradient >= 0))
        free[list(held)] = False
        gradient, curvature = gradient[free], absolute(curvature[np.ix_(free, free)])
        unit, room = np.eye(len(gradient)), ((part.lower - x)[free], (part.upper - x)[free])
        promise = float(gradient @ np.linalg.solve(curvature + _LEAST_DAMPING * unit, gradient)) / 2
        if promise < tolerance:
            break
        while damping < _MOST_DAMPING:
            step, moved = _boxed_step(gradient, curvature + damping * unit, *room), x.copy()
            moved[free] += step
            moved = _onto_limits(part, moved)
            if np.abs(step).max() <= _LONGEST_STEP and (reached := part.height(moved)) > height:
                break
            damping = max(5 * damping, 1e-4)
        else:
            break
        expected = step @ (gradient - 0.5 * curvature @ step)
        damping = max(damping / (8 if reached - height > 0.5 * expected else 1), _LEAST_DAMPING)
        x, height = moved, reached
    return Summit(x, height, promise)


def _boxed_step(gradient: Floats, curvature: Floats, least: Floats, most: Floats) -> Floats:
    """Go towards the quadratic's peak; at a wall, hold that coordinate and aim the rest anew."""
    step, free = np.zeros(len(gradient)), np.ones(len(gradient), dtype=bool)
    aim = np.linalg.solve(curvature, gradient)
    while (outside := free & ((step + aim < least) | (step + aim > most))).any():
        wall = np.where(aim < 0, least, most)
        share = np.divide(wall - step, aim, out=np.full(len(aim), np.inf), where=outside)
        first = share.argmin()
        step, aim, free[first] = step + share[first] * aim, np.zeros(len(aim)), False
        aim[free] = np.linalg.solve(curvature[free][:, free], (gradient - curvature @ step)[free])
    return step + aim


def _onto_limits(part: Part, x: Floats) -> Floats:
    """Rounding must not leave a coordinate just off the wall that stopped it."""
    return np.where(
        x < part.lower + 1e-12, part.lower, np.where(x > part.upper - 1e-12, part.upper, x)
    )
