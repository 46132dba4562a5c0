"""Straighten the curved ridge along which threshold, start range and non-decision time trade off.

Multiplying all three by one number multiplies RT by it, so the data pin down a weighted *sum* of
them, while coefficients are their logs. A *bend* has the direction u that scales all three, and the
three log values `y = a·θ`. The likelihood is far nearer to normal in `θ + u·LSE(ω + y)`, less a
linear part, than in θ. Differences between the y do not change along u, so the Jacobian is 1.

Where data are few, the group drags every participant along the ridge. So the bend is linearised at
the y that the group's mean predicts, `whitening` works with that tangent, and what is left of the
bend is applied afterwards. As there, any numbers give an exact sampler, and lanes are participants.
"""

from typing import Any

from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.lanes import Lanes, full, load, load_many, store
from bayesrace.numerics.special import add_to, exp, log, maximum
from bayesrace.numerics.whitening import triangle

N_TERMS = 3
# `shape[bend]` has the rows of a, and then u. `fit[bend]` has these rows, then u'Hu by bend, then
# H u, and then for each y its slopes on the group's mean.
_OMEGA, _WEIGHTS, _PREDICTED, _LEVEL, _U_SLOPE, _U_CURVATURE = 0, 3, 6, 9, 10, 11
# What is kept of each bend between the passes; then come gamma (its slope at the tangent point)
# and t (H u, in the tangent's coordinates).
_TANGENT_Y, _TANGENT_WEIGHTS, _INTERCEPT, _ALONG, _Y, _BY_REST, _GAMMA = 0, 3, 6, 7, 8, 11, 12


@inline
def kept_rows(size: int) -> int:
    return _GAMMA + 2 * size


@inline
def _softmax(x: tuple[Lanes, ...], y: tuple[Lanes, ...]) -> tuple[Lanes, tuple[Lanes, ...]]:
    a, b, c = x[0] + y[0], x[1] + y[1], x[2] + y[2]
    largest = maximum(maximum(a, b), c)
    a, b, c = exp(a - largest), exp(b - largest), exp(c - largest)
    share = 1.0 / (a + b + c)
    return largest + log(a + b + c), (a * share, b * share, c * share)


@inline
def _inner(x: tuple[Lanes, ...], y: tuple[Lanes, ...]) -> Lanes:
    return x[0] * y[0] + x[1] * y[1] + x[2] * y[2]


@inline
def _project(row: Floats, vector: Floats) -> Lanes:
    projection = full(0.0)
    for i in range(len(row)):
        if row[i] != 0:
            projection += row[i] * load(vector, i)
    return projection


@routine
def linearise(
    shape: Floats, fit: Floats, kept: Floats, mean: Floats, curvature: Floats, slope: Floats
) -> None:
    """Change the curvature and slope, in place, from the bent coordinates to their tangent."""
    n_bends, size = len(shape), shape.shape[2]
    stiff_at, rows = _U_CURVATURE + n_bends, kept_rows(size)
    for q in range(n_bends):
        own, at = fit[q], q * rows
        for j in range(N_TERMS):
            y = load(own, _PREDICTED + j)
            for i in range(size):
                y += load(own, stiff_at + (j + 1) * size + i) * load(mean, i)
            store(kept, at + _TANGENT_Y + j, y)
        ys = load_many(kept, at + _TANGENT_Y, N_TERMS)
        level, weights = _softmax(load_many(own, _OMEGA, N_TERMS), ys)
        store(kept, at + _TANGENT_WEIGHTS, weights)
        store(kept, at + _INTERCEPT, level - _inner(weights, ys))
        for i in range(size):
            gamma = full(0.0)
            for j in range(N_TERMS):
                gamma += shape[q, j, i] * (weights[j] - load(own, _WEIGHTS + j))
            store(kept, at + _GAMMA + i, gamma)
    for q in range(n_bends):
        own, at = fit[q], q * rows
        along = load(own, _U_SLOPE)
        for other in range(n_bends):
            shift = load(kept, other * rows + _INTERCEPT) + load(fit[other], _LEVEL)
            along -= load(own, _U_CURVATURE + other) * shift
        store(kept, at + _ALONG, along)
        shift = load(kept, at + _INTERCEPT) + load(own, _LEVEL)
        for i in range(size):
            t = stiff = load(own, stiff_at + i)
            for other in range(n_bends):
                t += load(own, _U_CURVATURE + other) * load(kept, other * rows + _GAMMA + i)
            store(kept, at + _GAMMA + size + i, t)
            add_to(slope, i, along * load(kept, at + _GAMMA + i) - shift * stiff)
        for i in range(size):
            if shape[q, N_TERMS, i] != 0:
                gamma = load(kept, at + _GAMMA + i)
                for j in range(size):
                    half = (
                        0.5 * gamma * (load(own, stiff_at + j) + load(kept, at + _GAMMA + size + j))
                    )
                    add_to(
                        curvature, triangle(max(i, j)) + min(i, j), half + half if i == j else half
                    )


@routine
def bend(shape: Floats, fit: Floats, kept: Floats, straight: Floats, theta: Floats) -> None:
    """Apply what the tangent leaves of each bend."""
    size = shape.shape[2]
    for i in range(size):
        store(theta, i, load(straight, i))
    for q in range(len(shape)):
        at = q * kept_rows(size)
        for j in range(N_TERMS):
            store(kept, at + _Y + j, _project(shape[q, j], straight))
        ys = load_many(kept, at + _Y, N_TERMS)
        tangent = load(kept, at + _INTERCEPT) + _inner(
            load_many(kept, at + _TANGENT_WEIGHTS, N_TERMS), ys
        )
        rest = _softmax(load_many(fit[q], _OMEGA, N_TERMS), ys)[0] - tangent
        for i in range(size):
            add_to(theta, i, -shape[q, N_TERMS, i] * rest)


@routine
def pull_back_bend(shape: Floats, fit: Floats, kept: Floats, gradient: Floats) -> None:
    size = shape.shape[2]
    for q in range(len(shape)):
        at = q * kept_rows(size)
        by_rest = -_project(shape[q, N_TERMS], gradient)
        store(kept, at + _BY_REST, by_rest)
        weights = _softmax(load_many(fit[q], _OMEGA, N_TERMS), load_many(kept, at + _Y, N_TERMS))[1]
        for j in range(N_TERMS):
            by_y = by_rest * (weights[j] - load(kept, at + _TANGENT_WEIGHTS + j))
            for i in range(size):
                add_to(gradient, i, shape[q, j, i] * by_y)


@routine
def pull_back_tangent(shape: Floats, fit: Floats, kept: Floats, adjoints: Any) -> None:
    """Add to the gradient by the group's mean, from those by the curvature and the slope."""
    by_mean, by_slope, by_curvature, by_weights = adjoints
    n_bends, size = len(shape), shape.shape[2]
    for q in range(n_bends):
        at = q * kept_rows(size)
        t_at, by_rest = at + _GAMMA + size, load(kept, at + _BY_REST)
        by_intercept = -by_rest
        for i in range(size):
            by_intercept -= load(by_slope, i) * load(kept, t_at + i)
        for j in range(N_TERMS):
            y, tangent_y = load(kept, at + _Y + j), load(kept, at + _TANGENT_Y + j)
            store(by_weights, j, -by_rest * y - by_intercept * tangent_y)
        for i in range(size):
            if shape[q, N_TERMS, i] != 0:
                by_gamma = load(by_slope, i) * load(kept, at + _ALONG)
                for j in range(size):
                    part = load(by_curvature, triangle(max(i, j)) + min(i, j)) * load(
                        kept, t_at + j
                    )
                    by_gamma += part + part if i == j else part
                for j in range(N_TERMS):
                    add_to(by_weights, j, shape[q, j, i] * by_gamma)
        weights = load_many(kept, at + _TANGENT_WEIGHTS, N_TERMS)
        average = _inner(weights, load_many(by_weights, 0, N_TERMS))
        for j in range(N_TERMS):
            by_y = weights[j] * (load(by_weights, j) - average)
            for i in range(size):
                add_to(by_mean, i, by_y * load(fit[q], _U_CURVATURE + n_bends + (j + 1) * size + i))
