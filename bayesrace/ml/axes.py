"""The coordinates in which the search moves one participant's values of one parameter.

A link puts A = 0 and p = 1 infinitely far away, and maxima often lie there. So where a formula
leaves each cell free, the search moves the cells themselves, on a scale that reaches its ends.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import linalg, special

from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.links import LINKS
from bayesrace.numerics.parameters import Parameter

# The search takes these for infinity, and for 0 in a parameter that cannot be 0.
LARGEST, SMALLEST = 1e3, 1e-4
# Stands for 0 on a link's scale, and changes no likelihood.
NEGLIGIBLE = 1e-30
# Nearer to its end than this, a scale is linear and no longer logarithmic.
_LOG_PAD, _LOGIT_PAD = 0.1, 0.02
# Stands for a perfect correlation.
_STRONGEST = 0.9999
_LARGEST_COEFFICIENT = 100.0
_RANK_TOLERANCE = 1e-9


def to_link(parameter: Parameter, values: Floats) -> Floats:
    """Finite even on a boundary."""
    link = LINKS[parameter.link]
    return link.forward(np.maximum(values, NEGLIGIBLE) if link.ends[0] == 0 else values)


def row_space(rows: Floats) -> Floats:
    """Orthonormal columns for the combinations of coefficients that these rows determine."""
    return linalg.orth(rows.T, _RANK_TOLERANCE)


def determined(rows: Floats, space: Floats) -> np.ndarray:
    """Whether each row lies in a `row_space`."""
    return np.abs(rows - rows @ space @ space.T).max(axis=1, initial=0) < 1e-6


class Axes(ABC):
    """`rows @ coefficients` are the parameter's link-scale values, at `places` among all values.

    Attributes
    ----------
    loadings
        By value and coordinate: how the coordinates make up each value.
    lower, upper
        The limits of every coordinate.
    closed
        Whether each of the two is a value that the parameter can take.
    """

    loadings: Floats
    lower: float
    upper: float
    closed: tuple[bool, bool]

    def __init__(self, parameter: Parameter, places: Indices, rows: Floats) -> None:
        self.parameter, self.places, self.rows = parameter, places, rows

    @staticmethod
    def of(parameter: Parameter, places: Indices, rows: Floats) -> "Axes":
        cell = np.unique(rows.round(9) + 0.0, axis=0, return_inverse=True)[1]
        if row_space(rows).shape[1] == cell.max() + 1:
            return CellAxes(parameter, places, rows, cell)
        return CoefficientAxes(parameter, places, rows)

    @property
    def size(self) -> int:
        return self.loadings.shape[1]

    @abstractmethod
    def values(self, x: Floats) -> tuple[Floats, Floats]:
        """By point and value: the natural value, and its slope in `x @ loadings.T`."""

    @abstractmethod
    def locate(self, values: Floats) -> Floats:
        """The coordinates that come nearest to these values."""

    @abstractmethod
    def linked(self, x: Floats) -> Floats:
        """The coordinates on the link's scale."""


class CellAxes(Axes):
    """A coordinate per cell."""

    def __init__(self, parameter: Parameter, places: Indices, rows: Floats, cell: Indices) -> None:
        super().__init__(parameter, places, rows)
        self.loadings = np.eye(cell.max() + 1)[cell]
        self._cell, self._first = cell, np.unique(cell, return_index=True)[1]
        self._ends = {
            "identity": (-LARGEST, LARGEST),
            "log": (0.0 if parameter.may_be_zero else SMALLEST, LARGEST),
            "logit": (0.0, 1.0),
            "atanh": (-_STRONGEST, _STRONGEST),
        }[parameter.link]
        self.lower, self.upper = self._stretch(np.array(self._ends))
        self.closed = parameter.link != "identity", parameter.link in ("logit", "atanh")

    def values(self, x: Floats) -> tuple[Floats, Floats]:
        return self._shrink(x[:, self._cell])

    def locate(self, values: Floats) -> Floats:
        return self._stretch(values[self._first])

    def linked(self, x: Floats) -> Floats:
        ends = [x <= self.lower, x >= self.upper]
        return to_link(self.parameter, np.select(ends, self._ends, self._shrink(x)[0]))

    def _stretch(self, values: Floats) -> Floats:
        if self.parameter.link == "identity":
            # Logarithmic far from 0, which straightens the ridge along which v runs off with sv.
            return np.arcsinh(values)
        if self.parameter.link == "log":
            return np.log1p(values / _LOG_PAD)
        if self.parameter.link == "atanh":
            return np.arcsin(values)
        return special.logit((values + _LOGIT_PAD) / (1 + 2 * _LOGIT_PAD))

    def _shrink(self, x: Floats) -> tuple[Floats, Floats]:
        if self.parameter.link == "identity":
            return np.sinh(x), np.cosh(x)
        if self.parameter.link == "log":
            values = _LOG_PAD * np.expm1(x)
            return values, values + _LOG_PAD
        if self.parameter.link == "atanh":
            return np.sin(x), np.cos(x)
        share, width = special.expit(x), 1 + 2 * _LOGIT_PAD
        return (width * share - _LOGIT_PAD).clip(0, 1), width * share * (1 - share)


class CoefficientAxes(Axes):
    """For a formula that ties its cells together: the coefficients that the trials determine."""

    def __init__(self, parameter: Parameter, places: Indices, rows: Floats) -> None:
        super().__init__(parameter, places, rows)
        self.loadings = row_space(rows.T) * np.sqrt(len(rows))
        self.lower, self.upper = -_LARGEST_COEFFICIENT, _LARGEST_COEFFICIENT
        self.closed = False, False

    def values(self, x: Floats) -> tuple[Floats, Floats]:
        link = LINKS[self.parameter.link]
        values = link.inverse(x @ self.loadings.T)
        return values, link.slope(values)

    def locate(self, values: Floats) -> Floats:
        return to_link(self.parameter, values) @ self.loadings / len(values)

    def linked(self, x: Floats) -> Floats:
        return x
