"""Which of a source's rows are trials."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesrace.data.cells import MISSING, as_labels
from bayesrace.data.predictors import read_predictor
from bayesrace.data.selecting import selected_rows
from bayesrace.data.table import Table, fold, warn_of_data
from bayesrace.errors import DataWarning, InputError, listing


def keep_trials(table: Table, rows: str | None) -> Table:
    """Keep the rows in which a column is filled, or for which a query holds."""
    if rows is None:
        return table
    if not isinstance(rows, str):
        raise InputError("rows= is a column that only trials fill, or a query, as text.")
    if (name := table.find(rows)) is not None:
        kept = _filled(table.frame[name])
    else:
        kept = selected_rows(_queried_columns(table, rows), rows)
    if kept.all():
        return table
    files = None if table.files is None else table.files[kept]
    if table.files is not None and (lost := set(table.files) - set(table.files[kept])):
        warn_of_data(f"rows={rows!r} leaves no trials from {listing(sorted(lost))}.")
    return replace(
        table,
        frame=table.frame[kept].reset_index(drop=True),
        lines=table.lines[kept],
        files=files,
        positions=np.flatnonzero(kept),
        exclusions=(*table.exclusions, (f"not trials (rows: {rows})", int((~kept).sum()))),
    )


def _filled(column: pd.Series) -> np.ndarray:
    labels = as_labels(column, (*MISSING, "NULL", "None"))
    used = {fold(label) for label in labels.dropna().unique()}
    if not used:
        raise InputError(f"rows={column.name!r} leaves no trials: that column is empty.")
    # A loop's counter may also be 0 or 1, but is empty outside the loop.
    if used in ({"true", "false"}, {"yes", "no"}) or (used == {"0", "1"} and labels.notna().all()):
        raise InputError(
            f"rows={column.name!r} would keep every filled row, whatever its value. Say which "
            f'value marks a trial, as in "{column.name} == 1".'
        )
    return labels.notna().to_numpy()


def _queried_columns(table: Table, query: str) -> pd.DataFrame:
    # Doubts about a column are raised later, and only for the rows that are trials.
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        named = [name for name in table.frame if name in query]
        typed = {name: read_predictor(table, table.frame[name], False) for name in named}
    return pd.DataFrame(dict(table.frame.items()) | typed)
