"""The log-likelihood of trials as a PyTensor graph.

Constant trials are packed once, when the graph is compiled. A sum over trials is rewritten to the
kernel's own, so that value and gradient take one pass and nothing per trial goes through PyTensor.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, FunctionGraph, Op, Variable, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.tensor.math import Sum
from pytensor.tensor.rewriting.basic import register_canonicalize, register_specialize

from bayesrace.errors import InputError
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.kernel import likelihood_kernel
from bayesrace.numerics.packing import KEEPS_UNANSWERED, LAYOUT_TYPES, by_trial, packer
from bayesrace.numerics.racers import racer_kernel
from bayesrace.numerics.wiring import Wiring
from bayesrace.ops.base import Function, WiredOp
from bayesrace.ops.checks import (
    VALID_TRIAL,
    are_trials,
    check_design,
    outcome_limits,
    slot_limits,
    value_limits,
    within_limits,
)


class TrialGraph(NamedTuple):
    rt: Variable
    response: Variable
    condition: Variable
    slots: Variable  # per condition, like the rest
    rule: Variable
    deadline: Variable


_TRIAL_TYPES = (pt.dvector, pt.dvector, pt.lvector, pt.lmatrix, pt.lvector, pt.dvector)
# The lowest and highest of each value, then the kernel's layout.
_PACKED_TYPES = (
    pt.dvector,
    pt.dvector,
    *(pt.TensorType(str(array.dtype), (None,) * array.ndim) for array in LAYOUT_TYPES),
)


def log_likelihood(wiring: Wiring, values: Variable, trials: TrialGraph) -> Any:
    """Each trial's log-likelihood. All are -inf if any value is outside its parameter's range."""
    *packed, positions = Pack(wiring).make_node(pt.ones_like(trials.rt), *trials).outputs
    return Pointwise(wiring)(values, *packed, positions, *trials)


class Pack(WiredOp):
    """Check and lay out weighted trials: `(weight, *trials) -> (*packed, positions)`."""

    input_types = (pt.dvector, *_TRIAL_TYPES)
    output_types = (*_PACKED_TYPES, pt.lmatrix)

    def implementation(self, compiled: bool) -> Function:
        pack = packer().linked if compiled else packer()
        wiring, n_rules, known = self.wiring, len(self.wiring.rules), outcome_limits(self.wiring)
        by_slot, settings, window = slot_limits(wiring), wiring.settings, wiring.window_ends
        # The response code for "none", -1, reads the last column.
        codes = np.array([*range(wiring.n_responses), -1])
        cases = wiring.case(np.arange(n_rules)[:, None], codes).ravel()
        last = window[1] if wiring.window else -np.inf

        def pack_trials(
            weight: Floats,
            rt: Floats,
            response: Floats,
            condition: Indices,
            slots: Indices,
            rule: Indices,
            deadline: Floats,
        ) -> tuple[Any, ...]:
            if not len(weight) == len(rt) == len(response) == len(condition):
                raise InputError("The parameters and the observations differ in their trials.")
            check_design(slots, rule, condition, len(by_slot), n_rules)
            if len(deadline) != len(rule):
                raise InputError("`deadline` needs one value for each condition.")
            ends = deadline[condition]
            if not are_trials(rt, response, ends, known).all():
                raise InputError(VALID_TRIAL)
            column = response.astype(np.int64) % len(codes)
            packed = pack(
                np.minimum(rt, ends),
                np.ascontiguousarray(weight),
                cases[rule[condition] * len(codes) + column] + KEEPS_UNANSWERED * (ends <= last),
                np.ascontiguousarray(condition),
                np.ascontiguousarray(slots),
                settings,
                window,
            )
            return value_limits(slots, by_slot) + packed

        return pack_trials


def _evaluator(wiring: Wiring, compiled: bool, pointwise: bool) -> Function:
    """`(values, *packed) -> (sum, gradient, pointwise)`, with either of the last two empty."""
    kernel, racer_code = likelihood_kernel(), racer_kernel(wiring.kind)
    run = kernel.linked if compiled else kernel
    # An address must not become a constant of a graph that is cached on disk.
    address = racer_code.linked_address if compiled else lambda: racer_code.address
    circuits, racers, settings = wiring.arrays

    def evaluate(values: Floats, points: Floats, blocks: Indices, slots: Indices) -> Any:
        return run(
            np.ascontiguousarray(values),
            not pointwise,
            pointwise,
            np.ascontiguousarray(points),
            np.ascontiguousarray(blocks),
            np.ascontiguousarray(slots),
            circuits,
            racers,
            settings,
            np.full(1, address()),
        )

    return numba_njit(evaluate, fastmath=False) if compiled else evaluate


def _by_values_only(op: Op, inputs: Sequence[Variable], gradient: Variable) -> list[Variable]:
    return [gradient, *(grad_not_implemented(op, i, x) for i, x in enumerate(inputs[1:], 1))]


class Total(WiredOp):
    """`(values, *packed) -> (weighted sum of log-likelihoods, its gradient)`."""

    input_types = (pt.dvector, *_PACKED_TYPES)
    output_types = (pt.dscalar, pt.dvector)

    def implementation(self, compiled: bool) -> Function:
        evaluate = _evaluator(self.wiring, compiled, pointwise=False)

        def total(values: Floats, lowest: Floats, highest: Floats, *layout: Any) -> Any:
            if not within_limits(values, lowest, highest):
                return np.asarray(-np.inf), np.zeros(len(values))
            summed, gradient, _ = evaluate(values, *layout)
            return np.asarray(summed), gradient

        return total

    def infer_shape(self, node: Apply, input_shapes: Any) -> Any:
        return [(), input_shapes[0]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        if isinstance(cotangents[1].type, DisconnectedType):
            return _by_values_only(self, inputs, cotangents[0] * outputs[1])
        second = grad_not_implemented(self, 0, inputs[0], "There are no second derivatives.")
        return _by_values_only(self, inputs, second)


class Pointwise(WiredOp):
    """`(values, *packed, positions, *trials) -> each trial's log-likelihood`.

    The trials themselves are inputs only so that the pullback can weight and pack them anew.
    """

    input_types = (*Total.input_types, pt.lmatrix, *_TRIAL_TYPES)
    output_types = (pt.dvector,)

    def implementation(self, compiled: bool) -> Function:
        evaluate = _evaluator(self.wiring, compiled, pointwise=True)

        def pointwise(values: Floats, lowest: Floats, highest: Floats, *rest: Any) -> Floats:
            points, blocks, slots, positions = rest[:4]
            if not within_limits(values, lowest, highest):
                return np.full(positions.shape[1], -np.inf)
            return by_trial(evaluate(values, points, blocks, slots)[2], positions)

        return pointwise

    def infer_shape(self, node: Apply, input_shapes: Any) -> Any:
        return [input_shapes[-len(_TRIAL_TYPES)]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        weight = cotangents[0].astype("float64")
        packed = Pack(self.wiring).make_node(weight, *inputs[-len(_TRIAL_TYPES) :]).outputs[:-1]
        gradient = Total(self.wiring).make_node(inputs[0], *packed).outputs[1]
        return _by_values_only(self, inputs, gradient)


@register_canonicalize
@register_specialize
@node_rewriter([Sum])
def sum_trials_in_kernel(fgraph: FunctionGraph, node: Apply) -> list[Variable] | None:
    source = node.inputs[0].owner
    if source is None or not isinstance(source.op, Pointwise) or node.outputs[0].type != pt.dscalar:
        return None
    return Total(source.op.wiring).make_node(*source.inputs[: len(Total.input_types)]).outputs[:1]
