"""Check that one model is a special case of another, on the trials at hand."""

import numpy as np

from bayesrace.design.design import Design
from bayesrace.errors import InputError
from bayesrace.ml.axes import to_link
from bayesrace.ml.parts import basis_rows, participant_of_condition, slots_of
from bayesrace.ml.steps import TwoStepDesign
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.links import FIXED, LINKS
from bayesrace.numerics.parameters import Parameter

# What a model without one of these parameters amounts to. Without p, any q will do.
_IMPLIED = {"p": 1.0, "lapse": 0.0, "omission": 0.0}


def check_nested(simple: Design, general: Design, rows: Indices) -> dict[str, np.ndarray]:
    """By parameter: the trials on which `simple` holds it on a boundary and `general` frees it.

    `rows` finds each of the simple design's trials among the general one's. The test is whether
    the general design can reproduce the simple one's values at arbitrary coefficients.
    """
    if isinstance(simple, TwoStepDesign) or isinstance(general, TwoStepDesign):
        raise InputError(
            "A two-step fit does not maximise the likelihood of all its trials, so chi-square does "
            "not apply to it. Fit both models jointly, without two_step."
        )
    words = {"truncated": "drift", "settled": "reading of the rule"}
    for setting in ("architecture", "accumulator", *words):
        if getattr(simple.wiring, setting) != getattr(general.wiring, setting):
            raise _refusal(f"they differ in their {words.get(setting, setting)}")
    ours, theirs = ((d.trials.channels, d.trials.responses) for d in (simple, general))
    if ours != theirs:
        raise _refusal("their trials list other channels or responses, or in another order")
    shape = 1, len(simple.trials.participants), simple.size
    values = simple.binding.value_map(0.3 * np.random.default_rng(0).normal(size=shape))[0]
    on_boundary = {}
    for name in simple.parameters | general.parameters:
        if name in simple.parameters:
            wanted = values[slots_of(simple.binding, name)[simple.binding.conditions.of_trial]]
        elif name in _IMPLIED:
            wanted = np.full((len(rows), 1), _IMPLIED[name])
        else:
            continue
        if name in general.parameters:
            free = _check_reachable(general, name, rows, wanted)
            on_boundary[name] = (free & _at_end(general.parameters[name].parameter, wanted)).any(1)
        elif name in _IMPLIED and (wanted != _IMPLIED[name]).any():
            raise _refusal(f"only the first has {name}")
    return on_boundary


def _check_reachable(general: Design, name: str, rows: Indices, wanted: Floats) -> np.ndarray:
    """Returns which of these values, by trial and unit, are free."""
    binding = general.binding
    condition = binding.conditions.of_trial[rows]
    places, owner = slots_of(binding, name)[condition], participant_of_condition(general, binding)
    free = binding.value_map.links[places] != FIXED
    if not np.allclose(wanted[~free], binding.value_map.constants[places[~free]], 1e-9, 0):
        raise _refusal(
            f"the second fixes {name} where the first leaves it free or fixes it otherwise"
        )
    for participant in np.unique(owner) if name in general.free else ():
        own = free & (owner[condition] == participant)[:, None]
        basis = basis_rows(general, binding, name, participant, places[own])
        linked = to_link(
            general.free[name].parameter, wanted[own] - binding.value_map.constants[places[own]]
        )
        if not np.allclose(basis @ np.linalg.lstsq(basis, linked, 1e-9)[0], linked, 0, 1e-6):
            raise _refusal(f"'{general.free[name].formula}' cannot give the first's {name}")
    return free


def _at_end(parameter: Parameter, values: Floats) -> np.ndarray:
    return np.isin(values, LINKS[parameter.link].ends)


def _refusal(reason: str) -> InputError:
    return InputError(
        f"The first model is not nested in the second: {reason}. Give the simpler fit first, with "
        "the same scale in both, or use br.compare."
    )
