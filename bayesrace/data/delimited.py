"""One CSV or TSV file as a table of text."""

import csv
from collections.abc import Collection, Sequence
from pathlib import Path

from bayesrace.data.grid import MOST_LINES_ABOVE_HEADER, NumberedRow, header_merit, to_table
from bayesrace.data.limits import check_size
from bayesrace.data.table import Table
from bayesrace.data.text import unescape
from bayesrace.errors import InputError, listing

DELIMITERS = ",;\t| "


def read_delimited(path: Path, text: str, expected: Collection[str]) -> Table:
    """Read a file whose header is the line that names most of the `expected` columns."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a")
    check_size(path, text.count("\n"), 1)
    lines = text.split("\n")
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty.")
    start, delimiter = _find_header(lines, expected)
    check_size(path, len(lines) - start - 1, len(_split(lines[start], delimiter)))
    header, *records = _parse(lines, start, delimiter, path)
    named, width = _filled_width(header[1]), len(header[1])
    uneven = ((n, cells) for n, cells in records if len(cells) != width)
    ragged = [n for n, cells in uneven if len(cells) < named or _filled_width(cells) > width]
    if ragged:
        raise InputError(
            f"The header of {path} (line {start + 1}) has {named} columns, but line "
            f"{listing(ragged)} does not. Look for a cut-off row, a note below the table, or an "
            f"unquoted {delimiter!r} inside a value."
        )
    above: list[NumberedRow] = [(n + 1, _split(lines[n], delimiter)) for n in range(start)]
    return to_table(str(path), above, header, records)


def _find_header(lines: list[str], expected: Collection[str]) -> tuple[int, str]:
    def merit(candidate: tuple[int, str]) -> tuple[int, bool, int]:
        start, delimiter = candidate
        named, filled = header_merit(_split(lines[start], delimiter), expected)
        # Any title has spaces, and one may mention a column.
        return (named if delimiter != " " or named > 1 else 0), delimiter != " ", filled

    starts = [n for n, line in enumerate(lines) if line.strip()][:MOST_LINES_ABOVE_HEADER]
    candidates = [(start, delimiter) for start in starts for delimiter in DELIMITERS]
    marked = max((one for one in candidates if one[1] != " "), key=merit)
    return marked if merit(marked)[0] and merit(marked)[2] > 1 else max(candidates, key=merit)


def _split(line: str, delimiter: str) -> list[str]:
    reader = csv.reader(
        [line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True
    )
    return [cell.strip() for cell in next(reader)]


def _parse(lines: list[str], start: int, delimiter: str, path: Path) -> list[NumberedRow]:
    """The header and the rows that are not blank, each with its line number."""
    # Strict, because an unclosed quote would otherwise swallow the rows after it.
    reader = csv.reader(
        (line + "\n" for line in lines[start:]),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    records: list[NumberedRow] = []
    number, has_apostrophes = start + 1, any("'" in line for line in lines)
    try:
        for row in reader:
            # Tuples of text cost the garbage collector nothing, unlike lists.
            cells = tuple(map(str.strip, row))
            if has_apostrophes:
                cells = tuple(unescape(cell) if cell[:1] == "'" else cell for cell in cells)
            if any(cells) or not records:
                records.append((number, cells))
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Check the quotes on line {number} of {path}: {error}.") from error
    return records


def _filled_width(cells: Sequence[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width
