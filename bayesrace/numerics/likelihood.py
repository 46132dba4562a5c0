"""Trials bound to a wiring and packed, ready to be evaluated at any parameter values."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.kernel import likelihood_kernel
from bayesrace.numerics.packing import by_trial, packer
from bayesrace.numerics.racers import racer_kernel
from bayesrace.numerics.wiring import Wiring


@dataclass(frozen=True)
class Likelihood:
    """The log-likelihood of weighted trials, as a function of a vector of parameter values."""

    wiring: Wiring
    slots: Indices  # condition, slot: an index into the values
    condition: Indices  # per trial, like the rest
    case: Indices
    rt: Floats  # the deadline, which may be infinite, for no response
    weight: Floats

    @cached_property
    def _packed(self) -> tuple[Any, ...]:
        wiring = self.wiring
        # Settled channels carry their integrals on from one trial of a strip to the next.
        order = np.argsort(self.rt) if wiring.settled else np.arange(len(self.rt))
        arrays = (x[order] for x in (self.rt, self.weight, self.case, self.condition))
        slots = np.ascontiguousarray(self.slots)
        *layout, positions = packer()(*arrays, slots, wiring.settings, wiring.window_ends)
        positions[:, order] = positions.copy()
        return (*layout, *wiring.arrays), positions

    @property
    def problem(self) -> tuple[Any, ...]:
        """The kernel's trailing arguments. The last is an address, so they must not be kept."""
        return *self._packed[0], np.array([racer_kernel(self.wiring.kind).address])

    def pointwise(self, values: Floats) -> Floats:
        """Each trial's unweighted log-likelihood."""
        return by_trial(self._run(values, False, True)[2], self._packed[1])

    def total(self, values: Floats) -> float:
        return self._run(values, False, False)[0]

    def total_and_gradient(self, values: Floats) -> tuple[float, Floats]:
        return self._run(values, True, False)[:2]

    def _run(self, values: Floats, differentiate: bool, keep_points: bool) -> Any:
        kernel = likelihood_kernel()
        return kernel(np.ascontiguousarray(values), differentiate, keep_points, *self.problem)
