"""Which trials are set against which: those with several signals, with one, and with none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayesrace.data import Trials
from bayesrace.errors import InputError, listing
from bayesrace.model_free.samples import Cell

if TYPE_CHECKING:
    from bayesrace.numerics.arrays import Indices

type Columns = str | Sequence[str] | None

MOST_CONDITIONS = 200
_MOST_LEVELS = 5
_UNBALANCED_P = 1e-3
_NEEDS_DETECTION = (
    "Under AND a single signal calls for no, so those trials do not time its detection. If the "
    "single-signal trials of an OR task can stand in for them, pass singles='OR'."
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """The trials behind one row of a table.

    Attributes
    ----------
    labels
        The participant, the rule and whatever else names the row.
    cells
        From `compare_signals`: all the `channels` together, each of them alone, and none.
    fault
        Why the row has no numbers, if it has none.
    """

    labels: dict[str, Any]
    channels: tuple[str, ...]
    cells: tuple[Cell, ...]
    fault: str = ""
    pools_levels: bool = False

    @property
    def rule(self) -> str:
        return self.labels["rule"]

    @property
    def signalled(self) -> tuple[Cell, ...]:
        """The cell with every signal, then those with one."""
        return self.cells[:-1]


def require_channels(trials: Trials) -> None:
    if len(trials.channels) < 2:
        raise InputError(
            "This needs trials with two or more signals. Name their columns with channels=."
        )


def rules_with_detection(singles: str | None) -> dict[str, str]:
    """For each rule, the rule whose single-signal trials time a detection."""
    if singles not in (None, "OR"):
        raise InputError(f"singles is 'OR' or None, not {singles!r}.")
    return {"OR": "OR"} | ({"AND": singles} if singles else {})


def borrowing_notes(singles: str | None) -> list[str]:
    note = "AND rows take their single-signal trials from the OR task, as if detection were alike."
    return [note] if singles else []


def named_columns(trials: Trials, by: Columns) -> tuple[list[str], bool]:
    """The columns that split the trials, and whether the signals' levels do too."""
    names = [] if by is None else [by] if isinstance(by, str) else list(dict.fromkeys(by))
    known = [name for name in trials.frame if name not in ("rt", "response")]
    if unknown := [name for name in names if name not in (*known, "stimulus")]:
        raise InputError(
            f"by= can name {listing([*known, 'stimulus'], 30)}, but not {listing(unknown)}."
        )
    levels = {*trials.channels, "stimulus"}
    given = {"participant", "rule", *levels, *dict(trials.onsets).values()}
    return [name for name in names if name not in given], not levels.isdisjoint(names)


def split(keys: pd.DataFrame) -> Iterator[tuple[dict[str, Any], Indices]]:
    """Each distinct row of keys, in level order, with the index labels at which it occurs."""
    if keys.empty:
        return
    group = keys.groupby(list(keys), observed=True, dropna=False).ngroup().to_numpy()
    order = np.argsort(group, kind="stable")
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    labels = keys.iloc[order[starts]].to_dict("records")
    yield from zip(labels, np.split(keys.index.to_numpy()[order], starts[1:]), strict=True)


def refuse_many(keys: pd.DataFrame) -> None:
    conditions = keys.drop(columns="participant")
    if (count := len(conditions.drop_duplicates())) > MOST_CONDITIONS:
        raise InputError(
            f"{listing(conditions)} make {count:,} conditions that cannot be pooled, and the limit "
            f"is {MOST_CONDITIONS}. Round or bin those columns, or select fewer trials."
        )


def compare_signals(
    trials: Trials, by: Columns, singles: Mapping[str, str], match_levels: bool = True
) -> tuple[list[Comparison], list[str]]:
    """A comparison per participant, rule, set of signals and asynchrony; and notes on them.

    `singles` maps each rule that can be analysed to the rule of its single-signal trials. Levels
    of salience are pooled only if that leaves a race's predictions as they are.
    """
    require_channels(trials)
    columns, by_level = named_columns(trials, by)
    if by_level and not match_levels:
        raise InputError("This measure contrasts the signals' levels, so take them out of by=.")
    builder = _Builder(trials, columns, singles)
    found, notes = builder.build(by_level), []
    if match_levels and not by_level and any(one.pools_levels for one in found):
        if builder.is_balanced(found):
            notes.append("Levels of salience are pooled; by='stimulus' keeps them apart.")
        else:
            found = builder.build(by_level=True)
            notes.append(
                "Levels of salience are kept apart, since they are not crossed and mixed alike "
                "with one signal and with several."
            )
    if any(np.any(cell.shift) for one in found for cell in one.cells) and match_levels:
        notes.append("Single-signal RTs are shifted to the onsets that they had when combined.")
    if trials.deadline is not None:
        notes.append("Each row's trials are all cut off at the earliest of their deadlines.")
    return found, notes


class _Builder:
    def __init__(self, trials: Trials, columns: list[str], singles: Mapping[str, str]) -> None:
        self.trials, self.columns, self.singles = trials, columns, singles
        self.signals = trials.frame[list(trials.channels)].to_numpy()
        self.n_present = (self.signals != 0).sum(axis=1)
        self.delays, self.deadlines = trials.delays, trials.deadlines
        self.rule = trials.frame["rule"].to_numpy(str)

    def build(self, by_level: bool) -> list[Comparison]:
        keys = self._keys(by_level)
        refuse_many(keys)
        peers: dict[int, Indices] = {}
        for _, rows in split(self.trials.frame[["participant", *self.columns]]):
            peers |= dict.fromkeys(rows.tolist(), rows[self.n_present[rows] < 2])
        return [
            self._compare(labels, rows, peers[rows[0]], by_level) for labels, rows in split(keys)
        ]

    def is_balanced(self, found: list[Comparison]) -> bool:
        """Whether levels are independent of each other, and of whether a signal comes alone."""
        total = np.zeros(2)
        for comparison in (one for one in found if not one.fault):
            together, *alone = (self.signals[cell.rows] for cell in comparison.signalled)
            channels = np.flatnonzero(together[0])
            for channel, single in zip(channels, alone, strict=True):
                levels = np.r_[together[:, channel], single[:, channel]]
                total += _association(levels, np.arange(len(levels)) < len(together))
            for first, second in combinations(channels, 2):
                total += _association(together[:, first], together[:, second])
        chi_square, freedom = total
        return freedom == 0 or chdtrc(freedom, max(chi_square, 0)) > _UNBALANCED_P

    def _keys(self, by_level: bool) -> pd.DataFrame:
        trials, several = self.trials, self.n_present > 1
        if not several.any():
            raise InputError("No trial has two signals at once, so there is nothing to compare.")
        names = ["participant", "rule", *self.columns, *(trials.channels if by_level else ())]
        keys = trials.frame.loc[several, names]
        if len(trials.channels) > 2:
            sets, which = np.unique(self.signals[several] != 0, axis=0, return_inverse=True)
            joined = [" + ".join(np.array(trials.channels)[present]) for present in sets]
            keys["signals"] = np.array(joined)[which]
        for channel, column in trials.onsets:
            late = self.delays[several, trials.channels.index(channel)]
            if np.ptp(late):
                keys[column] = np.maximum(late, keys.get(column, late))
        return keys

    def _compare(
        self, labels: dict[str, Any], rows: Indices, peers: Indices, by_level: bool
    ) -> Comparison:
        first, rule = rows[0], labels["rule"]
        channels = np.flatnonzero(self.signals[first])
        names = tuple(self.trials.channels[channel] for channel in channels)
        peers = peers[self.rule[peers] == self.singles.get(rule, "")]
        parts, shifts = [rows], [np.zeros(1)]
        for channel in channels:
            level = self.signals[peers, channel]
            parts.append(peers[level == self.signals[first, channel] if by_level else level != 0])
            shifts.append(self.delays[first, channel] - self.delays[parts[-1], channel])
        # Shifting a single shifts its guesses, and only those in both singles are counted twice.
        parts.append(peers[self.n_present[peers] == 0])
        shifts.append(np.concatenate(shifts).max(keepdims=True))
        ends = [self.deadlines[part] + shift for part, shift in zip(parts, shifts, strict=True)]
        horizon = float(np.concatenate(ends).min())
        cells = tuple(Cell(*pair, horizon) for pair in zip(parts, shifts, strict=True))
        fault = ""
        if rule not in self.singles:
            fault = _NEEDS_DETECTION if rule == "AND" else f"It is not defined under {rule}."
        elif lacking := [
            name for name, part in zip(names, parts[1:-1], strict=True) if not len(part)
        ]:
            fault = f"No {self.singles[rule]} trials have {listing(lacking)} alone to compare with."
        levels = self.signals[np.concatenate(parts)]
        pooled = ((levels != 0) & (levels != self.signals[first])).any()
        return Comparison(labels, names, cells, fault, bool(pooled))


def _association(first: np.ndarray, second: np.ndarray) -> tuple[float, int]:
    """Pearson's chi-square for two columns, and its degrees of freedom."""
    row, column = _categories(first), _categories(second)
    counts = np.zeros((row.max() + 1, column.max() + 1))
    np.add.at(counts, (row, column), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(row)
    return float(((counts - expected) ** 2 / expected).sum()), int(row.max() * column.max())


def _categories(values: np.ndarray) -> Indices:
    if len(np.unique(values)) > _MOST_LEVELS:
        values = np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values)
    return np.unique(values, return_inverse=True)[1]
