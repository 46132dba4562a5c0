"""The numbers in predictive checks.

One function of a data set gives the observed value and every simulated one. So if the model is
right, the observed value is one more draw from the predicted distribution, whatever that function
does about sparse cells.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from bayesrace.errors import InputError
from bayesrace.numerics.packing import Floats, Indices
from bayesrace.plots.grouping import Grouping
from bayesrace.results.predictions import Predictions

QUANTILES = (0.1, 0.5, 0.9)
LEAST_RESPONSES = 5
MOST_RESPONSES = 6
CORRECTNESS = ("correct", "error")
_N_TIMES = 200

# From the RTs of one data set's responses and their flat indices by participant, condition and
# outcome, to a row of values for each such index.
type _Statistic = Callable[[Floats, Indices], Floats]


@dataclass(frozen=True, eq=False)
class Estimates:
    """A statistic by participant (or their mean alone), condition, outcome and point.

    NaN marks a value that does not exist. `observed` is None for a design without outcomes.
    """

    observed: Floats | None
    lower: Floats
    median: Floats
    upper: Floats

    def __getitem__(self, index: Any) -> "Estimates":
        observed = None if self.observed is None else self.observed[index]
        return Estimates(observed, self.lower[index], self.median[index], self.upper[index])


@dataclass(frozen=True, eq=False)
class Check:
    """Statistics of observed and simulated data, for each outcome: a response, or its correctness.

    Correctness stands in for responses if `scored` asks for it, if there are too many responses to
    tell apart, or if a condition mixes trials that call for different ones.
    """

    predictions: Predictions
    grouping: Grouping
    interval: float
    scored: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.interval, Real) or not 0 < self.interval < 1:
            raise InputError(f"interval lies between 0 and 1, like 0.95, not {self.interval!r}.")
        if len(self.outcomes) > MOST_RESPONSES:
            raise InputError(
                f"A plot can tell {MOST_RESPONSES} responses apart, not {len(self.outcomes)}. Read "
                "the trials with stimulus=, and it will show correct responses and errors."
            )

    @property
    def outcomes(self) -> tuple[str, ...]:
        return CORRECTNESS if self.by_correctness else self.predictions.trials.responses

    @property
    def by_correctness(self) -> bool:
        return self._correct_response is not None

    @property
    def has_observations(self) -> bool:
        return bool(self.predictions.trials.frame["response"].notna().any())

    def proportions(self) -> Estimates:
        """Each outcome's share of all trials, including those without a response."""
        return self._estimate(lambda _, slot: self._share(self._count(slot)[:, None]))

    def quantiles(self) -> Estimates:
        """Each outcome's RT at `QUANTILES`, where a participant has `LEAST_RESPONSES` of it."""
        return self._estimate(self._quantiles)

    def cdfs(self, times: Floats) -> Estimates:
        """The share of all trials that had each outcome by each of these ascending times."""

        def statistic(rt: Floats, slot: Indices) -> Floats:
            width = len(times) + 1
            counts = self._count(slot * width + np.searchsorted(times, rt), width)
            return self._share(counts.reshape(-1, width)[:, :-1].cumsum(axis=1))

        return self._estimate(statistic)

    def times(self) -> Floats:
        """Times that span nearly all observed RTs, and most of a typical simulated data set's."""
        rows = self.grouping.rows
        simulated = [_percentile(rt[rows], 95) for rt in self.predictions.rt]
        observed = _percentile(self.predictions.trials.frame["rt"].to_numpy(float)[rows], 99)
        return np.linspace(0, max(observed, float(np.median(simulated))) or 1, _N_TIMES)

    @cached_property
    def _correct_response(self) -> Indices | None:
        """Each trial's, if the outcomes are `CORRECTNESS`."""
        trials, grouping = self.predictions.trials, self.grouping
        expected = trials.correct_response
        if expected is None:
            return None
        codes, n_responses = expected.cat.codes.to_numpy()[grouping.rows], len(trials.responses)
        mixed = len(np.unique(grouping.condition * n_responses + codes)) > len(grouping.conditions)
        return codes if self.scored or mixed or n_responses > MOST_RESPONSES else None

    @cached_property
    def _first_slot(self) -> Indices:
        return self.grouping.cell * len(self.outcomes)

    @cached_property
    def _trials_per_slot(self) -> Floats:
        counts = self.grouping.trial_counts.repeat(len(self.outcomes))
        return np.where(counts > 0, counts, np.nan)

    def _count(self, index: Indices, per_slot: int = 1) -> Indices:
        return np.bincount(index, minlength=len(self._trials_per_slot) * per_slot)

    def _share(self, counts: Indices) -> Floats:
        return counts / self._trials_per_slot[:, None]

    def _quantiles(self, rt: Floats, slot: Indices) -> Floats:
        counts = self._count(slot)
        by_time = np.argsort(rt)
        # NumPy sorts small integer types by radix, several times faster.
        small = slot[by_time].astype(np.min_scalar_type(len(counts)))
        ordered = rt[by_time[np.argsort(small, kind="stable")]]
        enough = counts >= LEAST_RESPONSES
        rank = np.outer(counts[enough] - 1, QUANTILES)
        below = (counts.cumsum() - counts)[enough, None] + rank.astype(int)
        values = np.full((len(counts), len(QUANTILES)), np.nan)
        values[enough] = ordered[below] + rank % 1 * (ordered[below + 1] - ordered[below])
        return values

    def _estimate(self, statistic: _Statistic) -> Estimates:
        predictions, frame = self.predictions, self.predictions.trials.frame
        data_sets = zip(predictions.rt, predictions.response, strict=True)
        simulated = np.stack([self._apply(statistic, *data_set) for data_set in data_sets])
        observed = None
        if self.has_observations:
            response = frame["response"].cat.codes.to_numpy()
            observed = self._apply(statistic, frame["rt"].to_numpy(float), response)
        return Estimates(observed, *_central_interval(simulated, self.interval))

    def _apply(self, statistic: _Statistic, rt: Floats, response: np.ndarray) -> Floats:
        grouping = self.grouping
        rt, response = rt[grouping.rows], response[grouping.rows]
        outcome = response if self._correct_response is None else response != self._correct_response
        given = response >= 0
        values = statistic(rt[given], (self._first_slot + outcome)[given])
        values = values.reshape(
            len(grouping.participants), len(grouping.conditions), len(self.outcomes), -1
        )
        return _mean_of_existing(values) if grouping.averaged else values


def _percentile(rt: Floats, percent: float) -> float:
    given = rt[np.isfinite(rt)]
    return float(np.percentile(given, percent)) if len(given) else 0.0


def _mean_of_existing(values: Floats) -> Floats:
    counts = np.isfinite(values).sum(axis=0, keepdims=True)
    return np.nansum(values, axis=0, keepdims=True) / np.where(counts > 0, counts, np.nan)


def _central_interval(simulated: Floats, interval: float) -> Floats:
    """The lower end, median and upper end, wherever at least half the data sets have a value."""
    levels = (1 - interval) / 2, 0.5, (1 + interval) / 2
    share = np.isfinite(simulated).mean(axis=0)
    summary = np.full((len(levels), *share.shape), np.nan)
    # nanquantile loops in Python, so it gets only the values that need it.
    for where, quantile in (
        (share == 1, np.quantile),
        ((share >= 0.5) & (share < 1), np.nanquantile),
    ):
        if where.any():
            summary[:, where] = quantile(simulated[:, where], levels, axis=0)
    return summary
