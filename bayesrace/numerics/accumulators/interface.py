"""What an accumulator gives the kernel and the simulator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bayesrace.numerics.arrays import Floats
from bayesrace.numerics.compilation import inline
from bayesrace.numerics.lanes import Lanes
from bayesrace.numerics.parameters import Parameter


@inline
def _time_itself(t: Lanes) -> Lanes:
    return t


@dataclass(frozen=True)
class Accumulator:
    """One kind of racer. Non-decision time, architectures and lapses are added around it.

    `drifts` describes each kind that it comes in, the default first: "truncated" always finishes,
    and "untruncated" may not. If no parameter has `coactivation`, it cannot be coactive.

    `prepare(parameters, truncated)` turns a tuple of lanes into the `n_constants` lanes that do not
    depend on time.

    `clock(t)` gives what depends on the decision time t > 0 alone. Racers that start together share
    it.

    `evaluate(clock(t), constants, rescale)` returns:

    - `log_scale`: the next two items and all derivatives are multiplied by `exp(log_scale)`. It
      must be 0 unless `rescale` is set, which the kernel does when plain numbers underflow;
    - the density f;
    - the smaller of F and S, to full relative accuracy;
    - a mask, true where that is F;
    - the derivatives of f, and then those of F, by each parameter and lastly by t.

    `simulate(rng, truncated, *parameters)` draws finishing times from the process itself, with
    infinity for "never".

    `key` tells apart definitions that share a name and are not in the package's source.
    """

    name: str
    parameters: tuple[Parameter, ...]
    drifts: Mapping[str, str]
    n_constants: int
    prepare: Callable[..., Any]
    evaluate: Callable[..., Any]
    simulate: Callable[..., Floats]
    clock: Callable[..., Any] = _time_itself
    key: str = ""
