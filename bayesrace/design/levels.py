"""Name, match and enumerate the levels of factors."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd

from bayesrace.numerics.arrays import Indices

# A covariate with more values than this is reported at its mean, and one SD to either side.
_MOST_REPORTED_VALUES = 5


def label(level: object) -> str:
    """One spelling per level, so that 1, 1.0 and "1" all select the same one."""
    if isinstance(level, Real) and not isinstance(level, Integral):
        return str(int(float(level))) if float(level).is_integer() else repr(float(level))
    return str(level)


def labels(column: pd.Series) -> np.ndarray:
    codes, levels = pd.factorize(column, use_na_sentinel=False)
    return np.array([label(level) for level in levels], dtype=object)[codes]


def is_factor(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def describe_cells(cells: pd.DataFrame) -> list[str]:
    """A name for each row, such as ``"accumulator=yes, rule=OR"``."""
    parts = [f"{name}=" + labels(cells[name]) for name in cells]
    return [", ".join(row) for row in zip(*parts, strict=True)] if parts else ["all"] * len(cells)


def distinct(frame: pd.DataFrame, columns: Sequence[str]) -> tuple[pd.DataFrame, Indices]:
    """The distinct rows of these columns in level order, and which of them each row is."""
    row = np.zeros(len(frame), dtype=np.int64)
    for name in columns:
        codes, levels = pd.factorize(frame[name], sort=True, use_na_sentinel=False)
        row = pd.factorize(row * len(levels) + codes, sort=True)[0]
    first = np.unique(row, return_index=True)[1]
    return frame[list(columns)].iloc[first].reset_index(drop=True), row


def reported_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """The combinations that occur in a frame, with many-valued covariates at three values each.

    Where such a covariate never varies, its one value is kept: any other may be beyond knowing.
    """
    spread = [
        name
        for name in frame
        if not is_factor(frame[name]) and frame[name].nunique() > _MOST_REPORTED_VALUES
    ]
    cells, of_row = distinct(frame, [name for name in frame if name not in spread])
    cell = np.arange(len(cells))
    for name in spread:
        mean, sd = frame[name].mean(), frame[name].std()
        values = np.round([mean - sd, mean, mean + sd], 2 - int(np.floor(np.log10(sd))))
        lowest, highest = frame[name].groupby(of_row).agg(["min", "max"]).to_numpy().T
        by_cell = np.where((lowest == highest)[:, None], lowest[:, None], values)
        cells = cells.loc[cells.index.repeat(3)].assign(**{name: by_cell[cell].ravel()})
        cells, cell = cells.reset_index(drop=True), cell.repeat(3)
    return (cells.drop_duplicates(ignore_index=True) if spread else cells)[list(frame)]
