"""From a DataFrame, a file, a folder or a glob to one table."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from bayesrace.data import folders
from bayesrace.data.cells import as_labels
from bayesrace.data.delimited import read_delimited
from bayesrace.data.layout import Layout
from bayesrace.data.limits import check_size
from bayesrace.data.records import from_frame, read_json, read_parquet
from bayesrace.data.rows import keep_trials
from bayesrace.data.table import Table, fold, quoted, warn_of_data
from bayesrace.data.text import read_text
from bayesrace.errors import InputError, listing


class PolarsFrame(Protocol):
    """A Polars DataFrame, described so that Polars need not be installed."""

    def to_pandas(self) -> Any: ...


type Source = pd.DataFrame | PolarsFrame | str | PathLike[str]


def load_table(source: Source, layout: Layout) -> Table:
    """Gather, in order, the source's rows that are trials."""
    if isinstance(source, str | PathLike):
        table = _from_files(Path(source).expanduser(), layout)
    elif isinstance(source, pd.DataFrame) or _is_polars(source):
        table = _with_clean_header(from_frame(source), "The DataFrame")
    else:
        raise TypeError(f"Expected a DataFrame or a path, but got {type(source).__name__}.")
    return _spelt_as_asked(keep_trials(table, layout.rows), layout)


def _spelt_as_asked(table: Table, layout: Layout) -> Table:
    """Formulas will use the caller's spelling of a column, whatever the header's letter case."""
    asked = [*layout.factors, *layout.timing_columns(), *filter(None, [layout.condition])]
    return replace(table, frame=table.frame.rename(columns={table.find(n): n for n in asked}))


def _is_polars(source: object) -> bool:
    return type(source).__module__.startswith("polars.") and type(source).__name__ == "DataFrame"


def _from_files(location: Path, layout: Layout) -> Table:
    tables: list[Table] = []
    rows = 0
    for path in folders.find_files(location):
        for table in _read_file(path, layout):
            tables.append(_with_clean_header(table, str(path)))
            rows += len(table.frame)
            check_size(location, rows, table.frame.shape[1])
    several = len(tables) > 1 or not location.is_file()
    return replace(_stack(tables, layout.expected()), from_collection=several)


def _read_file(path: Path, layout: Layout) -> list[Table]:
    suffix = folders.format_of(path)
    if suffix in folders.UNREADABLE:
        raise InputError(
            f"{suffix} files such as {path} cannot be read. Export it as CSV, or load it in Python "
            "and pass a DataFrame."
        )
    if suffix in folders.WORKBOOKS:
        from bayesrace.data.workbooks import read_workbook

        return read_workbook(path, layout.expected(), layout.sheet)
    if suffix in folders.PARQUET:
        return [read_parquet(path)]
    text = read_text(path, layout.encoding)
    if suffix in (".json", *folders.JSON_LINES):
        return [read_json(path, text, line_by_line=suffix != ".json")]
    return [read_delimited(path, text, layout.expected())]


def _with_clean_header(table: Table, origin: str) -> Table:
    frame = table.frame
    names = [str(name).strip() for name in frame]
    kept = [n for n, name in enumerate(names) if name or as_labels(frame.iloc[:, n]).notna().any()]
    header = pd.Index([names[n] or f"unnamed_{n + 1}" for n in kept])
    if header.has_duplicates:
        repeated = header[header.duplicated()].unique()
        raise InputError(f"{origin} has more than one column called {quoted(repeated)}.")
    return replace(table, frame=frame.iloc[:, kept].set_axis(header, axis="columns"))


def _stack(tables: list[Table], expected: Collection[str]) -> Table:
    """Join files by column name, whatever the order and letter case of each header."""
    if len(tables) == 1:
        return tables[0]
    origins = [table.files for table in tables if table.files is not None]
    spellings: dict[str, str] = {}
    frames = []
    for table in tables:
        folded = [fold(name) for name in table.frame]
        header = [
            spellings.setdefault(key, name) if folded.count(key) == 1 else name
            for key, name in zip(folded, table.frame, strict=True)
        ]
        frames.append(table.frame.set_axis(header, axis="columns"))
    files = [origin[0] for origin in origins]
    for name in expected:
        lacking = [file for file, t in zip(files, tables, strict=True) if t.find(name) is None]
        if 0 < len(lacking) < len(files):
            raise InputError(
                f"Column {name!r} is in some files but not in {listing(lacking)}. To leave files "
                "out, pass a pattern such as 'data/sub*.csv'."
            )
    check_size("The set of files", sum(map(len, frames)), len(spellings))
    exclusions: Counter[str] = Counter()
    for table in tables:
        exclusions.update(dict(table.exclusions))
    _warn_of_copies(files, frames)
    return Table(
        pd.concat(frames, ignore_index=True),
        np.concatenate([table.lines for table in tables]),
        np.concatenate(origins),
        typed=all(table.typed for table in tables),
        row_name=tables[0].row_name,
        exclusions=tuple(exclusions.items()),
    )


def _warn_of_copies(files: list[str], frames: list[pd.DataFrame]) -> None:
    first_with: dict[bytes, str] = {}
    for file, frame in zip(files, frames, strict=True):
        content = pd.util.hash_pandas_object(frame).to_numpy().tobytes()
        if first_with.setdefault(content, file) != file:
            warn_of_data(
                f"{file} has exactly the same trials as {first_with[content]}. Both were read."
            )
