"""The one kernel behind every likelihood: value and gradient, for any accumulator and wiring."""

from functools import cache
from typing import Any

import numba
import numpy as np

from bayesrace.numerics import correlated, settled, spans
from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.blocks import finish, start
from bayesrace.numerics.circuits import (
    AT,
    FIRST_PROBABILITY,
    JOINT,
    KIND,
    N_INPUTS,
    N_RACERS,
    SETTLED,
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
)
from bayesrace.numerics.lanes import ROW_BYTES, WIDTH, align_stack, full, load, store, total, where
from bayesrace.numerics.packing import LAYOUT_TYPES, N_FIELDS, WEIGHT
from bayesrace.numerics.rows import LOGARITHMS, NOTHING, SAFELY_POSITIVE, evaluate_rows
from bayesrace.numerics.settings import PLACE, Machine
from bayesrace.numerics.special import scratch

# The layout; a wiring's circuits, racers and settings; and the address of its racers' kernel.
PROBLEM_TYPES = (*LAYOUT_TYPES, INDEX_CUBE, INDEX_MATRIX, INDEX_VECTOR, INDEX_VECTOR)


@inline
def _gather(values: Floats, indices: Indices, memory: Floats, by_slot: int) -> None:
    for slot in range(len(indices)):
        store(by_slot, slot, 0.0)
        for lane in range(WIDTH):
            memory[np.uint64(slot * WIDTH + lane)] = values[np.uint64(indices[slot, lane])]


@inline
def _scatter(memory: Floats, indices: Indices, gradient: Floats) -> None:
    for lane in range(WIDTH):
        for slot in range(len(indices)):
            place = np.uint64((len(indices) + slot) * WIDTH + lane)
            gradient[np.uint64(indices[slot, lane])] += memory[place]


@routine
def _sweep(
    values: Floats, problem: Any, machine: Machine, memory: Floats, gradient: Floats, kept: Floats
) -> float:
    """`memory` starts with the slots and their gradients, and its last rows hold results."""
    align_stack()
    points, blocks, indices, circuits, all_racers, settings, _ = problem
    differentiate, summed = len(gradient) > 0, full(0.0)
    results = machine.panels + spans.N_ROWS * ROW_BYTES
    for block in range(len(blocks)):
        index, first_row, depth = blocks[block, 0], blocks[block, 1], blocks[block, 2]
        circuit, first = circuits[index], np.int64(points.ctypes.data)
        first += first_row * N_FIELDS * ROW_BYTES
        only_those_read = circuit[0, KIND] == AT and circuit[0, JOINT] <= SETTLED
        racers = all_racers[: circuit[0, N_RACERS] if only_those_read else len(all_racers)]
        _gather(values, indices[block], memory, machine.by_slot)
        impossible, summed_weight = start(machine, racers, settings)
        if circuit[0, KIND] == AT:
            wanted = LOGARITHMS if differentiate else NOTHING
            evaluate_rows(machine, circuit, first, depth, wanted, results, SAFELY_POSITIVE)
        for row in range(depth):
            point = first + row * N_FIELDS * ROW_BYTES
            weight, result = load(point, WEIGHT), load(results, row)
            if circuit[0, KIND] != AT:
                result = spans.evaluate_span(machine, circuits, index, point, differentiate)
            result = where(impossible, -np.inf, result)
            # A window that nothing can fall in has a negative weight, and is no less impossible.
            summed += where(weight != 0.0, where(result > -np.inf, weight * result, result), 0.0)
            if len(kept):
                store(kept, first_row + row, result)
        if differentiate:
            finish(machine, racers, settings, summed_weight)
            _scatter(memory, indices[block], gradient)
    return total(summed)


@allocating
def _log_likelihood(
    values: Floats, differentiate: bool, keep_points: bool, *problem: Any
) -> tuple[float, Floats, Floats]:
    points, blocks, indices, circuits, racers, settings, racer_code = problem
    n_slots, n_inputs, deepest = indices.shape[1], circuits[0, 0, N_INPUTS], 0
    for block in range(len(blocks)):
        deepest = max(deepest, blocks[block, 2])
    n_parameters, state_size = settings[PLACE.n_parameters], settings[PLACE.state_size]
    n_probabilities, n_joint = settings[PLACE.n_probabilities], settings[PLACE.n_joint]
    states = 2 * n_slots
    registers = states + len(racers) * state_size
    # One spare row, in which a time can be handed to no racers at all.
    scales = registers + n_inputs + circuits.shape[1] + 1
    joint = scales + n_inputs
    panels = joint + max(settled.rows_needed(n_joint // 2, n_parameters), correlated.N_ROWS)
    memory = scratch(panels + spans.N_ROWS + deepest)
    for row in range(states, joint):
        store(memory, row, 0.0)
    base: Any = np.int64(memory.ctypes.data)
    first_joint = FIRST_PROBABILITY + 2 * n_probabilities
    machine = Machine(
        racer_code[0],
        base,
        base + n_slots * ROW_BYTES,
        base + states * ROW_BYTES,
        base + registers * ROW_BYTES,
        base + scales * ROW_BYTES,
        base + joint * ROW_BYTES,
        base + panels * ROW_BYTES,
        settings[PLACE.truncated],
        settings[PLACE.n_overt],
        n_parameters,
        state_size,
        n_parameters * settings[PLACE.n_units],
        n_slots - n_probabilities,
        n_probabilities,
        first_joint,
        first_joint + n_joint,
    )
    gradient = np.zeros(len(values) * differentiate)
    kept = np.empty(len(points) * WIDTH * keep_points)
    return _sweep(values, problem, machine, memory, gradient, kept), gradient, kept


@cache
def likelihood_kernel() -> Kernel:
    """`(values, differentiate, keep_points, *problem) -> (weighted sum, gradient, by point)`."""
    types = (VECTOR, numba.boolean, numba.boolean, *PROBLEM_TYPES)
    return Kernel("likelihood", lambda: _log_likelihood, types)
