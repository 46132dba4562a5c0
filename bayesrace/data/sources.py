"""From a DataFrame, a file, a folder or a glob to one table."""

import glob
from collections.abc import Collection, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from bayesrace.data.cells import natural_key
from bayesrace.data.delimited import DECOMPRESSORS, read_delimited
from bayesrace.data.table import Table, fold, quoted, warn
from bayesrace.errors import InputError, listing

type Source = pd.DataFrame | str | PathLike[str]

TABLE_SUFFIXES = (".csv", ".tsv")
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".sav", ".mat", ".rda", ".rdata")


def load_table(source: Source, expected: Collection[str]) -> Table:
    """Gather the source's rows in order. `expected` are column names that mark a file's header."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if not isinstance(source, str | PathLike):
        raise TypeError(f"Expected a DataFrame or a path, but got {type(source).__name__}.")
    location = Path(source).expanduser()
    tables = []
    for path in _find_files(location):
        if _uncompressed(path).suffix.lower() in OTHER_FORMATS:
            raise InputError(
                f"{path} is not a CSV or TSV file. Save it as CSV, or load it with pandas and "
                "pass the DataFrame."
            )
        tables.append(_with_clean_header(read_delimited(path, expected), str(path)))
    return replace(_stack(tables, expected), from_collection=not location.is_file())


def file_label(file: str) -> str:
    """The name of a file without its folder and suffixes."""
    return _uncompressed(Path(file)).stem


def _from_frame(frame: pd.DataFrame) -> Table:
    if frame.empty:
        raise InputError("The DataFrame has no trials.")
    # A named index, as set_index and groupby leave, often holds the participant.
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    return _with_clean_header(Table(frame, np.arange(len(frame))), "The DataFrame")


def _find_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        files = _visible_files(path.iterdir())
        tables = [file for file in files if _uncompressed(file).suffix.lower() in TABLE_SUFFIXES]
        if not tables:
            raise InputError(
                f"The folder {path} has no .csv or .tsv files. For other names or subfolders, "
                f"pass a pattern such as {str(path / '*.txt')!r}."
            )
        unread = [
            file.name
            for file in files
            if _uncompressed(file).suffix.lower() in (*OTHER_FORMATS, ".txt", ".dat")
            and file_label(file.name) not in {file_label(table.name) for table in tables}
            and file.stem.lower() != "readme"
        ]
        if unread:
            warn(f"Read only the .csv and .tsv files in {path}, and not {listing(unread)}.")
        return tables
    # Path.glob takes no absolute patterns.
    files = _visible_files(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not files:
        raise InputError(f"No file or folder matches {path}.")
    return files


def _visible_files(paths: Iterable[Path]) -> list[Path]:
    files = [path for path in paths if path.is_file() and not path.name.startswith((".", "~$"))]
    return sorted(files, key=lambda file: natural_key(str(file)))


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def _with_clean_header(table: Table, origin: str) -> Table:
    frame = table.frame
    names = [str(name).strip() for name in frame]
    kept = [n for n, name in enumerate(names) if name or (frame.iloc[:, n] != "").any()]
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
            raise InputError(f"Column {name!r} is in some files but not in {listing(lacking)}.")
    _warn_of_copies(files, frames)
    return Table(
        pd.concat(frames, ignore_index=True).fillna(""),
        np.concatenate([table.lines for table in tables]),
        np.concatenate(origins),
    )


def _warn_of_copies(files: list[str], frames: list[pd.DataFrame]) -> None:
    first_with: dict[bytes, str] = {}
    for file, frame in zip(files, frames, strict=True):
        content = pd.util.hash_pandas_object(frame).to_numpy().tobytes()
        if first_with.setdefault(content, file) != file:
            warn(f"{file} has exactly the same trials as {first_with[content]}. Both were read.")
