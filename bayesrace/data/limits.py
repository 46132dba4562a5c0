"""The most that is read. Each is far above real use, and is checked before the costly work."""

from bayesrace.errors import InputError

MOST_ROWS = 5_000_000
MOST_COLUMNS = 2_000
MOST_CELLS = 100_000_000
MOST_CHANNELS = 16
MOST_BYTES = 2**30


def check_size(origin: object, rows: int, columns: int) -> None:
    """Refuse a table that is past a limit."""
    for count, limit, unit, mend in (
        (rows, MOST_ROWS, "rows", "Read fewer participants at a time."),
        (columns, MOST_COLUMNS, "columns", "Give each trial a row, and drop unused columns."),
        (rows * columns, MOST_CELLS, "cells", "Drop unused columns."),
    ):
        if count > limit:
            raise InputError(f"{origin} has {count:,} {unit}, but the limit is {limit:,}. {mend}")
