"""Parameters held at a value, everywhere or in some cells: ``"sv[match=True] = 1"``."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesrace.design.levels import is_factor, label, labels
from bayesrace.errors import InputError, listing
from bayesrace.numerics.architectures import RULES
from bayesrace.numerics.arrays import Floats

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_FIXING = re.compile(rf"\s*(\w+)\s*(?:\[(.*)\]\s*)?=\s*({_NUMBER})\s*")
# Levels that a model may name although the data at hand lack them.
_STANDARD_LEVELS = {"rule": RULES, "match": ("True", "False"), "present": ("True", "False")}


@dataclass(frozen=True)
class Fixing:
    parameter: str
    where: tuple[tuple[str, str], ...]
    value: float

    def __str__(self) -> str:
        where = ", ".join(f"{column}={level}" for column, level in self.where)
        return f"{self.parameter}{f'[{where}]' if where else ''} = {label(self.value)}"

    def selects(self, rows: pd.DataFrame) -> np.ndarray:
        selected = np.ones(len(rows), dtype=bool)
        for column, level in self.where:
            selected &= _has_level(rows[column], level)
        return selected

    def check_levels(self, rows: pd.DataFrame) -> None:
        """Refuse a selection that would silently fix nothing."""
        absent = [(name, x) for name, x in self.where if not _has_level(rows[name], x).any()]
        for column, level in absent:
            levels = set(labels(rows[column]))
            standard = set(_STANDARD_LEVELS.get(column, ()))
            if not levels | {level} <= standard:
                raise InputError(
                    f"In '{self}', {column} has no level {level!r}, only {listing(sorted(levels))}."
                )
        if not absent and not self.selects(rows).any():
            raise InputError(f"'{self}' fixes nothing: those levels never occur together.")


def _has_level(column: pd.Series, level: str) -> np.ndarray:
    """Numbers are compared as numbers, so that 0.50 selects 0.5."""
    kind = column.cat.categories.dtype.kind if is_factor(column) else column.dtype.kind
    if kind == "f" and re.fullmatch(_NUMBER, level):
        return column.to_numpy(float) == float(level)
    if kind in "iu" and re.fullmatch(r"[-+]?\d+\.0*", level):
        level = level.split(".")[0]
    return column.isin([x for x in column.unique() if label(x) == level]).to_numpy()


def parse_fixing(text: str) -> Fixing:
    found = _FIXING.fullmatch(text) if isinstance(text, str) else None
    pairs = [part.split("=") for part in found[2].split(",")] if found and found[2] else []
    if not found or any(len(pair) != 2 for pair in pairs):
        raise InputError(f"Write a fixed value as 'A = 0' or 'p[rule=AND] = 1', not as {text!r}.")
    where = tuple((column.strip(" `"), level.strip(" '\"")) for column, level in pairs)
    return Fixing(found[1], where, float(found[3]))


def fixed_values(fixings: tuple[Fixing, ...], rows: pd.DataFrame) -> Floats:
    """Each row's fixed value, or NaN where the parameter is free."""
    values = np.full(len(rows), np.nan)
    for fixing in fixings:
        selected = fixing.selects(rows)
        if np.any(selected & ~np.isnan(values) & (values != fixing.value)):
            hint = " To set sv yourself, pass scale='none'." if fixing.parameter == "sv" else ""
            raise InputError(f"These fix one cell at two values: {listing(fixings)}.{hint}")
        values[selected] = fixing.value
    return values
