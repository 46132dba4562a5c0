"""The bounds that any race sets on the distribution of RTs to several signals.

Under OR they are those of Grice, Canham and Gwynne (1984) and Miller (1982), with Raab's (1962)
independent race between them. Under AND they are those of Colonius and Vorberg (1994).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayesrace.model_free.analysis import Analysis, Values
from bayesrace.model_free.comparisons import (
    Columns,
    Comparison,
    borrowing_notes,
    compare_signals,
    rules_with_detection,
)
from bayesrace.model_free.result import CurveResult
from bayesrace.model_free.samples import Samples, Source, cdf
from bayesrace.results.estimates import mean_of_existing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrace.numerics.arrays import Floats
    from bayesrace.plots.grouping import Participants
    from bayesrace.plots.measures import Curves

# The fastest that a race can be, the independent race, and the slowest.
BOUNDS = {
    "OR": ("Miller's bound", "Raab's independent race", "Grice's bound"),
    "AND": ("Upper AND bound", "Independent AND race", "Lower AND bound"),
}
_STATISTICS = ("gain", "independent_gain", "violation", "slow_violation")
_PREDICTED = ("gain", "violation")
_ROUNDING = 1e-12


class RaceBounds(CurveResult):
    """From `race_bounds`."""

    title = "Race-model bounds"
    legend = (
        "All in seconds. gain is the speed-up over the faster single signal (under AND, the "
        "slower), and independent_gain what an independent race would give. violation is how far "
        "responses are too fast for any race, and slow_violation too slow. Noise alone makes those "
        "two positive, so they are no test: Miller's test is."
    )

    def plot(
        self, *, participant: Participants = None, reciprobit: bool = False, vincent: bool = False
    ) -> Figure:
        """The CDFs, with the bounds that the single signals set.

        Parameters
        ----------
        participant
            The group by default. A label, a list of them or ``"all"`` gives panels per person.
        reciprobit
            Use axes on which a LATER unit's CDF is a straight line.
        vincent
            Average participants' quantiles, not their CDFs. The curves then end at the highest
            proportion that everyone reaches. They are for show: a fit to them is biased.
        """
        from bayesrace.plots.curves import VINCENT_LEVELS
        from bayesrace.plots.measures import plot_bounds

        if vincent:
            panels = self._analysis.curves(participant, lambda _: VINCENT_LEVELS, self._quantiles)
        else:
            panels = self._curves(participant, None)
        return plot_bounds(panels, self._heading, self._interval, reciprobit, vincent)

    def _curves(self, participant: Participants, times: Floats | None) -> list[Curves]:
        analysis = self._analysis

        def cdfs(one: Comparison, at: Floats) -> Values:
            own = [cdf(analysis.samples.times(cell), at) for cell in one.signalled]
            return _named(one, [*own, *_bound_cdfs(np.array(own[1:]), one.rule)])

        points = analysis.span if times is None else lambda _: times
        return analysis.curves(participant, points, cdfs)

    def _quantiles(self, one: Comparison, levels: Floats) -> Values:
        times = [self._analysis.samples.times(cell) for cell in one.signalled]
        own = [_quantiles(ordered, levels) for ordered in times]
        return _named(one, [*own, *bound_quantiles(times[1:], one.rule, levels)])


def race_bounds(
    source: Source,
    *,
    by: Columns = None,
    singles: str | None = None,
    draws: int = 200,
    seed: int | None = None,
    interval: float = 0.95,
) -> RaceBounds:
    """How much faster responses to several signals are, and how far outside a race's bounds.

    A trial without a yes is infinitely slow. Differences are averaged over the quantiles at
    ``(i - 0.5) / n`` that both curves reach, for the n trials with several signals.

    Parameters
    ----------
    source
        `Trials`; or a fit or its predictions, to see the observed values among predicted ones.
    by
        Columns whose levels get rows of their own. ``"stimulus"`` keeps levels of salience apart.
    singles
        ``"OR"`` lets the OR task's single-signal trials stand in for those of an AND task, in
        which a single signal calls for no. Without it, AND rows are blank.
    draws, seed
        For a fit, as in `fit.predict`.
    interval
        The share of simulated data sets that each predicted interval holds.
    """
    samples = Samples.of(source, draws, seed, interval)
    comparisons, notes = compare_signals(samples.trials, by, rules_with_detection(singles))
    analysis = Analysis(samples, comparisons)
    measured = analysis.measure(_measure)
    return RaceBounds(
        analysis,
        analysis.table(measured, _PREDICTED),
        analysis.group_table(measured, _STATISTICS, _PREDICTED),
        [*notes, *borrowing_notes(singles)],
    )


def bound_quantiles(singles: list[Floats], rule: str, levels: Floats) -> list[Floats]:
    """The `BOUNDS` by data set and level, from each single signal's ascending RTs."""
    knots = np.nan_to_num(np.sort(np.concatenate(singles, axis=1))).repeat(2, axis=1)
    # A CDF jumps at ties and at both its ends, so each knot is met from the left and the right.
    knots[:, ::2] = np.nextafter(knots[:, ::2], -np.inf)
    knots = np.maximum.accumulate(knots, axis=1)
    cdfs = np.array([_polygon(ordered, knots) for ordered in singles])
    fast, independent, slow = _bound_cdfs(cdfs, rule, clipped=False)
    own = np.array([_quantiles(ordered, levels) for ordered in singles])
    middle = _invert(knots, independent, levels)
    if rule == "OR":
        return [_invert(knots, fast, levels), middle, own.min(axis=0)]
    return [own.max(axis=0), middle, _invert(knots, slow, levels)]


def _measure(samples: Samples, one: Comparison) -> Values:
    together, *singles = (samples.times(cell, for_means=True) for cell in one.signalled)
    n = together.shape[1]
    fast, independent, slow, together = (
        np.where(np.isfinite(quantiles), quantiles, np.nan)
        for quantiles in (*bound_quantiles(singles, one.rule, (np.arange(n) + 0.5) / n), together)
    )
    single = slow if one.rule == "OR" else fast
    differences = (
        single - together,
        single - independent,
        np.maximum(fast - together, 0),
        np.maximum(together - slow, 0),
    )
    means = (mean_of_existing(difference, axis=1) for difference in differences)
    return {"n": n, **dict(zip(_STATISTICS, means, strict=True))}


def _bound_cdfs(singles: Floats, rule: str, clipped: bool = True) -> list[Floats]:
    total = singles.sum(axis=0)
    if rule == "OR":
        bounds = [total, 1 - (1 - singles).prod(axis=0), singles.max(axis=0)]
    else:
        bounds = [singles.min(axis=0), singles.prod(axis=0), total - (len(singles) - 1)]
    return [bound.clip(0, 1) for bound in bounds] if clipped else bounds


def _polygon(ordered: Floats, times: Floats) -> Floats:
    """The CDF that joins the RTs at heights of (i - 0.5) / n, by data set and time."""
    n = ordered.shape[1]
    heights, values = (np.arange(n) + 0.5) / n, np.zeros(times.shape)
    for row, given in enumerate(np.isfinite(ordered).sum(axis=1)):
        if given:
            values[row] = np.interp(times[row], ordered[row, :given], heights[:given], 0)
            values[row, times[row].searchsorted(ordered[row, given - 1]) :] = given / n
    return values


def _quantiles(ordered: Floats, levels: Floats) -> Floats:
    """The inverse of `_polygon`, which is infinite above the share of trials with a response."""
    n = ordered.shape[1]
    heights, values = (np.arange(n) + 0.5) / n, np.full((len(ordered), len(levels)), np.inf)
    for row, given in enumerate(np.isfinite(ordered).sum(axis=1)):
        if given:
            reached = levels <= given / n + _ROUNDING
            values[row, reached] = np.interp(levels[reached], heights[:given], ordered[row, :given])
    return values


def _invert(knots: Floats, heights: Floats, levels: Floats) -> Floats:
    """When each row's line through the knots first reaches each level."""
    values = np.full((len(knots), len(levels)), np.inf)
    for row, (times, height) in enumerate(zip(knots, heights, strict=True)):
        after = height.searchsorted(levels - _ROUNDING)
        after = after[after < len(height)]
        rise = height[after] - height[after - 1]
        short = (height[after] - levels[: len(after)]) / rise
        values[row, : len(after)] = times[after] - short * (times[after] - times[after - 1])
    return values


def _named(one: Comparison, curves: list[Floats]) -> Values:
    alone = (f"{channel} alone" for channel in one.channels)
    return dict(zip((" + ".join(one.channels), *alone, *BOUNDS[one.rule]), curves, strict=True))
