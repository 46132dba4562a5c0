"""Response times in seconds, with wrong units and miss codes refused."""

import numpy as np
import pandas as pd

from bayesrace.data.cells import as_labels, as_numbers
from bayesrace.data.table import Table, warn_of_data
from bayesrace.errors import InputError, listing

HOW_TO_MARK_A_MISS = (
    "To mark a trial with no response, leave both its rt and its response empty, or list its code "
    "in misses=."
)
MISS_LABELS = ("none", "null", "nan", "na", "[]", ".", "-")

PER_SECOND = {None: 1.0, "s": 1.0, "ms": 1000.0}
MISS_CODES = (99, 999, 9999, 99999, 999999)
# No person's median is below 20 ms, so 15 s divided by 1000 is caught.
LEAST_MEDIAN_SECONDS = 0.02
# A median that is too slow to assume seconds, and one too slow to believe even when told.
MOST_ASSUMED_SECONDS = 30.0
MOST_SECONDS = 100.0
MOST_PAUSES = 0.002


def per_second(unit: str | None) -> float:
    """How many of this unit make a second."""
    if unit not in PER_SECOND:
        raise InputError(f"rt_unit is 's' or 'ms', not {unit!r}.")
    return PER_SECOND[unit]


def read_seconds(
    table: Table, column: pd.Series, unit: str | None, participants: pd.Categorical
) -> pd.Series:
    """The RT column in seconds, with NaN for no response."""
    times, unreadable = as_numbers(column)
    if unreadable.any():
        table.refuse(
            column,
            unreadable & ~as_labels(column).astype(str).str.lower().isin(MISS_LABELS),
            "An RT is a plain number, with no unit and nothing that could be a thousands "
            f"separator. {HOW_TO_MARK_A_MISS}",
        )
    table.refuse(
        column, (times <= 0) | np.isinf(times), f"An RT is a positive number. {HOW_TO_MARK_A_MISS}"
    )
    if times.isna().all():
        raise InputError(
            f"Column {column.name!r} holds no RTs. Read trials without outcomes with read_design."
        )
    seconds = times / per_second(unit)
    coded = times.isin(MISS_CODES) & (seconds > 1)
    if table.from_collection:
        _check_unit(times.mask(coded).groupby(table.files).median(), "file", unit)
    ordinary = times.mask(coded).groupby(participants, observed=True)
    _check_unit(ordinary.median(), "participant", unit)

    typical = ordinary.transform("median").fillna(ordinary.median().median())
    endless = seconds > MOST_SECONDS
    distant = endless & (times > 20 * typical)
    # A rare, measured time is a pause or a simulated guess, which is what the lapse is for.
    paused = distant & (times % 1 != 0) & (distant.mean() <= MOST_PAUSES)
    table.refuse(
        column,
        (coded & (endless | (times > 5 * typical))) | (distant & ~paused),
        "That is far beyond the other RTs: a code for a miss, another unit, or a break. "
        f"{HOW_TO_MARK_A_MISS}",
    )
    if paused.any():
        warn_of_data(
            f"{table.point_at(column, paused)} That is far beyond the other RTs, but was kept."
        )
    if unit == "ms":
        _warn_of_odd_milliseconds(table, column, times)
    return seconds


def _check_unit(medians: pd.Series, group: str, unit: str | None) -> None:
    medians = medians.dropna()
    seconds = medians / PER_SECOND[unit]
    slow = seconds > (MOST_SECONDS if unit else MOST_ASSUMED_SECONDS)
    fast = seconds < LEAST_MEDIAN_SECONDS
    odd = slow | fast
    if not odd.any():
        return
    if not (slow.all() or fast.all()):
        # Name the minority, whichever of the two units it is in.
        named = odd if odd.mean() <= 0.5 or odd.all() else ~odd
        examples = [f"{name} (median {median:.4g})" for name, median in medians[named].items()]
        others = "" if named.all() else f", against {medians[~named].median():.4g} in the rest"
        raise InputError(
            f"The RTs seem to mix seconds and milliseconds: see {group} {listing(examples)}"
            f"{others}. Convert them to one unit."
        )
    if unit == "ms":
        advice = "If they are seconds, pass rt_unit='s'." if fast.all() else "Check their unit."
    elif fast.all():
        advice = "Were they divided by 1000 twice?"
    else:
        advice = "If they are milliseconds, pass rt_unit='ms'."
        if seconds.max() <= MOST_SECONDS:
            advice += " If they really are seconds, pass rt_unit='s'."
    raise InputError(
        f"The median RT is {medians.median():.4g}, too {'slow' if slow.all() else 'fast'} to be in "
        f"{'milliseconds' if unit == 'ms' else 'seconds'}. {advice}"
    )


def _warn_of_odd_milliseconds(table: Table, column: pd.Series, times: pd.Series) -> None:
    if (tiny := times < 3).any():
        warn_of_data(
            f"{table.point_at(column, tiny)} These were read as milliseconds; are they seconds?"
        )
    # 999 ms is an ordinary RT, unless it is far more common than its neighbours.
    at_code = times == 999
    if at_code.sum() >= max(3, (times.between(979, 1019) & ~at_code).sum() + 1):
        warn_of_data(
            f"{table.point_at(column, at_code)} Is that a code for a miss? {HOW_TO_MARK_A_MISS}"
        )
