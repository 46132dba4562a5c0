"""Say where each trial's parameter values come from, given the participants' coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bayesrace.design.conditions import Conditions
from bayesrace.design.levels import distinct
from bayesrace.design.parameter import ParameterDesign
from bayesrace.errors import InputError, listing
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.links import FIXED, LINKS, ValueMap
from bayesrace.numerics.wiring import Wiring

# No column of trials can have this name, since headers lose their outer spaces.
_OFFSET = " offset"


@dataclass(frozen=True)
class Binding:
    """`value_map` turns the flattened coefficients into values, which `slots` index."""

    conditions: Conditions
    slots: Indices
    value_map: ValueMap

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.conditions.likelihood(self.slots)

    @cached_property
    def latest_t0(self) -> Floats:
        """For each trial, the RT less the longest onset that it followed; NaN with no response."""
        wiring, rt = self.conditions.wiring, self.conditions.trials.frame["rt"].to_numpy(float)
        delays = self.value_map.constants[self.slots[:, wiring.slots_of("t0")]]
        spare = rt[:, None] - delays[self.conditions.of_trial]
        return np.minimum(np.where(spare > 0, spare, np.inf).min(axis=1), rt)

    def admits(self, coefficients: Floats) -> np.ndarray:
        """For each draw, whether the model is defined there: LATER needs sigma + eta above 0."""
        wiring = self.conditions.wiring
        if not wiring.interacts:
            return np.ones(len(coefficients), dtype=bool)
        return (spread_left(wiring, self.slots, self.value_map(coefficients)) > 0).all(axis=1)


def spread_left(wiring: Wiring, slots: Indices, values: Floats) -> Floats:
    """By draw and condition, the smallest (sigma + eta) / sigma."""
    sigma, eta = (values[:, slots[:, wiring.slots_of(name)]] for name in ("sigma", "eta"))
    return (1 + eta / sigma).min(axis=2)


def bind(
    parameters: Sequence[ParameterDesign], participants: Sequence[str], conditions: Conditions
) -> Binding:
    fitted = pd.Index(participants)
    if unknown := [name for name in conditions.trials.participants if name not in fitted]:
        raise InputError(
            f"There are no estimates for participants {listing(unknown)}, only for "
            f"{listing(participants)}."
        )
    width = sum(design.size for design in parameters)
    slots, blocks, links, constants = [], [], [], []
    first_value = first_coefficient = 0
    for design in parameters:
        rows = conditions.rows(design.parameter)
        rows = rows.assign(**{_OFFSET: conditions.offsets(design.parameter)})
        cells, of_row = distinct(rows, ["participant", *design.within_columns, _OFFSET])
        basis, fixed = design.basis_and_fixed(cells)
        participant = fitted.get_indexer(cells["participant"].astype(str))
        row, column = np.nonzero(np.abs(basis) > 1e-12)
        target = participant[row] * width + first_coefficient + column
        shape = len(cells), len(participants) * width
        blocks.append(sparse.csr_array((basis[row, column], (row, target)), shape=shape))
        links.append(np.where(np.isnan(fixed), list(LINKS).index(design.parameter.link), FIXED))
        constants.append(np.nan_to_num(fixed) + cells[_OFFSET].to_numpy())
        slots.append(first_value + of_row)
        first_value, first_coefficient = first_value + len(cells), first_coefficient + design.size
    idle = conditions.idle_values
    value_map = ValueMap(
        sparse.vstack([*blocks, sparse.csr_array((len(idle), len(participants) * width))]),
        np.concatenate([*links, np.full(len(idle), FIXED)]),
        np.concatenate([*constants, idle]),
    )
    return Binding(conditions, conditions.slots(slots, first_value), value_map)
