"""Windows, deadlines and onsets, all in seconds."""

from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from bayesrace.data.cells import as_labels, as_numbers
from bayesrace.data.layout import Layout, Window
from bayesrace.data.table import Table, warn_of_data
from bayesrace.data.times import LEAST_MEDIAN_SECONDS, MOST_SECONDS, per_second
from bayesrace.data.trials import Trials
from bayesrace.errors import InputError, listing

LATEST_START = 15.0
LONGEST_DELAY = 10.0
SHORTEST_DELAY = 0.002


def read_window(window: Window | None) -> tuple[float, float] | None:
    """Both ends as floats; None leaves an end open."""
    if window is None:
        return None
    try:
        start, end = () if isinstance(window, str) else window
        low, high = float(start or 0), float(np.inf if end is None else end)
    except (TypeError, ValueError) as error:
        raise InputError(f"window= is two times, such as (0.2, 2), not {window!r}.") from error
    if not 0 <= low < high:
        raise InputError(f"window= runs from 0 or more to a later time, unlike {window!r}.")
    if low > LATEST_START or MOST_SECONDS < high < np.inf:
        raise InputError(
            f"window= is in seconds, whatever the unit of the RTs, but {window!r} looks like "
            f"milliseconds. Did you mean ({low / 1000:g}, {high / 1000:g})? An open end is inf."
        )
    return low, high


def apply_window(trials: Trials) -> Trials:
    """Leave out, and count, the trials outside the window."""
    if trials.window is None:
        return trials
    (low, high), rt = trials.window, trials.frame["rt"].to_numpy()
    outside = {
        f"faster than {low:g} s": rt < low,
        f"slower than {high:g} s": rt > high,
        f"with no response by {high:g} s": np.isnan(rt) & (trials.deadlines > high),
    }
    inside = ~np.any(list(outside.values()), axis=0)
    if np.isnan(rt[inside]).all():
        raise InputError(
            f"No response falls in the window of {low:g} to {high:g} s: the RTs run from "
            f"{np.nanmin(rt):g} to {np.nanmax(rt):g} s."
        )
    counts = [(reason, int(rows.sum())) for reason, rows in outside.items() if rows.any()]
    kept = trials.subset(inside)
    if lost := [name for name in trials.participants if name not in kept.participants]:
        warn_of_data(f"The window leaves no trials from participant {listing(lost)}.")
    return replace(kept, exclusions=(*trials.exclusions, *counts))


def read_deadlines(table: Table, layout: Layout) -> pd.Series:
    """Each row's deadline, which is infinite where there was none."""
    deadline = layout.deadline
    if not isinstance(deadline, str):
        return pd.Series(_constant_deadline(deadline), index=table.frame.index)
    column = table.column(deadline, "deadline= is a number of seconds, or a column.")
    numbers, unreadable = as_numbers(column)
    table.refuse(
        column,
        unreadable & ~as_labels(column).isin(["inf", "Inf"]),
        "A deadline is a number, or empty for none.",
    )
    seconds = numbers.fillna(np.inf) / per_second(layout.rt_unit)
    table.refuse(
        column,
        (seconds < LEAST_MEDIAN_SECONDS) | ((seconds > MOST_SECONDS) & (seconds < np.inf)),
        f"That cannot be a deadline in {_unit(layout)}, the unit of the RTs.",
    )
    return seconds


def _constant_deadline(deadline: object) -> float:
    if deadline is None:
        return np.inf
    if isinstance(deadline, bool) or not isinstance(deadline, Real) or not float(deadline) > 0:
        raise InputError(f"deadline= is a positive number of seconds or a column, not {deadline}.")
    seconds = float(deadline)
    if MOST_SECONDS < seconds < np.inf:
        raise InputError(
            f"deadline= is in seconds, whatever the unit of the RTs, but {seconds:g} looks like "
            f"milliseconds. Did you mean {seconds / 1000:g}?"
        )
    return seconds


def with_timing(trials: Trials, table: Table, layout: Layout) -> Trials:
    """Set the window, deadline and onsets, with their columns in seconds. No row is dropped."""
    deadlines, bounds = read_deadlines(table, layout), read_window(layout.window)
    if bounds is not None and deadlines.min() <= bounds[0]:
        raise InputError(
            f"A deadline of {deadlines.min():g} s leaves no time to respond in a window that "
            f"starts at {bounds[0]:g} s."
        )
    columns: dict[str, pd.Series] = {}
    deadline = layout.deadline
    if isinstance(deadline, str):
        deadline = str(table.find(deadline))
        columns[deadline] = deadlines
    elif deadline is not None:
        deadline = float(deadline) if deadline < np.inf else None
    onsets = []
    for channel, name in layout.onsets.items():
        column = table.column(name, f"It should hold how late {channel!r} started, or 0.")
        columns[str(column.name)] = _read_delays(table, column, trials.frame[channel], layout)
        onsets.append((channel, str(column.name)))
    frame = trials.frame.assign(**columns)
    return replace(trials, frame=frame, window=bounds, deadline=deadline, onsets=tuple(onsets))


def _read_delays(table: Table, column: pd.Series, signal: pd.Series, layout: Layout) -> pd.Series:
    numbers, unreadable = as_numbers(column)
    table.refuse(
        column,
        unreadable | (numbers.isna() & (signal != 0)),
        f"A delay is a number, and may be empty only where {signal.name!r} is absent.",
    )
    table.refuse(
        column,
        numbers < 0,
        "A delay is 0 or more, and counts from the same moment as the RT. If either channel can "
        "lead, give each its own column of delays.",
    )
    seconds = numbers.fillna(0) / per_second(layout.rt_unit)
    too_short = layout.rt_unit == "ms" and seconds.max() < SHORTEST_DELAY
    table.refuse(
        column,
        (seconds >= LONGEST_DELAY) | ((seconds > 0) & too_short),
        f"That cannot be a delay in {_unit(layout)}, the unit of the RTs.",
    )
    return seconds


def _unit(layout: Layout) -> str:
    return "milliseconds" if layout.rt_unit == "ms" else "seconds"
