"""One parameter's design: its cells, each participant's coefficients, and the group's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesrace.design.conditions import UNIT_FACTORS
from bayesrace.design.encoding import Encoding, coarsest_first, orthonormalise
from bayesrace.design.fixing import Fixing, fixed_values
from bayesrace.design.formulas import Formula, Term, with_implied_terms
from bayesrace.design.levels import describe_cells, distinct, is_factor, reported_cells
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.parameters import Parameter

# Cells are encoded this many at a time, since a covariate can make each trial a cell.
_CELLS_AT_ONCE = 50_000


@dataclass(frozen=True)
class _Basis:
    """Orthonormal columns, as combinations of encoded ones, with their terms and names."""

    transform: Floats
    terms: list[Term]
    names: list[str]
    # Each encoded column in this basis.
    coordinates: Floats

    @classmethod
    def of(cls, matrix: Floats, columns: list[tuple[Term, str]], n_rows: int) -> "_Basis":
        transform, kept = orthonormalise(matrix, n_rows)
        terms, names = [columns[j][0] for j in kept], [columns[j][1] for j in kept]
        return cls(transform, terms, names, (matrix @ transform).T @ matrix / max(n_rows, 1))

    def determines(self, matrix: Floats) -> np.ndarray:
        """Which encoded rows are combinations of those that the basis was built on."""
        misfit = np.abs(matrix - matrix @ self.transform @ self.coordinates)
        return (misfit <= 1e-6 * (1 + np.abs(matrix).max(axis=0, initial=0))).all(axis=1)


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
        conditions: pd.DataFrame,
    ) -> None:
        self.parameter, self.formula, self.fixings = parameter, formula, fixings
        for fixing in fixings:
            fixing.check_levels(rows)
        fixed_by = [column for fixing in fixings for column in dict(fixing.where)]
        self.between_columns = [
            name
            for name in formula.columns
            if name not in fixed_by and is_between(conditions, name)
        ]
        named = dict.fromkeys([*formula.columns, *fixed_by])
        self.within_columns = [name for name in named if name not in self.between_columns]
        self._free = rows[np.isnan(fixed_values(fixings, rows))]
        people = distinct(conditions, ["participant", *self.between_columns])[0]
        self._people = people[self.between_columns]
        self._check_groups(rows)

        varying = {name for name in formula.columns if self._free[name].nunique() > 1}
        written = [tuple(name for name in term if name in varying) for term in formula.terms]
        numeric = {name for name in varying if not is_factor(rows[name])}
        implied = with_implied_terms(written, numeric) if len(self._free) else []
        self._terms = coarsest_first(self.name, implied, self._free)
        self._build_bases(distinct(self._free, self.within_columns)[0])
        idle = [term[0] for term in written if len(term) == 1 and term not in self.group.terms]
        if idle and fixings:
            # Fixing cells may leave a column idle. Only a confound in the trials is a mistake.
            ParameterDesign(parameter, formula, (), rows, conditions)
        elif idle:
            raise self._confound(idle[0], varying)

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
        cells = cells[np.isnan(fixed_values(self.fixings, cells))]
        if len(cells):
            cells = cells[self.within.determines(self._within.encode(cells)[0])]
        return cells.reset_index(drop=True)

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
        basis = np.empty((len(cells), self.size))
        for first in range(0, len(cells), _CELLS_AT_ONCE):
            some = cells[self.within_columns].iloc[first : first + _CELLS_AT_ONCE]
            matrix = self._within.encode(some)[0]
            known = self.within.determines(matrix) & bool(self.size)
            if not known.all():
                names = listing(dict.fromkeys(describe_cells(some[~known])), 3)
                where = f" for {names}" if self.within_columns else ""
                raise InputError(f"The fitted trials say nothing about {self.name}{where}.")
            basis[first : first + len(some)] = matrix @ self.within.transform
        return basis

    def basis_and_fixed(self, cells: pd.DataFrame) -> tuple[Floats, Floats]:
        """For any cells: the basis (0 where fixed) and the fixed values (NaN where free)."""
        fixed = fixed_values(self.fixings, cells)
        basis = np.zeros((len(cells), self.size))
        basis[np.isnan(fixed)] = self.basis(cells[np.isnan(fixed)])
        return basis, fixed

    def group_map(self, people: pd.DataFrame) -> Floats:
        """By person, coefficient and group coefficient."""
        return self._crossed(people)[0] @ self.group.transform

    def _split(self, term: Term) -> tuple[Term, Term]:
        between = tuple(name for name in term if name in self.between_columns)
        return tuple(name for name in term if name not in between), between

    def _build_bases(self, cells: pd.DataFrame) -> None:
        parts = [self._split(term) for term in self._terms]
        within, between = ([*dict.fromkeys(part[i] for part in parts)] for i in range(2))
        self._within = Encoding.of(self.name, coarsest_first(self.name, within, cells), cells)
        self._between = Encoding.of(self.name, between, self._people)
        matrix, self._columns = self._within.encode(cells)
        self.within = _Basis.of(matrix, self._columns, len(cells))
        # Each group counts once, like each cell, so that priors do not depend on groups' sizes.
        groups = distinct(self._people, self.between_columns)[0]
        crossed, columns = self._crossed(groups)
        flat = crossed.reshape(len(groups) * self.size, len(columns))
        self.group = _Basis.of(flat, columns, len(groups))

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
        crossed = self.within.coordinates[:, inner] * matrix[:, None, outer]
        return crossed, [pair[2] for pair in pairs]

    def _check_groups(self, rows: pd.DataFrame) -> None:
        """A group in whose trials it never acts would be given another group's estimate."""
        factors = [name for name in self.between_columns if is_factor(rows[name])]
        everyone, acting = (describe_cells(distinct(x, factors)[0]) for x in (self._people, rows))
        if acting and (idle := [group for group in everyone if group not in acting]):
            raise InputError(
                f"In '{self.formula}', {self.name} has no effect on any trial of {listing(idle)}. "
                "Leave that group out, or the predictor."
            )

    def _confound(self, name: str, varying: set[str]) -> InputError:
        level = self.between_columns if name in self.between_columns else self.within_columns
        others = [other for other in level if other in varying and other != name]
        return InputError(
            f"In '{self.formula}', {name} is confounded with {listing(others)}: in these trials "
            "it adds nothing to them. Remove one of them."
        )


def is_between(rows: pd.DataFrame, name: str) -> bool:
    """Whether a column differs between participants, and never within one."""
    if name in UNIT_FACTORS or rows[name].nunique() == 1:
        return False
    return bool((rows.groupby("participant", observed=True)[name].nunique() == 1).all())
