"""The most that is read. Each is far above real use, and is checked before the costly work."""

from bayesrace.errors import InputError

MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 100_000_000
MAX_CHANNELS = 16
MAX_BYTES = 2**30


def check_size(origin: object, rows: int, columns: int) -> None:
    """Refuse a table that is past a limit."""
    for count, limit, unit, mend in (
        (rows, MAX_ROWS, "rows", "Read fewer participants at a time."),
        (columns, MAX_COLUMNS, "columns", "Give each trial a row, and drop unused columns."),
        (rows * columns, MAX_CELLS, "cells", "Drop unused columns."),
    ):
        if count > limit:
            raise InputError(f"{origin} has {count:,} {unit}, but the limit is {limit:,}. {mend}")
