"""A test that ranks are uniform, with simultaneous bands for their ECDF.

It is that of Säilynoja, Bürkner and Vehtari (2022): the statistic is the smallest binomial tail
probability of the ECDF along a grid. Its null distribution is computed exactly.
"""

from bisect import bisect_right

import numpy as np
from scipy import stats

from bayesrace.numerics.arrays import Floats, Indices

GRID = np.linspace(0, 1, 101)[1:-1]
# Mirrored points of the grid have equal tails, up to this.
_ROUNDING = 1e-9
_SMALLEST_P = 1e-10


def counts_below(ranks: Floats) -> Indices:
    """The ECDF on the grid, times the number of ranks."""
    return np.searchsorted(np.sort(ranks), GRID, side="right")


class UniformityTest:
    """For `n` independent ranks between 0 and 1."""

    def __init__(self, n: int) -> None:
        self._counts = counts = np.arange(n + 1)
        binomial = stats.binom(n, GRID[:, None])
        self._tails = np.minimum(binomial.cdf(counts), binomial.sf(counts - 1))
        self._step = np.trim_zeros(stats.poisson.pmf(counts, n * GRID[0]), "b")

    def p_value(self, ranks: Floats) -> float:
        return self._chance_of_reaching(
            self._tails[np.arange(len(GRID)), counts_below(ranks)].min()
        )

    def band(self, alpha: float) -> tuple[Indices, Indices]:
        """The least and greatest counts along the grid that give a p-value above alpha."""
        levels = np.unique(self._tails)
        first = bisect_right(levels, alpha, key=self._chance_of_reaching)
        inside = self._tails >= levels[first] * (1 - _ROUNDING)
        return inside.argmax(axis=1), self._counts[-1] - inside[:, ::-1].argmax(axis=1)

    def _chance_of_reaching(self, tail: float) -> float:
        """Uniform ranks are a Poisson process, given its total. Follow the paths that keep in."""
        n = self._counts[-1]
        inside = (self._counts == 0).astype(float)
        for allowed in self._tails > tail * (1 + _ROUNDING):
            inside = np.convolve(inside, self._step)[: n + 1] * allowed
        stayed = np.convolve(inside, self._step)[n] / stats.poisson.pmf(n, n)
        # The subtraction leaves only rounding below this.
        return float(max(1 - stayed, _SMALLEST_P))


def holm(p_values: Floats) -> Floats:
    """Adjusted so that, whatever their dependence, any false alarm has at most that chance."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
