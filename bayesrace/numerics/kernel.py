"""The one kernel behind every likelihood: value and gradient, for any accumulator and architecture.

Each row of lanes is tried on plain numbers. If any lane underflows, the row is done again on
logarithms, by the same steps. There is no floor.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from bayesrace.numerics.accumulators import ACCUMULATORS, Accumulator
from bayesrace.numerics.circuits import FIRST_PROBABILITY, GUESS, ONE, ZERO
from bayesrace.numerics.compilation import (
    INDEX_CUBE,
    INDEX_MATRIX,
    INDEX_VECTOR,
    VECTOR,
    Kernel,
    allocating,
    inline,
    renamed,
    routine,
)
from bayesrace.numerics.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    full,
    load,
    load_many,
    sqrt,
    store,
    total,
    where,
)
from bayesrace.numerics.packing import (
    FOREVER,
    GUESS_DENSITY,
    LAYOUT_TYPES,
    N_FIELDS,
    TIME,
    WEIGHT,
    Floats,
    Indices,
)
from bayesrace.numerics.special import add_to, exp, log, log_add, maximum, minimum, scratch

# Above this, terms lost to underflow are negligible in the likelihood.
_SAFELY_POSITIVE = 1e-200
# Shorter decision times would overflow 1/t², and no accumulator finishes so soon.
_NO_TIME = 1e-60
# An adjoint this large belongs to a term whose weight is exactly 0; keep it finite.
_LARGEST_LOG = 400.0

# The layout, then a wiring's circuits, racers and settings.
PROBLEM_TYPES = (*LAYOUT_TYPES, INDEX_CUBE, INDEX_MATRIX, INDEX_VECTOR)


@routine
def _log_multiply_add(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    return log_add(a + b, c)


@inline
def _multiply_add(a: Lanes, b: Lanes, c: Lanes, in_logs: bool) -> Lanes:
    return _log_multiply_add(a, b, c) if in_logs else a * b + c


@inline
def _run(steps: Indices, n_inputs: int, registers: Floats, in_logs: bool) -> Lanes:
    result = full(0.0)
    for i in range(steps[0, 0]):
        a, b, c = steps[i + 1, 0], steps[i + 1, 1], steps[i + 1, 2]
        result = _multiply_add(load(registers, a), load(registers, b), load(registers, c), in_logs)
        store(registers, n_inputs + i, result)
    return result


@inline
def _run_backwards(
    steps: Indices, n_inputs: int, registers: Floats, adjoints: Floats, seed: Lanes, in_logs: bool
) -> None:
    last = n_inputs + steps[0, 0] - 1
    for register in range(last):
        store(adjoints, register, -np.inf if in_logs else 0.0)
    store(adjoints, last, seed)
    for i in range(steps[0, 0] - 1, -1, -1):
        a, b, c = steps[i + 1, 0], steps[i + 1, 1], steps[i + 1, 2]
        adjoint = load(adjoints, n_inputs + i)
        store(adjoints, a, _multiply_add(adjoint, load(registers, b), load(adjoints, a), in_logs))
        store(adjoints, b, _multiply_add(adjoint, load(registers, a), load(adjoints, b), in_logs))
        if c != ZERO:
            unit = load(registers, ONE)
            store(adjoints, c, _multiply_add(adjoint, unit, load(adjoints, c), in_logs))


@inline
def _set_probabilities(registers: Floats, slots: Floats, first_slot: int, count: int) -> None:
    store(registers, ZERO, 0.0)
    store(registers, ONE, 1.0)
    for i in range(count):
        probability = load(slots, first_slot + i)
        store(registers, FIRST_PROBABILITY + 2 * i, (probability, 1.0 - probability))


@routine
def _take_logs(registers: Floats, log_scales: Floats, n_inputs: int) -> None:
    for i in range(n_inputs):
        store(registers, i, log(load(registers, i)) + load(log_scales, i))


@routine
def _leave_logs(adjoints: Floats, register: int, log_scale: Lanes, weight: Lanes) -> None:
    adjoint = exp(minimum(load(adjoints, register) + log_scale, full(_LARGEST_LOG)))
    store(adjoints, register, where(weight != 0.0, weight * adjoint, 0.0))


@inline
def _pool(slots: Floats, first: int, count: int, stride: int, power: int) -> Lanes:
    if count == 1 or power == 0:
        return load(slots, first)
    pooled = full(0.0)
    for member in range(count):
        value = load(slots, first + member * stride)
        pooled += value if power == 1 else value * value
    return pooled if power == 1 else sqrt(pooled)


def _build(accumulator: Accumulator) -> Any:
    """Close the kernel over one accumulator, so that its sizes are compile-time constants."""
    prepare, evaluate = accumulator.prepare, accumulator.evaluate
    n_own, n_constants = len(accumulator.parameters), accumulator.n_constants
    n_parameters = n_own + 1
    pooling = (*(parameter.pooling for parameter in accumulator.parameters), 0)
    # The rows of a racer's state. Non-decision time follows the accumulator's own parameters.
    gradient_at, by_f_at, by_F_at, constants_at = (i * n_parameters for i in range(1, 5))
    log_scale_at = constants_at + n_constants
    state_size = log_scale_at + 1

    def specialised(compiler: Any) -> Any:
        return lambda function: compiler(
            renamed(function, f"{function.__name__}_{accumulator.name}")
        )

    @specialised(routine)
    def start_racers(states: Floats, slots: Floats, racers: Indices, settings: Indices) -> None:
        truncated, n_units = settings[0] != 0, settings[1]
        for racer in range(len(racers)):
            state = racer * state_size
            first, count, stride = racers[racer, 0], racers[racer, 1], racers[racer, 2]
            for j in range(n_parameters):
                store(
                    states, state + j, _pool(slots, j * n_units + first, count, stride, pooling[j])
                )
                store(states, state + gradient_at + j, 0.0)
            store(states, state + constants_at, prepare(load_many(states, state, n_own), truncated))

    @specialised(routine)
    def finish_racers(
        states: Floats, slots: Floats, by_slot: Floats, racers: Indices, n_units: int
    ) -> None:
        for racer in range(len(racers)):
            state = racer * state_size
            first, count, stride = racers[racer, 0], racers[racer, 1], racers[racer, 2]
            for j in range(n_parameters):
                for member in range(count if pooling[j] else 1):
                    slot = j * n_units + first + member * stride
                    gradient = load(states, state + gradient_at + j)
                    if count > 1 and pooling[j] == 2:
                        gradient *= load(slots, slot) / load(states, state + j)
                    add_to(by_slot, slot, gradient if j < n_own else -gradient)

    @specialised(routine)
    def advance(
        rt: Lanes,
        states: Floats,
        state: int,
        registers: Floats,
        scales: Floats,
        at: int,
        in_logs: bool,
    ) -> None:
        """Put one racer's f, F and S into registers, and keep their derivatives."""
        t = rt - load(states, state + n_own)
        waiting = t <= _NO_TIME
        constants = load_many(states, state + constants_at, n_constants)
        log_scale, f, tail, early, by_f, by_F = evaluate(where(waiting, 1.0, t), constants, in_logs)
        f, tail, early = where(waiting, 0.0, f), where(waiting, 0.0, tail), ~(~early & ~waiting)
        rest = 1.0 - tail
        if in_logs:
            rest = 1.0 - tail * exp(log_scale)
            store(
                scales, at, (log_scale, where(early, log_scale, 0.0), where(early, 0.0, log_scale))
            )
        rest = maximum(rest, full(0.0))
        store(registers, at, (f, where(early, tail, rest), where(early, rest, tail)))
        store(states, state + by_f_at, by_f)
        store(states, state + by_F_at, by_F)
        store(states, state + log_scale_at, where(waiting, -np.inf, log_scale))

    @specialised(inline)
    def pull_back(states: Floats, state: int, adjoints: Floats, at: int) -> None:
        started = load(states, state + log_scale_at) > -np.inf
        of_f = where(started, load(adjoints, at), 0.0)
        of_F = where(started, load(adjoints, at + 1) - load(adjoints, at + 2), 0.0)
        for j in range(n_parameters):
            by_f, by_F = load(states, state + by_f_at + j), load(states, state + by_F_at + j)
            add_to(states, state + gradient_at + j, of_f * by_f + of_F * by_F)

    @specialised(inline)
    def attempt(
        row: int,
        points: Floats,
        steps: Indices,
        sizes: Any,
        work: Any,
        differentiate: bool,
        in_logs: bool,
    ) -> tuple[bool, Lanes]:
        """Whether the row could be done this way, and its log-likelihoods."""
        n_racers, first_probability, n_probabilities = sizes
        slots, by_slot, states, registers, adjoints, scales = work
        first_racer = FIRST_PROBABILITY + 2 * n_probabilities
        n_inputs = first_racer + 3 * n_racers
        rt, weight = load(points, row * N_FIELDS + TIME), load(points, row * N_FIELDS + WEIGHT)
        _set_probabilities(registers, slots, first_probability, n_probabilities)
        store(registers, GUESS, load(points, row * N_FIELDS + GUESS_DENSITY))
        for i in range(n_racers):
            advance(rt, states, i * state_size, registers, scales, first_racer + 3 * i, in_logs)
        if in_logs:
            _take_logs(registers, scales, n_inputs)
        result = _run(steps, n_inputs, registers, in_logs)
        if not in_logs and any_lane((result < _SAFELY_POSITIVE) & (weight != 0.0)):
            return False, result
        if differentiate:
            seed = -result if in_logs else where(weight != 0.0, weight / result, 0.0)
            _run_backwards(steps, n_inputs, registers, adjoints, seed, in_logs)
            if in_logs:
                weight = where(result > -np.inf, weight, 0.0)
                for i in range(FIRST_PROBABILITY, n_inputs):
                    scale_row = (i - first_racer) // 3 * state_size + log_scale_at
                    scale = load(states, scale_row) if i >= first_racer else full(0.0)
                    _leave_logs(adjoints, i, scale, weight)
            for i in range(n_racers):
                pull_back(states, i * state_size, adjoints, first_racer + 3 * i)
            for i in range(n_probabilities):
                at = FIRST_PROBABILITY + 2 * i
                add_to(by_slot, first_probability + i, load(adjoints, at) - load(adjoints, at + 1))
        return True, result if in_logs else log(result)

    @specialised(routine)
    def sweep(
        values: Floats, problem: Any, work: Any, gradient: Floats, pointwise: Floats
    ) -> float:
        points, blocks, indices, circuits, racers, settings = problem
        slots, by_slot, states = work[0], work[1], work[2]
        n_slots, differentiate = indices.shape[1], len(gradient) > 0
        sizes = len(racers), n_slots - settings[2], settings[2]
        summed = full(0.0)
        for block in range(len(blocks)):
            for slot in range(n_slots):
                store(by_slot, slot, 0.0)
                for lane in range(WIDTH):
                    slots[np.uint64(slot * WIDTH + lane)] = values[
                        np.uint64(indices[block, slot, lane])
                    ]
            start_racers(states, slots, racers, settings)
            steps = circuits[blocks[block, 0]]
            for row in range(blocks[block, 1], blocks[block, 1] + blocks[block, 2]):
                done, result = attempt(row, points, steps, sizes, work, differentiate, False)
                if not done:
                    result = attempt(row, points, steps, sizes, work, differentiate, True)[1]
                if settings[0]:
                    # With truncated rates a response always comes, however late.
                    result = where(load(points, row * N_FIELDS + TIME) < FOREVER, result, -np.inf)
                weight = load(points, row * N_FIELDS + WEIGHT)
                summed += where(weight != 0.0, weight * result, 0.0)
                if len(pointwise):
                    store(pointwise, row, result)
            if differentiate:
                finish_racers(states, slots, by_slot, racers, settings[1])
                for lane in range(WIDTH):
                    for slot in range(n_slots):
                        target = np.uint64(indices[block, slot, lane])
                        gradient[target] += by_slot[np.uint64(slot * WIDTH + lane)]
        return total(summed)

    @specialised(allocating)
    def log_likelihood(
        values: Floats, differentiate: bool, keep_points: bool, *problem: Any
    ) -> tuple[float, Floats, Floats]:
        points, _, indices, circuits, racers, settings = problem
        n_slots = indices.shape[1]
        n_registers = FIRST_PROBABILITY + 2 * settings[2] + 3 * len(racers) + circuits.shape[1]
        work = (
            scratch(n_slots),
            scratch(n_slots),
            scratch(len(racers) * state_size),
            scratch(n_registers),
            scratch(n_registers),
            np.zeros(n_registers * WIDTH),
        )
        gradient = np.zeros(len(values) * differentiate)
        pointwise = np.empty(len(points) * WIDTH * keep_points)
        return sweep(values, problem, work, gradient, pointwise), gradient, pointwise

    return log_likelihood


@cache
def likelihood_kernel(accumulator: str) -> Kernel:
    """`(values, differentiate, keep_points, *problem) -> (weighted sum, gradient, pointwise)`."""
    types = (VECTOR, numba.boolean, numba.boolean, *PROBLEM_TYPES)
    return Kernel(f"likelihood_{accumulator}", lambda: _build(ACCUMULATORS[accumulator]), types)
