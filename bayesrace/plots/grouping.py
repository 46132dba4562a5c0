"""Whose trials a predictive check shows, in which conditions, and what those are called."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesrace.data import Trials
from bayesrace.design.levels import distinct, is_factor, label, labels
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Indices
from bayesrace.results.predictions import Predictions

type Participants = str | int | Iterable[str | int] | None
type Columns = str | Sequence[str] | None

MOST_NUMERIC_LEVELS = 5
N_BINS = 3
MOST_CONDITIONS = 120


@dataclass(frozen=True, eq=False)
class Grouping:
    """The trials of a check, sorted by participant and condition.

    Attributes
    ----------
    rows
        Which of the predictions' trials are used.
    participant, condition
        For each of those, an index into `participants` and into `conditions`.
    averaged
        Whether the check shows the participants' mean, or each of them.
    conditions
        A row per condition: `panel` and `tick` name it in two parts, and `name` in one.
    axis_label
        What the ticks stand for.
    """

    rows: Indices
    participant: Indices
    condition: Indices
    participants: tuple[str, ...]
    averaged: bool
    conditions: pd.DataFrame
    axis_label: str

    @classmethod
    def of(cls, predictions: Predictions, participant: Participants, by: Columns) -> "Grouping":
        if not isinstance(predictions, Predictions):
            raise TypeError(
                "Expected Predictions, from fit.predict or model.prior_predictive, but got a "
                f"{type(predictions).__name__}."
            )
        trials = predictions.trials
        people = chosen_participants(trials, participant)
        person = pd.Index(people).get_indexer(trials.frame["participant"].astype(str))
        rows = np.flatnonzero(person >= 0)
        columns = _default_columns(predictions) if by is None else _named_columns(trials, by)
        levels = pd.DataFrame(
            {name: _levels(trials.frame[name], name in trials.channels) for name in columns},
            index=trials.frame.index,
        )
        along = [name for name in columns if name in _stimulus_columns(trials)] or columns[:1]
        across = [name for name in columns if name not in along]
        cells, condition = distinct(levels.iloc[rows], [*across, *along])
        if len(cells) > MOST_CONDITIONS:
            raise InputError(
                f"{listing(columns)} make {len(cells):,} conditions, and a plot holds at most "
                f"{MOST_CONDITIONS}. Name fewer columns with by=."
            )
        names, axis_label = _name_conditions(cells[across], cells[along], trials.channels)
        return cls(rows, person[rows], condition, people, participant is None, names, axis_label)

    @cached_property
    def cell(self) -> Indices:
        """Each trial's flat index into `trial_counts`."""
        return self.participant * len(self.conditions) + self.condition

    @cached_property
    def trial_counts(self) -> Indices:
        """By participant and condition."""
        shape = len(self.participants), len(self.conditions)
        return np.bincount(self.cell, minlength=shape[0] * shape[1]).reshape(shape)


def chosen_participants(trials: Trials, participant: Participants) -> tuple[str, ...]:
    if participant is None or (isinstance(participant, str) and participant == "all"):
        return trials.participants
    if isinstance(participant, str) or not isinstance(participant, Iterable):
        participant = [participant]
    chosen = tuple(dict.fromkeys(map(label, participant)))
    unknown = [name for name in chosen if name not in trials.participants]
    if unknown or not chosen:
        fault = f"There is no participant {listing(unknown)}" if unknown else "No one was chosen"
        raise InputError(f"{fault}. The participants are {listing(trials.participants, 30)}.")
    return chosen


def name_people(people: Sequence[str], averaged: bool) -> str:
    if len(people) == 1:
        return f"Participant {people[0]}"
    return f"Mean of {len(people)} participants" if averaged else "Each participant"


def _stimulus_columns(trials: Trials) -> list[str]:
    return list(trials.channels) or [name for name in ["stimulus"] if name in trials.frame]


def _default_columns(predictions: Predictions) -> list[str]:
    trials = predictions.trials
    named = [*dict(trials.onsets).values(), trials.deadline]
    timing = [name for name in named if isinstance(name, str) and trials.frame[name].nunique() > 1]
    factors = [
        name
        for name in (*predictions.columns, *timing)
        if name != "participant" and not _is_continuous(trials.frame[name])
    ]
    rule = ["rule"] if trials.channels else []
    return list(dict.fromkeys([*_stimulus_columns(trials), *rule, *factors]))


def _named_columns(trials: Trials, by: str | Sequence[str]) -> list[str]:
    known = {name: [name] for name in trials.frame if name not in ("participant", "rt", "response")}
    if trials.channels:
        known.setdefault("stimulus", list(trials.channels))
    names = [by] if isinstance(by, str) else list(by)
    if unknown := [name for name in names if name not in known]:
        hint = " For a panel each, pass participant='all'." if "participant" in unknown else ""
        raise InputError(f"by= can name {listing(known, 30)}, but not {listing(unknown)}.{hint}")
    return list(dict.fromkeys(column for name in names for column in known[name]))


def _is_continuous(column: pd.Series) -> bool:
    return not is_factor(column) and column.nunique() > MOST_NUMERIC_LEVELS


def _levels(column: pd.Series, is_signal: bool) -> pd.Series:
    """The column, or if it is continuous its bins, each named by the range that it holds."""
    if not _is_continuous(column):
        return column
    values = column.where(np.isfinite(column))
    # An absent signal is a different stimulus, not a weak one.
    absent = (values == 0) & is_signal
    edges = values[~absent].quantile(np.arange(1, N_BINS) / N_BINS)
    bins = pd.Series(np.searchsorted(edges, values), column.index).mask(absent, -1)
    bins = bins.mask(values.isna())
    ranges = values.groupby(bins).agg(["min", "max"])
    for digits in range(3, 18):
        ends = ranges.map(lambda x, digits=digits: label(float(f"{x:.{digits}g}")))
        if ends.stack().nunique() == ranges.stack().nunique():
            break
    names = [" to ".join(dict.fromkeys(pair)) for pair in ends.to_numpy()]
    return pd.Series(pd.Categorical.from_codes(ranges.index.get_indexer(bins), names))


def _name_conditions(
    across: pd.DataFrame, along: pd.DataFrame, channels: tuple[str, ...]
) -> tuple[pd.DataFrame, str]:
    panels, ticks, spelled_out = _describe(across), _join(_texts(along)), _describe(along)
    axis_label = "Stimulus" if list(along) == ["stimulus"] else ", ".join(along)
    if channels and set(along) == set(channels):
        axis_label = f"Signal ({axis_label})"
        present = _texts(along) != "0"
        if len(present.drop_duplicates()) == len(along.drop_duplicates()):
            axis_label = "Signal present"
            ticks = [_present(list(along), row) for row in present.to_numpy()]
            spelled_out = [f"{tick} present" for tick in ticks]
    names = [", ".join(filter(None, parts)) for parts in zip(panels, spelled_out, strict=True)]
    ticks = [tick or "all trials" for tick in ticks]
    return pd.DataFrame({"panel": panels, "tick": ticks, "name": names}), axis_label


def _present(channels: list[str], flags: np.ndarray) -> str:
    names = [name for name, present in zip(channels, flags, strict=True) if present]
    if len(channels) == 2 and len(names) != 1:
        return "both" if names else "neither"
    return " + ".join(names) or "none"


def _texts(cells: pd.DataFrame) -> pd.DataFrame:
    texts = {name: np.where(cells[name].isna(), "missing", labels(cells[name])) for name in cells}
    return pd.DataFrame(texts, index=cells.index)


def _describe(cells: pd.DataFrame) -> list[str]:
    texts = _texts(cells)
    for name in texts:
        texts[name] = texts[name] + " rule" if name == "rule" else f"{name} = " + texts[name]
    return _join(texts)


def _join(texts: pd.DataFrame) -> list[str]:
    return [", ".join(row) for row in texts.to_numpy()]
