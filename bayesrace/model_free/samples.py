"""The observed data set and any simulated ones, as the rows of one array.

Every measure is computed on all rows alike, so under a true model the observed value is one more
draw from the predicted ones.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from bayesrace.data import Trials
from bayesrace.errors import InputError, check_probability
from bayesrace.results.estimates import Estimates, central_interval

if TYPE_CHECKING:
    from bayesrace.numerics.arrays import Floats, Indices
    from bayesrace.predictive import Predictive
    from bayesrace.results.predictions import Predictions

type Source = Trials | Predictive | Predictions

YES, NO = 0, 1


@dataclass(frozen=True, eq=False)
class Cell:
    """Some trials, whose RTs are put later by `shift` and watched until `horizon`."""

    rows: Indices
    shift: Floats | float = 0.0
    horizon: float = np.inf

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False)
class Samples:
    """Row 0 of each array is the observed data set, and the rest are simulated.

    For a design without outcomes, row 0 is a stand-in that no table or plot shows.
    """

    trials: Trials
    predictions: Predictions | None
    interval: float
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, source: Source, draws: int, seed: int | None, interval: float) -> Samples:
        check_probability("interval", interval)
        if not isinstance(source, Trials):
            return cls._predicted(source, draws, seed, interval)
        samples = cls(source, None, interval)
        if not samples.observed:
            raise InputError(
                "These trials have no responses. Pass observed or simulated trials, a fit, or "
                "its predictions."
            )
        return samples

    @classmethod
    def _predicted(cls, source: Source, draws: int, seed: int | None, interval: float) -> Samples:
        # Imported here because they bring in Numba, which tests on trials alone have no use for.
        from bayesrace.predictive import Predictive, shared_predictions
        from bayesrace.results.predictions import Predictions

        if isinstance(source, Predictions):
            return cls(source.trials, source, interval)
        if not isinstance(source, Predictive):
            raise InputError(
                f"Expected Trials, a fit or its predictions, but got a {type(source).__name__}. "
                "Read data with br.read_trials first."
            )
        predictions = shared_predictions(source, draws, seed)
        notes = [] if source.diagnostics.converged else ["The fit did not converge."]
        return cls(predictions.trials, predictions, interval, notes)

    def __len__(self) -> int:
        return 1 if self.predictions is None else 1 + len(self.predictions)

    @cached_property
    def observed(self) -> bool:
        return bool(self.trials.frame["response"].notna().any())

    def times(self, cell: Cell, response: int | None = YES, for_means: bool = False) -> Floats:
        """When each trial had this response (None for any), ascending; infinite if it never did."""
        rt, given = self.outcomes(cell, for_means)
        return np.sort(rt if response is None else np.where(given == response, rt, np.inf))

    def outcomes(self, cell: Cell, for_means: bool = False) -> tuple[Floats, np.ndarray]:
        """RTs and responses by data set and trial. No response is -1, and infinitely slow.

        A lapse's RT has no finite mean, so a few would swamp a predicted mean's interval. So
        `for_means` conditions the simulated data sets on the slowest observed response: they share
        it, and have none slower. The cut alone would leave the observed mean too often outside.
        """
        rt, response = (values[None, cell.rows] for values in self._first)
        if self.predictions is not None:
            rt = np.concatenate([rt, self.predictions.rt[:, cell.rows]])
            response = np.concatenate([response, self.predictions.response[:, cell.rows]])
        if for_means and self.observed:
            response[rt > self._first[0][self._slowest]] = -1
            shared = cell.rows == self._slowest
            rt[:, shared], response[:, shared] = rt[0, shared], response[0, shared]
        rt = rt + cell.shift
        if np.any(cell.shift):
            # Rounding error must not break the ties of RTs that were recorded on one grid.
            rt = rt.round(12)
        seen = (response >= 0) & (rt <= cell.horizon)
        return np.where(seen, rt, np.inf), np.where(seen, response, -1)

    def estimates(self, values: Floats) -> Estimates:
        """Summarise a statistic whose first axis runs over the data sets."""
        observed = values[0] if self.observed else None
        return Estimates(observed, *central_interval(values[1:], self.interval))

    @cached_property
    def _slowest(self) -> int:
        """The trial with the slowest observed response."""
        return int(np.nanargmax(self._first[0]))

    @cached_property
    def _first(self) -> tuple[Floats, np.ndarray]:
        if self.predictions is not None and not self.observed:
            return self.predictions.rt[0], self.predictions.response[0]
        frame = self.trials.frame
        return frame["rt"].to_numpy(float), frame["response"].cat.codes.to_numpy()


def count_by(ordered: Floats, times: Floats, side: Literal["left", "right"] = "right") -> Indices:
    """How many of each row are at or (on the left) strictly before the times, or that row's."""
    times = np.broadcast_to(times, (len(ordered), times.shape[-1]))
    return np.array([row.searchsorted(at, side) for row, at in zip(ordered, times, strict=True)])


def cdf(ordered: Floats, times: Floats) -> Floats:
    return count_by(ordered, times) / ordered.shape[1]
