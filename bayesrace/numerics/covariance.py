"""The group's precision from its SDs and canonical partial correlations, and the gradient."""

import math

import numpy as np

from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import allocating


@allocating
def correlation_factor(partial: Floats, size: int) -> Floats:
    """The Cholesky factor, from partial correlations ordered as `np.tril_indices(size, -1)`."""
    factor = np.zeros((size, size))
    at = 0
    for i in range(size):
        remaining = 1.0
        for j in range(i):
            factor[i, j] = partial[at] * remaining
            remaining *= math.sqrt(1 - partial[at] ** 2)
            at += 1
        factor[i, i] = remaining
    return factor


@allocating
def correlations(factor: Floats) -> Floats:
    """The correlations below the diagonal, in the same order."""
    size = len(factor)
    found = np.empty(size * (size - 1) // 2)
    if size:
        matrix = np.dot(factor, factor.T)
        for i in range(size):
            for j in range(i):
                found[i * (i - 1) // 2 + j] = matrix[i, j]
    return found


@allocating
def precision_of(sd: Floats, partial: Floats) -> tuple[Floats, float, Floats, Floats]:
    """The precision, half its log determinant, and the correlation's factor with its inverse."""
    size = len(sd)
    half_log_determinant = 0.0
    if len(partial) == 0:
        precision = np.zeros((size, size))
        for i in range(size):
            precision[i, i] = 1 / sd[i] ** 2
            half_log_determinant -= math.log(sd[i])
        return precision, half_log_determinant, np.zeros((0, 0)), np.zeros((0, 0))
    factor, inverse = correlation_factor(partial, size), np.zeros((size, size))
    for i in range(size):
        inverse[i, i] = per_diagonal = 1 / factor[i, i]
        for k in range(i):
            weight = factor[i, k] * per_diagonal
            for j in range(k + 1):
                inverse[i, j] -= weight * inverse[k, j]
        half_log_determinant -= math.log(sd[i] * factor[i, i])
    precision = np.dot(inverse.T, inverse)
    for i in range(size):
        for j in range(size):
            precision[i, j] /= sd[i] * sd[j]
    return precision, half_log_determinant, factor, inverse


@allocating
def pull_back_precision(
    sd: Floats,
    partial: Floats,
    forward: tuple[Floats, float, Floats, Floats],
    by_precision: Floats,
    count: int,
) -> tuple[Floats, Floats]:
    """Gradients by SD and partial correlation, adding `count` times half the log determinant's.

    `by_precision` is symmetric, and is overwritten.
    """
    precision, _, factor, inverse = forward
    size = len(sd)
    by_sd, by_partial = np.empty(size), np.empty(len(partial))
    for i in range(size):
        stretch = 0.0
        for j in range(size):
            stretch += by_precision[i, j] * precision[i, j]
            by_precision[i, j] /= sd[i] * sd[j]
        by_sd[i] = -(2 * stretch + count) / sd[i]
    if len(partial):
        by_factor = np.dot(np.dot(np.dot(inverse.T, inverse), by_precision), inverse.T)
        for i in range(size):
            later = -2 * by_factor[i, i] * factor[i, i] - count
            remaining = factor[i, i]
            for j in range(i - 1, -1, -1):
                at = i * (i - 1) // 2 + j
                unexplained = 1 - partial[at] ** 2
                remaining /= math.sqrt(unexplained)
                by_partial[at] = (
                    -2 * by_factor[i, j] * remaining - later * partial[at] / unexplained
                )
                later -= 2 * by_factor[i, j] * factor[i, j]
    return by_sd, by_partial
