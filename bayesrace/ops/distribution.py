"""The distribution of (rt, response) under any wiring, on which the public ones are built."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.distribution import Distribution, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, Variable
from pytensor.tensor.random.utils import normalize_size_param

from bayesrace.errors import InputError, listing
from bayesrace.numerics.wiring import Wiring
from bayesrace.ops.checks import VALID_TRIAL, are_trials, check_design, outcome_limits
from bayesrace.ops.likelihood import TrialGraph, log_likelihood
from bayesrace.ops.simulation import Simulate


class RaceTrialsRV(SymbolicRandomVariable):
    name = "race"
    extended_signature = "[rng],[size],(v),(c,s),(c),(c),()->[rng],(2)"
    _print_name = ("Race", "\\operatorname{Race}")

    def __init__(self, *args: Any, wiring: Wiring, **kwargs: Any) -> None:
        self.wiring = wiring
        super().__init__(*args, **kwargs)

    @classmethod
    def rv_op(cls, *parameters: Any, wiring: Wiring, size: Any = None, rng: Any = None) -> Any:
        inputs = [normalize_rng_param(rng), normalize_size_param(size), *parameters]
        rng, size, values, slots, rule, deadline, condition = inner = [x.type() for x in inputs]
        if not rv_size_is_none(size):
            condition = pt.broadcast_to(condition, tuple(size))
        next_rng, seed = pt.random.integers(0, 2**63 - 1, size=2, rng=rng, return_next_rng=True)
        draws: Any = Simulate(wiring)(seed, values, slots, rule, deadline, condition.ravel())
        draws = draws.reshape((*condition.shape, 2))
        return cls(inputs=inner, outputs=[next_rng, draws], wiring=wiring)(*inputs)

    def rebuild_rv(self, *args: Any, **kwargs: Any) -> Any:
        return self.rv_op(*args, wiring=self.wiring, **kwargs)


# A `logp` method would be broadcast to the size of the dims. That can change after compilation,
# and so would keep the sum over trials out of the kernel.
@_logprob.register(RaceTrialsRV)
def _logp(op: RaceTrialsRV, observed: Any, rng: Any, size: Any, *inputs: Any, **kwargs: Any) -> Any:
    values, slots, rule, deadline, condition = inputs
    if isinstance(observed[0], Constant):
        _check_trials(op.wiring, observed[0].data, condition, deadline)
    pairs = pt.specify_shape(observed[0].astype("float64"), (..., 2))
    rt, response, condition = pt.broadcast_arrays(pairs[..., 0], pairs[..., 1], condition)
    trials = TrialGraph(rt.ravel(), response.ravel(), condition.ravel(), slots, rule, deadline)
    pointwise = log_likelihood(op.wiring, values, trials)
    return pointwise if rt.ndim == 1 else pointwise.reshape(rt.shape, ndim=rt.ndim)


class TrialDistribution(Distribution):
    """Hands observations to `dist` as `known_trials`, to be checked before PyMC takes them."""

    def __new__(cls, name: str, *args: Any, observed: Any = None, **kwargs: Any) -> Any:
        if observed is not None and not isinstance(observed, Variable):
            observed = as_numbers("observed", observed)
        known = _current_value(observed) if isinstance(observed, Variable) else observed
        return super().__new__(cls, name, *args, observed=observed, known_trials=known, **kwargs)


class RaceTrials(TrialDistribution):
    """Trials `(..., [rt, response])` whose parameters are looked up in one vector.

    Trial i reads slot j of the `wiring` from `values[slots[condition[i], j]]`, and follows
    `RULES[rule[condition[i]]]`. No response by `deadline[condition[i]]` is
    `rt = inf, response = -1`.
    """

    rv_type = RaceTrialsRV
    rv_op = RaceTrialsRV.rv_op

    @classmethod
    def dist(  # type: ignore[override]
        cls,
        *,
        wiring: Wiring,
        values: Any,
        slots: Any,
        condition: Any,
        rule: Any,
        deadline: Any = np.inf,
        known_trials: Any = None,
        **kwargs: Any,
    ) -> Any:
        values = pt.as_tensor(values, dtype=None if isinstance(values, Variable) else "float64")
        slots, rule, condition = design = [_as_indices(x) for x in (slots, rule, condition)]
        if (values.ndim, slots.ndim, rule.ndim) != (1, 2, 1):
            raise InputError("`values` and `rule` must be vectors, and `slots` a matrix.")
        known = [_current_value(x) for x in design]
        if all(x is not None for x in known):
            check_design(
                known[0], known[1], known[2], len(wiring.slot_parameters), len(wiring.rules)
            )
        deadline = _per_condition(deadline, rule)
        if known_trials is not None:
            _check_trials(wiring, known_trials, condition, deadline)
        return super().dist(
            [values.astype("float64"), slots, rule, deadline, condition], wiring=wiring, **kwargs
        )


def as_numbers(name: str, value: Any) -> Any:
    """An array of floats, with NaN for whatever was masked."""
    try:
        return np.ma.asarray(value, dtype=float).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must hold numbers only: {error}") from error


def _as_indices(value: Any) -> Any:
    indices = pt.as_tensor(value)
    if indices.type.numpy_dtype.kind not in "iu":
        raise InputError(f"`slots`, `rule` and `condition` hold integers, not {indices.dtype}.")
    return (
        pt.constant(indices.data, dtype="int64")
        if isinstance(indices, Constant)
        else indices.astype("int64")
    )


def _current_value(variable: Variable) -> Any:
    if isinstance(variable, SharedVariable):
        return variable.get_value()
    return variable.data if isinstance(variable, Constant) else None


def _per_condition(deadline: Any, rule: Any) -> Any:
    deadline = deadline.data if isinstance(deadline, Constant) else deadline
    if isinstance(deadline, Variable) or rule.type.shape[0] is None:
        return pt.broadcast_to(pt.as_tensor(deadline).astype("float64"), rule.shape)
    return pt.constant(np.broadcast_to(as_numbers("deadline", deadline), rule.type.shape).copy())


def _check_trials(wiring: Wiring, trials: Any, condition: Variable, deadline: Variable) -> None:
    design_shape = condition.type.shape
    if trials.shape[-1:] != (2,):
        raise InputError(f"`observed` needs two columns, rt and response, not {trials.shape}.")
    pairs = zip(reversed(design_shape), reversed(trials.shape[:-1]), strict=False)
    if any(length not in (None, 1, n_trials) for length, n_trials in pairs):
        raise InputError(
            f"The parameters are for {design_shape[-1]} trials, but `observed` has shape "
            f"{trials.shape}."
        )
    rt, response = trials.reshape(-1, 2).T
    of_trial, ends = _current_value(condition), _current_value(deadline)
    if ends is None or (of_trial is None and np.ptp(np.nan_to_num(ends))):
        # The graph checks them when it runs.
        return
    ends = (
        ends[0] if of_trial is None else np.broadcast_to(ends[of_trial], trials.shape[:-1]).ravel()
    )
    wrong = np.flatnonzero(~are_trials(rt, response, ends, outcome_limits(wiring)))
    if len(wrong):
        raise InputError(
            f"`observed` is invalid in rows {listing(wrong)}; the first is rt = {rt[wrong[0]]:g}, "
            f"response = {response[wrong[0]]:g}, and the model has {wiring.n_responses} responses. "
            + VALID_TRIAL
        )
