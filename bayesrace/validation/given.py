"""The coefficients at which a model's cells take values that a user gave."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesrace.design.design import Design
from bayesrace.design.values import Values, look_up
from bayesrace.errors import InputError
from bayesrace.ml.parts import basis_rows, slots_of
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.links import FIXED, LINKS
from bayesrace.validation.sizing import Plan

# On the link scale this stands for an end of the range, such as a lapse of 0.
_FAR = 36.0
# By link, stand-ins for the values not given. None of them can make a given value invalid.
_HARMLESS = {"identity": 0.0, "log": 1e6, "logit": 0.5, "atanh": 0.0}


def given_coefficients(design: Design, plan: Plan, values: Values) -> dict[str, Floats]:
    """For each free parameter among the values, its coefficients by participant."""
    binding, frame = design.binding, plan.trials.frame
    person = frame["participant"].cat.codes.to_numpy()
    # Tables of values know participants by their original names.
    named = frame.assign(participant=pd.Categorical(np.array(plan.originals)[person]))
    rest = {each.name: _HARMLESS[each.link] for each in design.wiring.parameters}
    conditions, slots, vector = look_up(
        replace(plan.trials, frame=named), design.wiring, values, rest
    )
    own, theirs, person = np.unique(
        [binding.conditions.of_trial, conditions.of_trial, person], axis=1
    )
    coefficients = {}
    for name in values:
        places = slots_of(binding, name)[own]
        wanted = vector[slots_of(replace(binding, slots=slots), name)[theirs]]
        _check_fixed(design, name, places, wanted)
        if name in design.free:
            coefficients[name] = np.array(
                [
                    _solve(design, name, who, places[person == who], wanted[person == who])
                    for who in range(len(plan.originals))
                ]
            )
    return coefficients


def _check_fixed(design: Design, name: str, places: Indices, wanted: Floats) -> None:
    value_map = design.binding.value_map
    held = value_map.constants[places]
    differs = (value_map.links[places] == FIXED) & ~np.isclose(held, wanted)
    if differs.any():
        raise InputError(
            f"The model fixes {name} at {held[differs][0]:g} in some cells, but values gives them "
            f"{wanted[differs][0]:g}. Give a table that agrees with the model there."
        )


def _solve(design: Design, name: str, participant: int, places: Indices, wanted: Floats) -> Floats:
    parameter, free = design.free[name], design.binding.value_map.links[places] != FIXED
    rows = basis_rows(design, design.binding, name, participant, places[free])
    onsets = design.binding.value_map.constants[places[free]]
    with np.errstate(divide="ignore"):
        linked = LINKS[parameter.parameter.link].forward(wanted[free] - onsets)
    linked = np.nan_to_num(linked, posinf=_FAR, neginf=-_FAR)
    coefficients = np.linalg.lstsq(rows, linked)[0]
    if not np.allclose(rows @ coefficients, linked, atol=1e-6):
        raise InputError(
            f"'{parameter.formula}' cannot give the values of {name}, so there is no true value "
            "to recover. Add the columns of their table to the formula."
        )
    return coefficients
