"""The simulator as a PyTensor Op."""

from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply

from bayesrace.errors import InputError
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.simulator import simulate
from bayesrace.numerics.wiring import Wiring
from bayesrace.ops.base import Function, WiredOp
from bayesrace.ops.checks import TOO_FEW_VALUES, check_design


def _draw(
    wiring: Wiring,
    seed: Indices,
    values: Floats,
    slots: Indices,
    rule: Indices,
    deadline: Floats,
    condition: Indices,
) -> Floats:
    parameters = wiring.slot_parameters
    check_design(slots, rule, condition, len(parameters), len(wiring.rules))
    if slots.max(initial=-1) >= len(values):
        raise InputError(TOO_FEW_VALUES)
    by_slot = values[slots.T]
    for parameter, row in zip(parameters, by_slot, strict=True):
        parameter.check(row)
    rng = np.random.default_rng(seed)
    return np.column_stack(
        simulate(wiring, by_slot[:, condition], rule[condition], rng, deadline[condition])
    )


class Simulate(WiredOp):
    """`(seed, values, slots, rule, deadline, condition) -> (trial, [rt, response])`."""

    input_types = (pt.lvector, pt.dvector, pt.lmatrix, pt.lvector, pt.dvector, pt.lvector)
    output_types = (pt.TensorType("float64", (None, 2)),)

    def implementation(self, compiled: bool) -> Function:
        wiring = self.wiring

        def draw(*inputs: Any) -> Floats:
            return _draw(wiring, *inputs)

        # The simulator is NumPy code over all trials at once, so leaving Numba costs little.
        def draw_in_python(*inputs: Any) -> Floats:
            with numba.objmode(trials="float64[:, :]"):
                trials = draw(*inputs)
            return trials  # noqa: RET504

        return draw_in_python if compiled else draw

    def infer_shape(self, node: Apply, input_shapes: Any) -> Any:
        return [(*input_shapes[-1], 2)]
