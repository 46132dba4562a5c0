"""One CSV or TSV file as a table of text."""

import bz2
import csv
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from bayesrace.data.table import Table, fold, warn
from bayesrace.errors import InputError, listing

DELIMITERS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 100


def _unzip(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        if len(members) != 1:
            raise InputError(f"{path} holds {len(members)} files. Unpack it and pass the folder.")
        return archive.read(members[0])


DECOMPRESSORS: dict[str, Callable[[Path], bytes]] = {
    ".gz": lambda path: gzip.decompress(path.read_bytes()),
    ".bz2": lambda path: bz2.decompress(path.read_bytes()),
    ".xz": lambda path: lzma.decompress(path.read_bytes()),
    ".zip": _unzip,
}


def read_delimited(path: Path, expected: Collection[str]) -> Table:
    """Read a file whose header is the line that names most of the `expected` columns."""
    lines = _read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty.")
    start, delimiter = _find_header(lines, {fold(name) for name in expected})
    (_, header), *records = _parse(lines, start, delimiter, path)
    if not records:
        raise InputError(f"{path} has no trials below its header (line {start + 1}).")
    named = _filled_width(header)
    above = [n + 1 for n in range(start) if sum(map(bool, _split(lines[n], delimiter))) >= named]
    if above and named > 1:
        warn(f"Skipped what may be trials above the header of {path}: line {listing(above)}.")
    width = len(header)
    ragged = [n for n, cells in records if len(cells) < named or _filled_width(cells) > width]
    if ragged:
        raise InputError(
            f"The header of {path} (line {start + 1}) has {named} columns, but line "
            f"{listing(ragged)} does not. Look for a cut-off row, a note below the table, or an "
            f"unquoted {delimiter!r} inside a value."
        )
    frame = pd.DataFrame([(cells + [""] * width)[:width] for _, cells in records], columns=header)
    numbers = np.array([number for number, _ in records])
    return Table(frame, numbers, np.full(len(frame), str(path), dtype=object))


def _read_text(path: Path) -> str:
    try:
        return DECOMPRESSORS.get(path.suffix.lower(), Path.read_bytes)(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def _find_header(lines: list[str], expected: set[str]) -> tuple[int, str]:
    def merit(candidate: tuple[int, str]) -> tuple[int, int]:
        cells = [fold(cell) for cell in _split(lines[candidate[0]], candidate[1]) if cell]
        return len(expected.intersection(cells)), len(cells)

    starts = [n for n, line in enumerate(lines) if line.strip()][:MAX_LINES_ABOVE_HEADER]
    return max(((start, delimiter) for start in starts for delimiter in DELIMITERS), key=merit)


def _split(line: str, delimiter: str) -> list[str]:
    reader = csv.reader(
        [line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True
    )
    return [cell.strip() for cell in next(reader)]


def _parse(lines: list[str], start: int, delimiter: str, path: Path) -> list[tuple[int, list[str]]]:
    """The header and the rows that are not blank, each with its line number."""
    # Strict, because an unclosed quote would otherwise swallow the rows after it.
    reader = csv.reader(
        (line + "\n" for line in lines[start:]),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    records: list[tuple[int, list[str]]] = []
    number = start + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) or not records:
                records.append((number, cells))
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Check the quotes on line {number} of {path}: {error}.") from error
    return records


def _filled_width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width
