"""A table as the user gave it, with the origin of each row for messages."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesrace.errors import DataWarning, InputError, listing, warn

SHEET_MARK = " > "
NOT_TRIALS = "If those rows are not trials, say which are with rows=."


@dataclass(frozen=True)
class Table:
    """Unchecked cells under a RangeIndex.

    `files` and `lines` say where each row came from. For a DataFrame, `files` is None and `lines`
    holds positions. `from_collection` says that the source was several files or sheets, or could
    have been. `typed` says that text was meant as text, even if it spells numbers. `positions`
    places the rows among those of the source, if some were not trials.
    """

    frame: pd.DataFrame
    lines: np.ndarray
    files: np.ndarray | None = None
    from_collection: bool = False
    typed: bool = False
    row_name: str = "line"
    positions: np.ndarray | None = None
    exclusions: tuple[tuple[str, int], ...] = ()

    def skipped_above(self) -> np.ndarray:
        """How many rows that are not trials the source had above each row."""
        kept = np.arange(len(self.frame))
        return np.zeros_like(kept) if self.positions is None else self.positions - kept

    def find(self, name: str) -> str | None:
        """The column of that name, or else the one that differs only in case and spacing."""
        if name in self.frame:
            return name
        matches = [column for column in self.frame if fold(column) == fold(name)]
        if len(matches) > 1:
            raise InputError(f"{name!r} could mean any of the columns {quoted(matches)}.")
        return matches[0] if matches else None

    def column(self, name: str, advice: str) -> pd.Series:
        """A column that has to exist."""
        found = self.find(name)
        if found is None:
            raise InputError(
                f"There is no column {name!r}; the columns are {quoted(self.frame, 20)}. {advice}"
            )
        return self.frame[found]

    def locate(self, mask: ArrayLike) -> str:
        """Name the flagged rows so that the user can find them."""
        rows = np.asarray(mask, dtype=bool)
        plural = "s" if rows.sum() > 1 else ""
        if self.files is None:
            return f"row{plural} {listing(self.lines[rows])} (counting from 0)"
        files = pd.unique(self.files[rows])
        if len(files) == 1:
            return f"{self.row_name}{plural} {listing(self.lines[rows])} of {files[0]}"
        places = zip(self.files[rows], self.lines[rows], strict=True)
        return listing((f"{file} {self.row_name} {line}" for file, line in places), 5)

    def refuse(self, column: pd.Series, mask: ArrayLike, advice: str) -> None:
        """Raise if any cell is flagged, quoting the cells and naming their rows."""
        if np.any(mask):
            raise InputError(f"{self.point_at(column, mask)} {advice}")

    def point_at(self, column: pd.Series, mask: ArrayLike) -> str:
        """A sentence that says what the flagged cells hold, and where."""
        held = column[np.asarray(mask, dtype=bool)].drop_duplicates().tolist()
        shown = ["nothing" if pd.isna(cell) or cell == "" else repr(cell) for cell in held]
        return f"Column {column.name!r} has {listing(shown, 5)} in {self.locate(mask)}."


def fold(name: object) -> str:
    """A name without the differences that people do not mean: case and spacing."""
    return " ".join(str(name).split()).casefold()


def quoted(names: Iterable[object], limit: int = 8) -> str:
    """List names in quotes, so that their spelling shows."""
    return listing(map(repr, names), limit)


def warn_of_data(message: str) -> None:
    warn(message, DataWarning)
