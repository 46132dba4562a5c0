"""Cells as labels or as numbers, however they were typed."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayesrace.data.table import fold

# "none" and "null" are left out, since they are ordinary names for a condition.
MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"})

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([ ']\d{3})+([.,]\d+)?")
# As East Asian keyboards type them. NFKC would also turn a unit such as cm² into cm2.
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_WORD = re.compile(r"[^\W\d_]{3}")
_HUNDREDS = re.compile(r"[+-]?[1-9]\d\d")


def as_label(cell: Any) -> str:
    """A cell's text. Whole floats lose the ".0" that pandas adds to a column with gaps."""
    if isinstance(cell, str) and cell.isascii():
        return " ".join(cell.split())
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return unicodedata.normalize("NFC", " ".join(str(cell).translate(_FULL_WIDTH).split()))


def as_labels(column: pd.Series, missing: Iterable[str] = MISSING) -> pd.Series:
    """A column as text, with NaN in its empty cells."""
    codes, cells = pd.factorize(column)
    empty = set(missing)
    labels = [np.nan if label in empty else label for label in map(as_label, cells.tolist())]
    texts = np.array([*labels, np.nan], dtype=object)[codes]
    return pd.Series(texts, column.index, dtype=object, name=column.name)


def folded(column: pd.Series) -> pd.Series:
    """Each cell as `fold` gives it, so that an empty one is "nan"."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    texts = np.array([fold(cell) for cell in cells.tolist()], dtype=object)
    return pd.Series(texts[codes], column.index, dtype=object, name=column.name)


def as_numbers(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """A column as floats, and which of its cells hold something that is not clearly a number."""
    if column.dtype.kind in "iuf":
        return column.astype(float), pd.Series(False, index=column.index)
    codes, cells = pd.factorize(column)
    texts = [_number_text(cell) for cell in cells.tolist()]
    unclear = _maybe_thousands([text for text in texts if text]) | {"", None}
    values = [np.nan if text in unclear else float(str(text).replace(",", ".")) for text in texts]
    numbers = pd.Series(np.array([*values, np.nan])[codes], column.index, name=column.name)
    filled = np.array([*(text != "" for text in texts), False])[codes]
    return numbers, numbers.isna() & filled


def _number_text(cell: Any) -> str | None:
    """In plain digits; "" for an empty cell, and None for one that holds no number."""
    if isinstance(cell, str) and _NUMBER.fullmatch(cell):
        return cell
    text = as_label(cell).replace("\N{MINUS SIGN}", "-")
    if text in MISSING or text == "NULL":
        return ""
    text = re.sub("[ ']", "", text) if _SPACED_THOUSANDS.fullmatch(text) else text
    return text if _NUMBER.fullmatch(text) else None


def _maybe_thousands(texts: list[str]) -> set[str]:
    """Numbers such as 1,234 that nothing else in their column shows to be decimals."""
    unclear = set()
    for mark in ",.":
        marked = [text for text in texts if mark in text]
        if not all(_MAYBE_THOUSANDS.fullmatch(text) for text in marked):
            continue
        # A point is a decimal point unless its neighbours suggest otherwise.
        if mark == "," or any("," in text or _HUNDREDS.fullmatch(text) for text in texts):
            unclear.update(marked)
    return unclear


def natural_key(label: str) -> tuple[Any, ...]:
    """Sorts s2 before s10, and labels that are numbers by value."""
    if _NUMBER.fullmatch(label):
        return 0, float(label.replace(",", ".")), label
    parts = re.split(r"(\d+)", label.casefold())
    return 1, [int(part) if n % 2 else part for n, part in enumerate(parts)], label


def is_declared(column: pd.Series) -> bool:
    """Whether the user chose the column's levels, by making it a Categorical."""
    return isinstance(column.dtype, pd.CategoricalDtype)


def ordered_levels(column: pd.Series, labels: pd.Series) -> list[str]:
    """The labels that occur, in the column's declared order or else in natural order."""
    used = set(labels.dropna().unique())
    if is_declared(column):
        declared = dict.fromkeys(map(as_label, column.cat.categories))
        return [label for label in declared if label in used]
    return sorted(used, key=natural_key)


def case_twins(levels: Iterable[str]) -> list[str]:
    """The labels that differ from another only in letter case."""
    groups: dict[str, list[str]] = {}
    for level in levels:
        groups.setdefault(fold(level), []).append(level)
    return [level for group in groups.values() if len(group) > 1 for level in group]


def usual_spellings(labels: pd.Series, only_words: bool) -> dict[str, str]:
    """For labels that differ only in letter case or a full stop, the commonest of them.

    Case can carry meaning in short codes such as Av and aV, so `only_words` leaves those alone.
    """
    counts = labels.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    commonest: dict[str, str] = {}
    respelt = {}
    for label in counts.index:
        plain = label in (label.lower(), label.upper(), label.title(), label.capitalize())
        is_word = plain and _WORD.search(label)
        key = fold(label).removesuffix(".") if is_word else fold(label)
        if (is_word or not only_words) and commonest.setdefault(key, label) != label:
            respelt[label] = commonest[key]
    return respelt
