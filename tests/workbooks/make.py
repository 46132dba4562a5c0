"""Write one small table in the two formats that the test environment has no writer for.

uv run --no-project --with xlwt --with odfpy tests/workbooks/make.py
"""

from pathlib import Path

import xlwt
from odf import opendocument, table, text

HERE = Path(__file__).parent
SHEETS = {
    "notes": [["Room 4"]],
    "data": [
        ["Study"],
        [],
        ["participant", "response", "rt", "block", "onset"],
        ["007", "left", 0.4, 1, 1.234],
        ["007", None, None, 1, 250],
        ["Zoë", "right", 1.25, 2, 3],
    ],
    # The same, but that block 1 is one cell over two rows.
    "merged": [
        ["participant", "response", "rt", "block", "onset"],
        ["007", "left", 0.4, 1, 1.234],
        ["007", None, None, None, 250],
        ["Zoë", "right", 1.25, 2, 3],
    ],
}
MERGED, COVERED = ("merged", 1, 3), ("merged", 2, 3)


def write_xls():
    book = xlwt.Workbook()
    for name, rows in SHEETS.items():
        sheet = book.add_sheet(name)
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                if (name, i, j) == MERGED:
                    sheet.write_merge(i, i + 1, j, j, cell)
                elif cell is not None:
                    sheet.write(i, j, cell)
    book.save(HERE / "trials.xls")


def ods_cell(place, cell):
    if cell is None:
        return table.CoveredTableCell() if place == COVERED else table.TableCell()
    kind = {"valuetype": "string"}
    if not isinstance(cell, str):
        kind = {"valuetype": "float", "value": cell}
    element = table.TableCell(**kind, numberrowsspanned=1 + (place == MERGED))
    element.addElement(text.P(text=str(cell)))
    return element


def write_ods():
    book = opendocument.OpenDocumentSpreadsheet()
    for name, rows in SHEETS.items():
        book.spreadsheet.addElement(sheet := table.Table(name=name))
        for i, row in enumerate(rows):
            sheet.addElement(line := table.TableRow())
            for j, cell in enumerate(row or [None]):
                line.addElement(ods_cell((name, i, j), cell))
    book.save(str(HERE / "trials.ods"))


if __name__ == "__main__":
    write_xls()
    write_ods()
