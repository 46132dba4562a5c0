"""Parameters held at a value, everywhere or in some cells: ``"sv[match=True] = 1"``."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesrace.design.levels import label, labels
from bayesrace.errors import InputError, listing
from bayesrace.numerics.architectures import RULES
from bayesrace.numerics.packing import Floats

_FIXING = re.compile(
    r"\s*(\w+)\s*(?:\[(.*)\])?\s*=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
)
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
            selected &= labels(rows[column]) == level
        return selected

    def check_levels(self, rows: pd.DataFrame) -> None:
        for column, level in self.where:
            levels = _STANDARD_LEVELS.get(column) or sorted(set(labels(rows[column])))
            if level not in levels:
                raise InputError(
                    f"In '{self}', {column} has no level {level!r}, only {listing(levels)}."
                )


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
            raise InputError(f"These fix one cell at two values: {listing(fixings)}.")
        values[selected] = fixing.value
    return values
