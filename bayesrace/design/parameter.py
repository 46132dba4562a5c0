"""One parameter's design: its cells, each participant's coefficients, and the group's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesrace.design.conditions import UNIT_FACTORS
from bayesrace.design.encoding import Encoding, orthonormalise
from bayesrace.design.fixing import Fixing, fixed_values
from bayesrace.design.formulas import Formula, Term, with_implied_terms
from bayesrace.design.levels import describe_cells, distinct, is_factor, reported_cells
from bayesrace.errors import InputError, listing
from bayesrace.numerics.packing import Floats
from bayesrace.numerics.parameters import Parameter


@dataclass(frozen=True)
class _Basis:
    """Orthonormal columns, as combinations of encoded ones, with their terms and names."""

    transform: Floats
    terms: list[Term]
    names: list[str]
    # Combinations of encoded columns that the data say nothing about.
    unseen: Floats

    @classmethod
    def of(cls, matrix: Floats, columns: list[tuple[Term, str]], n_rows: int) -> "_Basis":
        transform, kept = orthonormalise(matrix, n_rows)
        unseen = np.eye(len(columns)) - transform @ ((matrix @ transform).T @ matrix) / max(
            n_rows, 1
        )
        return cls(transform, [columns[j][0] for j in kept], [columns[j][1] for j in kept], unseen)


class ParameterDesign:
    """On the link scale, a participant's cell values are `basis(cells) @ coefficients`, and their
    coefficients scatter around `group_map(participant) @ group_coefficients`.
    """

    def __init__(
        self,
        parameter: Parameter,
        formula: Formula,
        fixings: tuple[Fixing, ...],
        rows: pd.DataFrame,
    ) -> None:
        self.parameter, self.formula, self.fixings = parameter, formula, fixings
        for fixing in fixings:
            fixing.check_levels(rows)
        fixed_by = [column for fixing in fixings for column in dict(fixing.where)]
        self.between_columns = [
            name for name in formula.columns if name not in fixed_by and _is_between(rows, name)
        ]
        named = dict.fromkeys([*formula.columns, *fixed_by])
        self.within_columns = [name for name in named if name not in self.between_columns]
        self._free = rows[np.isnan(fixed_values(fixings, rows))]
        self._people = distinct(rows, ["participant", *self.between_columns])[0][
            self.between_columns
        ]

        varying = {name for name in formula.columns if self._free[name].nunique() > 1}
        written = [tuple(name for name in term if name in varying) for term in formula.terms]
        numeric = {name for name in varying if not is_factor(rows[name])}
        self._terms = with_implied_terms(written, numeric) if len(self._free) else []
        self._build_bases(distinct(self._free, self.within_columns)[0])
        self._refuse_confounds([term for term in written if len(term) == 1], varying)

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def size(self) -> int:
        """How many coefficients each participant has."""
        return len(self.within.names)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The free cells that are reported for each participant."""
        cells = reported_cells(self._free[self.within_columns])
        return cells[np.isnan(fixed_values(self.fixings, cells))].reset_index(drop=True)

    @cached_property
    def cell_basis(self) -> Floats:
        return self.basis(self.cells)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The values of group-level predictors at which the group is reported."""
        return reported_cells(self._people)

    @cached_property
    def participant_map(self) -> Floats:
        return self.group_map(self._people)

    def basis(self, cells: pd.DataFrame) -> Floats:
        """A row for each of these free cells, and a column per coefficient."""
        if not len(cells):
            return np.zeros((0, self.size))
        matrix = self._within.encode(cells[self.within_columns])[0]
        unknown = np.abs(matrix @ self.within.unseen).max(axis=1, initial=0) > 1e-6 * (
            1 + np.abs(matrix).max(initial=0)
        )
        if unknown.any():
            names = describe_cells(cells.loc[unknown, self.within_columns])
            raise InputError(
                f"The fitted trials say nothing about {self.name} for {listing(names, 3)}."
            )
        return matrix @ self.within.transform

    def group_map(self, people: pd.DataFrame) -> Floats:
        """By person, coefficient and group coefficient."""
        return self._crossed(people)[0] @ self.group.transform

    def _split(self, term: Term) -> tuple[Term, Term]:
        between = tuple(name for name in term if name in self.between_columns)
        return tuple(name for name in term if name not in between), between

    def _build_bases(self, cells: pd.DataFrame) -> None:
        parts = [self._split(term) for term in self._terms]
        within, between = ([*dict.fromkeys(part[i] for part in parts)] for i in range(2))
        self._within = Encoding.of(self.name, sorted(within, key=lambda t: (len(t), t)), cells)
        self._between = Encoding.of(self.name, between, self._people)
        matrix, self._columns = self._within.encode(cells)
        self.within = _Basis.of(matrix, self._columns, len(cells))
        self._coordinates = (matrix @ self.within.transform).T @ matrix / max(len(cells), 1)
        crossed, columns = self._crossed(self._people)
        flat = crossed.reshape(len(self._people) * self.size, len(columns))
        self.group = _Basis.of(flat, columns, len(self._people))

    def _crossed(self, people: pd.DataFrame) -> tuple[Floats, list[tuple[Term, str]]]:
        """The formula's encoded columns for each person, expressed in the participants' basis."""
        matrix, between_columns = self._between.encode(people[self.between_columns])
        pairs = [
            (i, j, (tuple(sorted(within + between)), ":".join(filter(None, (first, second)))))
            for j, (between, second) in enumerate(between_columns)
            for i, (within, first) in enumerate(self._columns)
            if tuple(sorted(within + between)) in self._terms
        ]
        pairs.sort(key=lambda pair: between_columns[pair[1]][0] != ())
        inner, outer = (np.array([pair[i] for pair in pairs], dtype=int) for i in range(2))
        return self._coordinates[:, inner] * matrix[:, None, outer], [pair[2] for pair in pairs]

    def _refuse_confounds(self, main_effects: list[Term], varying: set[str]) -> None:
        for (name,) in (term for term in main_effects if term not in self.group.terms):
            level = self.between_columns if name in self.between_columns else self.within_columns
            others = [other for other in level if other in varying and other != name]
            raise InputError(
                f"In '{self.formula}', {name} is confounded with {listing(others)}: in these trials "
                "it adds nothing to them. Remove one of them."
            )


def _is_between(rows: pd.DataFrame, name: str) -> bool:
    if name in UNIT_FACTORS or rows[name].nunique() == 1:
        return False
    return bool((rows.groupby("participant", observed=True)[name].nunique() == 1).all())
