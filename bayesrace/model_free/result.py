"""What every model-free call returns."""

from __future__ import annotations

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesrace.errors import InputError
from bayesrace.model_free.analysis import PREDICTED, Analysis
from bayesrace.model_free.samples import Samples
from bayesrace.results.rounding import rounded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrace.numerics.arrays import Floats
    from bayesrace.plots.grouping import Participants
    from bayesrace.plots.measures import Curves

_PRINTED_ROWS, _LINE = 20, 100
_VERDICTS = ("p", "dominance", "architecture")


def refuse_window(samples: Samples) -> None:
    """Trimming changes each condition's distribution by a different, unknown amount.

    Predictions are trimmed alike, so it does no harm to a comparison with them.
    """
    if samples.trials.window is not None and samples.predictions is None:
        raise InputError(
            "The window leaves out a different share of each condition, which can fake or hide "
            "the effect that this tests. Read the trials without window=."
        )


class Result(ABC):
    """A model-free measure of each participant and of the group.

    Attributes
    ----------
    table
        A row per participant and rule, and per any other condition that is kept apart.
    group
        The same conditions, over participants.
    notes
        What was pooled, shifted or left blank, and why.
    """

    title: ClassVar[str]
    legend: ClassVar[str]

    def __init__(
        self, analysis: Analysis, table: pd.DataFrame, group: pd.DataFrame, notes: Iterable[str]
    ) -> None:
        self._analysis = analysis
        self.table, self.group = self._valid(table), self._valid(group)
        self.notes = (*analysis.notes, *notes, *self._window_notes())

    def __repr__(self) -> str:
        parts = [self.summary()]
        if len(self.table) <= _PRINTED_ROWS:
            shown = [name for name in self.table if not _is_predicted(name, PREDICTED[:-1])]
            parts.append(
                _text(self.table[shown] if self._analysis.samples.observed else self.table)
            )
        else:
            parts.append(f"The {len(self.table)} rows for participants are in .table.")
        return "\n\n".join(parts)

    def summary(self, reword: Callable[[str], str] = str) -> str:
        """The group's result, what its columns mean, and the notes."""
        remarks, samples = [self.legend, *map(reword, self.notes)], self._analysis.samples
        if samples.predictions is not None:
            remarks.append(
                f"predicted, lower and upper are the median and {100 * samples.interval:g}% "
                f"interval of {len(samples.predictions)} simulated data sets, and rank is the "
                "share of those below the observed value."
            )
        lines = [textwrap.fill(remark, _LINE, break_on_hyphens=False) for remark in remarks]
        return "\n".join([self.title, _text(self.group), *lines])

    @abstractmethod
    def plot(self, *, participant: Participants = None) -> Figure:
        """The group by default. A label, a list of them or ``"all"`` gives panels per person."""

    def _valid(self, table: pd.DataFrame) -> pd.DataFrame:
        if self._analysis.samples.trials.window is None:
            return table
        labels = self._analysis.comparisons[0].labels
        tests = [name for name in table if name in _VERDICTS or name.endswith("_p")]
        return table.drop(columns=[name for name in tests if name not in labels])

    def _window_notes(self) -> list[str]:
        if (window := self._analysis.samples.trials.window) is None:
            return []
        note = (
            f"These describe only the trials between {window[0]:g} and {window[1]:g} s. No test "
            "is valid on trimmed trials, so there are no p-values."
        )
        return [note]

    @property
    def _heading(self) -> str:
        window = self._analysis.samples.trials.window
        return self.title + ("" if window is None else " (trimmed trials)")

    @property
    def _interval(self) -> float | None:
        samples = self._analysis.samples
        return None if samples.predictions is None else samples.interval

    def _draw(self, panels: list[Curves], x_label: str, y_label: str, **style: Any) -> Figure:
        from bayesrace.plots.measures import plot_measure

        return plot_measure(panels, self._heading, (x_label, y_label), self._interval, **style)


class CurveResult(Result):
    """A result whose measure is a function of time."""

    def curves(
        self, times: ArrayLike | None = None, *, participant: Participants = None
    ) -> pd.DataFrame:
        """The numbers that `plot` draws, as a row per curve and time (in seconds)."""
        at = None if times is None else np.atleast_1d(np.asarray(times, dtype=float))
        if at is not None and (at.ndim > 1 or not len(at) or not np.isfinite(at).all()):
            raise InputError("times is a list of finite numbers of seconds.")
        tables = []
        for panel in self._curves(participant, at):
            for name, found in panel.estimates.items():
                columns = {} if found.observed is None else {"observed": found.observed}
                if self._analysis.samples.predictions is not None:
                    columns |= {"predicted": found.median, "lower": found.lower}
                    columns |= {"upper": found.upper}
                labels = pd.DataFrame([panel.labels] * len(panel.points))
                numbers = pd.DataFrame({"curve": name, "time": panel.points, **columns})
                tables.append(pd.concat([labels, numbers], axis=1))
        return pd.concat(tables, ignore_index=True)

    @abstractmethod
    def _curves(self, participant: Participants, times: Floats | None) -> list[Curves]: ...


def _is_predicted(name: str, parts: Iterable[str]) -> bool:
    return name.endswith(tuple(f"_{part}" for part in parts))


def _text(table: pd.DataFrame) -> str:
    shown = rounded(table, ".3g")
    text = shown.to_string(index=False)
    if len(text.partition("\n")[0]) > _LINE and len(table) <= 4:
        # A few rows of many columns read better on their side.
        return shown.T.to_string(header=False)
    return text
