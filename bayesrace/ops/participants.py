"""The density of whitened participants and their trials, given the group."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Variable

from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.participants import DATA_TYPES, GROUP_TYPES, participant_kernel
from bayesrace.numerics.wiring import Wiring
from bayesrace.ops.base import Function, WiredOp


class WhitenedParticipants(WiredOp):
    """The Op of `participant_kernel`. Only its first output can be differentiated."""

    input_types = (
        *[pt.dvector] * 4,
        *(pt.TensorType(str(a.dtype), (None,) * a.ndim) for a in (*GROUP_TYPES, *DATA_TYPES)),
    )
    output_types = (pt.dscalar, *[pt.dvector] * 6)

    def __init__(self) -> None:
        # The real wiring arrives among the inputs.
        super().__init__(Wiring("race", 1, 1))

    def implementation(self, compiled: bool) -> Function:
        kernel = participant_kernel()
        run = kernel.linked if compiled else kernel

        def participants(mean: Floats, sd: Floats, partial: Floats, z: Floats, *data: Any) -> Any:
            mean, sd = np.ascontiguousarray(mean), np.ascontiguousarray(sd)
            found = run(mean, sd, np.ascontiguousarray(partial), np.ascontiguousarray(z), *data)
            return np.asarray(found[0]), found[1], found[2], found[3], found[4], found[5], found[6]

        return participants

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        only_density = all(isinstance(other.type, DisconnectedType) for other in cotangents[1:])
        known = [cotangents[0] * gradient for gradient in outputs[1:5] if only_density]
        return (
            known + [grad_not_implemented(self, i, x) for i, x in enumerate(inputs)][len(known) :]
        )
