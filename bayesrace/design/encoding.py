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

from bayesrace.design.formulas import Term
from bayesrace.design.levels import is_factor, labels
from bayesrace.errors import InputError, listing
from bayesrace.numerics.packing import Floats

MOST_ENCODED_COLUMNS = 1000
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Encoding:
    """A column for every combination of levels in every term, redundant ones included."""

    parameter: str
    terms: tuple[Term, ...]
    levels: dict[str, list[str]]

    @classmethod
    def of(cls, parameter: str, terms: list[Term], cells: pd.DataFrame) -> "Encoding":
        # A covariate that never varied has no slope, so like a factor it can take no new value.
        discrete = [name for name in cells if is_factor(cells[name]) or cells[name].nunique() == 1]
        levels = {name: list(pd.unique(labels(cells[name].sort_values()))) for name in discrete}
        sizes = {name: len(found) for name, found in levels.items()}
        if sum(prod(sizes.get(name, 1) for name in term) for term in terms) > MOST_ENCODED_COLUMNS:
            counts = listing(f"{name} has {size}" for name, size in sizes.items())
            raise InputError(
                f"The formula for {parameter} needs more than {MOST_ENCODED_COLUMNS} columns. "
                f"Of levels, {counts}. Is one of those an identifier?"
            )
        return cls(parameter, tuple(terms), levels)

    def encode(self, cells: pd.DataFrame) -> tuple[Floats, list[tuple[Term, str]]]:
        """The matrix for these cells, and each column's term and name."""
        real = {f"x{i}": name for i, name in enumerate(cells)}
        alias = {name: short for short, name in real.items()}
        coded = pd.DataFrame({short: self._code(cells[name]) for short, name in real.items()})
        blocks, columns = [np.ones((len(cells), 0))], []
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
        given = labels(column)
        codes = pd.Index(levels).get_indexer(given)
        if (codes < 0).any():
            raise InputError(
                f"{self.parameter} depends on {column.name}, and was not fitted for "
                f"{listing(pd.unique(given[codes < 0]))}, only for {listing(levels)}."
            )
        return pd.Categorical.from_codes(codes, range(len(levels)))

    def _name(self, encoded: str, real: dict[str, str]) -> tuple[Term, str]:
        parts = [
            (real[short], code) for short, code in re.findall(r"(x\d+)(?:\[(\d+)\])?", encoded)
        ]
        names = [
            f"{name}[{self.levels[name][int(code)]}]" if code else name for name, code in parts
        ]
        return tuple(sorted(name for name, _ in parts)), ":".join(names)


def orthonormalise(matrix: Floats, n_rows: int) -> tuple[Floats, list[int]]:
    """Gram-Schmidt from the left, skipping columns that add nothing.

    Returns the transform that gives columns of squared length `n_rows`, and which were kept.
    """
    n_columns = matrix.shape[1]
    # Only angles and lengths matter, and R has those in no more rows than columns.
    columns = np.linalg.qr(matrix, mode="r") / np.sqrt(n_rows) if matrix.size else matrix
    transform, basis, kept = np.zeros((n_columns, 0)), np.zeros((len(columns), 0)), []
    for j in range(n_columns):
        residual, recipe = columns[:, j], np.eye(1, n_columns, j)[0]
        for _ in range(2):
            overlap = basis.T @ residual
            residual, recipe = residual - basis @ overlap, recipe - transform @ overlap
        length = np.linalg.norm(residual)
        if length > _NEGLIGIBLE * max(np.linalg.norm(columns[:, j]), _NEGLIGIBLE):
            basis = np.column_stack([basis, residual / length])
            transform = np.column_stack([transform, recipe / length])
            kept.append(j)
    return transform, kept
