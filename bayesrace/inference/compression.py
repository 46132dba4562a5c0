"""Replace trials by Gauss rules, so that a gradient costs the same for any number of them.

A *stratum* is a condition's trials with one response. The sum over it is an integral against their
empirical distribution, which a few weighted pseudo-trials give almost exactly. How many is chosen
from each stratum's measured error, and every fit then checks the total against the real trials.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.quadrature import gauss_rules, recurrences

ORDERS = (3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 32, 48)
EXACT = np.iinfo(np.int64).max
# A smaller saving is not worth the risk of having to sample again.
_MOST_KEPT = 0.7
_SLOW = 6


class _Points(NamedTuple):
    rt: Floats
    weight: Floats
    stratum: Indices

    def within(self, chosen: np.ndarray) -> "_Points":
        return _Points(*(field[chosen[self.stratum]] for field in self))


class Compressor:
    """Builds likelihoods in which each stratum has a chosen number of points.

    The rules are in 1/rt, in which a race's log density is nearly a polynomial.
    """

    def __init__(self, exact: Likelihood) -> None:
        self.exact = exact
        # Very slow trials, whose density is far from a polynomial near 1/rt = 0, get strata apart.
        typical = pd.Series(exact.rt).groupby(exact.condition).transform("median").to_numpy()
        key = (exact.condition * (exact.case.max() + 1) + exact.case) * 2 + (
            exact.rt > _SLOW * typical
        )
        _, self._first, self._stratum, self.sizes = np.unique(
            key, return_index=True, return_inverse=True, return_counts=True
        )
        self._trials = _Points(exact.rt, exact.weight, self._stratum)
        self._rules: dict[int, _Points] = {}

    def uniform(self, order: int) -> Indices:
        return np.full(len(self.sizes), order)

    def likelihood(self, orders: Indices) -> Likelihood:
        """Strata that have no more trials than their order keep them."""
        shortened = self.sizes > orders
        parts = [self._trials.within(~shortened)]
        parts += [self._rule(int(m)).within(orders == m) for m in np.unique(orders[shortened])]
        return self._likelihood_of(_Points(*map(np.concatenate, zip(*parts, strict=True))))

    def choose(self, values: Floats, tolerance: float) -> Indices:
        """The fewest points that keep the total error's SD, over these values, near `tolerance`."""
        exact, orders = self._stratum_sums(self._trials, values), self.uniform(EXACT)
        allowed = tolerance / np.sqrt(1 + np.count_nonzero(self.sizes > ORDERS[0]))
        for order in ORDERS:
            unsettled = (orders == EXACT) & (self.sizes > order)
            if not unsettled.any():
                break
            candidate = self._rule(order).within(unsettled)
            with np.errstate(invalid="ignore"):
                error = (self._stratum_sums(candidate, values) - exact).std(axis=0)
            orders[unsettled & (error <= allowed)] = order
        worthwhile = np.minimum(orders, self.sizes).sum() < _MOST_KEPT * self.sizes.sum()
        return orders if worthwhile else self.uniform(EXACT)

    def errors(self, approximate: Likelihood, values: Floats) -> Floats:
        """The error in the total log-likelihood at each draw of the values."""
        return np.array([approximate.total(row) - self.exact.total(row) for row in values])

    def _likelihood_of(self, points: _Points) -> Likelihood:
        like = self._first[points.stratum]
        condition, case = self.exact.condition[like], self.exact.case[like]
        return replace(
            self.exact, condition=condition, case=case, rt=points.rt, weight=points.weight
        )

    def _stratum_sums(self, points: _Points, values: Floats) -> Floats:
        likelihood = self._likelihood_of(points)
        terms = (points.weight * likelihood.pointwise(row) for row in values)
        return np.array([np.bincount(points.stratum, row, len(self.sizes)) for row in terms])

    @cached_property
    def _bands(self) -> Floats:
        rates = 1 / self.exact.rt[np.argsort(self._stratum, kind="stable")]
        large = self.sizes > ORDERS[0]
        return recurrences(rates[np.repeat(large, self.sizes)], self.sizes[large], ORDERS[-1])

    def _rule(self, order: int) -> _Points:
        """The nodes of every stratum that has more trials than this."""
        if order not in self._rules:
            strata = np.flatnonzero(self.sizes > order)
            bands = self._bands[self.sizes[self.sizes > ORDERS[0]] > order]
            rates, weights = gauss_rules(bands, order)
            row, column = np.nonzero(weights > 1e-18)
            with np.errstate(divide="ignore"):
                rt = 1 / np.abs(rates[row, column])
            self._rules[order] = _Points(
                rt, weights[row, column] * self.sizes[strata[row]], strata[row]
            )
        return self._rules[order]
