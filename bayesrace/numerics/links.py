"""Links between coefficients and parameter values on their natural scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.compilation import INDEX_MATRIX, INDEX_VECTOR, VECTOR, allocating


class LinkFunctions(NamedTuple):
    forward: Callable[[Any], Any]
    inverse: Callable[[Any], Any]
    # The inverse's slope, from its value.
    slope: Callable[[Any], Any]
    ends: tuple[float, float]


def _logit(probability: Any) -> Any:
    # A probability that has rounded to 1 must still give a finite coefficient.
    return special.logit(np.minimum(probability, 1 - np.finfo(float).epsneg))


def _atanh(correlation: Any) -> Any:
    return np.arctanh(np.clip(correlation, *np.nextafter([-1.0, 1.0], 0)))


LINKS = {
    "identity": LinkFunctions(np.positive, np.positive, np.ones_like, (-math.inf, math.inf)),
    "log": LinkFunctions(np.log, np.exp, np.positive, (0, math.inf)),
    "logit": LinkFunctions(_logit, special.expit, lambda x: x * (1 - x), (0, 1)),
    "atanh": LinkFunctions(_atanh, np.tanh, lambda x: 1 - x * x, (-1, 1)),
}
IDENTITY, LOG, LOGIT, ATANH, FIXED = range(5)

# A sparse matrix inside a kernel: the (row, column) of each entry, and the entries.
SPARSE_TYPES = (INDEX_MATRIX, VECTOR)
VALUE_MAP_TYPES = (*SPARSE_TYPES, INDEX_VECTOR, VECTOR)


def as_entries(matrix: Any) -> tuple[Indices, Floats]:
    entries = sparse.coo_array(matrix)
    # Column by column, neighbouring entries add to different rows and need not wait for each other.
    order = np.argsort(entries.col, kind="stable")
    return np.column_stack(entries.coords).astype(np.int64)[order], entries.data[order]


@dataclass(frozen=True)
class ValueMap:
    """Each value is a constant, plus an inverse link of `matrix @ coefficients` if not fixed."""

    matrix: sparse.csr_array
    links: Indices
    constants: Floats

    def __call__(self, coefficients: Floats) -> Floats:
        """Values by draw, from coefficients by draw (with any further axes flattened)."""
        values = np.ascontiguousarray(
            (self.matrix @ coefficients.reshape(len(coefficients), -1).T).T
        )
        for code, link in enumerate(LINKS.values()):
            values[:, self.links == code] = link.inverse(values[:, self.links == code])
        return values + self.constants

    @cached_property
    def arrays(self) -> tuple[Any, ...]:
        """The same map as a kernel takes it."""
        return (*as_entries(self.matrix), self.links.astype(np.int64), self.constants)


@allocating
def multiply(
    places: Indices, entries: Floats, vector: Floats, size: int, transposed: bool
) -> Floats:
    product = np.zeros(size)
    for i in range(len(entries)):
        row, column = np.uint64(places[i, int(transposed)]), np.uint64(places[i, 1 - transposed])
        product[row] += entries[i] * vector[column]
    return product


@allocating
def invert_links(values: Floats, links: Indices, constants: Floats) -> Floats:
    """Move `values` to the natural scale in place, and return the slope of each."""
    slopes = np.ones(len(values))
    for i in range(len(values)):
        if links[i] == LOG:
            values[i] = slopes[i] = math.exp(values[i])
        elif links[i] == LOGIT:
            values[i] = 1 / (1 + math.exp(-values[i]))
            slopes[i] = values[i] * (1 - values[i])
        elif links[i] == ATANH:
            values[i] = math.tanh(values[i])
            slopes[i] = 1 - values[i] * values[i]
        values[i] += constants[i]
    return slopes
