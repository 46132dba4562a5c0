"""Gauss rules for an empirical distribution: a few weighted points that stand for many."""

import math
from functools import cache

import numpy as np

from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.compilation import INDEX_VECTOR, VECTOR, Kernel, allocating


@allocating
def _lanczos(points: Floats, ends: Indices, order: int) -> Floats:
    bands = np.zeros((len(ends), 2, order))
    for cell in range(len(ends)):
        x = points[ends[cell - 1] if cell else 0 : ends[cell]]
        basis = np.zeros((order + 1, len(x)))
        for i in range(len(x)):
            basis[0, i] = 1 / math.sqrt(len(x))
        for k in range(min(order, len(x))):
            vector = basis[k + 1]
            for i in range(len(x)):
                vector[i] = x[i] * basis[k, i]
            before = math.sqrt(np.dot(vector, vector))
            bands[cell, 0, k] = np.dot(vector, basis[k])
            # An outlier converges at once, and then spoils orthogonality unless this is done twice.
            for _ in range(2):
                overlap = np.dot(np.dot(basis[: k + 1], vector), basis[: k + 1])
                for i in range(len(x)):
                    vector[i] -= overlap[i]
            length = math.sqrt(np.dot(vector, vector))
            if length <= 1e-12 * before:
                break
            bands[cell, 1, k] = length
            for i in range(len(x)):
                vector[i] /= length
    return bands


@cache
def lanczos_kernel() -> Kernel:
    return Kernel("lanczos", lambda: _lanczos, (VECTOR, INDEX_VECTOR, INDEX_VECTOR.dtype))


def recurrences(points: Floats, sizes: Indices, order: int) -> Floats:
    """The two bands of each cell's Jacobi matrix, for points that are sorted into cells."""
    return lanczos_kernel()(points, np.cumsum(sizes), order)


def gauss_rules(bands: Floats, order: int) -> tuple[Floats, Floats]:
    """Each cell's nodes and weights, by Golub & Welsch (1969).

    Weights sum to 1. If a cell has fewer distinct points than `order`, the spare weights are 0.
    """
    matrices = np.zeros((len(bands), order, order))
    index = np.arange(order)
    matrices[:, index, index] = bands[:, 0, :order]
    matrices[:, index[1:], index[:-1]] = bands[:, 1, : order - 1]
    nodes, vectors = np.linalg.eigh(matrices)
    return nodes, vectors[:, 0] ** 2
