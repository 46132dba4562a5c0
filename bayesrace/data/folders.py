"""Which files a path, a folder or a glob means."""

import glob
from collections.abc import Iterable
from pathlib import Path

from bayesrace.data.cells import natural_key
from bayesrace.data.table import SHEET_MARK, warn_of_data
from bayesrace.data.text import DECOMPRESSORS
from bayesrace.errors import InputError, listing

DELIMITED = (".csv", ".tsv")
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PLAIN_TEXT = (".txt", ".dat")
UNREADABLE = (".sav", ".mat", ".rda", ".rdata", ".rds", ".psydat", ".edat", ".edat2", ".edat3")
# Where one name comes in several formats, as PsychoPy saves them, the first of these is read.
_PREFERENCE = (DELIMITED, PARQUET, WORKBOOKS, (".json", *JSON_LINES))


def find_files(path: Path) -> list[Path]:
    """The files to read, in natural order."""
    if path.is_file():
        return [path]
    if path.is_dir():
        return _in_folder(path)
    # Path.glob takes no absolute patterns.
    files = _visible_files(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not files:
        raise InputError(f"No file or folder matches {path}.")
    return files


def format_of(path: Path) -> str:
    """The suffix that names a file's format, under any compression."""
    return _uncompressed(path).suffix.lower()


def file_label(origin: str) -> str:
    """The name of a file without its folder and suffixes, or that of a sheet."""
    file, _, sheet = origin.partition(SHEET_MARK)
    return sheet or _uncompressed(Path(file)).stem


def _in_folder(folder: Path) -> list[Path]:
    files = [f for f in _visible_files(folder.iterdir()) if not _is_about_the_data(f)]
    tables: list[Path] = []
    labels: set[str] = set()
    for formats in _PREFERENCE:
        tables += [f for f in files if format_of(f) in formats and file_label(f.name) not in labels]
        labels = {file_label(table.name) for table in tables}
    tables = tables or [file for file in files if format_of(file) in PLAIN_TEXT]
    if not tables:
        raise InputError(
            f"The folder {folder} has no CSV, TSV, Excel, Parquet or JSON files. For other names "
            f"or subfolders, pass a pattern such as {str(folder / '*' / '*.csv')!r}."
        )
    labels = {file_label(table.name) for table in tables}
    unread = [
        file.name
        for file in files
        if format_of(file) in (*UNREADABLE, *PLAIN_TEXT) and file_label(file.name) not in labels
    ]
    if unread:
        warn_of_data(f"Read {len(tables)} files in {folder}, but not {listing(unread)}.")
    return _visible_files(tables)


def _is_about_the_data(file: Path) -> bool:
    return file.stem.lower() in ("readme", "license", "licence")


def _visible_files(paths: Iterable[Path]) -> list[Path]:
    files = [path for path in paths if path.is_file() and not path.name.startswith((".", "~$"))]
    return sorted(files, key=lambda file: natural_key(str(file)))


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path
