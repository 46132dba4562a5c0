"""From parameters that broadcast over trials and units to a vector of values and its slots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import resolve_shapes
from pytensor.compile import Mode
from pytensor.graph import Variable
from pytensor.graph.utils import MissingInputError

from bayesrace.errors import InputError, listing
from bayesrace.numerics.architectures import RULES
from bayesrace.numerics.parameters import Parameter
from bayesrace.ops.distribution import as_numbers


def with_axes(parameter: Parameter, value: Any, axes: Sequence[str]) -> Any:
    """A tensor with a trial axis and then `axes`, whose lengths are known."""
    if isinstance(value, list | tuple) and _holds_variable(value):
        value = pt.stacklists(value)
    if not isinstance(value, Variable):
        value = as_numbers(parameter.name, value)
        parameter.check(value)
    tensor = pt.as_tensor(value).astype("float64")
    if tensor.ndim > 1 + len(axes):
        raise InputError(
            f"{parameter.name} has {tensor.ndim} axes, but must broadcast to "
            f"({listing(['trial', *axes])})."
        )
    tensor = pt.atleast_Nd(tensor, n=1 + len(axes))
    lengths = [_length(parameter.name, tensor, axis) for axis in range(1, tensor.ndim)]
    return pt.specify_shape(tensor, (None, *lengths))


def _holds_variable(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_variable, value))
    return isinstance(value, Variable)


def _length(name: str, tensor: Any, axis: int) -> int:
    if tensor.type.shape[axis] is not None:
        return tensor.type.shape[axis]
    # The length of a variable with dims is known to the model, though not to its type.
    try:
        (length,) = resolve_shapes([tensor.shape[axis]])
        return int(length.eval(mode=Mode(linker="py", optimizer="None")))
    except MissingInputError as error:
        raise InputError(
            f"The number of channels or responses in {name} is unknown: use pt.specify_shape."
        ) from error


def common_length(tensors: dict[str, Any], axis: int, meaning: str) -> int:
    """The length to which the tensors broadcast along an axis, as far as it is known."""
    lengths = {name: x.type.shape[axis] for name, x in tensors.items()}
    longer = {name: length for name, length in lengths.items() if length not in (None, 1)}
    if len(set(longer.values())) > 1:
        found = listing(f"{length} in {name}" for name, length in longer.items())
        hint = "" if axis == 0 else " Axes are matched from the last; trials come first."
        raise InputError(f"The number of {meaning}s differs: {found}.{hint}")
    return next(iter(longer.values()), 1)


def rule_codes(rule: Any) -> Any:
    """A vector of indices into `RULES`, with one element or one for each trial."""
    if not isinstance(rule, Variable):
        names = np.asarray(rule, dtype=object)
        unknown = dict.fromkeys(repr(x) for x in names.flat if not _is_rule(x))
        if unknown:
            raise InputError(f"A rule is one of {listing(RULES)}, not {listing(unknown)}.")
        rule = np.array([RULES.index(x) for x in names.flat], np.int64).reshape(names.shape)
    if rule.ndim > 1:
        raise InputError("`rule` must be one rule, or one for each trial.")
    return pt.atleast_1d(pt.as_tensor(rule))


def deadlines(deadline: Any) -> Any:
    """A vector, with one element or one for each trial."""
    if not isinstance(deadline, Variable):
        deadline = as_numbers("deadline", deadline)
        if not (deadline > 0).all():
            raise InputError("A deadline is a positive number of seconds, or infinite for none.")
    if deadline.ndim > 1:
        raise InputError("`deadline` must be one value, or one for each trial.")
    vector = deadline if deadline.ndim else deadline[None]
    return pt.as_tensor(vector).astype("float64")


def _is_rule(name: Any) -> bool:
    return isinstance(name, str) and name in RULES


def look_up(
    tensors: Sequence[Any],
    shapes: Sequence[tuple[int, ...]],
    rule: Any,
    deadline: Any,
    n_rules: int,
) -> dict[str, Any]:
    """The arguments of `RaceTrials`, for tensors that on each trial broadcast to `shapes`."""
    by_trial = [x for x in (*tensors, deadline) if not x.type.broadcastable[0]]
    if by_trial:
        n_conditions = max(x.type.shape[0] or 0 for x in by_trial) or by_trial[0].shape[0]
        condition, rule = pt.arange(n_conditions), pt.broadcast_to(rule, (n_conditions,))
    else:
        # Trials that share their parameters share a condition, which the kernel is faster on.
        n_conditions = n_rules
        condition = rule[0] if rule.type.broadcastable[0] else rule
        rule = np.arange(n_conditions)
    columns, start = [], 0
    for tensor, shape in zip(tensors, shapes, strict=True):
        indices = start + pt.arange(tensor.size).reshape(tuple(tensor.shape))
        columns.append(pt.broadcast_to(indices, (n_conditions, *shape)).flatten(2))
        start += tensor.size
    return {
        "values": pt.concatenate([tensor.ravel() for tensor in tensors]),
        "slots": pt.concatenate(columns, axis=1),
        "condition": condition,
        "rule": rule,
        "deadline": deadline,
    }
