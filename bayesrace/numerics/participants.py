"""Kernels over participants' coefficients: their likelihood, and their density given the group."""

from functools import cache
from typing import Any

import numpy as np

from bayesrace.numerics.compilation import (
    CUBE,
    INDEX_VECTOR,
    VECTOR,
    Kernel,
    allocating,
    inline,
    renamed,
)
from bayesrace.numerics.covariance import correlations, precision_of, pull_back_precision
from bayesrace.numerics.kernel import PROBLEM_TYPES, likelihood_kernel
from bayesrace.numerics.lanes import WIDTH, load, total, where
from bayesrace.numerics.links import SPARSE_TYPES, VALUE_MAP_TYPES, invert_links, multiply
from bayesrace.numerics.packing import Floats
from bayesrace.numerics.special import scratch
from bayesrace.numerics.whitening import place, pull_back, triangle

# A value map's arrays, and then a likelihood's problem.
DATA_TYPES = (*VALUE_MAP_TYPES, *PROBLEM_TYPES)
# The group map; the mean and SD that apply when there is no group; each coefficient's term; and
# the curvature and slope of `whitening`, as `in_lanes` lays them out.
GROUP_TYPES = (*SPARSE_TYPES, VECTOR, VECTOR, INDEX_VECTOR, CUBE, CUBE)
_N_GROUP_ARRAYS = len(GROUP_TYPES)


def in_lanes(by_participant: Floats) -> Floats:
    """From (participant, item) to (batch, item, lane), padded with zeros."""
    padded = np.pad(by_participant, ((0, -len(by_participant) % WIDTH), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, WIDTH, padded.shape[1]).transpose(0, 2, 1))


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


@allocating
def _state(memory: Floats, batch: int, size: int) -> tuple[Floats, ...]:
    """One batch's factor, mean, centre and θ."""
    first = batch * (triangle(size) + 3 * size) * WIDTH
    at, step = first + triangle(size) * WIDTH, size * WIDTH
    return memory[first:], memory[at:], memory[at + step :], memory[at + 2 * step :]


def _likelihood(*args: Any) -> Any:
    """Stands for a linked kernel, which depends on the accumulator."""


def _by_coefficients(theta: Floats, *data: Any) -> tuple[float, Floats]:
    places, entries, links, constants = data[:4]
    values = multiply(places, entries, theta, len(links), False)
    slopes = invert_links(values, links, constants)
    summed, by_value, _ = _likelihood(values, True, False, *data[4:])
    for i in range(len(slopes)):
        by_value[i] *= slopes[i]
    return summed, multiply(places, entries, by_value, len(theta), True)


def _given_group(
    group_mean: Floats, group_sd: Floats, partial: Floats, z: Floats, *arrays: Any
) -> tuple[Any, ...]:
    places, entries, own_mean, own_sd, term, curvature, slope = arrays[:_N_GROUP_ARRAYS]
    size, dense = len(term), len(partial) > 0
    count = len(z) // size
    mean, sd = multiply(places, entries, group_mean, len(z), False), own_sd.copy()
    for i in range(size):
        if len(group_sd):
            sd[i] = group_sd[term[i]]
        for participant in range(count):
            mean[participant * size + i] += own_mean[i]
    forward = precision_of(sd, partial)
    precision, density = forward[0], count * forward[1]

    memory, theta = scratch(len(slope) * (triangle(size) + 3 * size)), np.empty(len(z))
    real = np.zeros(len(slope) * WIDTH)
    for participant in range(count):
        real[participant] = 1.0
    for batch in range(len(slope)):
        state = _state(memory, batch, size)
        _to_lanes(mean, batch, size, state[1])
        _to_lanes(z, batch, size, state[3])
        log_jacobian = place(curvature[batch], slope[batch], precision, dense, state)
        density += total(where(load(real, batch) != 0.0, log_jacobian, 0.0))
        _from_lanes(state[3], batch, size, theta)

    summed, by_z = _likelihood(theta, *arrays[_N_GROUP_ARRAYS:])

    work = scratch(size), scratch(size), scratch(size), scratch(size), scratch(triangle(size))
    by_mean, by_precision = np.empty(len(z)), np.zeros((size, size))
    for batch in range(len(slope)):
        _to_lanes(by_z, batch, size, work[0])
        lanes = load(real, batch)
        exponent = pull_back(
            lanes, precision, dense, _state(memory, batch, size), work, by_precision
        )
        density += total(where(lanes != 0.0, exponent, 0.0))
        _from_lanes(work[0], batch, size, by_z)
        _from_lanes(work[1], batch, size, by_mean)
    for i in range(size):
        for j in range(i):
            by_precision[j, i] = by_precision[i, j]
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
def coefficient_kernel(accumulator: str) -> Kernel:
    """`(flat coefficients, *data) -> (log-likelihood, gradient)`."""
    name = f"coefficients_{accumulator}"
    return _over(likelihood_kernel(accumulator), name, _by_coefficients, (VECTOR, *DATA_TYPES))


@cache
def participant_kernel(accumulator: str) -> Kernel:
    """`(group mean, group SD, partial correlations, z, *group, *data) `.

    Returns the density, its four gradients, the correlations and θ. The density is that of
    the whitened participants z and their data, up to a constant.
    """
    types = (VECTOR, VECTOR, VECTOR, VECTOR, *GROUP_TYPES, *DATA_TYPES)
    return _over(
        coefficient_kernel(accumulator), f"participants_{accumulator}", _given_group, types
    )
