"""What happened on the previous trial, as columns that formulas can use."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesrace.data.cells import as_labels, as_numbers, folded, natural_key, ordered_levels
from bayesrace.data.layout import History, Layout, names
from bayesrace.data.signals import read_signal
from bayesrace.data.table import Table, quoted, warn_of_data
from bayesrace.data.trials import Trials
from bayesrace.errors import InputError

PREFIX = "previous_"
NO_TRIAL = "none"


def previous_signals(trials: Trials) -> list[str]:
    """The columns that hold each channel's signal on the previous trial, if there is a history."""
    return [PREFIX + channel for channel in trials.channels]


def with_history(trials: Trials, table: Table, layout: Layout) -> Trials:
    """Add `previous_<column>`. One that the source has is kept: it may predate a trimming."""
    frame, history, trial, block = trials.frame, layout.history, layout.trial, layout.block
    wanted = _wanted(trials, table, history, trial)
    columns = {
        PREFIX + name: _as_text_levels(_given(trials, table, name))
        for name in trials.channels or {"stimulus", "response"}.intersection(frame)
        if PREFIX + name in frame and (trials.channels or name in wanted)
    }
    if absent := [name for name in wanted if PREFIX + name not in frame]:
        try:
            before = _previous_rows(table, frame["participant"], trial, block)
        except InputError as error:
            if history is not None or trial is not None or block is not None:
                raise
            warn_of_data(
                f"No trial history was added (history=False says that none is needed). {error}"
            )
        else:
            columns |= {PREFIX + name: _shifted(trials, name, before) for name in absent}
    return replace(trials, frame=frame.assign(**columns))


def _given(trials: Trials, table: Table, name: str) -> pd.Series:
    """The source's own column. Signals are read as the channel's are, since models read them."""
    column = trials.frame[PREFIX + name]
    if name not in trials.channels:
        return column
    labels = as_labels(column).rename(column.name)
    first = labels.isna() | (folded(labels) == NO_TRIAL)
    return read_signal(table, labels.mask(first, "0")).mask(first)


def _wanted(trials: Trials, table: Table, history: History, trial: str | None) -> list[str]:
    frame = trials.frame
    if history is None:
        numbered = trial is not None or table.find("trial") is not None
        return list(trials.channels) if numbered and trials.withheld is not None else []
    if history is False:
        return []
    outcomes = ["response", "rt"] if frame["rt"].notna().any() else []
    if history is True:
        stimuli = trials.channels or {"stimulus"}.intersection(frame)
        return [*stimuli, *outcomes[:1]]
    known = [*frame.columns.drop(["participant", "response", "rt"]), *outcomes]
    if outcomes and trials.correct is not None and "correct" not in known:
        known.append("correct")
    if unknown := [name for name in names(history) if name not in known]:
        raise InputError(f"history= names {quoted(unknown)}, but can use {quoted(known, 20)}.")
    return list(names(history))


def _previous_rows(
    table: Table, participants: pd.Series, trial: str | None, block: Sequence[str] | None
) -> np.ndarray:
    """Each row's predecessor, or -1 if it has none."""
    run = _runs(table, participants, block)
    numbered = trial is not None or table.find("trial") is not None
    number = np.arange(len(run), dtype=float)
    if numbered:
        column = table.column(trial or "trial", "trial= names the column that numbers the trials.")
        number = as_numbers(column)[0].to_numpy()
        table.refuse(column, np.isnan(number), "Name a column that numbers trials with trial=.")
        table.refuse(
            column,
            pd.DataFrame({"run": run, "number": number}).duplicated(),
            "Those numbers repeat within a participant's block, so the order is unclear. Name the "
            "columns within which trials are numbered with block=.",
        )
    order = np.lexsort((number, run))
    follows = np.diff(run[order]) == 0
    steps = np.diff(number[order])
    if numbered and 2 * (steps[follows] == 1).sum() > follows.sum():
        # Trials are counted one by one, so a gap is a trial that was deleted from the source.
        follows &= steps <= 1 + np.abs(np.diff(table.skipped_above()[order]))
    before = np.full(len(run), -1)
    before[order[1:][follows]] = order[:-1][follows]
    return before


def _runs(table: Table, participants: pd.Series, block: Sequence[str] | None) -> np.ndarray:
    """A number for each unbroken run of trials."""
    if block is None:
        block = [name for name in ("session", "block") if table.find(name) is not None]
    keys = [participants, *(as_labels(table.column(n, "Check block=.")) for n in names(block))]
    if table.files is not None:
        keys.append(pd.Series(table.files))
    return participants.groupby(keys, observed=True, dropna=False).ngroup().to_numpy()


def _shifted(trials: Trials, name: str, before: np.ndarray) -> pd.Series:
    frame = trials.frame
    column = frame[name] if name in frame else pd.Series(trials.correct)
    if column.dtype.kind in "iuf" and name not in trials.channels:
        # The participant's mean is the value that moves a slope least.
        mean = column.groupby(frame["participant"], observed=True).transform("mean")
        values = pd.Series(column.to_numpy(float)[before]).where(before >= 0)
        return values.fillna(mean).fillna(column.mean())
    labels = as_labels(column, missing=[])
    unanswered = "no response" if name in ("response", "correct") else "missing"
    empty = trials.withheld if name == "response" and trials.withheld else unanswered
    levels = list(dict.fromkeys([*ordered_levels(column, labels), empty]))
    first = NO_TRIAL if NO_TRIAL not in levels else "no trial"
    previous = np.where(before >= 0, labels.fillna(empty).to_numpy()[before], first)
    return pd.Series(pd.Categorical(previous, [*levels, first]).remove_unused_categories())


def _as_text_levels(column: pd.Series) -> pd.Series:
    labels = as_labels(column).fillna(NO_TRIAL)
    levels = sorted(set(labels), key=lambda label: (label == NO_TRIAL, natural_key(label)))
    return pd.Series(pd.Categorical(labels, levels))
