"""Trials bound to a wiring and packed, ready to be evaluated at any parameter values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesrace.numerics.architectures import Wiring
from bayesrace.numerics.kernel import likelihood_kernel
from bayesrace.numerics.packing import Floats, Indices, packer


@dataclass(frozen=True)
class Likelihood:
    """The log-likelihood of weighted trials, as a function of a vector of parameter values."""

    wiring: Wiring
    slots: Indices  # condition, slot: an index into the values
    condition: Indices  # per trial, like the rest
    case: Indices
    rt: Floats  # infinite for no response
    weight: Floats

    @cached_property
    def _packed(self) -> tuple[Any, ...]:
        arrays = self.rt, self.weight, self.case, self.condition, self.slots
        return packer()(*map(np.ascontiguousarray, arrays), self.wiring.settings)

    @cached_property
    def problem(self) -> tuple[Any, ...]:
        """The kernel's trailing arguments."""
        return (*self._packed[:-1], self.wiring.circuits, self.wiring.racers, self.wiring.settings)

    def pointwise(self, values: Floats) -> Floats:
        """Each trial's unweighted log-likelihood."""
        return self._run(values, False, True)[2][self._packed[-1]]

    def total(self, values: Floats) -> float:
        return self._run(values, False, False)[0]

    def total_and_gradient(self, values: Floats) -> tuple[float, Floats]:
        return self._run(values, True, False)[:2]

    def _run(self, values: Floats, differentiate: bool, keep_points: bool) -> Any:
        kernel = likelihood_kernel(self.wiring.accumulator)
        return kernel(np.ascontiguousarray(values), differentiate, keep_points, *self.problem)
