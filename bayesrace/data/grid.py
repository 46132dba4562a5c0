"""What text files and sheets share: a header somewhere near the top, and rows below it."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesrace.data.table import Table, fold, warn_of_data
from bayesrace.errors import InputError, listing

MOST_LINES_ABOVE_HEADER = 100

type NumberedRow = tuple[int, Sequence[Any]]

_NUMERIC = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?")


def header_merit(cells: Sequence[Any], expected: Collection[str]) -> tuple[int, int]:
    """The header is the row that names most of the expected columns, or else the first widest."""
    filled = [fold(cell) for cell in cells if cell != ""]
    return len({fold(name) for name in expected}.intersection(filled)), len(filled)


def to_table(
    origin: str, above: list[NumberedRow], header: NumberedRow, rows: list[NumberedRow]
) -> Table:
    """Rows under their header, without the copies of it that joining files leaves."""
    line, names = header
    trials = [row for row in rows if row[1] != names]
    if not trials:
        raise InputError(f"{origin} has no trials below its header (line {line}).")
    if skipped := [number for number, cells in above if _resembles(cells, trials[0][1])]:
        warn_of_data(
            f"Skipped what may be trials above the header of {origin}: line {listing(skipped)}."
        )
    blank = rows[-1][0] - rows[0][0] + 1 - len(rows)
    if blank and sum(name != "" for name in names) <= 2:
        # With only an RT and a response, a trial with no response is a blank row.
        warn_of_data(
            f"Skipped {blank} blank rows in {origin}. If they are misses, write NA as their RT."
        )
    width = len(names)
    cells = [row if len(row) == width else (*row, *[""] * width)[:width] for _, row in trials]
    repeats = len(rows) - len(trials)
    return Table(
        pd.DataFrame(cells, columns=list(names), dtype=object),
        np.array([number for number, _ in trials]),
        np.full(len(trials), origin, dtype=object),
        exclusions=(("repeating the header", repeats),) if repeats else (),
    )


def _resembles(cells: Sequence[Any], trial: Sequence[Any]) -> bool:
    """Whether a row is about as full as a trial, with numbers in the same places."""
    pairs = [(a, b) for a, b in zip(cells, trial, strict=False) if a != "" and b != ""]
    full = len(pairs) > max(1, sum(cell != "" for cell in trial) / 2)
    return full and all(_is_numeric(a) == _is_numeric(b) for a, b in pairs)


def _is_numeric(cell: Any) -> bool:
    return bool(_NUMERIC.fullmatch(str(cell)))
