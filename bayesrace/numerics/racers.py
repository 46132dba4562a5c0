"""A racer inside the kernel: an accumulator with a non-decision time.

Each accumulator is compiled into a small kernel of its own, which the likelihood's calls by
address. So one likelihood, and one sampler, serve them all.
"""

from typing import Any

import numba
import numpy as np

from bayesrace.numerics.accumulators import Accumulator
from bayesrace.numerics.compilation import Kernel, call_at, inline, routine, source_key, variant
from bayesrace.numerics.lanes import (
    ROW_BYTES,
    Lanes,
    align_stack,
    any_lane,
    full,
    load,
    load_many,
    store,
    where,
)
from bayesrace.numerics.packing import FOREVER
from bayesrace.numerics.settings import Machine
from bayesrace.numerics.special import exp, maximum

# Shorter decision times would overflow 1/t², and no accumulator finishes so soon.
NO_TIME = 1e-60
# A racer's state is a row per parameter, non-decision time last, for each of these. Then come its
# log scale and its constants.
PARAMETERS, GRADIENT, BY_DENSITY, BY_DISTRIBUTION, LOG_SCALE = range(5)
_PREPARE, _PLAIN, _RESCALED = range(3)

_kernels: dict[str, Kernel] = {}


def state_size(accumulator: Accumulator) -> int:
    return LOG_SCALE * (len(accumulator.parameters) + 1) + 1 + accumulator.n_constants


def racer_kernel(accumulator: Accumulator) -> Kernel:
    label = accumulator.name + accumulator.key
    if label not in _kernels:
        _kernels[label] = Kernel(
            f"racers_{label}", lambda: _build(accumulator, label), (numba.int64,) * 6, source_key()
        )
    return _kernels[label]


def _build(accumulator: Accumulator, label: str) -> Any:
    make_constants, clock, evaluate = accumulator.prepare, accumulator.clock, accumulator.evaluate
    n_own, n_constants = len(accumulator.parameters), accumulator.n_constants
    n, size = n_own + 1, state_size(accumulator)

    @variant(routine, label)
    def racers(task: int, truncated: int, count: int, states: int, out: int, scales: int) -> int:
        """The time arrives in the first row of `out`, which gets each racer's f, F and S."""
        align_stack()
        if task == _PREPARE:
            for i in range(count):
                state = states + i * size * ROW_BYTES
                constants = make_constants(load_many(state, 0, n_own), truncated != 0)
                store(state, LOG_SCALE * n + 1, constants)
            return 0
        rt = load(out, 0)
        clocked = rt - load(states, n_own)
        reading = clock(where(clocked <= NO_TIME, 1.0, clocked))
        for i in range(count):
            state = states + i * size * ROW_BYTES
            t = rt - load(state, n_own)
            waiting = t <= NO_TIME
            if not any_lane(~waiting):
                store(out, 3 * i, (full(0.0), full(0.0), full(1.0)))
                store(scales, 3 * i + 2, 0.0)
                store(state, LOG_SCALE * n, -np.inf)
                continue
            if any_lane(~(waiting | (t == clocked))):
                clocked, reading = t, clock(where(waiting, 1.0, t))
            scale, f, tail, early, by_f, by_F = evaluate(
                reading, load_many(state, LOG_SCALE * n + 1, n_constants), task == _RESCALED
            )
            store(state, BY_DENSITY * n, by_f)
            store(state, BY_DISTRIBUTION * n, by_F)
            # A truncated racer always finishes in the end.
            idle = waiting | (t >= FOREVER) if truncated else waiting
            f, tail, late = where(idle, 0.0, f), where(idle, 0.0, tail), ~early & ~waiting
            rest = 1.0 - tail
            if task == _RESCALED:
                rest = 1.0 - tail * exp(scale)
                store(scales, 3 * i, (scale, where(late, 0.0, scale), where(late, scale, 0.0)))
            rest = maximum(rest, full(0.0))
            store(out, 3 * i, (f, where(late, rest, tail), where(late, tail, rest)))
            store(state, LOG_SCALE * n, where(idle, -np.inf, scale))
        return 0

    return racers


@inline
def part_of(machine: Machine, racer: int, part: int) -> int:
    """The address of one part of a racer's state."""
    return machine.states + (racer * machine.state_size + part * machine.n_parameters) * ROW_BYTES


@inline
def start_time(machine: Machine, racer: int) -> Lanes:
    return load(part_of(machine, racer, PARAMETERS), machine.n_parameters - 1)


@inline
def prepare(machine: Machine, count: int) -> None:
    arguments = _PREPARE, machine.truncated, count, machine.states, machine.registers, 0
    call_at(machine.racer_code, arguments)


@inline
def advance(machine: Machine, first: int, count: int, rt: Lanes, in_logs: bool) -> None:
    """Fill in some racers' registers, and the derivatives in their states."""
    offset = (machine.first_racer + 3 * first) * ROW_BYTES
    out, states = machine.registers + offset, part_of(machine, first, PARAMETERS)
    store(out, 0, rt)
    task = _RESCALED if in_logs else _PLAIN
    call_at(
        machine.racer_code, (task, machine.truncated, count, states, out, machine.scales + offset)
    )


@inline
def pull_back(machine: Machine, racer: int, of_f: Lanes, of_F: Lanes) -> None:
    started = load(part_of(machine, racer, LOG_SCALE), 0) > -np.inf
    if not any_lane(started):
        return
    of_f, of_F = where(started, of_f, 0.0), where(started, of_F, 0.0)
    gradient = part_of(machine, racer, GRADIENT)
    by_f, by_F = part_of(machine, racer, BY_DENSITY), part_of(machine, racer, BY_DISTRIBUTION)
    for j in range(machine.n_parameters):
        store(gradient, j, load(gradient, j) + of_f * load(by_f, j) + of_F * load(by_F, j))
