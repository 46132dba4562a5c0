"""Encode terms as columns, and make those orthonormal term by term.

Within a term all columns have the same size and are at right angles, so a prior that treats them
alike cannot depend on the order of levels (Rouder, Morey, Speckman & Province, 2012).
"""

import re
from dataclasses import dataclass
from math import prod

import formulaic
import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from bayesrace.design.formulas import Term
from bayesrace.design.levels import distinct, is_factor, labels
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats

MOST_ENCODED_COLUMNS = 1000
MOST_COEFFICIENTS = 150
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Encoding:
    """A column for every combination of levels in every term, redundant ones included."""

    parameter: str
    terms: tuple[Term, ...]
    levels: dict[str, list[str]]

    @classmethod
    def of(cls, parameter: str, terms: list[Term], cells: pd.DataFrame) -> "Encoding":
        _refuse_too_many(parameter, terms, cells)
        # A covariate that never varied has no slope, so like a factor it can take no new value.
        discrete = [name for name in cells if is_factor(cells[name]) or cells[name].nunique() == 1]
        levels = {name: list(labels(distinct(cells, [name])[0][name])) for name in discrete}
        return cls(parameter, tuple(terms), levels)

    def encode(self, cells: pd.DataFrame) -> tuple[Floats, list[tuple[Term, str]]]:
        """The matrix for these cells, and each column's term and name."""
        real = {f"x{i}": name for i, name in enumerate(cells)}
        alias = {name: short for short, name in real.items()}
        coded = pd.DataFrame({short: self._code(cells[name]) for short, name in real.items()})
        blocks = [np.ones((len(cells), 0))]
        columns: list[tuple[Term, str]] = []
        if () in self.terms:
            blocks.append(np.ones((len(cells), 1)))
            columns.append(((), ""))
        generated = [":".join(alias[name] for name in term) for term in self.terms if term]
        if generated and len(cells):
            matrix = formulaic.model_matrix(
                "0 + " + " + ".join(generated), coded, ensure_full_rank=False, output="numpy"
            )
            blocks.append(np.asarray(matrix, dtype=float))
            columns += [self._name(name, real) for name in matrix.model_spec.column_names]
        return np.hstack(blocks), columns

    def _code(self, column: pd.Series) -> pd.Categorical | Floats:
        levels = self.levels.get(str(column.name))
        if levels is None:
            if is_factor(column):
                raise InputError(
                    f"{column.name!r} was fitted as a number, but here it is a factor."
                )
            return column.to_numpy(float)
        of_row, found = pd.factorize(column, use_na_sentinel=False)
        given = labels(pd.Series(found))
        codes = pd.Index(levels).get_indexer(given)
        if (codes < 0).any():
            raise InputError(
                f"{self.parameter} depends on {column.name}, and was not fitted for "
                f"{listing(given[codes < 0])}, only for {listing(levels)}."
            )
        return pd.Categorical.from_codes(codes[of_row], range(len(levels)))

    def _name(self, encoded: str, real: dict[str, str]) -> tuple[Term, str]:
        parts = [
            (real[short], code) for short, code in re.findall(r"(x\d+)(?:\[(\d+)\])?", encoded)
        ]
        names = [
            f"{name}[{self.levels[name][int(code)]}]" if code else name for name, code in parts
        ]
        return tuple(sorted(name for name, _ in parts)), ":".join(names)


def _refuse_too_many(parameter: str, terms: list[Term], cells: pd.DataFrame) -> None:
    """Count coefficients from below before encoding, which for an identifier takes gigabytes."""
    by_slope: dict[Term, int] = {}
    for term in terms:
        slope = tuple(name for name in term if not is_factor(cells[name]))
        combinations = len(distinct(cells, [name for name in term if name not in slope])[0])
        by_slope[slope] = max(by_slope.get(slope, 0), combinations)
    if sum(by_slope.values()) > MOST_COEFFICIENTS:
        counts = listing(f"{name} has {cells[name].nunique()}" for name in cells)
        raise InputError(
            f"The formula for {parameter} needs {sum(by_slope.values())} coefficients or more, and "
            f"the limit is {MOST_COEFFICIENTS}. Of values, {counts}. Is one of those an "
            "identifier? If not, leave out some interactions."
        )


def coarsest_first(parameter: str, terms: list[Term], rows: pd.DataFrame) -> list[Term]:
    """Order terms so that a factor precedes any that is nested in it, and refuse too wide a set."""
    names = sorted({name for term in terms for name in term})
    sizes = {name: rows[name].nunique() for name in names if is_factor(rows[name])}
    widths = {term: prod(sizes.get(name, 1) for name in term) for term in terms}
    if sum(widths.values()) > MOST_ENCODED_COLUMNS:
        counts = listing(f"{name} has {size}" for name, size in sizes.items())
        raise InputError(
            f"The formula for {parameter} needs more than {MOST_ENCODED_COLUMNS} columns. "
            f"Of levels, {counts}. Is one of those an identifier?"
        )
    return sorted(terms, key=lambda term: (len(term), widths[term], term))


def orthonormalise(matrix: Floats, n_rows: int) -> tuple[Floats, list[int]]:
    """Gram-Schmidt from the left, skipping columns that add nothing.

    Returns the transform that gives columns of squared length `n_rows`, and which were kept.
    """
    n_columns = matrix.shape[1]
    # Only angles and lengths matter, and R has those in no more rows than columns.
    columns = np.linalg.qr(matrix, mode="r") / np.sqrt(n_rows) if matrix.size else matrix
    basis, kept = np.zeros((len(columns), 0)), []
    for j, column in enumerate(columns.T):
        residual = column - basis @ (basis.T @ column)
        residual -= basis @ (basis.T @ residual)
        length = np.linalg.norm(residual)
        if length > _NEGLIGIBLE * max(np.linalg.norm(column), _NEGLIGIBLE):
            basis = np.column_stack([basis, residual / length])
            kept.append(j)
    transform = np.zeros((n_columns, len(kept)))
    transform[kept] = solve_triangular(basis.T @ columns[:, kept], np.eye(len(kept)))
    return transform, kept
