"""A statistic of the observed data, beside its distribution over simulated data sets."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from bayesrace.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays of one shape, in which NaN marks a value that does not exist.

    `observed` is None for a design without outcomes.
    """

    observed: Floats | None
    lower: Floats
    median: Floats
    upper: Floats

    def __getitem__(self, index: Any) -> Estimates:
        observed = None if self.observed is None else self.observed[index]
        return Estimates(observed, self.lower[index], self.median[index], self.upper[index])

    @property
    def central(self) -> Floats:
        """What was observed or, failing that, what is predicted."""
        return self.median if self.observed is None else self.observed


def ratio(above: Any, below: Any) -> Floats:
    """NaN wherever the divisor is not positive."""
    return above / np.where(below > 0, below, np.nan)


def mean_of_existing(values: Floats, axis: int = 0) -> Floats:
    exists = np.isfinite(values)
    return ratio(values.sum(axis, where=exists), exists.sum(axis))


def central_interval(simulated: Floats, interval: float) -> Floats:
    """The lower end, median and upper end, wherever at least half the data sets have a value."""
    levels = (1 - interval) / 2, 0.5, (1 + interval) / 2
    share = ratio(np.isfinite(simulated).sum(axis=0), len(simulated))
    summary = np.full((len(levels), *share.shape), np.nan)
    # nanquantile loops in Python, so it gets only the values that need it.
    for where, quantile in (
        (share == 1, np.quantile),
        ((share >= 0.5) & (share < 1), np.nanquantile),
    ):
        if where.any():
            summary[:, where] = quantile(simulated[:, where], levels, axis=0)
    return summary
