"""Turn a request such as ``rule=("AND", "OR")`` into a weight for each cell."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from bayesrace.design.levels import describe_cells, distinct, label, labels
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats
from bayesrace.results.quantities import determines


@dataclass(frozen=True)
class Request:
    """`levels` has a pair of labels for each factor that is contrasted, and one if it selects."""

    levels: Mapping[str, tuple[str, ...]]
    by: tuple[str, ...]

    @classmethod
    def of(
        cls,
        levels: Mapping[str, object] | None,
        named_levels: Mapping[str, object],
        by: str | Sequence[str] | None,
    ) -> "Request":
        if not isinstance(levels, Mapping | None):
            raise InputError(
                f"Name the factor and its levels, as in rule=('AND', 'OR'): {levels!r}."
            )
        if not isinstance(by, Sequence | None) or not all(isinstance(x, str) for x in by or ()):
            raise InputError(f"by is the name of a factor, or a list of names, not {by!r}.")
        given = [*(levels or {}).items(), *named_levels.items()]
        split = (by,) if isinstance(by, str) else tuple(by or ())
        names = pd.Index([*(name for name, _ in given), *split])
        if names.has_duplicates:
            raise InputError(f"{listing(names[names.duplicated()])} is named twice. Name it once.")
        if "participant" in names:
            raise InputError("Leave out participant: each one has their own rows in the result.")
        return cls({name: _read_levels(name, chosen) for name, chosen in given}, split)

    def __str__(self) -> str:
        parts = [f"{name} ({' - '.join(self.levels[name])})" for name in self.contrasted]
        return " x ".join(parts) or "none"

    @property
    def contrasted(self) -> list[str]:
        return [name for name, chosen in self.levels.items() if len(chosen) == 2]

    @property
    def selected(self) -> list[str]:
        return [name for name, chosen in self.levels.items() if len(chosen) == 1]

    @property
    def named(self) -> list[str]:
        return [*self.levels, *self.by]

    def without(self, names: Collection[str]) -> "Request":
        levels = {name: chosen for name, chosen in self.levels.items() if name not in names}
        return Request(levels, tuple(name for name in self.by if name not in names))

    def admits(self, rows: pd.DataFrame) -> np.ndarray:
        """Which rows have a requested level in every column that the request has levels for."""
        admitted = np.ones(len(rows), dtype=bool)
        for name in filter(rows.__contains__, self.levels):
            admitted &= np.isin(labels(rows[name]), self.levels[name])
        return admitted


@dataclass(frozen=True)
class Weights:
    """`matrix` has a row for each of `splits`, and a column per cell."""

    splits: pd.DataFrame
    matrix: Floats
    averaged_over: list[str]

    @classmethod
    def of(cls, request: Request, cells: pd.DataFrame) -> "Weights":
        """A split that lacks one side of the contrast is left out."""
        _check_levels(request, cells)
        others = _other_factors(cells, request.named)
        # A factor nested in a contrasted one, as signal is in present, differs between its sides.
        crossed = [
            other
            for other in others
            if not any(determines(cells, [other], name) for name in request.contrasted)
        ]
        splits, split_of_cell = distinct(cells, [*request.selected, *request.by])
        admitted, sides = request.admits(cells), _sides(request, cells)
        rows = {}
        for split in range(len(splits)):
            members = [side & admitted & (split_of_cell == split) for _, side in sides]
            if all(member.any() for member in members):
                _check_balance(request, cells[crossed], members)
                signs = [sign for sign, _ in sides]
                rows[split] = np.dot(signs, [member / member.sum() for member in members])
        if not rows:
            raise InputError(
                f"The trials lack some of the cells that this needs. Of {listing(request.named)}, "
                f"they have {listing(_bracketed(distinct(cells, request.named)[0]))}."
            )
        kept = splits.iloc[list(rows)].reset_index(drop=True)
        return cls(kept, np.array(list(rows.values())), others)


def _read_levels(name: str, chosen: object) -> tuple[str, ...]:
    if not pd.api.types.is_list_like(chosen):
        return (label(chosen),)
    pair = tuple(map(label, chosen)) if isinstance(chosen, tuple | list) else ()
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError(
            f"Give {name} one level to select, or a tuple of two different levels for the first "
            f"minus the second, not {chosen!r}."
        )
    return pair


def _check_levels(request: Request, cells: pd.DataFrame) -> None:
    for name, chosen in request.levels.items():
        known = list(dict.fromkeys(labels(cells[name])))
        if unknown := [level for level in chosen if level not in known]:
            raise InputError(
                f"{name} has no level {listing(map(repr, unknown))}, only {listing(known, 20)}."
            )


def _other_factors(cells: pd.DataFrame, named: list[str]) -> list[str]:
    """The unnamed factors, less any that the rest imply, as match and present do accumulator."""
    others = [name for name in cells if name not in named]
    for name in sorted(others, key=lambda name: name not in ("accumulator", "match")):
        rest = [other for other in others if other != name]
        if determines(cells, [*named, *rest], name):
            others = rest
    return others


def _sides(request: Request, cells: pd.DataFrame) -> list[tuple[int, np.ndarray]]:
    """The sign and the cells of each combination of the contrasted levels."""
    names, sides = request.contrasted, []
    for picks in product((0, 1), repeat=len(names)):
        levels = {n: (request.levels[n][pick],) for n, pick in zip(names, picks, strict=True)}
        sides.append((prod(1 - 2 * pick for pick in picks), Request(levels, ()).admits(cells)))
    return sides


def _check_balance(request: Request, others: pd.DataFrame, members: list[np.ndarray]) -> None:
    """Averages over unlike cells would pass another factor's effect off as this one's."""

    def differ(names: list[str]) -> bool:
        return len({frozenset(describe_cells(others.loc[side, names])) for side in members}) > 1

    if differ(list(others)):
        culprits = [name for name in others if differ([name])] or list(others)
        raise InputError(
            f"The sides of {request} occur at different levels of {listing(culprits)}, so an "
            "average over those would mix the effects. Select one level, or split with by=."
        )


def _bracketed(cells: pd.DataFrame) -> list[str]:
    return [f"({cell})" for cell in describe_cells(cells)]
