"""Each channel's signal, from a column of its own or from one column of conditions."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayesrace.data.cells import as_label, as_labels, as_numbers, case_twins, folded
from bayesrace.data.layout import Layout
from bayesrace.data.table import NOT_TRIALS, Table, fold, quoted
from bayesrace.errors import InputError

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "present", "on"), 1.0),
    **dict.fromkeys(("false", "no", "n", "absent", "off"), 0.0),
}
_NO_SIGNAL = ("nt", "none", "catch", "blank", "absent", "nothing")
_BOTH_SIGNALS = ("dt", "both", "double", "redundant")


def read_signals(table: Table, layout: Layout) -> dict[str, pd.Series]:
    """A column per channel, of integers unless some level is fractional."""
    if layout.condition is None:
        advice = (
            "channels= names the column of each channel's signal. If one column holds the "
            "condition, name it with condition=."
        )
        signals = {c: read_signal(table, table.column(c, advice)) for c in layout.channels}
    else:
        signals = _from_condition(
            table, table.column(layout.condition, "Check condition=."), layout
        )
    return {c: s.astype("int64") if (s == s.round()).all() else s for c, s in signals.items()}


def read_signal(table: Table, column: pd.Series) -> pd.Series:
    signal, unreadable = as_numbers(column)
    if unreadable.any():
        signal = signal.fillna(folded(as_labels(column)).map(_BOOLEANS).astype(float))
    table.refuse(
        column,
        ~np.isfinite(signal),
        "A signal is a number: 0 for absent, and any other value for a level of salience. "
        f"{NOT_TRIALS}",
    )
    return signal


def _from_condition(table: Table, column: pd.Series, layout: Layout) -> dict[str, pd.Series]:
    labels, channels = as_labels(column), layout.channels
    table.refuse(column, labels.isna(), f"Every trial needs a condition. {NOT_TRIALS}")
    used = list(labels.dropna().unique())
    example = {"label": (1, *[0] * (len(channels) - 1))}
    advice = f"Give each label's signals in {quoted(channels)}, as in signals={example}."
    if layout.signals is not None:
        meanings = _declared(layout.signals, channels, used)
    elif twins := case_twins(used):
        # Capitals often mark the stronger signal, as in Av and aV.
        raise InputError(f"The conditions {quoted(twins)} differ only in letter case. {advice}")
    else:
        meanings = {label: _spelt(fold(label), list(map(fold, channels))) for label in used}
    known = {label: signals for label, signals in meanings.items() if signals is not None}
    table.refuse(column, ~labels.isin(list(known)), advice)
    return {
        channel: labels.map({label: signals[n] for label, signals in known.items()}).astype(float)
        for n, channel in enumerate(channels)
    }


def _declared(
    signals: Mapping[object, Sequence[float]], channels: Sequence[str], used: list[str]
) -> dict[str, list[float] | None]:
    exact = {}
    for label, levels in signals.items():
        numbers = pd.to_numeric(pd.Series(np.ravel(levels)), errors="coerce").astype(float)
        if len(numbers) != len(channels) or not np.isfinite(numbers).all():
            raise InputError(
                f"signals= needs a number for each of {quoted(channels)}, but {label!r} has "
                f"{levels!r}."
            )
        exact[as_label(label)] = numbers.tolist()
    twins = case_twins(exact)
    loose = {fold(label): levels for label, levels in exact.items() if label not in twins}
    return {label: exact.get(label, loose.get(fold(label))) for label in used}


def _spelt(label: str, channels: list[str]) -> list[float] | None:
    """Read AV or audio+visual by the channels' names and initials, and DT, UT, LT and NT."""
    initials = [channel[:1] for channel in channels]
    short = initials if len(set(initials)) == len(initials) else channels
    letters = re.sub(r"[\W_]", "", label)
    for spellings in ([re.sub(r"[\W_]", "", channel) for channel in channels], short):
        parts = re.findall("|".join(map(re.escape, sorted(spellings, key=len)[::-1])), letters)
        if letters and "".join(parts) == letters and len(set(parts)) == len(parts):
            return [float(spelling in parts) for spelling in spellings]
    readings = [[0.0] * len(channels)] * (letters in _NO_SIGNAL)
    if len(channels) == 2:
        readings += [[1.0, 1.0]] * (letters in _BOTH_SIGNALS)
        readings += [[float(n == 0), float(n == 1)] for n in (0, 1) if letters == short[n] + "t"]
    return readings[0] if len(readings) == 1 else None
