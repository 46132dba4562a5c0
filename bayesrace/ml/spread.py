"""Keep the search off the edge sigma + eta = 0, which no box of coordinates can describe.

There a rate has no spread, and one that equals a trial's 1/RT makes the likelihood infinite.
"""

import numpy as np

from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.likelihood import Likelihood

# The search takes this share of sigma for the 0 of sigma + eta.
LEAST_SHARE = 0.05
# Per trial. Beyond the edge a quadratic wall rises, along which Newton's steps can slide.
_STIFFNESS = 1e3


class Edge:
    """The pairs of a sigma and a free eta that some trial adds together."""

    def __init__(self, likelihood: Likelihood, free_eta: Indices) -> None:
        slots, wiring = likelihood.slots, likelihood.wiring
        sigma, eta = (slots[:, wiring.slots_of(name)] for name in ("sigma", "eta"))
        pairs = np.stack(np.broadcast_arrays(sigma, eta)).reshape(2, -1)
        self._sigma, self._eta = np.unique(pairs[:, np.isin(pairs[1], free_eta)], axis=1)
        self._stiffness = _STIFFNESS * len(likelihood.rt)

    def penalty(self, values: Floats) -> float:
        return self._stiffness * float((self._depth(values) ** 2).sum())

    def slopes(self, values: Floats) -> Floats:
        """The penalty's, by point and value."""
        slopes, sigma = np.zeros_like(values), values[:, self._sigma]
        by_eta = -2 * self._stiffness * self._depth(values) / sigma
        np.add.at(slopes.T, self._eta, by_eta.T)
        np.add.at(slopes.T, self._sigma, (-by_eta * values[:, self._eta] / sigma).T)
        return slopes

    def reached(self, values: Floats) -> Indices:
        """The places of the etas that lie on the edge."""
        return self._eta[self._depth(values) > 0]

    def _depth(self, values: Floats) -> Floats:
        return np.maximum(LEAST_SHARE - 1 - values[..., self._eta] / values[..., self._sigma], 0)
