"""Lay trials out for the kernel.

Each lane of a *block* holds a *strip* of trials that share a condition and a circuit, so parameters
are loaded once per block, and gradients add up within lanes. Conditions of one trial (trial-level
covariates) fill lanes in just the same way.
"""

from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from bayesrace.numerics.arrays import Floats, Indices
from bayesrace.numerics.compilation import (
    CUBE,
    INDEX_CUBE,
    INDEX_MATRIX,
    INDEX_VECTOR,
    VECTOR,
    Kernel,
    allocating,
)
from bayesrace.numerics.lanes import WIDTH
from bayesrace.numerics.settings import PLACE

# What is stored for each point, and how many fields that is. The detail of a span is its start, and
# that of a response of settled channels is 1 for no.
TIME, WEIGHT, DETAIL, N_FIELDS = range(4)
# A trial with no response is one that is still unanswered at this time.
FOREVER = 1e60
# The non-decision time of a racer whose signal is absent.
NEVER = 10 * FOREVER
# A trial's case is a multiple of N_FLAGS, which names a pair of circuits, plus any of these flags:
# that the simpler of the two will do, and that the window lets in trials with no response.
SIMPLE, KEEPS_UNANSWERED, N_FLAGS = 1, 2, 4
_DEEPEST = 256
# Setting a block up costs about as much as this many of its rows: in closed form, and if settled.
_BLOCK_COSTS = (2, 6)

# A layout is points, by row, field and lane; blocks, as (circuit, first row, depth); and slots, by
# block, slot and lane, which index the parameter values.
LAYOUT_TYPES = (CUBE, INDEX_MATRIX, INDEX_CUBE)


@allocating
def _cut(sizes: Indices, depth: int) -> Indices:
    """How many strips there are of each length, if none may be longer than `depth`."""
    strips = np.zeros(depth + 1, np.int64)
    for size in sizes:
        strips[depth] += size // depth
        strips[size % depth] += 1
    strips[0] = 0
    return strips


@allocating
def _block_depths(sizes: Indices, block_cost: int) -> Indices:
    """The cheapest blocks for conditions of these sizes, deepest first."""
    longest = 0
    for size in sizes:
        longest = max(longest, size)
    best, lowest_cost, depth = np.zeros(0, np.int64), np.inf, 1
    while depth <= min(longest, _DEEPEST):
        strips = _cut(sizes, depth)
        depths = np.zeros(-(-strips.sum() // WIDTH), np.int64)
        placed = 0
        for length in range(depth, 0, -1):
            for block in range(-(-placed // WIDTH), -(-(placed + strips[length]) // WIDTH)):
                depths[block] = length
            placed += strips[length]
        cost = depths.sum() + block_cost * len(depths)
        if cost < lowest_cost:
            best, lowest_cost = depths, cost
        depth += 1 + depth // 16
    return best


@allocating
def _assign_lanes(sizes: Indices, block_cost: int) -> tuple[Indices, ...]:
    """Blocks for `sizes[case, condition]` trials, and the lanes of their full and last strips."""
    n_cases, n_conditions = sizes.shape
    plans = [_block_depths(sizes[case], block_cost) for case in range(n_cases)]
    n_blocks = 0
    for depths in plans:
        n_blocks += len(depths)
    blocks = np.zeros((n_blocks, 3), np.int64)
    strips = np.zeros((n_cases, n_conditions, 3), np.int64)
    block = row = 0
    for case in range(n_cases):
        if len(plans[case]) == 0:
            continue
        depth = plans[case][0]
        next_lane, lane = _cut(sizes[case], depth), block * WIDTH
        for length in range(depth, 0, -1):
            next_lane[length], lane = lane, lane + next_lane[length]
        for condition in range(n_conditions):
            n_full, rest = divmod(sizes[case, condition], depth)
            strips[case, condition, 0], strips[case, condition, 1] = depth, next_lane[depth]
            strips[case, condition, 2] = next_lane[rest]
            next_lane[depth] += n_full
            next_lane[rest] += 1
        for depth in plans[case]:
            blocks[block, 0], blocks[block, 1], blocks[block, 2] = case, row, depth
            block, row = block + 1, row + depth
    return blocks, strips


@allocating
def _channels_alike(slots_of: Indices, settings: Indices) -> Indices:
    """1 for each condition in which every channel reads the same values as the first."""
    n_units, n_responses = settings[PLACE.n_units], settings[PLACE.n_responses]
    alike = np.full(len(slots_of), settings[PLACE.independent])
    for slot in range(n_units * settings[PLACE.n_parameters]):
        if slot % n_units >= n_responses:
            for condition in range(len(slots_of)):
                alike[condition] &= (
                    slots_of[condition, slot] == slots_of[condition, slot - n_responses]
                )
    return alike


@allocating
def _distinct_points(trials: Any, alike: Indices, settings: Indices, window: Floats) -> Any:
    """Each point's fields, its circuit and condition, and each trial's two points.

    A trial's second point, if there is a window, is the chance of falling in it. Trials share
    those, and a run of trials with no response shares one, since both can need an integral.
    """
    rt, weight, case, condition = trials
    n_outcomes, n_parts, n_circuits = settings[PLACE.n_responses] + 2, 1 + len(window) // 2, 0
    for each in case:
        n_circuits = max(n_circuits, 2 * n_outcomes * (each // N_FLAGS // n_outcomes + 1))
    numbers = np.zeros((n_parts * len(rt), N_FIELDS))
    places = np.zeros((n_parts * len(rt), 2), np.int64)
    of_trial = np.zeros((n_parts, len(rt)), np.int64)
    latest = np.zeros((n_parts, n_circuits, len(alike)), np.int32)
    count = 0
    for part in range(n_parts):
        for i in range(len(rt)):
            rule, outcome = divmod(case[i] // N_FLAGS, n_outcomes)
            time, detail = rt[i], window[0] if len(window) else 0.0
            if part:
                until_the_end = case[i] & KEEPS_UNANSWERED
                outcome, time = (0, window[0]) if until_the_end else (n_outcomes - 1, window[1])
            elif outcome > 0 and settings[PLACE.settled]:
                outcome, detail = 1, outcome - 1.0
            circuit = 2 * (rule * n_outcomes + outcome) + (case[i] & SIMPLE | alike[condition[i]])
            point = latest[part, circuit, condition[i]] - 1
            if point < 0 or numbers[point, TIME] != time or (outcome > 0 and not part):
                point, count = count, count + 1
                numbers[point, TIME], numbers[point, DETAIL] = time, detail
                latest[part, circuit, condition[i]] = count
                places[point, 0], places[point, 1] = circuit, condition[i]
            numbers[point, WEIGHT] += -weight[i] if part else weight[i]
            of_trial[part, i] = point
    return numbers[:count], places[:count], of_trial, n_circuits


@allocating
def _pack(
    rt: Floats,
    weight: Floats,
    case: Indices,
    condition: Indices,
    slots_of: Indices,
    settings: Indices,
    window: Floats,
) -> tuple[Floats, Indices, Indices, Indices]:
    numbers, places, positions, n_circuits = _distinct_points(
        (rt, weight, case, condition), _channels_alike(slots_of, settings), settings, window
    )
    sizes = np.zeros((n_circuits, len(slots_of)), np.int64)
    for i in range(len(places)):
        sizes[places[i, 0], places[i, 1]] += 1
    blocks, strips = _assign_lanes(sizes, _BLOCK_COSTS[settings[PLACE.settled]])
    n_rows = blocks[-1, 1] + blocks[-1, 2] if len(blocks) else 0
    points = np.zeros((n_rows, N_FIELDS, WIDTH))
    slots = np.full((len(blocks), slots_of.shape[1], WIDTH), -1, np.int64)
    seen, position = np.zeros(sizes.shape, np.int64), np.empty(len(places), np.int64)
    for i in range(len(places)):
        key = places[i, 0], places[i, 1]
        depth, first_full, last = strips[key][0], strips[key][1], strips[key][2]
        strip, step = divmod(seen[key], depth)
        seen[key] += 1
        block, lane = divmod(first_full + strip if strip < sizes[key] // depth else last, WIDTH)
        if step == 0:
            for slot in range(slots.shape[1]):
                slots[block, slot, lane] = slots_of[key[1], slot]
        row = blocks[block, 1] + step
        points[row, TIME, lane] = min(numbers[i, TIME], FOREVER)
        points[row, WEIGHT, lane] = numbers[i, WEIGHT]
        points[row, DETAIL, lane] = numbers[i, DETAIL]
        position[i] = row * WIDTH + lane
    _fill_spare_lanes(slots)
    for part in range(len(positions)):
        for i in range(len(rt)):
            positions[part, i] = position[positions[part, i]]
    return points, blocks, slots, positions


@allocating
def _fill_spare_lanes(slots: Indices) -> None:
    for block in range(len(slots)):
        for slot in range(slots.shape[1]):
            for lane in range(WIDTH):
                if slots[block, slot, lane] < 0:
                    slots[block, slot, lane] = slots[block, slot, 0]


@register_jitable
def by_trial(by_point: Floats, positions: Indices) -> Floats:
    """Each trial's log-likelihood, from the kernel's flat output."""
    found = by_point[positions[0]]
    if len(positions) == 1:
        return found
    return found - np.where(found > -np.inf, by_point[positions[1]], 0.0)


@cache
def packer() -> Kernel:
    """`(rt, weight, case, condition, slots_of, settings, window) -> (*layout, positions)`.

    With no response, `rt` is the deadline. `window` is empty for none. Spare lanes have weight 0
    and borrow their block's first parameters.
    """
    types = (VECTOR, VECTOR, INDEX_VECTOR, INDEX_VECTOR, INDEX_MATRIX, INDEX_VECTOR, VECTOR)
    return Kernel("pack", lambda: _pack, types)
