"""A parameter, or a function of parameters, in any of its cells, whether free or fixed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import erfcx

from bayesrace.design.design import Design
from bayesrace.design.fixing import fixed_values
from bayesrace.design.levels import describe_cells, distinct, reported_cells
from bayesrace.design.parameter import ParameterDesign
from bayesrace.errors import InputError, listing
from bayesrace.inference.labelling import group_cells
from bayesrace.model.priors import Hierarchy
from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.links import LINKS
from bayesrace.results.draws import coefficients_of, count_draws, participant_labels, select

MEAN_RATE = "mean_rate"


def truncated_mean(v: Floats, sv: Floats) -> Floats:
    """The mean of a normal rate, given that it is positive."""
    # This is φ/Φ, in a form that survives a very negative v.
    return v + sv * np.sqrt(2 / np.pi) / erfcx(-v / (sv * np.sqrt(2)))


def determines(cells: pd.DataFrame, known: Sequence[str], name: str) -> bool:
    """Whether, in these cells, the known columns leave only one value for another."""
    return len(distinct(cells, known)[0]) == len(distinct(cells, [*{*known, name}])[0])


@dataclass(frozen=True)
class Quantity:
    """`combine` makes it from the values of `parts`."""

    name: str
    parts: list[ParameterDesign]
    combine: Callable[..., Floats]
    hierarchy: Hierarchy
    posterior: xr.Dataset

    @classmethod
    def of(cls, name: str, hierarchy: Hierarchy, posterior: xr.Dataset) -> "Quantity":
        names, combine = _recipe(hierarchy.design, name)
        parts = [hierarchy.design.parameters[part] for part in names]
        return cls(name, parts, combine, hierarchy, posterior)

    @property
    def within_columns(self) -> list[str]:
        return [*dict.fromkeys(name for part in self.parts for name in part.within_columns)]

    @property
    def between_columns(self) -> list[str]:
        """Group-level predictors. Without pooling, there is no group for them to act on."""
        names = (name for part in self.parts if part.size for name in part.between_columns)
        usable = [name for name in dict.fromkeys(names) if name not in self.within_columns]
        return [] if self.hierarchy.pooling == "none" else usable

    def cells(self, named: Sequence[str]) -> pd.DataFrame:
        """A participant's cells, with any named factor that they imply, as they may `match`."""
        rows = self.hierarchy.design.binding.conditions.rows(self.parts[0].parameter)
        if rows.empty:
            raise InputError(f"{self.name} has no effect on any of the fitted trials.")
        own = self.within_columns
        implied = [name for name in named if name not in (*own, *self.between_columns)]
        for name in implied:
            if any(name in part.between_columns for part in self.parts if part.size):
                raise InputError(
                    f"{name} is a group-level predictor, and a fit without pooling has no groups. "
                    "Use pooling='partial'."
                )
            if name not in rows or not determines(rows, own, name):
                raise InputError(
                    f"In this model, {self.name} has no cells by {name!r}. It has "
                    f"{listing(repr(str(part.formula)) for part in self.parts)}, and its factors "
                    f"are {listing([*own, *self.between_columns])}."
                )
        return reported_cells(rows[[*own, *implied]])

    def in_each_group(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The cells, crossed with the group-level predictors."""
        if not self.between_columns:
            return cells
        frame = self.hierarchy.design.binding.conditions.frame
        people = distinct(frame, ["participant", *self.between_columns])[0]
        return reported_cells(people[self.between_columns]).merge(cells, how="cross")

    def of_participants(self, cells: pd.DataFrame) -> Floats:
        """By draw, participant and cell."""
        design = self.hierarchy.design
        shape = count_draws(self.posterior), len(design.trials.participants), len(cells)
        values = []
        for part in self.parts:
            stored = np.empty((*shape[:2], 0))
            if part.size:
                stored = select(self.posterior, part.name, participant_labels(design, part))
            values.append(_at_cells(part, stored, cells))
        return self.combine(*values)

    def of_group(self, cells: pd.DataFrame) -> Floats:
        """By draw and cell, for cells from `in_each_group`."""
        return self.combine(*(self._group_values(part, cells) for part in self.parts))

    def _group_values(self, part: ParameterDesign, cells: pd.DataFrame) -> Floats:
        n_draws = count_draws(self.posterior)
        if not part.size:
            return _at_cells(part, np.empty((n_draws, 0)), cells)
        known = group_cells(part, self.hierarchy.pooling)
        labels = {f"{part.name}_group_cell": describe_cells(known)}
        stored = select(self.posterior, f"{part.name}_group", labels)
        by_group = _at_cells(part, stored.reshape(n_draws, -1, len(part.cells)), cells)
        groups = known.drop(columns=part.within_columns).iloc[:: len(part.cells)]
        group = pd.Index(describe_cells(groups)).get_indexer(describe_cells(cells[list(groups)]))
        return by_group[:, group, np.arange(len(cells))]


def _recipe(design: Design, name: str) -> tuple[list[str], Callable[..., Floats]]:
    has_rates = design.wiring.accumulator == "lba"
    choices = [*design.parameters, *[MEAN_RATE] * has_rates]
    if name not in choices:
        raise InputError(f"This model has no {name!r}. Choose from {listing(choices, 12)}.")
    if name != MEAN_RATE:
        return [name], np.positive
    if not design.wiring.truncated:
        return ["v"], np.positive
    if design.wiring.architecture == "coactive":
        raise InputError(
            f"A coactive model truncates the sum of the channels' rates, so one channel has no "
            f"{MEAN_RATE}. Use 'v'."
        )
    return ["v", "sv"], truncated_mean


def _at_cells(parameter: ParameterDesign, stored: Floats, cells: pd.DataFrame) -> Floats:
    """Values in any cells, from those in the parameter's own. Cells are the last axis of both."""
    fixed = fixed_values(parameter.fixings, cells)
    free = np.isnan(fixed)
    values = np.tile(fixed, (*stored.shape[:-1], 1))
    if free.any():
        linked = coefficients_of(parameter, stored) @ parameter.basis(cells[free]).T
        values[..., free] = LINKS[parameter.parameter.link].inverse(linked)
    return values
