"""Which of a maximum's cells lie on a boundary, and which the trials leave undetermined."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bayesrace.design.design import Design
from bayesrace.ml.axes import Axes, CellAxes, determined, row_space
from bayesrace.ml.newton import Summit, derivatives
from bayesrace.ml.parts import Part
from bayesrace.ml.search import INDIFFERENT, moved, on_limit
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.links import LINKS
from bayesrace.numerics.parameters import EXTRA_NOISE

# A variance, on the search's logarithmic scales, beyond which the likelihood counts as flat.
_FLAT = 1e3
_LEAST_CURVATURE = 1e-9
# A coordinate that follows a runaway one at this rate, each relative to its own size, depends on
# where the search stopped that.
_FOLLOWS = 0.1
_NEAR_END = 0.01


class Solved(NamedTuple):
    """One part's result for one parameter, by coordinate."""

    axes: Axes
    linked: Floats
    boundary: np.ndarray
    covariance: Floats


class Cells(NamedTuple):
    """One participant's result for one parameter: coefficients, and then flags by reported cell."""

    coefficients: Floats
    estimable: np.ndarray
    boundary: np.ndarray
    identified: np.ndarray


def examine(part: Part, summit: Summit) -> Iterator[Solved]:
    x, limits = summit.x, (part.lower, part.upper)
    idle = np.array(
        [
            all(abs(part.height(moved(x, i, end)) - summit.height) < INDIFFERENT for end in limits)
            for i in range(len(x))
        ]
    )
    closed = np.repeat([axes.closed for axes in part.axes], [a.size for a in part.axes], axis=0)
    boundary = on_limit(part, x) & ~idle
    runaway = boundary & ~np.where(x <= part.lower, *closed.T)
    inside = ~boundary & ~idle
    # The floor of B or sv only stands in for 0, so it too can be all that holds the others.
    stopped = runaway | (boundary & ~_each(part, [a.parameter.may_be_zero for a in part.axes]))
    # A one-sided difference is too rough to tell what follows a stopped coordinate.
    curvature = derivatives(part, x, precise=True, unbounded=stopped)[1]
    curvature = np.nan_to_num(curvature, posinf=0, neginf=0)
    values, vectors = np.linalg.eigh(curvature[np.ix_(inside, inside)])
    covariance = np.zeros_like(curvature)
    covariance[np.ix_(inside, inside)] = (
        vectors / np.maximum(np.abs(values), _LEAST_CURVATURE)
    ) @ vectors.T
    units = _units(part, x, np.sqrt(np.diag(covariance)))
    shifts = np.abs(covariance @ curvature[:, stopped]) * units[stopped]
    follows = (shifts > _FOLLOWS * units[:, None]).any(axis=1)
    covariance += np.diag((idle | runaway | follows) / _LEAST_CURVATURE)
    boundary |= part.on_edge(x)
    for axes, span in zip(part.axes, part.spans, strict=True):
        yield Solved(axes, axes.linked(x[span]), boundary[span], covariance[span, span])


def _each(part: Part, by_parameter: list[bool]) -> np.ndarray:
    return np.repeat(by_parameter, [axes.size for axes in part.axes])


def _units(part: Part, x: Floats, error: Floats) -> Floats:
    """How far each coordinate moves to change its value by about its own size.

    The axes are linear near 0, where a fixed distance would miss values that collapse together.
    """
    units = np.ones(len(x))
    for axes, span in zip(part.axes, part.spans, strict=True):
        cells, link = isinstance(axes, CellAxes), axes.parameter.link
        if link == "identity":
            # A signed value may lie near 0 by chance, and then its error gives its size.
            size = np.maximum(np.abs(x[span]), error[span])
            units[span] = np.tanh(size) if cells else size
        elif link == "log" and cells:
            units[span] = -np.expm1(-x[span])
    return units


def gather(design: Design, name: str, solved: list[Solved]) -> Cells:
    """Join what a participant's parts found for one parameter."""
    parameter = design.free[name]
    basis = parameter.cell_basis
    rows = np.vstack([np.zeros((0, parameter.size)), *(each.axes.rows for each in solved)])
    inverse, first = np.linalg.pinv(rows, 1e-9), 0
    coefficients = np.zeros(parameter.size)
    variance, boundary = np.zeros(len(basis)), np.zeros(len(basis), dtype=bool)
    for axes, linked, on_boundary, covariance in solved:
        to_coefficients = inverse[:, first : first + len(axes.rows)] @ axes.loadings
        first += len(axes.rows)
        coefficients += to_coefficients @ linked
        weights = (basis @ to_coefficients).round(9)
        variance += np.vecdot(weights @ covariance, weights)
        if isinstance(axes, CellAxes) or axes.parameter == EXTRA_NOISE:
            boundary |= (weights[:, on_boundary] != 0).any(axis=1)
    estimable, identified = determined(basis, row_space(rows)), variance < _FLAT
    link = parameter.parameter.link
    if link != "identity" and not all(isinstance(each.axes, CellAxes) for each in solved):
        # Coefficients only ever approach a boundary, and the likelihood levels off as they do.
        values = LINKS[link].inverse(basis @ coefficients)
        near = (np.abs(values[:, None] - LINKS[link].ends) < _NEAR_END).any(axis=1)
        boundary |= near & ~identified
    return Cells(coefficients, estimable, boundary & estimable, identified & estimable)
