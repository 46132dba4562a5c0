"""The capacity coefficient, with the test of Houpt and Townsend (2012)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from bayesrace.model_free.analysis import Analysis, Values
from bayesrace.model_free.comparisons import (
    Columns,
    Comparison,
    borrowing_notes,
    compare_signals,
    rules_with_detection,
)
from bayesrace.model_free.result import CurveResult, refuse_window
from bayesrace.model_free.samples import Samples, Source, count_by
from bayesrace.results.estimates import ratio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrace.numerics.arrays import Floats, Indices
    from bayesrace.plots.grouping import Participants
    from bayesrace.plots.measures import Curves


class Capacity(CurveResult):
    """From `capacity`."""

    title = "Workload capacity"
    legend = (
        "z compares responses to several signals with an independent race of unchanged channels: "
        "below 0 is limited capacity, and above 0 super capacity. The group's z is the "
        "participants' mean, and z_p is from a t test of it."
    )

    def plot(self, *, participant: Participants = None) -> Figure:
        """C(t). The group's is the ratio of the participants' mean cumulative hazards."""
        panels = self._curves(participant, None)
        return self._draw(panels, "Time (s)", "Capacity, C(t)", baseline=1)

    def _curves(self, participant: Participants, times: Floats | None) -> list[Curves]:
        analysis = self._analysis
        return analysis.curves(
            participant,
            lambda members: analysis.span(members, tail=0.025) if times is None else times,
            lambda one, at: _hazards(analysis.samples, one, at),
            lambda means: {"Capacity": ratio(means["above"], means["below"])},
        )


def capacity(
    source: Source,
    *,
    by: Columns = None,
    singles: str | None = None,
    draws: int = 200,
    seed: int | None = None,
    interval: float = 0.95,
) -> Capacity:
    """Whether channels slow down or speed up when they have to work at the same time.

    Errors are censored at their RT, and trials without a response at the deadline, if there is
    one. The arguments are those of `race_bounds`: AND capacity needs ``singles="OR"``.
    """
    samples = Samples.of(source, draws, seed, interval)
    comparisons, notes = compare_signals(samples.trials, by, rules_with_detection(singles))
    refuse_window(samples)
    analysis = Analysis(samples, comparisons)
    measured = analysis.measure(_measure)
    return Capacity(
        analysis,
        analysis.table(measured, ["z"]),
        analysis.group_table(measured, ["z"], ["z"], tested=["z"]),
        [*notes, *borrowing_notes(singles)],
    )


def _processes(samples: Samples, one: Comparison) -> tuple[list[Floats], list[Floats]]:
    """For each condition, when yes was said and when each trial left the risk set.

    Under AND time runs backwards, which turns the reverse hazard into an ordinary one.
    """
    events = [samples.times(cell) for cell in one.signalled]
    exits = [samples.times(cell, None) for cell in one.signalled]
    if one.rule == "OR":
        return events, exits
    events = [np.sort(np.where(np.isfinite(times), -times, np.inf)) for times in events]
    return events, [np.sort(-times) for times in exits]


def _at_risk(exits: Floats, times: Floats) -> Indices:
    """None are at an infinite time, which only stands for a yes that never came."""
    return (exits.shape[1] - count_by(exits, times, "left")) * np.isfinite(times)


def _measure(samples: Samples, one: Comparison) -> Values:
    events, exits = _processes(samples, one)
    singles = np.sort(np.concatenate(exits[1:], axis=1))
    difference, variance = np.zeros((2, len(samples)))
    for condition, times in enumerate(events):
        together, alone = _at_risk(exits[0], times), _at_risk(singles, times)
        own = _at_risk(exits[condition], times) if condition else together
        steps = together * alone / np.maximum((together + alone) * own, 1)
        difference += steps.sum(axis=1) * (-1 if condition else 1)
        variance += (steps**2).sum(axis=1)
    z = ratio(difference, np.sqrt(variance)) * (1 if one.rule == "OR" else -1)
    return {"n": len(one.cells[0]), "z": z, "p": 2 * ndtr(-abs(z[0]))}


def _hazards(samples: Samples, one: Comparison, times: Floats) -> Values:
    """The Nelson-Aalen estimates above and below the line of C(t)."""
    hazards = []
    for events, exits in zip(*_processes(samples, one), strict=True):
        steps = np.isfinite(events) / np.maximum(_at_risk(exits, events), 1)
        totals = np.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))
        passed = count_by(events, times if one.rule == "OR" else -times)
        hazards.append(np.take_along_axis(totals, passed, axis=1))
    together, alone = hazards[0], sum(hazards[1:])
    above, below = (together, alone) if one.rule == "OR" else (alone, together)
    return {"above": above, "below": below}
