"""Kernels over participants' coefficients: their likelihood, and their density given the group."""

from functools import cache
from typing import Any

import numpy as np

from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.bending import (
    N_TERMS,
    bend,
    kept_rows,
    linearise,
    pull_back_bend,
    pull_back_tangent,
)
from bayesrace.numerics.compilation import (
    CUBE,
    INDEX_VECTOR,
    VECTOR,
    Kernel,
    allocating,
    inline,
    renamed,
    routine,
)
from bayesrace.numerics.covariance import correlations, precision_of, pull_back_precision
from bayesrace.numerics.kernel import PROBLEM_TYPES, likelihood_kernel
from bayesrace.numerics.lanes import WIDTH, load, store, total, where
from bayesrace.numerics.links import SPARSE_TYPES, VALUE_MAP_TYPES, invert_links, multiply
from bayesrace.numerics.special import scratch
from bayesrace.numerics.taper import TAPER_TYPES, add_taper
from bayesrace.numerics.whitening import (
    add_by_precision,
    add_group_density,
    place,
    pull_back_place,
    triangle,
)

# A value map's arrays, a taper's, and then a likelihood's problem.
DATA_TYPES = (*VALUE_MAP_TYPES, *TAPER_TYPES, *PROBLEM_TYPES)
# The group map; the mean and SD that apply when there is no group; each coefficient's term; the
# curvature and slope of `whitening`; and the shape and fit of `bending`. See `in_lanes`.
GROUP_TYPES = (*SPARSE_TYPES, VECTOR, VECTOR, INDEX_VECTOR, CUBE, CUBE, CUBE, CUBE.copy(ndim=4))
_N_GROUP_ARRAYS = len(GROUP_TYPES)


def in_lanes(by_participant: Floats) -> Floats:
    """From (participant, ...) to (batch, ..., lane). Spare lanes repeat the first participants."""
    batches = -(-len(by_participant) // WIDTH)
    lanes = np.arange(batches * WIDTH).reshape(batches, WIDTH) % len(by_participant)
    return np.ascontiguousarray(np.moveaxis(by_participant[lanes], 1, -1))


@inline
def _to_lanes(flat: Floats, batch: int, size: int, lanes: Floats) -> None:
    for lane in range(WIDTH):
        first = (batch * WIDTH + lane) * size
        for i in range(size):
            lanes[np.uint64(i * WIDTH + lane)] = (
                flat[np.uint64(first + i)] if first < len(flat) else 0.0
            )


@inline
def _from_lanes(lanes: Floats, batch: int, size: int, flat: Floats) -> None:
    for lane in range(min(WIDTH, len(flat) // size - batch * WIDTH)):
        for i in range(size):
            flat[np.uint64((batch * WIDTH + lane) * size + i)] = lanes[np.uint64(i * WIDTH + lane)]


@inline
def _copy(source: Floats, target: Floats) -> None:
    for row in range(len(source)):
        store(target, row, load(source, row))


@routine
def _place_all(
    mean: Floats, z: Floats, group: Any, guide: Any, memory: Any, theta: Floats
) -> float:
    """Fill in every participant's θ, and return the log Jacobian."""
    precision, dense, real = group
    curvature, slope, shape, fit = guide
    factors, vectors, kept = memory
    size, log_jacobian = len(precision), 0.0
    for batch in range(len(slope)):
        own_mean, own_theta = vectors[batch, 0], vectors[batch, 1]
        state = factors[batch], vectors[batch, 2], vectors[batch, 3]
        _to_lanes(mean, batch, size, own_mean)
        _copy(curvature[batch], state[0])
        _copy(slope[batch], state[1])
        _to_lanes(z, batch, size, state[2])
        linearise(shape, fit[batch], kept[batch], own_mean, state[0], state[1])
        by_lane = place(precision, dense, own_mean, state)
        log_jacobian += total(where(load(real, batch) != 0.0, by_lane, 0.0))
        bend(shape, fit[batch], kept[batch], state[2], own_theta)
        _from_lanes(own_theta, batch, size, theta)
    return log_jacobian


@routine
def _pull_back_all(group: Any, guide: Any, memory: Any, work: Any, gradients: Any) -> float:
    """From the likelihood's gradient in `by_z`, fill in all three. Returns the group's exponent."""
    precision, dense, real = group
    shape, fit = guide[2], guide[3]
    factors, vectors, kept = memory
    by_own_z, by_own_mean, by_slope, by_curvature, deviation, spare = work
    by_z, by_mean, by_precision = gradients
    size, exponent = len(precision), 0.0
    for batch in range(len(factors)):
        own_mean, lanes = vectors[batch, 0], load(real, batch)
        state = factors[batch], vectors[batch, 2], vectors[batch, 3]
        _to_lanes(by_z, batch, size, by_own_z)
        for i in range(size):
            store(deviation, i, load(vectors[batch, 1], i) - load(own_mean, i))
        by_lane = add_group_density(precision, dense, deviation, by_own_z, by_own_mean)
        exponent += total(where(lanes != 0.0, by_lane, 0.0))
        pull_back_bend(shape, fit[batch], kept[batch], by_own_z)
        pull_back_place(precision, dense, state, (by_own_z, by_own_mean, by_slope, by_curvature))
        pull_back_tangent(
            shape, fit[batch], kept[batch], (by_own_mean, by_slope, by_curvature, spare)
        )
        add_by_precision(lanes, dense, (own_mean, deviation, by_slope, by_curvature), by_precision)
        _from_lanes(by_own_z, batch, size, by_z)
        _from_lanes(by_own_mean, batch, size, by_mean)
    return exponent


def _likelihood(*args: Any) -> Any:
    """Stands for a linked kernel, which is loaded only when it is needed."""


def _by_coefficients(theta: Floats, *data: Any) -> tuple[float, Floats]:
    places, entries, links, constants, sigma, eta = data[:6]
    values = multiply(places, entries, theta, len(links), False)
    slopes = invert_links(values, links, constants)
    summed, by_value, _ = _likelihood(values, True, False, *data[6:])
    summed += add_taper(values, sigma, eta, by_value)
    for i in range(len(slopes)):
        by_value[i] *= slopes[i]
    return summed, multiply(places, entries, by_value, len(theta), True)


def _given_group(
    group_mean: Floats, group_sd: Floats, partial: Floats, z: Floats, *arrays: Any
) -> tuple[Any, ...]:
    places, entries, own_mean, own_sd, term, curvature, slope, shape, fit = arrays[:_N_GROUP_ARRAYS]
    size, batches = len(term), len(slope)
    count = len(z) // size
    mean, sd = multiply(places, entries, group_mean, len(z), False), own_sd.copy()
    real = np.zeros(batches * WIDTH)
    for participant in range(count):
        real[participant] = 1.0
        for i in range(size):
            mean[participant * size + i] += own_mean[i]
    for i in range(size if len(group_sd) else 0):
        sd[i] = group_sd[term[i]]
    forward = precision_of(sd, partial)

    group, guide = (forward[0], len(partial) > 0, real), (curvature, slope, shape, fit)
    memory = (
        scratch(batches * triangle(size)).reshape(batches, -1),
        scratch(batches * 4 * size).reshape(batches, 4, -1),
        scratch(batches * (1 + len(shape) * kept_rows(size))).reshape(batches, -1),
    )
    theta = np.empty(len(z))
    density = count * forward[1] + _place_all(mean, z, group, guide, memory, theta)
    summed, by_z = _likelihood(theta, *arrays[_N_GROUP_ARRAYS:])

    vectors = scratch(size), scratch(size), scratch(size)
    work = (*vectors, scratch(triangle(size)), scratch(size), scratch(N_TERMS))
    by_mean, by_precision = np.empty(len(z)), np.zeros((size, size))
    density += _pull_back_all(group, guide, memory, work, (by_z, by_mean, by_precision))
    by_sd, by_partial = pull_back_precision(sd, partial, forward, by_precision, count)
    by_group_sd = np.zeros(len(group_sd))
    for i in range(size if len(group_sd) else 0):
        by_group_sd[term[i]] += by_sd[i]
    by_group_mean = multiply(places, entries, by_mean, len(group_mean), True)
    return (
        density + summed,
        by_group_mean,
        by_group_sd,
        by_partial,
        by_z,
        correlations(forward[2]),
        theta,
    )


def _over(inner: Kernel, name: str, function: Any, types: tuple[Any, ...]) -> Kernel:
    return Kernel(
        name, lambda: allocating(renamed(function, name, _likelihood=inner.linked)), types
    )


@cache
def coefficient_kernel() -> Kernel:
    """`(flat coefficients, *data) -> (log of the likelihood times the taper, gradient)`."""
    return _over(likelihood_kernel(), "coefficients", _by_coefficients, (VECTOR, *DATA_TYPES))


@cache
def participant_kernel() -> Kernel:
    """`(group mean, group SD, partial correlations, z, *group, *data)`.

    Returns the density, its four gradients, the correlations and θ. The density is that of
    the whitened participants z and their data, up to a constant.
    """
    types = (VECTOR, VECTOR, VECTOR, VECTOR, *GROUP_TYPES, *DATA_TYPES)
    return _over(coefficient_kernel(), "participants", _given_group, types)
