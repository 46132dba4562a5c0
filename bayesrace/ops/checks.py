"""What must hold before the kernel, which checks nothing, sees trials or values.

These run both in Python and inside compiled graphs, where a message has to be a constant.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from bayesrace.errors import InputError
from bayesrace.numerics.architectures import NO_RESPONSE
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.wiring import Wiring

VALID_TRIAL = (
    "A trial is a finite rt and a response numbered from 0. No response is rt = inf with "
    "response = -1, and needs a deadline, omissions or drift='untruncated'. A response is not "
    "withheld, comes before the deadline, and lies inside the window."
)
TOO_FEW_VALUES = "`slots` points beyond the end of `values`."


def slot_limits(wiring: Wiring) -> Floats:
    return np.array([parameter.limits for parameter in wiring.slot_parameters])


@register_jitable
def value_limits(slots: Indices, by_slot: Floats) -> tuple[Floats, Floats]:
    """The limits of each value that `slots` refers to, given those of each slot."""
    n_values = slots.max() + 1 if slots.size else 0
    lowest, highest = np.full(n_values, -np.inf), np.full(n_values, np.inf)
    for slot in range(slots.shape[1]):
        used = slots[:, slot]
        lowest[used] = np.maximum(lowest[used], by_slot[slot, 0])
        highest[used] = np.minimum(highest[used], by_slot[slot, 1])
    return lowest, highest


@register_jitable
def within_limits(values: Floats, lowest: Floats, highest: Floats) -> bool:
    if len(values) < len(lowest):
        raise InputError(TOO_FEW_VALUES)
    used = values[: len(lowest)]
    return np.count_nonzero((lowest <= used) & (used <= highest)) == len(used)


def outcome_limits(wiring: Wiring) -> tuple[float, ...]:
    """What `are_trials` needs to know."""
    withheld = NO_RESPONSE if wiring.withheld is None else wiring.withheld
    numbers = wiring.n_responses, withheld, wiring.always_responds
    return tuple(map(float, (*numbers, *(wiring.window or (-np.inf, np.inf)))))


@register_jitable
def are_trials(rt: Any, response: Any, deadline: Any, known: Any) -> NDArray[np.bool_]:
    n_responses, withheld, always_responds, low, high = known
    numbered = (response >= 0) & (response < n_responses) & (response == np.floor(response))
    answered = np.isfinite(rt) & numbered & (response != withheld) & (rt < deadline) & (rt >= low)
    can_miss = (deadline < np.inf) | (always_responds == 0)
    unanswered = (rt == np.inf) & (response == NO_RESPONSE) & can_miss
    return (answered | unanswered) & (np.minimum(rt, deadline) <= high)


@register_jitable
def _all_below(indices: Indices, count: int) -> bool:
    return indices.size == 0 or bool(indices.min() >= 0 and indices.max() < count)


@register_jitable
def check_design(
    slots: Indices, rule: Indices, condition: Indices, n_slots: int, n_rules: int
) -> None:
    if slots.shape[1] != n_slots or (slots.size > 0 and slots.min() < 0):
        raise InputError("`slots` needs a column for each slot, of indices into `values`.")
    if len(rule) != len(slots) or not _all_below(rule, n_rules):
        raise InputError(
            "`rule` needs one code for each condition: 0 for AND, 1 for OR or, if two channels "
            "settle, 2 for XOR."
        )
    if not _all_below(condition, len(slots)):
        raise InputError("`condition` (or a rule given by its code) is out of range.")
