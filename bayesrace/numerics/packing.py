"""Lay trials out for the kernel.

A *cell* is a set of trials that share every parameter and the response. Each lane of a *block*
holds a strip of one cell's trials, so parameters are loaded once per block, and gradients add up
within lanes. Cells of one trial (trial-level covariates) fill lanes in just the same way.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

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

type Floats = NDArray[np.float64]
type Indices = NDArray[np.int64]

# What is stored for each point, and how many fields that is.
TIME, WEIGHT, GUESS_DENSITY, N_FIELDS = range(4)
# A trial with no response is one that is still unanswered at this time.
FOREVER = 1e60
# Setting a block up costs about as much as this many of its rows.
_BLOCK_COST = 2.0
_DEEPEST = 256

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
def _block_depths(sizes: Indices) -> Indices:
    """The cheapest blocks for cells of these sizes, deepest first."""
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
        cost = depths.sum() + _BLOCK_COST * len(depths)
        if cost < lowest_cost:
            best, lowest_cost = depths, cost
        depth += 1 + depth // 16
    return best


@allocating
def _assign_lanes(sizes: Indices) -> tuple[Indices, ...]:
    """Blocks for `sizes[case, cell]` trials, and the lanes of each cell's full and last strips."""
    n_cases, n_cells = sizes.shape
    plans = [_block_depths(sizes[case]) for case in range(n_cases)]
    n_blocks = 0
    for depths in plans:
        n_blocks += len(depths)
    blocks = np.zeros((n_blocks, 3), np.int64)
    strips = np.zeros((n_cases, n_cells, 3), np.int64)
    block = row = 0
    for case in range(n_cases):
        if len(plans[case]) == 0:
            continue
        depth = plans[case][0]
        next_lane, lane = _cut(sizes[case], depth), block * WIDTH
        for length in range(depth, 0, -1):
            next_lane[length], lane = lane, lane + next_lane[length]
        for cell in range(n_cells):
            n_full, rest = divmod(sizes[case, cell], depth)
            strips[case, cell, 0], strips[case, cell, 1] = depth, next_lane[depth]
            strips[case, cell, 2] = next_lane[rest]
            next_lane[depth] += n_full
            next_lane[rest] += 1
        for depth in plans[case]:
            blocks[block, 0], blocks[block, 1], blocks[block, 2] = case, row, depth
            block, row = block + 1, row + depth
    return blocks, strips


@allocating
def _channels_alike(cell_slots: Indices, settings: Indices) -> Indices:
    """1 for each cell in which every channel reads the same values as the first."""
    n_units, n_probabilities, n_responses = settings[1], settings[2], settings[3]
    alike = np.ones(len(cell_slots), np.int64)
    for slot in range(cell_slots.shape[1] - n_probabilities):
        if slot % n_units >= n_responses:
            for cell in range(len(cell_slots)):
                alike[cell] &= cell_slots[cell, slot] == cell_slots[cell, slot - n_responses]
    return alike


@allocating
def _pack(
    rt: Floats, weight: Floats, case: Indices, cell: Indices, cell_slots: Indices, settings: Indices
) -> tuple[Floats, Indices, Indices, Indices]:
    n_responses, n_cases = settings[3], 0
    alike, case = _channels_alike(cell_slots, settings), case.copy()
    for i in range(len(rt)):
        case[i] = 2 * case[i] + alike[cell[i]]
        n_cases = max(n_cases, case[i] + 1)
    sizes = np.zeros((n_cases, len(cell_slots)), np.int64)
    for i in range(len(rt)):
        sizes[case[i], cell[i]] += 1
    blocks, strips = _assign_lanes(sizes)
    n_rows = blocks[-1, 1] + blocks[-1, 2] if len(blocks) else 0
    points = np.zeros((n_rows, N_FIELDS, WIDTH))
    slots = np.full((len(blocks), cell_slots.shape[1], WIDTH), -1, np.int64)
    positions = np.empty(len(rt), np.int64)
    seen = np.zeros(sizes.shape, np.int64)
    for i in range(len(rt)):
        key = case[i], cell[i]
        depth, first_full, last = strips[key][0], strips[key][1], strips[key][2]
        strip, step = divmod(seen[key], depth)
        seen[key] += 1
        block, lane = divmod(first_full + strip if strip < sizes[key] // depth else last, WIDTH)
        if step == 0:
            for slot in range(slots.shape[1]):
                slots[block, slot, lane] = cell_slots[cell[i], slot]
        row, time = blocks[block, 1] + step, min(rt[i], FOREVER)
        points[row, TIME, lane], points[row, WEIGHT, lane] = time, weight[i]
        # A guess picks any response, at a time with density 1/(1 + rt)², and always comes.
        if 0 <= time < FOREVER:
            points[row, GUESS_DENSITY, lane] = 1 / ((1 + time) ** 2 * n_responses)
        positions[i] = row * WIDTH + lane
    for block in range(len(blocks)):
        for slot in range(slots.shape[1]):
            for lane in range(WIDTH):
                if slots[block, slot, lane] < 0:
                    slots[block, slot, lane] = slots[block, slot, 0]
    return points, blocks, slots, positions


@cache
def packer() -> Kernel:
    """`(rt, weight, case, cell, cell_slots, wiring's settings) -> (*layout, positions)`.

    `rt` is infinite for no response. `positions` finds each trial in the kernel's flat output.
    Spare lanes have weight 0 and borrow their block's first parameters.
    """
    types = (VECTOR, VECTOR, INDEX_VECTOR, INDEX_VECTOR, INDEX_MATRIX, INDEX_VECTOR)
    return Kernel("pack", lambda: _pack, types)
