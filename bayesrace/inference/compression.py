"""Replace each cell's trials by a Gauss rule, so that a gradient costs the same for any number.

The sum over a cell's trials is an integral against their empirical distribution, which a few
weighted pseudo-trials give almost exactly. How many is chosen from the measured error, cell by
cell, and every fit then checks the total against the real trials on its own draws.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.packing import Floats, Indices
from bayesrace.numerics.quadrature import gauss_rules, recurrences

ORDERS = (3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 32, 48)
EXACT = np.iinfo(np.int64).max
# Rules are built in 1/(rt + _SHIFT), in which a race's log density is nearly a polynomial.
_SHIFT = 0.0


class Compressor:
    """Builds likelihoods in which each cell has a chosen number of points."""

    def __init__(self, exact: Likelihood) -> None:
        self.exact = exact
        self._key_base = exact.case.max() + 1
        self._keys, self._cell, self.sizes = np.unique(
            self._key(exact), return_inverse=True, return_counts=True
        )
        self._rules: dict[int, tuple[Floats, Floats, Indices]] = {}

    def uniform(self, order: int) -> Indices:
        return np.full(len(self.sizes), order)

    def likelihood(self, orders: Indices) -> Likelihood:
        """Cells that have no more trials than their order keep them."""
        shortened = self.sizes > orders
        kept = ~shortened[self._cell]
        parts = [(self.exact.rt[kept], self.exact.weight[kept], self._cell[kept])]
        for order in np.unique(orders[shortened]):
            rt, weight, cell = self._rule(int(order))
            chosen = orders[cell] == order
            parts.append((rt[chosen], weight[chosen], cell[chosen]))
        rt, weight, cell = map(np.concatenate, zip(*parts, strict=True))
        condition, case = np.divmod(self._keys[cell], self._key_base)
        return replace(self.exact, condition=condition, case=case, rt=rt, weight=weight)

    def choose(self, values: Floats, tolerance: float) -> Indices:
        """Few points, for a total error whose SD over these draws of the values is about `tolerance`."""
        exact = self._cell_sums(self.exact, values)
        orders, suspect = self.uniform(EXACT), np.ones(len(self.sizes), dtype=bool)
        allowed = tolerance / np.sqrt(max(np.sum(self.sizes > ORDERS[0]), 1))
        for order in ORDERS:
            open_cells = (orders == EXACT) & (self.sizes > order)
            if not open_cells.any():
                break
            # Settled cells are left out of the evaluation.
            rt, weight, cell = (
                array[open_cells[self._rule(order)[2]]] for array in self._rule(order)
            )
            condition, case = np.divmod(self._keys[cell], self._key_base)
            trial = replace(self.exact, condition=condition, case=case, rt=rt, weight=weight)
            with np.errstate(invalid="ignore"):
                error = (self._cell_sums(trial, values) - exact).std(axis=0)
            orders[open_cells & (error <= allowed)] = order
        return orders

    def errors(self, approximate: Likelihood, values: Floats) -> Floats:
        """The error in the total log-likelihood at each draw of the values."""
        with np.errstate(invalid="ignore"):
            return np.array([approximate.total(row) for row in values]) - [
                self.exact.total(row) for row in values
            ]

    def _key(self, likelihood: Likelihood) -> Indices:
        return likelihood.condition * self._key_base + likelihood.case

    def _cell_sums(self, likelihood: Likelihood, values: Floats) -> Floats:
        cell = np.searchsorted(self._keys, self._key(likelihood))
        terms = (likelihood.weight * likelihood.pointwise(row) for row in values)
        return np.array([np.bincount(cell, row, len(self.sizes)) for row in terms])

    @cached_property
    def _bands(self) -> Floats:
        points = 1 / (self.exact.rt[np.argsort(self._cell, kind="stable")] + _SHIFT)
        large = self.sizes > ORDERS[0]
        return recurrences(points[np.repeat(large, self.sizes)], self.sizes[large], ORDERS[-1])

    def _rule(self, order: int) -> tuple[Floats, Floats, Indices]:
        """The RT, weight and cell of the nodes, for all cells with more trials than that."""
        if order not in self._rules:
            cells = np.flatnonzero(self.sizes > order)
            nodes, weights = gauss_rules(
                self._bands[self.sizes[self.sizes > ORDERS[0]] > order], order
            )
            row, column = np.nonzero(weights > 1e-18)
            with np.errstate(divide="ignore"):
                rt = 1 / np.maximum(nodes[row, column], 0) - _SHIFT
            self._rules[order] = rt, weights[row, column] * self.sizes[cells[row]], cells[row]
        return self._rules[order]
