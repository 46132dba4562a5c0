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
from bayesrace.numerics.likelihood import Likelihood
from bayesrace.numerics.links import FIXED, LINKS, ValueMap
from bayesrace.numerics.packing import Indices


@dataclass(frozen=True)
class Binding:
    """`value_map` turns the flattened coefficients into values, which `slots` index."""

    conditions: Conditions
    slots: Indices
    value_map: ValueMap

    @cached_property
    def likelihood(self) -> Likelihood:
        return self.conditions.likelihood(self.slots)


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
        cells, of_row = distinct(
            conditions.rows(design.parameter), ["participant", *design.within_columns]
        )
        basis, fixed = design.basis_and_fixed(cells)
        participant = fitted.get_indexer(cells["participant"].astype(str))
        row, column = np.nonzero(np.abs(basis) > 1e-12)
        target = participant[row] * width + first_coefficient + column
        shape = len(cells), len(participants) * width
        blocks.append(sparse.csr_array((basis[row, column], (row, target)), shape=shape))
        links.append(np.where(np.isnan(fixed), list(LINKS).index(design.parameter.link), FIXED))
        constants.append(np.nan_to_num(fixed))
        slots.append(first_value + of_row)
        first_value, first_coefficient = first_value + len(cells), first_coefficient + design.size
    value_map = ValueMap(sparse.vstack(blocks), np.concatenate(links), np.concatenate(constants))
    return Binding(conditions, conditions.slots(slots), value_map)
