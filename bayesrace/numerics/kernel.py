"""The one kernel behind every likelihood: value and gradient, for any accumulator and architecture.

Each row of lanes is tried on plain numbers. If any lane underflows, the row is done again on
logarithms, by the same steps. There is no floor.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from bayesrace.numerics.accumulators import ACCUMULATORS, Accumulator
from bayesrace.numerics.circuits import (
    FIRST_PROBABILITY,
    GUESS,
    LAST_READ,
    N_FORWARD,
    N_INPUTS,
    N_STEPS,
    ONE,
    ZERO,
)
from bayesrace.numerics.compilation import (
    INDEX_CUBE,
    INDEX_MATRIX,
    INDEX_VECTOR,
    VECTOR,
    Kernel,
    allocating,
    inline,
    routine,
    variant,
)
from bayesrace.numerics.lanes import (
    WIDTH,
    Lanes,
    align_stack,
    any_lane,
    full,
    load,
    store,
    total,
    where,
)
from bayesrace.numerics.packing import (
    FOREVER,
    GUESS_DENSITY,
    LAYOUT_TYPES,
    TIME,
    WEIGHT,
    Floats,
    Indices,
)
from bayesrace.numerics.racers import StateRows, block_functions, row_functions
from bayesrace.numerics.special import add_to, log, scratch
from bayesrace.numerics.tape import derivative, run, take_logs

# Above this, terms lost to underflow are negligible in the likelihood.
_SAFELY_POSITIVE = 1e-200

# The layout, then a wiring's circuits, racers and settings.
PROBLEM_TYPES = (*LAYOUT_TYPES, INDEX_CUBE, INDEX_MATRIX, INDEX_VECTOR)


@inline
def _set_constants(registers: Floats, slots: Floats, first_slot: int, count: int) -> None:
    store(registers, ZERO, 0.0)
    store(registers, ONE, 1.0)
    for i in range(count):
        probability = load(slots, first_slot + i)
        store(registers, FIRST_PROBABILITY + 2 * i, (probability, 1.0 - probability))


@inline
def _gather(values: Floats, indices: Indices, slots: Floats, by_slot: Floats) -> None:
    for slot in range(len(indices)):
        store(by_slot, slot, 0.0)
        for lane in range(WIDTH):
            slots[np.uint64(slot * WIDTH + lane)] = values[np.uint64(indices[slot, lane])]


@inline
def _scatter(by_slot: Floats, indices: Indices, gradient: Floats) -> None:
    for lane in range(WIDTH):
        for slot in range(len(indices)):
            gradient[np.uint64(indices[slot, lane])] += by_slot[np.uint64(slot * WIDTH + lane)]


def _row_function(accumulator: Accumulator) -> Any:
    rows, (advance, pull_back) = StateRows.of(accumulator), row_functions(accumulator)

    @variant(inline, accumulator.name)
    def attempt(
        point: Floats, circuit: Indices, sizes: Any, work: Any, differentiate: bool, in_logs: bool
    ) -> tuple[bool, Lanes]:
        """Whether the row could be done this way, and its log-likelihoods."""
        n_racers, probability_slot, n_probabilities = sizes
        _, by_slot, states, registers, scales = work
        first = FIRST_PROBABILITY + 2 * n_probabilities
        rt, weight = load(point, TIME), load(point, WEIGHT)
        store(registers, GUESS, load(point, GUESS_DENSITY))
        for i in range(n_racers):
            advance(rt, states, i * rows.size, (registers, scales), first + 3 * i, in_logs)
        if in_logs:
            take_logs(registers, scales, first + 3 * n_racers)
        run(circuit, circuit[0, N_STEPS if differentiate else N_FORWARD], registers, in_logs)
        result = load(registers, circuit[0, N_INPUTS] + circuit[0, N_FORWARD] - 1)
        if not in_logs and any_lane((result < _SAFELY_POSITIVE) & (weight != 0.0)):
            return False, result
        if differentiate:
            # In logs, the division by the likelihood goes into the scale.
            counts = (weight != 0.0) & (result > -np.inf)
            seed = where(counts, weight if in_logs else weight / result, 0.0)
            for i in range(n_racers):
                at, scale = first + 3 * i, load(states, i * rows.size + rows.log_scale) - result
                of_f = derivative(circuit, registers, at, scale, in_logs)
                of_F = derivative(circuit, registers, at + 1, scale, in_logs)
                of_S = derivative(circuit, registers, at + 2, scale, in_logs)
                pull_back(states, i * rows.size, seed * of_f, seed * (of_F - of_S))
            for i in range(n_probabilities):
                at = FIRST_PROBABILITY + 2 * i
                chosen = derivative(circuit, registers, at, -result, in_logs)
                otherwise = derivative(circuit, registers, at + 1, -result, in_logs)
                add_to(by_slot, probability_slot + i, seed * (chosen - otherwise))
        return True, result if in_logs else log(result)

    return attempt


def _sweep_function(accumulator: Accumulator) -> Any:
    (start, finish), attempt = block_functions(accumulator), _row_function(accumulator)

    @variant(routine, accumulator.name)
    def sweep(
        values: Floats, problem: Any, work: Any, gradient: Floats, pointwise: Floats
    ) -> float:
        align_stack()
        points, blocks, indices, circuits, racers, settings = problem
        truncated, n_units, n_probabilities = settings[0] != 0, settings[1], settings[2]
        slots, by_slot, states, registers = work[0], work[1], work[2], work[3]
        probability_slot, differentiate = indices.shape[1] - n_probabilities, len(gradient) > 0
        summed = full(0.0)
        for block in range(len(blocks)):
            circuit = circuits[blocks[block, 0]]
            n_racers = (circuit[0, LAST_READ] - FIRST_PROBABILITY - 2 * n_probabilities) // 3 + 1
            sizes = n_racers, probability_slot, n_probabilities
            _gather(values, indices[block], slots, by_slot)
            start(states, slots, racers[:n_racers], n_units, truncated)
            _set_constants(registers, slots, probability_slot, n_probabilities)
            for row in range(blocks[block, 1], blocks[block, 1] + blocks[block, 2]):
                point = points[row]
                done, result = attempt(point, circuit, sizes, work, differentiate, False)
                if not done:
                    result = attempt(point, circuit, sizes, work, differentiate, True)[1]
                    _set_constants(registers, slots, probability_slot, n_probabilities)
                if truncated:
                    # A response then always comes, however late.
                    result = where(load(point, TIME) < FOREVER, result, -np.inf)
                summed += where(load(point, WEIGHT) != 0.0, load(point, WEIGHT) * result, 0.0)
                if len(pointwise):
                    store(pointwise, row, result)
            if differentiate:
                finish(states, slots, by_slot, racers[:n_racers], n_units)
                _scatter(by_slot, indices[block], gradient)
        return total(summed)

    return sweep


def _build(accumulator: Accumulator) -> Any:
    sweep, state_size = _sweep_function(accumulator), StateRows.of(accumulator).size

    @variant(allocating, accumulator.name)
    def log_likelihood(
        values: Floats, differentiate: bool, keep_points: bool, *problem: Any
    ) -> tuple[float, Floats, Floats]:
        points, _, indices, circuits, racers, _ = problem
        n_slots, n_registers = indices.shape[1], circuits[0, 0, N_INPUTS] + circuits.shape[1]
        work = (
            scratch(n_slots),
            scratch(n_slots),
            scratch(len(racers) * state_size),
            scratch(n_registers),
            np.zeros(circuits[0, 0, N_INPUTS] * WIDTH),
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
