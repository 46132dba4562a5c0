"""How the previous trial's signal changes RTs: Figure 3A-C of Otto and Mamassian (2012)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.data.history import previous_signals
from bayesrace.errors import InputError, check_whole, listing
from bayesrace.model_free.analysis import Analysis, Values, welch_test
from bayesrace.model_free.comparisons import (
    Columns,
    Comparison,
    named_columns,
    refuse_many,
    require_channels,
    split,
)
from bayesrace.model_free.result import Result
from bayesrace.model_free.samples import YES, Cell, Samples, Source
from bayesrace.results.estimates import mean_of_existing, ratio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesrace.numerics.arrays import Floats, Indices
    from bayesrace.plots.grouping import Participants

# What the previous trial held. The codes are bits, one for each channel.
_UNKNOWN, _NEITHER, _FIRST, _SECOND, _BOTH = -1, 0, 1, 2, 3
_PREDICTED = ("switch_cost", "correlation", "pooled_correlation")
MOST_BINS = 100


class HistoryEffects(Result):
    """From `history_effects`."""

    title = "Trial history"
    legend = (
        "A switch cost is the mean RT to a signal after the other signal, minus that after itself, "
        "in seconds. correlation is negative if the history that speeds one signal slows the "
        "other. Noise draws a participant's towards 0; pooled_correlation, from everyone's counts "
        "together, is that of Otto and Mamassian (2012)."
    )

    def __init__(self, *parts: Any, history: _History) -> None:
        super().__init__(*parts)
        self._history = history

    def plot(self, *, participant: Participants = None) -> Figure:
        """Mean RTs by previous signal; that signal's share along each CDF; and their relation."""
        from bayesrace.plots.measures import plot_history

        analysis, history = self._analysis, self._history
        channels = analysis.samples.trials.channels
        names = {_FIRST: channels[0], _SECOND: channels[1], _BOTH: "both", _NEITHER: "neither"}
        codes = [code for code in names if code in history.previous]

        def means(one: Comparison, _: Floats) -> Values:
            own = (history.means(cell, codes) for cell in one.cells)
            return dict(zip(channels, own, strict=True))

        def counts(one: Comparison, _: Floats) -> Values:
            return dict(zip(channels, map(history.counts, one.cells), strict=True))

        levels = (np.arange(history.bins) + 0.5) / history.bins
        return plot_history(
            analysis.curves(participant, lambda _: np.arange(len(codes), dtype=float), means),
            analysis.curves(
                participant,
                lambda _: levels,
                counts,
                lambda found: {name: _share(own) for name, own in found.items()},
            ),
            [names[code] for code in codes],
            self._heading,
            self._interval,
        )


def history_effects(
    source: Source,
    *,
    by: Columns = None,
    bins: int = 10,
    draws: int = 200,
    seed: int | None = None,
    interval: float = 0.95,
) -> HistoryEffects:
    """Switch costs and the history correlation, from yes responses to single signals under OR.

    Each signal's RTs are ranked and cut into `bins` equal parts (the paper has 50). In each part,
    the first channel has some share of the previous trials' signals. The history correlation is
    that between the two signals' shares. The other arguments are those of `race_bounds`.
    """
    check_whole("bins", bins, 3)
    if bins > MOST_BINS:
        raise InputError(f"bins is at most {MOST_BINS}, not {bins}.")
    samples = Samples.of(source, draws, seed, interval)
    history = _History(samples, bins)
    analysis = Analysis(samples, history.comparisons(by))
    measured = analysis.measure(lambda _, one: history.measure(one))
    costs = [f"switch_cost_{channel}" for channel in samples.trials.channels]

    def pool(members: list[Values]) -> Values:
        counts = np.sum([values["_counts"] for values in members], axis=0)
        return {"pooled_correlation": _correlation(*_share(counts))}

    tested = ["switch_cost", "correlation"]
    group = analysis.group_table(measured, [tested[0], *costs, tested[1]], _PREDICTED, tested, pool)
    table = analysis.table(measured, _PREDICTED)
    return HistoryEffects(analysis, table, group, [], history=history)


class _History:
    def __init__(self, samples: Samples, bins: int) -> None:
        self.samples, self.bins = samples, bins
        self.previous = _previous_codes(samples.trials)

    def comparisons(self, by: Columns) -> list[Comparison]:
        trials = self.samples.trials
        columns, by_level = named_columns(trials, by)
        if by_level:
            raise InputError("This measure pools the signals' levels, so take them out of by=.")
        keys = trials.frame[["participant", "rule", *columns]]
        refuse_many(keys)
        current = (trials.frame[list(trials.channels)].to_numpy() != 0) @ [_FIRST, _SECOND]
        onset, found = trials.delays.sum(axis=1), []
        for labels, rows in split(keys):
            known = rows[self.previous[rows] != _UNKNOWN]
            alone = [known[current[known] == code] for code in (_FIRST, _SECOND)]
            fault = ""
            if labels["rule"] == "AND":
                fault = "Under AND a single signal calls for no."
            elif not all({_FIRST, _SECOND} <= set(self.previous[own]) for own in alone):
                fault = "It needs trials on which each single signal follows itself and the other."
            cells = tuple(Cell(own, -onset[own]) for own in alone)
            found.append(Comparison(labels, trials.channels, cells, fault))
        return found

    def measure(self, one: Comparison) -> Values:
        orders = [_FIRST, _SECOND], [_SECOND, _FIRST]
        costs, groups = [], []
        for cell, codes in zip(one.cells, orders, strict=True):
            costs.append(np.diff(self.means(cell, codes))[:, 0])
            observed = self._rt(cell)[0]
            previous = np.where(np.isfinite(observed), self.previous[cell.rows], _UNKNOWN)
            groups += [observed[previous == code] for code in codes]
        cost, counts = np.mean(costs, axis=0), np.array([self.counts(cell) for cell in one.cells])
        return {
            "n": sum(map(len, one.cells)),
            "switch_cost": cost,
            "switch_cost_p": welch_test(2 * cost[0], groups),
            **{f"switch_cost_{name}": own for name, own in zip(one.channels, costs, strict=True)},
            "correlation": _correlation(*_share(counts)),
            "_counts": counts,
        }

    def means(self, cell: Cell, codes: list[int]) -> Floats:
        """By data set and previous signal."""
        rt, previous = self._rt(cell, for_means=True), self.previous[cell.rows]
        return np.stack([mean_of_existing(rt[:, previous == code], 1) for code in codes], axis=1)

    def counts(self, cell: Cell) -> Floats:
        """How often each channel's signal came before: by data set, bin of RT and channel."""
        rt = self._rt(cell)
        previous = self.previous[cell.rows][np.argsort(rt, axis=1, kind="stable")]
        before = np.stack([previous & _FIRST > 0, previous & _SECOND > 0], axis=2)
        totals = np.pad(before.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
        edges = np.isfinite(rt).sum(axis=1)[:, None] * np.arange(self.bins + 1) // self.bins
        return np.diff(np.take_along_axis(totals, edges[..., None], axis=1), axis=1).astype(float)

    def _rt(self, cell: Cell, for_means: bool = False) -> Floats:
        rt, response = self.samples.outcomes(cell, for_means)
        return np.where(response == YES, rt, np.inf)


def _previous_codes(trials: Trials) -> Indices:
    require_channels(trials)
    if len(trials.channels) > 2:
        raise InputError(f"The history analysis is of two channels, not {len(trials.channels)}.")
    names = previous_signals(trials)
    if lacking := [name for name in names if name not in trials.frame]:
        raise InputError(
            f"The trials have no {listing(lacking)}. Those columns are made on reading detection "
            "data whose column 'trial' gives the order, or with history=True."
        )
    # A first trial is labelled "none", which is no number.
    levels = np.array(
        [pd.to_numeric(trials.frame[name].astype(object), errors="coerce") for name in names]
    )
    return np.where(np.isnan(levels).any(axis=0), _UNKNOWN, (levels.T != 0) @ [_FIRST, _SECOND])


def _share(counts: Floats) -> Floats:
    return ratio(counts[..., 0], counts.sum(axis=-1))


def _correlation(first: Floats, second: Floats) -> Floats:
    """Pearson's, for each row, over the three or more bins in which both have a share."""
    shared = np.isfinite(first + second)
    pair = np.where(shared & (shared.sum(axis=1, keepdims=True) > 2), [first, second], np.nan)
    centred = (pair - mean_of_existing(pair, axis=2)[..., None]).round(12)
    spread = np.sqrt(mean_of_existing(centred**2, axis=2).prod(axis=0))
    return ratio(mean_of_existing(centred.prod(axis=0), axis=1), spread)
