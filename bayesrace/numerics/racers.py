"""A racer inside the kernel: an accumulator, with pooled parameters and a non-decision time.

Each function is closed over one accumulator, so that its sizes are compile-time constants.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesrace.numerics.accumulators import Accumulator
from bayesrace.numerics.compilation import inline, routine, variant
from bayesrace.numerics.lanes import Lanes, full, load, load_many, sqrt, store, where
from bayesrace.numerics.packing import Floats, Indices
from bayesrace.numerics.special import add_to, exp, maximum

# Shorter decision times would overflow 1/t², and no accumulator finishes so soon.
_NO_TIME = 1e-60


class StateRows(NamedTuple):
    """A racer's state starts with its parameters, of which non-decision time is the last."""

    n_parameters: int
    gradient: int
    by_f: int
    by_F: int
    constants: int
    log_scale: int
    size: int

    @classmethod
    def of(cls, accumulator: Accumulator) -> "StateRows":
        n = len(accumulator.parameters) + 1
        end = 4 * n + accumulator.n_constants
        return cls(n, n, 2 * n, 3 * n, 4 * n, end, end + 1)


@inline
def _pool(slots: Floats, first: int, count: int, stride: int, power: int) -> Lanes:
    if count == 1 or power == 0:
        return load(slots, first)
    pooled = full(0.0)
    for member in range(count):
        value = load(slots, first + member * stride)
        pooled += value if power == 1 else value * value
    return pooled if power == 1 else sqrt(pooled)


def block_functions(accumulator: Accumulator) -> tuple[Any, Any]:
    """What happens before a block's rows, and after them."""
    rows, prepare, n_own = (
        StateRows.of(accumulator),
        accumulator.prepare,
        len(accumulator.parameters),
    )
    pooling = (*(parameter.pooling for parameter in accumulator.parameters), 0)

    @variant(routine, accumulator.name)
    def start(
        states: Floats, slots: Floats, racers: Indices, n_units: int, truncated: bool
    ) -> None:
        for racer in range(len(racers)):
            state = racer * rows.size
            first, count, stride = racers[racer, 0], racers[racer, 1], racers[racer, 2]
            for j in range(rows.n_parameters):
                value = _pool(slots, j * n_units + first, count, stride, pooling[j])
                store(states, state + j, value)
                store(states, state + rows.gradient + j, 0.0)
            parameters = load_many(states, state, n_own)
            store(states, state + rows.constants, prepare(parameters, truncated))

    @variant(routine, accumulator.name)
    def finish(
        states: Floats, slots: Floats, by_slot: Floats, racers: Indices, n_units: int
    ) -> None:
        for racer in range(len(racers)):
            state = racer * rows.size
            first, count, stride = racers[racer, 0], racers[racer, 1], racers[racer, 2]
            for j in range(rows.n_parameters):
                for member in range(count if pooling[j] else 1):
                    slot = j * n_units + first + member * stride
                    gradient = load(states, state + rows.gradient + j)
                    if count > 1 and pooling[j] == 2:
                        gradient *= load(slots, slot) / load(states, state + j)
                    add_to(by_slot, slot, gradient if j < n_own else -gradient)

    return start, finish


def row_functions(accumulator: Accumulator) -> tuple[Any, Any]:
    """A racer's two passes over one row. Its f, F and S are the registers from `at`."""
    rows, evaluate = StateRows.of(accumulator), accumulator.evaluate
    n_constants = accumulator.n_constants

    @variant(inline, accumulator.name)
    def advance(rt: Lanes, states: Floats, state: int, out: Any, at: int, in_logs: bool) -> None:
        registers, scales = out
        t = rt - load(states, state + rows.n_parameters - 1)
        waiting = t <= _NO_TIME
        constants = load_many(states, state + rows.constants, n_constants)
        scale, f, tail, early, by_f, by_F = evaluate(where(waiting, 1.0, t), constants, in_logs)
        f, tail, late = where(waiting, 0.0, f), where(waiting, 0.0, tail), ~early & ~waiting
        rest = 1.0 - tail
        if in_logs:
            rest = 1.0 - tail * exp(scale)
            store(scales, at, (scale, where(late, 0.0, scale), where(late, scale, 0.0)))
        rest = maximum(rest, full(0.0))
        store(registers, at, (f, where(late, rest, tail), where(late, tail, rest)))
        store(states, state + rows.by_f, by_f)
        store(states, state + rows.by_F, by_F)
        store(states, state + rows.log_scale, where(waiting, -np.inf, scale))

    @variant(inline, accumulator.name)
    def pull_back(states: Floats, state: int, of_f: Lanes, of_F: Lanes) -> None:
        started = load(states, state + rows.log_scale) > -np.inf
        of_f, of_F = where(started, of_f, 0.0), where(started, of_F, 0.0)
        for j in range(rows.n_parameters):
            by_f, by_F = load(states, state + rows.by_f + j), load(states, state + rows.by_F + j)
            so_far = load(states, state + rows.gradient + j)
            store(states, state + rows.gradient + j, so_far + of_f * by_f + of_F * by_F)

    return advance, pull_back
