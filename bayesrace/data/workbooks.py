"""The sheets of an Excel or OpenDocument workbook as tables."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import python_calamine as calamine

from bayesrace.data.cells import as_label
from bayesrace.data.grid import MOST_LINES_ABOVE_HEADER, NumberedRow, header_merit, to_table
from bayesrace.data.limits import check_size
from bayesrace.data.table import SHEET_MARK, Table, fold, quoted
from bayesrace.errors import InputError

EVERY_SHEET = "*"


def read_workbook(path: Path, expected: Collection[str], sheet: str | None) -> list[Table]:
    """The named sheet, or else the visible ones whose headers name most expected columns."""
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            grids = {name: _rows(book, name, path) for name in _candidates(book, sheet, path)}
    except (calamine.CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}") from error
    headers = {name: _find_header(rows, expected) for name, rows in grids.items() if rows}
    if not headers:
        raise InputError(f"{path} is empty.")
    merits = {name: header_merit(grids[name][n][1], expected)[0] for name, n in headers.items()}
    # A sheet that lacks a single column more likely holds mislabelled trials than notes.
    best = max(merits.values())
    chosen = [name for name, merit in merits.items() if merit >= min(best, max(best - 1, 2))]
    if len(chosen) > 1 and sheet != EVERY_SHEET:
        raise InputError(
            f"{path} may have trials on the sheets {quoted(chosen)}. Pass sheet={chosen[0]!r} for "
            f"one, or sheet={EVERY_SHEET!r} for all of them."
        )
    tables = []
    for name in chosen:
        rows, start = grids[name], headers[name]
        origin = f"{path}{SHEET_MARK}{name}" if len(chosen) > 1 else str(path)
        table = to_table(origin, rows[:start], rows[start], rows[start + 1 :])
        frame = table.frame.mask(table.frame == "").infer_objects()
        tables.append(replace(table, frame=frame.rename(columns=as_label)))
    return tables


def _candidates(book: calamine.CalamineWorkbook, sheet: str | None, path: Path) -> list[str]:
    sheets = [one for one in book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
    if sheet in (None, EVERY_SHEET):
        return [one.name for one in sheets if one.visible == calamine.SheetVisibleEnum.Visible]
    if named := [one.name for one in sheets if fold(one.name) == fold(str(sheet))]:
        return named
    raise InputError(f"{path} has no sheet {sheet!r}, only {quoted(one.name for one in sheets)}.")


def _rows(book: calamine.CalamineWorkbook, name: str, path: Path) -> list[NumberedRow]:
    """The rows that are not blank, numbered as the sheet shows them."""
    # Calamine cannot tell which cells of an OpenDocument sheet are merged.
    merges = path.suffix.lower() != ".ods"
    sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
    check_size(f"Sheet {name!r} of {path}", sheet.total_height + 1, sheet.total_width + 1)
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[_plain(cell) for cell in row] for row in cells]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        # A label that is merged down a block is stored in its first row only.
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(cell != "" for cell in row):
                row[left] = rows[top][left]
    return [(n, row) for n, row in enumerate(rows, 1) if any(cell != "" for cell in row)]


def _plain(cell: Any) -> Any:
    if isinstance(cell, calamine.CellError):
        return cell.value
    return (
        cell if isinstance(cell, int | float) and not isinstance(cell, bool) else str(cell).strip()
    )


def _find_header(rows: list[NumberedRow], expected: Collection[str]) -> int:
    top = range(min(len(rows), MOST_LINES_ABOVE_HEADER))
    return max(top, key=lambda n: header_merit(rows[n][1], expected))
