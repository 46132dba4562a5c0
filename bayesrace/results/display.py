"""Tables of estimates that print a blank where a factor does not apply."""

import pandas as pd

_MOST_COLUMNS = 30


class CellTable(pd.DataFrame):
    """A DataFrame in all but its display. The blanks are still missing values."""

    @property
    def _constructor(self) -> type["CellTable"]:
        return CellTable

    def __repr__(self) -> str:
        # A narrow terminal would otherwise drop the middle columns, where the estimates are.
        return self._blanked().to_string(
            max_rows=pd.get_option("display.max_rows"),
            max_cols=_MOST_COLUMNS,
            show_dimensions="truncate",
        )

    def _repr_html_(self) -> str | None:
        return self._blanked()._repr_html_()

    def _blanked(self) -> pd.DataFrame:
        """Labels run up to the last column of text or counts. A missing estimate stays NaN."""
        shown = pd.DataFrame(self, copy=True)
        labels = [place for place, dtype in enumerate(self.dtypes) if dtype.kind not in "fb"]
        for place in range(max(labels, default=-1) + 1):
            column = shown.iloc[:, place]
            if column.hasnans:
                shown.isetitem(place, column.astype(object).mask(column.isna(), ""))
        return shown
