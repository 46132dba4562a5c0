"""A factor of the prior that falls smoothly to 0 as `sigma + eta` does.

The likelihood does not fall there: a slower signal's SD is hardly seen, and a rate with no spread
even has spikes. A prior that was only cut off would leave the posterior a cliff, on which NUTS
diverges whatever its step size.

A unit's *share* is its smallest `(sigma + eta) / sigma`. Below `ONSET`, its prior is multiplied by
`exp(-(log(share / ONSET) / WIDTH)² / 2)`, which vanishes faster than any spike grows.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.compilation import INDEX_MATRIX, routine
from bayesrace.numerics.links import FIXED, ValueMap
from bayesrace.numerics.wiring import Wiring

ONSET, WIDTH = 0.5, 0.5
TAPER_TYPES = (INDEX_MATRIX, INDEX_MATRIX)


@dataclass(frozen=True)
class Taper:
    """A row for each of the tapered `units`: the places of the values that its trials add.

    Rows repeat their pairs to reach one length. Most models have no rows, and are false.
    """

    n_units: int
    units: Indices
    sigma: Indices
    eta: Indices

    @classmethod
    def of(
        cls, wiring: Wiring, slots: Indices, value_map: ValueMap, unit_of_condition: Indices
    ) -> "Taper":
        found = np.zeros((3, 0), dtype=np.int64)
        if wiring.interacts:
            sigma, eta = (slots[:, wiring.slots_of(name)] for name in ("sigma", "eta"))
            free = value_map.links != FIXED
            can_vanish = free[eta] | (free[sigma] & (value_map.constants[eta] < 0))
            columns = np.broadcast_arrays(unit_of_condition[:, None], sigma, eta)
            found = np.unique(np.stack(columns)[:, can_vanish], axis=1)
        units, first, count = np.unique(found[0], return_index=True, return_counts=True)
        rows = first[:, None] + np.arange(count.max(initial=1)) % count[:, None]
        return cls(int(unit_of_condition.max()) + 1, units, found[1][rows], found[2][rows])

    def __bool__(self) -> bool:
        return bool(len(self.units))

    @property
    def arrays(self) -> tuple[Indices, Indices]:
        """The same as a kernel takes it."""
        return self.sigma, self.eta

    def log_weights(self, values: Floats) -> Floats:
        """By unit, along the last axis, in place of the values."""
        found = np.zeros((*values.shape[:-1], self.n_units))
        if self:
            with np.errstate(all="ignore"):
                share = 1 + (values[..., self.eta] / values[..., self.sigma]).min(axis=-1)
                depth = np.log(np.clip(share / ONSET, 0, 1)) / WIDTH
            found[..., self.units] = -0.5 * depth**2
        return found


@routine
def add_taper(values: Floats, sigma: Indices, eta: Indices, by_value: Floats) -> float:
    """Return the sum of the log weights, and add its gradient."""
    summed = 0.0
    for row in range(len(sigma)):
        share, least = ONSET, -1
        for pair in range(sigma.shape[1]):
            own = 1 + values[eta[row, pair]] / values[sigma[row, pair]]
            if own < share:
                share, least = own, pair
        if share <= 0:
            return -math.inf
        if least >= 0:
            depth = math.log(share / ONSET) / WIDTH
            by_eta = -depth / (WIDTH * share * values[sigma[row, least]])
            by_value[eta[row, least]] += by_eta
            by_value[sigma[row, least]] += by_eta * (1 - share)
            summed -= 0.5 * depth * depth
    return summed
