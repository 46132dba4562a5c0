"""The numbers in predictive checks.

One function of a data set gives the observed value and every simulated one. So if the model is
right, the observed value is one more draw from the predicted distribution, whatever that function
does about sparse cells.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesrace.errors import InputError, check_probability
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.plots.grouping import Grouping
from bayesrace.results.estimates import (
    Estimates,
    central_interval,
    mean_of_existing,
    ratio,
)
from bayesrace.results.predictions import Predictions
from bayesrace.results.threads import in_threads

QUANTILES = (0.1, 0.5, 0.9)
LEAST_RESPONSES = 5
MOST_RESPONSES = 6
CORRECTNESS = ("correct", "error")
_N_TIMES, _N_FOR_AXES = 200, 25

# From the RTs of one data set's responses and their flat indices by participant, condition and
# outcome, to a row of values for each such index.
type _Statistic = Callable[[Floats, Indices], Floats]


@dataclass(frozen=True, eq=False)
class Check:
    """Statistics of observed and simulated data, for each outcome: a response, or its correctness.

    Correctness stands in for responses if `scored` asks for it, if there are too many responses to
    tell apart, or if a condition mixes trials that call for different ones. Estimates are by
    participant (or their mean alone), condition, outcome and point.
    """

    predictions: Predictions
    grouping: Grouping
    interval: float
    scored: bool = False

    def __post_init__(self) -> None:
        check_probability("interval", self.interval)
        if len(self.outcomes) > MOST_RESPONSES:
            raise InputError(
                f"A plot can tell {MOST_RESPONSES} responses apart, not {len(self.outcomes)}. Read "
                "the trials with stimulus=, and it will show correct responses and errors."
            )

    @property
    def outcomes(self) -> tuple[str, ...]:
        return CORRECTNESS if self.by_correctness else self.predictions.trials.responses

    @property
    def timed_outcomes(self) -> list[int]:
        """Which outcomes can have an RT: all but a response that is given by withholding."""
        withheld = None if self.by_correctness else self._withheld
        return [outcome for outcome in range(len(self.outcomes)) if outcome != withheld]

    @property
    def is_detection(self) -> bool:
        """Whether every error is a miss or a false alarm."""
        trials = self.predictions.trials
        known = trials.withheld is not None and trials.correct_response is not None
        return known and len(trials.responses) == 2

    @property
    def by_correctness(self) -> bool:
        return self._correct_response is not None

    @property
    def has_observations(self) -> bool:
        return bool(self.predictions.trials.frame["response"].notna().any())

    def proportions(self, timed: bool = False) -> Estimates:
        """Each outcome's share of all trials. Unless `timed`, a withheld response counts."""
        return self._estimate(lambda _, slot: self._share(self._count(slot)[:, None]), timed)

    def silences(self) -> Estimates:
        """The share of trials without a response, as the only outcome."""
        everywhere = np.ones(len(self.grouping.rows), bool)
        return self._rates(lambda response: [(response < 0, everywhere)])

    def detection_errors(self) -> Estimates:
        """Misses and false alarms, each as a share of the trials on which it could happen."""
        expected = self.predictions.trials.correct_response
        assert expected is not None
        catch = expected.cat.codes.to_numpy()[self.grouping.rows] == self._withheld
        return self._rates(lambda response: [(response < 0, ~catch), (response >= 0, catch)])

    def quantiles(self, levels: Sequence[float] | Floats = QUANTILES) -> Estimates:
        """Each outcome's RT at these levels, where a participant has `LEAST_RESPONSES` of it."""
        return self._estimate(lambda rt, slot: self._quantiles(rt, slot, levels))

    def cdfs(self, times: Floats) -> Estimates:
        """The share of all trials that had each outcome by each of these ascending times."""

        def statistic(rt: Floats, slot: Indices) -> Floats:
            width = len(times) + 1
            counts = self._count(slot * width + np.searchsorted(times, rt), width)
            return self._share(counts.reshape(-1, width)[:, :-1].cumsum(axis=1))

        return self._estimate(statistic)

    def times(self, reciprocal: bool = False) -> Floats:
        """Times that span nearly all observed RTs, and most of a typical simulated data set's.

        They are evenly spaced from 0 or, if `reciprocal`, in 1/RT from the fast tail.
        """
        rows = self.grouping.rows
        simulated = [_percentiles(rt[rows], (1, 95)) for rt in self.predictions.rt[:_N_FOR_AXES]]
        observed = _percentiles(self.predictions.trials.frame["rt"].to_numpy(float)[rows], (1, 99))
        typical = np.median(simulated, axis=0)
        last = max(observed[1], typical[1]) or 1
        if not reciprocal:
            return np.linspace(0, last, _N_TIMES)
        first = 0.85 * (observed[0] or typical[0] or last / 10)
        return 1 / np.linspace(1 / first, 1 / last, _N_TIMES)

    @cached_property
    def _withheld(self) -> int | None:
        trials = self.predictions.trials
        return None if trials.withheld is None else trials.responses.index(trials.withheld)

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

    def _quantiles(self, rt: Floats, slot: Indices, levels: Sequence[float] | Floats) -> Floats:
        counts = self._count(slot)
        by_time = np.argsort(rt)
        # NumPy sorts small integer types by radix, several times faster.
        small = slot[by_time].astype(np.min_scalar_type(len(counts)))
        ordered = rt[by_time[np.argsort(small, kind="stable")]]
        enough = counts >= LEAST_RESPONSES
        rank = np.outer(counts[enough] - 1, levels)
        below = (counts.cumsum() - counts)[enough, None] + rank.astype(int)
        values = np.full((len(counts), len(levels)), np.nan)
        values[enough] = ordered[below] + rank % 1 * (ordered[below + 1] - ordered[below])
        return values

    def _estimate(self, statistic: _Statistic, timed: bool = True) -> Estimates:
        def by_slot(rt: Floats, response: np.ndarray) -> Floats:
            if not timed and self._withheld is not None:
                response = np.where(response < 0, self._withheld, response)
            correct = self._correct_response
            outcome = response if correct is None else response != correct
            given = response >= 0
            values = statistic(rt[given], (self._first_slot + outcome)[given])
            return values.reshape(-1, len(self.outcomes), values.shape[-1])

        return self._summarise(by_slot)

    def _rates(self, events: Callable[[np.ndarray], list[tuple[np.ndarray, ...]]]) -> Estimates:
        """From pairs of masks: where something happened, and where it could."""
        cell, n_cells = self.grouping.cell, self.grouping.trial_counts.size

        def by_cell(_: Floats, response: np.ndarray) -> Floats:
            rates = [
                ratio(np.bincount(cell, did & could, n_cells), np.bincount(cell, could, n_cells))
                for did, could in events(response)
            ]
            return np.stack(rates, axis=1)[..., None]

        return self._summarise(by_cell)

    def _summarise(self, by_cell: Callable[[Floats, np.ndarray], Floats]) -> Estimates:
        """From a function of one data set's RTs and responses, by cell, outcome and point."""
        predictions, grouping = self.predictions, self.grouping
        frame = predictions.trials.frame

        def apply(rt: Floats, response: np.ndarray) -> Floats:
            values = by_cell(rt[grouping.rows], response[grouping.rows])
            values = values.reshape(len(grouping.participants), -1, *values.shape[1:])
            return mean_of_existing(values)[None] if grouping.averaged else values

        data_sets = zip(predictions.rt, predictions.response, strict=True)
        simulated = np.stack([*in_threads(lambda x: apply(*x), data_sets, len(frame))])
        observed = None
        if self.has_observations:
            observed = apply(frame["rt"].to_numpy(float), frame["response"].cat.codes.to_numpy())
        return Estimates(observed, *central_interval(simulated, self.interval))


def _percentiles(rt: Floats, percents: tuple[float, float]) -> Floats:
    given = rt[np.isfinite(rt)]
    return np.percentile(given, percents) if len(given) else np.zeros(2)
