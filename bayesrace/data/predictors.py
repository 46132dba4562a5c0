"""The further columns that formulas may use: numbers and factors."""

import pandas as pd

from bayesrace.data.cells import (
    as_labels,
    as_numbers,
    case_twins,
    folded,
    is_declared,
    ordered_levels,
    usual_spellings,
)
from bayesrace.data.table import Table, fold, quoted, warn_of_data

# With more distinct numbers than this, a column with a little text is a damaged covariate.
MOST_NUMERIC_LEVELS = 10
_GROUPED_DIGITS = r"[+-]?\d{1,3}(?:[., ']\d{3})+(?:[.,]\d+)?"


def read_predictor(table: Table, column: pd.Series, as_factor: bool) -> pd.Series:
    """Text and booleans become Categorical; numbers do only if `as_factor`."""
    if is_declared(column):
        return _declared_factor(column)
    values = _typed_text(table, column, as_factor) if not table.typed else column
    kind = pd.api.types.infer_dtype(values)
    if kind == "boolean":
        return _factor_of_values(values)
    if kind in ("integer", "floating", "mixed-integer-float", "decimal"):
        whole = kind == "integer" and values.notna().all()
        numbers = values.astype("int64") if whole else values.astype("Float64").astype(float)
        return _factor_of_values(numbers) if as_factor else numbers
    labels = as_labels(column)
    if respelt := usual_spellings(labels, only_words=True):
        labels = labels.replace(respelt)
        warn_of_data(
            f"In column {column.name!r}, {quoted(respelt)} were read as "
            f"{quoted(dict.fromkeys(respelt.values()))}. If the difference matters, pass a "
            "DataFrame in which the column is a Categorical."
        )
    levels = ordered_levels(column, labels)
    if twins := case_twins(levels):
        warn_of_data(
            f"In column {column.name!r}, {quoted(twins)} differ only in letter case. They were "
            "kept as separate levels."
        )
    return pd.Series(pd.Categorical(labels, categories=levels))


def _typed_text(table: Table, column: pd.Series, as_factor: bool) -> pd.Series:
    """A file's column as the booleans or numbers that it spells, if it does."""
    labels = as_labels(column)
    distinct = labels[labels != "NULL"].dropna().drop_duplicates().astype(str)
    if len(distinct) and all(fold(label) in ("true", "false") for label in distinct):
        return folded(labels).map({"true": True, "false": False})
    numbers, unreadable = as_numbers(column)
    if unreadable.any():
        damaged = numbers.nunique() > MOST_NUMERIC_LEVELS and unreadable.mean() < 0.5
        grouped = labels[unreadable].str.fullmatch(_GROUPED_DIGITS).all()
        if (damaged or grouped) and not as_factor:
            warn_of_data(
                f"{table.point_at(column, unreadable)} So it was read as a factor. Write plain "
                "numbers with no thousands separator, or name the column in factors=."
            )
        return column
    if distinct.empty and labels.notna().any():
        return column
    if not distinct.str.fullmatch(r"[+-]?[\d ']+").all():
        return numbers
    if distinct.str.fullmatch(r"0\d+|\d{16,}").any():
        return column  # identifiers, which a float would change
    return numbers.astype("Int64")


def _declared_factor(column: pd.Series) -> pd.Series:
    if column.cat.categories.dtype.kind in "biuf":
        return column.cat.remove_unused_categories()
    labels = as_labels(column, missing=[""])
    return pd.Series(pd.Categorical(labels, ordered_levels(column, labels), column.cat.ordered))


def _factor_of_values(values: pd.Series) -> pd.Series:
    codes, levels = pd.factorize(values, sort=True)
    return pd.Series(pd.Categorical.from_codes(codes, levels.tolist()))
