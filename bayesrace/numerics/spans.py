"""Probabilities of a span of time: of falling in a window, or of a withheld response by a deadline.

Where a closed form is lacking or would cancel, a density is integrated. Each lane splits its worst
panel until the error is small, and all sums are of logarithms.
"""

import math

import numpy as np

from bayesrace.numerics.arrays import Indices
from bayesrace.numerics.circuits import DROP, JOINT, KIND, N_RACERS, PARTNER, SETTLED, UNTIL
from bayesrace.numerics.compilation import inline, routine
from bayesrace.numerics.integration import compressed, expanded, kronrod_rule
from bayesrace.numerics.lanes import (
    ROW_BYTES,
    Lanes,
    any_lane,
    full,
    load,
    load_many,
    store,
    where,
)
from bayesrace.numerics.packing import DETAIL, FOREVER, N_FIELDS, TIME, WEIGHT
from bayesrace.numerics.racers import start_time
from bayesrace.numerics.rows import NOTHING, SAFELY_POSITIVE, SHARES, evaluate_rows
from bayesrace.numerics.settings import Machine
from bayesrace.numerics.special import exp, log, log_add, maximum, minimum

_NODES, _WEIGHTS, _SHORTFALL = kronrod_rule(7)
_N_NODES = len(_NODES)
# Of the seven-point rule. The fifteen-point one is kept, and is far better.
_LOG_TOLERANCE = math.log(1e-7)
_FIRST_PANELS, _MOST_PANELS = 3, 48
# A relative drop in the survivor function that is too small to take as a difference.
_SLIGHT_DROP = 1e-5
# Early nodes often underflow, which matters only to a log probability below this.
_FAINT = -400.0
# The rows: points to evaluate, their results, and each panel's ends, log integral and log error.
_RESULTS = N_FIELDS * _N_NODES
_PANELS = _RESULTS + _N_NODES
N_ROWS = _PANELS + 4 * _MOST_PANELS


@inline
def _evaluate(machine: Machine, circuit: Indices, count: int, wanted: int, least: float) -> int:
    results = machine.panels + _RESULTS * ROW_BYTES
    evaluate_rows(machine, circuit, machine.panels, np.int64(count), wanted, results, least)
    return results


@routine
def _closed_part(
    machine: Machine, circuit: Indices, point: int, weight: Lanes, divisor: Lanes, wanted: int
) -> tuple[Lanes, Lanes]:
    """Its logarithm, and the relative drop if it is a difference."""
    alone = circuit[0, KIND] == UNTIL
    store(machine.panels, 0, (load(point, TIME), weight if alone else -weight, divisor))
    store(machine.panels, N_FIELDS, (load(point, DETAIL), weight, divisor))
    results = _evaluate(machine, circuit, 1 if alone else 2, wanted, SAFELY_POSITIVE)
    late, early = load_many(results, 0, 2)
    if alone:
        return late, full(1.0)
    drop = where(early > -np.inf, 1.0 - exp(late - early), 0.0)
    return early + log(drop), drop


@routine
def _panel(
    machine: Machine,
    circuit: Indices,
    ends: tuple[Lanes, ...],
    seeds: tuple[Lanes, ...],
    wanted: int,
) -> tuple[Lanes, ...]:
    """A panel's rows. The seeds are the origin of time, the weight and the log divisor."""
    (low, high), (origin, weight, divisor) = ends, seeds
    for k in range(_N_NODES):
        t, slope = expanded(low + _NODES[k] * (high - low))
        share = weight * _WEIGHTS[k] * slope * (high - low)
        store(machine.panels, k * N_FIELDS, (origin + t, share, divisor))
    least = SAFELY_POSITIVE if any_lane((divisor < _FAINT) & (weight != 0.0)) else 0.0
    results = _evaluate(machine, circuit, _N_NODES, wanted, least)
    largest, summed, error = full(-1e300), full(0.0), full(0.0)
    for k in range(_N_NODES):
        largest = maximum(largest, load(results, k))
    for k in range(_N_NODES):
        term = load(machine.panels, k * N_FIELDS + WEIGHT) * exp(load(results, k) - largest)
        summed, error = summed + term, error + term * (_SHORTFALL[k] / _WEIGHTS[k])
    return low, high, largest + log(summed), largest + log(abs(error))


@routine
def _refine(
    machine: Machine,
    circuit: Indices,
    ends: tuple[Lanes, ...],
    seeds: tuple[Lanes, ...],
    rest: Lanes,
) -> tuple[Lanes, int]:
    """The logarithm of the integral plus `exp(rest)`, and how many panels that took."""
    panels, count, step = (
        machine.panels + _PANELS * ROW_BYTES,
        0,
        (ends[1] - ends[0]) / _FIRST_PANELS,
    )
    while count < _FIRST_PANELS:
        own = ends[0] + count * step, ends[0] + (count + 1) * step
        store(panels, 4 * count, _panel(machine, circuit, own, seeds, NOTHING))
        count += 1
    while True:
        summed, worst, which, low, high = rest, full(-np.inf), full(0.0), ends[0], ends[0] + step
        for i in range(count):
            own_low, own_high, value, error = load_many(panels, 4 * i, 4)
            summed, worse = log_add(summed, value), error > worst
            worst, which = where(worse, error, worst), where(worse, float(i), which)
            low, high = where(worse, own_low, low), where(worse, own_high, high)
        unsettled = worst > summed + _LOG_TOLERANCE
        if count == _MOST_PANELS or not any_lane(unsettled):
            return summed, count
        middle = where(unsettled, 0.5 * (low + high), high)
        left = _panel(machine, circuit, (low, middle), seeds, NOTHING)
        for i in range(count):
            for row in range(4):
                kept = ~unsettled | (which != float(i))
                store(panels, 4 * i + row, where(kept, load(panels, 4 * i + row), left[row]))
        store(panels, 4 * count, _panel(machine, circuit, (middle, high), seeds, NOTHING))
        count += 1


@routine
def evaluate_span(
    machine: Machine, circuits: Indices, index: int, point: int, differentiate: bool
) -> Lanes:
    """One row's log probabilities."""
    circuit, weight, zero = circuits[index], load(point, WEIGHT), full(0.0)
    used = where(weight != 0.0, 1.0, 0.0)
    result, drop = _closed_part(machine, circuit, point, used, zero, NOTHING)
    if circuit[0, KIND] == DROP and any_lane((drop < _SLIGHT_DROP) & (weight != 0.0)):
        circuit = circuits[circuit[0, PARTNER]]
        result = _closed_part(machine, circuit, point, used, zero, NOTHING)[0]

    density, origin, count = circuits[circuit[0, PARTNER]], full(FOREVER), 0
    if circuit[0, KIND] != DROP:
        for racer in range(2 if density[0, JOINT] > SETTLED else density[0, N_RACERS]):
            origin = minimum(origin, start_time(machine, racer))
        since = zero if circuit[0, KIND] == UNTIL else load(point, DETAIL)
        low = compressed(maximum(since - origin, zero))
        high = maximum(compressed(maximum(load(point, TIME) - origin, zero)), low)
        closed = result
        result, count = _refine(machine, density, (low, high), (origin, used, zero), closed)
        if any_lane((result < _FAINT) & (weight != 0.0)):
            result, count = _refine(machine, density, (low, high), (origin, used, result), closed)

    if differentiate:
        weight = where(result > -np.inf, weight, 0.0)
        _closed_part(machine, circuit, point, weight, result, SHARES)
        for i in range(count):
            ends = load_many(machine.panels, _PANELS + 4 * i, 2)
            _panel(machine, density, ends, (origin, weight, result), SHARES)
    return result
